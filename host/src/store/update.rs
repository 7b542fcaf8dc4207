//! What is stored together or not at all: records, their alerts, and the state that they lead to.

use std::collections::BTreeMap;

use serde::Serialize;

use super::backend::{Change, Space};
use super::block::run::{self, Run};
use super::values;
use crate::evidence::record::Record;

#[derive(Default)]
pub struct Update {
    pub records: Vec<Record>,
    /// By sink, rising indexes into `records`.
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
        self.alerts.entry(sink.into()).or_default().push(self.records.len() - 1);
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
        let runs = run::pack(connector, &self.records);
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
