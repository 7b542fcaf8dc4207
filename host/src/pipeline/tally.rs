//! Counts the verdicts and findings of a replay.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::Serialize;

use crate::evidence::Lsn;
use crate::evidence::coverage::Coverage;
use crate::evidence::record::{Class, Gap, Record};
use crate::evidence::verdict::Verdict;

#[derive(Default, Serialize)]
pub struct Tally {
    pub verdicts: BTreeMap<Verdict, u64>,
    pub findings: BTreeMap<String, BTreeMap<Class, u64>>,
    pub gaps: BTreeSet<u64>,
    pub halts: u64,
    pub events: u64,
    /// The weightiest class among the findings, gaps, halts and events.
    pub worst: Option<Class>,
    #[serde(skip)]
    pub changes: u64,
    #[serde(skip)]
    coverage: Coverage,
    #[serde(skip)]
    history: u32,
    /// Transactions that a later gap could still cover: those since the last checkpoint.
    #[serde(skip)]
    undecided: VecDeque<(Lsn, Option<Class>)>,
    /// The latest that were counted as clean, which a server can yet turn out to have lost.
    #[serde(skip)]
    clean: VecDeque<Lsn>,
}

/// Bounds a replay's memory. A failover loses far fewer.
const MAX_CLEAN_REMEMBERED: usize = 1 << 18;

impl Tally {
    pub fn add(&mut self, record: &Record, findings: &[Record]) {
        let mut worst = None;
        for concern in findings.iter().filter_map(Record::concern) {
            let by_class =
                self.findings.entry(concern.plugin.unwrap_or_default().to_owned()).or_default();
            *by_class.entry(concern.class).or_default() += 1;
            worst = worst.max(Some(concern.class));
        }
        let own = record.concern().map(|concern| concern.class);
        self.worst = self.worst.max(worst).max(own);
        match record {
            Record::Transaction(tx) => {
                self.changes = self.changes.saturating_add(tx.total);
                self.undecided.push_back((tx.commit_lsn, worst));
            }
            Record::Gap(gap) => {
                self.gaps.insert(gap.id);
                self.coverage.note_gap((**gap).clone());
                if gap.code == Gap::COMMITS_LOST {
                    self.withdraw_after(gap.from_lsn);
                }
            }
            Record::Checkpoint(checkpoint) => {
                self.coverage.complete_through =
                    self.coverage.complete_through.max(checkpoint.complete_through);
                self.decide_through(checkpoint.complete_through);
                self.coverage.forget_passed_gaps();
            }
            Record::Boundary(boundary) if boundary.history != self.history => {
                self.decide_through(Lsn(u64::MAX));
                self.history = boundary.history;
                self.coverage = Coverage::default();
                self.clean.clear();
            }
            Record::Halt(_) => self.halts += 1,
            Record::Event(_) => self.events += u64::from(own.is_some()),
            _ => {}
        }
    }

    fn decide_through(&mut self, lsn: Lsn) {
        while let Some((commit_lsn, worst)) =
            self.undecided.pop_front_if(|(commit_lsn, _)| *commit_lsn <= lsn)
        {
            let verdict = self.coverage.verdict(commit_lsn, worst);
            *self.verdicts.entry(verdict).or_default() += 1;
            if verdict == Verdict::Clean {
                if self.clean.len() == MAX_CLEAN_REMEMBERED {
                    self.clean.pop_front();
                }
                self.clean.push_back(commit_lsn);
            }
        }
    }

    fn withdraw_after(&mut self, lsn: Lsn) {
        while self.clean.pop_back_if(|commit_lsn| *commit_lsn > lsn).is_some() {
            *self.verdicts.entry(Verdict::Clean).or_default() -= 1;
            *self.verdicts.entry(Verdict::Unverifiable).or_default() += 1;
        }
    }

    /// Decides the transactions that no checkpoint covered. Typed ones need none.
    pub fn finish(&mut self, provenance: &super::replay::Provenance) {
        if provenance.typed {
            self.coverage.complete_through = Lsn(u64::MAX);
        }
        self.decide_through(Lsn(u64::MAX));
    }
}
