//! Receipts, and the signed head.

use anyhow::{Context, Result};

use super::evidence::{Evidence, record_named};
use super::search::spellings;
use crate::config::Config;
use crate::store::{Group, NoReceipt, ReceiptOrder, ShownHead, Sought};

#[derive(Default)]
pub struct ReceiptOptions {
    /// Without the changes past the image cap.
    pub is_short: bool,
    /// The size of a saved head that it is to extend.
    pub earlier: Option<u64>,
}

pub struct MadeReceipt {
    pub json: String,
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReceiptRefusal {
    #[error("there is no stored transaction {0}; `pgwitness log` lists them")]
    NotFound(String),
    #[error(
        "a receipt needs store.signing_key, which the config lacks; `pgwitness keygen` makes a key"
    )]
    NoKey,
    #[error("there is no receipt for {0}: {1}")]
    NotNow(String, NoReceipt),
}

impl ReceiptRefusal {
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::NotNow(_, NoReceipt::Pending))
    }
}

impl Evidence {
    pub fn signed_head(&self) -> Result<Option<ShownHead>> {
        Ok(self.0.view()?.signed_head()?)
    }

    /// By a commit LSN, an action id, or a record's number.
    pub fn receipt(
        &self,
        wanted: &str,
        config: &Config,
        options: &ReceiptOptions,
    ) -> Result<MadeReceipt> {
        let key = config.signing.as_ref().ok_or(ReceiptRefusal::NoKey)?.key()?;
        let group = match self.locate(wanted, config)? {
            Some(group) => Some(group),
            None => self.find(wanted, Some(config))?,
        };
        let group = group.filter(|group| group.transaction().is_some());
        let n = group.ok_or_else(|| ReceiptRefusal::NotFound(wanted.into()))?.first.n;
        let order =
            ReceiptOrder { n, key: &key, wants_rest: !options.is_short, earlier: options.earlier };
        let (receipt, statement) = match self.0.view()?.receipt(&order) {
            Ok(made) => made,
            Err(NoReceipt::Store(error)) => return Err(error.into()),
            Err(why) => return Err(ReceiptRefusal::NotNow(wanted.into(), why).into()),
        };
        let mut warnings = Vec::new();
        if statement.rest_omitted && !options.is_short {
            let warning = "its changes past the image cap take over 32 MiB, and are left out; the \
                           digest in the receipt still covers them";
            warnings.push(warning.into());
        }
        let json = serde_json::to_string(&receipt).context("cannot write the receipt")?;
        Ok(MadeReceipt { json, warnings })
    }

    /// As [`Self::find`], by the log's hints. They miss an action that has no ledger row of its own.
    fn locate(&self, wanted: &str, config: &Config) -> Result<Option<Group>> {
        if let Some(n) = record_named(wanted) {
            return self.holding(n);
        }
        if let Ok(lsn) = wanted.parse() {
            let after = self.0.view()?.locate(&Sought::Commit(lsn))?;
            if let Some(group) = after.map_or(Ok(None), |after| self.committed_at(lsn, after))? {
                return Ok(Some(group));
            }
        }
        let ids = spellings(wanted, Some(config));
        let after = self.0.view()?.locate(&Sought::Action(&ids))?;
        let group = after.map_or(Ok(None), |after| self.of_action(ids, after))?;
        match (group, wanted.parse()) {
            (None, Ok(n)) => self.holding(n),
            (group, _) => Ok(group),
        }
    }
}
