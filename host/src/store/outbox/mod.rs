//! Alerts that wait for their sinks. An alert is its record's number, until a prune copies it.

pub mod batch;
mod records;
mod set_aside;

use std::collections::BTreeSet;
use std::ops::ControlFlow::{Break, Continue};

use serde::Serialize;

use self::batch::{AlertBatch, AlertCopy, Deliveries};
pub use self::set_aside::SetAside;
use super::backend::{Change, Flow, Space};
use super::block::{BlockReader, Entry};
use super::error::{Result, StoreError};
use super::handle::Store;
use super::log::ShownHead;
use super::values;
use super::view::View;
use crate::config::sink::SinkConfig;
use crate::evidence::attribution::Action;
use crate::evidence::record::Record;

#[derive(Clone)]
pub struct PendingAlert {
    pub entry: Entry,
    /// The ledger row behind it.
    pub action: Option<Action>,
}

impl PendingAlert {
    fn copy(&self) -> AlertCopy {
        AlertCopy { n: self.entry.n, line: self.entry.line(), action: self.action.clone() }
    }
}

#[derive(Debug, Default, Serialize, utoipa::ToSchema)]
pub struct SinkHealth {
    pub name: String,
    /// It takes the whole chain, so what is pending is records rather than alerts.
    #[schema(required = false)]
    pub takes_records: bool,
    pub pending: u64,
    /// Since its last delivery.
    pub failures: u64,
    #[schema(required)]
    pub last_error: Option<String>,
    /// Alerts that it refused, which wait for `pgwitness alerts`.
    pub set_aside: u64,
    /// Why it refused the last of those.
    #[schema(required)]
    pub set_aside_reason: Option<String>,
}

/// One sink's side of the outbox. If its notes are lost, alerts are merely sent again.
pub struct Outbox {
    store: Store,
    sink: String,
    deliveries: Deliveries,
    finder: AlertFinder,
}

impl Outbox {
    pub fn new(store: Store, sink: &str) -> Result<Self> {
        let deliveries = store.view()?.deliveries(sink)?;
        Ok(Self { store, sink: sink.into(), deliveries, finder: AlertFinder::default() })
    }

    /// The oldest alerts that have not been delivered.
    pub fn pending(&mut self, limit: usize) -> Result<Vec<PendingAlert>> {
        let (view, through) = (self.store.view()?, self.deliveries.through);
        let mut alerts = Vec::new();
        view.alert_batches(&self.sink, through, |batch| {
            let copies = batch.copies()?;
            for &n in batch.numbers.iter().filter(|n| **n > through).take(limit - alerts.len()) {
                alerts.push(match copies.binary_search_by_key(&n, |copy| copy.n) {
                    Ok(at) => self.finder.read_copy(&copies[at])?,
                    Err(_) => self.finder.find(&view, n)?,
                });
            }
            Ok(if alerts.len() < limit { Continue(()) } else { Break(()) })
        })?;
        Ok(alerts)
    }

    /// Whether another host has taken the deliveries over.
    pub fn is_anothers(&self) -> bool {
        matches!(self.store.view(), Err(StoreError::Fenced))
    }

    pub fn signed_head(&self) -> Result<Option<ShownHead>> {
        self.store.view()?.signed_head()
    }

    /// Takes effect here at once, and in the store with the next [`Self::save`].
    pub fn delivered(&mut self, through: u64) {
        let groups = self.deliveries.groups.take();
        self.deliveries = Deliveries { through, groups, ..Deliveries::default() };
    }

    pub fn groups(&self) -> Option<&str> {
        self.deliveries.groups.as_deref()
    }

    /// Saved together with what has been delivered.
    pub fn set_groups(&mut self, groups: Option<String>) {
        self.deliveries.groups = groups;
    }

    pub fn failed(&mut self, error: String) {
        self.deliveries.failures += 1;
        self.deliveries.last_error = Some(error);
    }

    /// For a delivery that was not of alerts. Returns whether it had been failing.
    pub fn recovered(&mut self) -> bool {
        self.deliveries.last_error = None;
        std::mem::take(&mut self.deliveries.failures) > 0
    }

    pub fn save(&self) -> Result<()> {
        self.store.backend.post(&notes(&self.sink, &self.deliveries))
    }

    /// Moves the oldest alerts out of the way, at once.
    pub fn set_aside(&mut self, alerts: &[PendingAlert], reason: String) -> Result<()> {
        let Some(last) = alerts.last() else { return Ok(()) };
        let deliveries = Deliveries {
            through: last.entry.n,
            groups: self.deliveries.groups.clone(),
            ..Deliveries::default()
        };
        let mut changes = set_aside::additions(&self.sink, alerts, reason);
        changes.extend(notes(&self.sink, &deliveries));
        self.store.backend.post(&changes)?;
        self.deliveries = deliveries;
        Ok(())
    }
}

fn notes(sink: &str, deliveries: &Deliveries) -> [Change; 2] {
    let keys = AlertBatch::key(sink, 0)..AlertBatch::key(sink, deliveries.through + 1);
    [
        Change::Remove { space: Space::Outbox, keys },
        values::put_json(Space::Sinks, sink.as_bytes().into(), deliveries),
    ]
}

/// Reads alerts from their blocks, keeping what it needs of the last one.
#[derive(Default)]
struct AlertFinder {
    reader: BlockReader,
    /// The records of that block which can be alerts, in order.
    candidates: Vec<PendingAlert>,
}

