//! One connector's storing side: runs the plugins over each batch, and commits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::batch::{Batch, Step};
use super::vitals::{Condition, PluginCondition, SharedVitals};
use crate::alerts::Sinks;
use crate::boundary::tracker::{Cursor, Item, KnownCatalog};
use crate::config::Config;
use crate::evidence::boundary::Boundary;
use crate::evidence::record::{Event, PluginInForce, Plugins, Record};
use crate::evidence::{Position, Time};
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
    pub stored: watch::Sender<Position>,
    pub plugins: watch::Receiver<Arc<Listing>>,
    pub vitals: SharedVitals,
    pub stop: CancellationToken,
    /// Whether to wait out a store that cannot be written, rather than fail.
    pub patient: bool,
}

pub struct Committer {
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
    cursor: Cursor,
    catalog: Box<KnownCatalog>,
    is_catalog_saved: bool,
    stopped_at: Option<Instant>,
}

impl Committer {
    pub fn new(
        wiring: Wiring,
        mut store: Store,
        config: Arc<Config>,
        sinks: Sinks,
    ) -> Result<Self> {
        store.migrate()?;
        Ok(Self {
            wiring,
            config,
            sinks,
            pipeline: None,
            recorded_plugins: store.state(key::PLUGINS)?,
            recorded_condition: store.state(key::CONDITION)?,
            pending: Commit::default(),
            pending_weight: 0,
            pending_since: None,
            waiting: Vec::new(),
            cursor: store.cursor()?,
            // The tracker's first state has the catalog.
            catalog: Box::default(),
            is_catalog_saved: true,
            stopped_at: None,
            store,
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
        let mut steps = batch.into_iter().peekable();
        while let Some(step) = steps.next() {
            self.pending_since.get_or_insert_with(Instant::now);
            let is_transaction = |step: &Step| matches!(step, Step::Item(Item::Transaction { .. }));
            let may_commit_after =
                is_transaction(&step) && steps.peek().is_some_and(is_transaction);
            match step {
                Step::Start(boundary) => {
                    self.start_plugins(boundary)?;
                    // The boundary leads a store, and then come the plugins that judged it.
                    let is_boundary =
                        |step: &Step| matches!(step, Step::Item(Item::Record(Record::Boundary(_))));
                    if let Some(Step::Item(boundary)) = steps.next_if(is_boundary) {
                        self.take_item(boundary)?;
                    }
                    self.record_plugins();
                }
                Step::Item(item) => self.take_item(item)?,
                Step::Config(config) => {
                    self.commit()?;
                    self.sinks.reconfigure(&config)?;
                    self.config = config;
                }
                Step::Confirm(waiting) => self.waiting.push(waiting),
            }
            if may_commit_after && self.is_commit_due() {
                self.pending.set(key::CURSOR, &self.cursor);
                self.commit()?;
                if self.is_out_of_time() {
                    break;
                }
            }
        }
        Ok(())
    }

    fn take_item(&mut self, item: Item) -> Result<()> {
        match item {
            Item::Transaction { tx, action } => {
                self.cursor.pass_commit(tx.commit_lsn);
                self.pending.accounted_xids.extend(action);
                self.process(Record::Transaction(tx));
            }
            Item::Record(record) => self.process(record),
            Item::Actions(actions) => self.report_missing(actions)?,
            Item::ForgetActionsBelow(xid) => self.pending.forget_xids_below = Some(xid),
            Item::State { cursor, catalog } => {
                self.cursor = *cursor;
                self.pending.set(key::CURSOR, &self.cursor);
                if let Some(catalog) = catalog {
                    self.catalog = catalog;
                    self.is_catalog_saved = false;
                }
            }
            Item::Reshaped(shapes) => {
                self.catalog.reshape(shapes);
                self.is_catalog_saved = false;
            }
        }
        Ok(())
    }

    fn start_plugins(&mut self, boundary: Arc<Boundary>) -> Result<()> {
        let mut specs = all_loaded(&self.wiring.plugins.borrow_and_update())?;
        specs.retain(|spec| spec.serves(&self.config.id));
        let before = self.recorded_plugins.as_deref().unwrap_or_default();
        let state_of = |name: &str| self.store.plugin_state(name);
        self.pipeline = Some(Pipeline::start(&specs, boundary, before, state_of)?);
        Ok(())
    }

    fn report_missing(&mut self, actions: Vec<(u64, Record)>) -> Result<()> {
        // The store can only answer for what it holds.
        self.commit()?;
        for (xid, missing) in actions {
            if !self.store.accounts_for(xid)? {
                self.pending.accounted_xids.push(xid);
                self.process(missing);
            }
        }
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
        if in_force == self.recorded_plugins {
            return;
        }
        let plugins = in_force.clone().unwrap_or_default();
        let names = crate::text::first_few(plugins.iter().map(|plugin| &plugin.plugin), ", ");
        let names = if names.is_empty() { "none" } else { &names };
        tracing::info!("{}: plugins in force: {names}", self.config.id);
        let before = std::mem::replace(&mut self.recorded_plugins, in_force).unwrap_or_default();
        let removed: Vec<_> = (before.iter())
            .filter(|old| !plugins.iter().any(|new| new.plugin == old.plugin))
            .map(|old| format!("the plugin {} is no longer in force", old.plugin))
            .collect();
        self.pending.set(key::PLUGINS, &self.recorded_plugins);
        self.pending.records.push(Record::Plugins(Box::new(Plugins { at: Time::now(), plugins })));
        if !removed.is_empty() {
            let detail = crate::text::first_few(removed, "; ");
            let event = Event::new(Time::now(), Event::POLICY_WEAKENED, detail);
            self.process(Record::Event(Box::new(event)));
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
        if !self.is_catalog_saved {
            self.pending.set(key::CATALOG, &self.catalog);
            self.is_catalog_saved = true;
        }
        if !self.pending.is_empty() {
            self.write()?;
        }
        self.pending_weight = 0;
        self.pending_since = None;
        for waiting in self.waiting.drain(..) {
            let _ = waiting.send(());
        }
        Ok(())
    }

    fn write(&mut self) -> Result<()> {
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
        let position = self.cursor.position().unwrap_or_default();
        self.wiring
            .stored
            .send_if_modified(|stored| std::mem::replace(stored, position) != position);
        if !committed.alerts.is_empty() {
            self.sinks.wake();
        }
        let mut vitals = self.wiring.vitals.lock();
        committed.records.iter().for_each(|record| vitals.count(record));
        vitals.position = position;
        vitals.open_gaps = self.cursor.open_gaps().count();
        vitals.cannot_store = false;
        Ok(())
    }
}
