//! Which columns are sensitive.
//!
//! A name in the config marks every column that is ever seen under it, by a look or in the stream.
//! The mark follows the column through renames and into partitions and children. It outlasts the
//! name's removal until the stream has passed that moment, as older rows are still to be read.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::table::{ColumnState, KnownTable, TableState};
use crate::evidence::Position;
use crate::evidence::name::{ColumnName, TableName};

type Tables = BTreeMap<u32, KnownTable>;
/// Columns, by their table's oid and their number.
type Marks = BTreeSet<(u32, u16)>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Secret {
    name: ColumnName,
    columns: Marks,
    /// While no column was seen under the name: those that changed, and so may have had it briefly.
    suspects: Marks,
    /// What the marked columns have been called since the table last had the listed name. A column
    /// that takes one of these may be their successor.
    aliases: BTreeSet<String>,
    /// Set once the config no longer lists it.
    lifted_at: Option<Position>,
}

impl Secret {
    fn new(name: ColumnName) -> Self {
        Self {
            name,
            columns: Marks::new(),
            suspects: Marks::new(),
            aliases: BTreeSet::new(),
            lifted_at: None,
        }
    }

    /// Marks its columns in these sightings of the table that it names, or of one below.
    fn mark_in(&mut self, sightings: &[(u32, &TableState)], tables: &Tables) {
        self.aliases.extend(self.present_names(tables));
        let mut found = Vec::new();
        for &(oid, state) in sightings {
            let is_newcomer = self.columns.range((oid, 0)..=(oid, u16::MAX)).next().is_none();
            let named = state.column_named(&self.name.column);
            let aliases = self.aliases.iter().filter(|_| is_newcomer || named.is_none());
            let mut columns: Vec<_> =
                aliases.filter_map(|name| state.column_named(name)).chain(named).collect();
            if columns.is_empty() && is_newcomer && state.name == self.name.table {
                columns = self.unaccounted_for(state, sightings);
            }
            found.extend(columns.into_iter().map(|column| (oid, column.attnum)));
        }
        self.columns.extend(found);

        let has_name = |(oid, _): &(u32, _)| {
            let latest = tables[oid].latest().filter(|it| it.name == self.name.table);
            latest.is_some_and(|it| it.column_named(&self.name.column).is_some())
        };
        if sightings.iter().any(has_name) {
            self.aliases.clear();
        }
        self.aliases.extend(self.present_names(tables));
    }

    fn present_names(&self, tables: &Tables) -> Vec<String> {
        let name = |(oid, attnum): &(u32, u16)| {
            Some(tables.get(oid)?.last_seen_column(*attnum)?.name.clone())
        };
        self.columns.iter().filter_map(name).collect()
    }

    /// Of a table that has taken the place of one with marked columns: those that the other lacked.
    /// Any of them may be a marked one under a new name.
    fn unaccounted_for<'a>(
        &self,
        successor: &'a TableState,
        sightings: &[(u32, &TableState)],
    ) -> Vec<&'a ColumnState> {
        let is_predecessor = |(oid, state): &&(u32, &TableState)| {
            state.name == successor.name
                && state.columns.iter().any(|it| self.columns.contains(&(*oid, it.attnum)))
        };
        let Some((_, before)) = sightings.iter().rfind(is_predecessor) else { return Vec::new() };
        successor.columns.iter().filter(|it| before.column_named(&it.name).is_none()).collect()
    }

    fn marks(&self, oid: u32) -> impl Iterator<Item = u16> {
        let of_table = (oid, 0)..=(oid, u16::MAX);
        let marks = self.columns.range(of_table.clone()).chain(self.suspects.range(of_table));
        marks.map(|(_, attnum)| *attnum)
    }

    fn is_named_on(&self, state: &TableState) -> bool {
        names(state).any(|name| *name == self.name.table)
    }

    fn bears_on(&self, oid: u32, table: &KnownTable) -> bool {
        let is_marked = |oid: u32| self.marks(oid).next().is_some();
        let inherits = |state: &TableState| state.lineage.iter().any(|(oid, _)| is_marked(*oid));
        is_marked(oid) || table.states().any(|state| self.is_named_on(state) || inherits(state))
    }
}

