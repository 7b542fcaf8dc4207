//! A record with its findings, and the verdict that the store's tables give it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::block::Entry;
use super::error::Result;
use super::values::StoredGap;
use super::view::View;
use crate::evidence::Lsn;
use crate::evidence::coverage::Coverage;
use crate::evidence::record::{Class, Gap};
use crate::evidence::transaction::Transaction;
use crate::evidence::verdict::{self, Verdict};

/// A record and, if it is a transaction, its findings and verdict.
pub struct Group {
    pub first: Entry,
    pub findings: Vec<Entry>,
    pub verdict: Option<Verdict>,
    /// The gaps that cover the transaction.
    pub gaps: Vec<Arc<Gap>>,
    pub(super) history: u32,
}

impl Group {
    /// Without verdicts yet.
    pub(super) fn all_in(entries: impl IntoIterator<Item = Entry>) -> impl Iterator<Item = Self> {
        let mut entries = entries.into_iter().peekable();
        std::iter::from_fn(move || {
            let first = entries.next()?;
            let next_finding = || entries.next_if(|next| next.record.belongs_to_transaction());
            let findings = std::iter::from_fn(next_finding).collect();
            Some(Self { first, findings, verdict: None, gaps: Vec::new(), history: 0 })
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        std::iter::once(&self.first).chain(&self.findings)
    }

    pub fn last_n(&self) -> u64 {
        self.findings.last().unwrap_or(&self.first).n
    }

    pub fn transaction(&self) -> Option<&Transaction> {
        self.first.record.transaction()
    }

    /// The weightiest class among its findings.
    pub fn worst(&self) -> Option<Class> {
        verdict::worst(self.findings.iter().map(|entry| &entry.record))
    }

    /// The first record's line, with the verdict that an export adds to a transaction.
    pub fn exported_line(&self) -> String {
        with_verdict(self.first.line(), self.verdict)
    }

    /// It has `changes_omitted`, and does not match its hash.
    pub fn exported_line_without_changes(&self) -> String {
        with_verdict(self.first.line_without_changes(), self.verdict)
    }
}

pub(super) fn with_verdict(mut line: String, verdict: Option<Verdict>) -> String {
    if let Some(verdict) = verdict {
        line.pop();
        line.extend([r#","verdict":""#, verdict.into_str(), r#""}"#]);
    }
    line
}

/// What one snapshot's gaps and cursor say of each history.
pub struct Judge {
    histories: BTreeMap<u32, Coverage>,
    /// It rises whenever a gap opens or closes.
    pub gap_moves: usize,
}

impl Judge {
    /// `see` is shown each gap.
    pub fn of(view: &View<'_>, mut see: impl FnMut(&Gap)) -> Result<Self> {
        let (mut histories, mut gap_moves) = (BTreeMap::<u32, Coverage>::new(), 0);
        for StoredGap { history, gap } in view.all_gaps()? {
            see(&gap);
            gap_moves += 1 + usize::from(gap.to_lsn.is_some());
            histories.entry(history).or_default().note_gap(gap);
        }
        let cursor = view.cursor()?;
        // What an earlier history had not checkpointed, the gap that ended it covers.
        for history in 1..cursor.history() {
            histories.entry(history).or_default().complete_through = Lsn(u64::MAX);
        }
        histories.entry(cursor.history()).or_default().complete_through = cursor.checkpointed();
        Ok(Self { histories, gap_moves })
    }

    /// Of a transaction that its findings do not decide.
    pub fn verdict(&mut self, history: u32, commit_lsn: Lsn) -> Verdict {
        self.histories.entry(history).or_default().verdict(commit_lsn, None)
    }

    pub fn judge(&mut self, history: u32, group: &mut Group) {
        let Some(commit_lsn) = group.transaction().map(|tx| tx.commit_lsn) else { return };
        let coverage = self.histories.entry(history).or_default();
        group.history = history;
        group.verdict = Some(coverage.verdict(commit_lsn, group.worst()));
        group.gaps = coverage.gaps_over(commit_lsn).cloned().collect();
    }
}
