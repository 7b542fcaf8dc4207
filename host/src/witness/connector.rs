//! One connector's run, from its leased store to its end.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::goal::Until;
use super::prompts::Prompts;
use super::runtime::{block_on, panicked};
use super::session::{Assignment, Session, SessionLinks};
use super::stats::{Phase, SharedStats};
use super::storing::{Storing, StoringLinks};
use crate::boundary::halts;
use crate::boundary::tracker::BoundaryTracker;
use crate::config::{Config, Connector};
use crate::evidence::Time;
use crate::evidence::record::Halt;
use crate::plugin::directory::PluginFolder;
use crate::sinks::Sinks;
use crate::source::replication::SlotLife;
use crate::store::{Leased, Location, StoreError, Writer};

/// A running connector, as the API sees it.
#[derive(Clone)]
pub struct Handle {
    pub connector: Connector,
    pub location: Location,
    pub stats: SharedStats,
    pub prompts: Prompts,
    pub configs: watch::Receiver<Arc<Config>>,
    pub plugins_dir: PathBuf,
}

pub struct ConnectorRun {
    pub handle: Handle,
    pub plugins: watch::Receiver<Arc<PluginFolder>>,
    pub until: Option<Until>,
    pub stop: CancellationToken,
}

pub struct Ending {
    pub result: Result<()>,
    /// Still delivering, so that a halt is heard of.
    pub sinks: Option<Sinks>,
}

impl ConnectorRun {
    pub fn run(self, store: Leased) -> Ending {
        let witnessed = catch_unwind(AssertUnwindSafe(|| self.witness(store)));
        self.stop.cancel();
        let ending = witnessed.unwrap_or_else(|_| Err(panicked()));
        let Ending { result, sinks } = ending
            .unwrap_or_else(|error| Ending { result: Err(halt_on_damage(error)), sinks: None });
        let mut stats = self.handle.stats.lock();
        stats.halt = result.as_ref().err().and_then(anyhow::Error::downcast_ref::<Halt>).cloned();
        stats.health.phase = if stats.halt.is_some() { Phase::Halted } else { Phase::Stopped };
        Ending { result: result.context(self.handle.connector.id.clone()), sinks }
    }

    fn witness(&self, store: Leased) -> Result<Ending> {
        let Handle { location, stats, prompts, configs, .. } = self.handle.clone();
        let config = configs.borrow().clone();
        let location = location.while_held_by(store.store());
        let writer = Writer::new(store)?;
        let view = writer.store().view()?;
        let tracker = BoundaryTracker::new(
            config.scope.clone(),
            view.cursor()?,
            view.known_catalog()?,
            Time::now,
        );
        drop(view);
        stats.lock().position = tracker.position();
        let (stored_sender, stored) = watch::channel(tracker.position());
        let links = StoringLinks {
            location: location.clone(),
            config: config.clone(),
            configs: configs.clone(),
            plugins: self.plugins.clone(),
            stored: stored_sender,
            prompts: prompts.clone(),
            stats: stats.clone(),
            stop: self.stop.clone(),
            is_bounded: self.until.is_some(),
        };
        let (batches, storing) = Storing::start(writer, links)?;

        let stop = self.stop.clone();
        let links =
            SessionLinks { batches, stored, store: Some(location), configs, prompts, stats, stop };
        let assignment = Assignment {
            slot: config.slot.clone(),
            slot_life: SlotLife::Durable,
            until: self.until,
            transactions_left: None,
        };
        let read = block_on(Session::new(links, assignment, tracker).run());
        Ok(Ending { sinks: Some(storing.finish()?), result: read.map_err(halt_on_damage) })
    }
}

/// Starting again would not help, which is what a halt's exit status tells a supervisor.
pub fn halt_on_damage(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(StoreError::Damaged(damage)) => {
            Halt { at: Time::now(), ..halts::store_damaged(damage) }.into()
        }
        _ => error,
    }
}
