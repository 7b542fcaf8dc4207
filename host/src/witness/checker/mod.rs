//! Runs the plugins over each batch, and hands the result on in parcels, each of which ends where
//! the store may commit.

mod mirroring;
mod pending;
mod plugins;
mod silencing;

use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use anyhow::Result;
use flume::RecvTimeoutError;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

pub use self::mirroring::Mirroring;
use self::pending::Pending;
pub use self::plugins::RunningPlugins;
use self::silencing::Silencing;
use super::batch::{Batch, Step};
use super::parcel::Parcel;
use crate::boundary::tracker::Item;
use crate::config::Config;
use crate::evidence::Time;
use crate::evidence::record::{Gap, Record};
use crate::store::{Request, RequestId, Store, StoreError, Update, key};

const IDLE_TICK: Duration = Duration::from_millis(100);
const REQUEST_POLL: Duration = Duration::from_millis(100);
/// After a stop, work that takes longer than this is left for the next start.
const STOP_GRACE: Duration = Duration::from_secs(5);

/// It has its own error to tell.
#[derive(Debug, thiserror::Error)]
#[error("the committer has ended")]
struct CommitterGone;

pub struct Checker {
    /// For reading only.
    store: Store,
    config: Arc<Config>,
    plugins: RunningPlugins,
    mirroring: Mirroring,
    silencing: Silencing,
    /// Those that the plugins have yet to see.
    unchecked: Vec<Record>,
    pending: Pending,
    parcels: SyncSender<Parcel>,
    stop: CancellationToken,
    stopped_at: Option<Instant>,
    requests_due: Instant,
}

impl Checker {
    pub fn new(
        store: Store,
        config: Arc<Config>,
        plugins: RunningPlugins,
        mirroring: Mirroring,
        parcels: SyncSender<Parcel>,
        stop: CancellationToken,
    ) -> Result<Self> {
        let (unchecked, pending) = (Vec::new(), Pending::after(store.view()?.cursor()?));
        let silencing = Silencing::new(&store)?;
        Ok(Self {
            store,
            config,
            plugins,
            mirroring,
            silencing,
            unchecked,
            pending,
            parcels,
            stop,
            stopped_at: None,
            requests_due: Instant::now(),
        })
    }

    /// Runs until the session or the committer has gone.
    pub fn run(mut self, batches: flume::Receiver<Batch>) -> Result<()> {
        match self.take_all(&batches) {
            Err(error) if error.is::<CommitterGone>() => Ok(()),
            result => result,
        }
    }

