//! The hash chain over stored records: extending it, and checking it.
//!
//! A record's `hash` is SHA-256 over its RFC 8785 form without `hash` and `verdict`. That form
//! holds `prev`, the hash of the record before it.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::canonical::{self, Sink};
use super::conceal::{parse_sha256, sha256_text};
use super::decode::Decoder;
use super::encode::{self, Link};
use super::record::{Pruned, Record};

const HASH_FIELD: &[u8] = br#","hash":"sha256:"#;
const HASH_DIGITS: usize = 64;
/// Pruning keeps a boundary, a plugin list and the gaps in force: far fewer than this.
const MAX_KEPT: usize = 100_000;

/// The last record of a chain.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub n: u64,
    pub hash: String,
}

impl Default for Head {
    fn default() -> Self {
        Self { n: 0, hash: sha256_text(&[0; 32]) }
    }
}

impl Head {
    /// Appends the record's stored line, newline included, and moves the head to it.
    pub fn append(&mut self, out: &mut Vec<u8>, connector: &str, record: &Record) {
        self.n += 1;
        let start = out.len();
        encode::record(out, record, Some(&Link { connector, n: self.n, prev: &self.hash }));
        let hash = Sha256::digest(&out[start..]);
        out.pop();
        out.put(HASH_FIELD);
        canonical::hex(out, &hash);
        let digits = str::from_utf8(&out[out.len() - HASH_DIGITS..]).expect("hex is ASCII");
        self.hash.replace_range("sha256:".len().., digits);
        out.put(b"\"}\n");
    }
}

