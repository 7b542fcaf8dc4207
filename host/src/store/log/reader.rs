//! Reads the stored tree, and makes proofs from it.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow::{Break, Continue};

use super::rows::{Row, TILE_LEAVES, TILE_LEVEL};
use super::{Log, not_as_signed};
use crate::evidence::chain::Hash;
use crate::evidence::signed::{
    ExportHead, Extension, Frontier, Node, Subtrees, TreeHead, prove_extension, prove_inclusion,
};
use crate::store::backend::Space;
use crate::store::block::Entry;
use crate::store::error::{Result, StoreError};
use crate::store::values;
use crate::store::view::View;

/// A proof needs the tile of its leaf and the last one.
const TILES_REMEMBERED: usize = 2;

pub struct TreeReader<'a> {
    view: &'a View<'a>,
    log: &'a Log,
    pub size: u64,
    /// With their numbers, the latest used last.
    tiles: RefCell<Vec<(u64, Vec<Hash>)>>,
    /// Why a subtree could not be read, which the proving cannot pass on.
    error: Cell<Option<StoreError>>,
}

impl<'a> TreeReader<'a> {
    pub fn new(view: &'a View<'a>, log: &'a Log) -> Result<Self> {
        let size = log.placement.size_at(view.head()?.n);
        if log.pruned_leaves > size || log.pruned_leaves < log.placement.kept.len() as u64 {
            return Err(not_as_signed("its tree"));
        }
        Ok(Self { view, log, size, tiles: RefCell::default(), error: Cell::default() })
    }

    pub fn frontier_at(&self, size: u64) -> Result<Frontier> {
        self.unless_failed(Frontier::at(size, self))?.ok_or_else(|| not_as_signed("its tree"))
    }

    /// The index and path of a record. Fails unless it is whole, and in the tree with this head.
    pub fn prove(&self, entry: &Entry, head: &TreeHead) -> Result<(u64, Vec<Node>)> {
        let changed = || not_as_signed(format_args!("record {}", entry.n));
        let index = self.log.placement.index_of(entry.n).ok_or_else(changed)?;
        let path = self.unless_failed(prove_inclusion(index, head.size, self))?;
        let path = path.filter(|path| head.includes(index, entry.hash, path));
        let path = path.filter(|_| entry.matches_hash(&mut Vec::new()));
        Ok((index, path.ok_or_else(changed)?))
    }

    /// `None` if the earlier size is not smaller, or its leaves are no longer kept.
    pub fn prove_extension(&self, earlier: u64, size: u64) -> Result<Option<Extension>> {
        let path = if earlier < size { prove_extension(earlier, size, self) } else { None };
        Ok(self.unless_failed(path)?.map(|path| Extension { size: earlier, path }))
    }

    /// With a proof for the earlier size, if the export itself could not bear it out.
    pub fn export_head(&self, earlier: Option<u64>) -> Result<ExportHead> {
        let start = self.frontier_at(self.log.pruned_leaves)?;
        let mut head = ExportHead::new(self.log.head.clone(), start);
        if let Some(earlier) = earlier.filter(|size| *size < self.log.pruned_leaves) {
            head.extends.extend(self.prove_extension(earlier, self.size)?);
        }
        Ok(head)
    }

    fn unless_failed<T>(&self, found: Option<T>) -> Result<Option<T>> {
        self.error.take().map_or(Ok(found), Err)
    }

    /// The hashes of a tile's records; `None` if they are no longer kept.
    pub(super) fn leaves(&self, tile: u64) -> Result<Option<Vec<Hash>>> {
        let (first, mut leaves) = (tile * TILE_LEAVES, Vec::new());
        let end = self.size.min(first.saturating_add(TILE_LEAVES));
        if first < self.log.pruned_leaves {
            let row = self.view.value(Space::Log, &Row::PrunedLeaves.key(tile))?;
            let Some(row) = row else { return Ok(None) };
            leaves.extend(row.as_chunks().0.iter().copied().map(Hash));
        }
        let placement = &self.log.placement;
        let (after, last) = (placement.n_at(first + leaves.len() as u64), placement.n_at(end));
        if after < last {
            self.view.blocks_after(after, |heading, _| {
                let hashes = (heading.first_n..).zip(self.view.hashes(heading)?);
                leaves.extend(hashes.filter(|(n, _)| after < *n && *n <= last).map(|it| it.1));
                Ok(if heading.last.n < last { Continue(()) } else { Break(()) })
            })?;
        }
        Ok(Some(leaves))
    }

    pub(super) fn stored_subtree(&self, level: u8, index: u64) -> Result<Option<Node>> {
        let row = self.view.value(Space::Log, &Row::Subtree(level).key(index))?;
        let bytes = row.map(|row| row.try_into().map_err(|_| values::unreadable(Space::Log)));
        Ok(bytes.transpose()?.map(Node::from_bytes))
    }

    fn subtree_in_tile(&self, level: u8, index: u64) -> Result<Option<Node>> {
        let (tile, mut tiles) = ((index << level) / TILE_LEAVES, self.tiles.borrow_mut());
        let leaves = match tiles.iter().position(|(number, _)| *number == tile) {
            Some(at) => tiles.remove(at).1,
            None => self.leaves(tile)?.unwrap_or_default(),
        };
        let first = ((index << level) % TILE_LEAVES) as usize;
        let root = leaves.get(first..first + (1 << level)).map(|it| Frontier::of(it).root());
        if tiles.len() == TILES_REMEMBERED {
            tiles.remove(0);
        }
        tiles.push((tile, leaves));
        Ok(root)
    }
}

impl Subtrees for TreeReader<'_> {
    fn subtree(&self, level: u8, index: u64) -> Option<Node> {
        let read = match level < TILE_LEVEL {
            true => self.subtree_in_tile(level, index),
            false => self.stored_subtree(level, index),
        };
        read.unwrap_or_else(|error| {
            self.error.set(Some(error));
            None
        })
    }
}

impl View<'_> {
    /// What leads an export, if the store is being signed. `earlier` is the size of a saved head.
    pub fn export_head(&self, earlier: Option<u64>) -> Result<Option<ExportHead>> {
        let Some(log) = self.log()?.filter(|log| !log.is_stopped) else { return Ok(None) };
        TreeReader::new(self, &log)?.export_head(earlier).map(Some)
    }
}
