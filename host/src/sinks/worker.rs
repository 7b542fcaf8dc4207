//! The thread that drives one sink's route: when it delivers, waits and ends.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use backon::{BackoffBuilder, ExponentialBuilder};
use flume::RecvTimeoutError;

use super::heads::HeadSender;
use super::route::{Advance, Route};
use super::{Sink, Undelivered};
use crate::config::sink::SinkConfig;
use crate::store::{Location, Outbox};

const FIRST_DELAY: Duration = Duration::from_millis(100);
/// Deliveries are noted in the store this often, so as not to get in the committer's way. A crash
/// repeats those not yet noted.
const NOTING_PERIOD: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(60);

/// Dropping it ends the thread after the delivery in hand.
pub struct SinkWorker {
    wake: flume::Sender<()>,
    deadline: Arc<OnceLock<Instant>>,
    ended: flume::Receiver<()>,
}

struct Driver {
    route: Route,
    heads: Option<HeadSender>,
    woken: flume::Receiver<()>,
    deadline: Arc<OnceLock<Instant>>,
    /// When the deliveries so far are to be noted.
    note_at: Option<Instant>,
}

impl SinkWorker {
    pub(super) fn start(
        config: &SinkConfig,
        sink: Box<dyn Sink>,
        location: &Location,
    ) -> Result<Self> {
        let ((wake, woken), (ending, ended)) = (flume::bounded(1), flume::bounded(0));
        let outbox = match config.takes_records {
            true => Outbox::of_records(location.open()?, &config.name)?,
            false => Outbox::new(location.open()?, &config.name)?,
        };
        let deadline = Arc::<OnceLock<_>>::default();
        let route = Route::new(config, location.connector.clone(), sink, outbox);
        let heads = config.heads_every.map(HeadSender::new);
        let driver = Driver { route, heads, woken, deadline: deadline.clone(), note_at: None };
        std::thread::Builder::new().name("sink".into()).spawn(move || {
            driver.run();
            drop(ending);
        })?;
        Ok(Self { wake, deadline, ended })
    }

    pub fn wake(&self) {
        let _ = self.wake.try_send(());
    }

    pub fn finish_by(&self, deadline: Instant) {
        self.deadline.get_or_init(|| deadline);
        self.wake();
    }

    pub fn wait_until(&self, deadline: Instant) {
        let _ = self.ended.recv_deadline(deadline);
    }
}

impl Driver {
    fn run(mut self) {
        let policy = ExponentialBuilder::new()
            .with_min_delay(FIRST_DELAY)
            .with_max_delay(LONGEST_DELAY)
            .with_jitter()
            .without_max_times();
        let mut delays = None;
        loop {
            // Read first, so that nothing stored before the end was announced is left behind.
            let ending = self.deadline.get().is_some();
            let advance = self.deliver_next(ending);
            self.send_head(ending && matches!(advance, Ok(Advance::Idle)));
            let goes_on = match advance {
                Ok(Advance::Idle) => !ending && self.wait_for_alerts(),
                Ok(Advance::Folded) => !self.woken.is_disconnected(),
                Ok(Advance::Sent) => {
                    delays = None;
                    self.rest()
                }
                Err(_) if self.route.outbox.is_anothers() => return,
                Err(failure) => {
                    if delays.is_none() {
                        tracing::warn!(
                            "{}: the sink {} failed, and will be tried again: {}",
                            self.route.connector,
                            self.route.name,
                            failure.cause
                        );
                    }
                    self.route.outbox.failed(failure.with_reason());
                    self.note_at = Some(Instant::now());
                    self.note_deliveries();
                    let delay = delays
                        .get_or_insert_with(|| policy.build())
                        .next()
                        .unwrap_or(LONGEST_DELAY);
                    self.wait(Instant::now() + delay.max(failure.retry_after.unwrap_or_default()))
                }
            };
            if !goes_on || self.note_at.is_some_and(|due| due <= Instant::now()) {
                self.note_deliveries();
            }
            if !goes_on {
                return;
            }
        }
    }

    fn deliver_next(&mut self, is_ending: bool) -> Result<Advance, Undelivered> {
        let advance = self.route.advance(is_ending)?;
        if advance != Advance::Idle {
            self.note_at.get_or_insert_with(|| Instant::now() + NOTING_PERIOD);
        }
        if advance == Advance::Sent && !self.route.sink.rest().is_zero() {
            self.note_deliveries();
        }
        Ok(advance)
    }

    fn send_head(&mut self, is_last: bool) {
        let heads = self.heads.as_mut().filter(|heads| is_last || heads.due <= Instant::now());
        if heads.is_some_and(|heads| heads.send(&mut self.route)) {
            self.note_at = Some(Instant::now());
        }
    }

    fn note_deliveries(&mut self) {
        if self.note_at.is_some() {
            // If the store cannot even take this, the committer is saying so.
            self.note_at = self.route.outbox.save().err().map(|_| Instant::now() + NOTING_PERIOD);
        }
    }

    /// Returns false if the thread should end.
    fn wait_for_alerts(&self) -> bool {
        let summary_at = self.route.until_summary().map(|wait| Instant::now() + wait);
        let head_at = self.heads.as_ref().map(|heads| heads.due);
        match [self.note_at, summary_at, head_at].into_iter().flatten().min() {
            Some(due) => self.woken.recv_deadline(due) != Err(RecvTimeoutError::Disconnected),
            None => self.woken.recv().is_ok(),
        }
    }

    /// A host that is ending cuts the rest short, for one last message.
    fn rest(&self) -> bool {
        let until = Instant::now() + self.route.sink.rest();
        while self.deadline.get().is_none()
            && Instant::now() < until
            && !self.woken.is_disconnected()
        {
            let _ = self.woken.recv_deadline(until);
        }
        !self.woken.is_disconnected()
    }

    /// Returns false if the thread should end rather than try again at `until`.
    fn wait(&self, until: Instant) -> bool {
        while self.deadline.get().is_none_or(|deadline| until < *deadline) {
            match self.woken.recv_deadline(until) {
                Ok(()) => {}
                Err(error) => return error == RecvTimeoutError::Timeout,
            }
        }
        false
    }
}
