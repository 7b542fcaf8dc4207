//! What a prune does to the log. The prune is signed, so what it goes by is first held against the
//! tree: a record made to look old, or a gap hidden from it, stops it.

use std::collections::BTreeSet;

use super::landmarks::Landmarks;
use super::not_as_signed;
use super::reader::TreeReader;
use super::rows::{Row, TILE_LEAVES};
use super::tree::Tree;
use crate::evidence::Lsn;
use crate::evidence::signed::TreeHead;
use crate::store::backend::Change;
use crate::store::block::Entry;
use crate::store::error::Result;
use crate::store::view::View;

/// The hashes of about four million pruned records, 128 MiB, stay, so that a head which was saved
/// among them can still be checked.
const PRUNED_TILES_KEPT: u64 = if cfg!(test) { 2 } else { 16_384 };

pub struct Removal<'a> {
    /// The last record that goes, whose age decided the cut.
    pub last: &'a Entry,
    /// The last transaction that goes, which decided the gaps that may.
    pub last_transaction: Option<&'a Entry>,
    pub kept: Vec<&'a Entry>,
}

impl Tree {
    pub fn prune(
        &mut self,
        view: &View<'_>,
        removal: &Removal<'_>,
        changes: &mut Vec<Change>,
    ) -> Result<()> {
        let (reader, through) = (TreeReader::new(view, &self.log)?, removal.last.n);
        let (size, root) = (self.frontier.size(), self.frontier.root());
        let head = TreeHead { size, root, ..TreeHead::default() };
        for entry in removal.kept.iter().chain([&removal.last]).chain(&removal.last_transaction) {
            reader.prove(entry, &head)?;
        }
        let mut landmarks = Landmarks::read(view, self.log.bearings.landmarks)?;
        let kept: BTreeSet<_> = removal.kept.iter().map(|entry| entry.n).collect();
        if let Some(n) = in_force(&landmarks, removal).find(|n| !kept.contains(n)) {
            return Err(not_as_signed(format_args!("record {n}")));
        }
        for (n, _) in landmarks.0.extract_if(..=through, |n, _| !kept.contains(n)) {
            changes.push(Row::Landmark.remove(n..n + 1));
        }

        let pruned_leaves = self.log.placement.size_at(through);
        for tile in self.log.pruned_leaves / TILE_LEAVES..pruned_leaves.div_ceil(TILE_LEAVES) {
            let leaves = reader.leaves(tile)?.ok_or_else(|| not_as_signed("its tree"))?;
            let going = leaves.iter().take((pruned_leaves - tile * TILE_LEAVES) as usize);
            changes.push(Row::PrunedLeaves.put(tile, going.flat_map(|hash| hash.0).collect()));
        }
        let whole_tiles = pruned_leaves / TILE_LEAVES;
        changes.push(Row::Locator.remove(0..whole_tiles));
        // A kept record's proof needs its neighbours.
        let needed =
            kept.iter().filter_map(|n| Some(self.log.placement.index_of(*n)? / TILE_LEAVES));
        let (horizon, mut from) = (whole_tiles.saturating_sub(PRUNED_TILES_KEPT), 0);
        for tile in needed.filter(|tile| *tile < horizon).chain([horizon]) {
            changes.extend((from < tile).then(|| Row::PrunedLeaves.remove(from..tile)));
            from = tile + 1;
        }
        self.log.pruned_leaves = pruned_leaves;
        self.log.bearings.landmarks = landmarks.digest();
        self.log.bearings.pruned_through = through;
        Ok(())
    }
}

/// The records up to the cut that must stay.
fn in_force(landmarks: &Landmarks, removal: &Removal<'_>) -> impl Iterator<Item = u64> {
    let through = removal.last.n;
    let start = landmarks.history_around(through).start;
    let last_commit = removal.last_transaction.filter(|entry| entry.n >= start);
    let last_commit = last_commit.and_then(|entry| entry.record.transaction());
    let last_commit = last_commit.map_or(Lsn(0), |tx| tx.commit_lsn);
    let gaps = landmarks.gaps_among(start..through + 1);
    let gaps = gaps.filter(move |gap| gap.to.is_none_or(|to| to > last_commit)).map(|gap| gap.n);
    gaps.chain(landmarks.boundary_at(through)).chain(landmarks.plugins_at(through))
}
