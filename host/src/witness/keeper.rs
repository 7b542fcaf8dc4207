//! One connector's keeping side: runs the plugins over each batch, and commits.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::batch::Batch;
use super::ledger_audit;
use super::vitals::{Condition, PluginCondition, SharedVitals};
use crate::alerts::Sinks;
use crate::boundary::progress::Progress;
use crate::config::Config;
use crate::evidence::record::{PluginInForce, Plugins, Record};
use crate::evidence::{Lsn, Time};
use crate::pipeline::Pipeline;
use crate::plugin::directory::{Listing, all_loaded};
use crate::store::{Alert, Commit, Store, key};

/// A commit takes whatever is waiting, up to this weight or this age.
const COMMIT_WEIGHT: usize = 2 << 20;
const COMMIT_AGE: Duration = Duration::from_millis(250);
const IDLE_TICK: Duration = Duration::from_millis(200);
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// After a stop, work that takes longer than this is left for the next start.
const STOP_GRACE: Duration = Duration::from_secs(5);

pub struct Wiring {
    pub stored: watch::Sender<Lsn>,
    pub plugins: watch::Receiver<Arc<Listing>>,
    pub vitals: SharedVitals,
    pub stop: CancellationToken,
    /// Whether to wait out a store that cannot be written, rather than fail.
    pub patient: bool,
}

pub struct Keeper {
    wiring: Wiring,
    store: Store,
    config: Arc<Config>,
    sinks: Sinks,
    /// `None` until the first batch says what the boundary is.
    pipeline: Option<Pipeline>,
    recorded_plugins: Option<Vec<PluginInForce>>,
    recorded_condition: Condition,
    pending: Commit,
    pending_weight: usize,
    pending_since: Option<Instant>,
    waiting: Vec<oneshot::Sender<()>>,
    /// The state that the pending records lead to.
    progress: Progress,
    stopped_at: Option<Instant>,
}

impl Keeper {
    pub fn new(wiring: Wiring, store: Store, config: Arc<Config>, sinks: Sinks) -> Result<Self> {
        let (pipeline, pending, pending_weight, pending_since, waiting, stopped_at) =
            Default::default();
        let (recorded_plugins, recorded_condition) =
            (store.state(key::PLUGINS)?, store.state(key::CONDITION)?);
        let progress = store.progress()?;
        Ok(Self {
            wiring,
            store,
            config,
            sinks,
            pipeline,
            recorded_plugins,
            recorded_condition,
            pending,
            pending_weight,
            pending_since,
            waiting,
            progress,
            stopped_at,
        })
    }

    /// Runs until the session has gone. The sinks are handed back still delivering.
    pub fn run(mut self, batches: flume::Receiver<Batch>) -> Result<Sinks> {
        while !self.is_out_of_time() {
            match batches.recv_timeout(IDLE_TICK) {
                Ok(batch) => self.take(batch)?,
                Err(flume::RecvTimeoutError::Timeout) => {}
                Err(flume::RecvTimeoutError::Disconnected) => break,
            }
            if batches.is_empty() || self.is_commit_due() {
                self.commit()?;
                self.reload_plugins()?;
            }
        }
        self.commit()?;
        Ok(self.sinks)
    }

    fn is_out_of_time(&mut self) -> bool {
        self.wiring.stop.is_cancelled()
            && self.stopped_at.get_or_insert_with(Instant::now).elapsed() > STOP_GRACE
    }

    fn is_commit_due(&self) -> bool {
        self.pending_weight >= COMMIT_WEIGHT
            || self.pending_since.is_some_and(|since| since.elapsed() > COMMIT_AGE)
    }

    fn take(&mut self, batch: Batch) -> Result<()> {
        self.pending_since.get_or_insert_with(Instant::now);
        let mut records = batch.records.into_iter().peekable();
        if let Some(boundary) = batch.start {
            let mut specs = all_loaded(&self.wiring.plugins.borrow_and_update())?;
            specs.retain(|spec| spec.serves(&self.config.id));
            self.pipeline =
                Some(Pipeline::start(&specs, boundary, |name| self.store.plugin_state(name))?);
            // The boundary leads a store, and then come the plugins that judged it.
            let first = records.next_if(|record| matches!(record, Record::Boundary(_)));
            first.into_iter().for_each(|boundary| self.process(boundary));
            self.record_plugins();
        }
        self.pending.accounted_xids.extend(batch.accounted_xids);
        let mut only_transactions = true;
        while let Some(record) = records.next() {
            let commit_lsn = record.transaction().map(|tx| tx.commit_lsn);
            only_transactions &= commit_lsn.is_some();
            self.process(record);
            let more_follow = matches!(records.peek(), Some(Record::Transaction(_)));
            if let Some(commit_lsn) =
                commit_lsn.filter(|_| only_transactions && more_follow && self.is_commit_due())
            {
                self.progress.note_commit(commit_lsn);
                self.progress.position = Some(Lsn(commit_lsn.0 + 1));
                self.pending.set(key::PROGRESS, &self.progress);
                self.commit()?;
                if self.is_out_of_time() {
                    return Ok(());
                }
                self.pending_since = Some(Instant::now());
            }
        }
        self.progress = batch.progress;
        self.pending.set(key::PROGRESS, &self.progress);
        batch.knowledge.inspect(|knowledge| self.pending.set(key::KNOWLEDGE, knowledge));
        self.pending.forget_xids_below = batch.forget_xids_below.or(self.pending.forget_xids_below);
        self.waiting.extend(batch.stored);
        if let Some(config) = batch.config {
            self.commit()?;
            self.sinks.reconfigure(&config)?;
            self.config = config;
        }
        self.report_missing(batch.ledger_rows)
    }

