//! Verifies a store: its chain, and everything beside the chain that a reader relies on.

use std::collections::BTreeMap;
use std::ops::ControlFlow::Continue;

use rayon::prelude::*;
use strum::VariantArray;

use super::backend::{Heading, Space};
use super::block::index::{Index, Summary};
use super::block::{BlockReader, Entry};
use super::error::{Result, StoreError};
use super::group::{Group, Judge};
use super::handle::Store;
use super::log::TreeCheck;
use super::spans::SpanCheck;
use super::terms;
use super::values::{self, StoredGap};
use super::view::View;
use crate::evidence::chain::Head;
use crate::evidence::record::Record;
use crate::evidence::verify::{Against, Fault, Read, Verified, Verifier};

/// Blocks are checked side by side, this many for each thread at a time.
const BLOCKS_PER_THREAD: usize = 4;
const MAX_THREADS: usize = 8;

struct StoredBlock {
    heading: Heading,
    index: Vec<u8>,
    body: Vec<u8>,
    base: Vec<u8>,
}

/// What can be found of a block by itself.
struct CheckedBlock {
    entries: Vec<Entry>,
    /// For each entry, whether it matches its hash, and its digest.
    matches: Vec<(bool, Option<bool>)>,
    is_indexed_truly: bool,
}

/// Follows the chain in order.
struct Walk<'a> {
    verifier: Verifier<'a>,
    tree: Option<TreeCheck<'a>>,
    spans: Result<SpanCheck>,
    /// `None` if the tables cannot be read, which is a fault of its own.
    judge: Option<Judge>,
    /// `None` before the first boundary.
    history: Option<u32>,
    gaps: BTreeMap<u64, (u64, StoredGap)>,
    /// The first fault that leaves the records themselves sound.
    beside_chain: Option<Fault>,
}

pub fn verify(store: &Store, against: Against<'_>) -> Result<Verified> {
    // One snapshot, or a prune in the meantime would look like tampering.
    let view = store.view()?;
    let log = view.log();
    let mut walk = Walk {
        verifier: Verifier::new(against),
        tree: None,
        spans: SpanCheck::new(&view),
        judge: Judge::of(&view, |_| {}).ok(),
        history: None,
        gaps: BTreeMap::new(),
        beside_chain: None,
    };
    let mut tree_begun = Ok(());
    // A log that cannot be read is found among the tables.
    if let Ok(Some(log)) = &log {
        tree_begun = TreeCheck::new(&view, log).and_then(|tree| {
            walk.verifier.add_signed_head(Ok(tree.reader.export_head(None)?));
            walk.tree = Some(tree);
            Ok(())
        });
    }
    if let Some(damage) = damage_in(walk.read_all(&view))? {
        walk.verifier.fail_next(format!("cannot be read: {damage}"));
    }
    let reader = walk.tree.as_ref().map(|tree| &tree.reader);
    let prove = |earlier| Some(reader?.prove_extension(earlier, reader?.size).ok()??.path);
    let mut verified = walk.verifier.finish_exactly(prove);
    let in_tree = tree_begun.and_then(|()| walk.tree.map_or(Ok(()), TreeCheck::finish));
    let derived = in_tree.and_then(|()| walk.spans?.finish());
    let in_tables = match derived.and_then(|()| check_tables(&view, &walk.gaps, &verified)) {
        Ok(fault) => fault,
        Err(error) => damage_in(Err(error))?.map(|damage| {
            Fault::new(verified.head.n, format!("ends a store that is damaged: {damage}"))
        }),
    };
    verified.fault = verified.fault.take().or(walk.beside_chain).or(in_tables);
    verified.signature.take_if(|_| verified.fault.is_some());
    Ok(verified)
}

fn damage_in(result: Result<()>) -> Result<Option<String>> {
    match result {
        Err(StoreError::Damaged(damage)) => Ok(Some(damage)),
        other => other.map(|()| None),
    }
}

