//! Works out the digest of a transaction from its record and the `changes` records that follow.

use std::sync::Arc;

use super::fault::Fault;
use crate::evidence::digest::ChangesDigest;
use crate::evidence::record::Record;
use crate::evidence::transaction::Transaction;

#[derive(Default)]
pub struct Rests {
    /// The last transaction and its number, while nothing but its findings and parts has followed.
    open: Option<(u64, Arc<Transaction>)>,
    /// Once a part has come: how many changes there have been, and their digest while all are whole.
    so_far: Option<(u64, Option<ChangesDigest>)>,
    /// Before one, a part may be what a prune left of an earlier transaction.
    has_seen_transaction: bool,
}

impl Rests {
    /// Returns whether the record completed a digest.
    pub fn add(&mut self, n: u64, record: &Record) -> Result<bool, Fault> {
        match record {
            Record::Changes(part) => return self.add_part(n, part),
            Record::Finding(_) => return Ok(false),
            Record::Transaction(tx) => {
                self.open = tx.may_have_rest().then(|| (n, tx.clone()));
                self.has_seen_transaction = true;
            }
            _ => self.open = None,
        }
        self.so_far = None;
        Ok(false)
    }

    fn add_part(&mut self, n: u64, part: &Transaction) -> Result<bool, Fault> {
        let Some((tx_n, tx)) = self.open.as_ref().filter(|it| it.1.commit_lsn == part.commit_lsn)
        else {
            let astray = Fault::new(n, "has changes that do not follow their transaction");
            return if self.has_seen_transaction { Err(astray) } else { Ok(false) };
        };
        let (count, digest) =
            self.so_far.get_or_insert_with(|| (0, Some(ChangesDigest::default())));
        let first = Some(&**tx).filter(|_| *count == 0);
        for more in first.into_iter().chain([part]) {
            *count += more.changes().len() as u64;
            digest.take_if(|_| more.changes().any(|change| change.packed.has_cut_values()));
            if let Some(digest) = digest {
                digest.add_all(more.changes());
            }
        }
        let whole = digest.take_if(|_| *count == tx.total).map(ChangesDigest::finish);
        if *count > tx.total || whole.is_some_and(|digest| digest != tx.digest()) {
            return Err(Fault::new(*tx_n, "was changed: its changes do not give its digest"));
        }
        Ok(whole.is_some())
    }
}
