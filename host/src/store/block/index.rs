//! What lets a search pass a block over: its times, and the hashes of its search terms.

use strum::VariantNames;

use super::{checksum, damaged};
use crate::evidence::chain::Head;
use crate::evidence::record::{Kind, Record};
use crate::store::backend::Heading;
use crate::store::error::Result;
use crate::store::terms::{self, Tag, term};

/// Not a multiple of a term's four, which tells an index that has one from one of formats 1 and 2.
const CHECKSUM_BYTES: usize = 7;

/// The times and terms of some records.
#[derive(Debug, Clone)]
pub struct Summary {
    earliest: i64,
    latest: i64,
    /// Sorted, each once.
    pub terms: Vec<u32>,
}

impl Summary {
    const EMPTY: Self = Self { earliest: i64::MAX, latest: i64::MIN, terms: Vec::new() };

    pub fn of<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        let mut summary = Self::EMPTY;
        for record in records {
            let time = record.time().unix_micros();
            summary.widen(time, time);
            terms::collect(record, &mut summary.terms);
        }
        summary.sorted()
    }

    pub fn merged<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut summary = Self::EMPTY;
        for part in parts {
            summary.widen(part.earliest, part.latest);
            summary.terms.extend(&part.terms);
        }
        summary.sorted()
    }

    fn widen(&mut self, earliest: i64, latest: i64) {
        self.earliest = self.earliest.min(earliest);
        self.latest = self.latest.max(latest);
    }

    fn sorted(mut self) -> Self {
        self.terms.sort_unstable();
        self.terms.dedup();
        self.terms.shrink_to_fit();
        self
    }

    pub fn heading(&self, first_n: u64, last: Head, history: u32) -> Heading {
        Heading { first_n, last, history, earliest: self.earliest, latest: self.latest }
    }

    /// As it is stored.
    pub fn index(&self, heading: &Heading) -> Vec<u8> {
        stored(spelt(&self.terms), heading)
    }
}

pub(super) fn spelt(terms: &[u32]) -> Vec<u8> {
    terms.iter().flat_map(|term| term.to_be_bytes()).collect()
}

pub(super) fn stored(mut spelt: Vec<u8>, heading: &Heading) -> Vec<u8> {
    spelt.extend(&checksum(heading, &spelt)[..CHECKSUM_BYTES]);
    spelt
}

/// A stored index, found to be as it was written.
#[derive(Clone, Copy)]
pub struct Index<'a> {
    terms: &'a [[u8; 4]],
    /// It was written in format 1 or 2.
    pub is_released: bool,
}

impl<'a> Index<'a> {
    pub fn read(heading: &Heading, stored: &'a [u8]) -> Result<Self> {
        let is_released = stored.len().is_multiple_of(4);
        let (terms, is_sound) = match stored.split_last_chunk::<CHECKSUM_BYTES>() {
            // It has no checksum, so only `verify` can find all that may be wrong with it.
            _ if is_released => {
                (stored, !stored.is_empty() && stored.as_chunks::<4>().0.is_sorted())
            }
            Some((terms, sum)) => (terms, checksum(heading, terms).starts_with(sum)),
            None => (stored, false),
        };
        if !is_sound || !(1..=heading.last.n).contains(&heading.first_n) {
            return Err(damaged(heading, "have an index that does not match its checksum"));
        }
        Ok(Self { terms: terms.as_chunks().0, is_released })
    }

    pub fn holds(&self, term: u32) -> bool {
        self.terms.binary_search(&term.to_be_bytes()).is_ok()
    }

    pub fn holds_kind(&self, kind: Kind) -> bool {
        self.holds(term(Tag::Kind, kind.into_str()))
    }

    /// Unlike what it holds, this is never true by chance.
    pub fn holds_only(&self, kind: Kind) -> bool {
        let is_other = |name: &&str| *name != kind.into_str() && self.holds(term(Tag::Kind, name));
        self.holds_kind(kind) && !Kind::VARIANTS.iter().any(is_other)
    }

    pub fn terms(&self) -> impl Iterator<Item = u32> {
        self.terms.iter().map(|term| u32::from_be_bytes(*term))
    }
}
