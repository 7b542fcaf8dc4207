//! Runs this host's share of the connectors whose stores are in one database.

mod plan;
mod reach;
mod seat;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::seat::Seat;
use super::connector::{Ending, Handle};
use crate::plugin::directory::PluginFolder;
use crate::store::SharedDatabase;

const TICK: Duration = Duration::from_millis(250);
const TICK_WHILE_STOPPING: Duration = Duration::from_millis(20);

pub struct Sharing {
    pub database: Arc<SharedDatabase>,
    seats: Vec<Seat>,
    trouble: Option<String>,
    is_prepared: bool,
}

impl Sharing {
    pub fn new(database: Arc<SharedDatabase>) -> Self {
        Self { database, seats: Vec::new(), trouble: None, is_prepared: false }
    }

    pub fn add(&mut self, handle: Handle, plugins: watch::Receiver<Arc<PluginFolder>>) {
        self.seats.push(Seat::new(handle, self.database.clone(), plugins));
    }

    /// Until the host stops, or each connector has ended for good, as `report` is told.
    pub fn run(mut self, stop: &CancellationToken, report: impl Fn(Ending)) {
        while !self.seats.is_empty() {
            let is_stopping = stop.is_cancelled();
            self.seats.retain_mut(|seat| seat.take_ending(is_stopping).map(&report).is_none());
            if is_stopping {
                // So that the others take each connector as soon as it is let go of.
                let _ = self.database.offer(Default::default());
                self.seats.retain(Seat::is_running);
                std::thread::sleep(TICK_WHILE_STOPPING);
                continue;
            }
            let began = Instant::now();
            match self.step(stop) {
                Err(error) if !self.is_prepared && !self.may_yet_answer(began) => {
                    self.seats.iter().for_each(|seat| seat.handle.stats.lock().cannot_store = true);
                    return report(Ending { result: Err(error), sinks: None });
                }
                result => self.note(result.err().map(|error| format!("{error:#}"))),
            }
            std::thread::sleep(TICK);
        }
        let _ = self.database.offer(Default::default());
    }

    fn step(&mut self, stop: &CancellationToken) -> Result<()> {
        let cannot = || format!("cannot use the stores in {}", self.database);
        if !self.is_prepared {
            self.database.prepare().with_context(cannot)?;
            let mut locations = self.seats.iter().map(|seat| &seat.handle.location);
            locations.try_for_each(|it| it.require_no_file_left_behind())?;
            self.is_prepared = true;
        }
        let offers = self.seats.iter_mut().map(|seat| (seat.id().to_owned(), seat.offer()));
        let hosts = self.database.offer(offers.collect()).and_then(|()| self.database.hosts());
        let hosts = hosts.with_context(cannot)?;
        let planned = plan::placements(&hosts);
        for seat in &mut self.seats {
            seat.follow(&hosts, planned.get(seat.id()).map(|at| &hosts[*at]), stop);
        }
        Ok(())
    }

    /// A server that is down is waited for, but a login that it refuses is a mistake to tell of.
    fn may_yet_answer(&self, since: Instant) -> bool {
        match self.database.system_id() {
            Ok(_) => self.database.has_failed_since(since),
            Err(error) => error.is_transient(),
        }
    }

    fn note(&mut self, trouble: Option<String>) {
        if let Some(words) = trouble.as_ref().filter(|_| self.trouble.is_none()) {
            tracing::error!("{words}; trying again");
        }
        for seat in self.seats.iter().filter(|seat| !seat.is_running()) {
            seat.handle.stats.lock().cannot_store = trouble.is_some();
        }
        self.trouble = trouble;
    }
}
