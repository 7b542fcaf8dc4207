//! Removes the oldest records, leaving a chain that still verifies and an export that still replays.
//!
//! It goes in brief steps, so that the writer can commit in between.

mod cut;
mod round;

pub use self::cut::Cutoff;
use super::error::Result;
use super::log::PruneOrder;
use super::writer::Writer;

const BLOCKS_PER_ROUND: usize = 64;
const FEWEST_BLOCKS_PER_ROUND: usize = 2;

pub struct Pruning {
    cutoff: Cutoff,
    /// The head at the start, so that it ends however fast records come.
    last_n: u64,
    blocks_per_round: usize,
    /// All that is to go has gone, and only the disk space is left to give back.
    is_cut: bool,
    pub removed: u64,
}

impl Pruning {
    pub fn new(writer: &Writer, cutoff: Cutoff) -> Self {
        let last_n = writer.head_n();
        Self { cutoff, last_n, blocks_per_round: BLOCKS_PER_ROUND, is_cut: false, removed: 0 }
    }

    pub fn ordered(writer: &Writer, order: &PruneOrder) -> Self {
        Self { last_n: order.last_n.min(writer.head_n()), ..Self::new(writer, order.cutoff) }
    }

    /// Returns how many records it removed.
    pub fn run(mut self, writer: &mut Writer) -> Result<u64> {
        while self.step(writer)? {}
        Ok(self.removed)
    }

    /// Returns whether there is more to do.
    pub fn step(&mut self, writer: &mut Writer) -> Result<bool> {
        if self.is_cut {
            return writer.store.even_if_full(|store| store.backend.tidy());
        }
        match self.round(writer) {
            Ok(has_more) => self.is_cut = !has_more,
            Err(error) if error.is_full() && self.blocks_per_round > FEWEST_BLOCKS_PER_ROUND => {
                // What earlier rounds freed may be the room that the next needs.
                writer.store.backend.release_reserve();
                while writer.store.backend.tidy().unwrap_or(false) {}
                writer.store.backend.release_reserve();
                self.blocks_per_round /= 2;
            }
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    /// Returns whether another may find more.
    fn round(&mut self, writer: &mut Writer) -> Result<bool> {
        writer.settle()?;
        let view = writer.store.view()?;
        let after = view.pruned_through()?;
        let sent = view.furthest_behind(&writer.record_sinks)?;
        let last_n = sent.map_or(self.last_n, |(through, _)| through.min(self.last_n));
        let mut blocks = self.blocks_per_round;
        let (round, is_early) = loop {
            let cut = cut::find(&view, self.cutoff, after, last_n, blocks)?;
            if cut.through == after {
                return Ok(false);
            }
            match round::plan(&view, writer.sealer.tree.clone(), self.cutoff, after..cut.through)? {
                Some(round) => break (round, cut.is_early),
                // All that those blocks hold must be kept.
                None if cut.is_early => blocks *= 2,
                None => return Ok(false),
            }
        };
        drop(view);
        let event = round.update.pack(&writer.store.connector);
        writer.commit_rewrite(round.commit, event, round.tree)?;
        self.removed += round.removed;
        Ok(is_early)
    }
}
