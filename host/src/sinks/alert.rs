//! An alert as it is sent.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::evidence::Time;
use crate::evidence::attribution::Action;
use crate::evidence::chain::Hash;
use crate::evidence::record::{Class, Kind, Severity};
use crate::store::PendingAlert;

#[derive(Clone, Serialize, Deserialize)]
pub struct Alert {
    /// The same each time that this alert is sent.
    pub id: String,
    pub r#type: Kind,
    pub timestamp: Time,
    pub connector: String,
    pub class: Class,
    pub severity: Severity,
    pub plugin: Option<String>,
    pub code: String,
    pub message: String,
    pub action: Option<Action>,
    /// The chain's head once the record was stored, which is the record's own hash.
    pub head: Hash,
    pub head_n: u64,
    /// The record.
    pub(super) data: Box<RawValue>,
    /// If it stands for several, of which the rest of it is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    /// The alert that was sent at once.
    pub first_id: String,
    pub since: Time,
    pub repeats: u64,
    pub gaps_closed: u64,
}

impl Alert {
    pub fn read(connector: &str, pending: &PendingAlert) -> Result<Self> {
        let PendingAlert { entry, action } = pending;
        let record = &entry.record;
        let concern = record.concern().context("the record is not one to alert on")?;
        let closed = record.gap().is_some_and(|gap| gap.to_lsn.is_some());
        Ok(Self {
            id: format!("msg_{}", hex::encode(&entry.hash.0[..16])),
            r#type: record.kind(),
            timestamp: record.time(),
            connector: connector.to_owned(),
            class: concern.class,
            severity: concern.severity,
            plugin: concern.plugin.map(str::to_owned),
            code: concern.code.to_owned(),
            message: format!(
                "{}{}{}",
                if closed { "closed: " } else { "" },
                concern.message,
                record.caveat()
            ),
            action: action.clone(),
            head: entry.hash,
            head_n: entry.n,
            data: RawValue::from_string(entry.line())?,
            summary: None,
        })
    }

    pub fn json(&self) -> String {
        serde_json::to_string(self).expect("an alert has only string keys")
    }
}
