//! A sealed block's body: a mark, [`Body`] in postcard's encoding, one Zstandard frame of runs, and
//! a checksum. This is a stored format.

use serde::{Deserialize, Serialize};

use super::{checksum, damaged};
use crate::evidence::chain::Hash;
use crate::store::backend::Heading;
use crate::store::error::Result;

/// No Zstandard frame starts with it.
const MARK: u8 = 3;

#[derive(Serialize, Deserialize)]
pub struct Body {
    /// The hash of the record before the first.
    pub prev: [u8; 32],
    /// The key of the base that the frame is compressed against.
    pub base: Option<u64>,
}

/// A body as it was read.
pub struct Parts<'a> {
    pub body: Body,
    /// One for each record.
    pub hashes: &'a [[u8; 32]],
    pub frame: &'a [u8],
}

impl Body {
    pub fn encode(&self, heading: &Heading, hashes: &[Hash], frame: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(64 + hashes.len() * 32 + frame.len());
        out.push(MARK);
        super::run::append(&mut out, self);
        for hash in hashes {
            out.extend(hash.0);
        }
        out.extend(frame);
        out.extend(checksum(heading, &out));
        out
    }
}

pub fn is_sealed(stored: &[u8]) -> bool {
    stored.first() == Some(&MARK)
}

pub fn decode<'a>(heading: &Heading, stored: &'a [u8]) -> Result<Parts<'a>> {
    let parts = || {
        let (bytes, sum) = stored.split_last_chunk()?;
        let bytes = bytes.get(1..).filter(|_| *sum == checksum(heading, bytes))?;
        let (body, rest) = postcard::take_from_bytes(bytes).ok()?;
        let records = usize::try_from(heading.last.n - heading.first_n + 1).ok()?;
        let (hashes, frame) = rest.split_at_checked(records.checked_mul(32)?)?;
        Some(Parts { body, hashes: hashes.as_chunks().0, frame })
    };
    parts().ok_or_else(|| damaged(heading, "do not match their checksum"))
}
