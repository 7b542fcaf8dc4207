//! What the looks have shown. It is stored, so that what happens while the host is down still shows.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::log::LogState;
use super::released::Fingerprint;
use super::secrets::Secrets;
use super::table::{KnownTable, TableState};
use crate::boundary::Scope;
use crate::boundary::catalog::{Catalog, CatalogType, RowVersion};
use crate::evidence::Position;
use crate::evidence::assemble::Relation;
use crate::evidence::boundary::Boundary;
use crate::evidence::name::TableName;

/// For each table, a hash of its last Relation message.
pub type Shapes = BTreeMap<String, u64>;

/// Large, and saved when it changes.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct KnownCatalog {
    /// `None` until the first look at this database.
    pub(super) objects: Option<Objects>,
    pub(super) tables: BTreeMap<u32, KnownTable>,
    pub(super) secrets: Secrets,
    pub(super) shapes: Shapes,
    /// Hashes of the hazards that have been alerted on, and still stand.
    pub(super) hazards: BTreeSet<u64>,
    /// `None` unless the DDL log is in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) log: Option<LogState>,
    /// The watched tables that the log saw dropped. While it is in use, their absence hides nothing.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) dropped_tables: BTreeSet<TableName>,
    /// As last recorded.
    pub(super) boundary: Option<Boundary>,
    /// What release 1.0.0 stored in place of the first three.
    #[serde(skip_serializing)]
    pub(super) fingerprint: Option<Fingerprint>,
}

/// All but the tables, as of the last look.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Objects {
    /// `None` in a store of release 1.0.0, until the next look.
    pub database: Option<RowVersion>,
    pub publication: Option<RowVersion>,
    pub begin_action: Option<RowVersion>,
    pub begin_action_owner: Option<String>,
    #[serde(default)]
    pub begin_action_defined_by: Option<u32>,
    #[serde(default)]
    pub begin_action_regranted_from: Vec<u32>,
    pub types: BTreeMap<u32, CatalogType>,
}

/// One look, in the form that it is compared and kept in.
pub struct Seen {
    pub objects: Objects,
    pub tables: BTreeMap<u32, TableState>,
}

impl Seen {
    pub fn of(catalog: &Catalog, scope: &Scope) -> Self {
        let watched = catalog.watched(scope);
        let function = catalog.begin_action.as_ref();
        Self {
            objects: Objects {
                database: Some(catalog.database),
                publication: catalog.publication.as_ref().map(|publication| publication.version),
                begin_action: function.map(|function| function.version),
                begin_action_owner: function.map(|function| function.owner.clone()),
                begin_action_defined_by: function.and_then(|function| function.defined_by),
                begin_action_regranted_from: function
                    .map_or(Vec::new(), |function| function.regranted_from.clone()),
                types: catalog.types.clone(),
            },
            tables: (catalog.tables.values())
                .map(|table| (table.oid, TableState::of(table, catalog, &watched)))
                .collect(),
        }
    }
}

/// The tables that the config names, and the ledger.
pub struct Named(HashSet<TableName>);

impl Named {
    pub fn of(scope: &Scope) -> Self {
        Self(scope.watched_and_ledger().collect())
    }

    pub fn contains(&self, table: &TableName) -> bool {
        self.0.contains(table)
    }

    /// Whether it was inside the boundary then, for a reason that the config still gives.
    pub fn still_watches(&self, state: &TableState) -> bool {
        state.watched && state.under.iter().chain([&state.name]).any(|name| self.contains(name))
    }

    /// The last state inside the boundary that the stream has not left behind.
    pub fn watched_state<'a>(&self, table: &'a KnownTable) -> Option<&'a TableState> {
        table.states().rev().find(|state| self.still_watches(state))
    }
}

impl KnownCatalog {
    /// For a store that is made from a recording.
    pub fn of_recording(boundary: Boundary) -> Self {
        Self { boundary: Some(boundary), ..Self::default() }
    }

    pub fn into_boundary(self) -> Option<Boundary> {
        self.boundary
    }

    pub fn reshape(&mut self, shapes: Shapes) {
        self.shapes.extend(shapes);
    }

    pub(super) fn latest_tables(&self) -> impl Iterator<Item = (u32, &TableState)> {
        self.tables.iter().filter_map(|(oid, table)| Some((*oid, table.latest()?)))
    }

    /// Takes in a look whose commits are all behind `since`. Returns whether anything is new.
    pub(super) fn absorb(&mut self, mut seen: Seen, since: Position) -> bool {
        let mut is_new = self.objects.as_ref() != Some(&seen.objects);
        self.objects = Some(seen.objects);
        for oid in seen.tables.keys() {
            self.tables.entry(*oid).or_default();
        }
        let mut changed = Vec::new();
        for (oid, table) in &mut self.tables {
            let state = seen.tables.remove(oid);
            if state.as_ref() != table.latest() {
                changed.push((*oid, table.latest().cloned()));
            }
            is_new |= table.see(state, Some(since));
        }
        for (oid, old) in changed {
            let Some(new) = self.tables[&oid].latest() else { continue };
            // A table that is new to the looks has only its lineage to be suspected for.
            let old = old.unwrap_or_else(|| TableState { lineage: Vec::new(), ..new.clone() });
            self.secrets.suspect(oid, &old, new, &self.tables);
        }
        self.secrets.mark(&self.tables);
        is_new
    }

    /// Gives each new table the shape that its first Relation message should have.
    pub(super) fn expect_shapes(&mut self, catalog: &Catalog, scope: &Scope) {
        let present = catalog.tables.values().map(|table| table.name.to_string());
        let names: HashSet<_> =
            present.chain(scope.watched.iter().map(ToString::to_string)).collect();
        self.shapes.retain(|name, _| names.contains(name));
        for table in catalog.tables.values() {
            let sent = table.columns.iter().filter(|column| catalog.is_sent(column));
            let columns = sent.map(|column| (&*column.name, column.type_oid, column.type_modifier));
            self.shapes.entry(table.name.to_string()).or_insert_with(|| shape(columns));
        }
    }

    /// The next position at which [`Self::pass`] has something to do.
    pub(super) fn next_change(&self) -> Option<Position> {
        let sightings = self.tables.values().filter_map(KnownTable::next_sighting);
        sightings.chain(self.secrets.next_lifting()).min()
    }

    /// Forgets what only the commits behind `position` needed.
    pub(super) fn pass(&mut self, position: Position) {
        for table in self.tables.values_mut() {
            table.pass(position);
        }
        self.tables.retain(|_, table| table.states().next().is_some());
        self.secrets.pass(position, &self.tables);
    }

    pub(super) fn unplace_past(&mut self, position: Position) {
        for table in self.tables.values_mut() {
            table.unplace_past(position);
        }
    }
}

pub fn shape_of(relation: &Relation) -> u64 {
    shape(relation.columns.iter().map(|it| (&*it.column.name, it.type_oid, it.type_modifier)))
}

/// A hash of the names and types that a Relation message carries. It is stored, so it must not change.
fn shape<'a>(columns: impl Iterator<Item = (&'a str, u32, i32)>) -> u64 {
    let mut bytes = Vec::new();
    for (name, type_oid, type_modifier) in columns {
        bytes.extend(name.bytes().chain([0]));
        bytes.extend(type_oid.to_le_bytes());
        bytes.extend(type_modifier.to_le_bytes());
    }
    xxhash_rust::xxh3::xxh3_64(&bytes)
}
