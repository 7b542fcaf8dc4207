//! Follows a store as it grows, giving each group once, when it first fits.
//!
//! A verdict changes after its transaction is stored: from `pending` at the next look, and from
//! `clean` if the server loses the commit. So a follower must come back to what it has passed.

use std::collections::BTreeSet;

use super::error::Result;
use super::filter::Filter;
use super::group::Group;
use super::handle::Store;
use super::scan::Scan;
use crate::evidence::record::{Class, Gap};
use crate::evidence::verdict::Verdict;

#[derive(Default)]
pub struct Follower {
    /// Nothing up to this record is pending.
    settled: u64,
    /// The groups past that which were given.
    given: BTreeSet<u64>,
    /// The newest gap as of the last round, and as of this one.
    known_gap: u64,
    newest_gap: u64,
}

impl Follower {
    /// One that wants nothing up to record `n`.
    pub fn after(store: &Store, n: u64) -> Result<Self> {
        let known_gap = if n == 0 { 0 } else { store.view()?.cursor()?.gaps_opened() };
        Ok(Self { settled: n, known_gap, newest_gap: known_gap, ..Self::default() })
    }

    /// Starts a round: the record that its scan is to begin after.
    pub fn resume_after(&mut self, store: &Store, filter: &Filter) -> Result<u64> {
        if filter.verdict != Some(Verdict::Unverifiable) {
            return Ok(self.settled);
        }
        let gaps = store.view()?.gaps(self.known_gap, usize::MAX)?;
        self.newest_gap = gaps.last().map_or(self.known_gap, |it| it.gap.id);
        let lost = gaps.iter().any(|it| it.gap.code == Gap::COMMITS_LOST);
        Ok(if lost { 0 } else { self.settled })
    }

    pub fn is_new(&mut self, group: &Group, scan: &Scan<'_>) -> bool {
        let n = group.first.n;
        if n > self.settled {
            let may_come_again = scan.first_undecided.is_some();
            return if may_come_again { self.given.insert(n) } else { !self.given.contains(&n) };
        }
        // It was passed over unless something older made it fit.
        let had_gap_finding = group.worst().is_some_and(|class| class > Class::Note);
        !had_gap_finding && group.gaps.iter().all(|gap| gap.id > self.known_gap)
    }

    pub fn end_round(&mut self, scan: &Scan<'_>) {
        let settled = scan.first_undecided.map_or(scan.head.n, |first| first - 1);
        self.settled = self.settled.max(settled);
        self.given = self.given.split_off(&(self.settled + 1));
        self.known_gap = self.newest_gap;
    }
}
