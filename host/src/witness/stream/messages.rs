//! What a stream does with each message.

use super::Stream;
use crate::evidence::assemble::Inconsistent;
use crate::evidence::attribution::{Attribution, MARKER_PREFIX};
use crate::evidence::record::{Event, Record};
use crate::evidence::transaction::flag;
use crate::evidence::{Lsn, Time};
use crate::pgoutput::{self, Frame, Message};
use crate::postgres::replication::Received;
use crate::text;
use crate::witness::Until;
use crate::witness::failure::Failure;

/// A message sent this long after its commit is part of a backlog, or of a large transaction.
const BEHIND_MICROS: i64 = 100_000;
/// What Postgres 18 warns with when it skips a publication that does not exist.
const PUBLICATION_SKIPPED: &str = "55000";
const MAX_MARKER_BYTES_SHOWN: usize = 200;

impl Stream<'_> {
    pub(super) async fn receive(&mut self, received: Received<'_>) -> Result<(), Failure> {
        match received {
            Received::Frame(Frame::Data { sent_at, message }) => {
                match Message::parse(message)? {
                    Message::Change(change) => self.assembler.change(&change)?,
                    other => self.take_message(other).await?,
                }
                self.behind = sent_at.saturating_sub(self.committed_at) > BEHIND_MICROS;
            }
            Received::Frame(Frame::Keepalive { sent_through, reply_wanted }) => {
                if self.assembler.in_progress().is_none() {
                    self.advance(Lsn(sent_through));
                    self.behind &= Lsn(sent_through) < self.latest.look.wal_before;
                    self.between_transactions().await?;
                }
                if reply_wanted {
                    // A server that is shutting down waits until all that it sent is acknowledged.
                    self.flush().await?;
                    self.feedback.reply();
                }
            }
            Received::Notice(notice) if notice.code() == Some(PUBLICATION_SKIPPED) => {
                let at = self.assembler.in_progress().unwrap_or(self.position());
                self.session.watch.publication_skipped(at);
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
            Message::Begin { commit_lsn, committed_at, xid } => {
                self.committed_at = committed_at;
                return self
                    .begin(Lsn(commit_lsn), Time::from_postgres_micros(committed_at), xid)
                    .await;
            }
            Message::Commit { commit_lsn, end_lsn } => {
                return self.commit(Lsn(commit_lsn), Lsn(end_lsn)).await;
            }
            Message::Relation(relation) => return self.relation(&relation).await,
            Message::Logical { transactional: false, lsn, prefix, content } => {
                return self.lone_message(Lsn(lsn), prefix, content).await;
            }
            Message::Logical { prefix, content, .. } => self.assembler.message(prefix, content)?,
            Message::Change(change) => self.assembler.change(&change)?,
            Message::Truncate { relations } => self.assembler.truncate(&relations)?,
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

    async fn begin(
        &mut self,
        commit_lsn: Lsn,
        committed_at: Time,
        xid: u32,
    ) -> Result<(), Failure> {
        if commit_lsn < self.position() {
            return Err(
                Inconsistent("a transaction arrives from before the position asked for").into()
            );
        }
        if matches!(self.session.plan.until, Some(Until::Lsn(goal)) if commit_lsn > goal) {
            self.require_no_transaction()?;
            self.advance(commit_lsn);
            self.between_transactions().await?;
            self.done = true;
            return Ok(());
        }
        Ok(self.assembler.begin(commit_lsn, committed_at, xid)?)
    }

    async fn commit(&mut self, commit_lsn: Lsn, end_lsn: Lsn) -> Result<(), Failure> {
        let tx = self.assembler.commit(commit_lsn)?;
        if tx.as_ref().is_some_and(|tx| tx.class == Attribution::ForgedMarker) {
            // Its ledger row may have been hidden rather than never written.
            self.look_past(commit_lsn).await?;
        }
        // Nothing waits from here until the transaction and its position are both in the batch.
        let reshaped = !self.new_shapes.is_empty();
        for (table, shape) in self.new_shapes.drain(..) {
            self.session.watch.note_shape(table, shape);
        }
        self.advance(end_lsn);
        if let Some(tx) = tx {
            if tx.class != Attribution::Unattributed {
                self.session.next.accounted_xids.push(widen(tx.xid, self.latest.look.next_xid));
            }
            self.session.plan.transactions_left =
                self.session.plan.transactions_left.map(|left| left.saturating_sub(1));
            let weight = tx.weight();
            self.session.watch.admit(tx);
            self.gathered(weight).await?;
        }
        if reshaped {
            self.flush().await?;
        }
        self.between_transactions().await
    }

    async fn relation(&mut self, message: &pgoutput::Relation<'_>) -> Result<(), Failure> {
        let commit_lsn = self
            .assembler
            .in_progress()
            .ok_or(Inconsistent("a table is described outside a transaction"))?;
        let relation = self.assembler.describe(message)?;
        if self.session.watch.needs_look(&relation) {
            self.look_past(commit_lsn).await?;
        }
        let watch = &mut self.session.watch;
        let name = relation.name.to_string();
        let (shape, changed) = watch.shape(&relation);
        if changed || self.new_shapes.iter().any(|(table, _)| *table == name) {
            self.assembler.flag_about(flag::RELATION_CHANGED, &name)?;
            self.new_shapes.push((name, shape));
        }
        let gathered = watch.records.len();
        watch.check_relation(&relation, commit_lsn);
        let (treatment, opened_gap) = (watch.treatment(&relation), watch.records.len() > gathered);
        self.assembler.prepare(relation, treatment);
        if opened_gap { self.flush().await } else { Ok(()) }
    }

    async fn lone_message(
        &mut self,
        lsn: Lsn,
        prefix: &[u8],
        content: &[u8],
    ) -> Result<(), Failure> {
        self.require_no_transaction()?;
        let is_new = lsn > self.position();
        self.advance(lsn);
        if is_new && prefix == MARKER_PREFIX.as_bytes() {
            let content = self
                .database
                .charset()
                .decode_lossy(&content[..content.len().min(4 * MAX_MARKER_BYTES_SHOWN)]);
            let named = text::shortened(&content, MAX_MARKER_BYTES_SHOWN);
            let detail = format!(
                "a marker naming action {named} was emitted outside any transaction, which begin_action never does"
            );
            let event = Event {
                at: Time::now(),
                code: Event::FORGED_MARKER_NONTX.into(),
                detail,
                lsn: Some(lsn),
                ..Event::default()
            };
            self.session.watch.records.push(Record::Event(Box::new(event)));
            self.flush().await?;
        }
        self.between_transactions().await
    }
}

/// The 64-bit xid with these low bits that is nearest to `near`.
fn widen(xid: u32, near: u64) -> u64 {
    near.saturating_add_signed(xid.wrapping_sub(near as u32).cast_signed().into())
}

#[cfg(test)]
mod tests {
    use super::widen;

    #[test]
    fn an_xid_is_widened_across_the_epoch_boundary() {
        assert_eq!(widen(u32::MAX, (1 << 32) + 5), u64::from(u32::MAX));
        assert_eq!(widen(3, u64::from(u32::MAX)), (1 << 32) + 3);
    }
}
