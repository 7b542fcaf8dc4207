//! A table as the stream has described it, set against what the looks know: what it betrays, and
//! how its rows are to be kept.

use std::collections::HashSet;

use super::columns::{self, Candidates, Doubts, UNSEEN};
use super::gaps::Suspicion;
use super::known::{KnownCatalog, Named};
use super::passing::{self, Span};
use super::table::{KnownTable, TableState};
use crate::boundary::gap_code as code;
use crate::evidence::Lsn;
use crate::evidence::assemble::{Relation, TablePolicy};
use crate::evidence::builder::Standing;
use crate::evidence::table::Layout;
use crate::text;

/// It holds until the stream describes the table again.
pub struct Described {
    pub relation: Relation,
    /// The commit and the xid of the transaction that it came in.
    pub came_in: (Lsn, u32),
    doubts: Doubts,
    pub candidates: Candidates,
}

impl Described {
    pub fn new(
        relation: Relation,
        came_in: (Lsn, u32),
        doubts: Doubts,
        known: &KnownCatalog,
    ) -> Self {
        let candidates = vec![vec![UNSEEN]; relation.columns.len()];
        let mut described = Self { relation, came_in, doubts, candidates };
        described.refine(doubts.unseen_ddl, known);
        described
    }

    /// Tries again to tell its columns, now that more is known. If the table has changed since,
    /// the answer is never used: the stream describes it anew before its next row.
    pub fn refine(&mut self, unseen_ddl: bool, known: &KnownCatalog) {
        let Some(table) = known.tables.get(&self.relation.oid) else { return };
        if self.candidates.iter().all(|attnums| columns::only(attnums).is_some()) {
            return;
        }
        self.doubts.unseen_ddl &= unseen_ddl;
        let names: Vec<_> = self.relation.columns.iter().map(|it| &*it.column.name).collect();
        self.candidates = columns::identify(&names, table, self.doubts);
    }

    /// Postgres does not describe a table again when its schema is renamed.
    pub fn follow_schema(&mut self, known: &KnownCatalog) {
        let Some(table) = known.tables.get(&self.relation.oid) else { return };
        let name = &mut self.relation.name;
        if let Some(base) = table.base_after(self.came_in.0)
            && !table.states().any(|state| state.name == *name)
        {
            name.schema.clone_from(&base.name.schema);
        }
    }

    pub fn awaits_look(&self) -> bool {
        self.doubts.unseen_ddl
    }

    /// What it may have been, if the looks cannot account for it.
    pub fn as_stranger(&self, known: &KnownCatalog) -> Option<Suspicion> {
        if !is_stranger(known.tables.get(&self.relation.oid)) {
            return None;
        }
        let parents = known.latest_tables().filter(|(_, it)| passing::is_watched_parent(it));
        let tables: HashSet<_> = parents.map(|(_, it)| it.highest().to_string()).collect();
        (!tables.is_empty()).then(|| Suspicion {
            code: code::PARTITIONS_CHANGED,
            tables: tables.into_iter().collect(),
            detail: format!(
                "{} was written, but a look missed it: it may have been a partition or child",
                self.relation.name
            ),
        })
    }

    /// What it says happened between two looks. With the DDL log, those answer for new columns.
    pub fn suspicions(&self, known: &KnownCatalog, named: &Named, has_log: bool) -> Vec<Suspicion> {
        let name = &self.relation.name;
        let table = known.tables.get(&self.relation.oid);
        let mut found = Vec::new();
        let Some((table, state)) = table.and_then(|it| Some((it, named.watched_state(it)?))) else {
            return found;
        };
        if !table.states().any(|state| state.name == *name) {
            let detail = format!("{} was written under the name {name}", state.name);
            found.push(Suspicion {
                code: code::TABLE_REPLACED,
                tables: state.names_for_gap(),
                detail,
            });
        }
        let unchecked = self.new_columns_before_rewrite(table);
        if !unchecked.is_empty() && !has_log {
            let detail = format!(
                "{} was rewritten, perhaps after rows were written with the new column {}",
                state.name,
                text::first_few(unchecked, ", ")
            );
            found.push(Suspicion {
                code: code::TABLE_REWRITTEN,
                tables: state.names_for_gap(),
                detail,
            });
        }
        found
    }

