//! What a stream does between transactions, and how it ends.

use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::state::Stream;
use crate::evidence::Position;
use crate::witness::failure::Failure;
use crate::witness::goal::Until;
use crate::witness::ledger_audit::Audit;

/// How long a stop waits on the server, for a last look and again for its goodbye.
pub const CLOSING_PATIENCE: Duration = Duration::from_secs(2);

impl Stream<'_> {
    fn has_reached_goal(&self) -> bool {
        let position = self.position();
        self.session.assignment.transactions_left == Some(0)
            || match self.session.assignment.until {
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

    pub(super) async fn between_transactions(&mut self) -> Result<(), Failure> {
        if self.assembler.in_progress().is_some() || self.done {
            return Ok(());
        }
        if !self.finishing && self.has_reached_goal() {
            Box::pin(self.finish()).await?;
        }
        if std::mem::take(&mut self.config_is_due) {
            Box::pin(self.adopt_config()).await?;
        }
        if std::mem::take(&mut self.mirrors_are_due) {
            Box::pin(self.keep_mirrors()).await?;
        }
        let position = self.position();
        if let Some(audit) = self.audit.take_if(|audit| audit.end.position <= position) {
            let concealer = self.assembler.concealer();
            Box::pin(self.session.audit_ledger(&self.database, audit, concealer, &self.rivals))
                .await?;
            self.done = self.finishing;
            self.flush_progress().await?;
        }
        if self.finishing {
            let may_read_on = self.session.assignment.transactions_left.is_none();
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
    pub(super) async fn last_look(&mut self) -> Result<(), Failure> {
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
