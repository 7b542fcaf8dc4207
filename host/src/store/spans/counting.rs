//! Totals from the spans, and from the records where no span will do.

use std::collections::BTreeSet;
use std::ops::ControlFlow::{Break, Continue};
use std::ops::RangeInclusive;

use super::{FindingKind, Span};
use crate::evidence::record::{Kind, Record};
use crate::evidence::verdict::Verdict;
use crate::evidence::{Lsn, Time};
use crate::store::backend::Heading;
use crate::store::block::index::Index;
use crate::store::block::{BlockReader, Entry};
use crate::store::error::{Result, StoreError};
use crate::store::group::{Group, Judge};
use crate::store::view::View;

type Records = RangeInclusive<u64>;

impl View<'_> {
    /// Tells how many transactions of a minute have a verdict, in pieces that are to be added up.
    pub fn count_verdicts(
        &self,
        minutes: RangeInclusive<i64>,
        gives_up: &impl Fn() -> bool,
        mut count: impl FnMut(i64, Verdict, u64),
    ) -> Result<()> {
        // A verdict can differ between two commits only if one of these lies between them.
        let mut edges = BTreeSet::from([self.cursor()?.checkpointed()]);
        let mut judge =
            Judge::of(self, |gap| edges.extend([gap.from_lsn].into_iter().chain(gap.to_lsn)))?;
        let unread = self.unless_counted(|span| {
            let Some(minute) = span.minute.filter(|it| minutes.contains(it)) else { return true };
            let (first, last) = (Lsn(span.first_commit), Lsn(span.last_commit));
            let is_alike = edges.range(first..).next().is_none_or(|edge| *edge >= last);
            if is_alike {
                let decided = span.violations.saturating_add(span.unverifiable);
                let others = span.transactions.saturating_sub(decided);
                count(minute, judge.verdict(span.history, first), others.into());
                count(minute, Verdict::Violation, span.violations.into());
                count(minute, Verdict::Unverifiable, span.unverifiable.into());
            }
            is_alike
        })?;
        let is_wanted = |heading: &Heading, index: Index<'_>| {
            let [earliest, latest] = [heading.earliest, heading.latest]
                .map(|micros| Time::from_unix_micros(micros).unix_minute());
            index.holds_kind(Kind::Transaction)
                && earliest <= *minutes.end()
                && latest >= *minutes.start()
        };
        self.read_among(&unread, is_wanted, gives_up, |history, entries| {
            for mut group in Group::all_in(entries) {
                judge.judge(history, &mut group);
                let minute = group.first.record.time().unix_minute();
                if let Some(verdict) = group.verdict.filter(|_| minutes.contains(&minute)) {
                    count(minute, verdict, 1);
                }
            }
        })
    }

    /// Tells the numbers of the findings of each kind, in pieces and in no order.
    pub fn count_findings(
        &self,
        gives_up: &impl Fn() -> bool,
        mut count: impl FnMut(&FindingKind, &mut dyn Iterator<Item = u64>),
    ) -> Result<()> {
        let unread = self.unless_counted(|span| {
            for (kind, offsets) in &span.findings {
                count(
                    kind,
                    &mut offsets.iter().map(|it| span.first_n.saturating_add((*it).into())),
                );
            }
            true
        })?;
        let is_wanted = |_: &Heading, index: Index<'_>| index.holds_kind(Kind::Finding);
        self.read_among(&unread, is_wanted, gives_up, |_, entries| {
            for entry in entries {
                if let Record::Finding(finding) = &entry.record {
                    count(&FindingKind::of(finding), &mut std::iter::once(entry.n));
                }
            }
        })
    }

    /// The records that are in no span, or in one that `take` could not count.
    fn unless_counted(&self, mut take: impl FnMut(&Span) -> bool) -> Result<Vec<Records>> {
        let (mut unread, mut next) = (Vec::new(), 1);
        self.spans(|span| {
            if take(&span) {
                unread.extend((next < span.first_n).then(|| next..=span.first_n - 1));
                next = span.last_n.saturating_add(1);
            }
            Ok(Continue(()))
        })?;
        unread.push(next..=u64::MAX);
        Ok(unread)
    }

    /// Gives those of each wanted block's records that are in the ranges, with their history.
    fn read_among(
        &self,
        ranges: &[Records],
        is_wanted: impl Fn(&Heading, Index<'_>) -> bool,
        gives_up: &impl Fn() -> bool,
        mut take: impl FnMut(u32, Vec<Entry>),
    ) -> Result<()> {
        let is_among = |n: u64| {
            ranges.get(ranges.partition_point(|it| *it.end() < n)).is_some_and(|it| it.contains(&n))
        };
        let (mut reader, mut read_through) = (BlockReader::default(), 0);
        for range in ranges {
            let after = read_through.max(range.start() - 1);
            if after >= *range.end() {
                continue;
            }
            self.blocks_after(after, |heading, index| {
                if gives_up() {
                    return Err(StoreError::unavailable("the search was abandoned"));
                }
                if is_wanted(heading, index) {
                    let mut entries = self.entries(heading, &mut reader)?;
                    entries.retain(|entry| is_among(entry.n));
                    take(heading.history, entries);
                }
                read_through = heading.last.n;
                Ok(if read_through < *range.end() { Continue(()) } else { Break(()) })
            })?;
        }
        Ok(())
    }
}
