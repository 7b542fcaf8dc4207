//! The rows of [`Space::Log`]. This is a stored format.

use std::ops::Range;

use crate::store::backend::{Change, Keys, Space};
use crate::store::values;

/// Subtrees from this level up are stored. Lower ones are worked out from the records' hashes.
pub const TILE_LEVEL: u8 = 8;
/// The leaves under one subtree of that level are a tile.
pub const TILE_LEAVES: u64 = 1 << TILE_LEVEL;

/// A key is a kind's two bytes, and a number.
#[derive(Clone, Copy)]
pub enum Row {
    /// The root of a subtree of this level, by its index.
    Subtree(u8),
    /// The hashes of a tile's pruned records, by tile.
    PrunedLeaves,
    /// By record number.
    Landmark,
    /// By tile.
    Locator,
}

impl Row {
    pub fn key(self, number: u64) -> Vec<u8> {
        let kind = match self {
            Self::Subtree(level) => [1, level],
            Self::PrunedLeaves => [2, 0],
            Self::Landmark => [3, 0],
            Self::Locator => [4, 0],
        };
        [&kind[..], &number.to_be_bytes()].concat()
    }

    pub fn keys(self, numbers: Range<u64>) -> Keys {
        self.key(numbers.start)..self.key(numbers.end)
    }

    pub fn put(self, number: u64, value: Vec<u8>) -> Change {
        values::put(Space::Log, self.key(number), value)
    }

    pub fn remove(self, numbers: Range<u64>) -> Change {
        Change::Remove { space: Space::Log, keys: self.keys(numbers) }
    }
}

pub fn number_in(key: &[u8]) -> crate::store::error::Result<u64> {
    let number = key.last_chunk().ok_or_else(|| values::unreadable(Space::Log))?;
    Ok(u64::from_be_bytes(*number))
}
