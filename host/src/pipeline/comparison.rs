//! What a change of policy adds to the findings of a replay, and takes from them.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::replay::Provenance;
use crate::evidence::Lsn;
use crate::evidence::coverage::Coverage;
use crate::evidence::encode;
use crate::evidence::record::{Class, Record};
use crate::evidence::verdict::{self, Verdict};
use crate::plugin::directory::BASELINE;

/// The findings on one record that only one side has.
#[derive(Default)]
pub struct Difference {
    pub added: Vec<Record>,
    pub removed: Vec<Record>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "verdict")]
pub struct VerdictChange {
    pub commit_lsn: Lsn,
    pub action_id: Option<String>,
    pub baseline: Verdict,
    pub verdict: Verdict,
}

/// A transaction whose weightiest finding differs. A later gap can still make its verdicts the same.
struct Differing {
    history: u32,
    commit_lsn: Lsn,
    action_id: Option<String>,
    worst: [Option<Class>; 2],
}

#[derive(Default)]
pub struct Comparison {
    history: u32,
    coverage: BTreeMap<u32, Coverage>,
    differing: Vec<Differing>,
    pub transactions: u64,
    pub added: u64,
    pub removed: u64,
    /// The weightiest class among those added.
    pub worst_added: Option<Class>,
}

impl Comparison {
    /// `findings` are of both sides, whose plugins ran in one pipeline.
    pub fn add(&mut self, record: &Record, findings: &[Record]) -> Difference {
        let (mut before, mut now) = (Vec::new(), Vec::new());
        for finding in findings {
            let Record::Finding(mut finding) = finding.clone() else { continue };
            match finding.plugin.strip_prefix(BASELINE) {
                Some(own_name) => {
                    finding.plugin = own_name.into();
                    before.push(Record::Finding(finding));
                }
                None => now.push(Record::Finding(finding)),
            }
        }
        self.note(record, [&before, &now].map(verdict::worst));
        let difference =
            Difference { added: without(&now, &before), removed: without(&before, &now) };
        self.added += difference.added.len() as u64;
        self.removed += difference.removed.len() as u64;
        self.worst_added = self.worst_added.max(verdict::worst(&difference.added));
        difference
    }

    fn note(&mut self, record: &Record, worst: [Option<Class>; 2]) {
        let coverage = self.coverage.entry(self.history).or_default();
        match record {
            Record::Transaction(tx) => {
                self.transactions += 1;
                if worst[0] != worst[1] {
                    let action_id = tx.action_field("action_id").map(Into::into);
                    let (history, commit_lsn) = (self.history, tx.commit_lsn);
                    self.differing.push(Differing { history, commit_lsn, action_id, worst });
                }
            }
            Record::Gap(gap) => coverage.note_gap((**gap).clone()),
            Record::Checkpoint(it) => {
                coverage.complete_through = coverage.complete_through.max(it.complete_through)
            }
            Record::Boundary(boundary) => self.history = boundary.history,
            _ => {}
        }
    }

    pub fn verdict_changes(&mut self, provenance: &Provenance) -> Vec<VerdictChange> {
        let mut changes = Vec::new();
        for Differing { history, commit_lsn, action_id, worst } in self.differing.drain(..) {
            let coverage = self.coverage.entry(history).or_default();
            // What an earlier history had not checkpointed, the gap that ended it covers.
            if provenance.typed || history != self.history {
                coverage.complete_through = Lsn(u64::MAX);
            }
            let [baseline, verdict] = worst.map(|worst| coverage.verdict(commit_lsn, worst));
            if baseline != verdict {
                changes.push(VerdictChange { commit_lsn, action_id, baseline, verdict });
            }
        }
        changes
    }
}

/// Each of `others` cancels one finding that reads the same.
fn without(findings: &[Record], others: &[Record]) -> Vec<Record> {
    let mut counts = HashMap::<_, u32>::new();
    for other in others {
        *counts.entry(encode::to_string(other)).or_default() += 1;
    }
    let is_left = |finding: &&Record| {
        let count = counts.get_mut(&encode::to_string(finding)).filter(|count| **count > 0);
        count.map(|count| *count -= 1).is_none()
    };
    findings.iter().filter(is_left).cloned().collect()
}
