//! Delivers alerts from the store's outbox, at least once.
//!
//! Each sink has a thread and a store connection of its own, so that one that is dead or slow
//! holds up neither the stream nor another sink.

mod alert;
mod grouping;
mod heads;
mod http;
mod lines;
mod nats;
mod proxy;
mod route;
pub mod set_aside;
mod slack;
mod undelivered;
mod webhook;
mod worker;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

pub use self::alert::Alert;
pub use self::http::agent_for;
use self::undelivered::{Refusal, Undelivered};
use self::worker::SinkWorker;
use crate::config::Config;
use crate::config::sink::{Destination, SinkConfig};
use crate::store::{Entry, Location};

/// How long a host that is ending waits for its sinks. What is left is sent after the next start.
const PARTING_TIME: Duration = Duration::from_secs(5);

/// Somewhere that alerts can be sent.
trait Sink: Send {
    /// The most alerts that one delivery takes.
    fn capacity(&self) -> usize;

    fn deliver(&mut self, alerts: &[Alert]) -> Result<(), Undelivered>;

    fn deliver_head(&mut self, _id: &str, _json: &str) -> Result<(), Undelivered> {
        Err("this kind of sink takes no heads".to_owned().into())
    }

    fn deliver_records(&mut self, _entries: &[Entry]) -> Result<(), Undelivered> {
        Err("this kind of sink takes no records".to_owned().into())
    }

    /// How long to wait after a delivery, while more alerts gather.
    fn rest(&self) -> Duration {
        Duration::ZERO
    }
}

fn open(config: &SinkConfig) -> Result<Box<dyn Sink>> {
    let open = || {
        anyhow::Ok::<Box<dyn Sink>>(match &config.destination {
            Destination::File(path) => Box::new(lines::Lines::File(path.clone())),
            Destination::Stdout => Box::new(lines::Lines::Stdout),
            Destination::Webhook { url, secret } => {
                Box::new(webhook::Webhook::new(http::Endpoint::new(url, config.timeout)?, secret)?)
            }
            Destination::Slack { url, interval } => Box::new(slack::Slack {
                endpoint: http::Endpoint::new(url, config.timeout)?,
                interval: *interval,
            }),
            Destination::Nats(nats) => Box::new(nats::Nats::new(nats, config.timeout)?),
        })
    };
    open().with_context(|| format!("the sink {}", config.name))
}

/// Fails if a sink's URL or secret cannot be used. Sends nothing.
pub fn check(config: &Config) -> Result<()> {
    config.sinks.iter().try_for_each(|sink| open(sink).map(drop))
}

pub struct Sinks {
    location: Location,
    workers: Vec<(SinkConfig, SinkWorker)>,
}

impl Sinks {
    pub fn start(config: &Config, location: &Location) -> Result<Self> {
        let mut sinks = Self { location: location.clone(), workers: Vec::new() };
        sinks.reconfigure(config)?;
        Ok(sinks)
    }

    pub fn reconfigure(&mut self, config: &Config) -> Result<()> {
        self.workers.retain(|(running, _)| config.sinks.contains(running));
        for sink in &config.sinks {
            if !self.workers.iter().any(|(running, _)| running == sink) {
                self.workers
                    .push((sink.clone(), SinkWorker::start(sink, open(sink)?, &self.location)?));
            }
        }
        Ok(())
    }

    /// Call when records have been stored.
    pub fn wake(&self, has_alerts: bool) {
        let concerned = self.workers.iter().filter(|(sink, _)| has_alerts || sink.takes_records);
        concerned.for_each(|(_, worker)| worker.wake());
    }
}

/// Gives the sinks a short while to deliver what is waiting.
pub fn finish(all: &[Sinks]) {
    let deadline = Instant::now() + PARTING_TIME;
    let workers = || all.iter().flat_map(|sinks| &sinks.workers).map(|(_, worker)| worker);
    workers().for_each(|worker| worker.finish_by(deadline));
    workers().for_each(|worker| worker.wait_until(deadline));
}
