//! Remembers each table's replica identity as it is watched, and puts it back when it no longer is.

use std::collections::{BTreeMap, HashSet};

use super::planner::Planner;
use crate::boundary::catalog::{CatalogTable, TableKind};
use crate::boundary::notes::{Identity, Original};
use crate::evidence::name::{LEDGER, quoted};
use crate::text::first_few;

impl<'a> Planner<'a> {
    fn is_witnessed_elsewhere(&self, table: &CatalogTable) -> bool {
        let mut others = self.setup.around.other_publications.iter();
        others.any(|other| other.is_witnessed && other.tables.contains_key(&table.oid))
    }

    fn identity_indexes(&self, table: u32) -> &'a [(u32, String)] {
        self.setup.tables.get(&table).map_or(&[], |it| &it.identity_indexes)
    }

    fn as_named_now(&self, table: u32, original: &Original) -> Identity {
        let mut indexes = self.identity_indexes(table).iter();
        let index = indexes.find(|(oid, _)| original.index_oid == Some(*oid));
        index.map_or(original.identity.clone(), |(_, name)| Identity::Index(name.clone()))
    }

    fn index_oid(&self, table: u32, identity: &Identity) -> Option<u32> {
        let Identity::Index(wanted) = identity else { return None };
        self.identity_indexes(table).iter().find(|(_, name)| name == wanted).map(|(oid, _)| *oid)
    }

    /// Takes their originals out of the notes, but for tables that another connector watches too.
    fn take_originals(&mut self, tables: &mut Vec<&'a CatalogTable>) -> BTreeMap<u32, Identity> {
        tables.retain(|table| {
            table.kind == TableKind::Ordinary
                && !table.name.is(LEDGER)
                && !self.is_witnessed_elsewhere(table)
        });
        let found = self.notes.identities_of(self.catalog, tables.iter().copied());
        let taken: HashSet<_> = found.values().map(|original| original.oids).collect();
        let identities =
            found.into_iter().map(|(oid, it)| (oid, self.as_named_now(oid, it))).collect();
        self.notes.identities.retain(|original| !taken.contains(&original.oids));
        identities
    }

    pub(super) fn remember_identities(&mut self, mut joining: Vec<&'a CatalogTable>) {
        let earlier = self.take_originals(&mut joining);
        for table in joining {
            let now = self.setup.tables.get(&table.oid).map(|table| &table.identity);
            // If it was dropped from the publication by hand, what it has now is not its own.
            let identity = earlier.get(&table.oid).filter(|_| table.full_identity).or(now);
            if let Some(identity) = identity.filter(|identity| **identity != Identity::Default) {
                let oids = (self.catalog.database.0, table.oid);
                self.notes.identities.push(Original {
                    table: table.name.clone(),
                    oids,
                    identity: identity.clone(),
                    index_oid: self.index_oid(table.oid, identity),
                });
            }
        }
    }

    /// For tables that have left the publication.
    pub(super) fn restore_identities(&mut self, mut leaving: Vec<&'a CatalogTable>) {
        let mut originals = self.take_originals(&mut leaving);
        let (mut guessed, mut needed) = (Vec::new(), Vec::new());
        for table in leaving.into_iter().filter(|table| table.full_identity) {
            let known = originals
                .remove(&table.oid)
                .or(self.notes.is_complete.then_some(Identity::Default));
            let has_index =
                known.as_ref().is_some_and(|it| self.index_oid(table.oid, it).is_some());
            let (clause, identifies) = match &known {
                Some(Identity::Full) => continue,
                Some(Identity::Nothing) => ("NOTHING".to_owned(), false),
                Some(Identity::Index(index)) if has_index => {
                    (format!("USING INDEX {}", quoted(index)), true)
                }
                _ => ("DEFAULT".to_owned(), table.has_usable_key()),
            };
            if let Some(other) = self.needs_full_identity(table, identifies && known.is_some()) {
                needed.push(format!("{} for the publication {other}", table.name.typed()));
                continue;
            }
            if let Some(Identity::Index(index)) = known.as_ref().filter(|_| !has_index) {
                self.warn(
                    format!(
                        "the index {index}, which was the replica identity of {}, is gone, so the table gets the default",
                        table.name.typed()
                    ),
                    "Afterwards, alter it if it needs another",
                );
            }
            guessed.extend(known.is_none().then(|| table.name.typed()));
            let possible = self.owns(table);
            self.set_identity(
                possible,
                format!("Log of {} only what it did before", table.name.typed()),
                table,
                &clause,
            );
        }
        if !guessed.is_empty() {
            self.warn(
                format!(
                    "the release that set this database up kept no note of the replica identity of {}, \
                     so the default is assumed",
                    first_few(guessed, ", ")
                ),
                "Afterwards, alter any that had another",
            );
        }
        if !needed.is_empty() {
            self.warn(
                format!(
                    "full replica identity stays on {}, as updates could fail without it",
                    first_few(needed, ", ")
                ),
                "Alter it yourself, if that publication does not need it",
            );
        }
    }

    /// The name of a publication under which less could make updates fail.
    fn needs_full_identity(&self, table: &CatalogTable, is_identified: bool) -> Option<&'a str> {
        let mut others =
            self.setup.around.other_publications.iter().filter(|other| other.has_updates);
        let other = others.find(|other| {
            other.listing(table, self.catalog).is_some_and(|it| it.has_row_filter || !is_identified)
        });
        other.map(|other| other.name.as_str())
    }

    pub(super) fn set_identity(
        &mut self,
        possible: bool,
        why: String,
        table: &CatalogTable,
        clause: &str,
    ) {
        let sql = format!("ALTER TABLE ONLY {} REPLICA IDENTITY {clause}", table.name.sql());
        self.step(possible, why, sql).lock = Some(format!(
            "ACCESS EXCLUSIVE on {}: reads and writes wait until the commit; no rewrite",
            table.name.typed()
        ));
    }
}