    /// Two looks cannot show that a column was retyped if the first did not see it.
    fn new_columns_before_rewrite<'a>(&self, table: &'a KnownTable) -> Vec<&'a str> {
        let mut found = Vec::new();
        for (before, after) in table.states().zip(table.states().skip(1)) {
            if before.filenode != after.filenode {
                let added = after.columns.iter().filter(|it| it.attnum > before.last_attnum);
                let written =
                    added.filter(|it| self.candidates.iter().flatten().any(|n| *n == it.attnum));
                found.extend(written.map(|column| &*column.name));
            }
        }
        found
    }

    pub fn policy(&self, known: &KnownCatalog, named: &Named) -> TablePolicy {
        let mut layout = self.relation.layout();
        let table = known.tables.get(&self.relation.oid);
        let Some((table, state)) = table.and_then(|it| Some((it, named.watched_state(it)?))) else {
            if let Some((table, state)) = table.and_then(|it| Some((it, it.latest()?))) {
                self.set_key(&mut layout, table, state);
            }
            let sensitive = vec![true; layout.columns.len()];
            return TablePolicy { standing: Standing::Unwatched, layout, sensitive };
        };
        self.set_key(&mut layout, table, state);
        self.set_identities(&mut layout, table, state, known);
        TablePolicy { standing: Standing::Watched, layout, sensitive: self.sensitive(table, known) }
    }

    /// All of the key or none: part of one, or one from another time, would pass two rows off as one.
    fn set_key(&self, layout: &mut Layout, table: &KnownTable, state: &TableState) {
        let name_of = |attnum: &u16| {
            let mut columns = layout.columns.iter().zip(&self.candidates);
            let usual = &state.column(*attnum)?.name;
            let (column, _) = columns.find(|(column, attnums)| {
                attnums.contains(attnum) && (attnums.len() == 1 || column.name == *usual)
            })?;
            Some(column.name.clone())
        };
        match state.key.iter().map(name_of).collect() {
            Some(key) if table.states().all(|other| other.key == state.key) => layout.key = key,
            _ => layout.key_unknown = true,
        }
    }

    /// Ties the table and its columns to their names in the boundary in force.
    fn set_identities(
        &self,
        layout: &mut Layout,
        table: &KnownTable,
        state: &TableState,
        known: &KnownCatalog,
    ) {
        let listed = table
            .listed
            .as_ref()
            .and_then(|listed| Some((listed, known.boundary.as_ref()?.tables.get(&listed.name)?)));
        // The number and the name of each column that has one in the boundary, or is about to.
        let mut names = Vec::new();
        let table_name = match listed {
            Some((listed, in_boundary)) => {
                layout.root.clone_from(&in_boundary.root);
                layout.also_under.clone_from(&in_boundary.also_under);
                let columns = in_boundary.columns.iter().map(|column| &*column.name);
                names.extend(listed.attnums.iter().copied().zip(columns));
                listed.name.clone()
            }
            None => {
                super::listing::set_ancestors(layout, state);
                state.name.to_string()
            }
        };
        layout.known_as = Some(table_name).filter(|name| !self.relation.name.is(name));
        let mut taken: HashSet<_> = names.iter().map(|(_, name)| *name).collect();
        let numbered: HashSet<_> = names.iter().map(|(attnum, _)| *attnum).collect();
        let unlisted = state.columns.iter().filter(|column| !numbered.contains(&column.attnum));
        names.extend(unlisted.filter(|it| taken.insert(&it.name)).map(|it| (it.attnum, &*it.name)));
        names.sort_unstable();

        for (column, attnums) in layout.columns.iter_mut().zip(&self.candidates) {
            let Some(attnum) = columns::only(attnums) else {
                column.uncertain = true;
                continue;
            };
            match names.binary_search_by_key(&attnum, |(attnum, _)| *attnum) {
                Ok(index) if names[index].1 == column.name => {}
                Ok(index) => column.known_as = Some(names[index].1.to_owned()),
                Err(_) => column.uncertain = taken.contains(&*column.name),
            }
        }
    }

    /// In doubt, a column is sensitive.
    fn sensitive(&self, table: &KnownTable, known: &KnownCatalog) -> Vec<bool> {
        // Only a bent publication sends rows under a partitioned table, and they can be from any
        // table that was ever its partition.
        if table.states().any(|state| state.partitioned) && !known.secrets.is_empty() {
            return vec![true; self.relation.columns.len()];
        }
        let mut secrets = known.secrets.of_table(self.relation.oid, table);
        secrets.names.extend(known.secrets.listed_on(&self.relation.name));
        let may_inherit = may_inherit_secrets(self.relation.oid, table, known);
        let untouched: HashSet<_> = table.untouched_columns().map(|it| it.attnum).collect();
        let is_new = |attnum| table.base().is_none_or(|base| attnum > base.last_attnum);
        let may_be_secret = |name: &str, attnum: u16| match table.last_seen_column(attnum) {
            _ if secrets.attnums.contains(&attnum) => true,
            _ if may_inherit && !untouched.contains(&attnum) => true,
            // It came and went between two looks, under who knows what names.
            None => !secrets.names.is_empty(),
            // The new column here may have been generated then, and left out in favour of a later one.
            Some(seen) if is_new(attnum) && seen.name != name => {
                secrets.attnums.last().is_some_and(|last| *last > attnum)
            }
            Some(_) => false,
        };
        let columns = self.relation.columns.iter().map(|it| &*it.column.name);
        (columns.zip(&self.candidates))
            .map(|(name, attnums)| {
                secrets.names.contains(&name) || attnums.iter().any(|it| may_be_secret(name, *it))
            })
            .collect()
    }
}

/// Whether a table was written that the looks cannot account for: it came or went between two of them.
fn is_stranger(table: Option<&KnownTable>) -> bool {
    let Some(table) = table else { return true };
    match table.base() {
        // The look that first finds a published or watched table raises a gap of its own.
        None => !table.states().any(|it| it.member.is_some() || it.watched),
        // So does the look that misses a watched one.
        Some(base) => !base.watched && table.latest().is_none(),
    }
}

/// Whether it may have been, in passing, under a table that has sensitive columns.
fn may_inherit_secrets(oid: u32, table: &KnownTable, known: &KnownCatalog) -> bool {
    let Some(span) = Span::ahead_of_stream(oid, table).filter(Span::is_suspect) else {
        return false;
    };
    let parent_state = |oid| known.tables.get(&oid)?.latest();
    let is_partition =
        span.now.parents.iter().filter_map(|it| parent_state(it.0)).any(|it| it.partitioned);
    passing::watched_parents(&known.tables).any(|(oid, parent)| {
        span.may_have_been_under(&parent, is_partition)
            && !known.secrets.of_table(oid, &known.tables[&oid]).names.is_empty()
    })
}
