//! What the writer does between commits: retention, and what commands ask of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::askers::Askers;
use super::prompts::Prompts;
use super::stats::SharedStats;
use crate::config::Config;
use crate::evidence::Time;
use crate::store::{Cutoff, Pruning, Request, RequestId, StoreError, Writer};

const REQUEST_POLL: Duration = Duration::from_millis(100);
const LONGEST_RETENTION_PERIOD: Duration = Duration::from_secs(3600);
const SHORTEST_RETENTION_PERIOD: Duration = Duration::from_secs(1);
const NOT_SIGNED: &str =
    "the request is not signed with the key that it signs with; export that one";

/// When `store.retention` is applied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Retaining {
    Regularly,
    AtTheEnd,
}

pub struct Upkeep {
    /// As on file: a retention counts even while the stream cannot take the rest.
    configs: watch::Receiver<Arc<Config>>,
    retaining: Retaining,
    retention_due: Instant,
    requests_due: Instant,
    has_cleared_requests: bool,
    /// With the request that it answers.
    job: Option<(Pruning, Option<RequestId>)>,
    /// One that the store has not taken yet.
    answer: Option<(RequestId, Request)>,
    askers: Askers,
    stats: SharedStats,
}

impl Upkeep {
    pub fn new(
        configs: watch::Receiver<Arc<Config>>,
        retaining: Retaining,
        prompts: Prompts,
        stats: SharedStats,
    ) -> Self {
        Self {
            configs,
            retaining,
            retention_due: Instant::now(),
            requests_due: Instant::now(),
            has_cleared_requests: false,
            job: None,
            answer: None,
            askers: Askers::new(prompts),
            stats,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.job.is_some()
    }

    /// Does a moment's work, if there is any.
    pub fn step(&mut self, writer: &mut Writer) {
        if self.requests_due <= Instant::now() {
            self.requests_due = Instant::now() + REQUEST_POLL;
            // A store that cannot be used shows in the commits.
            let _ = self.take_request(writer);
        }
        let _ = self.askers.answer(writer);
        let is_due =
            self.retention_due <= Instant::now() || self.configs.has_changed().unwrap_or(false);
        if self.job.is_none() && is_due && self.retaining == Retaining::Regularly {
            self.start_retention(writer);
        }
        self.work(writer);
    }

    /// Does all the work that is due.
    pub fn catch_up(&mut self, writer: &mut Writer) {
        self.step(writer);
        while self.is_busy() {
            self.work(writer);
        }
    }

    /// A command whose request is left takes the lease next, and goes on by itself.
    pub fn finish(&mut self, writer: &mut Writer) {
        self.job = None;
        if self.retaining == Retaining::AtTheEnd {
            self.start_retention(writer);
            while self.is_busy() {
                self.work(writer);
            }
        }
    }

    fn start_retention(&mut self, writer: &Writer) {
        let server = self.stats.lock().server_time();
        let retention = self.configs.borrow_and_update().retention;
        let (Some(retention), Some(server)) = (retention, server) else { return };
        let period = (retention / 10).clamp(SHORTEST_RETENTION_PERIOD, LONGEST_RETENTION_PERIOD);
        self.retention_due = Instant::now() + period;
        let cutoff = Cutoff::of_retention(retention, Time::now(), server);
        self.job = Some((Pruning::new(writer, cutoff), None));
    }

    fn take_request(&mut self, writer: &mut Writer) -> Result<(), StoreError> {
        if let Some((id, answer)) = &self.answer {
            writer.answer(*id, answer)?;
            self.answer = None;
        }
        let requests = writer.store().requests()?;
        if !self.has_cleared_requests {
            // They may be from long ago, or from a backup. Whoever still waits asks again.
            requests.iter().try_for_each(|(id, _)| writer.discard_request(*id))?;
            self.has_cleared_requests = true;
            return Ok(());
        }
        self.askers.see(&requests, writer)?;
        for (id, request) in requests {
            let pruning = match request {
                _ if self.job.is_some() => break,
                Request::Prune(cutoff) => {
                    (!writer.is_signing()).then(|| Pruning::new(writer, cutoff))
                }
                Request::SignedPrune(note) => {
                    writer.open_prune_order(&note).map(|order| Pruning::ordered(writer, &order))
                }
                _ => continue,
            };
            let answer =
                if pruning.is_some() { Request::Taken } else { Request::Failed(NOT_SIGNED.into()) };
            writer.answer(id, &answer)?;
            self.job = pruning.map(|pruning| (pruning, Some(id)));
        }
        Ok(())
    }

    fn work(&mut self, writer: &mut Writer) {
        let Some((pruning, request)) = &mut self.job else { return };
        let answer = match pruning.step(writer) {
            Ok(true) => return,
            Ok(false) => Request::Pruned { removed: pruning.removed },
            Err(error) => {
                let what = if request.is_some() { "prune" } else { "apply store.retention" };
                tracing::error!("{}: cannot {what}: {error}", writer.store().connector);
                Request::Failed(error.to_string())
            }
        };
        if let Some(id) = *request {
            self.answer = Some((id, answer));
            self.requests_due = Instant::now();
        }
        self.job = None;
    }
}
