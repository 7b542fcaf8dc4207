//! Runs connectors side by side, each on threads of its own, until all have ended.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::signal::unix::Signal;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::batch::QUEUE_LENGTH;
use super::committer::{self, Committer};
use super::reload::{ConfigFile, POLL, PluginDirectory};
use super::session::{self, Plan, Session};
use super::vitals::{Phase, SharedVitals};
use super::{Until, block_on, misnamed};
use crate::alerts::Sinks;
use crate::boundary::tracker::BoundaryTracker;
use crate::config::{Config, Connector};
use crate::evidence::Time;
use crate::evidence::record::Halt;
use crate::plugin::THREAD_STACK_BYTES;
use crate::postgres::replication::SlotLife;
use crate::store::{Location, Lock, Store};

pub use super::reload::load_config;

const LONGEST_PRUNE_PERIOD: Duration = Duration::from_secs(3600);
const SHORTEST_PRUNE_PERIOD: Duration = Duration::from_secs(1);

pub struct Options {
    pub connectors: Vec<Connector>,
    pub plugins: PathBuf,
    pub data_dir: PathBuf,
    pub until: Option<Until>,
}

/// A running connector, as the API sees it.
#[derive(Clone)]
pub struct Handle {
    pub connector: Connector,
    pub location: Location,
    pub vitals: SharedVitals,
    pub configs: watch::Receiver<Arc<Config>>,
    pub plugins_dir: PathBuf,
}

/// Connectors that are ready to run: configs read, stores locked, plugins loaded.
pub struct Host {
    connectors: Vec<(Handle, Lock, Store)>,
    files: Vec<ConfigFile>,
    plugins: PluginDirectory,
    until: Option<Until>,
}

impl Host {
    pub fn prepare(options: Options) -> Result<Self> {
        let files: Vec<_> =
            options.connectors.iter().cloned().map(ConfigFile::load).collect::<Result<_>>()?;
        let plugins = PluginDirectory::load(options.plugins.clone())?;
        let mut connectors: Vec<(Handle, _, _)> = Vec::new();
        for (connector, file) in options.connectors.into_iter().zip(&files) {
            if connectors.iter().any(|(other, ..)| other.connector.id == connector.id) {
                bail!(
                    "two connectors are named {}; each needs a file name of its own",
                    connector.id
                );
            }
            let location = Location::new(&options.data_dir, &connector.id);
            let lock = location.lock()?;
            let store = location.open_or_create(&lock)?;
            connectors.push((
                Handle {
                    connector,
                    location,
                    vitals: file.vitals.clone(),
                    configs: file.configs.subscribe(),
                    plugins_dir: options.plugins.clone(),
                },
                lock,
                store,
            ));
        }
        let host = Self { connectors, files, plugins, until: options.until };
        host.warn_of_unknown_names();
        Ok(host)
    }

    /// A filter that names nothing would silently never apply.
    fn warn_of_unknown_names(&self) {
        let listing = self.plugins.listings.borrow();
        for spec in listing.values().flatten() {
            if !self.connectors.iter().any(|(handle, ..)| spec.serves(&handle.connector.id)) {
                tracing::warn!(
                    "plugin {} is not used: its `connectors` names none that is running",
                    spec.name
                );
            }
        }
        let running: Vec<_> = self.connectors.iter().map(|(it, ..)| &*it.connector.id).collect();
        for (handle, ..) in &self.connectors {
            for problem in misnamed::find(&handle.configs.borrow(), &handle.plugins_dir, &running) {
                tracing::warn!("{}: {problem}", handle.connector.id);
            }
        }
    }

    pub fn handles(&self) -> Vec<Handle> {
        self.connectors.iter().map(|(handle, ..)| handle.clone()).collect()
    }

