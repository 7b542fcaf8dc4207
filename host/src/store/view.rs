//! One snapshot of a store, read with every checksum checked.

use std::ops::ControlFlow::{Break, Continue};

use serde::de::DeserializeOwned;

use super::backend::{Flow, Heading, Keys, Snapshot, Space};
use super::block::index::Index;
use super::block::{self, BlockReader, Entry, body};
use super::error::{Result, StoreError};
use super::values::{self, Extent, StoredGap, key};
use crate::boundary::tracker::{Cursor, KnownCatalog};
use crate::evidence::chain::{Hash, Head};
use crate::evidence::record::{Kind, Record};

pub struct View<'a>(pub(super) Box<dyn Snapshot + 'a>);

impl View<'_> {
    pub fn head(&self) -> Result<Head> {
        self.0.head()
    }

    /// The value last saved under one of the store's keys.
    pub fn state<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T> {
        Ok(self.json(Space::State, key.as_bytes())?.unwrap_or_default())
    }

    pub fn cursor(&self) -> Result<Cursor> {
        self.state_of_records(key::CURSOR)
    }

    pub fn known_catalog(&self) -> Result<KnownCatalog> {
        self.state_of_records(key::CATALOG)
    }

    pub(super) fn extent(&self) -> Result<Option<Extent>> {
        self.state(key::EXTENT)
    }

    /// The last record that can be in a block of format 1 or 2.
    fn released_through(&self) -> Result<u64> {
        Ok(self.extent()?.map_or(u64::MAX, |extent| extent.released_through))
    }

    /// State that is saved with the first record.
    fn state_of_records<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T> {
        match self.json(Space::State, key.as_bytes())? {
            Some(value) => Ok(value),
            None if self.head()?.n == 0 => Ok(T::default()),
            None => Err(StoreError::Damaged(format!("its `{key}` is gone"))),
        }
    }

    pub fn plugin_state(&self, plugin: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let mut entries = Vec::new();
        self.values(Space::PluginState, &values::all_of(plugin), |key, value| {
            let key = values::owner_of(key).and_then(|(_, key)| str::from_utf8(key).ok());
            let key = key.ok_or_else(|| values::unreadable(Space::PluginState))?;
            entries.push((key.into(), value.into()));
            Ok(Continue(()))
        })?;
        Ok(entries)
    }

    /// Whether the action of this transaction id has evidence, or has been reported missing.
    pub fn accounts_for(&self, xid: u64) -> Result<bool> {
        Ok(self.value(Space::AccountedXids, &values::number(xid))?.is_some())
    }

    /// The gaps with an id above `after`, at most `limit`. Pruning removes none.
    pub fn gaps(&self, after: u64, limit: usize) -> Result<Vec<StoredGap>> {
        let mut gaps: Vec<StoredGap> = Vec::new();
        let keys = values::from(values::number(after.saturating_add(1)));
        self.values(Space::Gaps, &keys, |_, json| {
            gaps.push(values::from_json(Space::Gaps, json)?);
            Ok(if gaps.len() < limit { Continue(()) } else { Break(()) })
        })?;
        let expected = (after..self.cursor()?.gaps_opened()).map(|id| id + 1).take(limit);
        match expected.zip(0..).find(|(id, at)| gaps.get(*at).is_none_or(|it| it.gap.id != *id)) {
            Some((id, _)) => Err(StoreError::Damaged(format!("gap {id} is gone from `gaps`"))),
            None => Ok(gaps),
        }
    }

    pub fn all_gaps(&self) -> Result<Vec<StoredGap>> {
        self.gaps(0, usize::MAX)
    }

    pub(super) fn values(
        &self,
        space: Space,
        keys: &Keys,
        mut visit: impl FnMut(&[u8], &[u8]) -> Flow,
    ) -> Result<()> {
        self.0
            .values(space, keys, &mut |key, stored| visit(key, values::unwrap(space, key, stored)?))
    }

    pub(super) fn value(&self, space: Space, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut found = None;
        self.values(space, &values::only(key), |_, value| {
            found = Some(value.into());
            Ok(Break(()))
        })?;
        Ok(found)
    }

    pub(super) fn json<T: DeserializeOwned>(&self, space: Space, key: &[u8]) -> Result<Option<T>> {
        self.value(space, key)?.map(|json| values::from_json(space, &json)).transpose()
    }

    /// Each block with a record past `after`. It fails where records are gone but were not pruned.
    pub(super) fn blocks_after(
        &self,
        mut after: u64,
        mut visit: impl FnMut(&Heading, Index<'_>) -> Flow,
    ) -> Result<()> {
        let (mut pruned_through, mut flow) = (0, Continue(()));
        let released_through = self.released_through()?;
        self.0.blocks_after(after, &mut |heading, index| {
            let index = Index::read(heading, index)?;
            if index.is_released && heading.last.n > released_through {
                return Err(block::damaged(heading, "have an index without its checksum"));
            }
            let before = heading.first_n - 1;
            if before > after.max(pruned_through) {
                pruned_through = self.pruned_through()?;
                require_none_gone(after.max(pruned_through), before)?;
            }
            if heading.last.n <= after {
                return Err(block::damaged(heading, "are out of order"));
            }
            after = heading.last.n;
            flow = visit(heading, index)?;
            Ok(flow)
        })?;
        if flow.is_break() { Ok(()) } else { require_none_gone(after, self.head()?.n) }
    }

    pub(super) fn blocks_newest_first(
        &self,
        mut visit: impl FnMut(&Heading, Index<'_>) -> Flow,
    ) -> Result<()> {
        self.0.blocks_newest_first(u64::MAX, &mut |heading, index| {
            visit(heading, Index::read(heading, index)?)
        })
    }

    /// Each block with a record up to `through`, newest first. It fails as [`Self::blocks_after`] does.
    pub(super) fn blocks_back_from(
        &self,
        through: u64,
        mut visit: impl FnMut(&Heading, Index<'_>) -> Flow,
    ) -> Result<()> {
        let (mut expected, mut flow) = (through, Continue(()));
        self.blocks_after(through.saturating_sub(1), |heading, _| {
            expected = if heading.first_n <= through { heading.last.n } else { through };
            Ok(Break(()))
        })?;
        self.0.blocks_newest_first(expected, &mut |heading, index| {
            if heading.last.n < expected {
                require_none_gone(heading.last.n.max(self.pruned_through()?), expected)?;
            }
            let index = Index::read(heading, index)?;
            expected = heading.first_n - 1;
            flow = visit(heading, index)?;
            Ok(flow)
        })?;
        if flow.is_break() || expected == 0 {
            return Ok(());
        }
        require_none_gone(self.pruned_through()?, expected)
    }

    /// A block's body, and the base that it needs.
    pub(super) fn body(&self, heading: &Heading) -> Result<(Vec<u8>, Vec<u8>)> {
        let body = self.0.body(heading.last.n)?;
        let Some(n) = BlockReader::base_of(heading, &body)? else { return Ok((body, Vec::new())) };
        let base = self.value(Space::Bases, &values::number(n))?;
        let base = base.and_then(|frame| block::decompress(&frame));
        Ok((body, base.ok_or_else(|| block::damaged(heading, "have lost their base"))?))
    }

    pub(super) fn entries(
        &self,
        heading: &Heading,
        reader: &mut BlockReader,
    ) -> Result<Vec<Entry>> {
        let (body, base) = self.body(heading)?;
        reader.read(heading, &body, &base)
    }

    /// Those of a block's records, without unpacking them if that can be avoided.
    pub(super) fn hashes(&self, heading: &Heading) -> Result<Vec<Hash>> {
        if heading.first_n == heading.last.n {
            return Ok(vec![heading.last.hash]);
        }
        let stored = self.0.body(heading.last.n)?;
        if body::is_sealed(&stored) {
            return Ok(body::decode(heading, &stored)?.hashes.iter().copied().map(Hash).collect());
        }
        let entries = BlockReader::default().read(heading, &stored, &[])?;
        Ok(entries.iter().map(|entry| entry.hash).collect())
    }

    /// The last record that was pruned; 0 if none was.
    pub fn pruned_through(&self) -> Result<u64> {
        if let Some(through) = self.state(key::PRUNED_THROUGH)? {
            return Ok(through);
        }
        // Formats 1 and 2 say so only in the chain.
        let (mut through, mut reader) = (None, BlockReader::default());
        self.0.blocks_newest_first(self.released_through()?, &mut |heading, index| {
            if Index::read(heading, index)?.holds_kind(Kind::Event) {
                through = self.entries(heading, &mut reader)?.iter().rev().find_map(|entry| {
                    let Record::Event(event) = &entry.record else { return None };
                    Some(event.pruned.as_ref()?.through)
                });
            }
            Ok(if through.is_some() { Break(()) } else { Continue(()) })
        })?;
        Ok(through.unwrap_or(0))
    }
}

/// Fails if there should be records past `after`, up to `through`.
fn require_none_gone(after: u64, through: u64) -> Result<()> {
    if after < through {
        return Err(StoreError::Damaged(format!("records {} to {through} are gone", after + 1)));
    }
    Ok(())
}
