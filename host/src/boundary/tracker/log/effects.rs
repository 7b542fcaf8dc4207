//! What a logged transaction did, in the words of its records.

use std::collections::{BTreeMap, BTreeSet};

use crate::boundary::tracker::gaps::Suspicion;
use crate::evidence::record::{Event, Severity};
use crate::evidence::{Lsn, Time};
use crate::text;

const MAX_OBJECTS: usize = 100;

#[derive(Default)]
struct Loss {
    tables: BTreeSet<String>,
    happenings: Vec<String>,
}

#[derive(Default)]
pub struct Effects {
    /// By role, and by command in the order given.
    commands: BTreeMap<String, Vec<(String, BTreeSet<String>)>>,
    /// The watched tables that it altered.
    pub tables: BTreeSet<String>,
    /// What the stream may lack of this transaction alone, by code and by whether that is routine.
    losses: BTreeMap<(&'static str, bool), Loss>,
    /// What it leaves hidden from the transactions after it too.
    pub holes: Vec<Suspicion>,
    /// The tables that `init` published.
    pub additions: Vec<String>,
}

impl Effects {
    pub fn ran(&mut self, role: &str, command: &str, objects: impl IntoIterator<Item = String>) {
        let commands = self.commands.entry(role.to_owned()).or_default();
        let known = commands.iter().position(|(known, _)| known == command);
        let index = known.unwrap_or(commands.len());
        commands.extend(known.is_none().then(|| (command.to_owned(), BTreeSet::new())));
        let listed = &mut commands[index].1;
        listed.extend(objects.into_iter().take(MAX_OBJECTS.saturating_sub(listed.len())));
    }

    pub fn lose(
        &mut self,
        code: &'static str,
        is_routine: bool,
        tables: Vec<String>,
        what: String,
    ) {
        let Loss { tables: all_tables, happenings } =
            self.losses.entry((code, is_routine)).or_default();
        all_tables.extend(tables);
        if happenings.last() != Some(&what) {
            happenings.push(what);
        }
    }

    /// One for each role, which is one unless a superuser changed its session's.
    pub fn events(&self, at: Time, commit_lsn: Lsn) -> Vec<Event> {
        let event = |(role, commands): (&String, &Vec<(String, BTreeSet<String>)>)| {
            let in_words = commands.iter().map(|(command, objects)| match objects.is_empty() {
                true => command.clone(),
                false => format!("{command} on {}", text::first_few(objects, ", ")),
            });
            let detail = format!("{role} ran {}", text::first_few(in_words, "; "));
            let objects: BTreeSet<_> = commands.iter().flat_map(|(_, objects)| objects).collect();
            Event {
                lsn: Some(commit_lsn),
                role: Some(role.clone()),
                objects: objects.into_iter().take(MAX_OBJECTS).cloned().collect(),
                tables: self.tables.iter().cloned().collect(),
                ..Event::new(at, Event::SCHEMA_CHANGED, detail)
            }
        };
        self.commands.iter().map(event).collect()
    }

    /// Each is one transaction wide.
    pub fn take_gaps(&mut self) -> Vec<(Suspicion, Option<Severity>)> {
        let gap = |((code, is_routine), Loss { tables, happenings })| {
            let detail = text::first_few(happenings, "; ");
            let suspicion = Suspicion { code, tables: tables.into_iter().collect(), detail };
            (suspicion, Some(Severity::Info).filter(|_| is_routine))
        };
        std::mem::take(&mut self.losses).into_iter().map(gap).collect()
    }
}
