//! Alerts that their sink refused. They are a second queue beside its own, of copies, so that a
//! prune need not know of them.

use std::ops::ControlFlow::Break;

use super::batch::{AlertBatch, Deliveries};
use super::{AlertFinder, PendingAlert};
use crate::store::backend::{Change, Space};
use crate::store::error::Result;
use crate::store::handle::Store;
use crate::store::values;

/// It is stored, and must not change.
const SUFFIX: &str = "\0set aside";

pub(super) fn queue_of(sink: &str) -> String {
    format!("{sink}{SUFFIX}")
}

pub(super) fn sink_of(queue: &str) -> &str {
    queue.strip_suffix(SUFFIX).unwrap_or(queue)
}

pub(super) fn additions(sink: &str, alerts: &[PendingAlert], reason: String) -> Vec<Change> {
    let (queue, notes) =
        (queue_of(sink), Deliveries { last_error: Some(reason), ..Deliveries::default() });
    vec![put(&queue, alerts), values::put_json(Space::Sinks, queue.into_bytes(), &notes)]
}

fn put(queue: &str, alerts: &[PendingAlert]) -> Change {
    let mut batch = AlertBatch::of(alerts.iter().map(|alert| alert.entry.n).collect());
    batch.set_copies(&alerts.iter().map(PendingAlert::copy).collect::<Vec<_>>());
    batch.put(queue)
}

/// Goes through one sink's, oldest first.
pub struct SetAside {
    store: Store,
    pub sink: String,
    /// The last record of the batch in hand.
    through: u64,
    finder: AlertFinder,
}

impl SetAside {
    pub fn new(store: Store, sink: String) -> Self {
        Self { store, sink, through: 0, finder: AlertFinder::default() }
    }

    pub fn next_batch(&mut self) -> Result<Option<Vec<PendingAlert>>> {
        let mut copies = Vec::new();
        self.store.view()?.alert_batches(&queue_of(&self.sink), self.through, |batch| {
            copies = batch.copies()?;
            Ok(Break(()))
        })?;
        let Some(last) = copies.last() else { return Ok(None) };
        self.through = last.n;
        copies.iter().map(|copy| self.finder.read_copy(copy)).collect::<Result<_>>().map(Some)
    }

    /// Removes the rest of the batch in hand.
    pub fn keep_of_batch(&self, kept: &[PendingAlert]) -> Result<()> {
        let queue = queue_of(&self.sink);
        let keys = values::only(&AlertBatch::key(&queue, self.through));
        let mut changes = vec![Change::Remove { space: Space::Outbox, keys }];
        changes.extend((!kept.is_empty()).then(|| put(&queue, kept)));
        self.store.backend.post(&changes)
    }
}