/// Whether a line hashes to `claimed`.
fn hash_holds(line: &str, claimed: &[u8; 32]) -> bool {
    // A line as the store wrote it is already canonical, up to the fields added at its end.
    let as_stored = memchr::memmem::rfind(line.as_bytes(), HASH_FIELD).is_some_and(|at| {
        let end = line.get(at + HASH_FIELD.len() + HASH_DIGITS..).unwrap_or_default();
        let verdict =
            end.strip_prefix(r#"","verdict":""#).and_then(|end| end.strip_suffix(r#""}"#));
        (end == r#""}"# || verdict.is_some_and(|word| word.bytes().all(|b| b.is_ascii_lowercase())))
            && Sha256::new().chain_update(&line[..at]).chain_update("}").finalize()[..]
                == claimed[..]
    });
    as_stored
        || serde_json::from_str::<serde_json::Map<_, _>>(line).is_ok_and(|mut fields| {
            fields.remove("hash");
            fields.remove("verdict");
            serde_json_canonicalizer::to_vec(&fields)
                .is_ok_and(|text| Sha256::digest(text)[..] == claimed[..])
        })
}

/// The first thing wrong with a chain.
#[derive(Debug, Serialize)]
pub struct Fault {
    /// The number of the record at fault.
    pub n: u64,
    pub problem: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Verified {
    pub records: u64,
    pub digests_recomputed: u64,
    pub head: Head,
    pub pruned_through: Option<u64>,
    pub fault: Option<Fault>,
}

/// Checks lines one at a time. A break may be the work of `prune`, which only an event later in
/// the chain can tell, so the judgement waits for the end.
#[derive(Default)]
pub struct Verifier {
    decoder: Decoder,
    verified: Verified,
    /// The hashes of the first records, which pruning may have kept.
    leading: Vec<String>,
    /// Each record that does not follow the one before, by its index among those read.
    breaks: Vec<Break>,
    pruned: Option<Pruned>,
    changed: Option<(usize, Fault)>,
    wanted_head: Option<String>,
}

struct Break {
    index: usize,
    after: u64,
    n: u64,
    prev: String,
}

impl Verifier {
    /// `wanted_head` is a hash noted earlier, which the chain must hold.
    pub fn new(wanted_head: Option<[u8; 32]>) -> Self {
        Self { wanted_head: wanted_head.map(|hash| sha256_text(&hash)), ..Self::default() }
    }

    pub fn add(&mut self, line: &str) {
        let index = self.verified.records as usize;
        self.verified.records += 1;
        if let Err(fault) = self.check(index, line) {
            self.changed.get_or_insert((index, fault));
        }
    }

    /// Notes that what should come next could not be read.
    pub fn add_unreadable(&mut self, cause: &str) {
        let fault = self.fault_at_next(format!("cannot be read: {cause}"));
        self.changed.get_or_insert((self.verified.records as usize, fault));
    }

    fn fault_at_next(&self, problem: String) -> Fault {
        Fault { n: self.verified.head.n.saturating_add(1), problem }
    }

    fn check(&mut self, index: usize, line: &str) -> Result<(), Fault> {
        #[derive(Deserialize)]
        struct Linked {
            n: u64,
            prev: String,
            hash: String,
        }
        let Linked { n, prev, hash } = serde_json::from_str(line)
            .map_err(|error| self.fault_at_next(format!("is not a stored record: {error}")))?;
        let before = std::mem::replace(&mut self.verified.head, Head { n, hash: hash.clone() });
        let follows = prev == before.hash;
        if !parse_sha256(&hash).is_ok_and(|claimed| hash_holds(line, &claimed)) {
            let n = if follows { before.n.saturating_add(1) } else { n };
            return Err(Fault { n, problem: "was changed: it does not match its hash".into() });
        }
        if (!follows || Some(n) != before.n.checked_add(1)) && self.breaks.len() <= MAX_KEPT {
            self.breaks.push(Break { index, after: before.n, n, prev });
        }
        self.wanted_head.take_if(|wanted| *wanted == hash);
        if index < MAX_KEPT {
            self.leading.push(hash);
        }
        let fault = |problem| Fault { n, problem };
        match self.decoder.decode(line).map_err(|cause| fault(format!("is not valid: {cause}")))? {
            Record::Transaction(tx) => match tx.recomputed_digest() {
                Some(digest) if digest != tx.digest => {
                    return Err(fault("was changed: its changes do not give its digest".into()));
                }
                Some(_) => self.verified.digests_recomputed += 1,
                None => {}
            },
            Record::Event(event) => self.pruned = event.pruned.or(self.pruned.take()),
            _ => {}
        }
        Ok(())
    }

    pub fn finish(mut self) -> Verified {
        let broken = self.first_unexplained_break();
        let earliest =
            [self.changed.take(), broken].into_iter().flatten().min_by_key(|(at, _)| *at);
        let anchor = self.pruned.as_ref().map(|pruned| &pruned.through_hash);
        let or_pruned =
            if anchor.is_some() { ", unless that head is among the pruned records" } else { "" };
        let missing_head = self.wanted_head.as_ref().filter(|wanted| Some(*wanted) != anchor);
        self.verified.fault = earliest.map(|(_, fault)| fault).or(missing_head.map(|wanted| {
            self.fault_at_next(format!(
                "or a later one was cut off, or the tail was rewritten{or_pruned}: no record has the hash {wanted}"
            ))
        }));
        self.verified.pruned_through = self.pruned.map(|pruned| pruned.through);
        self.verified
    }

    fn first_unexplained_break(&self) -> Option<(usize, Fault)> {
        let explained = |at: &Break| {
            self.pruned.as_ref().is_some_and(|pruned| match at.index.cmp(&pruned.kept.len()) {
                std::cmp::Ordering::Less => self.leading.starts_with(&pruned.kept[..=at.index]),
                std::cmp::Ordering::Equal => {
                    self.leading.starts_with(&pruned.kept) && at.prev == pruned.through_hash
                }
                std::cmp::Ordering::Greater => false,
            })
        };
        let at = self.breaks.iter().find(|at| !explained(at))?;
        let pruned_through = self.pruned.as_ref().map_or(0, |pruned| pruned.through);
        let expected = at.after.max(pruned_through).saturating_add(1);
        let fault = if at.n != expected {
            let problem = format!("was removed or moved: record {} stands in its place", at.n);
            Fault { n: expected, problem }
        } else {
            let problem =
                format!("was rewritten or removed: record {} does not follow from it", at.n);
            Fault { n: expected - 1, problem }
        };
        Some((at.index, fault))
    }
}
