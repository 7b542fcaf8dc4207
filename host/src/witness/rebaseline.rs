//! `rebaseline`: gives up the slot's position, and records what that leaves unseen.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use tokio::sync::watch;

use super::batch::Step;
use super::committer::{Committer, Wiring};
use super::reload::PluginDirectory;
use crate::alerts::Sinks;
use crate::boundary::tracker::BoundaryTracker;
use crate::config::Config;
use crate::evidence::{Lsn, Time};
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

    let (cursor, known) = (store.cursor()?, store.known_catalog()?);
    let mut tracker = BoundaryTracker::new(config.scope.clone(), cursor, known, Time::now);
    let boundary = tracker.boundary().cloned().filter(|_| tracker.cursor().history() > 0);
    let gap_from = boundary.as_ref().map(|_| tracker.cursor().complete_through());
    // The gap first: if the drop then fails, the next run takes the slot over inside that gap.
    if let Some(boundary) = boundary {
        tracker.rebaseline(&system, slot.as_ref().and_then(|slot| slot.confirmed));
        let mut batch = vec![Step::Start(Arc::new(boundary))];
        batch.extend(tracker.take_items().into_iter().map(Step::Item));
        let (batches, queue) = flume::bounded(1);
        batches.send(batch).map_err(|_| super::panicked())?;
        drop(batches);
        let wiring = Wiring {
            stored: watch::Sender::default(),
            plugins: plugins.listings.clone(),
            vitals: Default::default(),
            stop: Default::default(),
            patient: false,
        };
        let committer = Committer::new(
            wiring,
            store,
            Arc::new(config.clone()),
            Sinks::start(&config, location)?,
        )?;
        let keeping = std::thread::Builder::new()
            .stack_size(THREAD_STACK_BYTES)
            .spawn(move || committer.run(queue))?;
        crate::alerts::finish(&[keeping.join().map_err(|_| super::panicked())??]);
    }
    if slot.is_some() {
        database.drop_slot(&config.slot).await?;
    }
    Ok(Rebaselined { dropped_slot: slot.is_some(), gap_from })
}
