//! Derives each verdict again from the findings, gaps and checkpoints, and compares it with the one
//! that was stated. A gap can come long after a transaction that it covers, so those without a
//! deciding finding are remembered until their history ends, at 24 bytes each.

use super::fault::Fault;
use crate::evidence::Lsn;
use crate::evidence::coverage::Coverage;
use crate::evidence::record::{Class, Record};
use crate::evidence::verdict::Verdict;

#[derive(Default)]
pub struct Outcome {
    pub confirmed: u64,
    pub first_wrong: Option<Fault>,
    /// The records say `pending`, and later ones might have settled it as stated.
    pub unconfirmed: u64,
    pub first_unconfirmed: Option<Fault>,
    /// Stated as `pending`, as it was when it was stored.
    pub outdated: u64,
    pub first_outdated: Option<Fault>,
}

struct Stated {
    n: u64,
    commit_lsn: Lsn,
    verdict: Verdict,
    worst: Option<Class>,
    /// No gap before it in the chain covered it.
    was_pending: bool,
    /// Nothing but findings has followed it, so more of them may have been cut off.
    is_last: bool,
}

#[derive(Default)]
pub struct Verdicts {
    /// `None` before the first boundary. Pruning may have kept gaps from before that.
    history: Option<u32>,
    coverage: Coverage,
    stated: Vec<Stated>,
    outcome: Outcome,
    has_stated_any: bool,
    first_unstated: Option<u64>,
}

impl Verdicts {
    pub fn add(&mut self, n: u64, record: &Record, verdict: Option<Verdict>) {
        if let Some(last) = self.stated.last_mut().filter(|last| last.is_last) {
            if record.belongs_to_transaction() {
                last.worst = last.worst.max(record.concern().map(|concern| concern.class));
                return;
            }
            last.is_last = false;
        }
        match (record, verdict) {
            (Record::Transaction(tx), Some(verdict)) => {
                let commit_lsn = tx.commit_lsn;
                let was_pending = self.coverage.gaps_over(commit_lsn).next().is_none();
                let stated =
                    Stated { n, commit_lsn, verdict, worst: None, was_pending, is_last: true };
                self.stated.push(stated);
                self.has_stated_any = true;
            }
            (Record::Transaction(_), None) => self.first_unstated = self.first_unstated.or(Some(n)),
            (Record::Gap(gap), _) => self.coverage.note_gap((**gap).clone()),
            (Record::Checkpoint(checkpoint), _) => {
                let through = &mut self.coverage.complete_through;
                *through = checkpoint.complete_through.max(*through);
            }
            (Record::Boundary(boundary), _) => {
                if self.history.is_some_and(|history| history != boundary.history) {
                    // What it had not checkpointed, the gap that ended it covers.
                    self.coverage.complete_through = Lsn(u64::MAX);
                    self.end_history();
                }
                self.history = Some(boundary.history);
            }
            _ => {}
        }
    }

    fn end_history(&mut self) {
        let mut coverage = std::mem::take(&mut self.coverage);
        let outcome = &mut self.outcome;
        for stated in self.stated.drain(..) {
            let derived = coverage.verdict(stated.commit_lsn, stated.worst);
            let may_have_settled = match stated.verdict {
                Verdict::Violation => stated.is_last,
                _ => derived == Verdict::Pending,
            };
            let was_pending = stated.was_pending && stated.worst <= Some(Class::Note);
            let first = if derived == stated.verdict {
                outcome.confirmed += 1;
                continue;
            } else if may_have_settled {
                outcome.unconfirmed += 1;
                &mut outcome.first_unconfirmed
            } else if stated.verdict == Verdict::Pending && was_pending {
                outcome.outdated += 1;
                &mut outcome.first_outdated
            } else {
                &mut outcome.first_wrong
            };
            first.get_or_insert_with(|| {
                let problem = format!(
                    "has the verdict {}, but its findings, gaps and checkpoints give {derived}",
                    stated.verdict
                );
                Fault::new(stated.n, problem)
            });
        }
    }

    pub fn finish(mut self) -> Outcome {
        self.end_history();
        // An export with none at all states nothing, and so nothing false.
        if let Some(n) = self.first_unstated.filter(|_| self.has_stated_any) {
            self.outcome.first_wrong.get_or_insert(Fault::new(n, "has lost its verdict"));
        }
        self.outcome
    }
}
