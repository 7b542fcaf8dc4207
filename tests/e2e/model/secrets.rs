//! Works out from the diary which values must never be kept as text.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::snapshot::{Oid, Snapshot};
use super::stage::{Entry, Statement};

type ColumnId = (Oid, u16);

#[derive(Default)]
struct Listing {
    /// The columns that the host has certainly seen under the name.
    marked: BTreeSet<ColumnId>,
    /// The host has certainly read the config that lists it.
    was_read: bool,
}

#[derive(Default)]
struct Planter {
    listings: BTreeMap<String, Listing>,
    last_look: Option<Rc<Snapshot>>,
    /// The tables and columns whose names have changed since, even if they are back.
    renamed: BTreeSet<(Oid, Option<u16>)>,
    /// Each value, with the listings that each write of it was under. `None` stands for one that is
    /// sure. A value is secret only if no write had it in the open.
    planted: BTreeMap<String, Vec<BTreeSet<Option<String>>>>,
}

pub fn planted(diary: &[Entry]) -> BTreeSet<String> {
    let mut planter = Planter::default();
    for entry in diary {
        match entry {
            Entry::Committed(tx) => tx.statements.iter().for_each(|it| planter.statement(it)),
            Entry::Looked { state, .. } => planter.look(state),
            Entry::Concealed(names, state) => planter.list(names, state),
            _ => {}
        }
    }
    planter.planted.retain(|_, writes| writes.iter().all(|why| !why.is_empty()));
    planter.planted.into_keys().collect()
}

impl Planter {
    fn look(&mut self, state: &Rc<Snapshot>) {
        for (name, listing) in &mut self.listings {
            listing.was_read = true;
            listing.marked.extend(state.column_named(name));
            let below: Vec<_> =
                listing.marked.iter().flat_map(|it| state.counterparts(*it)).collect();
            listing.marked.extend(below);
        }
        self.last_look = Some(state.clone());
        self.renamed.clear();
    }

    fn list(&mut self, names: &[String], state: &Snapshot) {
        for (name, listing) in self.listings.extract_if(.., |name, _| !names.contains(name)) {
            // No trace: a config edit that is undone before the host has read it.
            for why in self.planted.values_mut().flatten() {
                if why.remove(&Some(name.clone())) && listing.was_read {
                    why.insert(None);
                }
            }
        }
        for name in names {
            let as_looked = self.last_look.as_ref().and_then(|look| look.column_named(name));
            let steady = state.column_named(name).filter(|&(oid, attnum)| {
                as_looked == Some((oid, attnum))
                    && !self.renamed.contains(&(oid, None))
                    && !self.renamed.contains(&(oid, Some(attnum)))
            });
            self.listings.entry(name.clone()).or_default().marked.extend(steady);
        }
    }

    fn statement(&mut self, Statement { is_write, before, after, .. }: &Statement) {
        for (oid, table) in &after.tables {
            let Some(old) = before.tables.get(oid) else { continue };
            if old.name != table.name {
                self.renamed.insert((*oid, None));
            }
            let is_renamed = |attnum: &&u16| {
                old.columns.get(attnum).is_some_and(|it| it.name != table.columns[attnum].name)
            };
            self.renamed
                .extend(table.columns.keys().filter(is_renamed).map(|it| (*oid, Some(*it))));
            if !is_write || old.rows == table.rows {
                continue;
            }
            let secret = self.secret_columns(*oid, before);
            let gone = old.rows.iter().filter(|(key, row)| table.rows.get(*key) != Some(row));
            let come = table.rows.iter().filter(|(key, row)| old.rows.get(*key) != Some(row));
            let is_truncate = table.rows.is_empty();
            for (attnum, cell) in gone.chain(come).flat_map(|(_, row)| row) {
                let listings = secret.iter().filter(|(it, _)| it == attnum);
                let why: BTreeSet<_> = listings.map(|(_, name)| Some(name.clone())).collect();
                for value in cell.iter().flat_map(|cell| values_in(cell)) {
                    self.planted.entry(value).or_default().push(why.clone());
                }
            }
            if table.published && !is_truncate {
                self.show_names(*oid, before);
            }
        }
    }

    /// The table's sensitive columns at this moment, each with the listing that makes it so.
    fn secret_columns(&self, oid: Oid, state: &Snapshot) -> Vec<(u16, String)> {
        let mut secret = Vec::new();
        for (name, listing) in &self.listings {
            // No trace: a name that an ancestor holds only between two looks.
            let by_name = state
                .column_named(name)
                .filter(|(holder, _)| *holder == oid || self.is_steady(*holder, state));
            let columns =
                listing.marked.iter().copied().chain(by_name).flat_map(|it| state.counterparts(it));
            secret.extend(
                columns
                    .filter(|(table, _)| *table == oid)
                    .map(|(_, attnum)| (attnum, name.clone())),
            );
        }
        secret
    }

    fn is_steady(&self, oid: Oid, state: &Snapshot) -> bool {
        let as_looked = self.last_look.as_ref().filter(|look| look.tables.contains_key(&oid));
        as_looked.is_some_and(|look| look.links_above(oid) == state.links_above(oid))
            && !self.renamed.contains(&(oid, None))
    }

    /// A write shows the host which column has a listed name.
    fn show_names(&mut self, oid: Oid, state: &Snapshot) {
        let names: Vec<_> = self.listings.keys().cloned().collect();
        for name in names {
            let Some(column) = state.column_named(&name) else { continue };
            if state.family(column.0).contains(&oid)
                && self.is_steady(oid, state)
                && self.is_steady(column.0, state)
            {
                self.listings.entry(name).or_default().marked.insert(column);
            }
        }
    }
}

/// The grammar's unique values.
fn values_in(cell: &str) -> impl Iterator<Item = String> {
    let is_unique =
        |word: &&str| word.len() == 9 && word.starts_with('7') && word.parse::<u32>().is_ok();
    cell.split(|c: char| !c.is_alphanumeric()).filter(is_unique).map(str::to_owned)
}
