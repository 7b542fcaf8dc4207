//! The database as it really is at one moment, read by SQL alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::support::sql::Sql;

pub type Oid = u32;
/// Cells by column number.
pub type Row = BTreeMap<u16, Option<String>>;
/// Rows by key.
pub type Rows = BTreeMap<String, Row>;

#[derive(Debug, Deserialize)]
pub struct Snapshot {
    pub tables: BTreeMap<Oid, Table>,
    /// Of the one enum type.
    pub labels: BTreeMap<Oid, String>,
    /// Of the one composite type.
    pub attributes: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct Table {
    pub name: String,
    pub partitioned: bool,
    /// `None` unless it is a partition.
    pub bound: Option<String>,
    pub logged: bool,
    pub has_children: bool,
    pub parents: Vec<Oid>,
    /// Every change to it reaches the stream whole.
    pub published: bool,
    pub columns: BTreeMap<u16, Column>,
    /// Its own, without those of its partitions or children.
    pub rows: Rows,
}

#[derive(Debug, Deserialize)]
pub struct Column {
    pub name: String,
    pub r#type: String,
    pub generated: bool,
}

impl Column {
    pub fn is_key(&self) -> bool {
        self.r#type == "bigint"
    }
}

impl Table {
    pub fn key(&self) -> &str {
        &self.columns.values().find(|column| column.is_key()).expect("a key").name
    }

    pub fn attnum(&self, name: &str) -> Option<u16> {
        self.columns.iter().find(|(_, column)| column.name == name).map(|(attnum, _)| *attnum)
    }
}

impl Snapshot {
    pub fn take(session: &Sql) -> Self {
        serde_json::from_str(&session.value("SELECT model.snapshot()")).unwrap()
    }

    pub fn named(&self, name: &str) -> Option<Oid> {
        self.tables.iter().find(|(_, table)| table.name == name).map(|(oid, _)| *oid)
    }

    /// `schema.table.column`.
    pub fn column_named(&self, name: &str) -> Option<(Oid, u16)> {
        let (table, column) = name.rsplit_once('.')?;
        let oid = self.named(table)?;
        Some((oid, self.tables[&oid].attnum(column)?))
    }

    /// Each link from the table upwards, as child and parent.
    pub fn links_above(&self, oid: Oid) -> BTreeSet<(Oid, Oid)> {
        let parents = self.tables.get(&oid).into_iter().flat_map(|table| &table.parents);
        parents
            .flat_map(|&parent| self.links_above(parent).into_iter().chain([(oid, parent)]))
            .collect()
    }

    /// The table with its partitions and children, at any depth.
    pub fn family(&self, top: Oid) -> BTreeSet<Oid> {
        let is_below = |oid: &Oid| self.links_above(*oid).iter().any(|(_, parent)| *parent == top);
        self.tables.keys().copied().filter(|oid| *oid == top || is_below(oid)).collect()
    }

    /// The column with its counterparts in those tables.
    pub fn counterparts(&self, (top, attnum): (Oid, u16)) -> Vec<(Oid, u16)> {
        let Some(column) = self.tables.get(&top).and_then(|table| table.columns.get(&attnum))
        else {
            return Vec::new();
        };
        let counterpart = |oid| Some((oid, self.tables[&oid].attnum(&column.name)?));
        self.family(top).into_iter().filter_map(counterpart).collect()
    }
}
