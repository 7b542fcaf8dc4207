//! What a stream does with each message.

use super::state::Stream;
use crate::boundary::ddl_log;
use crate::boundary::tracker::Inquiry;
use crate::evidence::assemble::Inconsistent;
use crate::evidence::attribution::{Attribution, MARKER_PREFIX};
use crate::evidence::transaction::{Transaction, flag};
use crate::evidence::{Lsn, Position, Time};
use crate::pgoutput::{self, Frame, Message};
use crate::source::incoming::Received;
use crate::text;
use crate::witness::failure::Failure;
use crate::witness::goal::Until;

/// A message sent this long after its commit is part of a backlog, or of a large transaction.
const BEHIND_MICROS: i64 = 100_000;
const MAX_MARKER_BYTES_SHOWN: usize = 200;

impl Stream<'_> {
    pub(super) async fn receive(&mut self, received: Received<'_>) -> Result<(), Failure> {
        match received {
            Received::Frame(Frame::Data { sent_at, message }) => {
                self.take_message(Message::parse(message)?).await?;
                self.behind = sent_at.saturating_sub(self.committed_at) > BEHIND_MICROS;
            }
            Received::Frame(Frame::Keepalive { sent_through, reply_wanted }) => {
                if self.assembler.in_progress().is_none() {
                    let sent_through = Position::new(sent_through);
                    self.session.tracker.pass(sent_through);
                    self.behind &= sent_through < self.latest.look.wal_before;
                    self.between_transactions().await?;
                }
                if reply_wanted {
                    // A server that is shutting down waits until all that it sent is acknowledged.
                    self.flush().await?;
                    self.feedback.reply();
                }
            }
            Received::PublicationSkipped => {
                self.session.tracker.publication_skipped();
                self.flush().await?;
            }
            Received::Notice(notice) => {
                tracing::warn!("{}: the server warns: {notice}", self.session.id())
            }
        }
        Ok(())
    }

    async fn take_message(&mut self, message: Message<'_>) -> Result<(), Failure> {
        match message {
            Message::Change(change) if self.log_relations.contains(&change.relation()) => {
                self.take_log_change(&change);
            }
            Message::Change(change) => self.assembler.change(&change)?,
            Message::Begin { commit_lsn, committed_at, xid } => {
                self.committed_at = committed_at;
                self.begin(Lsn(commit_lsn), Time::from_postgres_micros(committed_at), xid).await?;
            }
            Message::Commit { commit_lsn, end_lsn } => {
                self.commit(Lsn(commit_lsn), Position::new(end_lsn)).await?;
            }
            // Boxed, since it is rare and would make the future of every message large.
            Message::Relation(relation) => Box::pin(self.relation(&relation)).await?,
            Message::Logical { transactional: false, lsn, prefix, content } => {
                self.lone_message(Position::new(lsn), prefix, content).await?;
            }
            Message::Logical { prefix, content, .. } => {
                if prefix == ddl_log::FAILURE_PREFIX.as_bytes() {
                    self.session.tracker.log_failed();
                }
                self.assembler.message(prefix, content)?;
            }
            Message::Truncate { mut relations } => {
                relations.retain(|oid| !self.log_relations.contains(oid));
                self.session.tracker.note_truncated(&relations);
                self.assembler.truncate(&relations)?;
            }
            Message::Origin { name } => self.assembler.origin(name)?,
            Message::Type { oid, name } => self.assembler.name_type(oid, name),
            Message::StreamAbort => self.require_no_transaction()?,
        }
        Ok(())
    }

    fn require_no_transaction(&self) -> Result<(), Inconsistent> {
        match self.assembler.in_progress() {
            Some(_) => {
                Err(Inconsistent("a message that belongs between transactions arrives inside one"))
            }
            None => Ok(()),
        }
    }

    fn revise_policies(&mut self) {
        let Some(revision) = self.session.tracker.revise() else { return };
        self.assembler.set_markers_sensitive(revision.markers_are_sensitive);
        for (oid, policy) in revision.policies {
            self.assembler.revise(oid, policy);
        }
    }

    async fn begin(&mut self, commit_lsn: Lsn, at: Time, xid: u32) -> Result<(), Failure> {
        if self.position().is_past(commit_lsn) {
            return Err(
                Inconsistent("a transaction arrives from before the position asked for").into()
            );
        }
        if matches!(self.session.assignment.until, Some(Until::Lsn(goal)) if commit_lsn > goal) {
            self.require_no_transaction()?;
            self.session.tracker.pass(Position::before(commit_lsn));
            self.between_transactions().await?;
            self.done = true;
            return Ok(());
        }
        if let Some(keyed) = &self.session.key_on_file {
            self.assembler.use_key(keyed);
        }
        self.assembler.begin(commit_lsn, at, xid)?;
        self.session.tracker.begin(commit_lsn, at, xid);
        self.revise_policies();
        Ok(())
    }

    async fn commit(&mut self, commit_lsn: Lsn, end: Position) -> Result<(), Failure> {
        let trimmed_through = self.assembler.trimmed_through();
        if let Some(failure) = self.assembler.take_failure() {
            return Err(Failure::Fatal(failure.into()));
        }
        let tx = self.assembler.commit(commit_lsn)?;
        if let Some(xid) = tx.as_ref().map(|tx| self.session.tracker.widen(tx.xid)) {
            self.session.snapshots.note_streamed(xid, &self.latest.look);
        }
        if let Some((tx, through)) = tx.as_ref().zip(trimmed_through)
            && Box::pin(self.is_trim(tx, through)).await?
        {
            self.session.tracker.commit_trim(tx, through, end);
            self.gathered(0).await?;
            return self.between_transactions().await;
        }
        let look = &self.latest.look;
        let is_looked_past = look.is_settled() && look.wal_before.is_past(commit_lsn)
            || self.waited_to_settle.is_past(commit_lsn);
        if !is_looked_past && tx.as_ref().is_some_and(|tx| tx.class == Attribution::ForgedMarker) {
            // Its ledger row may have been hidden rather than never written.
            Box::pin(self.look_until(|_, look| look.is_settled())).await?;
        }
        let weight = tx.as_ref().map(|tx| tx.weight());
        self.session.tracker.commit(tx, end);
        if let Some(weight) = weight {
            let left = &mut self.session.assignment.transactions_left;
            *left = left.map(|left| left.saturating_sub(1));
            self.gathered(weight).await?;
        } else if self.session.tracker.has_items() {
            self.gathered(0).await?;
        }
        let additions = self.session.tracker.take_additions();
        if !additions.is_empty() {
            Box::pin(self.adopt_additions(&additions)).await?;
        }
        self.between_transactions().await
    }

    /// Anyone can emit a trim's message, so it counts only if no older row was spared.
    async fn is_trim(&self, tx: &Transaction, through: u64) -> Result<bool, Failure> {
        let Some(xid) = self.session.tracker.possible_trim(tx, through) else { return Ok(false) };
        match self.session.or_stop(self.database.was_trimmed(xid, tx.total, through)).await {
            Err(Failure::Postgres(error)) if !error.is_transient() => Ok(false),
            answer => answer,
        }
    }

    async fn relation(&mut self, message: &pgoutput::Relation<'_>) -> Result<(), Failure> {
        let commit_lsn = (self.assembler.in_progress())
            .ok_or(Inconsistent("a table is described outside a transaction"))?;
        let relation = self.assembler.describe(message)?;
        self.log_relations.retain(|oid| *oid != relation.oid);
        if ddl_log::is_table(&relation.name) {
            self.log_relations.push(relation.oid);
            return Ok(());
        }
        let inquiry = self.session.tracker.inquiry(&relation);
        let answer = match inquiry {
            Inquiry::Columns { xid } => {
                self.session.or_stop(self.database.column_versions(relation.oid, xid)).await?
            }
            _ => None,
        };
        let tracker = &self.session.tracker;
        let is_answered = inquiry == Inquiry::Nothing
            || answer.as_ref().is_some_and(|now| tracker.is_as_last_seen(relation.oid, now));
        if !is_answered && !self.waited_to_settle.is_past(commit_lsn) {
            self.look_until(|tracker, _| tracker.has_looked_past()).await?;
        }
        let tracker = &mut self.session.tracker;
        if tracker.is_reshaped(&relation) {
            self.assembler.flag_about(flag::RELATION_CHANGED, &relation.name.to_string())?;
        }
        let policy = tracker.describe(relation.clone(), answer.as_ref());
        self.assembler.prepare(&relation, policy);
        // What it taught of sensitive columns counts for the other tables of this transaction too.
        self.revise_policies();
        Ok(())
    }

    async fn lone_message(
        &mut self,
        end: Position,
        prefix: &[u8],
        content: &[u8],
    ) -> Result<(), Failure> {
        self.require_no_transaction()?;
        if prefix == MARKER_PREFIX.as_bytes() {
            self.revise_policies();
            let kept = self.assembler.marker_content(content);
            let start =
                String::from_utf8_lossy(&kept[..kept.len().min(4 * MAX_MARKER_BYTES_SHOWN)]);
            self.session.tracker.lone_marker(end, &text::shortened(&start, MAX_MARKER_BYTES_SHOWN));
            self.flush().await?;
        }
        self.session.tracker.pass(end);
        self.between_transactions().await
    }
}
