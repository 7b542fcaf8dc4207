//! The signed log: a Merkle tree over the records, kept beside the chain once signing starts.
//!
//! Whoever can write the store can change any of it. So nothing is signed on the store's word: what
//! is built upon is first held against the last signed head.

mod check;
mod landmarks;
mod locator;
mod pruning;
mod reader;
mod receipt;
mod rows;
mod shown;
mod signer;
#[cfg(test)]
mod tests;
mod tree;
mod writing;

use serde::{Deserialize, Serialize};

pub(super) use self::check::TreeCheck;
pub(super) use self::landmarks::Landmark;
pub use self::locator::Sought;
pub(super) use self::pruning::Removal;
pub use self::receipt::{NoReceipt, ReceiptOrder};
pub use self::shown::ShownHead;
pub(super) use self::signer::{Occasion, Signed, Signer};
pub(super) use self::tree::Tree;
pub use self::writing::PruneOrder;
use super::error::{Result, StoreError};
use super::values::key;
use super::view::View;
use crate::evidence::signed::{Bearings, SignedHead, Stamp};

/// What is saved of the tree with each commit.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Log {
    placement: Placement,
    /// How many of the first leaves are of records that a prune has reached.
    pruned_leaves: u64,
    bearings: Bearings,
    /// The last that was signed.
    pub head: SignedHead,
    /// The verifier key of that head, for showing. Nothing trusts it.
    pub key: String,
    /// A host ran without a key. The tree grows on, so that signing can resume.
    pub is_stopped: bool,
}

/// Which record is which leaf.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Placement {
    /// The records that an earlier prune had kept when signing started. They are the first leaves.
    kept: Vec<u64>,
    /// The leaves after those are the records past this one.
    after: u64,
}

impl Placement {
    fn index_of(&self, n: u64) -> Option<u64> {
        match n > self.after {
            true => Some(self.size_at(n) - 1),
            false => self.kept.binary_search(&n).ok().map(|index| index as u64),
        }
    }

    /// Of the tree that ends with record `n`.
    fn size_at(&self, n: u64) -> u64 {
        (self.kept.len() as u64).saturating_add(n.saturating_sub(self.after))
    }

    /// Undoes [`Self::size_at`].
    fn n_at(&self, size: u64) -> u64 {
        self.after.saturating_add(size.saturating_sub(self.kept.len() as u64))
    }
}

impl Log {
    /// What its head says, whoever signed it.
    pub fn stamp(&self) -> Result<Stamp> {
        self.head.unverified().map_err(|why| StoreError::Damaged(format!("its signed head {why}")))
    }
}

impl View<'_> {
    /// `None` if it has never been signed.
    pub fn log(&self) -> Result<Option<Log>> {
        self.state(key::LOG)
    }
}

fn not_as_signed(what: impl std::fmt::Display) -> StoreError {
    StoreError::Damaged(format!("{what} is not as it was signed"))
}