/// Its own name and its ancestors'.
fn names(state: &TableState) -> impl Iterator<Item = &TableName> {
    state.lineage.iter().map(|(_, name)| name).chain([&state.name])
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Secrets(Vec<Secret>);

/// The secrets that bear on one table.
#[derive(Default)]
pub struct TableSecrets<'a> {
    pub names: Vec<&'a str>,
    pub attnums: BTreeSet<u16>,
}

impl Secrets {
    /// Starts concealing these names, or calls off their lifting. Follow with [`Self::mark`].
    pub fn list(&mut self, names: &[ColumnName]) {
        for name in names {
            self.entry(name).lifted_at = None;
        }
    }

    fn entry(&mut self, name: &ColumnName) -> &mut Secret {
        let found = self.0.binary_search_by(|secret| secret.name.cmp(name));
        let index = found.unwrap_or_else(|free| {
            self.0.insert(free, Secret::new(name.clone()));
            free
        });
        &mut self.0[index]
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add_mark(&mut self, name: &ColumnName, oid: u32, attnum: u16) {
        self.entry(name).columns.insert((oid, attnum));
    }

    /// Lets go, once the stream is at `position`, of every name but these.
    pub fn lift_all_but(&mut self, listed: &BTreeSet<&ColumnName>, position: Position) {
        for secret in self.0.iter_mut().filter(|secret| !listed.contains(&secret.name)) {
            secret.lifted_at = Some(position);
        }
    }

    pub fn next_lifting(&self) -> Option<Position> {
        self.0.iter().filter_map(|secret| secret.lifted_at).min()
    }

    /// Drops what the stream has left behind.
    pub fn pass(&mut self, position: Position, tables: &Tables) {
        self.0.retain(|secret| secret.lifted_at.is_none_or(|lifted| lifted > position));
        for secret in &mut self.0 {
            secret.columns.retain(|(oid, _)| tables.contains_key(oid));
            secret.suspects.retain(|(oid, _)| tables.contains_key(oid));
        }
    }

    /// Whether a column was ever seen under this name.
    pub fn has_found(&self, name: &ColumnName) -> bool {
        self.0.iter().any(|secret| secret.name == *name && !secret.columns.is_empty())
    }

    /// Whether the names in `listed` conceal all that `name` does, as after following a rename.
    pub fn is_superseded(&self, name: &str, listed: &[ColumnName]) -> bool {
        let others: Vec<_> = self.0.iter().filter(|it| listed.contains(&it.name)).collect();
        let is_covered = |mark| others.iter().any(|other| other.columns.contains(mark));
        let mut named = self.0.iter().filter(|secret| secret.name.to_string() == name);
        named.any(|secret| !secret.columns.is_empty() && secret.columns.iter().all(is_covered))
    }

    /// Notes a table that has changed from one look to the next. Follow with [`Self::mark`].
    pub fn suspect(&mut self, oid: u32, old: &TableState, new: &TableState, tables: &Tables) {
        let changed = new.columns.iter().filter(|column| {
            old.column(column.attnum).is_none_or(|before| before.xmin != column.xmin)
        });
        for secret in &mut self.0 {
            if secret.columns.is_empty() && secret.is_named_on(new) {
                secret.suspects.extend(changed.clone().map(|column| (oid, column.attnum)));
            }
            // A new child keeps, as its own, a column that only its parent has dropped since.
            for (parent_oid, _) in new.lineage.iter().filter(|it| !old.lineage.contains(it)) {
                let Some(parent) = tables.get(parent_oid) else { continue };
                let Some(now) = parent.latest() else { continue };
                let was_dropped = |attnum| {
                    now.column(attnum).is_none() && parent.last_seen_column(attnum).is_some()
                };
                if secret.marks(*parent_oid).any(was_dropped) {
                    let own = new.columns.iter().filter(|it| now.column_named(&it.name).is_none());
                    secret.columns.extend(own.map(|column| (oid, column.attnum)));
                }
            }
        }
    }

    /// Marks the columns that any sighting has under a listed name, and their counterparts below.
    pub fn mark(&mut self, tables: &Tables) {
        let mut named_on = HashMap::<&TableName, Vec<(u32, &TableState)>>::new();
        let mut children = HashMap::<u32, Vec<Child<'_>>>::new();
        for (&oid, table) in tables {
            for state in table.states() {
                names(state).for_each(|name| named_on.entry(name).or_default().push((oid, state)));
            }
            // One that was detached may still have rows to come from when it was a child.
            let mut parents = HashSet::new();
            for state in table.states().rev() {
                let is_current = table.latest().is_some_and(|latest| std::ptr::eq(latest, state));
                for parent in state.parents.iter().filter(|parent| parents.insert(parent.0)) {
                    children.entry(parent.0).or_default().push(Child { oid, state, is_current });
                }
            }
        }
        for secret in &mut self.0 {
            secret.mark_in(named_on.get(&secret.name.table).map_or(&[], Vec::as_slice), tables);
            if !secret.columns.is_empty() {
                secret.suspects.clear();
            }
            hand_down(&mut secret.columns, tables, &children);
            hand_down(&mut secret.suspects, tables, &children);
        }
    }

    /// Marks the columns that the stream shows under a listed name. Returns whether any is new.
    pub fn learn(&mut self, oid: u32, column: &str, attnums: &[u16], tables: &Tables) -> bool {
        let Some(table) = tables.get(&oid) else { return false };
        let mut learned = false;
        for secret in &mut self.0 {
            if secret.name.column != column || !table.states().any(|it| secret.is_named_on(it)) {
                continue;
            }
            for seen in attnums.iter().filter_map(|attnum| table.last_seen_column(*attnum)) {
                learned |= secret.columns.insert((oid, seen.attnum));
                // On the table that the config names too, so that its other partitions follow.
                let lineage = table.latest().into_iter().flat_map(|latest| &latest.lineage);
                for (named, _) in lineage.filter(|(_, name)| *name == secret.name.table) {
                    let above =
                        tables.get(named).and_then(|it| it.latest()?.column_named(&seen.name));
                    secret.columns.extend(above.map(|column| (*named, column.attnum)));
                }
            }
        }
        if learned {
            self.mark(tables);
        }
        learned
    }

    /// The columns listed under a table's name, whichever table has it.
    pub fn listed_on<'a>(&'a self, table: &'a TableName) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |it| it.name.table == *table).map(|it| &*it.name.column)
    }

