//! The footprint message.

use std::collections::{BTreeMap, BTreeSet};

use pgwitness_sdk::serde_json::Value as Json;
use pgwitness_sdk::{Error, Message, Operation, Result, TableName};
use serde::Deserialize;

const VERSION: u64 = 1;
/// An entry makes at most five findings, which keeps a call within the host's limit.
const MAX_ENTRIES: usize = 250;

pub struct Declaration {
    pub entries: Vec<Entry>,
}

/// What one operation will do to one table.
pub struct Entry {
    pub table: TableName,
    pub operation: Operation,
    pub rows: Option<u64>,
    pub max_rows: Option<u64>,
    pub keys: Option<BTreeSet<Key>>,
    pub columns: Option<BTreeSet<String>>,
}

/// Postgres's text for each column of a primary key.
pub type Key = BTreeMap<String, String>;

#[derive(Deserialize)]
struct Versioned {
    v: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sent {
    #[serde(rename = "v")]
    _version: u64,
    changes: Vec<SentEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SentEntry {
    table: TableName,
    operation: Operation,
    rows: Option<u64>,
    max_rows: Option<u64>,
    keys: Option<Vec<BTreeMap<String, Json>>>,
    columns: Option<Vec<String>>,
}

impl Declaration {
    pub fn read(message: &Message) -> Result<Self> {
        let Versioned { v } = message.json()?;
        if v != VERSION {
            return Err(Error::new(format!("its version is {v}, and this plugin reads {VERSION}")));
        }
        let Sent { changes, .. } = message.json()?;
        if changes.len() > MAX_ENTRIES {
            return Err(Error::new(format!("`changes` has more than {MAX_ENTRIES} entries")));
        }
        let mut entries: Vec<Entry> = Vec::new();
        for sent in changes {
            let (table, operation) = (sent.table.clone(), sent.operation);
            if entries.iter().any(|entry| entry.table == table && entry.operation == operation) {
                return Err(Error::new(format!("{operation} on {table} is declared twice")));
            }
            let entry = sent.resolve();
            entries.push(
                entry.map_err(|cause| Error::new(format!("{operation} on {table}: {cause}")))?,
            );
        }
        Ok(Self { entries })
    }
}

impl SentEntry {
    fn resolve(self) -> Result<Entry> {
        let Self { table, operation, rows, max_rows, keys, columns } = self;
        if rows.is_some() && max_rows.is_some() {
            return Err(Error::new("give `rows` or `max_rows`, not both"));
        }
        if operation == Operation::Truncate && (rows.or(max_rows).is_some() || keys.is_some()) {
            return Err(Error::new("a truncate has no `rows`, `max_rows` or `keys`"));
        }
        if operation != Operation::Update && columns.is_some() {
            return Err(Error::new("only an update has `columns`"));
        }
        // Many keys name the same few columns.
        let mut resolved = BTreeMap::<String, String>::new();
        let mut column = |typed: String| -> Result<String> {
            if let Some(name) = resolved.get(&typed) {
                return Ok(name.clone());
            }
            let name = table.column(&typed)?.as_str().to_owned();
            resolved.insert(typed, name.clone());
            Ok(name)
        };
        let columns =
            columns.map(|names| names.into_iter().map(&mut column).collect()).transpose()?;
        let mut key = |parts: BTreeMap<String, Json>| -> Result<Key> {
            parts.into_iter().map(|(name, value)| Ok((column(name)?, key_text(value)?))).collect()
        };
        let keys = keys.map(|keys| keys.into_iter().map(&mut key).collect()).transpose()?;
        Ok(Entry { table, operation, rows, max_rows, keys, columns })
    }
}

fn key_text(value: Json) -> Result<String> {
    match value {
        Json::String(text) => Ok(text),
        Json::Bool(flag) => Ok(if flag { "t" } else { "f" }.to_owned()),
        Json::Number(number) if !number.is_f64() => Ok(number.to_string()),
        _ => Err(Error::new("a key's value must be a string, a boolean or a 64-bit integer")),
    }
}
