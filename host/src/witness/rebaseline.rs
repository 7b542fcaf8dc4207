//! `rebaseline`: gives up the slot's position, and records what that leaves unseen.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use tokio::sync::watch;

use super::batch::Batch;
use super::keeper::{Keeper, Wiring};
use super::reload::PluginDirectory;
use crate::alerts::Sinks;
use crate::boundary::watch::Watch;
use crate::config::Config;
use crate::evidence::Lsn;
use crate::plugin::THREAD_STACK_BYTES;
use crate::postgres::replication::Replication;
use crate::postgres::{Database, Dsn};
use crate::store::Location;

pub struct Rebaselined {
    pub dropped_slot: bool,
    /// Where the gap starts; `None` if the store had no evidence for one to follow.
    pub gap_from: Option<Lsn>,
}

/// `confirm` is asked once everything has been checked, and before anything is changed.
pub async fn rebaseline(
    config: Config,
    location: &Location,
    plugins: PathBuf,
    confirm: impl FnOnce() -> Result<()>,
) -> Result<Rebaselined> {
    let lock = location.lock()?;
    let store = location.open_or_create(&lock)?;
    let plugins = PluginDirectory::load(plugins)?;
    let database = Database::connect(&Dsn::parse(&config.dsn()?)?).await?;
    let system = Replication::connect(&database).await?.identify().await?;
    let slot = database.slot(&config.slot).await?;
    match &slot {
        Some(slot) if !slot.is_pgoutput_here() => {
            bail!(
                "the slot {} cannot be this connector's, so it is left alone; name another in witness.slot",
                config.slot
            )
        }
        Some(slot) if slot.active_pid.is_some() => {
            bail!("the slot {} is in use; stop what is reading it first", config.slot)
        }
        _ => confirm()?,
    }

    let mut watch = Watch::new(config.scope.clone(), store.progress()?, store.knowledge()?);
    let boundary = watch.boundary().cloned().filter(|_| watch.progress.history > 0);
    let gap_from = boundary.as_ref().map(|_| watch.progress.complete_through());
    // The gap first: if the drop then fails, the next run takes the slot over inside that gap.
    if let Some(boundary) = boundary {
        watch.rebaseline(&system);
        let (batches, queue) = flume::bounded(1);
        let knowledge = watch.take_changed_knowledge();
        let start = Some(Arc::new(boundary));
        batches.send(Batch {
            records: watch.records,
            progress: watch.progress,
            knowledge,
            start,
            ..Batch::default()
        })?;
        drop(batches);
        let (vitals, stop) = Default::default();
        let wiring = Wiring {
            stored: watch::Sender::default(),
            plugins: plugins.listings.clone(),
            vitals,
            stop,
            patient: false,
        };
        let keeper =
            Keeper::new(wiring, store, Arc::new(config.clone()), Sinks::start(&config, location)?)?;
        let keeping = std::thread::Builder::new()
            .stack_size(THREAD_STACK_BYTES)
            .spawn(move || keeper.run(queue))?;
        crate::alerts::finish(&[keeping.join().map_err(|_| super::panicked())??]);
    }
    if slot.is_some() {
        database.drop_slot(&config.slot).await?;
    }
    Ok(Rebaselined { dropped_slot: slot.is_some(), gap_from })
}
