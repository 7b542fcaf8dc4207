//! Derives the tree again from the records, and compares it with what is stored. It needs no key.

use std::collections::BTreeMap;

use super::landmarks::{Landmark, Landmarks};
use super::reader::TreeReader;
use super::rows::{TILE_LEAVES, TILE_LEVEL};
use super::{Log, not_as_signed};
use crate::evidence::signed::{Frontier, Node, Stamp};
use crate::store::block::Entry;
use crate::store::error::{Result, StoreError};
use crate::store::view::View;

pub struct TreeCheck<'a> {
    view: &'a View<'a>,
    log: &'a Log,
    pub reader: TreeReader<'a>,
    stamp: Stamp,
    frontier: Frontier,
    /// The root at the size of the signed head, once that is reached.
    root_then: Option<Node>,
    landmarks: BTreeMap<u64, Landmark>,
    /// The first thing that differs. It waits, since the chain says better what was changed.
    difference: Option<StoreError>,
}

impl<'a> TreeCheck<'a> {
    pub fn new(view: &'a View<'a>, log: &'a Log) -> Result<Self> {
        let reader = TreeReader::new(view, log)?;
        Ok(Self {
            view,
            log,
            stamp: log.stamp()?,
            frontier: reader.frontier_at(log.pruned_leaves)?,
            reader,
            root_then: None,
            landmarks: BTreeMap::new(),
            difference: None,
        })
    }

    pub fn add(&mut self, entry: &Entry) {
        self.landmarks.extend(Landmark::of(&entry.record).map(|it| (entry.n, it)));
        if self.difference.is_none() && entry.n > self.log.placement.n_at(self.log.pruned_leaves) {
            self.difference = self.add_leaf(entry).err();
        }
    }

    fn add_leaf(&mut self, entry: &Entry) -> Result<()> {
        let mut filled = Vec::new();
        self.frontier.push(entry.hash, |level, index, node| {
            filled.extend((level >= TILE_LEVEL).then_some((level, index, node)));
        });
        for (level, index, node) in filled {
            if self.reader.stored_subtree(level, index)? != Some(node) {
                return Err(not_as_signed(format_args!("record {}, or one before it,", entry.n)));
            }
        }
        if self.frontier.size() == self.stamp.tree.size {
            self.root_then = Some(self.frontier.root());
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        let Self { view, log, stamp, .. } = &self;
        if let Some(difference) = self.difference {
            return Err(difference);
        }
        let is_pruned_away = stamp.tree.size <= log.pruned_leaves;
        if self.frontier.size() != self.reader.size
            || log.bearings.pruned_through != view.pruned_through()?
            || log.placement.size_at(log.bearings.pruned_through) != log.pruned_leaves
            || self.root_then.map_or(!is_pruned_away, |root| root != stamp.tree.root)
        {
            return Err(not_as_signed("its tree"));
        }
        let cursor = view.cursor()?;
        if Landmarks::read(view, log.bearings.landmarks)?.0 != self.landmarks
            || log.bearings.complete_through > cursor.checkpointed()
            || stamp.tree.size == self.reader.size && stamp.bearings != log.bearings
        {
            return Err(not_as_signed("its list of gaps, boundaries and plugins"));
        }
        self.check_pruned_leaves()
    }

    fn check_pruned_leaves(&self) -> Result<()> {
        for tile in 0..self.log.pruned_leaves / TILE_LEAVES {
            let Some(leaves) = self.reader.leaves(tile)? else { continue };
            if self.reader.stored_subtree(TILE_LEVEL, tile)? != Some(Frontier::of(&leaves).root()) {
                return Err(not_as_signed("what it keeps of pruned records"));
            }
        }
        Ok(())
    }
}
