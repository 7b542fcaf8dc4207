//! Gives a transaction that is read back the `changes` records that follow it, as its rest.

use std::sync::Arc;

use super::canonical::key_order;
use super::op::Counts;
use super::record::Record;
use super::rest::{ENDS_WHOLE, RestBuilder};
use super::spool::Spools;
use super::transaction::Transaction;

pub struct Joiner {
    spools: Spools,
    open: Option<Open>,
    /// Before one, a part may be what a prune left of an earlier transaction.
    has_seen_transaction: bool,
}

struct Open {
    tx: Transaction,
    rest: RestBuilder,
    /// For each table.
    seen: Vec<Counts>,
    last_seq: u64,
}

impl Joiner {
    pub fn new(spools: Spools) -> Self {
        Self { spools, open: None, has_seen_transaction: false }
    }

    /// Adds to `out` the records that are now complete. Findings are left out.
    pub fn take(&mut self, record: Record, out: &mut Vec<Record>) -> Result<(), String> {
        match record {
            Record::Finding(_) => {}
            Record::Changes(part) => self.take_part(&part, out)?,
            Record::Transaction(tx) => {
                self.finish(out);
                self.has_seen_transaction = true;
                if tx.may_have_rest() && tx.rest.is_none() {
                    let tx = Arc::into_inner(tx).expect("it was just read");
                    self.open = Some(Open::new(tx, &self.spools));
                } else {
                    out.push(Record::Transaction(tx));
                }
            }
            other => {
                self.finish(out);
                out.push(other);
            }
        }
        Ok(())
    }

    fn take_part(&mut self, part: &Transaction, out: &mut Vec<Record>) -> Result<(), String> {
        match self.open.as_mut().filter(|open| open.tx.commit_lsn == part.commit_lsn) {
            Some(open) => open.add(part)?,
            None if !self.has_seen_transaction => return Ok(()),
            None => return Err("these changes do not follow their transaction".into()),
        }
        if part.has_flag(ENDS_WHOLE) {
            self.finish(out);
        }
        Ok(())
    }

    /// Call after the last record.
    pub fn finish(&mut self, out: &mut Vec<Record>) {
        let Some(Open { mut tx, rest, seen, .. }) = self.open.take() else { return };
        // Counted, since a filtered export can lack any part.
        let is_whole = tx.tables.iter().zip(seen).all(|(activity, seen)| {
            seen == activity.counts || tx.is_unwatched(&activity.table.name)
        });
        tx.rest = rest.finish(is_whole, |activity| activity);
        out.push(Record::Transaction(Arc::new(tx)));
    }
}

impl Open {
    fn new(tx: Transaction, spools: &Spools) -> Self {
        let (mut seen, mut last_seq) = (vec![Counts::default(); tx.tables.len()], 0);
        for change in tx.changes() {
            *seen[change.activity].of_mut(change.packed.op()) += 1;
            last_seq = change.packed.seq();
        }
        Self { tx, rest: RestBuilder::new(Some(spools.clone())), seen, last_seq }
    }

    fn add(&mut self, part: &Transaction) -> Result<(), String> {
        let tables = &self.tx.tables;
        let mut activities = Vec::new();
        for table in part.tables.iter().map(|activity| &activity.table) {
            let found = tables.binary_search_by(|it| key_order(&it.table.name, &table.name)).ok();
            let found = found.filter(|index| tables[*index].table.layout == table.layout);
            let lacks = || format!("its transaction has no table {} with this layout", table.name);
            activities.push(found.ok_or_else(lacks)?);
        }
        for change in part.changes() {
            let (activity, op) = (activities[change.activity], change.packed.op());
            let seq = change.packed.seq();
            *self.seen[activity].of_mut(op) += 1;
            let is_counted = self.seen[activity].of(op) <= tables[activity].counts.of(op);
            if seq <= self.last_seq || seq > self.tx.total || !is_counted {
                return Err(format!(
                    "change {seq} is out of order, or past its transaction's counts"
                ));
            }
            self.last_seq = seq;
            self.rest.add_packed(activity, change.packed).map_err(|error| error.to_string())?;
        }
        Ok(())
    }
}
