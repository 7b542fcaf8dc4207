//! `rebaseline`: gives up the slot's position, and records what that leaves unseen.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use tokio::sync::watch;

use crate::boundary::failover::second_primary;
use crate::boundary::tracker::BoundaryTracker;
use crate::config::Config;
use crate::evidence::{Lsn, Time};
use crate::pg::Dsn;
use crate::source::Database;
use crate::source::replication::Replication;
use crate::store::{Location, Writer};
use crate::witness::batch::Step;
use crate::witness::reload::PluginDirectory;
use crate::witness::storing::{Storing, StoringLinks};

pub struct Rebaselined {
    pub dropped_slot: bool,
    pub kept_slot: bool,
    /// Where the gap starts; `None` if the store had no evidence for one to follow.
    pub gap_from: Option<Lsn>,
}

/// A sound slot in another cluster or database than the store's is kept: it came through an
/// upgrade, or was made for this. `confirm` is told whether it is, before anything is changed.
pub async fn rebaseline(
    config: Config,
    location: &Location,
    plugins: PathBuf,
    confirm: impl FnOnce(bool) -> Result<()>,
) -> Result<Rebaselined> {
    let writer = Writer::new(location.lease()?)?;
    let location = location.while_held_by(writer.store());
    let plugins = PluginDirectory::load(plugins)?;
    let reached = Database::reach(&Dsn::parse(&config.dsn()?)?, None).await?;
    if let Some(place) = reached.rival {
        bail!("{}; shut the old one down first", second_primary(&place));
    }
    let database = reached.database;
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
        _ => {}
    }
    let view = writer.store().view()?;
    let (cursor, known) = (view.cursor()?, view.known_catalog()?);
    drop(view);
    let is_sound = slot.as_ref().is_some_and(|slot| !slot.invalidated && slot.conflict().is_none());
    let kept_slot = is_sound && cursor.follows_another_than(&system);
    confirm(kept_slot)?;

    let mut tracker = BoundaryTracker::new(config.scope.clone(), cursor, known, Time::now);
    let boundary = tracker.boundary().cloned().filter(|_| tracker.cursor().history() > 0);
    let gap_from = boundary.as_ref().map(|_| tracker.cursor().complete_through());
    // The gap first: if the drop then fails, the next run takes the slot over inside that gap.
    if let Some(boundary) = boundary {
        tracker.rebaseline(&system, slot.as_ref().and_then(|slot| slot.confirmed), kept_slot);
        let mut batch = vec![Step::Start(Arc::new(boundary))];
        batch.extend(tracker.take_items().into_iter().map(Step::Item));
        let config = Arc::new(config.clone());
        let links = StoringLinks {
            prompts: Default::default(),
            location,
            configs: watch::channel(config.clone()).1,
            config,
            plugins: plugins.listings.clone(),
            stored: watch::Sender::default(),
            stats: Default::default(),
            stop: Default::default(),
            is_bounded: true,
        };
        let (batches, storing) = Storing::start(writer, links)?;
        let is_sent = batches.send(batch).is_ok();
        drop(batches);
        crate::sinks::finish(&[storing.finish()?]);
        ensure!(is_sent, "the gap could not be stored, so the slot is left alone");
    }
    let dropped_slot = slot.is_some() && !kept_slot;
    if dropped_slot {
        database.drop_slot(&config.slot).await?;
    }
    Ok(Rebaselined { dropped_slot, kept_slot, gap_from })
}
