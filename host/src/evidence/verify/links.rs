//! Whether each record follows the one before it, or `prune` explains why not.

use std::cmp::Ordering;

use super::fault::Fault;
use crate::evidence::chain::{Hash, Head};
use crate::evidence::record::{Pruned, Record};

/// Pruning keeps a boundary, a plugin list and the gaps in force: far fewer than this.
const MAX_KEPT: usize = 100_000;

#[derive(Default)]
pub struct Links {
    read: usize,
    /// The hashes of the first records, which pruning may have kept.
    leading: Vec<Hash>,
    breaks: Vec<Break>,
    pruned: Option<Pruned>,
}

/// A record that does not follow the one before.
struct Break {
    /// Among those read.
    index: usize,
    after: u64,
    n: u64,
    prev: Hash,
}

impl Links {
    pub fn add(&mut self, before: Head, prev: Hash, head: Head, record: &Record) {
        let follows = prev == before.hash && Some(head.n) == before.n.checked_add(1);
        if !follows && self.breaks.len() <= MAX_KEPT {
            self.breaks.push(Break { index: self.read, after: before.n, n: head.n, prev });
        }
        if self.read < MAX_KEPT {
            self.leading.push(head.hash);
        }
        if let Record::Event(event) = record
            && event.pruned.is_some()
        {
            self.pruned = event.pruned.clone();
        }
        self.read += 1;
    }

    /// The last prune, which is the one that counts.
    pub fn pruned(&self) -> Option<&Pruned> {
        self.pruned.as_ref()
    }

    /// With how many records were read before it.
    pub fn first_unexplained_break(&self) -> Option<(u64, Fault)> {
        let kept = self.pruned.iter().flat_map(|pruned| &pruned.kept);
        let in_place =
            kept.zip(&self.leading).take_while(|(kept, read)| **kept == read.to_string()).count();
        let is_explained = |at: &Break| {
            self.pruned.as_ref().is_some_and(|pruned| match at.index.cmp(&pruned.kept.len()) {
                Ordering::Less => at.index < in_place,
                Ordering::Equal => {
                    at.index == in_place && at.prev.to_string() == pruned.through_hash
                }
                Ordering::Greater => false,
            })
        };
        let at = self.breaks.iter().find(|at| !is_explained(at))?;
        let pruned_through = self.pruned.as_ref().map_or(0, |pruned| pruned.through);
        let expected = at.after.max(pruned_through).saturating_add(1);
        let fault = if at.n != expected {
            Fault::new(
                expected,
                format!("was removed or moved: record {} stands in its place", at.n),
            )
        } else {
            let problem =
                format!("was rewritten or removed: record {} does not follow from it", at.n);
            Fault::new(expected - 1, problem)
        };
        Some((at.index as u64, fault))
    }
}
