//! The `boundary` record: what is watched from here on.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Time;
use super::name::{self, LEDGER, TableName};
use super::table::Layout;
use crate::text;

pub const MAX_MIRRORED_TABLES: usize = 1000;

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Boundary {
    pub at: Time,
    /// Counts the WAL histories that a store has followed. LSNs compare only within one.
    pub history: u32,
    pub publication: String,
    /// `None` only for a typed fixture that declares no boundary, where every name resolves.
    #[serde(alias = "watched")]
    pub watched_tables: Option<Vec<String>>,
    #[serde(alias = "writable")]
    pub writable_tables: Vec<String>,
    #[serde(alias = "sensitive")]
    pub sensitive_columns: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ddl_log: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub maintenance_roles: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keep_all_changes: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mirrored_tables: Vec<String>,
    pub tables: BTreeMap<String, Layout>,
    /// Counts the boundary records that renamed a column.
    #[serde(skip_serializing_if = "is_zero")]
    pub renames: u32,
    /// By table, and by the column's name now.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub renamed_columns: BTreeMap<String, BTreeMap<String, Renamed>>,
    /// The tables that once had another primary key.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub rekeyed_tables: BTreeSet<String>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Renamed {
    /// Oldest first.
    pub former: Vec<FormerName>,
    /// Its name now was once another column's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reuses_name: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FormerName {
    pub name: String,
    /// The value of `renames` in the first boundary that no longer used it.
    pub until: u32,
}

pub(super) fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl Boundary {
    pub fn watched(&self) -> &[String] {
        self.watched_tables.as_deref().unwrap_or_default()
    }

    pub fn watches(&self, table: &str) -> bool {
        self.watched_tables.is_none()
            || table == LEDGER
            || self.tables.contains_key(table)
            || self.watched().iter().any(|watched| watched == table)
    }

    pub fn mirrors(&self, table: &str) -> bool {
        self.watched_tables.is_none() || self.mirrored_tables.iter().any(|name| name == table)
    }

    /// A table, and those above and below it.
    pub fn family_of(&self, table: &str) -> BTreeSet<String> {
        let above = self.tables.get(table).into_iter().flat_map(Layout::ancestors);
        let below = self.tables.iter().filter(|(_, it)| it.ancestors().any(|name| name == table));
        above.chain(below.map(|(name, _)| &**name)).chain([table]).map(str::to_owned).collect()
    }

    /// The columns listed as sensitive under this table's name.
    pub fn sensitive_in<'a>(&'a self, table: &'a str) -> impl Iterator<Item = &'a str> {
        let names = self.sensitive_columns.iter();
        names.filter_map(move |name| name.strip_prefix(table)?.strip_prefix('.'))
    }

    /// The same, as if each column had once had the name that a later boundary gives it. A plugin
    /// whose names are as of that one is then shown them.
    pub fn with_names_of(&self, later: &Self) -> Self {
        let mut renamed_columns = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (table, columns) in &later.renamed_columns {
            for (name, renamed) in columns {
                if let Some(now) = renamed.former.iter().find(|former| former.until > self.renames)
                {
                    let former = vec![FormerName { name: name.clone(), until: u32::MAX }];
                    let renamed = Renamed { former, reuses_name: false };
                    renamed_columns
                        .entry(table.clone())
                        .or_default()
                        .insert(now.name.clone(), renamed);
                }
            }
        }
        if renamed_columns.is_empty() {
            return self.clone();
        }
        Self { renames: later.renames, renamed_columns, ..self.clone() }
    }

    /// Reads a table name as a person typed it.
    pub fn resolve_table(&self, typed: &str) -> Result<String, String> {
        let table = typed.parse::<TableName>()?.to_string();
        if self.watches(&table) {
            return Ok(table);
        }
        let nearest = text::suggestion(&table, self.watched().iter().map(String::as_str));
        Err(format!(
            "{table} is not a watched table{nearest}; correct the name, with double quotes to keep \
             capitals, or add the table to witness.watched_tables"
        ))
    }

    pub fn resolve_column(&self, table: &str, typed: &str) -> Result<String, String> {
        let column = name::column(typed)?;
        match self.tables.get(table) {
            Some(layout) if !layout.columns.is_empty() && layout.position(&column).is_none() => {
                let nearest = text::suggestion(&column, layout.columns.iter().map(|c| &*c.name));
                Err(format!(
                    "{table} has no column {column}{nearest}; correct the name, with double quotes \
                     to keep capitals"
                ))
            }
            _ => Ok(column),
        }
    }
}
