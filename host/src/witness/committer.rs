//! Seals and commits a connector's parcels, in order, and says how far the store has come.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::parcel::{Label, Parcel};
use super::prompts::Prompts;
use super::runtime::panicked;
use super::stats::{SavedHealth, SharedStats};
use super::upkeep::Upkeep;
use crate::evidence::Position;
use crate::sinks::Sinks;
use crate::store::{Location, StoreError, Update, Writer, key};

/// A commit takes whatever is waiting, up to this weight or this age.
const COMMIT_WEIGHT: usize = 2 << 20;
const COMMIT_AGE: Duration = Duration::from_millis(100);
/// A parcel this heavy is part of a backlog, so the next is worth a short wait to share its sync.
const BACKLOG_WEIGHT: usize = 256 << 10;
const BACKLOG_WAIT: Duration = Duration::from_millis(10);
const IDLE_TICK: Duration = Duration::from_millis(100);
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub struct Committer {
    pub location: Location,
    pub writer: Writer,
    pub sinks: Sinks,
    /// The head when the sinks were last woken.
    pub told_n: u64,
    pub upkeep: Upkeep,
    pub saved_health: SavedHealth,
    pub stored: watch::Sender<Position>,
    pub prompts: Prompts,
    pub stats: SharedStats,
    pub stop: CancellationToken,
    /// Whether to wait out a store that cannot be written, rather than fail.
    pub is_patient: bool,
}

impl Committer {
    /// Runs until the checker has gone. The sinks are handed back still delivering.
    pub fn run(mut self, parcels: Receiver<Parcel>) -> Result<Sinks> {
        loop {
            let wait = if self.upkeep.is_busy() { Duration::ZERO } else { IDLE_TICK };
            let first = match parcels.recv_timeout(wait) {
                Err(RecvTimeoutError::Disconnected) => break,
                first => first.ok(),
            };
            self.commit(first, &parcels)?;
            self.upkeep.step(&mut self.writer);
        }
        self.commit(None, &parcels)?;
        self.upkeep.finish(&mut self.writer);
        Ok(self.sinks)
    }

    fn commit(&mut self, mut next: Option<Parcel>, parcels: &Receiver<Parcel>) -> Result<()> {
        let (began, mut label, mut has_alerts) = (Instant::now(), Label::default(), false);
        while let Some(parcel) = next {
            let packed = parcel.packed.blocking_recv().map_err(|_| panicked())?;
            let is_backlog = parcel.label.weight >= BACKLOG_WEIGHT;
            has_alerts |= packed.has_alerts();
            self.writer.add(packed);
            label.absorb(parcel.label);
            if label.weight >= COMMIT_WEIGHT || began.elapsed() > COMMIT_AGE {
                break;
            }
            let can_wait = is_backlog && !has_alerts && label.waiting.is_empty();
            next = parcels.recv_timeout(if can_wait { BACKLOG_WAIT } else { Duration::ZERO }).ok();
        }
        self.save_health();
        self.write()?;
        has_alerts |= self.writer.take_new_alerts();
        if std::mem::replace(&mut self.told_n, self.writer.head_n()) != self.told_n || has_alerts {
            self.sinks.wake(has_alerts);
        }
        self.publish(label)
    }

    fn save_health(&mut self) {
        let stats = self.stats.lock();
        if stats.health != self.saved_health {
            self.saved_health = stats.health.clone();
            let mut update = Update::default();
            update.set(key::CONDITION, &self.saved_health);
            self.writer.add(update.pack(&self.location.connector));
        }
    }

    fn write(&mut self) -> Result<()> {
        loop {
            match self.writer.commit() {
                Ok(()) => break,
                Err(error) if error.may_pass() => self.wait_out(&error)?,
                Err(error) => return Err(error).context(self.location.cannot("write")),
            }
        }
        self.writer.announce_trouble(None);
        self.stats.lock().cannot_store = false;
        Ok(())
    }

    fn wait_out(&mut self, error: &StoreError) -> Result<()> {
        let advice = if self.location.shared.is_some() {
            "see to the database in store.url"
        } else {
            "free disk space, as `pgwitness prune` can, or mend the disk"
        };
        let trouble = format!(
            "{}: {error}; nothing was acknowledged, so nothing is lost; {advice}",
            self.location.cannot("write")
        );
        if !self.is_patient || self.stop.is_cancelled() {
            bail!("{trouble}, then run again");
        }
        if !std::mem::replace(&mut self.stats.lock().cannot_store, true) {
            tracing::error!("{}: {trouble}. Trying again", self.location.connector);
        }
        self.writer.announce_trouble(Some(trouble));
        std::thread::sleep(RETRY_DELAY);
        // Just before the next try, which would take the room that a prune was given.
        self.upkeep.catch_up(&mut self.writer);
        Ok(())
    }

    fn publish(&mut self, label: Label) -> Result<()> {
        let mut stats = self.stats.lock();
        stats.totals.add(label.totals);
        if let Some(progress) = label.progress {
            let position = progress.position;
            self.stored.send_if_modified(|stored| std::mem::replace(stored, position) != position);
            stats.position = position;
            stats.open_gaps = progress.open_gaps;
        }
        drop(stats);
        if label.has_checkpoint || label.accounted.is_some() {
            self.prompts.announce(label.accounted);
        }
        if let Some(config) = label.config {
            self.sinks.reconfigure(&config)?;
            self.writer.sign_as(&config)?;
            self.writer.hold_records_for(&config);
        }
        for waiting in label.waiting {
            let _ = waiting.send(());
        }
        Ok(())
    }
}
