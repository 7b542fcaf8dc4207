//! A stream's state, and the batches that it gathers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::hindrance::Hindrances;
use crate::evidence::Position;
use crate::evidence::assemble::Assembler;
use crate::evidence::charset::Charset;
use crate::source::Database;
use crate::source::replication::Outgoing;
use crate::store::Store;
use crate::witness::failure::Failure;
use crate::witness::feedback::Feedback;
use crate::witness::ledger_audit::Audit;
use crate::witness::poller::{CatalogPoller, LookResult};
use crate::witness::rivals::Rivals;
use crate::witness::session::Session;

/// While behind, a batch is sent at this weight or this age, so that each commit does much.
const BATCH_WEIGHT: usize = 512 << 10;
const BATCH_AGE: Duration = Duration::from_millis(50);
const ECHO_REST: Duration = Duration::from_secs(5);

pub struct Stream<'a> {
    pub session: &'a mut Session,
    pub database: Arc<Database>,
    pub assembler: Assembler,
    pub poller: CatalogPoller,
    pub feedback: Feedback,
    pub latest: LookResult,
    pub rivals: Rivals,
    /// If the store is in the watched cluster, until when a position alone is not stored.
    echo_rest: Option<Instant>,
    /// A look has come, with which a waiting config can be tried between transactions.
    pub config_is_due: bool,
    /// The same, for the mirrors.
    pub mirrors_are_due: bool,
    /// For reading, once the mirrors have needed it.
    pub store: Option<Store>,
    /// Commits behind this have had their wait for DDL to settle.
    pub waited_to_settle: Position,
    /// The oids that the stream has described as the DDL log.
    pub log_relations: Vec<u32>,
    pub hindrances: Hindrances,
    /// Someone waits for the verdicts of the commits behind this.
    pub awaited_until: Option<Position>,
    pub audit: Option<Audit>,
    /// The server is sending what committed a while ago.
    pub behind: bool,
    pub committed_at: i64,
    pub batch_weight: usize,
    pub batch_due: Option<Instant>,
    /// The goal is reached, and only the comparison of the ledger is left.
    pub finishing: bool,
    pub done: bool,
}

impl<'a> Stream<'a> {
    pub fn new(
        session: &'a mut Session,
        database: Arc<Database>,
        charset: Charset,
        outgoing: Outgoing,
        first_look: LookResult,
        rival: Option<String>,
    ) -> Result<Self, Failure> {
        let is_stored_in_its_wal = session.links.stats.lock().health.placement.is_some();
        Ok(Self {
            rivals: Rivals::start(&database, rival),
            echo_rest: is_stored_in_its_wal.then(Instant::now),
            assembler: Assembler::new(
                charset,
                session.targets.running.assembly_with(&session.links.spools())?,
            ),
            poller: CatalogPoller::start(
                database.clone(),
                session.targets.clone(),
                session.assignment.slot.clone(),
                session.links.prompts.clone(),
                session.links.stats.clone(),
            ),
            feedback: Feedback::start(
                outgoing,
                session.links.stored.clone(),
                database.sender_timeout(),
            ),
            session,
            database,
            latest: first_look,
            config_is_due: false,
            mirrors_are_due: false,
            store: None,
            waited_to_settle: Position::default(),
            log_relations: Vec::new(),
            hindrances: Hindrances::default(),
            awaited_until: None,
            audit: None,
            behind: false,
            committed_at: 0,
            batch_weight: 0,
            batch_due: None,
            finishing: false,
            done: false,
        })
    }

    pub fn position(&self) -> Position {
        self.session.tracker.position()
    }

    /// A position alone waits for the next look, or a busy database would cost a commit for
    /// every write to a table that is not watched.
    pub async fn flush_records(&mut self) -> Result<(), Failure> {
        if self.session.tracker.has_items() { self.flush_progress().await } else { Ok(()) }
    }

    /// A store in the watched cluster moves the position with each commit, and
    /// storing that at once would keep it committing for ever at the pace of the looks.
    pub async fn flush_progress(&mut self) -> Result<(), Failure> {
        if let Some(until) = &mut self.echo_rest {
            if self.session.tracker.has_records() {
                *until = Instant::now();
            } else if *until > Instant::now() {
                return Ok(());
            } else {
                *until = Instant::now() + ECHO_REST;
            }
        }
        self.flush().await
    }

    pub async fn flush(&mut self) -> Result<(), Failure> {
        self.batch_weight = 0;
        self.batch_due = None;
        self.session.flush().await
    }

    /// Notes that a record of this weight has gathered.
    pub async fn gathered(&mut self, weight: usize) -> Result<(), Failure> {
        self.batch_weight += weight;
        self.batch_due.get_or_insert_with(|| Instant::now() + BATCH_AGE);
        if self.batch_weight >= BATCH_WEIGHT { self.flush().await } else { Ok(()) }
    }
}
