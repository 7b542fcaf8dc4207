//! How keys and values are spelt in a backend's spaces. All of it is stored, and must not change.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::backend::{Change, Keys, Space};
use super::error::{Result, StoreError};
use crate::evidence::chain::Head;
use crate::evidence::record::Gap;

/// The keys of [`Space::State`], whose values are JSON.
pub mod key {
    pub const CURSOR: &str = "progress";
    pub const CATALOG: &str = "knowledge";
    pub const PLUGINS: &str = "plugins";
    pub const PLUGIN_FITS: &str = "plugin_fits";
    pub const SILENCES: &str = "silences";
    pub const FOLLOWED: &str = "requests_followed";
    pub const CONDITION: &str = "condition";
    pub const PRUNED_THROUGH: &str = "pruned_through";
    pub const EXTENT: &str = "extent";
    pub const RECORD_SINKS: &str = "record_sinks";
    pub const LOG: &str = "log";
}

/// How far the chain goes, under a checksum. Formats 1 and 2 have none until they gain a record.
#[derive(Serialize, Deserialize)]
pub struct Extent {
    pub head: Head,
    /// Only blocks up to this record can be of those formats, whose indexes have no checksum.
    pub released_through: u64,
}

/// A value of [`Space::Gaps`]: a gap in its latest form, under its id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredGap {
    pub history: u32,
    pub gap: Gap,
}

/// Sorts as the number does.
pub fn number(n: u64) -> Vec<u8> {
    n.to_be_bytes().into()
}

/// A key among those of one plugin or sink.
pub fn owned_by(owner: &str, rest: &[u8]) -> Vec<u8> {
    [&(owner.len() as u32).to_be_bytes(), owner.as_bytes(), rest].concat()
}

/// Undoes [`owned_by`].
pub fn owner_of(key: &[u8]) -> Option<(&str, &[u8])> {
    let (length, rest) = key.split_first_chunk()?;
    let (owner, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    Some((str::from_utf8(owner).ok()?, rest))
}

/// Sorts after any number and any text.
const END: [u8; 9] = [0xff; 9];

pub fn all() -> Keys {
    from(Vec::new())
}

pub fn from(first: Vec<u8>) -> Keys {
    first..END.into()
}

pub fn all_of(owner: &str) -> Keys {
    owned_by(owner, &[])..owned_by(owner, &END)
}

pub fn only(key: &[u8]) -> Keys {
    key.into()..[key, &[0]].concat()
}

fn checksum(space: Space, key: &[u8], value: &[u8]) -> [u8; 8] {
    let place = xxh3_64_with_seed(key, xxh3_64(space.into_str().as_bytes()));
    xxh3_64_with_seed(value, place).to_le_bytes()
}

/// A value as it is stored: followed by a checksum of it and its place.
pub fn wrap(space: Space, key: &[u8], mut value: Vec<u8>) -> Vec<u8> {
    value.extend(checksum(space, key, &value));
    value
}

pub fn unwrap<'a>(space: Space, key: &[u8], stored: &'a [u8]) -> Result<&'a [u8]> {
    match stored.split_last_chunk() {
        Some((value, sum)) if *sum == checksum(space, key, value) => Ok(value),
        _ => Err(StoreError::Damaged(format!("a row of `{space}` does not match its checksum"))),
    }
}

pub fn put(space: Space, key: Vec<u8>, value: Vec<u8>) -> Change {
    Change::Put { space, value: wrap(space, &key, value), key }
}

pub fn put_json(space: Space, key: Vec<u8>, value: &impl Serialize) -> Change {
    put(space, key, to_json(value))
}

pub fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("what is stored has only string and integer keys")
}

pub fn from_json<'a, T: Deserialize<'a>>(space: Space, json: &'a [u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|_| unreadable(space))
}

pub fn unreadable(space: Space) -> StoreError {
    StoreError::Damaged(format!("a row of `{space}` cannot be read"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_reads_back_only_whole_and_in_its_own_place() {
        let stored = wrap(Space::State, b"key", b"value".into());
        assert_eq!(unwrap(Space::State, b"key", &stored).unwrap(), b"value");
        assert!(unwrap(Space::Gaps, b"key", &stored).is_err());
        assert!(unwrap(Space::State, b"kez", &stored).is_err());
        assert!(unwrap(Space::State, b"key", &[]).is_err());
        for bit in 0..stored.len() * 8 {
            let mut flipped = stored.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(unwrap(Space::State, b"key", &flipped).is_err(), "bit {bit}");
        }
    }

    #[test]
    fn an_owner_has_its_own_keys_and_no_others() {
        for rest in [&b""[..], "\u{10ffff}".as_bytes(), &number(u64::MAX)] {
            let key = owned_by("row", rest);
            assert_eq!(owner_of(&key), Some(("row", rest)));
            assert!(all_of("row").contains(&key) && all().contains(&key));
            assert!(!all_of("ro").contains(&key) && !all_of("row-limit").contains(&key));
        }
    }
}
