//! One table, followed by its oid through every look that the stream has not left behind.
//!
//! The catalogs are always ahead of the stream, so the table as it stood at a commit lies somewhere
//! between two sightings: the *base*, which the stream has passed, and the latest.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::boundary::catalog::{Catalog, CatalogTable, RowVersion, TableKind, Watched};
use crate::evidence::name::TableName;
use crate::evidence::{Lsn, Position};

/// A table as one look saw it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableState {
    pub name: TableName,
    pub watched: bool,
    /// Its ancestors inside the boundary, the root first.
    pub under: Vec<TableName>,
    /// All its ancestors, with their oids.
    pub lineage: Vec<(u32, TableName)>,
    pub partitioned: bool,
    pub has_children: bool,
    pub filenode: u32,
    pub row_type_xmin: u32,
    /// `None` in a store of release 1.0.0, until the next look.
    pub schema_version: Option<RowVersion>,
    pub member: Option<RowVersion>,
    pub parents: Vec<RowVersion>,
    pub key: Vec<u16>,
    pub last_attnum: u16,
    /// By rising number.
    pub columns: Vec<ColumnState>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnState {
    pub attnum: u16,
    pub name: String,
    pub type_name: String,
    pub xmin: u32,
    pub default_oid: Option<u32>,
    pub has_missing: bool,
    pub sent: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub made_of: Vec<u32>,
}

impl TableState {
    pub fn of(table: &CatalogTable, catalog: &Catalog, watched: &BTreeMap<u32, Watched>) -> Self {
        let ancestors = catalog.ancestors(table);
        let root = watched.get(&table.oid).and_then(|watched| watched.root);
        let others = ancestors.iter().copied().filter(|ancestor| {
            watched.contains_key(&ancestor.oid) && root.is_none_or(|root| root.oid != ancestor.oid)
        });
        let columns: Vec<_> = (table.columns.iter())
            .map(|column| ColumnState {
                attnum: column.attnum,
                name: column.name.clone(),
                type_name: column.type_name.clone(),
                xmin: column.xmin,
                default_oid: column.default_oid,
                has_missing: column.has_missing,
                sent: catalog.is_sent(column),
                made_of: column.made_of.clone(),
            })
            .collect();
        let attnum = |name: &String| Some(columns.iter().find(|it| it.name == *name)?.attnum);
        Self {
            name: table.name.clone(),
            watched: watched.contains_key(&table.oid),
            under: root.into_iter().chain(others).map(|table| table.name.clone()).collect(),
            lineage: ancestors.iter().map(|table| (table.oid, table.name.clone())).collect(),
            partitioned: table.kind == TableKind::Partitioned,
            has_children: table.has_children,
            filenode: table.filenode,
            row_type_xmin: table.row_type_xmin,
            schema_version: Some(table.schema_version),
            member: table.member.as_ref().map(|member| member.version),
            parents: table.parents.clone(),
            key: table.key.iter().filter_map(attnum).collect(),
            last_attnum: table.last_attnum,
            columns,
        }
    }

    pub fn column(&self, attnum: u16) -> Option<&ColumnState> {
        let found = self.columns.binary_search_by_key(&attnum, |column| column.attnum);
        found.ok().map(|index| &self.columns[index])
    }

    pub fn column_named(&self, name: &str) -> Option<&ColumnState> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Its root inside the boundary, or else itself.
    pub fn highest(&self) -> &TableName {
        self.under.first().unwrap_or(&self.name)
    }

