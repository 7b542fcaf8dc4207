//! Tells a follower when a verdict that it was given no longer holds.

use std::collections::VecDeque;

use serde::Serialize;

use super::group::Group;
use super::scan::Scan;
use crate::evidence::Lsn;
use crate::evidence::record::Class;
use crate::evidence::verdict::Verdict;

/// Besides those that are pending. Only a gap moves a settled verdict, and it reaches back over
/// far fewer.
const MAX_REMEMBERED: usize = 100_000;

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename = "verdict")]
pub struct Revision {
    /// Of the transaction.
    pub n: u64,
    pub commit_lsn: Lsn,
    pub verdict: Verdict,
    #[serde(skip)]
    history: u32,
}

#[derive(Default)]
pub struct Revisions {
    given: VecDeque<Revision>,
    gap_moves: usize,
    pub first_pending: Option<u64>,
}

impl Revisions {
    pub fn note_given(&mut self, group: &Group) {
        let Some((tx, verdict)) = group.transaction().zip(group.verdict) else { return };
        if group.worst() > Some(Class::Note) {
            return;
        }
        let (n, history) = (group.first.n, group.history);
        self.given.push_back(Revision { n, commit_lsn: tx.commit_lsn, verdict, history });
        self.first_pending = self.first_pending.or(Some(n).filter(|_| verdict == Verdict::Pending));
        while self.given.len() > MAX_REMEMBERED && self.given[0].verdict != Verdict::Pending {
            self.given.pop_front();
        }
    }

    /// The verdicts that differ as of a new scan.
    pub fn as_of(&mut self, scan: &mut Scan<'_>) -> Vec<Revision> {
        let gap_moves = scan.judge.gap_moves;
        let has_moved = std::mem::replace(&mut self.gap_moves, gap_moves) != gap_moves;
        let mut revised = Vec::new();
        for given in self.given.iter_mut().filter(|it| has_moved || it.verdict == Verdict::Pending)
        {
            let verdict = scan.judge.verdict(given.history, given.commit_lsn);
            if std::mem::replace(&mut given.verdict, verdict) != verdict {
                revised.push(*given);
            }
        }
        let first_pending = self.given.iter().find(|it| it.verdict == Verdict::Pending);
        self.first_pending = first_pending.map(|it| it.n);
        revised
    }
}
