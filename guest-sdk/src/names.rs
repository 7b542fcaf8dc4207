//! Table and column names that are known to exist in the boundary.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::de::{self, Deserialize, Deserializer};

use crate::{Error, Result, host, sql_name};

/// A watched table. As a setting, a misspelt or unwatched name is an error.
///
/// Names follow SQL: unquoted parts fold to lower case, and no schema means `public`.
///
/// ```
/// let table = pgwitness_sdk::TableName::resolve("Orders")?;
/// assert_eq!(table.as_str(), "public.orders");
/// assert_eq!(table.column(r#""Total""#)?.as_str(), "Total");
/// # Ok::<(), pgwitness_sdk::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TableName {
    resolved: Arc<str>,
    /// The host wants this form back from `configure`, as the other has lost its quotes.
    pub(crate) typed: Arc<str>,
}

impl TableName {
    /// Looks a name up in the boundary.
    pub fn resolve(name: &str) -> Result<Self> {
        let resolved = host::resolve_table(name).map_err(Error::new)?;
        Ok(Self { resolved: resolved.into(), typed: name.into() })
    }

    /// Looks up one of this table's columns.
    pub fn column(&self, name: &str) -> Result<ColumnName> {
        let name = host::resolve_column(self.as_str(), name).map_err(Error::new)?;
        Ok(ColumnName { table: self.clone(), name })
    }

    /// `schema.name`, unquoted.
    pub fn as_str(&self) -> &str {
        &self.resolved
    }
}

impl PartialEq for TableName {
    fn eq(&self, other: &Self) -> bool {
        self.resolved == other.resolved
    }
}

impl Eq for TableName {}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for TableName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::resolve(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// A table whose rows can be [looked up](crate::Transaction::lookup). As a setting, a table that is
/// not in the connector's `mirrored_tables` is an error. It also serves as a [`TableName`].
///
/// ```
/// let table = pgwitness_sdk::MirroredTable::resolve("Orders")?;
/// assert_eq!(table.as_str(), "public.orders");
/// # Ok::<(), pgwitness_sdk::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MirroredTable(TableName);

impl MirroredTable {
    /// Looks a name up among the mirrored tables.
    pub fn resolve(name: &str) -> Result<Self> {
        let resolved = host::resolve_mirrored_table(name).map_err(Error::new)?;
        Ok(Self(TableName { resolved: resolved.into(), typed: name.into() }))
    }
}

impl Deref for MirroredTable {
    type Target = TableName;

    fn deref(&self) -> &TableName {
        &self.0
    }
}

impl fmt::Display for MirroredTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<'de> Deserialize<'de> for MirroredTable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::resolve(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// A column of a watched table. As a setting it is `table.column` or `schema.table.column`, and a
/// misspelt one is an error. For a bare column name, use [`TableName::column`].
///
/// ```
/// let column = pgwitness_sdk::ColumnName::resolve("refunds.Amount")?;
/// assert_eq!((column.table().as_str(), column.as_str()), ("public.refunds", "amount"));
/// # Ok::<(), pgwitness_sdk::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnName {
    table: TableName,
    name: String,
}

impl ColumnName {
    /// Looks `table.column` or `schema.table.column` up in the boundary.
    pub fn resolve(name: &str) -> Result<Self> {
        let parts = sql_name::parts(name).map_err(Error::new)?;
        let parts: Vec<_> = parts.iter().map(|part| quote_if_needed(part)).collect();
        match parts.split_last() {
            Some((column, table)) if matches!(table.len(), 1 | 2) => {
                TableName::resolve(&table.join("."))?.column(column)
            }
            _ => Err(Error::new(format!(
                "`{name}` does not name a column: write table.column or schema.table.column"
            ))),
        }
    }

    /// The column's table.
    pub fn table(&self) -> &TableName {
        &self.table
    }

    /// The column's own name, unquoted, as [`Row::get`](crate::Row::get) takes it.
    pub fn as_str(&self) -> &str {
        &self.name
    }
}

fn quote_if_needed(part: &str) -> String {
    if sql_name::parts(part).is_ok_and(|parts| parts == [part]) {
        part.to_owned()
    } else {
        format!("\"{}\"", part.replace('"', "\"\""))
    }
}

impl fmt::Display for ColumnName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.table, self.name)
    }
}

impl<'de> Deserialize<'de> for ColumnName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::resolve(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// A table to look for in a transaction, with its partitions: a `&TableName`, a
/// `&MirroredTable` or a `&str`.
///
/// A `&str` is read like a [`TableName`]. If it is not a watched table, the call to the plugin
/// fails, so that a misspelt rule is never a rule that passes.
#[derive(Clone, Copy, Debug)]
pub struct TableFilter<'a>(pub(crate) Spelling<'a>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Spelling<'a> {
    Typed(&'a str),
    Resolved(&'a TableName),
}

impl<'a> From<&'a str> for TableFilter<'a> {
    fn from(name: &'a str) -> Self {
        Self(Spelling::Typed(name))
    }
}

impl<'a> From<&'a TableName> for TableFilter<'a> {
    fn from(name: &'a TableName) -> Self {
        Self(Spelling::Resolved(name))
    }
}

impl<'a> From<&'a MirroredTable> for TableFilter<'a> {
    fn from(name: &'a MirroredTable) -> Self {
        Self(Spelling::Resolved(name))
    }
}
