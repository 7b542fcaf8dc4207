//! Reads the `changes` records that follow a stored transaction. Each is a block of its own.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use super::backend::Heading;
use super::block::index::Index;
use super::block::{BlockReader, Entry};
use super::error::{Result, StoreError};
use super::filter::Filter;
use super::group::Group;
use super::handle::Store;
use super::terms::{Tag, term};
use crate::evidence::Lsn;
use crate::evidence::record::{Kind, Record};
use crate::evidence::rest::ENDS_WHOLE;
use crate::evidence::transaction::Transaction;

/// What a search for a key found in a transaction's rest.
pub enum InRest {
    Found,
    Nowhere,
    /// It is not among the changes that were kept, and those are not all.
    NotKept,
}

/// It holds no snapshot between calls, so a slow reader does not hold the host up.
pub struct RestScan<'a> {
    store: &'a Store,
    /// `None` at the end.
    after: Option<u64>,
    commit_lsn: Lsn,
    reader: BlockReader,
    ends_whole: bool,
}

/// A `changes` record, and its changes.
pub type Part = (Entry, Arc<Transaction>);

impl Store {
    pub fn rest_of(&self, group: &Group) -> RestScan<'_> {
        let tx = group.transaction().filter(|tx| tx.may_have_rest());
        RestScan {
            store: self,
            after: tx.map(|_| group.last_n()),
            commit_lsn: tx.map(|tx| tx.commit_lsn).unwrap_or_default(),
            reader: BlockReader::default(),
            ends_whole: false,
        }
    }
}

impl RestScan<'_> {
    /// The next part or, if the filter has a key, the next with a change to that row.
    pub fn next(&mut self, filter: &Filter) -> Result<Option<Part>> {
        while let Some(entry) = self.next_likely(|index| filter.key_may_be_in(index))? {
            let Record::Changes(part) = entry.record.clone() else { break };
            self.after = Some(entry.n);
            self.ends_whole = part.has_flag(ENDS_WHOLE);
            if filter.key.is_empty() || part.changes().any(|change| filter.picks_change(change)) {
                return Ok(Some((entry, part)));
            }
        }
        Ok(None)
    }

    /// Passes over the parts that end before this change. Returns the `seq` of the last that is kept.
    pub fn seek(&mut self, seq: u64) -> Result<Option<u64>> {
        let Some(after) = self.after else { return Ok(None) };
        let (view, mut parts) = (self.store.view()?, Vec::new());
        view.blocks_after(after, |heading, index| {
            let follows = heading.first_n == after + 1 + parts.len() as u64;
            if !follows || !index.holds_kind(Kind::Changes) {
                return Ok(Break(()));
            }
            parts.push(*heading);
            Ok(Continue(()))
        })?;
        let mut last_seq = |heading: &Heading| -> Result<Option<u64>> {
            let entry = view.entries(heading, &mut self.reader)?.into_iter().next();
            let Some(Entry { record: Record::Changes(part), .. }) = entry else { return Ok(None) };
            Ok(part.changes().last().map(|change| change.packed.seq()))
        };
        let mut last_kept = None;
        // An index can hold a kind by chance.
        while let Some(last) = parts.last().filter(|_| last_kept.is_none()) {
            last_kept = last_seq(last)?;
            parts.pop_if(|_| last_kept.is_none());
        }
        let (mut low, mut high) = (0, parts.len());
        while low < high {
            let middle = low.midpoint(high);
            if last_seq(&parts[middle])? < Some(seq) { low = middle + 1 } else { high = middle }
        }
        self.after = Some(after + low as u64);
        Ok(last_kept)
    }

    /// Whether every change to a watched table is kept.
    pub fn is_whole(&mut self) -> Result<bool> {
        while let Some(Entry { n, record: Record::Changes(part), .. }) =
            self.next_likely(|_| false)?
        {
            if part.has_flag(ENDS_WHOLE) {
                return Ok(true);
            }
            self.after = Some(n);
        }
        Ok(false)
    }

    /// It passes over the parts that are surely neither wanted nor the last.
    fn next_likely(&mut self, is_wanted: impl Fn(Index<'_>) -> bool) -> Result<Option<Entry>> {
        let Some(mut after) = self.after.take() else { return Ok(None) };
        let (view, mut found) = (self.store.view()?, None);
        let whole = term(Tag::Whole, self.commit_lsn.0.to_le_bytes());
        view.blocks_after(after, |heading, index| {
            if heading.first_n > after + 1 {
                return Err(StoreError::unavailable(
                    "a transaction was pruned while it was read; ask again",
                ));
            } else if heading.first_n <= after || !index.holds_kind(Kind::Changes) {
                return Ok(Break(()));
            } else if !index.holds_only(Kind::Changes) || index.holds(whole) || is_wanted(index) {
                found = Some(*heading);
                return Ok(Break(()));
            }
            after = heading.last.n;
            Ok(Continue(()))
        })?;
        let Some(heading) = found else { return Ok(None) };
        Ok(view.entries(&heading, &mut self.reader)?.into_iter().next())
    }

    pub(super) fn search(mut self, filter: &Filter) -> Result<InRest> {
        Ok(match self.next(filter)? {
            Some(_) => InRest::Found,
            None if self.ends_whole => InRest::Nowhere,
            None => InRest::NotKept,
        })
    }
}
