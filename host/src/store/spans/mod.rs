//! Counts of short stretches of the chain, so that totals over millions of records need not read them.
//!
//! They only save time. Records that no span covers are read: the newest, those that an earlier
//! release stored, and a few at each restart and prune.

mod counting;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::ControlFlow::Continue;

use serde::{Deserialize, Serialize};

use super::backend::{Change, Flow, Space};
use super::block::Entry;
use super::error::{Result, StoreError};
use super::outline::Outline;
use super::values;
use super::view::View;
use crate::evidence::record::{Class, Finding, Severity, WouldBe};

/// A span is read after all if a gap or the last checkpoint ends inside it, so it is kept small.
const MAX_RECORDS: u64 = 1024;
const MAX_CHANGES: u32 = 16_384;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FindingKind {
    pub plugin: String,
    pub code: String,
    pub class: Class,
    pub severity: Severity,
    pub shadow: Option<WouldBe>,
}

impl FindingKind {
    pub fn of(finding: &Finding) -> Self {
        let Finding { class, severity, shadow, .. } = *finding;
        Self { plugin: finding.plugin.clone(), code: finding.code.clone(), class, severity, shadow }
    }
}

/// Consecutive records of one history, whose transactions committed in one minute. It is stored
/// under its first record's number, in postcard's encoding.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Span {
    first_n: u64,
    last_n: u64,
    history: u32,
    /// `None` if it has no transaction.
    minute: Option<i64>,
    first_commit: u64,
    last_commit: u64,
    transactions: u32,
    /// How many of those their findings decide.
    violations: u32,
    unverifiable: u32,
    kept_changes: u32,
    /// The weightiest class among the last transaction's findings.
    worst: Option<Class>,
    /// With how far each is past the first record.
    findings: BTreeMap<FindingKind, Vec<u32>>,
}

impl Span {
    fn starting_at(n: u64, history: u32) -> Self {
        Self { first_n: n, history, ..Self::default() }
    }

    fn has_room_for(&self, outline: &Outline, history: u32) -> bool {
        let is_small = self.last_n - self.first_n < MAX_RECORDS && self.kept_changes < MAX_CHANGES;
        match outline {
            Outline::Finding(_, true) => true,
            Outline::Transaction { minute, .. } if self.minute.is_some_and(|it| it != *minute) => {
                false
            }
            _ => is_small && history == self.history,
        }
    }

    fn add(&mut self, n: u64, outline: &Outline) {
        self.last_n = n;
        match outline {
            Outline::Transaction { commit, minute, kept_changes, .. } => {
                let is_first = self.minute.replace(*minute).is_none();
                self.first_commit =
                    if is_first { commit.0 } else { self.first_commit.min(commit.0) };
                self.last_commit = self.last_commit.max(commit.0);
                self.transactions += 1;
                self.kept_changes += kept_changes;
                self.worst = None;
            }
            Outline::Finding(kind, is_of_transaction) => {
                let offset = (n - self.first_n) as u32;
                self.findings.entry((**kind).clone()).or_default().push(offset);
                if *is_of_transaction && self.transactions > 0 {
                    self.worsen(kind.class);
                }
            }
            _ => {}
        }
    }

    fn worsen(&mut self, class: Class) {
        match (self.worst, class) {
            (Some(worst), _) if worst >= class => return,
            (_, Class::Note) => {}
            (_, Class::Gap) => self.unverifiable += 1,
            (worst, Class::Violation) => {
                self.unverifiable -= u32::from(worst == Some(Class::Gap));
                self.violations += 1;
            }
        }
        self.worst = Some(class);
    }
}

/// The span that the writer is filling.
#[derive(Clone, Default)]
pub struct OpenSpan(Option<Span>);

impl OpenSpan {
    /// Returns the span that this ends.
    pub fn add(&mut self, n: u64, history: u32, outline: &Outline) -> Option<Change> {
        let ended = self.0.take_if(|span| !span.has_room_for(outline, history));
        self.0.get_or_insert_with(|| Span::starting_at(n, history)).add(n, outline);
        let ended = ended?;
        let bytes = postcard::to_stdvec(&ended).expect("a Vec takes every write");
        Some(values::put(Space::Spans, values::number(ended.first_n), bytes))
    }
}

/// Of all that a prune through this record reaches.
pub fn removal(through: u64) -> Change {
    Change::Remove { space: Space::Spans, keys: Vec::new()..values::number(through + 1) }
}

impl View<'_> {
    fn spans(&self, mut visit: impl FnMut(Span) -> Flow) -> Result<()> {
        let mut after = 0;
        self.values(Space::Spans, &values::all(), |_, bytes| {
            let span = postcard::from_bytes::<Span>(bytes).ok();
            let span = span.filter(|it| after < it.first_n && it.first_n <= it.last_n);
            let span = span.ok_or_else(|| values::unreadable(Space::Spans))?;
            after = span.last_n;
            visit(span)
        })
    }
}

/// Counts each stored span again, for `verify`.
pub struct SpanCheck {
    /// Those yet to be reached, the last first.
    stored: Vec<Span>,
    counted: Option<Span>,
    first_wrong: Option<u64>,
}

impl SpanCheck {
    pub fn new(view: &View<'_>) -> Result<Self> {
        let mut stored = Vec::new();
        view.spans(|span| {
            stored.push(span);
            Ok(Continue(()))
        })?;
        stored.reverse();
        Ok(Self { stored, counted: None, first_wrong: None })
    }

    pub fn add(&mut self, history: u32, entry: &Entry) {
        let Some(stored) = self.stored.last().filter(|span| span.first_n <= entry.n) else {
            return;
        };
        let counted = self.counted.get_or_insert_with(|| Span::starting_at(entry.n, history));
        counted.add(entry.n, &Outline::of(&entry.record));
        if entry.n >= stored.last_n {
            if counted != stored {
                self.first_wrong.get_or_insert(stored.first_n);
            }
            self.counted = None;
            self.stored.pop();
        }
    }

    pub fn finish(self) -> Result<()> {
        match self.first_wrong.or(self.stored.last().map(|span| span.first_n)) {
            Some(n) => {
                Err(StoreError::Damaged(format!("`spans` miscounts the records from {n} on")))
            }
            None => Ok(()),
        }
    }
}
