//! All that an undo reads from the store.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;

use super::later::LaterChanges;
use super::net::{NetBuilder, NetEffect};
use super::{Error, Refusal, action_id};
use crate::evidence::boundary::Boundary;
use crate::evidence::record::{Kind, Record};
use crate::evidence::transaction::Transaction;
use crate::query::Evidence;
use crate::store::filter::Filter;
use crate::store::{Group, Location, Scan, Store};

/// An alert comes before the checkpoint that covers its transaction, by about one look.
const CHECKPOINT_PATIENCE: Duration = Duration::from_secs(10);
const CHECKPOINT_POLL: Duration = Duration::from_millis(50);

/// The transaction to undo. A checkpoint covers it, and no gap does.
pub struct Original {
    store: Store,
    group: Group,
    tx: Arc<Transaction>,
    /// The one in force when it committed.
    pub boundary: Arc<Boundary>,
}

impl Original {
    pub fn find(location: &Location, wanted: &str) -> Result<Self, Error> {
        let not_found = || Error::NotFound(wanted.into());
        let group = Evidence::open(location)?.find(wanted, None)?.ok_or_else(not_found)?;
        let Record::Transaction(tx) = group.first.record.clone() else { return Err(not_found()) };
        if tx.action_field("action_id") != Some(wanted) && tx.has_inner_action(wanted) {
            let lsn = tx.commit_lsn;
            return Err(anyhow!(
                "only a marker names that action, in the transaction {lsn}; to undo all of that, give its LSN"
            )
            .into());
        }
        let store = location.open()?;
        let boundary = boundary_before(&store, group.first.n)?;
        let original = Self { store, group, tx, boundary };
        // Gaps are read second: any that covers it is stored by the time of its checkpoint.
        let is_checkpointed = original.await_checkpoint()?;
        original.require_no_gap()?;
        if !is_checkpointed {
            return Err(Refusal::Pending.into());
        }
        Ok(original)
    }

    pub fn tx(&self) -> &Transaction {
        &self.tx
    }

    /// Waits only while a host is running.
    fn await_checkpoint(&self) -> Result<bool, Error> {
        let deadline = Instant::now() + CHECKPOINT_PATIENCE;
        loop {
            let cursor = self.store.view()?.cursor()?;
            if cursor.history() > self.boundary.history
                || cursor.checkpointed() >= self.tx.commit_lsn
            {
                return Ok(true);
            } else if self.store.holder().is_none() || Instant::now() > deadline {
                return Ok(false);
            }
            std::thread::sleep(CHECKPOINT_POLL);
        }
    }

    fn require_no_gap(&self) -> Result<(), Error> {
        for stored in self.store.view()?.all_gaps()? {
            if stored.history == self.boundary.history && stored.gap.covers(self.tx.commit_lsn) {
                return Err(Refusal::InGap(stored.gap.code).into());
            }
        }
        Ok(())
    }

    /// The script's ledger row says so too, but only until the ledger is trimmed.
    pub fn require_not_undone(&self) -> Result<(), Error> {
        let id = action_id(self.boundary.history, self.tx.commit_lsn);
        let filter = Filter {
            actions: vec![id.clone()],
            kind: Some(Kind::Transaction),
            ..Filter::default()
        };
        let mut scan = Scan::new(&self.store, &filter, self.group.last_n())?;
        while let Some(group) = scan.next()? {
            // One in a gap may have been lost in a failover. The ledger knows.
            let undo = group.transaction().filter(|tx| tx.action_field("action_id") == Some(&id));
            if let Some(undo) = undo.filter(|_| group.gaps.is_empty()) {
                return Err(Refusal::AlreadyUndone(undo.commit_lsn).into());
            }
        }
        Ok(())
    }

    pub fn net_effect(&self) -> Result<NetEffect, Error> {
        let mut builder = NetBuilder::new(&self.tx)?;
        builder.add_all(&self.tx)?;
        let mut rest = self.store.rest_of(&self.group);
        while let Some((_, part)) = rest.next(&Filter::default())? {
            builder.add_all(&part)?;
        }
        Ok(builder.finish()?)
    }

    pub fn read_later(&self, later: &mut LaterChanges) -> Result<(), Error> {
        let table = later.only_table();
        let filter = Filter { kind: Some(Kind::Transaction), table, ..Filter::default() };
        let mut scan = Scan::new(&self.store, &filter, self.group.last_n())?;
        while let Some(group) = scan.next()? {
            let Some(tx) = group.transaction() else { continue };
            let wanted = later.changes_in(tx);
            if wanted == 0 {
                continue;
            }
            let mut seen = later.note_changes(tx, tx);
            let mut rest = self.store.rest_of(&group);
            while seen < wanted
                && let Some((_, part)) = rest.next(&Filter::default())?
            {
                seen += later.note_changes(tx, &part);
            }
            if seen < wanted {
                later.note_unread(tx);
            }
        }
        let committed = (self.boundary.history, self.tx.commit_lsn);
        for stored in self.store.view()?.all_gaps()? {
            if (stored.history, stored.gap.from_lsn) >= committed {
                later.note_gap(&stored.gap);
            }
        }
        Ok(())
    }
}

fn boundary_before(store: &Store, n: u64) -> Result<Arc<Boundary>, Error> {
    let filter = Filter { kind: Some(Kind::Boundary), ..Filter::default() };
    let mut scan = Scan::new(store, &filter, 0)?;
    let mut in_force = None;
    while let Some(group) = scan.next()?.filter(|group| group.first.n < n) {
        if let Record::Boundary(boundary) = group.first.record {
            in_force = Some(boundary);
        }
    }
    let lost = || anyhow!("the store has no boundary before record {n}; run `pgwitness verify`");
    Ok(in_force.ok_or_else(lost)?)
}
