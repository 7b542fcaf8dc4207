//! How far one WAL history is known to be complete, and where it is not.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Lsn;
use super::record::{Class, Gap};
use super::verdict::Verdict;

/// Asked about commits in rising order, it takes time in proportion to the commits plus the gaps.
#[derive(Debug, Default)]
pub struct Coverage {
    pub complete_through: Lsn,
    gaps: BTreeMap<u64, Arc<Gap>>,
    /// The last commit asked about.
    at: Lsn,
    /// By start, the ids of the gaps that have not been held against a commit past it.
    ahead: BTreeSet<(Lsn, u64)>,
    over: BTreeMap<u64, Arc<Gap>>,
}

impl Coverage {
    /// Adds a gap, or replaces its open form with its closed one.
    pub fn note_gap(&mut self, gap: Gap) {
        let (from, id) = (gap.from_lsn, gap.id);
        if let Some(before) = self.gaps.insert(id, Arc::new(gap)) {
            self.ahead.remove(&(before.from_lsn, id));
            self.over.remove(&id);
        }
        self.ahead.insert((from, id));
    }

    pub fn gaps_over(&mut self, commit_lsn: Lsn) -> impl Iterator<Item = &Arc<Gap>> {
        if commit_lsn < self.at {
            self.ahead = self.gaps.values().map(|gap| (gap.from_lsn, gap.id)).collect();
        }
        self.at = commit_lsn;
        while let Some(&(_, id)) = self.ahead.first().filter(|(from, _)| *from < commit_lsn) {
            self.ahead.pop_first();
            self.over.insert(id, self.gaps[&id].clone());
        }
        self.over.retain(|_, gap| gap.covers(commit_lsn));
        self.over.values()
    }

    /// `worst` is the weightiest class among the transaction's findings.
    pub fn verdict(&mut self, commit_lsn: Lsn, worst: Option<Class>) -> Verdict {
        match worst {
            Some(Class::Violation) => Verdict::Violation,
            Some(Class::Gap) => Verdict::Unverifiable,
            _ if self.gaps_over(commit_lsn).next().is_some() => Verdict::Unverifiable,
            _ if commit_lsn > self.complete_through => Verdict::Pending,
            _ => Verdict::Clean,
        }
    }

    /// Forgets the gaps that no transaction still to come can fall into.
    pub fn forget_passed_gaps(&mut self) {
        let through = self.complete_through;
        self.gaps.retain(|_, gap| gap.to_lsn.is_none_or(|to| to >= through));
        self.ahead.retain(|(_, id)| self.gaps.contains_key(id));
        self.over.retain(|id, _| self.gaps.contains_key(id));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::tests::gap;

    #[test]
    fn the_gaps_over_a_commit_are_those_that_cover_it_in_any_order_of_asking() {
        let mut covered = 0;
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut coverage, mut all) = (Coverage::default(), BTreeMap::new());
            for _ in 0..60 {
                let lsn = random.u64(..40);
                if random.bool() {
                    let to = random.bool().then(|| lsn + random.u64(..5));
                    let gap = gap(random.u64(..8), lsn, to);
                    coverage.note_gap(gap.clone());
                    all.insert(gap.id, gap);
                    continue;
                }
                let expected: Vec<_> = all.values().filter(|gap| gap.covers(Lsn(lsn))).collect();
                let found: Vec<_> = coverage.gaps_over(Lsn(lsn)).map(|gap| &**gap).collect();
                assert_eq!(found, expected, "seed {seed}");
                covered += found.len();
            }
        }
        assert!(covered > 1000);
    }

    #[test]
    fn a_verdict_takes_the_first_rule_that_holds() {
        let mut coverage = Coverage { complete_through: Lsn(30), ..Coverage::default() };
        coverage.note_gap(gap(1, 10, Some(20)));
        for (lsn, worst, verdict) in [
            (10, Some(Class::Note), Verdict::Clean),
            (11, None, Verdict::Unverifiable),
            (20, Some(Class::Violation), Verdict::Violation),
            (21, Some(Class::Gap), Verdict::Unverifiable),
            (30, None, Verdict::Clean),
            (31, None, Verdict::Pending),
        ] {
            assert_eq!(coverage.verdict(Lsn(lsn), worst), verdict, "{lsn}");
        }
    }
}
