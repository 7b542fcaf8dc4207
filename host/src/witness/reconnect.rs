//! Runs a session through one connection after another, and decides which failures to wait out.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use backon::{BackoffBuilder, ExponentialBuilder};

use super::failure::Failure;
use super::session::Session;
use super::stream;
use crate::evidence::record::Halt;
use crate::source::replication::SlotLife;

/// How long a host that starts waits for the server to notice that its predecessor has gone.
const SLOT_PATIENCE: Duration = Duration::from_secs(10);
/// How long a bounded run tries to get a lost connection back.
const BOUNDED_PATIENCE: Duration = Duration::from_secs(60);

impl Session {
    /// Runs until it is stopped or done. A halt is an error that holds the `Halt`.
    pub async fn run(mut self) -> Result<()> {
        let ended = self.run_connections().await;
        let failure = ended.as_ref().err().filter(|error| !error.is::<Halt>());
        self.links.stats.lock().health.failure = failure.map(|error| format!("{error:#}"));
        ended
    }

    async fn run_connections(&mut self) -> Result<()> {
        let policy = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(5));
        let policy = policy.with_jitter().without_max_times();
        let (mut delays, mut failing_since) = (policy.build(), Instant::now());
        let mut busy_since = None;
        loop {
            let failure = match self.attach().await {
                Ok(attached) => {
                    let before = self.tracker.position();
                    let ended = stream::run(self, attached).await;
                    if self.tracker.position() != before {
                        delays = policy.build();
                    }
                    failing_since = Instant::now();
                    ended.err().unwrap_or(Failure::Stopped)
                }
                Err(failure) => failure,
            };
            // However long it took to reach the server, a predecessor's sender has its time to end.
            let is_busy = matches!(failure, Failure::SlotBusy(_));
            busy_since = is_busy.then(|| busy_since.unwrap_or_else(Instant::now));
            let busy_for = busy_since.map(|since| since.elapsed()).unwrap_or_default();
            let Some(cause) =
                self.reason_to_retry(failure, failing_since.elapsed(), busy_for).await?
            else {
                return Ok(());
            };
            self.links.stats.lock().set_reconnecting();
            self.note(format!("{cause}; trying again"));
            let delay = tokio::time::sleep(delays.next().unwrap_or_default());
            if self.links.stop.run_until_cancelled(delay).await.is_none() {
                return Ok(());
            }
            self.take_config_update();
        }
    }

    async fn reason_to_retry(
        &mut self,
        failure: Failure,
        failing_for: Duration,
        busy_for: Duration,
    ) -> Result<Option<String>> {
        let patient = match self.assignment.until {
            _ if self.assignment.slot_life == SlotLife::Temporary => false,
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
                let busy = format!(
                    "the replication slot {} is already in use{holder}",
                    self.assignment.slot
                );
                let was_ours = self.tracker.cursor().has_origin();
                if self.has_streamed && patient || was_ours && busy_for < SLOT_PATIENCE {
                    return Ok(Some(busy));
                }
                Err(anyhow!(
                    "{busy}; stop the other host, or give this connector a slot of its own with witness.slot"
                ))
            }
        }
    }
}
