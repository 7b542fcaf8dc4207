//! A plugin for the host's tests and benchmarks. It reports what the mirror holds for some keys.

use std::collections::BTreeMap;

use pgwitness_sdk::serde_json::{Value as Json, json};
use pgwitness_sdk::{MirroredRow, MirroredTable, Plugin, Report, Result, Transaction, Value};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Looker {
    table: MirroredTable,
    keys: Vec<Vec<String>>,
    #[serde(default)]
    repeat: usize,
    /// It returns an unknown row as an error, as most plugins would.
    #[serde(default)]
    gives_up: bool,
}

impl Plugin for Looker {
    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        for key in self.keys.iter().cycle().take(self.repeat) {
            if let Err(error) = tx.lookup(&self.table, key)
                && !error.is_unknown_row()
            {
                return Err(error);
            }
        }
        for key in &self.keys {
            if self.gives_up {
                tx.lookup(&self.table, key)?;
            }
            let before = shown(tx.lookup_before(&self.table, key))?;
            let after = shown(tx.lookup(&self.table, key))?;
            report.note(
                "row",
                format!(r#"{{"key":{},"before":{before},"after":{after}}}"#, json!(key)),
            );
        }
        Ok(())
    }
}

fn shown(answer: Result<Option<MirroredRow>>) -> Result<Json> {
    match answer {
        Ok(Some(row)) => Ok(cells(&row)),
        Ok(None) => Ok(Json::Null),
        Err(error) if error.is_unknown_row() => Ok(json!("unknown")),
        Err(error) => Err(error),
    }
}

fn cells(row: &MirroredRow) -> Json {
    let mut cells = BTreeMap::new();
    for (column, value) in row.iter() {
        let text = match value {
            Value::Absent => continue,
            Value::Null => None,
            Value::Sensitive(digest) => Some(digest.to_owned()),
            other => Some(other.to_string()),
        };
        cells.insert(column.name(), text);
    }
    json!(cells)
}

pgwitness_sdk::export!(Looker);