    /// One connector's end leaves the others running. The result is a halt if there was any.
    pub async fn run(mut self, stop: CancellationToken, mut hangups: Signal) -> Result<()> {
        let (sender, mut endings) = mpsc::unbounded_channel();
        let alone = self.connectors.len() == 1;
        for (handle, lock, store) in self.connectors {
            let (sender, plugins, until, stop) =
                (sender.clone(), self.plugins.listings.clone(), self.until, stop.child_token());
            std::thread::Builder::new().name("session".into()).spawn(move || {
                let mut sinks = None;
                let witnessed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    witness(&handle, store, plugins, until, &stop, &mut sinks)
                }));
                stop.cancel();
                drop(lock);
                let result = witnessed.unwrap_or_else(|_| Err(super::panicked()));
                let halted = result.as_ref().is_err_and(|error| error.is::<Halt>());
                handle.vitals.lock().condition.phase =
                    if halted { Phase::Halted } else { Phase::Stopped };
                let _ = sender.send((result.context(handle.connector.id), sinks));
            })?;
        }
        drop(sender);
        // A connector that has ended goes on delivering, so that its halt is heard of.
        let (mut errors, mut delivering) = (Vec::new(), Vec::new());
        let mut polls = tokio::time::interval(POLL);
        polls.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                ending = endings.recv() => {
                    let Some((result, sinks)) = ending else { break };
                    delivering.extend(sinks);
                    errors.extend(result.err().inspect(|error| if !alone { tracing::error!("{error:#}") }));
                }
                _ = polls.tick() => self.files.iter_mut().for_each(ConfigFile::poll),
                _ = hangups.recv() => {
                    self.files.iter_mut().for_each(ConfigFile::reload);
                    self.plugins.reload();
                }
            }
        }
        tokio::task::spawn_blocking(move || crate::alerts::finish(&delivering)).await?;
        errors.into_iter().max_by_key(anyhow::Error::is::<Halt>).map_or(Ok(()), Err)
    }
}

fn witness(
    handle: &Handle,
    store: Store,
    plugins: watch::Receiver<Arc<crate::plugin::directory::Listing>>,
    until: Option<Until>,
    stop: &CancellationToken,
    sinks: &mut Option<Sinks>,
) -> Result<()> {
    let config = handle.configs.borrow().clone();
    let (cursor, known) = (store.cursor()?, store.known_catalog()?);
    let tracker = BoundaryTracker::new(config.scope.clone(), cursor, known, Time::now);
    let (stored_sender, stored) = watch::channel(tracker.position());
    let (batches, queue) = flume::bounded(QUEUE_LENGTH);
    let (vitals, configs) = (handle.vitals.clone(), handle.configs.clone());
    vitals.lock().position = tracker.position();

    let wiring = committer::Wiring {
        stored: stored_sender,
        plugins,
        vitals: vitals.clone(),
        stop: stop.clone(),
        patient: until.is_none(),
    };
    let committer =
        Committer::new(wiring, store, config.clone(), Sinks::start(&config, &handle.location)?)?;
    let committer_ended = stop.clone().drop_guard();
    let committer = std::thread::Builder::new()
        .name("committer".into())
        .stack_size(THREAD_STACK_BYTES)
        .spawn(move || {
            let _stops_the_session = committer_ended;
            committer.run(queue)
        })?;

    let store = Some(handle.location.clone());
    let wiring = session::Wiring { batches, stored, store, configs, vitals, stop: stop.clone() };
    let plan = Plan {
        slot: config.slot.clone(),
        slot_life: SlotLife::Durable,
        until,
        transactions_left: None,
    };
    let session = Session::new(wiring, plan, tracker);
    let read = block_on(async {
        if until.is_none() {
            tokio::spawn(apply_retention_regularly(handle.clone()));
        }
        session.run().await
    });
    *sinks = Some(committer.join().map_err(|_| super::panicked())??);
    if until.is_some() {
        apply_retention(handle);
    }
    read
}

async fn apply_retention_regularly(mut handle: Handle) {
    loop {
        let retention = handle.configs.borrow_and_update().retention;
        let pruned = handle.clone();
        let _ = tokio::task::spawn_blocking(move || apply_retention(&pruned)).await;
        let period = retention.map_or(LONGEST_PRUNE_PERIOD, |kept| {
            (kept / 10).clamp(SHORTEST_PRUNE_PERIOD, LONGEST_PRUNE_PERIOD)
        });
        if let Ok(Err(_)) = tokio::time::timeout(period, handle.configs.changed()).await {
            return;
        }
    }
}

fn apply_retention(handle: &Handle) {
    let Some(retention) = handle.configs.borrow().retention else { return };
    if let Err(error) =
        handle.location.open().and_then(|mut store| store.prune(Time::ago(retention)))
    {
        tracing::error!("{}: cannot apply store.retention: {error:#}", handle.connector.id);
    }
}
