//! The tree as the writer grows it.

use std::ops::ControlFlow::Continue;

use super::Log;
use super::landmarks::Landmark;
use super::locator::Locator;
use super::reader::TreeReader;
use super::rows::{Row, TILE_LEAVES, TILE_LEVEL};
use crate::evidence::Lsn;
use crate::evidence::chain::Head;
use crate::evidence::signed::{Adoption, Frontier, Node};
use crate::store::backend::{Change, Space};
use crate::store::block::BlockReader;
use crate::store::error::Result;
use crate::store::outline::Outline;
use crate::store::values::{self, key};
use crate::store::view::View;

#[derive(Clone)]
pub struct Tree {
    pub(super) log: Log,
    pub(super) frontier: Frontier,
    pub(super) origin: String,
    pub(super) adopted: Option<Adoption>,
    /// Of the last tile. `None` if an earlier writer began that.
    locator: Option<Locator>,
}

impl Tree {
    /// As the store has it, which nothing has vouched for yet.
    pub fn resume(view: &View<'_>) -> Result<Option<Self>> {
        let Some(log) = view.log()? else { return Ok(None) };
        let (stamp, reader) = (log.stamp()?, TreeReader::new(view, &log)?);
        let frontier = reader.frontier_at(reader.size)?;
        let (origin, adopted) = (stamp.tree.origin, stamp.adopted);
        Ok(Some(Self { log, frontier, origin, adopted, locator: None }))
    }

    /// Over the records that a store already has.
    pub(super) fn plant(view: &View<'_>, changes: &mut Vec<Change>) -> Result<Self> {
        let mut tree = Self {
            log: Log::default(),
            frontier: Frontier::default(),
            origin: String::new(),
            adopted: None,
            locator: Some(Locator::default()),
        };
        changes.push(Change::Remove { space: Space::Log, keys: values::all() });
        tree.log.placement.after = view.pruned_through()?;
        let (mut reader, mut kept) = (BlockReader::default(), Vec::new());
        view.blocks_after(0, |heading, _| {
            for entry in view.entries(heading, &mut reader)? {
                if entry.n <= tree.log.placement.after {
                    tree.log.placement.kept.push(entry.n);
                    kept.push(entry.hash.0);
                }
                let record = Head { n: entry.n, hash: entry.hash };
                tree.add(record, &Outline::of(&entry.record), changes);
            }
            Ok(Continue(()))
        })?;
        tree.log.pruned_leaves = kept.len() as u64;
        for (hashes, tile) in kept.chunks(TILE_LEAVES as usize).zip(0..) {
            changes.push(Row::PrunedLeaves.put(tile, hashes.concat()));
        }
        Ok(tree)
    }

    pub fn add(&mut self, record: Head, outline: &Outline, changes: &mut Vec<Change>) {
        self.frontier.push(record.hash, |level, index, node: Node| {
            if level >= TILE_LEVEL {
                changes.push(Row::Subtree(level).put(index, node.bytes().into()));
            }
        });
        let bearings = &mut self.log.bearings;
        match outline {
            Outline::Transaction { commit, action, .. } => {
                if let Some(locator) = &mut self.locator {
                    locator.add(*commit, *action);
                }
            }
            Outline::Checkpoint(through) => {
                bearings.complete_through = bearings.complete_through.max(*through);
            }
            Outline::Landmark(landmark) => {
                if let Landmark::Boundary { history } = **landmark
                    && bearings.history.replace(history).is_some_and(|before| before != history)
                {
                    bearings.complete_through = Lsn(0);
                }
                bearings.landmarks = landmark.after(bearings.landmarks, record.n);
                changes.push(Row::Landmark.put(record.n, values::to_json(landmark)));
            }
            Outline::Finding(..) | Outline::Other => {}
        }
        if self.frontier.size().is_multiple_of(TILE_LEAVES) {
            let tile = self.frontier.size() / TILE_LEAVES - 1;
            let locator = self.locator.replace(Locator::default());
            changes.extend(locator.map(|locator| Row::Locator.put(tile, locator.encode())));
        }
    }

    pub fn saved(&self) -> Change {
        values::put_json(Space::State, key::LOG.into(), &self.log)
    }
}
