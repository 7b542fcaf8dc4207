//! Finds the actions that left no evidence, by comparing the ledger with what the stream brought.

use super::failure::Failure;
use super::goal::PastCommits;
use super::looker::Sighting;
use super::session::Session;
use crate::boundary::catalog::Look;
use crate::boundary::progress::LedgerMark;
use crate::evidence::Time;
use crate::evidence::record::{Event, Record};
use crate::postgres::{Database, LedgerRow};

/// A look whose actions will all have arrived, or never will, once the stream passes `end`.
pub struct Audit {
    pub look: Look,
    pub end: PastCommits,
}

impl Audit {
    pub fn of(sighting: &Sighting) -> Option<Self> {
        sighting
            .look
            .settled
            .then(|| Self { look: sighting.look.clone(), end: PastCommits::of(sighting) })
    }
}

pub fn mark(look: &Look) -> LedgerMark {
    LedgerMark { snapshot: Some(look.snapshot.clone()), at: look.at }
}

pub fn missing(LedgerRow { action, .. }: LedgerRow) -> Record {
    let id = action.get("action_id").cloned().flatten().unwrap_or_default();
    let detail = format!("action {id} is in the ledger, but none of its transaction was seen");
    let event = Event {
        at: Time::now(),
        code: Event::MISSING.into(),
        detail,
        action: Some(action),
        ..Event::default()
    };
    Record::Event(Box::new(event))
}

impl Session {
    pub fn ledger_is_in_doubt(&self) -> bool {
        self.watch.progress.ledger_in_doubt || self.watch.progress.gaps.all().next().is_some()
    }

    /// Moves the mark up to the audit's look, first reading the rows between if there is doubt.
    pub async fn audit_ledger(
        &mut self,
        database: &Database,
        Audit { look, .. }: Audit,
    ) -> Result<(), Failure> {
        if let Some(since) =
            self.watch.progress.ledger_mark.clone().filter(|_| self.ledger_is_in_doubt())
        {
            let mut after = 0;
            loop {
                self.flush().await?;
                let rows = match self
                    .or_stop(database.ledger_rows(&since, &look.snapshot, after))
                    .await
                {
                    Err(Failure::Postgres(error)) if !error.is_transient() => {
                        self.note(format!("cannot compare the ledger with the evidence: {error}; `pgwitness check` names the fix"));
                        return Ok(());
                    }
                    rows => rows?,
                };
                let Some(last) = rows.last() else { break };
                after = last.xid;
                self.next.ledger_rows = rows;
            }
        }
        let progress = &mut self.watch.progress;
        if progress
            .ledger_mark
            .as_ref()
            .is_none_or(|mark| mark.snapshot.as_ref() != Some(&look.snapshot))
        {
            progress.ledger_mark = Some(mark(&look));
            self.next.forget_xids_below = Some(look.oldest_running_xid);
        }
        progress.ledger_in_doubt = false;
        progress.gaps.forget_closed_through(look.wal_after);
        Ok(())
    }
}