    fn report_missing(&mut self, rows: Vec<crate::postgres::LedgerRow>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        // The store can only answer for what it holds.
        self.commit()?;
        let mut reported = BTreeSet::new();
        for row in rows {
            if !self.store.accounts_for(row.xid)? {
                reported.insert(row.xid);
                self.process(ledger_audit::missing(row));
            }
        }
        self.pending.accounted_xids.extend(reported);
        Ok(())
    }

    fn process(&mut self, record: Record) {
        let first = self.pending.records.len();
        self.pending.records.push(record.clone());
        if let Some(pipeline) = &mut self.pipeline {
            pipeline.process(&record, &mut self.pending.records);
        }
        for (index, added) in self.pending.records.iter().enumerate().skip(first) {
            self.pending_weight += added.weight();
            let Some(concern) = added.concern() else { continue };
            for sink in self.config.sinks.iter().filter(|sink| sink.wants(&concern)) {
                let action = record.action().map(|action| serde_json::json!(action).to_string());
                self.pending.alerts.push(Alert { record: index, sink: sink.name.clone(), action });
            }
        }
        if let Record::Gap(gap) = &record {
            let state = if gap.to_lsn.is_some() { "closed" } else { "opened" };
            tracing::warn!(
                "{}: gap {} {state} ({}): {}",
                self.config.id,
                gap.id,
                gap.code,
                gap.detail
            );
        }
    }

    fn record_plugins(&mut self) {
        let in_force = self.pipeline.as_ref().map(Pipeline::in_force);
        if in_force != self.recorded_plugins {
            let plugins = in_force.clone().unwrap_or_default();
            let names = crate::text::first_few(plugins.iter().map(|plugin| &plugin.plugin), ", ");
            tracing::info!(
                "{}: plugins in force: {}",
                self.config.id,
                if names.is_empty() { "none" } else { &names }
            );
            self.pending.set(key::PLUGINS, &in_force);
            self.pending
                .records
                .push(Record::Plugins(Box::new(Plugins { at: Time::now(), plugins })));
            self.recorded_plugins = in_force;
        }
    }

    /// Call with nothing pending, so that the store has every plugin's state.
    fn reload_plugins(&mut self) -> Result<()> {
        let Some(pipeline) =
            self.pipeline.as_mut().filter(|_| self.wiring.plugins.has_changed().unwrap_or(false))
        else {
            return Ok(());
        };
        let listing = self.wiring.plugins.borrow_and_update().clone();
        let problems =
            pipeline.reload(&listing, &self.config.id, |name| self.store.plugin_state(name));
        for (name, problem) in &problems {
            let running = pipeline.plugins().iter().any(|plugin| plugin.name() == name);
            let outcome =
                if running { "its old version keeps running" } else { "it is not running" };
            tracing::error!(
                "{}: plugin {name} did not load, and {outcome}: {problem}",
                self.config.id
            );
        }
        self.wiring.vitals.lock().condition.plugin_problems = problems;
        self.record_plugins();
        self.commit()
    }

    fn note_condition(&mut self) {
        let mut vitals = self.wiring.vitals.lock();
        if let (Some(pipeline), Some(in_force)) = (&self.pipeline, &self.recorded_plugins) {
            let plugins = pipeline.plugins().iter().zip(in_force);
            vitals.condition.plugins = plugins
                .map(|(plugin, in_force)| PluginCondition {
                    in_force: in_force.clone(),
                    suspended: plugin.suspended.clone(),
                })
                .collect();
            vitals.plugin_stats = pipeline
                .plugins()
                .iter()
                .map(|plugin| (plugin.name().to_owned(), plugin.stats))
                .collect();
        }
        if vitals.condition != self.recorded_condition {
            self.recorded_condition = vitals.condition.clone();
            self.pending.set(key::CONDITION, &self.recorded_condition);
        }
    }

    fn commit(&mut self) -> Result<()> {
        self.note_condition();
        if self.pending.is_empty() {
            return Ok(());
        }
        self.pending
            .plugin_state
            .extend(self.pipeline.iter_mut().flat_map(Pipeline::take_state_changes));
        while let Err(error) = self.store.commit(&self.pending) {
            let advice =
                "nothing was acknowledged, so nothing is lost; free disk space or mend the disk";
            if !self.wiring.patient || self.wiring.stop.is_cancelled() {
                bail!("{error:#}; {advice}, then run again");
            }
            if !std::mem::replace(&mut self.wiring.vitals.lock().cannot_store, true) {
                tracing::error!("{}: {error:#}; {advice}. Trying again", self.config.id);
            }
            std::thread::sleep(RETRY_DELAY);
        }
        let committed = std::mem::take(&mut self.pending);
        (self.pending_weight, self.pending_since) = (0, None);
        let position = self.progress.position.unwrap_or_default();
        self.wiring
            .stored
            .send_if_modified(|stored| std::mem::replace(stored, position) != position);
        for waiting in self.waiting.drain(..) {
            let _ = waiting.send(());
        }
        if !committed.alerts.is_empty() {
            self.sinks.wake();
        }
        let mut vitals = self.wiring.vitals.lock();
        committed.records.iter().for_each(|record| vitals.count(record));
        (vitals.position, vitals.open_gaps, vitals.cannot_store) =
            (position, self.progress.gaps.open().count(), false);
        Ok(())
    }
}
