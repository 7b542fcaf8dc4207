//! Whether a table may have been a partition or child of another only in passing, between two looks.
//!
//! Attaching rewrites the table's catalog row of each column that the two share, which is all of the
//! parent's. Nothing else is left of it, and nothing at all in the table's own partitions or children.

use std::collections::{BTreeMap, HashSet};

use super::table::{KnownTable, TableState};

/// One table, as two looks saw it.
pub struct Span<'a> {
    pub oid: u32,
    before: &'a TableState,
    pub now: &'a TableState,
    /// The columns whose catalog rows did not change.
    untouched: HashSet<&'a str>,
}

impl<'a> Span<'a> {
    pub fn new(oid: u32, before: &'a TableState, now: &'a TableState) -> Self {
        let untouched = (now.columns.iter())
            .filter(|column| before.column(column.attnum).is_some_and(|it| it.xmin == column.xmin))
            .map(|column| &*column.name)
            .collect();
        Self { oid, before, now, untouched }
    }

    /// From the base to the latest look.
    pub fn ahead_of_stream(oid: u32, table: &'a KnownTable) -> Option<Self> {
        let now = table.latest()?;
        Some(Self::new(oid, table.base().or(table.states().next())?, now))
    }

    /// Whether its columns were touched, and no move in plain sight explains that.
    pub fn is_suspect(&self) -> bool {
        self.touched() > 0 && !self.moved_in_sight()
    }

    /// Whether it joined or left a watched table in plain sight, which raises a gap of its own.
    fn moved_in_sight(&self) -> bool {
        self.before.parents != self.now.parents
            && !(self.before.under.is_empty() && self.now.under.is_empty())
    }

    /// The columns that were altered, added or dropped.
    fn touched(&self) -> usize {
        // Release 1.0.0 kept no count of dropped columns.
        if self.before.schema_version.is_none() {
            return self.now.columns.len() - self.untouched.len();
        }
        let added = self.now.last_attnum.saturating_sub(self.before.last_attnum);
        self.before.columns.len() + usize::from(added) - self.untouched.len()
    }

    /// `is_partition` is as of the later look.
    pub fn may_have_been_under(&self, parent: &Self, is_partition: bool) -> bool {
        let is_kin = parent.oid == self.oid
            || self.now.lineage.iter().any(|(above, _)| *above == parent.oid)
            || parent.now.lineage.iter().any(|(above, _)| *above == self.oid);
        // A partition has one parent, and all its columns are that parent's.
        let stayed = !self.now.parents.is_empty() && self.before.parents == self.now.parents;
        let can_attach = if parent.now.partitioned {
            !stayed && self.untouched.is_empty()
        } else {
            let is_in_partition_tree = self.now.partitioned || is_partition && stayed;
            !is_in_partition_tree
        };
        can_attach
            && !is_kin
            && parent.untouched.len() <= self.touched()
            && parent.untouched.is_disjoint(&self.untouched)
    }
}

/// Whether it is watched, and has had partitions or children of late.
pub fn is_watched_parent(state: &TableState) -> bool {
    state.watched && (state.partitioned || state.has_children)
}

/// Each watched parent, from its base to the latest look.
pub fn watched_parents(
    tables: &BTreeMap<u32, KnownTable>,
) -> impl Iterator<Item = (u32, Span<'_>)> {
    let parents = tables.iter().filter(|(_, table)| table.latest().is_some_and(is_watched_parent));
    parents.filter_map(|(oid, table)| Some((*oid, Span::ahead_of_stream(*oid, table)?)))
}