    /// The table and its root, as a gap names them.
    pub fn names_for_gap(&self) -> Vec<String> {
        self.under.first().into_iter().chain([&self.name]).map(ToString::to_string).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Sighting {
    /// `None` if the look did not find the table.
    state: Option<TableState>,
    /// Commits from here on came after all that the look saw. `None` if the look was of a WAL
    /// that may since have been lost, so that the stream can never be said to pass it.
    since: Option<Position>,
}

/// How the boundary in force lists a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    /// The number of each column in its layout.
    pub attnums: Vec<u16>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct KnownTable {
    /// Oldest first, each different from the one before.
    sightings: Vec<Sighting>,
    /// Whether the stream has passed the first sighting.
    has_base: bool,
    /// Every name that a column was seen under, with the last column to have it.
    pub names: BTreeMap<String, u16>,
    /// The names that have passed from one column to another.
    pub reused_names: BTreeSet<String>,
    pub listed: Option<Listed>,
}

impl KnownTable {
    pub fn states(&self) -> impl DoubleEndedIterator<Item = &TableState> {
        self.sightings.iter().filter_map(|sighting| sighting.state.as_ref())
    }

    /// `None` if the stream is still before the first look that found the table.
    pub fn base(&self) -> Option<&TableState> {
        self.sightings.first().filter(|_| self.has_base)?.state.as_ref()
    }

    /// The base, if it is from a look after this commit.
    pub fn base_after(&self, commit_lsn: Lsn) -> Option<&TableState> {
        let since = self.sightings.first()?.since?;
        self.base().filter(|_| since.is_past(commit_lsn))
    }

    /// `None` if the last look did not find the table.
    pub fn latest(&self) -> Option<&TableState> {
        self.sightings.last()?.state.as_ref()
    }

    /// The column as the last look to find it saw it.
    pub fn last_seen_column(&self, attnum: u16) -> Option<&ColumnState> {
        self.states().rev().find_map(|state| state.column(attnum))
    }

    /// The columns whose catalog rows did not change from the base to the latest look.
    pub fn untouched_columns(&self) -> impl Iterator<Item = &ColumnState> {
        let untouched = |column: &&ColumnState| {
            let before = self.base().and_then(|base| base.column(column.attnum));
            before.is_some_and(|before| before.xmin == column.xmin && before.name == column.name)
        };
        self.latest().into_iter().flat_map(|latest| &latest.columns).filter(untouched)
    }

    /// Whether the stream has passed all that was seen of it.
    pub fn is_at_rest(&self) -> bool {
        self.has_base && self.sightings.len() == 1
    }

    /// Returns whether anything is new.
    pub fn see(&mut self, state: Option<TableState>, since: Option<Position>) -> bool {
        if let Some(last) = self.sightings.last_mut().filter(|last| last.state == state) {
            let placed = last.since.is_none();
            last.since = last.since.or(since);
            return placed;
        }
        for column in state.iter().flat_map(|state| &state.columns) {
            let last_holder = self.names.insert(column.name.clone(), column.attnum);
            if last_holder.is_some_and(|last| last != column.attnum) {
                self.reused_names.insert(column.name.clone());
            }
        }
        // Or a table that is truncated often would grow this list for as long as the stream lags.
        let only_moved = self.latest().zip(state.as_ref()).is_some_and(|(last, new)| {
            *last == TableState { filenode: last.filenode, ..new.clone() }
        });
        if only_moved && self.sightings.len() > 2 {
            self.sightings.pop();
        }
        self.sightings.push(Sighting { state, since });
        true
    }

    /// The next position at which [`Self::pass`] has something to do.
    pub fn next_sighting(&self) -> Option<Position> {
        let ahead = self.sightings.iter().skip(self.has_base.into());
        ahead.filter_map(|sighting| sighting.since).min()
    }

    /// Makes the last sighting that the stream has passed the base.
    pub fn pass(&mut self, position: Position) {
        let passed = |sighting: &Sighting| sighting.since.is_some_and(|since| since <= position);
        if let Some(base) = self.sightings.iter().rposition(passed) {
            self.sightings.drain(..base);
            self.has_base = true;
        }
    }

    /// Stops trusting where the sightings past `position` lie.
    pub fn unplace_past(&mut self, position: Position) {
        for sighting in &mut self.sightings {
            sighting.since = sighting.since.filter(|since| *since <= position);
        }
        self.has_base &= self.sightings.first().is_some_and(|first| first.since.is_some());
    }
}
