//! What is stored together or not at all: records, their alerts, and the state that they lead to.

use std::collections::BTreeMap;

use serde::Serialize;

use super::backend::{Change, Space};
use super::block::run::{self, Run};
use super::values;
use crate::evidence::record::Record;
use crate::evidence::transaction::Transaction;

#[derive(Default)]
pub struct Update {
    pub records: Vec<Record>,
    /// Each transaction's rest, packed, with how many of `records` come before it.
    rests: Vec<(usize, Vec<Run>)>,
    parts: usize,
    /// By sink, rising indexes among the records and parts.
    alerts: BTreeMap<String, Vec<usize>>,
    changes: Vec<Change>,
}

/// An update that lacks only its place in the chain.
pub struct Packed {
    pub(super) runs: Vec<Run>,
    pub(super) alerts: BTreeMap<String, Vec<usize>>,
    pub(super) changes: Vec<Change>,
}

impl Update {
    /// Has the last record sent to a sink.
    pub fn alert(&mut self, sink: &str) {
        self.alerts.entry(sink.into()).or_default().push(self.records.len() + self.parts - 1);
    }

    /// Adds a transaction's rest. Call once its record and its findings are added.
    pub fn add_rest(&mut self, connector: &str, tx: &Transaction) -> std::io::Result<()> {
        let runs = run::pack_rest(connector, tx)?;
        self.parts += runs.len();
        self.rests.push((self.records.len(), runs));
        Ok(())
    }

    /// Saves `value` under one of the store's keys.
    pub fn set(&mut self, key: &str, value: &impl Serialize) {
        self.changes.push(values::put_json(Space::State, key.into(), value));
    }

    /// No value means a delete.
    pub fn set_plugin_state(&mut self, plugin: &str, key: &str, value: Option<Vec<u8>>) {
        let (space, key) = (Space::PluginState, values::owned_by(plugin, key.as_bytes()));
        self.changes.push(match value {
            Some(value) => values::put(space, key, value),
            None => Change::Remove { space, keys: values::only(&key) },
        });
    }

    /// Notes that the action of this transaction id has evidence, or has been reported missing.
    pub fn account_for(&mut self, xid: u64) {
        self.changes.push(values::put(Space::AccountedXids, values::number(xid), Vec::new()));
    }

    pub fn forget_xids_below(&mut self, xid: u64) {
        let keys = Vec::new()..values::number(xid);
        self.changes.push(Change::Remove { space: Space::AccountedXids, keys });
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.changes.is_empty()
    }

    /// Most of the work of storing, which any thread can do.
    pub fn pack(self, connector: &str) -> Packed {
        let (mut runs, mut start) = (Vec::new(), 0);
        for (end, rest) in self.rests {
            runs.extend(run::pack(connector, &self.records[start..end]));
            runs.extend(rest);
            start = end;
        }
        runs.extend(run::pack(connector, &self.records[start..]));
        Packed { runs, alerts: self.alerts, changes: self.changes }
    }
}

impl Packed {
    pub fn has_alerts(&self) -> bool {
        !self.alerts.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.changes.is_empty()
    }
}
