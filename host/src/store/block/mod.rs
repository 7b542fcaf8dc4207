//! Blocks of consecutive records: how they are packed, indexed, and read back.
//!
//! A body has one of two forms. The sealer writes [`body`]'s. The other is Zstandard-compressed
//! JSON Lines, which the first formats wrote, and which `prune` writes of a block that it cuts.

pub mod body;
mod compression;
mod entry;
pub mod index;
mod reader;
pub mod run;
pub mod spooled;

pub use self::compression::{compress, compress_against, decompress};
pub use self::entry::Entry;
use self::index::Summary;
pub use self::reader::BlockReader;
use super::backend::{Block, Heading};
use super::error::StoreError;
use crate::evidence::chain::Head;

pub fn damaged(heading: &Heading, how: &str) -> StoreError {
    StoreError::Damaged(format!("records {} to {} {how}", heading.first_n, heading.last.n))
}

/// Ties a block's index and body to its heading.
fn checksum(heading: &Heading, bytes: &[u8]) -> [u8; 8] {
    let Heading { first_n, last, history, earliest, latest } = *heading;
    let numbers = [first_n, last.n, history.into(), earliest as u64, latest as u64];
    let seed = xxhash_rust::xxh3::xxh3_64(numbers.map(u64::to_le_bytes).as_flattened());
    let seed = xxhash_rust::xxh3::xxh3_64_with_seed(&last.hash.0, seed);
    xxhash_rust::xxh3::xxh3_64_with_seed(bytes, seed).to_le_bytes()
}

/// A block of records that are already chained. It keeps their lines byte for byte.
pub fn of_lines(history: u32, entries: &[Entry]) -> Option<Block> {
    let (first, last) = (entries.first()?, entries.last()?);
    let summary = Summary::of(entries.iter().map(|entry| &entry.record));
    let heading = summary.heading(first.n, Head { n: last.n, hash: last.hash }, history);
    let text: String = entries.iter().map(|entry| entry.line() + "\n").collect();
    Some(Block { heading, index: summary.index(&heading), body: compress(text.as_bytes()) })
}
