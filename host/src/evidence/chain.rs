//! The hash chain over stored records.
//!
//! A record's `hash` is SHA-256 over its RFC 8785 form without `hash` and `verdict`. That form
//! holds `n` and `prev`, which are known only once every record before it is hashed. They sort
//! after `changes`, so most of the hashing need not wait: see [`Unsealed`].

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::canonical::{self, Output};
use super::conceal::{parse_sha256, sha256_text};
use super::encode::Seams;
use super::sha256::Sha256;

const HASH_FIELD: &[u8] = br#","hash":"sha256:"#;
const HASH_DIGITS: usize = 64;
/// Enough for the fields that follow a transaction's tables.
const END_BYTES: usize = 64;

/// A record's hash. The default is the `prev` of record 1.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
#[derive(serde_with::SerializeDisplay, serde_with::DeserializeFromStr)]
pub struct Hash(pub [u8; 32]);

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&sha256_text(&self.0))
    }
}

impl FromStr for Hash {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_sha256(text).map(Self)
    }
}

/// The last record of a chain.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub n: u64,
    pub hash: Hash,
}

/// A record that is hashed as far as it can be without a place in the chain.
pub struct Unsealed {
    hasher: Sha256,
    /// The text between `n` and `prev`.
    between: Box<[u8]>,
    /// The text after `prev` but for its end. A transaction's is its tables, which tend to be
    /// those of the one before, and can outweigh its changes.
    shared: Arc<[u8]>,
    end: SmallVec<[u8; 2 * END_BYTES]>,
}

impl Unsealed {
    /// `neighbour` is a record that may have text in common with this one.
    pub fn new(draft: &[u8], seams: Seams, neighbour: Option<&Self>) -> Self {
        let rest = &draft[seams.prev..];
        let fits = |shared: &&Arc<[u8]>| {
            rest.strip_prefix(&***shared).is_some_and(|end| end.len() <= 2 * END_BYTES)
        };
        let shared = match neighbour.map(|it| &it.shared).filter(fits) {
            Some(shared) => shared.clone(),
            None => rest[..rest.len().saturating_sub(END_BYTES)].into(),
        };
        Self {
            hasher: Sha256::starting_with(&draft[..seams.n]),
            between: draft[seams.n..seams.prev].into(),
            end: SmallVec::from_slice(&rest[shared.len()..]),
            shared,
        }
    }

    /// The head of the chain once this record follows `before`.
    pub fn seal(&self, before: Head) -> Head {
        let mut hasher = self.hasher.clone();
        write_link(&mut hasher, &self.between, before);
        hasher.put(&self.shared);
        hasher.put(&self.end);
        Head { n: before.n + 1, hash: Hash(hasher.finish()) }
    }
}

/// From `n` to `prev`.
fn write_link(out: &mut impl Output, between: &[u8], before: Head) {
    out.put(br#","n":"#);
    canonical::integer(out, before.n + 1);
    out.put(between);
    out.put(br#","prev":"sha256:"#);
    canonical::hex(out, &before.hash.0);
    out.put(b"\"");
}

fn write_linked(out: &mut impl Output, draft: &[u8], seams: Seams, before: Head) {
    out.put(&draft[..seams.n]);
    write_link(out, &draft[seams.n..seams.prev], before);
    out.put(&draft[seams.prev..]);
}

/// The hash of a record that follows `before`.
pub fn hash(draft: &[u8], seams: Seams, before: Head) -> Hash {
    let mut hasher = Sha256::default();
    write_linked(&mut hasher, draft, seams, before);
    Hash(hasher.finish())
}

/// A chained record's line, as an export has it but for the verdict.
pub fn line(draft: &[u8], seams: Seams, before: Head, hash: Hash) -> Vec<u8> {
    let mut line = Vec::with_capacity(draft.len() + 256);
    write_linked(&mut line, draft, seams, before);
    line.pop();
    line.put(HASH_FIELD);
    canonical::hex(&mut line, &hash.0);
    line.put(b"\"}");
    line
}

/// Whether a line hashes to `claimed`.
pub fn line_has_hash(line: &str, claimed: Hash) -> bool {
    // A line as an export writes it is already canonical, up to the fields added at its end.
    let as_written = memchr::memmem::rfind(line.as_bytes(), HASH_FIELD).is_some_and(|at| {
        let end = line.get(at + HASH_FIELD.len() + HASH_DIGITS..).unwrap_or_default();
        let verdict =
            end.strip_prefix(r#"","verdict":""#).and_then(|end| end.strip_suffix(r#""}"#));
        (end == r#""}"# || verdict.is_some_and(|word| word.bytes().all(|b| b.is_ascii_lowercase())))
            && Sha256::of(&[&line.as_bytes()[..at], b"}"]) == claimed.0
    });
    as_written
        || serde_json::from_str::<serde_json::Map<_, _>>(line).is_ok_and(|mut fields| {
            fields.remove("hash");
            fields.remove("verdict");
            serde_json_canonicalizer::to_vec(&fields)
                .is_ok_and(|text| Sha256::of(&[&text]) == claimed.0)
        })
}
