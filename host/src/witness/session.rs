//! One connector's reading side, across all its connections.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::batch::{Batch, Step};
use super::failure::Failure;
use super::goal::{PastCommits, Until};
use super::poller::Interest;
use super::stream::Stream;
use super::vitals::SharedVitals;
use crate::boundary::tracker::BoundaryTracker;
use crate::config::{Config, SensitiveList};
use crate::evidence::Position;
use crate::evidence::conceal::Concealer;
use crate::postgres::replication::SlotLife;
use crate::store::Location;

/// How long a host that starts waits for the server to notice that its predecessor has gone.
const SLOT_PATIENCE: Duration = Duration::from_secs(10);
/// How long a bounded run tries to get a lost connection back.
const BOUNDED_PATIENCE: Duration = Duration::from_secs(60);

/// How a session is wired to the rest of the host.
pub struct Wiring {
    pub batches: flume::Sender<Batch>,
    pub stored: watch::Receiver<Position>,
    /// To read stored commits from. `None` when recording to a file.
    pub store: Option<Location>,
    /// Each valid config that the file has held.
    pub configs: watch::Receiver<Arc<Config>>,
    pub vitals: SharedVitals,
    pub stop: CancellationToken,
}

pub struct Plan {
    pub slot: String,
    pub slot_life: SlotLife,
    pub until: Option<Until>,
    /// Ends the session after this many transactions.
    pub transactions_left: Option<u64>,
}

pub struct Session {
    pub wiring: Wiring,
    pub plan: Plan,
    pub interest: Interest,
    pub tracker: BoundaryTracker,
    sensitive_list: SensitiveList,
    /// Under the key that the config's file names, whether or not that config is in force.
    pub key_on_file: Option<Concealer>,
    /// Whether the first batch has been sent.
    has_started: bool,
    /// What `Until::Now` came to.
    pub now: Option<PastCommits>,
    /// Whether the stream has been attached to, after which trouble is waited out.
    pub has_streamed: bool,
    /// The server process of the last stream.
    pub sender_pid: Option<i32>,
    /// Doubles whenever the server seems dead, in case it was only busy.
    pub silence_factor: u32,
}

impl Session {
    pub fn new(mut wiring: Wiring, plan: Plan, tracker: BoundaryTracker) -> Self {
        let running = wiring.configs.borrow_and_update().clone();
        Self {
            wiring,
            plan,
            sensitive_list: SensitiveList::of(&running.path),
            interest: Interest {
                running,
                waiting: None,
                followed: tracker.followed_tables().into(),
            },
            key_on_file: None,
            tracker,
            has_started: false,
            now: None,
            has_streamed: false,
            sender_pid: None,
            silence_factor: 1,
        }
    }

    pub fn has_started(&self) -> bool {
        self.has_started
    }

    /// Call after reading from the stream and before decoding: a commit that follows an edit of the
    /// config is then never decoded without it.
    pub async fn reread_sensitive_columns(&mut self) {
        if let Some(listed) = self.sensitive_list.poll().await {
            self.tracker.list_sensitive(listed.columns);
            self.key_on_file = listed.keyed;
        }
    }

    pub fn id(&self) -> &str {
        &self.interest.running.id
    }

