//! What the host kept, read from its export as any consumer would.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};

use super::snapshot::{Row, Rows, Table};
use super::stage::{Committed, MESSAGE_PREFIX};
use crate::prelude::*;

pub struct Evidence {
    /// By xid, each with its findings.
    pub transactions: BTreeMap<u64, (Value, Vec<Value>)>,
    /// By id, each in its last form.
    pub gaps: BTreeMap<u64, Value>,
    /// Each table's name and columns, as any `boundary` record has them.
    layouts: BTreeSet<(String, Vec<String>)>,
    pub sends_generated: bool,
    pub has_log: bool,
    /// It has, and nobody touched it.
    pub is_fully_logged: bool,
}

impl Evidence {
    pub fn read(export: &str, version: u32) -> Self {
        let mut evidence = Self {
            transactions: BTreeMap::new(),
            gaps: BTreeMap::new(),
            layouts: BTreeSet::new(),
            sends_generated: version >= 18,
            has_log: false,
            is_fully_logged: false,
        };
        let mut xid = 0;
        for record in json_lines(export) {
            match record["type"].as_str().unwrap() {
                "transaction" => {
                    xid = record["xid"].as_u64().unwrap();
                    let twice = evidence.transactions.insert(xid, (record, Vec::new()));
                    assert!(twice.is_none(), "transaction {xid} is stored twice");
                }
                "finding" if record["commit_lsn"].is_string() => {
                    evidence.transactions.get_mut(&xid).unwrap().1.push(record);
                }
                "gap" => drop(evidence.gaps.insert(record["id"].as_u64().unwrap(), record)),
                "boundary" => {
                    for (name, layout) in record["tables"].as_object().unwrap() {
                        let columns = layout["columns"].as_array().unwrap().iter();
                        let names = columns.map(|it| it["name"].as_str().unwrap().to_owned());
                        evidence.layouts.insert((name.clone(), names.collect()));
                    }
                }
                _ => {}
            }
        }
        evidence
    }

    pub fn lists_columns_of(&self, table: &Table) -> bool {
        let sent = table.columns.values().filter(|it| !it.generated || self.sends_generated);
        self.layouts.contains(&(table.name.clone(), sent.map(|it| it.name.clone()).collect()))
    }

    /// Whether a gap covers a commit in this stretch of the WAL.
    pub fn has_gap_in(&self, (start, end): (u64, u64)) -> bool {
        const SHORTEST_RECORD: u64 = 24;
        self.gaps.values().any(|gap| {
            lsn(&gap["from_lsn"]) < end - SHORTEST_RECORD
                && (gap["to_lsn"].is_null() || lsn(&gap["to_lsn"]) >= start)
        })
    }

    /// Whether this plugin found the transaction a violation, or said that it could not tell.
    pub fn has_objection(&self, tx: &Committed, plugin: &str) -> bool {
        self.transactions.get(&tx.xid).is_some_and(|(record, findings)| {
            let objects = |it: &Value| it["plugin"] == plugin && it["class"] != "note";
            findings.iter().any(objects)
                && ["violation", "unverifiable"].contains(&record["verdict"].as_str().unwrap())
        })
    }

    /// The changes kept of one statement.
    fn changes(&self, tx: &Committed, statement: usize) -> &[Value] {
        let Some((record, _)) = self.transactions.get(&tx.xid) else { return &[] };
        let changes = record["changes"].as_array().unwrap();
        let start_of = |wanted: &dyn Fn(usize) -> bool| {
            let messages = record["messages"].as_array().unwrap().iter();
            let mut marks = messages.filter(|it| it["prefix"] == MESSAGE_PREFIX);
            let mark = marks.find(|it| wanted(it["content"].as_str().unwrap().parse().unwrap()));
            let seq = mark.map_or(u64::MAX, |mark| mark["after_seq"].as_u64().unwrap());
            changes.partition_point(|change| change["seq"].as_u64().unwrap() <= seq)
        };
        &changes[start_of(&|index| index >= statement)..start_of(&|index| index > statement)]
    }

    /// The table's rows, as one statement's changes leave them.
    pub fn rebuild(&self, table: &Table, tx: &Committed, statement: usize) -> Rows {
        let mut rows = table.rows.clone();
        let key_of = |image: &Value, rows: &Rows| {
            let cell = text(&image[table.key()])?;
            let keys = (0..100).map(|key: u32| key.to_string()).chain(rows.keys().cloned());
            keys.into_iter().find(|key| is_same(&Some(cell.clone()), &Some(key.clone())))
        };
        let changes = self.changes(tx, statement).iter().filter(|it| it["table"] == table.name);
        let mut arrivals = Vec::new();
        for change in changes {
            if change["op"] == "T" {
                rows.clear();
            }
            let from = if change["old"].is_object() { &change["old"] } else { &change["new"] };
            if let Some(key) = key_of(from, &rows).filter(|_| change["op"] != "I") {
                rows.remove(&key);
            }
            if let Some(key) = key_of(&change["new"], &rows) {
                let cells = table
                    .columns
                    .iter()
                    .map(|(attnum, it)| (*attnum, text(&change["new"][&it.name])));
                arrivals.push((key, cells.collect::<Row>()));
            }
        }
        rows.extend(arrivals);
        rows
    }
}

/// Whether it is one transaction wide.
pub fn is_narrow(gap: &Value) -> bool {
    gap["to_lsn"].is_string() && lsn(&gap["to_lsn"]) == lsn(&gap["from_lsn"]) + 1
}

/// A sensitive value stands as its digest.
fn text(cell: &Value) -> Option<String> {
    cell["t"].as_str().or(cell["d"].as_str()).map(str::to_owned)
}

pub fn is_same(kept: &Option<String>, real: &Option<String>) -> bool {
    let digest = real.as_ref().map(|real| format!("sha256:{}", hex::encode(Sha256::digest(real))));
    kept == real || *kept == digest
}
