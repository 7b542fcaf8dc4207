//! Finds the actions that left no evidence, by comparing the ledger with what the stream brought.

use std::time::Instant;

use super::batch::Step;
use super::failure::Failure;
use super::goal::PastCommits;
use super::poller::LookResult;
use super::rivals::Rivals;
use super::session::Session;
use crate::boundary::catalog::Look;
use crate::evidence::conceal::Concealer;
use crate::pg::LOCK_NOT_AVAILABLE;
use crate::source::Database;

const CANNOT_COMPARE: &str = "cannot compare the ledger with the evidence";

/// A look whose actions will all have arrived, or never will, once the stream passes `end`.
pub struct Audit {
    pub look: Look,
    pub end: PastCommits,
    pub began: Instant,
}

impl Audit {
    pub fn of(result: &LookResult) -> Option<Self> {
        let look = &result.look;
        look.is_settled().then(|| Self {
            look: look.clone(),
            end: PastCommits::of(result),
            began: result.began,
        })
    }
}

impl Session {
    /// Moves the mark up to the audit's look, first reading the rows between if there is doubt.
    pub async fn audit_ledger(
        &mut self,
        database: &Database,
        Audit { look, began, .. }: Audit,
        concealer: &Concealer,
        rivals: &Rivals,
    ) -> Result<(), Failure> {
        if let Some(since) = self.tracker.ledger_to_compare().cloned() {
            let mut after = 0;
            loop {
                self.flush().await?;
                let rows = self.or_stop(database.ledger_rows(&since, &look.snapshot, after)).await;
                let rows = match rows {
                    Err(Failure::Postgres(error)) if !error.is_transient() => {
                        let advice = match error.code() {
                            Some(LOCK_NOT_AVAILABLE) => "it is tried again at each look",
                            _ => "`pgwitness check` names the fix",
                        };
                        self.note(format!("{CANNOT_COMPARE}: {error}; {advice}"));
                        return Ok(());
                    }
                    rows => rows?,
                };
                let Some((last, _)) = rows.last() else { break };
                after = *last;
                self.tracker.expect_actions(rows, concealer);
            }
        }
        self.tracker.ledger_compared(&look);
        self.links.stats.lock().health.note.take_if(|note| note.starts_with(CANNOT_COMPARE));
        if self.links.prompts.is_unanswered() {
            self.tracker.checkpoint();
            // An action may have committed on a second primary. A recording is of one server's traffic.
            let accounted =
                if self.links.store.is_some() { rivals.none_until(began) } else { Some(began) };
            self.flush_with(accounted.map(Step::Accounted)).await?;
        }
        Ok(())
    }
}
