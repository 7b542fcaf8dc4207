//! What one look at the catalogs saw.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Scope;
use super::ddl_log::facts::Reading;
use super::ddl_log::objects::Installation;
use crate::evidence::name::TableName;
use crate::evidence::{Lsn, Position, Time};

#[derive(Debug, Clone)]
pub struct Look {
    /// The flushed end of the WAL just before the snapshot.
    pub wal_before: Position,
    /// The inserted end just after it: every commit that the snapshot sees is behind this.
    pub wal_after: Position,
    /// The longest that a commit can stay unflushed.
    pub flush_delay: Duration,
    /// On the server's clock.
    pub at: Time,
    /// In `pg_snapshot`'s text form.
    pub snapshot: String,
    pub oldest_running_xid: u64,
    pub next_xid: u64,
    /// DDL on the boundary that is under way. It may have committed in the WAL already, unseen by
    /// the snapshot, as when it waits for a synchronous standby.
    pub unfinished: Vec<UnfinishedDdl>,
    pub catalog: Arc<Catalog>,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct UnfinishedDdl {
    /// The table that it has locked, if that is how it shows.
    pub table: Option<u32>,
    /// The transaction's id, and those of its open subtransactions.
    pub xids: Vec<u32>,
    pub pid: Option<i32>,
    /// The name that it was prepared under.
    pub prepared: Option<String>,
}

impl Look {
    pub fn is_settled(&self) -> bool {
        self.unfinished.is_empty()
    }

    /// The last commit that this look can vouch for, if it is settled.
    pub fn vouches_through(&self) -> Lsn {
        // A transaction still running may yet put its commit exactly at `wal_before`.
        if self.oldest_running_xid < self.next_xid {
            self.wal_before.last_behind()
        } else {
            self.wal_before.first_ahead()
        }
    }

    /// Whether it sees all the DDL that shaped a transaction's rows. DDL by others released its
    /// locks, and so was visible, before the transaction could write; only its own can lag.
    pub fn sees_ddl_before(&self, commit_lsn: Lsn, xid: u32) -> bool {
        self.wal_before.is_past(commit_lsn)
            && !self.unfinished.iter().any(|ddl| ddl.xids.contains(&xid))
    }
}

/// Which transactions a look saw as ended.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Snapshot {
    first_unseen: u64,
    running: Vec<u64>,
}

impl Snapshot {
    /// From `pg_snapshot`'s text form.
    pub fn read(text: &str) -> Self {
        let mut numbers = text.split([':', ',']).skip(1).filter_map(|number| number.parse().ok());
        Self { first_unseen: numbers.next().unwrap_or(0), running: numbers.collect() }
    }

    pub fn sees(&self, xid: u64) -> bool {
        xid < self.first_unseen && !self.running.contains(&xid)
    }
}

/// One table's columns, from a snapshot that sees a given transaction. Far cheaper than a look.
#[derive(Debug, Deserialize)]
pub struct ColumnVersions {
    /// Each column's number and `xmin`.
    pub columns: Vec<(u16, u32)>,
    pub last_attnum: u16,
}

/// Identifies one version of a catalog row. Values can be put back; this cannot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowVersion(pub u32, pub u32);

#[derive(Debug, Deserialize)]
pub struct Catalog {
    pub database: RowVersion,
    pub publication: Option<Publication>,
    pub begin_action: Option<BeginAction>,
    /// The tables named or published, their descendants, and the ancestors of all those, by oid.
    pub tables: BTreeMap<u32, CatalogTable>,
    /// The enum and composite types, by oid.
    pub types: BTreeMap<u32, CatalogType>,
    pub ddl_log: Option<Installation>,
    /// The same catalogs as the DDL log describes them, if it is in the publication.
    pub facts: Option<Reading>,
}

/// A type whose definition decides the text of values that are already stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CatalogType {
    pub name: String,
    pub labels: Vec<RowVersion>,
    /// How many attributes it has, and how many it ever had.
    pub attributes: (u16, u16),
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
    /// The transaction that last created or replaced it.
    pub defined_by: Option<u32>,
    /// Earlier `xmin`s of its row, since which `init` vouches that only its grants have changed.
    pub regranted_from: Vec<u32>,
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
    pub schema_version: RowVersion,
    /// It has a child, or had one since it was last analyzed.
    pub has_children: bool,
    /// Each parent's oid, with the version of the link to it.
    pub parents: Vec<RowVersion>,
    pub member: Option<Member>,
    pub key: Vec<String>,
    /// Postgres does not use a deferrable key as a replica identity.
    pub key_is_deferrable: bool,
    pub columns: Vec<CatalogColumn>,
    /// The highest column number given out, dropped columns included.
    pub last_attnum: u16,
}

/// A table's row in the publication.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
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
    /// Rows older than the column take its value from the catalog, until the table is rewritten.
    pub has_missing: bool,
    /// The enum and composite types that its values are made of.
    pub made_of: Vec<u32>,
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

    /// For looking many up.
    pub fn by_name(&self) -> HashMap<&TableName, &CatalogTable> {
        self.tables.values().map(|table| (&table.name, table)).collect()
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

    /// At any depth, each once, nearest first.
    pub fn ancestors<'a>(&'a self, table: &CatalogTable) -> Vec<&'a CatalogTable> {
        let mut found: Vec<_> = self.parents(table).collect();
        let mut next = 0;
        while let Some(&ancestor) = found.get(next) {
            for parent in self.parents(ancestor) {
                if !found.iter().any(|known| known.oid == parent.oid) {
                    found.push(parent);
                }
            }
            next += 1;
        }
        found
    }

    /// Whether pgoutput sends the column.
    pub fn is_sent(&self, column: &CatalogColumn) -> bool {
        match column.generated {
            Generated::No => true,
            Generated::Stored => {
                self.publication.as_ref().and_then(|it| it.generated_columns) == Some(true)
            }
            Generated::Virtual => false,
        }
    }
}

impl CatalogTable {
    /// As a replica identity.
    pub fn has_usable_key(&self) -> bool {
        !self.key.is_empty() && !self.key_is_deferrable
    }

    pub fn generated(&self, kind: Generated) -> Vec<&str> {
        self.columns
            .iter()
            .filter(|column| column.generated == kind)
            .map(|column| &*column.name)
            .collect()
    }
}
