//! Names of tables and columns: as typed, as recorded, and as written in SQL.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[path = "../../embedded/sdk/src/sql_name.rs"]
mod sql_name;

/// The ledger, as records name it.
pub const LEDGER: &str = "deedglass.ledger";

/// Displays as records name it: `schema.name`, unquoted.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub schema: String,
    pub name: String,
}

impl TableName {
    pub fn ledger() -> Self {
        Self { schema: "deedglass".into(), name: "ledger".into() }
    }

    /// Whether records name this table so.
    pub fn is(&self, recorded: &str) -> bool {
        recorded.strip_prefix(&self.schema).and_then(|rest| rest.strip_prefix('.'))
            == Some(&self.name)
    }

    /// Always quoted, so that it is safe in any statement.
    pub fn sql(&self) -> String {
        format!("{}.{}", quoted(&self.schema), quoted(&self.name))
    }

    /// As a person would type it in a config.
    pub fn typed(&self) -> String {
        format!("{}.{}", typed_part(&self.schema), typed_part(&self.name))
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

impl FromStr for TableName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        sql_name::table(text).map(|(schema, name)| Self { schema, name })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ColumnName {
    pub table: TableName,
    pub column: String,
}

impl ColumnName {
    pub fn typed(&self) -> String {
        format!("{}.{}", self.table.typed(), typed_part(&self.column))
    }
}

impl fmt::Display for ColumnName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.table, self.column)
    }
}

impl FromStr for ColumnName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = sql_name::parts(text)?.into_iter().rev();
        match (parts.next(), parts.next(), parts.next(), parts.next()) {
            (Some(column), Some(name), schema, None) => {
                let schema = schema.unwrap_or_else(|| "public".into());
                Ok(Self { table: TableName { schema, name }, column })
            }
            _ => Err(format!("`{text}` is not a column name: write schema.table.column")),
        }
    }
}

/// Reads a lone column name by SQL's rules.
pub fn column(text: &str) -> Result<String, String> {
    sql_name::column(text)
}

/// Reads `column=value`. A quoted name may have `=` in it.
pub fn column_and_value(text: &str) -> Option<(String, &str)> {
    let mut is_quoted = false;
    let (name, value) = text.split_once(|c| {
        is_quoted ^= c == '"';
        c == '=' && !is_quoted
    })?;
    Some((column(name).ok()?, value))
}

/// An SQL identifier.
pub fn quoted(part: &str) -> String {
    format!("\"{}\"", part.replace('"', "\"\""))
}

/// One part of a name, quoted only where reading it back needs that.
pub fn typed_part(part: &str) -> String {
    if column(part).is_ok_and(|read| read == part) { part.to_owned() } else { quoted(part) }
}
