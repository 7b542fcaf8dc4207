//! `uninstall`: plans the removal of a connector's set-up, and applies the plan.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanBytes;

use super::admin::Admin;
use crate::boundary::plan::{Plan, Warning, removal};
use crate::boundary::setup::Slot;
use crate::config::Config;
use crate::pg::Dsn;
use crate::source::Database;
use crate::store::Location;

pub struct Removal {
    admin: Admin,
    /// A connection that may drop it.
    dropper: Option<Arc<Database>>,
    /// The connector's, if it exists.
    pub slot: Option<String>,
    is_in_use: bool,
    pub plan: Plan,
}

impl Removal {
    pub async fn plan(dsn: Dsn, config: &Config, location: &Location) -> Result<Self> {
        let (admin, scope) = (Admin::connect(&dsn, &config.scope).await?, &config.scope);
        ensure!(!admin.setup.in_recovery, "the server is a standby; connect to the primary");
        let installed = admin.database.installed(&scope.publication).await?;
        let other_slots = admin.database.other_slots(&config.slot).await?;
        let mut plan = removal::make(scope, &admin.catalog, &admin.setup, &installed, &other_slots);
        let slot = admin.database.slot(&config.slot).await?.filter(Slot::is_pgoutput_here);
        let mut dropper = None;
        if let Some(slot) = &slot {
            let unread =
                admin.database.wal_end().await?.bytes_since(slot.confirmed.unwrap_or_default());
            plan.warnings.push(Warning {
                message: format!("the slot {} is dropped, with {} of WAL unread", config.slot, HumanBytes(unread)),
                fix: "To keep what that holds, stop the writers and run `pgwitness run --until-lsn now` first".into(),
            });
            let user = admin.setup.user_role();
            let witness = || Dsn::parse(&config.dsn().ok()?).ok();
            if let Some(dsn) =
                if user.superuser || user.replication { Some(dsn) } else { witness() }
            {
                dropper = Database::connect(&dsn).await.ok();
            }
            if let Some(dropper) = &dropper {
                ensure!(
                    dropper.is_same_as(&admin.database).await?,
                    "witness_dsn and PGWITNESS_ADMIN_DSN reach different databases; point both at the one to uninstall from"
                );
            }
        }
        let is_in_use =
            location.is_in_use() || slot.as_ref().is_some_and(|it| it.active_pid.is_some());
        if is_in_use {
            plan.warnings.push(Warning {
                message: "the connector is running, so its slot cannot be dropped".into(),
                fix: "Stop its host first".into(),
            });
        }
        Ok(Self { admin, dropper, slot: slot.map(|_| config.slot.clone()), is_in_use, plan })
    }

    /// The slot goes just before the commit: it cannot come back, and must not be left holding WAL.
    pub async fn apply(&mut self, lock_timeout: Duration) -> Result<()> {
        if self.is_in_use {
            bail!("nothing was changed, because the connector is running; stop its host first");
        }
        let drop_slot = async || {
            let Some(slot) = &self.slot else { return Ok(()) };
            let cannot =
                || format!("nothing was changed, because the slot {slot} cannot be dropped");
            let dropper = self.dropper.as_ref().with_context(|| {
                format!(
                    "{}: that takes a role with REPLICATION, or a witness_dsn that works",
                    cannot()
                )
            })?;
            dropper.drop_slot(slot).await.with_context(cannot)
        };
        if self.plan.steps.is_empty() {
            return drop_slot().await;
        }
        self.admin.apply(&mut self.plan, &[], lock_timeout, drop_slot).await
    }
}
