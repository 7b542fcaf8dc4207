//! An alert as it is sent.

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::evidence::Time;
use crate::evidence::chain::Head;
use crate::evidence::decode::Decoder;
use crate::evidence::record::{Class, Kind, Severity};
use crate::store::PendingAlert;

#[derive(Serialize)]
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
    pub action: Option<crate::evidence::attribution::Action>,
    /// The chain's head once the record was stored, which is the record's own hash.
    pub head: String,
    pub head_n: u64,
    /// The record.
    data: Box<RawValue>,
}

impl Alert {
    pub fn read(connector: &str, pending: PendingAlert) -> Result<Self> {
        let record = Decoder::default().decode(&pending.record).map_err(|cause| anyhow!(cause))?;
        let concern = record.concern().context("the record is not one to alert on")?;
        let head: Head = serde_json::from_str(&pending.record)?;
        let closed =
            matches!(&record, crate::evidence::record::Record::Gap(gap) if gap.to_lsn.is_some());
        Ok(Self {
            id: format!(
                "msg_{}",
                head.hash
                    .trim_start_matches("sha256:")
                    .get(..32)
                    .context("the record has no hash")?
            ),
            r#type: record.kind(),
            timestamp: record.time(),
            connector: connector.to_owned(),
            class: concern.class,
            severity: concern.severity,
            plugin: concern.plugin.map(str::to_owned),
            code: concern.code.to_owned(),
            message: format!("{}{}", if closed { "closed: " } else { "" }, concern.message),
            action: pending.action.as_deref().map(serde_json::from_str).transpose()?,
            head: head.hash,
            head_n: pending.n,
            data: RawValue::from_string(pending.record)?,
        })
    }

    pub fn json(&self) -> String {
        serde_json::to_string(self).expect("an alert has only string keys")
    }
}
