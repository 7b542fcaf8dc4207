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
pub use self::rests::Rests;
use self::verdicts::Verdicts;
use super::chain::{self, Hash, Head};
use super::decode::{Decoder, Link};
use super::record::Record;
use super::signed::{self, Audit, ExportHead, Node, Signature, Trust};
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
    /// What a key that was given vouches for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
    /// It has a signed head, and no key was given to check that with.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub signature_unchecked: bool,
}

/// What a chain is held against, besides itself.
#[derive(Default, Clone, Copy)]
pub struct Against<'a> {
    /// A hash noted earlier, which the chain must hold.
    pub head: Option<Hash>,
    pub trust: Option<&'a Trust>,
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
pub struct Verifier<'a> {
    decoder: Decoder,
    verified: Verified,
    links: Links,
    rests: Rests,
    verdicts: Verdicts,
    /// The first record that is wrong in itself, with how many were read before it.
    changed: Option<(u64, Fault)>,
    against: Against<'a>,
    has_wanted_head: bool,
    /// Once a signed head has come. The error follows "a head that".
    audit: Option<Result<Audit<'a>, String>>,
}

impl<'a> Verifier<'a> {
    pub fn new(against: Against<'a>) -> Self {
        Self { against, ..Self::default() }
    }

    /// Takes a line of an export.
    pub fn add_line(&mut self, line: &str) {
        let is_first = self.verified.records == 0
            && self.audit.is_none()
            && !self.verified.signature_unchecked;
        if is_first && signed::type_of(line).is_some_and(|it| it == signed::HEAD) {
            let head = ExportHead::parse(line);
            self.add_signed_head(head.map_err(|cause| format!("is not valid: {cause}")));
        } else if let Err(problem) = self.read_line(line) {
            self.fail_next(problem);
            self.verified.records += 1;
        }
    }

    /// Before any record.
    pub fn add_signed_head(&mut self, head: Result<ExportHead, String>) {
        self.audit = self.against.trust.map(|trust| Audit::begin(trust, head?));
        self.verified.signature_unchecked = self.audit.is_none();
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
        self.has_wanted_head |= self.against.head == Some(read.hash);
        if let Some(Ok(audit)) = &mut self.audit {
            audit.add(head, read.record);
        }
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
        // A head that is signed, or is the last record, says that nothing was cut off.
        let is_whole = self.against.head == Some(self.verified.head.hash);
        let is_whole = is_whole || self.against.trust.is_some();
        self.judge(is_whole, true, |_| None)
    }

    /// For a store, whose verdicts must be exactly those of its records. `prove` shows how its
    /// signed head extends a tree of an earlier size.
    pub fn finish_exactly(self, prove: impl FnMut(u64) -> Option<Vec<Node>>) -> Verified {
        self.judge(true, false, prove)
    }

    fn judge(
        self,
        is_whole: bool,
        may_be_outdated: bool,
        prove: impl FnMut(u64) -> Option<Vec<Node>>,
    ) -> Verified {
        let mut verified = self.verified;
        let pruned = self.links.pruned();
        let in_chain = [self.changed, self.links.first_unexplained_break()];
        let in_chain = in_chain.into_iter().flatten().min_by_key(|(index, _)| *index);
        let is_anchor = |hash: &Hash| pruned.is_some_and(|it| it.through_hash == hash.to_string());
        let missing_head = self.against.head.filter(|it| !self.has_wanted_head && !is_anchor(it));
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
        let pruned_through = pruned.map(|pruned| pruned.through);
        let audited = self.against.trust.filter(|_| verified.records > 0 || self.audit.is_some());
        let audited = audited.map(|_| match self.audit {
            Some(Ok(audit)) => audit.finish(verified.head, pruned_through.unwrap_or(0), prove),
            Some(Err(why)) => {
                Err(Fault::new(verified.head.n, format!("is under a head that {why}")))
            }
            None => Err(Fault::new(
                verified.head.n,
                "is not signed, nor is any other: there is no signed head",
            )),
        });
        let (signature, unsigned) = match audited.transpose() {
            Ok(signature) => (signature, None),
            Err(fault) => (None, Some(fault)),
        };
        let verdicts = self.verdicts.finish();
        let misstated = [
            verdicts.first_wrong,
            verdicts.first_unconfirmed.filter(|_| is_whole),
            verdicts.first_outdated.filter(|_| !may_be_outdated || signature.is_some()),
        ];
        let misstated = misstated.into_iter().flatten().min_by_key(|fault| fault.n);
        let in_chain = in_chain.map(|(_, fault)| fault);
        verified.fault = in_chain.or(unsigned).or(missing_head).or(misstated);
        verified.signature = signature.filter(|_| verified.fault.is_none());
        verified.verdicts_confirmed = verdicts.confirmed;
        verified.verdicts_unconfirmed = verdicts.unconfirmed;
        verified.verdicts_outdated = verdicts.outdated;
        verified.pruned_through = pruned_through;
        verified
    }
}
