//! Gives packed records their place in the chain, and lays them out in blocks. It does no I/O.
//!
//! A commit must be durable at once, however small, but small blocks compress and search badly.
//! So each commit writes a small block, and once those add up they are replaced by one large one.

use std::sync::Arc;

use super::backend::{Block, Commit, Space};
use super::block::body::Body;
use super::block::index::Summary;
use super::block::run::{Content, Run};
use super::block::spooled::SpooledBlock;
use super::block::{compress, compress_against};
use super::log::Tree;
use super::outbox::batch::AlertBatch;
use super::spans::OpenSpan;
use super::update::Packed;
use super::values::{self, Extent, StoredGap, key};
use crate::evidence::chain::{Hash, Head};

/// Large enough to compress well, small enough that merging does not show in commit latency.
const FULL_BLOCK_BYTES: usize = 256 << 10;
/// A boundary whose difference from the base is above this share of the base becomes the base.
const REBASE_DIVISOR: usize = 4;

/// Cheap to clone, so that a commit that fails leaves the original as it was.
#[derive(Clone)]
pub struct Sealer {
    head: Head,
    released_through: u64,
    history: u32,
    /// The small runs since the last full block.
    tail: Vec<Arc<SealedRun>>,
    /// How many of those are in a commit already, and in how many blocks.
    written_runs: usize,
    written_blocks: usize,
    base: Option<Base>,
    span: OpenSpan,
    /// Once signing has started.
    pub tree: Option<Tree>,
}

/// A large boundary that later ones are stored as differences from.
#[derive(Clone)]
pub struct Base {
    /// The first record that uses it.
    pub n: u64,
    pub bytes: Arc<[u8]>,
    pub stored_bytes: usize,
}

struct SealedRun {
    before: Head,
    hashes: Vec<Hash>,
    summary: Arc<Summary>,
    bytes: Arc<[u8]>,
}

impl Sealer {
    pub fn new(
        Extent { head, released_through }: Extent,
        history: u32,
        base: Option<Base>,
        tree: Option<Tree>,
    ) -> Self {
        let (tail, span) = (Vec::new(), OpenSpan::default());
        Self {
            head,
            released_through,
            history,
            tail,
            written_runs: 0,
            written_blocks: 0,
            base,
            span,
            tree,
        }
    }

    pub fn head(&self) -> Head {
        self.head
    }

    /// Leaves what it has sealed as it is for good, as it must once some may have been pruned.
    pub fn forget_sealed(&mut self) {
        self.forget_tail();
        self.span = OpenSpan::default();
    }

    fn forget_tail(&mut self) {
        self.tail.clear();
        self.written_runs = 0;
        self.written_blocks = 0;
    }

