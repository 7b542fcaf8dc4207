//! The group that a row belongs to.

use std::borrow::Cow;

use pgwitness_sdk::{Error, Result, Row, Table, Value};

/// A longer value would push the rest of a message past the host's limit.
const MAX_SHOWN_BYTES: usize = 200;

/// The values of the `group_by` columns, packed small: there can be a million.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group(Box<[u8]>);

impl Group {
    pub fn of(row: &Row, table: &Table, columns: &[String]) -> Result<Self> {
        let mut bytes = Vec::new();
        for column in columns {
            let pack = |value: Value| pack(value, type_of(table, column), &mut bytes);
            row.with_value(column, pack)?.map_err(|cause| {
                Error::new(format!("cannot read {}.{column}: {cause}", table.name()))
            })?;
        }
        Ok(Self(bytes.as_slice().into()))
    }
}

/// Such as ` for entry_id=7, currency=EUR`, and nothing without columns.
pub fn describe(row: &Row, columns: &[String]) -> String {
    let mut description = String::new();
    for column in columns {
        let text = row.with_value(column, |value| value.to_string()).unwrap_or_default();
        let shown = &text[..text.floor_char_boundary(MAX_SHOWN_BYTES)];
        let lead = if description.is_empty() { " for" } else { "," };
        let ellipsis = if shown.len() < text.len() { "…" } else { "" };
        description += &format!("{lead} {column}={shown}{ellipsis}");
    }
    description
}

fn type_of<'t>(table: &'t Table, name: &str) -> &'t str {
    let column = table.columns().iter().find(|column| column.name() == name);
    column.map_or("text", |column| column.type_name())
}

/// One spelling for all the values that Postgres holds equal, such as 1.50 and 1.5.
fn canonical<'t>(text: &'t str, type_name: &str) -> Cow<'t, str> {
    match type_name {
        "numeric" if text.contains('.') => text.trim_end_matches('0').trim_end_matches('.').into(),
        "float4" | "float8" if text == "-0" => "0".into(),
        "citext" => text.to_lowercase().into(),
        _ => text.into(),
    }
}

fn pack(value: Value, type_name: &str, bytes: &mut Vec<u8>) -> Result<()> {
    let text;
    let (kind, content): (u8, &[u8]) = match value {
        Value::Null => (b'n', &[]),
        Value::Sensitive(digest) => (b's', digest.as_bytes()),
        Value::Cut { sha256, .. } => (b'c', sha256),
        Value::Raw(raw) => (b'r', raw),
        other => {
            text = canonical(other.text()?, type_name);
            (b't', text.as_bytes())
        }
    };
    bytes.reserve(1 + size_of::<u32>() + content.len());
    bytes.push(kind);
    bytes.extend_from_slice(&(content.len() as u32).to_be_bytes());
    bytes.extend_from_slice(content);
    Ok(())
}
