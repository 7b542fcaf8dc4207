//! One connection's stream: reading it, and weaving looks at the catalogs into it.

mod hindrance;
mod looks;
mod messages;
mod pacer;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::{sleep_until, timeout};

use self::hindrance::Hindrances;
use super::attach::Attached;
use super::failure::Failure;
use super::feedback::Feedback;
use super::goal::Until;
use super::ledger_audit::Audit;
use super::poller::{CatalogPoller, LookResult};
use super::session::Session;
use super::vitals::Phase;
use crate::evidence::Position;
use crate::evidence::assemble::Assembler;
use crate::postgres::replication::{Incoming, SlotLife};
use crate::postgres::{Database, Error};

/// While behind, a batch is sent at this weight or this age, so that each commit does much.
const BATCH_WEIGHT: usize = 1 << 20;
const BATCH_AGE: Duration = Duration::from_millis(50);
/// How long a stop waits on the server, for a last look and again for its goodbye.
const CLOSING_PATIENCE: Duration = Duration::from_secs(2);

pub struct Stream<'a> {
    session: &'a mut Session,
    database: Arc<Database>,
    assembler: Assembler,
    poller: CatalogPoller,
    feedback: Feedback,
    latest: LookResult,
    /// A look has come, with which a waiting config can be tried between transactions.
    config_is_due: bool,
    /// Commits behind this have had their wait for DDL to settle.
    waited_to_settle: Position,
    hindrances: Hindrances,
    audit: Option<Audit>,
    /// The server is sending what committed a while ago.
    behind: bool,
    committed_at: i64,
    batch_weight: usize,
    batch_due: Option<Instant>,
    /// The goal is reached, and only the comparison of the ledger is left.
    finishing: bool,
    done: bool,
}

impl<'a> Stream<'a> {
    /// `Ok` when the session's goal is reached.
    pub async fn run(session: &'a mut Session, attached: Attached) -> Result<(), Failure> {
        let Attached { database, mut incoming, outgoing, first_look } = attached;
        let mut stream = Self {
            assembler: Assembler::new(database.charset(), session.interest.running.assembly()?),
            poller: CatalogPoller::start(
                database.clone(),
                session.interest.clone(),
                session.plan.slot.clone(),
            ),
            feedback: Feedback::start(
                outgoing,
                session.wiring.stored.clone(),
                database.sender_timeout(),
            ),
            session,
            database,
            latest: first_look,
            config_is_due: false,
            waited_to_settle: Position::default(),
            hindrances: Hindrances::default(),
            audit: None,
            behind: false,
            committed_at: 0,
            batch_weight: 0,
            batch_due: None,
            finishing: false,
            done: false,
        };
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

    async fn read(&mut self, incoming: &mut Incoming) -> Result<(), Failure> {
        self.observe_latest().await?;
        self.announce().await?;
        let stop = self.session.wiring.stop.clone();
        let (mut heard, mut pacer) = (Instant::now(), pacer::Pacer::new(&self.database));
        loop {
            self.drain(incoming).await?;
            if self.done {
                return Ok(());
            }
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
                Ok(()) = self.session.wiring.configs.changed() => self.consider_config(),
                read = incoming.fill() => {
                    pacer.note_read(read?);
                    heard = Instant::now();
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
        self.session.reread_sensitive_columns().await;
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
        let can_go_on = error.is_about_data() && self.session.plan.slot_life == SlotLife::Durable;
        if can_go_on && self.session.tracker.skip_unreadable(&error.to_string()) {
            return Failure::Skipped;
        }
        self.session.explain(&self.database, error).await
    }

    /// Once the plugins have started and the start is stored.
    async fn announce(&mut self) -> Result<(), Failure> {
        self.session.flush_and_wait().await?;
        self.session.has_streamed = true;
        let condition = &mut self.session.wiring.vitals.lock().condition;
        condition.phase = Phase::Streaming;
        condition.note = None;
        tracing::info!("{}: streaming from {}", self.session.id(), self.position());
        Ok(())
    }

    fn position(&self) -> Position {
        self.session.tracker.position()
    }

    /// A position alone waits for the next look, or a busy database would cost a commit for
    /// every write to a table that is not watched.
    async fn flush_records(&mut self) -> Result<(), Failure> {
        if self.session.tracker.has_items() { self.flush().await } else { Ok(()) }
    }

    async fn flush(&mut self) -> Result<(), Failure> {
        self.batch_weight = 0;
        self.batch_due = None;
        self.session.flush().await
    }

    /// Notes that a record of this weight has gathered.
    async fn gathered(&mut self, weight: usize) -> Result<(), Failure> {
        self.batch_weight += weight;
        self.batch_due.get_or_insert_with(|| Instant::now() + BATCH_AGE);
        if self.batch_weight >= BATCH_WEIGHT { self.flush().await } else { Ok(()) }
    }

    fn has_reached_goal(&self) -> bool {
        let position = self.position();
        self.session.plan.transactions_left == Some(0)
            || match self.session.plan.until {
                None => false,
                Some(Until::Now) => self.session.now.is_some_and(|now| position >= now.position),
                // If the WAL goes on, a commit may lie exactly at the goal.
                Some(Until::Lsn(goal)) => {
                    let at_goal = Position::before(goal);
                    position > at_goal
                        || position == at_goal && self.latest.look.wal_before <= at_goal
                }
            }
    }

    async fn between_transactions(&mut self) -> Result<(), Failure> {
        if self.assembler.in_progress().is_some() || self.done {
            return Ok(());
        }
        if !self.finishing && self.has_reached_goal() {
            Box::pin(self.finish()).await?;
        }
        if std::mem::take(&mut self.config_is_due) {
            Box::pin(self.adopt_config()).await?;
        }
        let position = self.position();
        if let Some(audit) = self.audit.take_if(|audit| audit.end.position <= position) {
            let concealer = self.assembler.concealer();
            Box::pin(self.session.audit_ledger(&self.database, audit, concealer)).await?;
            self.done = self.finishing;
            self.flush().await?;
        }
        if self.finishing {
            let may_read_on = self.session.plan.transactions_left.is_none();
            let in_doubt = self.session.tracker.ledger_to_compare().is_some();
            self.done |= !(may_read_on && self.audit.is_some() && in_doubt);
        }
        let awaited = if self.finishing {
            self.audit.as_ref().map(|audit| audit.end)
        } else {
            self.session.now
        };
        if !self.done
            && awaited.is_some_and(|end| end.is_provisional())
            && position >= self.latest.look.wal_before
        {
            self.poller.look_soon();
        }
        Ok(())
    }

    /// Takes the look that ends a bounded run.
    async fn finish(&mut self) -> Result<(), Failure> {
        self.look_until(|_, look| look.is_settled()).await?;
        self.finishing = true;
        self.audit = Audit::of(&self.latest);
        Ok(())
    }

    /// Spares the last transactions from staying pending, if the server answers soon.
    async fn last_look(&mut self) -> Result<(), Failure> {
        let began = Instant::now();
        self.session.tracker.abandon_transaction();
        while self.session.tracker.cursor().has_unchecked_commits() && self.latest.began < began {
            self.poller.look_now();
            let Ok(Ok(result)) = timeout(CLOSING_PATIENCE, self.poller.next()).await else {
                break;
            };
            self.take_look(result).await?;
        }
        Ok(())
    }
}