impl Walk<'_> {
    fn read_all(&mut self, view: &View<'_>) -> Result<()> {
        let at_once = rayon::current_num_threads().min(MAX_THREADS) * BLOCKS_PER_THREAD;
        let mut blocks = Vec::new();
        // Not through the view's own checks: the chain says better what is wrong with a hole.
        let read = view.0.blocks_after(0, &mut |heading, index| {
            Index::read(heading, index)?;
            let (body, base) = view.body(heading)?;
            blocks.push(StoredBlock { heading: *heading, index: index.into(), body, base });
            if blocks.len() == at_once {
                self.take_all(std::mem::take(&mut blocks))?;
            }
            Ok(Continue(()))
        });
        self.take_all(blocks).and(read)
    }

    fn take_all(&mut self, blocks: Vec<StoredBlock>) -> Result<()> {
        let checked: Vec<_> = blocks.par_iter().map_init(BlockReader::default, check).collect();
        for (block, checked) in blocks.iter().zip(checked) {
            self.take(&block.heading, checked?);
        }
        Ok(())
    }

    fn take(&mut self, heading: &Heading, checked: CheckedBlock) {
        if !checked.is_indexed_truly {
            let problem = "starts a block whose index is not that of its records";
            self.beside_chain.get_or_insert(Fault::new(heading.first_n, problem));
        }
        let mut matches = checked.matches.into_iter();
        for mut group in Group::all_in(checked.entries) {
            if let Some(judge) = &mut self.judge {
                judge.judge(heading.history, &mut group);
            }
            for (entry, (matches_hash, matches_digest)) in group.entries().zip(&mut matches) {
                let Entry { n, prev, hash, record, .. } = entry;
                self.note_context(heading.history, entry);
                if let Ok(spans) = &mut self.spans {
                    spans.add(heading.history, entry);
                }
                if let Some(tree) = &mut self.tree {
                    tree.add(entry);
                }
                self.verifier.add(Read {
                    record,
                    n: *n,
                    prev: *prev,
                    hash: *hash,
                    matches_hash,
                    matches_digest,
                    verdict: group.verdict,
                });
            }
        }
    }

    fn note_context(&mut self, history: u32, entry: &Entry) {
        match &entry.record {
            Record::Boundary(boundary) => self.history = Some(boundary.history),
            Record::Gap(gap) => {
                self.gaps.insert(gap.id, (entry.n, StoredGap { history, gap: (**gap).clone() }));
            }
            _ => {}
        }
        if self.history.is_some_and(|in_chain| in_chain != history) {
            let problem = "is filed under another history than its boundary's";
            self.beside_chain.get_or_insert(Fault::new(entry.n, problem));
        }
    }
}

fn check(reader: &mut BlockReader, block: &StoredBlock) -> Result<CheckedBlock> {
    let StoredBlock { heading, index, body, base } = block;
    let entries = reader.read_unchecked(heading, body, base)?;
    let mut scratch = Vec::new();
    let matches = entries.iter().map(|entry| {
        // The digest first: hashing works out one that is not stated.
        let matches_digest = entry.matches_digest();
        (entry.matches_hash(&mut scratch), matches_digest)
    });
    let matches = matches.collect();
    let is_indexed_truly = is_index_of(&entries, heading, Index::read(heading, index)?);
    Ok(CheckedBlock { entries, matches, is_indexed_truly })
}

fn is_index_of(entries: &[Entry], heading: &Heading, index: Index<'_>) -> bool {
    let (Some(first), Some(last)) = (entries.first(), entries.last()) else { return false };
    let records = || entries.iter().map(|entry| &entry.record);
    let summary = Summary::of(records());
    let last = Head { n: last.n, hash: last.hash };
    let mut missing = summary.terms.iter().filter(|term| !index.holds(**term));
    let has_terms = if index.is_released {
        let mut added_since = Vec::new();
        records().for_each(|record| terms::collect_added_since_release(record, &mut added_since));
        missing.all(|term| added_since.contains(term))
    } else {
        index.terms().eq(summary.terms.iter().copied())
    };
    has_terms && *heading == summary.heading(first.n, last, heading.history)
}

fn check_tables(
    view: &View<'_>,
    in_chain: &BTreeMap<u64, (u64, StoredGap)>,
    verified: &Verified,
) -> Result<Option<Fault>> {
    view.check_end()?;
    view.log()?;
    for &space in Space::VARIANTS {
        view.values(space, &values::all(), |_, _| Ok(Continue(())))?;
    }
    if view.pruned_through()? != verified.pruned_through.unwrap_or(0) {
        return Err(StoreError::Damaged("its `pruned_through` is not the chain's".into()));
    }
    let in_table: BTreeMap<_, _> = view.all_gaps()?.into_iter().map(|it| (it.gap.id, it)).collect();
    if let Some((id, (n, _))) = in_chain.iter().find(|(id, (_, gap))| in_table.get(id) != Some(gap))
    {
        return Ok(Some(Fault::new(*n, format!("is gap {id}, which `gaps` has otherwise"))));
    }
    // The rows of pruned gaps stay.
    match in_table.keys().find(|id| !in_chain.contains_key(id)) {
        Some(id) if verified.pruned_through.is_none() => {
            Err(StoreError::Damaged(format!("`gaps` has a gap {id}, which the chain does not")))
        }
        _ => Ok(None),
    }
}
