//! A transaction's verdict, which is derived when read: a later gap can change it.

use std::collections::BTreeMap;

use super::Lsn;
use super::record::{Class, Gap, Record};

super::words!(Verdict {
    Clean = "clean",
    Pending = "pending",
    Unverifiable = "unverifiable",
    Violation = "violation",
});

/// The weightiest class among findings.
pub fn worst<'a>(findings: impl IntoIterator<Item = &'a Record>) -> Option<Class> {
    findings.into_iter().filter_map(Record::concern).map(|concern| concern.class).max()
}

/// How far one WAL history is known to be complete, and where it is not.
#[derive(Debug, Default)]
pub struct Coverage {
    pub complete_through: Lsn,
    gaps: BTreeMap<u64, Gap>,
}

impl Coverage {
    /// Adds a gap, or replaces its open form with its closed one.
    pub fn note_gap(&mut self, gap: Gap) {
        self.gaps.insert(gap.id, gap);
    }

    pub fn gaps_over(&self, commit_lsn: Lsn) -> impl Iterator<Item = &Gap> {
        self.gaps.values().filter(move |gap| gap.covers(commit_lsn))
    }

    /// `worst` is the weightiest class among the transaction's findings.
    pub fn verdict(&self, commit_lsn: Lsn, worst: Option<Class>) -> Verdict {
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
    }
}
