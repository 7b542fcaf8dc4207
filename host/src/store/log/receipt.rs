//! Makes a receipt. The statement in it rests on the signed head alone, not on the store's tables.

use std::ops::ControlFlow::{self, Break, Continue};

use serde_json::value::RawValue;

use super::landmarks::Landmarks;
use super::not_as_signed;
use super::reader::TreeReader;
use crate::evidence::Lsn;
use crate::evidence::coverage::Coverage;
use crate::evidence::record::Record;
use crate::evidence::signed::{Included, Keyring, Receipt, SigningKey, Stamp, Statement, Unopened};
use crate::evidence::verdict::{self, Verdict};
use crate::store::block::{BlockReader, Entry};
use crate::store::error::{Result, StoreError};
use crate::store::group::with_verdict;
use crate::store::view::View;

/// A rest that takes more is left out.
const MAX_REST_BYTES: usize = 32 << 20;

pub struct ReceiptOrder<'a> {
    /// The transaction's record.
    pub n: u64,
    pub key: &'a SigningKey,
    pub wants_rest: bool,
    /// The size of a saved head that it is to extend.
    pub earlier: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoReceipt {
    #[error("its verdict is still pending; `pgwitness wait` waits for it")]
    Pending,
    #[error(
        "the store's last records are not signed with store.signing_key; `pgwitness run` signs them"
    )]
    Unsigned,
    #[error("the store is signed by {0}, and store.signing_key is {1}; export the right key")]
    OtherKey(String, String),
    #[error(
        "the saved head is past the store's own, or among records that were pruned long ago; give another"
    )]
    CannotExtend,
    #[error("it has just been pruned")]
    Pruned,
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A transaction, and the records that follow it and are its own.
#[derive(Default)]
struct Own {
    entries: Vec<Entry>,
    rest_omitted: bool,
}

impl View<'_> {
    /// Also returns its statement.
    pub fn receipt(&self, order: &ReceiptOrder<'_>) -> Result<(Receipt, Statement), NoReceipt> {
        let log = self.log()?.ok_or(NoReceipt::Unsigned)?;
        let stamp = match log.head.open(&Keyring(vec![order.key.verifier().clone()])) {
            Ok((stamp, _)) if stamp.last == self.head()? => stamp,
            Ok(_) => return Err(NoReceipt::Unsigned),
            Err(Unopened::OtherKey(other)) => {
                return Err(NoReceipt::OtherKey(other, order.key.verifier().label()));
            }
            Err(_) => return Err(not_as_signed("its head").into()),
        };
        if order.n <= self.pruned_through()? {
            return Err(NoReceipt::Pruned);
        }
        let reader = TreeReader::new(self, &log)?;
        let Own { mut entries, rest_omitted } = self.own_records(order, &reader, &stamp)?;
        let verdict = self.add_bearing_records(&mut entries, &stamp)?;
        if verdict == Verdict::Pending {
            return Err(NoReceipt::Pending);
        }
        let mut records = Vec::new();
        for entry in &entries {
            let (index, path) = reader.prove(entry, &stamp.tree)?;
            let line = with_verdict(entry.line(), (entry.n == order.n).then_some(verdict));
            let record = RawValue::from_string(line).expect("a record's line is JSON");
            records.push(Included { index, path, record });
        }
        let numbers: Vec<_> = entries.iter().map(|entry| entry.n).collect();
        let statement = Statement {
            verdict,
            transaction: order.n,
            rest_omitted,
            tree: stamp.tree,
            at: stamp.at,
            connector: stamp.connector,
            adopted: stamp.adopted.filter(|adoption| adoption.bears_on(order.n, &numbers)),
            records: numbers,
        };
        let mut receipt = Receipt::new(records, log.head.checkpoint.clone(), &statement, order.key);
        if let Some(earlier) = order.earlier.filter(|size| *size != statement.tree.size) {
            let proof = reader.prove_extension(earlier, statement.tree.size)?;
            receipt.extends.push(proof.ok_or(NoReceipt::CannotExtend)?);
        }
        Ok((receipt, statement))
    }

    fn own_records(
        &self,
        order: &ReceiptOrder<'_>,
        reader: &TreeReader<'_>,
        stamp: &Stamp,
    ) -> Result<Own> {
        let (mut own, mut rest, mut rest_bytes) = (Own::default(), Vec::new(), 0);
        let last_read = self.entries_from(order.n, |entry| {
            match &entry.record {
                record if entry.n == order.n || record.belongs_to_transaction() => {
                    own.entries.push(entry.clone());
                }
                Record::Changes(_) => {
                    rest_bytes += entry.line().len();
                    own.rest_omitted = !order.wants_rest || rest_bytes > MAX_REST_BYTES;
                    if own.rest_omitted {
                        rest.clear();
                        return Break(());
                    }
                    rest.push(entry.clone());
                }
                _ => return Break(()),
            }
            Continue(())
        })?;
        // It is what shows that no other finding follows.
        reader.prove(&last_read, &stamp.tree)?;
        own.entries.extend(rest);
        Ok(own)
    }

    /// Adds the plugins in force and the gaps over it to a transaction's own records, in their
    /// order, and returns the verdict.
    fn add_bearing_records(&self, entries: &mut Vec<Entry>, stamp: &Stamp) -> Result<Verdict> {
        let n = entries[0].n;
        let tx = entries[0].record.transaction();
        let commit = tx.ok_or_else(|| not_as_signed(format_args!("record {n}")))?.commit_lsn;
        let worst = verdict::worst(entries.iter().map(|entry| &entry.record));
        let landmarks = Landmarks::read(self, stamp.bearings.landmarks)?;
        let history = landmarks.history_around(n);
        let mut coverage = Coverage::default();
        // What an earlier history had not checkpointed, the gap that ended it covers.
        coverage.complete_through =
            if history.end == u64::MAX { stamp.bearings.complete_through } else { Lsn(u64::MAX) };
        let gaps = landmarks.gaps_among(history);
        let gaps = gaps.filter(|gap| gap.from < commit && gap.to.is_none_or(|to| commit <= to));
        for n in gaps.map(|gap| gap.n).chain(landmarks.plugins_at(n)) {
            let entry = self.entries_from(n, |_| Break(()))?;
            if let Some(gap) = entry.record.gap() {
                coverage.note_gap(gap.clone());
            }
            entries.push(entry);
        }
        entries.sort_by_key(|entry| entry.n);
        Ok(coverage.verdict(commit, worst))
    }

    /// Each record from number `first` on, with none missing. Returns the last that was visited.
    fn entries_from(
        &self,
        first: u64,
        mut visit: impl FnMut(&Entry) -> ControlFlow<()>,
    ) -> Result<Entry> {
        let (mut reader, mut last) = (BlockReader::default(), None::<Entry>);
        let gone = |n| StoreError::Damaged(format!("record {n} is gone"));
        self.blocks_after(first.saturating_sub(1), |heading, _| {
            for entry in self.entries(heading, &mut reader)?.into_iter().filter(|it| it.n >= first)
            {
                let expected = last.as_ref().map_or(first, |last| last.n + 1);
                if entry.n != expected {
                    return Err(gone(expected));
                }
                if visit(last.insert(entry)).is_break() {
                    return Ok(Break(()));
                }
            }
            Ok(Continue(()))
        })?;
        last.ok_or_else(|| gone(first))
    }
}