    /// Adds the updates to a commit, as the next in the chain.
    pub fn seal<'a>(&mut self, updates: impl IntoIterator<Item = &'a Packed>, commit: &mut Commit) {
        commit.expected = self.head;
        for update in updates {
            for (sink, indexes) in &update.alerts {
                let numbers: Vec<_> =
                    indexes.iter().map(|&at| self.head.n + 1 + at as u64).collect();
                commit.changes.extend(AlertBatch::puts(sink, &numbers));
            }
            for run in &update.runs {
                self.seal_run(run, commit);
            }
            commit.changes.extend_from_slice(&update.changes);
        }
        if self.written_runs < self.tail.len() {
            commit.blocks.push(self.shared_block(&self.tail[self.written_runs..]));
            self.written_runs = self.tail.len();
            self.written_blocks += 1;
        }
        if let Some(tree) = &mut self.tree {
            tree.note_state(&commit.changes);
        }
        commit.head = self.head;
        if commit.head != commit.expected {
            let extent = Extent { head: self.head, released_through: self.released_through };
            commit.changes.push(values::put_json(Space::State, key::EXTENT.into(), &extent));
        }
    }

    fn seal_run(&mut self, run: &Run, commit: &mut Commit) {
        let history = run.history.unwrap_or(self.history);
        if history != self.history || !matches!(run.content, Content::Small(_)) {
            self.merge_tail(commit);
            self.history = history;
        }
        for gap in &run.gaps {
            let stored = StoredGap { history, gap: gap.clone() };
            commit.changes.push(values::put_json(Space::Gaps, values::number(gap.id), &stored));
        }
        let before = self.head;
        let mut hashes = Vec::with_capacity(run.unsealed.len());
        for (record, outline) in run.unsealed.iter().zip(&run.outlines) {
            self.head = record.seal(self.head);
            hashes.push(self.head.hash);
            commit.changes.extend(self.span.add(self.head.n, history, outline));
            if let Some(tree) = &mut self.tree {
                tree.add(self.head, outline, &mut commit.changes);
            }
        }
        match &run.content {
            Content::Small(bytes) => {
                let (summary, bytes) = (run.summary.clone(), bytes.clone());
                self.tail.push(Arc::new(SealedRun { before, hashes, summary, bytes }));
                if self.tail.iter().map(|run| run.bytes.len()).sum::<usize>() >= FULL_BLOCK_BYTES {
                    self.merge_tail(commit);
                }
            }
            Content::Compressed(frame) => {
                commit.blocks.push(self.block(before, &hashes, &run.summary, None, frame));
            }
            Content::Spooled(content) => {
                let heading = run.summary.heading(self.head.n, self.head, self.history);
                let content = content.clone();
                commit.spooled.push(SpooledBlock { heading, prev: before.hash, content });
            }
            Content::LargeBoundary(bytes) => {
                let (base, frame) = self.difference(before.n + 1, bytes, commit);
                commit.blocks.push(self.block(before, &hashes, &run.summary, Some(base), &frame));
            }
        }
    }

    /// Returns the key of a base, and a frame against it.
    fn difference(&mut self, n: u64, bytes: &Arc<[u8]>, commit: &mut Commit) -> (u64, Vec<u8>) {
        if let Some(base) = &self.base {
            let frame = compress_against(&base.bytes, bytes);
            if frame.len() <= base.stored_bytes / REBASE_DIVISOR {
                return (base.n, frame);
            }
        }
        let stored = compress(bytes);
        self.base = Some(Base { n, bytes: bytes.clone(), stored_bytes: stored.len() });
        commit.changes.push(values::put(Space::Bases, values::number(n), stored));
        (n, compress_against(bytes, bytes))
    }

    fn merge_tail(&mut self, commit: &mut Commit) {
        let is_one_block = self.written_blocks == 1 && self.written_runs == self.tail.len();
        if let Some(first) = self.tail.first().filter(|_| !is_one_block) {
            if self.written_blocks > 0 {
                commit.removed.push(first.before.n + 1..=commit.expected.n);
            }
            commit.blocks.push(self.shared_block(&self.tail));
        }
        self.forget_tail();
    }

    fn shared_block(&self, runs: &[Arc<SealedRun>]) -> Block {
        let hashes: Vec<_> = runs.iter().flat_map(|run| &run.hashes).copied().collect();
        let summary = Summary::merged(runs.iter().map(|run| &*run.summary));
        let bytes = runs.iter().map(|run| &*run.bytes).collect::<Vec<_>>().concat();
        self.block(runs[0].before, &hashes, &summary, None, &compress(&bytes))
    }

    fn block(
        &self,
        before: Head,
        hashes: &[Hash],
        summary: &Summary,
        base: Option<u64>,
        frame: &[u8],
    ) -> Block {
        let last = Head { n: before.n + hashes.len() as u64, hash: hashes[hashes.len() - 1] };
        let heading = summary.heading(before.n + 1, last, self.history);
        let body = Body { prev: before.hash.0, base }.encode(&heading, hashes, frame);
        Block { heading, index: summary.index(&heading), body }
    }
}
