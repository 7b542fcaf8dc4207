//! `ledger trim`: deletes the ledger's oldest rows, in the one way that the witness takes calmly.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::admin::{Admin, admin_dsn};
use crate::boundary::{ledger, plan};
use crate::config::Config;
use crate::evidence::Time;
use crate::store::Location;

const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Trimmed {
    pub removed: u64,
    /// The next row is old enough, and a connector of this database has not accounted for it.
    pub is_held_back: bool,
}

pub async fn trim(config: &Config, location: &Location, before: Time) -> Result<Trimmed> {
    let cursor = location.open()?.view()?.cursor()?;
    let admin = Admin::connect(&admin_dsn()?, &config.scope).await?;
    ensure!(
        cursor.database_oid() == Some(admin.catalog.database.0),
        "the store does not follow the database at PGWITNESS_ADMIN_DSN; correct that, or run the host first"
    );
    let other_slots = admin.database.other_slots(&config.slot).await?;
    let others = other_slots.iter().map(|slot| slot.oldest_xid);
    let accounted_below = others.fold(cursor.ledger_accounted_below(), u64::min);
    let mut trimmed = Trimmed::default();
    let mut after = 0;
    loop {
        let sql = ledger::trim(after, accounted_below, before);
        let mut plan = plan::on_ledger(&config.scope, &admin.catalog, &admin.setup, &sql)
            .context("the admin cannot act as the ledger's owner; use the role that ran `init`")?;
        let mut round = None;
        let read = async || {
            round = Some(admin.database.trim_round().await?);
            Ok(())
        };
        admin.apply(&mut plan, &[], LOCK_TIMEOUT, read).await?;
        let round = round.unwrap_or_default();
        trimmed.removed += round.removed;
        trimmed.is_held_back = round.has_more;
        match round.last_xid {
            Some(xid) => after = xid,
            None => return Ok(trimmed),
        }
    }
}
