//! Reads the records that fit a filter, with their verdicts.

use std::collections::VecDeque;
use std::ops::ControlFlow::{Break, Continue};

use super::backend::Heading;
use super::block::index::Index;
use super::block::{BlockReader, Entry};
use super::error::Result;
use super::filter::{Filter, Fit};
use super::group::{Group, Judge};
use super::handle::Store;
use super::values::key;
use super::view::View;
use crate::evidence::chain::Head;
use crate::evidence::signed::ExportHead;
use crate::text::counted;

/// It reads up to the head as it was at the start. It holds no snapshot between calls, so a slow
/// reader does not hold the host up.
pub struct Scan<'a> {
    store: &'a Store,
    filter: &'a Filter,
    /// Records up to this number are not wanted, or have been read.
    after: u64,
    /// If it goes newest first, the last record that it has yet to read.
    back_from: Option<u64>,
    pub head: Head,
    pub(super) judge: Judge,
    reader: BlockReader,
    ready: VecDeque<Group>,
    /// The transactions passed over that could hide a change to the row or column asked for.
    maybes: u64,
    /// The gaps that could hide changes of the table and time asked for.
    pub gaps_in_reach: u64,
    /// The first transaction passed over only because its verdict is still pending.
    pub first_undecided: Option<u64>,
    pruned_at_start: u64,
    starts_among_pruned: bool,
    /// A prune took records that it had yet to read.
    was_overtaken: bool,
}

impl<'a> Scan<'a> {
    pub fn new(store: &'a Store, filter: &'a Filter, after: u64) -> Result<Self> {
        Self::as_of(store, &store.view()?, filter, after)
    }

    /// Of every record, with the signed head that covers just those. `earlier` is the size of a
    /// saved head.
    pub fn for_export(
        store: &'a Store,
        filter: &'a Filter,
        earlier: Option<u64>,
    ) -> Result<(Option<ExportHead>, Self)> {
        let view = store.view()?;
        Ok((view.export_head(earlier)?, Self::as_of(store, &view, filter, 0)?))
    }

    fn as_of(store: &'a Store, view: &View<'_>, filter: &'a Filter, after: u64) -> Result<Self> {
        let (mut gaps_in_reach, pruned_at_start) = (0, view.state(key::PRUNED_THROUGH)?);
        let judge =
            Judge::of(view, |gap| gaps_in_reach += u64::from(filter.could_lose_changes_in(gap)))?;
        Ok(Self {
            store,
            filter,
            after,
            back_from: None,
            head: view.head()?,
            judge,
            gaps_in_reach,
            reader: BlockReader::default(),
            ready: VecDeque::new(),
            maybes: 0,
            first_undecided: None,
            pruned_at_start,
            starts_among_pruned: (1..pruned_at_start).contains(&after),
            was_overtaken: false,
        })
    }

    /// From record `through` back to the first.
    pub fn newest_first(store: &'a Store, filter: &'a Filter, through: u64) -> Result<Self> {
        let scan = Self::new(store, filter, 0)?;
        Ok(Self { back_from: Some(through.min(scan.head.n)), ..scan })
    }

    fn last_wanted(&self) -> u64 {
        self.back_from.unwrap_or(self.head.n)
    }

    pub fn next(&mut self) -> Result<Option<Group>> {
        self.next_unless(|| false)
    }

    /// Ends early, between two blocks, once `gives_up` says so.
    pub fn next_unless(&mut self, gives_up: impl Fn() -> bool) -> Result<Option<Group>> {
        while self.ready.is_empty() && self.after < self.last_wanted() && !gives_up() {
            match self.next_block()? {
                Some((heading, entries)) => self.take(&heading, entries)?,
                None => self.after = self.head.n,
            }
        }
        Ok(self.ready.pop_front())
    }

    /// Why what has been read so far may not be the whole answer.
    pub fn warnings(&self) -> Vec<String> {
        let mut causes = Vec::new();
        let maybes =
            self.maybes + if self.filter.is_about_changes() { self.gaps_in_reach } else { 0 };
        if maybes > 0 {
            causes.push(format!(
                "in {} (gaps, truncates, changes that are not known in full, or transactions past \
                 the image cap)",
                counted(maybes, "other place")
            ));
        }
        if self.filter.is_rekeyed {
            causes.push("while its table had another primary key".into());
        }
        let mut warnings = self.filter.warnings.clone();
        if !causes.is_empty() {
            let (what, by) =
                if self.filter.key.is_empty() { ("column", "column") } else { ("row", "key") };
            let advice = match self.filter.wants_maybes {
                true => String::new(),
                false => format!("; search without the {by} to see them"),
            };
            let places = causes.join(", or ");
            warnings.push(format!(
                "this answer may be incomplete: the {what} could also have changed {places}{advice}"
            ));
        }
        if self.starts_among_pruned {
            let through = self.pruned_at_start;
            warnings
                .push(format!("this answer is incomplete: records up to {through} were pruned"));
        }
        if self.was_overtaken {
            warnings.push(
                "this answer is incomplete: records were pruned while it was read; ask again"
                    .into(),
            );
        }
        warnings
    }

    fn next_block(&mut self) -> Result<Option<(Heading, Vec<Entry>)>> {
        let view = self.store.view()?;
        let pruned_through: u64 = view.state(key::PRUNED_THROUGH)?;
        self.was_overtaken |= pruned_through > self.pruned_at_start.max(self.after);
        let mut found = None;
        let consider = |heading: &Heading, index: Index<'_>| {
            found = self.filter.may_be_in(heading, index).then_some(*heading);
            Ok(if found.is_some() { Break(()) } else { Continue(()) })
        };
        match self.back_from {
            Some(through) => view.blocks_back_from(through, consider)?,
            None => view.blocks_after(self.after, consider)?,
        }
        let Some(heading) = found else { return Ok(None) };
        Ok(Some((heading, view.entries(&heading, &mut self.reader)?)))
    }

    fn take(&mut self, heading: &Heading, entries: Vec<Entry>) -> Result<()> {
        let (after, last, head) = (self.after, self.last_wanted(), self.head.n);
        // From the block's start, since `after` may lie among the findings of a transaction.
        let groups = Group::all_in(entries.into_iter().take_while(|entry| entry.n <= head));
        for mut group in groups.filter(|group| group.last_n() > after && group.first.n <= last) {
            self.judge.judge(heading.history, &mut group);
            let fit = self.filter.fit(&group, || self.store.rest_of(&group).search(self.filter))?;
            self.maybes += u64::from(fit == Fit::Maybe);
            match fit {
                Fit::Maybe if !self.filter.wants_maybes => {}
                Fit::Yes | Fit::Maybe if self.back_from.is_some() => self.ready.push_front(group),
                Fit::Yes | Fit::Maybe => self.ready.push_back(group),
                Fit::NotYet => {
                    let n = group.first.n;
                    self.first_undecided =
                        Some(self.first_undecided.map_or(n, |first| first.min(n)));
                }
                Fit::No => {}
            }
        }
        match &mut self.back_from {
            Some(through) => *through = heading.first_n - 1,
            None => self.after = heading.last.n,
        }
        Ok(())
    }
}