    pub fn of_table(&self, oid: u32, table: &KnownTable) -> TableSecrets<'_> {
        let mut secrets = TableSecrets::default();
        for secret in self.0.iter().filter(|secret| secret.bears_on(oid, table)) {
            secrets.names.push(&secret.name.column);
            secrets.attnums.extend(secret.marks(oid));
        }
        secrets
    }
}

/// A table, as it was last seen under some parent.
struct Child<'a> {
    oid: u32,
    state: &'a TableState,
    is_current: bool,
}

/// A column has one name throughout a hierarchy, though not one number.
fn hand_down(marks: &mut Marks, tables: &Tables, children: &HashMap<u32, Vec<Child<'_>>>) {
    let mut waiting: Vec<_> = marks.iter().copied().collect();
    while let Some((oid, attnum)) = waiting.pop() {
        let Some((parent, below)) = tables.get(&oid).zip(children.get(&oid)) else { continue };
        let now: Vec<_> = parent.latest().and_then(|it| it.column(attnum)).into_iter().collect();
        let ever: Vec<_> = parent.states().filter_map(|state| state.column(attnum)).collect();
        for child in below {
            for column in if child.is_current { &now } else { &ever } {
                if let Some(own) = child.state.column_named(&column.name)
                    && marks.insert((child.oid, own.attnum))
                {
                    waiting.push((child.oid, own.attnum));
                }
            }
        }
    }
}
