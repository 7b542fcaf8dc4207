//! What one look at the catalogs saw.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Scope;
use crate::evidence::name::TableName;
use crate::evidence::table::{Column, Layout};
use crate::evidence::{Lsn, Time};

#[derive(Debug, Clone)]
pub struct Look {
    /// The flushed end of the WAL just before the snapshot.
    pub wal_before: Lsn,
    /// The inserted end just after it: no commit that the snapshot sees lies beyond.
    pub wal_after: Lsn,
    /// The longest that a commit can stay unflushed.
    pub flush_delay: Duration,
    /// On the server's clock.
    pub at: Time,
    /// In `pg_snapshot`'s text form.
    pub snapshot: String,
    pub oldest_running_xid: u64,
    pub next_xid: u64,
    /// False while DDL on the boundary is under way. It may have committed in the WAL already,
    /// unseen by the snapshot, as when it waits for a synchronous standby.
    pub settled: bool,
    pub catalog: Arc<Catalog>,
}

impl Look {
    /// The last commit position that this look can vouch for.
    pub fn vouches_through(&self) -> Lsn {
        // A transaction still running may yet put its commit exactly at `wal_before`.
        if self.oldest_running_xid < self.next_xid {
            self.wal_before.previous()
        } else {
            self.wal_before
        }
    }
}

/// Identifies one version of a catalog row. Values can be put back; this cannot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowVersion(pub u32, pub u32);

#[derive(Debug, Deserialize)]
pub struct Catalog {
    pub publication: Option<Publication>,
    pub begin_action: Option<BeginAction>,
    /// The tables named or published, and their descendants, by oid.
    pub tables: BTreeMap<u32, CatalogTable>,
}

#[derive(Debug, Deserialize)]
pub struct Publication {
    pub version: RowVersion,
    pub owner: String,
    pub all_tables: bool,
    pub all_operations: bool,
    pub via_root: bool,
    /// `None` before Postgres 18, which cannot publish generated columns.
    pub generated_columns: Option<bool>,
}

#[derive(Debug, Deserialize)]
pub struct BeginAction {
    pub version: RowVersion,
    pub owner: String,
    pub body: String,
    pub language: String,
    pub security_definer: bool,
    pub strict: bool,
    pub settings: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum TableKind {
    #[serde(rename = "r")]
    Ordinary,
    #[serde(rename = "p")]
    Partitioned,
    #[serde(other)]
    Other,
}

#[derive(Debug, Deserialize)]
pub struct CatalogTable {
    pub oid: u32,
    pub name: TableName,
    pub kind: TableKind,
    pub logged: bool,
    pub is_partition: bool,
    pub full_identity: bool,
    pub filenode: u32,
    /// A rename changes its row type's row, which grants and maintenance leave alone.
    pub row_type_xmin: u32,
    /// Each parent's oid, with the version of the link to it.
    pub parents: Vec<RowVersion>,
    pub member: Option<Member>,
    pub key: Vec<String>,
    /// Postgres does not use a deferrable key as a replica identity.
    pub key_is_deferrable: bool,
    pub columns: Vec<CatalogColumn>,
}

/// A table's row in the publication.
#[derive(Debug, Deserialize)]
pub struct Member {
    pub version: RowVersion,
    /// It has a row filter or a column list.
    pub narrowed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Generated {
    #[serde(rename = "")]
    No,
    #[serde(rename = "s")]
    Stored,
    #[serde(other)]
    Virtual,
}

#[derive(Debug, Deserialize)]
pub struct CatalogColumn {
    pub attnum: u16,
    pub name: String,
    pub type_oid: u32,
    pub type_modifier: i32,
    pub type_name: String,
    pub generated: Generated,
    pub xmin: u32,
    pub default_oid: Option<u32>,
}

/// A table inside the boundary.
#[derive(Clone, Copy)]
pub struct Watched<'a> {
    pub table: &'a CatalogTable,
    /// Its highest watched ancestor.
    pub root: Option<&'a CatalogTable>,
}

impl Catalog {
    pub fn table(&self, name: &TableName) -> Option<&CatalogTable> {
        self.tables.values().find(|table| table.name == *name)
    }

    /// The ledger, the watched tables and their descendants, by oid.
    pub fn watched(&self, scope: &Scope) -> BTreeMap<u32, Watched<'_>> {
        let named: std::collections::HashSet<_> = scope.watched_and_ledger().collect();
        let mut roots = HashMap::new();
        (self.tables.values())
            .map(|table| Watched { table, root: self.root_of(table, &named, &mut roots) })
            .filter(|watched| watched.root.is_some() || named.contains(&watched.table.name))
            .map(|watched| (watched.table.oid, watched))
            .collect()
    }

    fn root_of<'a>(
        &'a self,
        table: &CatalogTable,
        named: &std::collections::HashSet<TableName>,
        known: &mut HashMap<u32, Option<&'a CatalogTable>>,
    ) -> Option<&'a CatalogTable> {
        if let Some(root) = known.get(&table.oid) {
            return *root;
        }
        let root = self.parents(table).find_map(|parent| {
            self.root_of(parent, named, known).or(named.contains(&parent.name).then_some(parent))
        });
        *known.entry(table.oid).or_insert(root)
    }

    pub fn parents<'a>(&'a self, table: &CatalogTable) -> impl Iterator<Item = &'a CatalogTable> {
        table.parents.iter().filter_map(|link| self.tables.get(&link.0))
    }

    /// The columns that pgoutput sends.
    pub fn streamed_columns<'a>(
        &self,
        table: &'a CatalogTable,
    ) -> impl Iterator<Item = &'a CatalogColumn> + use<'a> {
        let stored_too = self.publication.as_ref().and_then(|p| p.generated_columns) == Some(true);
        let streamed = move |column: &&CatalogColumn| match column.generated {
            Generated::No => true,
            Generated::Stored => stored_too,
            Generated::Virtual => false,
        };
        table.columns.iter().filter(streamed)
    }

    pub fn layout(&self, Watched { table, root }: Watched<'_>) -> Layout {
        let column = |column: &CatalogColumn| Column {
            name: column.name.clone(),
            type_name: column.type_name.clone(),
        };
        Layout {
            schema: table.name.schema.clone(),
            name: table.name.name.clone(),
            root: root.map(|root| root.name.to_string()),
            key: table.key.clone(),
            columns: self.streamed_columns(table).map(column).collect(),
        }
    }
}

impl CatalogTable {
    pub fn generated(&self, kind: Generated) -> Vec<&str> {
        self.columns
            .iter()
            .filter(|column| column.generated == kind)
            .map(|column| &*column.name)
            .collect()
    }
}
