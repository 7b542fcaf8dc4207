//! Reads again what the slot still holds of the stored past, to learn whether it is the same WAL.

use std::time::Duration;

use tokio::time::timeout;

use super::failure::Failure;
use super::session::Session;
use crate::boundary::ddl_log;
use crate::boundary::history::{CommitId, Overlap, System};
use crate::boundary::tracker::Comparison;
use crate::evidence::attribution::{MARKER_PREFIX, TRIM_PREFIX};
use crate::evidence::name::TableName;
use crate::evidence::record::Gap;
use crate::evidence::{Lsn, Position, Time};
use crate::pg::Error;
use crate::pgoutput::{Frame, Message, Relation};
use crate::source::Database;
use crate::source::incoming::{Incoming, Received};
use crate::source::replication::{Outgoing, Replication};
use crate::store::{Location, StoredCommits};

/// How often the server is asked how far it has come.
const ASKING_PERIOD: Duration = Duration::from_millis(100);
const CLOSING_PATIENCE: Duration = Duration::from_secs(2);

impl Session {
    /// `confirmed` is where the slot stands. Nothing is acknowledged, so it stays there.
    pub async fn compare_with_store(
        &mut self,
        database: &Database,
        system: &System,
        confirmed: Position,
    ) -> Result<Comparison, Failure> {
        let cursor = self.tracker.cursor().clone();
        let shared = cursor.shared_with(system);
        // Another publication may not have existed yet, and would send other commits.
        let publication = self.targets.running.scope.publication.clone();
        let same_publication =
            self.tracker.boundary().is_some_and(|it| it.publication == publication);
        let start = cursor.overlap_start(system, confirmed).filter(|_| same_publication);
        let since = start.unwrap_or(shared);
        let Some(location) = self.links.store.clone().filter(|_| since < self.tracker.position())
        else {
            return Ok(Comparison::default());
        };
        if self.has_started() {
            self.flush_and_wait().await?;
        }
        let (stored, gaps) = read_store(&location, cursor.history(), since)?;
        let start = start.map(|start| start.max(stored.whole_from.unwrap_or(shared)));
        let mut parted_at = None;
        if let Some(start) = start.filter(|start| *start < shared) {
            let overlap = Overlap::new(start, shared, &stored.commits, gaps);
            let tagged = Replication::connect_tagged(database, self.sender_tag.as_deref());
            let replication = self.or_stop(tagged).await?;
            parted_at = match self
                .or_stop(read(database, replication, &self.assignment.slot, &publication, overlap))
                .await
            {
                Err(Failure::Postgres(error)) => return Err(self.explain(database, error).await),
                parted_at => parted_at?,
            };
        }
        Ok(Comparison { parted_at, stored: stored.commits })
    }
}

/// The history's commits that are not behind `since`, and its gaps.
fn read_store(
    location: &Location,
    history: u32,
    since: Position,
) -> anyhow::Result<(StoredCommits, Vec<Gap>)> {
    let store = location.open()?;
    let view = store.view()?;
    let gaps = view.all_gaps()?.into_iter().filter(|it| it.history == history).map(|it| it.gap);
    Ok((view.commits_since(history, since)?, gaps.collect()))
}

/// Returns where the WALs last agreed, if they differ.
async fn read(
    database: &Database,
    replication: Replication,
    slot: &str,
    publication: &str,
    overlap: Overlap,
) -> Result<Option<Position>, Error> {
    let (mut incoming, mut outgoing) =
        replication.stream(slot, publication, overlap.start()).await?;
    let parted_at =
        compare(&mut incoming, &mut outgoing, overlap, database.silence_limit()).await?;
    // The slot is free once the server hangs up.
    outgoing.terminate().await?;
    let _ = timeout(CLOSING_PATIENCE, incoming.discard_to_end()).await;
    Ok(parted_at)
}

async fn compare(
    incoming: &mut Incoming,
    outgoing: &mut Outgoing,
    mut overlap: Overlap,
    silence_limit: Duration,
) -> Result<Option<Position>, Error> {
    let (mut in_hand, mut is_evidence, mut may_be_trim) = (None, false, false);
    let mut log_relations = Vec::new();
    let mut asking = tokio::time::interval(ASKING_PERIOD);
    let mut heard = tokio::time::Instant::now();
    loop {
        while let Some(received) = incoming.next()? {
            let reached = match received {
                Received::Frame(Frame::Keepalive { sent_through, .. }) if in_hand.is_none() => {
                    Position::new(sent_through)
                }
                Received::Frame(Frame::Data { message, .. }) => match Message::parse(message)? {
                    Message::Begin { commit_lsn, committed_at, xid } => {
                        let at = Time::from_postgres_micros(committed_at);
                        in_hand = Some(CommitId { lsn: Lsn(commit_lsn), xid, at });
                        is_evidence = false;
                        may_be_trim = false;
                        Position::before(Lsn(commit_lsn))
                    }
                    Message::Commit { end_lsn, .. } => {
                        let end = Position::new(end_lsn);
                        // A trim of the ledger is stored as an event.
                        let is_stored = |it: &CommitId| !may_be_trim || overlap.expects(*it);
                        let commit = in_hand.take().filter(|it| is_evidence && is_stored(it));
                        if let Some(Err(parted_at)) = commit.map(|it| overlap.compare(it, end)) {
                            return Ok(Some(parted_at));
                        }
                        end
                    }
                    Message::Relation(Relation { oid, schema, name, .. }) => {
                        log_relations.retain(|known| *known != oid);
                        let [schema, name] =
                            [schema, name].map(|it| String::from_utf8_lossy(it).into_owned());
                        log_relations
                            .extend(ddl_log::is_table(&TableName { schema, name }).then_some(oid));
                        continue;
                    }
                    other => {
                        is_evidence |= makes_evidence(&other, &log_relations);
                        may_be_trim |= matches!(other, Message::Logical { prefix, .. } if prefix == TRIM_PREFIX.as_bytes());
                        continue;
                    }
                },
                _ => continue,
            };
            if overlap.is_passed_at(reached) {
                return Ok(overlap.finish().err());
            }
        }
        tokio::select! {
            biased;
            _ = asking.tick() => outgoing.status(Position::default(), true).await?,
            read = tokio::time::timeout_at(heard + silence_limit, incoming.fill()) => {
                read??;
                heard = tokio::time::Instant::now();
            }
        }
    }
}

/// Whether a transaction that holds this message is stored.
fn makes_evidence(message: &Message<'_>, log_relations: &[u32]) -> bool {
    match message {
        Message::Change(change) => !log_relations.contains(&change.relation()),
        Message::Truncate { relations } => relations.iter().any(|oid| !log_relations.contains(oid)),
        Message::Logical { transactional, prefix, .. } => {
            *transactional && *prefix == MARKER_PREFIX.as_bytes()
        }
        _ => false,
    }
}