    fn take_all(&mut self, batches: &flume::Receiver<Batch>) -> Result<()> {
        while !self.is_out_of_time() {
            match batches.recv_timeout(IDLE_TICK) {
                Ok(batch) => self.take(batch)?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            self.reload_if_outdated()?;
            self.follow_requests()?;
            if self.mirroring.is_due() {
                self.save_mirror()?;
            }
        }
        if self.mirroring.is_unsaved() { self.save_mirror() } else { Ok(()) }
    }

    /// Call only when all that was checked has been handed over.
    fn save_mirror(&mut self) -> Result<()> {
        self.wait_until_stored()?;
        self.mirroring.save(&self.store)
    }

    /// Call only where the store may commit.
    fn follow_requests(&mut self) -> Result<()> {
        if self.requests_due > Instant::now() {
            return Ok(());
        }
        self.requests_due = Instant::now() + REQUEST_POLL;
        // A store that cannot be used shows in the commits.
        let requests = self.store.requests().unwrap_or_default();
        for (id, request) in &requests {
            match request {
                Request::SetState(reset) => self.follow_once(*id, |store, update| {
                    store.view()?.set_state(*id, reset, update)
                })?,
                Request::Acknowledge(word) => self.follow_once(*id, |store, update| {
                    store.view()?.note_followed(*id, update)?;
                    Ok(vec![word.record(Time::now())])
                })?,
                _ => {}
            }
        }
        self.follow_silences(&requests)
    }

    /// `follow` notes in the update that the request was followed, and gives its records.
    fn follow_once(
        &mut self,
        id: RequestId,
        follow: impl FnOnce(&Store, &mut Update) -> Result<Vec<Record>, StoreError>,
    ) -> Result<()> {
        self.wait_until_stored()?;
        if !self.store.view()?.has_followed(id)? {
            let records = follow(&self.store, &mut self.pending.update)?;
            records.into_iter().try_for_each(|record| self.queue(record))?;
            self.hand_over()?;
            self.wait_until_stored()?;
        }
        // It is followed only once, however long it stays.
        let _ = self.store.withdraw_request(id);
        Ok(())
    }

    fn follow_silences(&mut self, requests: &[(RequestId, Request)]) -> Result<()> {
        let Some((records, over)) = self.silencing.follow(requests) else { return Ok(()) };
        let was_muted = |gap: &&Gap| {
            let record = Record::Gap(Box::new((*gap).clone()));
            self.config.sinks.iter().any(|sink| over.iter().any(|it| it.mutes(&record, &sink.name)))
        };
        let cursor = self.pending.cursor();
        let reminders: Vec<_> =
            cursor.open_gaps().filter(was_muted).map(silencing::reminder).collect();
        records.into_iter().chain(reminders).try_for_each(|record| self.queue(record))?;
        self.pending.update.set(key::SILENCES, &self.silencing.silences);
        self.hand_over()
    }

    fn is_out_of_time(&mut self) -> bool {
        self.stop.is_cancelled()
            && self.stopped_at.get_or_insert_with(Instant::now).elapsed() > STOP_GRACE
    }

    fn take(&mut self, batch: Batch) -> Result<()> {
        let is_transaction = |step: &Step| matches!(step, Step::Item(Item::Transaction { .. }));
        let is_boundary =
            |step: &Step| matches!(step, Step::Item(Item::Record(Record::Boundary(_))));
        let mut steps = batch.into_iter().peekable();
        while let Some(step) = steps.next() {
            self.pending.begin();
            let may_commit_after =
                is_transaction(&step) && steps.peek().is_some_and(is_transaction);
            match step {
                Step::Start(boundary) => {
                    self.plugins.start(boundary, self.mirroring.mirror.clone(), &self.store)?;
                    // The boundary leads a store, and then come the plugins that judged it.
                    if let Some(Step::Item(boundary)) = steps.next_if(is_boundary) {
                        self.take_item(boundary)?;
                    }
                    self.record_plugins()?;
                }
                Step::Item(item) => self.take_item(item)?,
                Step::Config(config) => {
                    self.pending.label.config = Some(config.clone());
                    self.hand_over()?;
                    self.config = config;
                }
                Step::Accounted(before) => self.pending.label.accounted = Some(before),
                Step::Confirm(waiting) => self.pending.label.waiting.push(waiting),
            }
            if may_commit_after && self.unchecked.is_empty() {
                self.reload_if_outdated()?;
                if self.is_out_of_time() {
                    break;
                } else if self.pending.is_due() {
                    self.hand_over()?;
                }
            }
        }
        self.hand_over()
    }

    fn take_item(&mut self, item: Item) -> Result<()> {
        match item {
            Item::Transaction { tx, action } => {
                self.pending.pass_commit(tx.commit_lsn);
                if let Some(xid) = action {
                    self.pending.account_for(xid);
                }
                self.queue(Record::Transaction(tx))?;
            }
            Item::Record(record) => self.queue(record)?,
            Item::Actions(actions) => self.report_missing(actions)?,
            Item::ForgetActionsBelow(xid) => self.pending.update.forget_xids_below(xid),
            Item::State { cursor, catalog } => self.pending.set_state(*cursor, catalog),
            Item::Reshaped(shapes) => self.pending.reshape(shapes),
        }
        Ok(())
    }

    fn report_missing(&mut self, actions: Vec<(u64, Record)>) -> Result<()> {
        // The store can only answer for what it holds.
        self.wait_until_stored()?;
        for (xid, missing) in actions {
            if !self.pending.accounts_for(xid) && !self.store.view()?.accounts_for(xid)? {
                self.pending.account_for(xid);
                self.queue(missing)?;
            }
        }
        Ok(())
    }

    fn queue(&mut self, record: Record) -> Result<()> {
        if let Record::Gap(gap) = &record {
            let state = if gap.to_lsn.is_some() { "closed" } else { "opened" };
            let id = &self.config.id;
            tracing::warn!("{id}: gap {} {state} ({}): {}", gap.id, gap.code, gap.detail);
        }
        self.plugins.fits_are_due |= matches!(record, Record::Boundary(_));
        self.unchecked.push(record);
        if self.plugins.pipeline.as_ref().is_none_or(|it| self.unchecked.len() >= it.slice_len()) {
            self.check()?;
        }
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        if self.unchecked.is_empty() {
            return Ok(());
        }
        let findings = self.plugins.pipeline.as_mut().map(|it| it.check(&self.unchecked));
        let mut findings = findings.transpose()?.into_iter().flatten();
        for record in self.unchecked.drain(..) {
            let with_rest = record.transaction().is_some_and(|tx| tx.rest.is_some());
            let with_rest = with_rest.then(|| record.clone());
            self.pending.add(record, &self.config, &self.silencing.silences);
            for finding in findings.next().into_iter().flatten() {
                self.pending.add(finding, &self.config, &self.silencing.silences);
            }
            if let Some(Record::Transaction(tx)) = with_rest {
                self.pending.update.add_rest(&self.config.id, &tx)?;
            }
        }
        self.mirroring.note_progress();
        Ok(())
    }

    fn record_plugins(&mut self) -> Result<()> {
        let records = self.plugins.note_changes(&self.config.id, &mut self.pending.update);
        records.into_iter().try_for_each(|record| self.queue(record))
    }

    /// Call only where the store may commit.
    fn reload_if_outdated(&mut self) -> Result<()> {
        if !self.plugins.are_outdated() {
            return Ok(());
        }
        self.hand_over()?;
        self.wait_until_stored()?;
        self.plugins.reload(&self.store);
        self.record_plugins()?;
        self.hand_over()
    }

    /// Call only where the store may commit.
    fn hand_over(&mut self) -> Result<()> {
        self.check()?;
        self.plugins.save(&mut self.pending.update);
        match self.pending.take_parcel(&self.config.id) {
            Some(parcel) => Ok(self.parcels.send(parcel).map_err(|_| CommitterGone)?),
            None => Ok(()),
        }
    }

    /// For all that has been handed over.
    fn wait_until_stored(&self) -> Result<(), CommitterGone> {
        let (sender, stored) = oneshot::channel();
        self.parcels.send(Parcel::confirming(sender)).map_err(|_| CommitterGone)?;
        stored.blocking_recv().map_err(|_| CommitterGone)
    }
}