impl AlertFinder {
    fn find(&mut self, view: &View<'_>, n: u64) -> Result<PendingAlert> {
        if self.candidates.last().is_none_or(|it| it.entry.n < n) || self.candidates[0].entry.n > n
        {
            view.blocks_after(n.saturating_sub(1), |heading, _| {
                self.candidates = candidates(view.entries(heading, &mut self.reader)?);
                Ok(Break(()))
            })?;
        }
        let at = self.candidates.binary_search_by_key(&n, |it| it.entry.n);
        let at =
            at.map_err(|_| StoreError::Damaged(format!("the alert for record {n} has none")))?;
        Ok(self.candidates[at].clone())
    }

    fn read_copy(&mut self, copy: &AlertCopy) -> Result<PendingAlert> {
        let entry =
            self.reader.line(&copy.line).ok_or_else(|| values::unreadable(Space::Outbox))?;
        Ok(PendingAlert { entry, action: copy.action.clone() })
    }
}

/// A finding has the action of the record that it follows.
fn candidates(entries: Vec<Entry>) -> Vec<PendingAlert> {
    let (mut subject, mut found) = (None, Vec::new());
    for entry in entries {
        if !matches!(entry.record, Record::Finding(_)) {
            subject = Some(entry.record.clone());
        }
        if entry.record.concern().is_some() {
            let action = subject.as_ref().and_then(Record::action).cloned();
            found.push(PendingAlert { entry, action });
        }
    }
    found
}

impl View<'_> {
    /// The sinks that have alerts waiting, and those in `configured`.
    pub fn sink_health(&self, configured: &[SinkConfig]) -> Result<Vec<SinkHealth>> {
        let with_heads = configured.iter().filter(|sink| sink.heads_every.is_some());
        let with_heads: Vec<_> = with_heads.map(|sink| sink.name.clone()).collect();
        let with_records = configured.iter().filter(|sink| sink.takes_records);
        let with_records: Vec<_> = with_records.map(|sink| sink.name.clone()).collect();
        let mut names: BTreeSet<_> = configured.iter().map(|sink| sink.name.clone()).collect();
        let configured = names.clone();
        names.extend(self.queues()?.iter().map(|queue| set_aside::sink_of(queue).to_owned()));
        let mut sinks = Vec::new();
        for name in names {
            let (mut sink, aside) = (SinkHealth::default(), set_aside::queue_of(&name));
            sink.takes_records = with_records.contains(&name);
            let queue = if sink.takes_records { records::cursor_of(&name) } else { name.clone() };
            let deliveries = self.deliveries(&queue)?;
            sink.pending = match sink.takes_records {
                true => {
                    self.head()?.n.saturating_sub(deliveries.through.max(self.pruned_through()?))
                }
                false => self.count_alerts(&name, deliveries.through)?,
            };
            if sink.pending > 0 || with_heads.contains(&name) {
                sink.failures = deliveries.failures;
                sink.last_error = deliveries.last_error;
            }
            sink.set_aside = self.count_alerts(&aside, 0)?;
            if sink.set_aside > 0 {
                sink.set_aside_reason = self.deliveries(&aside)?.last_error;
            }
            if sink.pending + sink.set_aside > 0 || configured.contains(&name) {
                sinks.push(SinkHealth { name, ..sink });
            }
        }
        Ok(sinks)
    }

    fn count_alerts(&self, queue: &str, after: u64) -> Result<u64> {
        let mut count = 0;
        self.alert_batches(queue, after, |batch| {
            count += batch.numbers.iter().filter(|n| **n > after).count() as u64;
            Ok(Continue(()))
        })?;
        Ok(count)
    }

    /// What keeps the waiting alerts whole once the records past `after`, up to `last`, are pruned.
    pub(super) fn copy_alerts(&self, after: u64, last: u64) -> Result<Vec<Change>> {
        let (mut changes, mut finder) = (Vec::new(), AlertFinder::default());
        // Those set aside have their copies already.
        for sink in self.queues()?.into_iter().filter(|queue| set_aside::sink_of(queue) == queue) {
            let delivered = self.deliveries(&sink)?.through;
            self.alert_batches(&sink, after.max(delivered), |mut batch| {
                if batch.numbers.first().is_none_or(|first| *first > last) {
                    return Ok(Break(()));
                }
                let mut copies = batch.copies()?;
                let copied = copies.last().map_or(0, |copy| copy.n).max(delivered);
                for &n in batch.numbers.iter().filter(|n| **n > copied && **n <= last) {
                    copies.push(finder.find(self, n)?.copy());
                }
                batch.set_copies(&copies);
                changes.push(batch.put(&sink));
                Ok(Continue(()))
            })?;
        }
        Ok(changes)
    }

    fn deliveries(&self, sink: &str) -> Result<Deliveries> {
        Ok(self.json(Space::Sinks, sink.as_bytes())?.unwrap_or_default())
    }

    /// Those with a record past `after`.
    fn alert_batches(
        &self,
        sink: &str,
        after: u64,
        mut visit: impl FnMut(AlertBatch) -> Flow,
    ) -> Result<()> {
        let keys = AlertBatch::key(sink, after + 1)..values::all_of(sink).end;
        self.values(Space::Outbox, &keys, |_, value| visit(AlertBatch::decode(value)?))
    }

    /// Those that hold any alert.
    fn queues(&self) -> Result<BTreeSet<String>> {
        let (mut sinks, mut next) = (BTreeSet::new(), Some(Vec::new()));
        while let Some(start) = next.take() {
            self.values(Space::Outbox, &values::from(start), |key, _| {
                let (sink, _) =
                    values::owner_of(key).ok_or_else(|| values::unreadable(Space::Outbox))?;
                next = sinks.insert(sink.to_owned()).then(|| values::all_of(sink).end);
                Ok(Break(()))
            })?;
        }
        Ok(sinks)
    }
}
