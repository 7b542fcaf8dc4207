//! A plugin's durable key-value state, with the writes of the call in hand kept undoable.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

/// Counted for each entry, so that many empty ones cannot pass the limit.
const ENTRY_OVERHEAD_BYTES: usize = 64;

#[derive(Debug, Default, Clone)]
pub struct State {
    entries: BTreeMap<String, Vec<u8>>,
    bytes: usize,
    /// What each key that this call wrote held before it.
    undo: BTreeMap<String, Option<Vec<u8>>>,
    unsaved: BTreeSet<String>,
}

/// A write for the store to make. No value means a delete.
#[derive(Debug)]
pub struct StateChange {
    pub plugin: String,
    pub key: String,
    pub value: Option<Vec<u8>>,
}

impl FromIterator<(String, Vec<u8>)> for State {
    fn from_iter<I: IntoIterator<Item = (String, Vec<u8>)>>(entries: I) -> Self {
        let mut state = Self::default();
        for (key, value) in entries {
            state.replace(key, Some(value));
        }
        state
    }
}

impl State {
    pub(super) fn get(&self, key: &str) -> Option<&Vec<u8>> {
        self.entries.get(key)
    }

    pub(super) fn keys(&self, prefix: &str) -> Vec<String> {
        let from = self.entries.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from.map(|(key, _)| key).take_while(|key| key.starts_with(prefix)).cloned().collect()
    }

    pub(super) fn entries(&self) -> &BTreeMap<String, Vec<u8>> {
        &self.entries
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn write(&mut self, key: String, value: Option<Vec<u8>>) {
        let deleted = value.is_none();
        let before = self.replace(key.clone(), value);
        // A key that the call made and deleted needs no undoing, and must not pile up here.
        if self.undo.entry(key.clone()).or_insert(before).is_none() && deleted {
            self.undo.remove(&key);
        }
    }

    fn replace(&mut self, key: String, value: Option<Vec<u8>>) -> Option<Vec<u8>> {
        let size = |value: &Option<Vec<u8>>| {
            value.as_ref().map_or(0, |v| v.len() + key.len() + ENTRY_OVERHEAD_BYTES)
        };
        let before = self.entries.remove(&key);
        self.bytes = self.bytes - size(&before) + size(&value);
        self.entries.extend(value.map(|value| (key, value)));
        before
    }

    pub(super) fn keep_writes(&mut self) {
        while let Some((key, _)) = self.undo.pop_first() {
            self.unsaved.insert(key);
        }
    }

    pub(super) fn drop_writes(&mut self) {
        while let Some((key, before)) = self.undo.pop_first() {
            self.replace(key, before);
        }
    }

    pub(super) fn take_unsaved(&mut self, plugin: &str) -> impl Iterator<Item = StateChange> {
        let change = |key: String| StateChange {
            plugin: plugin.into(),
            value: self.entries.get(&key).cloned(),
            key,
        };
        std::mem::take(&mut self.unsaved).into_iter().map(change)
    }
}
