//! One connection's stream: reading it, and weaving looks at the catalogs into it.

mod ddl_log;
mod hindrance;
mod looks;
mod messages;
mod mirrors;
mod pacer;
mod progress;
mod snapshot;
mod state;

use std::time::Instant;

use tokio::time::{sleep_until, timeout};

use self::progress::CLOSING_PATIENCE;
use self::state::Stream;
use super::attach::Attached;
use super::failure::Failure;
use super::session::Session;
use super::stats::Phase;
use crate::pg::Error;
use crate::source::incoming::Incoming;
use crate::source::replication::SlotLife;

/// `Ok` when the session's goal is reached.
pub async fn run(session: &mut Session, attached: Attached) -> Result<(), Failure> {
    let Attached { database, charset, mut incoming, outgoing, first_look, rival } = attached;
    let mut stream = Stream::new(session, database, charset, outgoing, first_look, rival)?;
    let mut ended = stream.read(&mut incoming).await;
    if let Err(Failure::Stopped) = ended {
        ended = stream.last_look().await.and(Err(Failure::Stopped));
    }
    if let Err(Failure::Postgres(_)) = ended {
        return stream.flush().await.and(ended);
    }
    stream.session.flush_and_wait().await?;
    // The server has taken the last status, and freed the slot, once it hangs up.
    let goodbye = async {
        stream.feedback.close().await;
        incoming.discard_to_end().await;
    };
    let _ = timeout(CLOSING_PATIENCE, goodbye).await;
    ended
}

impl Stream<'_> {
    async fn read(&mut self, incoming: &mut Incoming) -> Result<(), Failure> {
        self.observe_latest().await?;
        self.report_hazards();
        self.announce().await?;
        let stop = self.session.links.stop.clone();
        let (mut heard, mut pacer) = (Instant::now(), pacer::Pacer::new(&self.database));
        loop {
            self.drain(incoming).await?;
            if self.done {
                return Ok(());
            }
            self.vouch_for_awaited();
            if !self.behind || self.batch_due.is_some_and(|due| due <= Instant::now()) {
                self.flush_records().await?;
            }
            if self.behind {
                pacer.pause().await;
            }
            let silent_at = heard + self.database.silence_limit() * self.session.silence_factor;
            tokio::select! {
                biased;
                () = stop.cancelled() => return Err(Failure::Stopped),
                result = self.poller.next() => self.take_look(result?).await?,
                Ok(()) = self.session.links.configs.changed() => self.consider_config(),
                read = incoming.fill() => {
                    pacer.note_read(read?);
                    heard = Instant::now();
                    self.session.links.stats.lock().heard_at = Some(heard);
                }
                () = sleep_until(self.batch_due.unwrap_or(silent_at).into()) => {
                    if self.batch_due.is_none() {
                        self.session.silence_factor = self.session.silence_factor.saturating_mul(2).min(64);
                        return Err(Error::Connection("the server has gone silent".into()).into());
                    }
                }
            }
        }
    }

    async fn drain(&mut self, incoming: &mut Incoming) -> Result<(), Failure> {
        self.mirrors_are_due |= self.session.reread_sensitive_columns().await;
        self.between_transactions().await?;
        while !self.done {
            match incoming.next() {
                Ok(Some(received)) => self.receive(received).await?,
                Ok(None) => break,
                Err(error) => return Err(self.explain(error).await),
            }
        }
        Ok(())
    }

    /// One transaction that the server cannot send must not cost all those after it.
    async fn explain(&mut self, error: Error) -> Failure {
        let error = error.without_values();
        // A temporary slot has gone with its connection.
        let can_go_on =
            error.is_about_data() && self.session.assignment.slot_life == SlotLife::Durable;
        if can_go_on && self.session.tracker.skip_unreadable(&error.to_string()) {
            return Failure::Skipped;
        }
        self.session.explain(&self.database, error).await
    }

    /// Once the plugins have started and the start is stored.
    async fn announce(&mut self) -> Result<(), Failure> {
        self.session.flush_and_wait().await?;
        self.mirrors_are_due = false;
        self.keep_mirrors().await?;
        self.session.has_streamed = true;
        let health = &mut self.session.links.stats.lock().health;
        health.phase = Phase::Streaming;
        health.note = None;
        tracing::info!("{}: streaming from {}", self.session.id(), self.position());
        Ok(())
    }
}
