//! Checks a chain of records: each hash and digest, each link, and each verdict that is stated.

mod fault;
mod links;
mod rests;
#[cfg(test)]
mod tests;
mod verdicts;

use serde::Serialize;

pub use self::fault::Fault;
use self::links::Links;
use self::rests::Rests;
use self::verdicts::Verdicts;
use super::chain::{self, Hash, Head};
use super::decode::{Decoder, Link};
use super::record::Record;
use super::verdict::Verdict;

#[derive(Debug, Default, Serialize)]
pub struct Verified {
    pub records: u64,
    pub digests_recomputed: u64,
    /// The stated verdicts that the records bear out.
    pub verdicts_confirmed: u64,
    /// Those that only records past the end of an export could bear out.
    pub verdicts_unconfirmed: u64,
    /// Those that say `pending`, as was true when they were printed, and have settled since.
    pub verdicts_outdated: u64,
    pub head: Head,
    pub pruned_through: Option<u64>,
    pub fault: Option<Fault>,
}

/// One record as it was read, with what was found of it alone.
pub struct Read<'a> {
    pub record: &'a Record,
    pub n: u64,
    pub prev: Hash,
    pub hash: Hash,
    pub matches_hash: bool,
    /// `None` unless it is a transaction whose changes are all there.
    pub matches_digest: Option<bool>,
    pub verdict: Option<Verdict>,
}

/// Takes records one at a time, and judges at the end: only a later record can tell a break that
/// `prune` made from any other, or settle a verdict.
#[derive(Default)]
pub struct Verifier {
    decoder: Decoder,
    verified: Verified,
    links: Links,
    rests: Rests,
    verdicts: Verdicts,
    /// The first record that is wrong in itself, with how many were read before it.
    changed: Option<(u64, Fault)>,
    wanted_head: Option<Hash>,
    has_wanted_head: bool,
}

impl Verifier {
    /// `wanted_head` is a hash noted earlier, which the chain must hold.
    pub fn new(wanted_head: Option<Hash>) -> Self {
        Self { wanted_head, ..Self::default() }
    }

    /// Takes a line of an export.
    pub fn add_line(&mut self, line: &str) {
        if let Err(problem) = self.read_line(line) {
            self.fail_next(problem);
            self.verified.records += 1;
        }
    }

    fn read_line(&mut self, line: &str) -> Result<(), String> {
        let (record, link) =
            self.decoder.decode_linked(line).map_err(|cause| format!("is not valid: {cause}"))?;
        let Link { n: Some(n), prev: Some(prev), hash: Some(hash), verdict, .. } = link else {
            return Err("is not a stored record: it lacks `n`, `prev` or `hash`".into());
        };
        let changed = |cause| format!("was changed: {cause}");
        let hash = hash.parse().map_err(changed)?;
        let tx = record.transaction();
        if tx.is_none() && verdict.is_some() {
            return Err("was changed: only a transaction has a verdict".into());
        }
        self.add(Read {
            record: &record,
            n,
            prev: prev.parse().map_err(changed)?,
            hash,
            matches_hash: chain::line_has_hash(line, hash),
            matches_digest: tx.and_then(|tx| Some(tx.recomputed_digest()? == tx.digest())),
            verdict: verdict.map(|word| word.parse()).transpose().map_err(changed)?,
        });
        Ok(())
    }

    pub fn add(&mut self, read: Read<'_>) {
        let before = self.verified.head;
        if !read.matches_hash {
            // Its own number may be what was changed.
            let n = if read.prev == before.hash { before.n.saturating_add(1) } else { read.n };
            self.fail(Fault::new(n, "was changed: it does not match its hash"));
        } else if read.matches_digest == Some(false) {
            self.fail(Fault::new(read.n, "was changed: its changes do not give its digest"));
        }
        match self.rests.add(read.n, read.record) {
            Ok(is_recomputed) => self.verified.digests_recomputed += u64::from(is_recomputed),
            Err(fault) => self.fail(fault),
        }
        let head = Head { n: read.n, hash: read.hash };
        self.links.add(before, read.prev, head, read.record);
        self.verdicts.add(read.n, read.record, read.verdict);
        self.has_wanted_head |= self.wanted_head == Some(read.hash);
        self.verified.digests_recomputed += u64::from(read.matches_digest == Some(true));
        self.verified.records += 1;
        self.verified.head = head;
    }

    /// Notes a fault of what should come next.
    pub fn fail_next(&mut self, problem: impl Into<String>) {
        self.fail(Fault::new(self.verified.head.n.saturating_add(1), problem));
    }

    fn fail(&mut self, fault: Fault) {
        self.changed.get_or_insert((self.verified.records, fault));
    }

    /// For an export, which may have been cut short or printed as it grew.
    pub fn finish(self) -> Verified {
        // A head that is the last record says that nothing was cut off.
        let is_whole = self.wanted_head == Some(self.verified.head.hash);
        self.judge(is_whole, true)
    }

    /// For a store, whose verdicts must be exactly those of its records.
    pub fn finish_exactly(self) -> Verified {
        self.judge(true, false)
    }

    fn judge(self, is_whole: bool, may_be_outdated: bool) -> Verified {
        let mut verified = self.verified;
        let pruned = self.links.pruned();
        let in_chain = [self.changed, self.links.first_unexplained_break()];
        let in_chain = in_chain.into_iter().flatten().min_by_key(|(index, _)| *index);
        let is_anchor = |hash: &Hash| pruned.is_some_and(|it| it.through_hash == hash.to_string());
        let missing_head = self.wanted_head.filter(|it| !self.has_wanted_head && !is_anchor(it));
        let missing_head = missing_head.map(|wanted| {
            let or_pruned =
                if pruned.is_some() { ", unless that head is among the pruned records" } else { "" };
            Fault::new(
                verified.head.n.saturating_add(1),
                format!(
                    "or a later one was cut off, or the tail was rewritten{or_pruned}: no record has the hash {wanted}"
                ),
            )
        });
        let verdicts = self.verdicts.finish();
        let misstated = [
            verdicts.first_wrong,
            verdicts.first_unconfirmed.filter(|_| is_whole),
            verdicts.first_outdated.filter(|_| !may_be_outdated),
        ];
        let misstated = misstated.into_iter().flatten().min_by_key(|fault| fault.n);
        verified.fault = in_chain.map(|(_, fault)| fault).or(missing_head).or(misstated);
        verified.verdicts_confirmed = verdicts.confirmed;
        verified.verdicts_unconfirmed = verdicts.unconfirmed;
        verified.verdicts_outdated = verdicts.outdated;
        verified.pruned_through = pruned.map(|pruned| pruned.through);
        verified
    }
}
