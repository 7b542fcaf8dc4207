//! The tree as the writer grows it.

use std::ops::ControlFlow::Continue;

use super::Log;
use super::landmarks::Landmark;
use super::locator::Locator;
use super::reader::TreeReader;
use super::rows::{Row, TILE_LEAVES, TILE_LEVEL};
use crate::evidence::Lsn;
use crate::evidence::chain::{Hash, Head};
use crate::evidence::log_change::Adoption;
use crate::evidence::sha256::Sha256;
use crate::evidence::signed::{Frontier, Node};
use crate::store::backend::{Change, Space};
use crate::store::block::BlockReader;
use crate::store::error::Result;
use crate::store::outline::Outline;
use crate::store::values::{self, key};
use crate::store::view::View;

/// With another of these, a host would pass over changes and see no gap.
const SIGNED_STATE: [&str; 2] = [key::CURSOR, key::CATALOG];

#[derive(Clone)]
pub struct Tree {
    pub(super) log: Log,
    pub(super) frontier: Frontier,
    pub(super) origin: String,
    pub(super) adopted: Option<Adoption>,
    /// Of the values under [`SIGNED_STATE`].
    pub(super) state: [Hash; 2],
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
        Ok(Some(Self { log, frontier, origin, adopted, state: state_in(view)?, locator: None }))
    }

    /// Over the records that a store already has.
    pub(super) fn plant(view: &View<'_>, changes: &mut Vec<Change>) -> Result<Self> {
        let mut tree = Self {
            log: Log::default(),
            frontier: Frontier::default(),
            origin: String::new(),
            adopted: None,
            state: state_in(view)?,
            locator: Some(Locator::default()),
        };
        changes.push(Change::Remove { space: Space::Log, keys: values::all() });
        tree.log.placement.after = view.pruned_through()?;
        tree.log.bearings.pruned_through = tree.log.placement.after;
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

    /// Takes in what a commit saves.
    pub fn note_state(&mut self, changes: &[Change]) {
        for (name, digest) in SIGNED_STATE.iter().zip(&mut self.state) {
            let latest = changes.iter().rev().find_map(|change| match change {
                Change::Put { space: Space::State, key, value } if key == name.as_bytes() => {
                    values::unwrap(Space::State, key, value).ok()
                }
                _ => None,
            });
            if let Some(value) = latest {
                *digest = Hash(Sha256::of(&[value]));
            }
        }
    }

    pub fn saved(&self) -> Change {
        values::put_json(Space::State, key::LOG.into(), &self.log)
    }
}

fn state_in(view: &View<'_>) -> Result<[Hash; 2]> {
    let [cursor, catalog] = SIGNED_STATE.map(|name| view.value(Space::State, name.as_bytes()));
    Ok([cursor?, catalog?].map(|value| Hash(Sha256::of(&[&value.unwrap_or_default()]))))
}