    /// Runs until it is stopped or done. A halt is an error that holds the `Halt`.
    pub async fn run(mut self) -> Result<()> {
        let policy = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(5));
        let policy = policy.with_jitter().without_max_times();
        let (mut delays, mut failing_since) = (policy.build(), Instant::now());
        loop {
            let failure = match self.attach().await {
                Ok(attached) => {
                    let before = self.tracker.position();
                    let ended = Stream::run(&mut self, attached).await;
                    if self.tracker.position() != before {
                        delays = policy.build();
                    }
                    failing_since = Instant::now();
                    ended.err().unwrap_or(Failure::Stopped)
                }
                Err(failure) => failure,
            };
            let Some(cause) = self.reason_to_retry(failure, failing_since.elapsed()).await? else {
                return Ok(());
            };
            self.wiring.vitals.lock().set_reconnecting();
            self.note(format!("{cause}; trying again"));
            let delay = tokio::time::sleep(delays.next().unwrap_or_default());
            if self.wiring.stop.run_until_cancelled(delay).await.is_none() {
                return Ok(());
            }
            self.take_config_update();
        }
    }

    async fn reason_to_retry(
        &mut self,
        failure: Failure,
        failing_for: Duration,
    ) -> Result<Option<String>> {
        let patient = match self.plan.until {
            _ if self.plan.slot_life == SlotLife::Temporary => false,
            Some(_) => self.has_streamed && failing_for < BOUNDED_PATIENCE,
            None => true,
        };
        match failure {
            Failure::Stopped => Ok(None),
            Failure::Fatal(error) => Err(error),
            Failure::Skipped => Ok(Some("the server could not send a transaction".into())),
            Failure::Halt(halt) => {
                self.tracker.halt(&halt);
                // If the committer has failed, its error is the one to tell.
                let _ = self.flush_and_wait().await;
                Err(halt.into())
            }
            Failure::Postgres(error) if patient && (self.has_streamed || error.is_transient()) => {
                Ok(Some(error.to_string()))
            }
            Failure::Postgres(error) if error.code().is_some() => {
                Err(anyhow!("{error}. `pgwitness check` lists what the database lacks"))
            }
            Failure::Postgres(error) => Err(error.into()),
            Failure::SlotBusy(pid) => {
                let holder = pid.map_or(String::new(), |pid| format!(" by server process {pid}"));
                let busy =
                    format!("the replication slot {} is already in use{holder}", self.plan.slot);
                let was_ours = self.tracker.cursor().has_origin();
                if self.has_streamed && patient || was_ours && failing_for < SLOT_PATIENCE {
                    return Ok(Some(busy));
                }
                Err(anyhow!(
                    "{busy}; stop the other host, or give this connector a slot of its own with witness.slot"
                ))
            }
        }
    }

    /// Logs a trouble once, and shows it in `status`.
    pub fn note(&self, note: String) {
        let condition = &mut self.wiring.vitals.lock().condition;
        if condition.note.as_ref() != Some(&note) {
            tracing::warn!("{}: {note}", self.id());
            condition.note = Some(note);
        }
    }

    /// Makes a changed config the waiting one. Returns whether there was one.
    pub fn take_config_update(&mut self) -> bool {
        let latest = self.wiring.configs.borrow_and_update().clone();
        let known = self.interest.waiting.as_ref().unwrap_or(&self.interest.running);
        let changed = latest != *known;
        if changed {
            self.interest.waiting = Some(latest);
        }
        changed
    }

    /// Waits for the database, unless the host is stopped first.
    pub async fn or_stop<T>(
        &self,
        work: impl Future<Output = Result<T, crate::postgres::Error>>,
    ) -> Result<T, Failure> {
        Ok(self.wiring.stop.run_until_cancelled(work).await.ok_or(Failure::Stopped)??)
    }

    /// Sends what has gathered to the committer. Never cancel it: the batch would be lost.
    pub async fn flush(&mut self) -> Result<(), Failure> {
        self.flush_with(None).await
    }

    /// As [`Self::flush`], with one more step at the end.
    pub async fn flush_with(&mut self, last: Option<Step>) -> Result<(), Failure> {
        let mut batch = Batch::new();
        if !self.has_started {
            batch.push(Step::Start(Arc::new(self.tracker.boundary().cloned().unwrap_or_default())));
            self.has_started = true;
        }
        batch.extend(self.tracker.take_items().into_iter().map(Step::Item));
        batch.extend(last);
        if !batch.is_empty() {
            self.wiring.batches.send_async(batch).await.map_err(|_| Failure::Stopped)?;
        }
        Ok(())
    }

    pub async fn flush_and_wait(&mut self) -> Result<(), Failure> {
        let (sender, stored) = oneshot::channel();
        self.flush_with(Some(Step::Confirm(sender))).await?;
        tokio::select! {
            biased;
            stored = stored => stored.map_err(|_| Failure::Stopped),
            // A batch left in the queue by a committer that has gone is never answered.
            () = async { while self.wiring.stored.changed().await.is_ok() {} } => Err(Failure::Stopped),
        }
    }
}
