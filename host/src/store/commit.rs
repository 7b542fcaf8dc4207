//! The one way that a store moves forward: everything together, or nothing.

use anyhow::{Context, Result};
use rusqlite::{TransactionBehavior, params};
use serde::Serialize;

use super::Store;
use crate::evidence::record::Record;
use crate::plugin::StateChange;

#[derive(Default)]
pub struct Commit {
    pub records: Vec<Record>,
    /// In the order of their records.
    pub alerts: Vec<Alert>,
    pub plugin_state: Vec<StateChange>,
    pub accounted_xids: Vec<u64>,
    /// The ledger is never compared below this again.
    pub forget_xids_below: Option<u64>,
    state: Vec<(&'static str, String)>,
}

pub struct Alert {
    /// An index into the commit's records.
    pub record: usize,
    pub sink: String,
    /// The ledger row behind it, as JSON.
    pub action: Option<String>,
}

impl Commit {
    /// Saves `value` under one of the store's keys.
    pub fn set(&mut self, key: &'static str, value: &impl Serialize) {
        self.state.retain(|(known, _)| *known != key);
        self.state.push((
            key,
            serde_json::to_string(value).expect("state has only string and integer keys"),
        ));
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.state.is_empty()
    }
}

impl Store {
    /// When this returns, the commit survives a crash. If it fails, it can be tried again.
    pub fn commit(&mut self, commit: &Commit) -> Result<()> {
        let written = self.write(commit);
        if written.is_err() {
            self.tail.clear();
        }
        written.with_context(|| format!("cannot write the store {}", self.location.path.display()))
    }

    fn write(&mut self, commit: &Commit) -> Result<()> {
        let tx = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        self.tail.resume(&tx)?;
        let mut alerts = commit.alerts.iter().peekable();
        for (index, record) in commit.records.iter().enumerate() {
            let n = self.tail.head.n + 1;
            let line = self.tail.append(&tx, &self.location.connector, record)?;
            while let Some(Alert { sink, action, .. }) =
                alerts.next_if(|alert| alert.record == index)
            {
                let mut insert = tx.prepare_cached("INSERT INTO outbox VALUES (?, ?, ?, ?)")?;
                insert.execute(params![sink, n, str::from_utf8(line)?, action])?;
            }
            if let Record::Gap(gap) = record {
                let row = params![gap.id, self.tail.history(), serde_json::to_string(gap)?];
                tx.execute("INSERT OR REPLACE INTO gaps VALUES (?, ?, ?)", row)?;
            }
        }
        self.tail.write(&tx)?;
        for (key, json) in &commit.state {
            let upsert =
                "INSERT INTO state VALUES (?, ?) ON CONFLICT DO UPDATE SET json = excluded.json";
            tx.prepare_cached(upsert)?.execute([key, json.as_str()])?;
        }
        for StateChange { plugin, key, value } in &commit.plugin_state {
            match value {
                Some(value) => tx
                    .prepare_cached("INSERT OR REPLACE INTO plugin_state VALUES (?, ?, ?)")?
                    .execute(params![plugin, key, value]),
                None => tx
                    .prepare_cached("DELETE FROM plugin_state WHERE plugin = ? AND key = ?")?
                    .execute([plugin, key]),
            }?;
        }
        for xid in &commit.accounted_xids {
            tx.prepare_cached("INSERT OR IGNORE INTO accounted_xids VALUES (?)")?.execute([xid])?;
        }
        if let Some(xid) = commit.forget_xids_below {
            tx.prepare_cached("DELETE FROM accounted_xids WHERE xid < ?")?.execute([xid])?;
        }
        Ok(tx.commit()?)
    }
}
