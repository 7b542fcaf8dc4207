//! Starts the stages that follow a session, each on a thread of its own.

use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::thread::{self, JoinHandle};

use anyhow::Result;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::batch::{Batch, QUEUE_LENGTH};
use super::checker::{Checker, Mirroring, RunningPlugins};
use super::committer::Committer;
use super::parcel;
use super::prompts::Prompts;
use super::runtime::panicked;
use super::stats::SharedStats;
use super::upkeep::{Retaining, Upkeep};
use crate::config::Config;
use crate::evidence::Position;
use crate::plugin::THREAD_STACK_BYTES;
use crate::plugin::directory::PluginFolder;
use crate::sinks::Sinks;
use crate::store::{Location, Writer, key};

pub struct StoringLinks {
    pub location: Location,
    /// The one in force.
    pub config: Arc<Config>,
    pub configs: watch::Receiver<Arc<Config>>,
    pub plugins: watch::Receiver<Arc<PluginFolder>>,
    /// Told each durable position.
    pub stored: watch::Sender<Position>,
    pub prompts: Prompts,
    pub stats: SharedStats,
    /// Cancelled when a stage ends.
    pub stop: CancellationToken,
    /// It is to end, and so does not wait out a store that cannot be written.
    pub is_bounded: bool,
}

pub struct Storing {
    checker: JoinHandle<Result<()>>,
    committer: JoinHandle<Result<Sinks>>,
}

impl Storing {
    /// It runs until the sender is dropped.
    pub fn start(mut writer: Writer, links: StoringLinks) -> Result<(flume::Sender<Batch>, Self)> {
        let StoringLinks {
            location,
            config,
            configs,
            plugins,
            stored,
            prompts,
            stats,
            stop,
            is_bounded,
        } = links;
        writer.sign_as(&config)?;
        writer.hold_records_for(&config);
        if !is_bounded {
            writer.expect_retries();
        }
        let (batches, batch_queue) = flume::bounded(QUEUE_LENGTH);
        let (parcels, parcel_queue) = sync_channel(parcel::queue_length());
        let store = location.open()?;
        let plugins = RunningPlugins::new(plugins, &store, stats.clone())?;
        let mirroring = Mirroring::restore(&location, &store, stats.clone())?;
        let retaining = if is_bounded { Retaining::AtTheEnd } else { Retaining::Regularly };
        let committer = Committer {
            sinks: Sinks::start(&config, &location)?,
            told_n: 0,
            upkeep: Upkeep::new(configs, retaining, prompts.clone(), stats.clone()),
            saved_health: store.view()?.state(key::CONDITION)?,
            location,
            writer,
            stored,
            prompts,
            stats,
            stop: stop.clone(),
            is_patient: !is_bounded,
        };
        let checker = Checker::new(store, config, plugins, mirroring, parcels, stop.clone())?;
        let storing = Self {
            checker: stage("checker", &stop, move || checker.run(batch_queue))?,
            committer: stage("committer", &stop, move || committer.run(parcel_queue))?,
        };
        Ok((batches, storing))
    }

    /// The sinks are handed back still delivering.
    pub fn finish(self) -> Result<Sinks> {
        let (checked, committed) = (self.checker.join(), self.committer.join());
        let sinks = committed.map_err(|_| panicked())??;
        checked.map_err(|_| panicked())?.map(|()| sinks)
    }
}

fn stage<T: Send + 'static>(
    name: &str,
    stop: &CancellationToken,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    let stops_the_others = stop.clone().drop_guard();
    let builder = thread::Builder::new().name(name.into()).stack_size(THREAD_STACK_BYTES);
    Ok(builder.spawn(move || {
        let _stops_the_others = stops_the_others;
        work()
    })?)
}
