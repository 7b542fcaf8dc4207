//! One plugin at work. Whatever it does, a call ends in findings and never in an error.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use wasmtime::Store;

use super::caveats::{mark_partial, surplus_finding, unseen_findings};
use super::context::{Context, MAX_MESSAGE_BYTES, Reported, Subject};
use super::lookups::ROW_UNKNOWN;
use super::naming::Naming;
use super::sandbox::{describe, limited};
use super::{Description, Spec, State, StateChange, v1};
use crate::evidence::boundary::Boundary;
use crate::evidence::record::{Class, Finding, Mode, Record, Severity};
use crate::evidence::transaction::Transaction;
use crate::evidence::{Time, encode};
use crate::mirror::SharedMirror;
use crate::text;

const FAILURES_BEFORE_SUSPENSION: u32 = 5;

/// Totals since the plugin was loaded.
#[derive(Debug, Default, Clone, Copy)]
pub struct Stats {
    pub transactions: u64,
    pub failures: u64,
    pub time: Duration,
    pub fuel: u64,
    pub peak_memory: usize,
}

/// How a plugin stands with the boundary. It is stored, so that a restart changes nothing.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    /// Those that it last cared about. `None` for all.
    tables: Option<BTreeSet<String>>,
    /// It refuses the boundary, and that has been told.
    is_lost: bool,
    /// If so, that paged nobody.
    #[serde(default)]
    is_shadow: bool,
}

/// What a plugin starts from.
#[derive(Default)]
pub struct Start {
    pub names_as_of: u32,
    pub state: State,
    /// If it has fitted some other boundary. Then it is suspended, not refused, should it not fit this.
    pub fit: Option<Fit>,
    /// A later boundary, whose names for columns its settings use.
    pub hindsight: Option<Arc<Boundary>>,
    pub mirror: SharedMirror,
}

pub struct Plugin {
    pub spec: Arc<Spec>,
    pub description: Description,
    pub stats: Stats,
    /// Why it is not being called.
    pub suspended: Option<String>,
    store: Store<Context>,
    /// `None` after a failure, until the next call builds another.
    instance: Option<v1::Plugin>,
    /// `None` for all.
    tables: Option<HashSet<String, xxhash_rust::xxh3::Xxh3DefaultBuilder>>,
    failures_in_a_row: u32,
    /// It is suspended only because it refuses the boundary, and so is offered each new one.
    is_unfit: bool,
    /// Its suspension at the start, which waits for a record to follow.
    untold: Option<Reported>,
    hindsight: Option<Arc<Boundary>>,
}

impl Plugin {
    /// Fails if the plugin cannot start, or refuses its settings or the boundary.
    pub fn start(spec: Arc<Spec>, boundary: Arc<Boundary>, start: Start) -> Result<Self, String> {
        let Start { names_as_of, state, fit, hindsight, mirror } = start;
        let mut context =
            Context::new(spec.limits, as_shown(&boundary, hindsight.as_deref()), state);
        context.naming = Naming::as_of(names_as_of);
        context.mirror = mirror;
        let mut store = spec.compiled.new_store(context);
        let instance = spec.compiled.instantiate(&mut store, &spec.name)?;
        let description = describe(&instance, &mut store, &spec.name)?;
        let mut plugin = Self {
            spec,
            description,
            stats: Stats::default(),
            suspended: None,
            store,
            instance: Some(instance),
            tables: None,
            failures_in_a_row: 0,
            is_unfit: false,
            untold: None,
            hindsight,
        };
        if let Err(reason) = plugin.configure() {
            let Some(Fit { tables, is_lost, is_shadow }) = fit else { return Err(reason) };
            let is_told = is_lost && (!is_shadow || plugin.spec.scope.mode == Mode::Shadow);
            plugin.tables = tables.map(|tables| tables.into_iter().collect());
            plugin.untold = Some(plugin.suspend_as_unfit(reason)).filter(|_| !is_told);
        }
        Ok(plugin)
    }

    pub fn fit(&self) -> Fit {
        let tables = self.tables.as_ref().map(|tables| tables.iter().cloned().collect());
        let is_shadow = self.spec.scope.mode == Mode::Shadow;
        Fit { tables, is_lost: self.is_unfit && self.untold.is_none(), is_shadow }
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub fn names_as_of(&self) -> u32 {
        self.store.data().naming.as_of
    }

    pub fn has_read_state(&self) -> bool {
        self.store.data().has_read_state
    }

    pub fn state(&self) -> &BTreeMap<String, Vec<u8>> {
        self.store.data().state.entries()
    }

    pub fn take_state_changes(&mut self) -> impl Iterator<Item = StateChange> {
        self.store.data_mut().state.take_unsaved(&self.spec.name)
    }

    /// Starts an instance if there is none, and gives it the settings and the boundary.
    fn configure(&mut self) -> Result<(), String> {
        let Self { spec, store, .. } = self;
        store.data().surroundings.stand_at(store.data().boundary.at, 0);
        store.data_mut().naming.reset();
        let instance = match self.instance.take() {
            Some(instance) => instance,
            None => spec.compiled.instantiate(store, &spec.name)?,
        };
        let hooks = instance.pgwitness_plugin_hooks();
        let (answer, _) =
            limited(store, &spec.name, None, |store| hooks.call_configure(store, &spec.settings));
        let answer = answer.map_err(|cause| format!("it failed on its settings: {cause}"))?;
        let refused = |why: String| {
            format!(
                "it refuses its settings or the boundary: {}",
                text::shortened(&why, MAX_MESSAGE_BYTES)
            )
        };
        let resolve = |name: &String| store.data_mut().resolve_table(name);
        let tables = answer
            .and_then(|names| names.map(|names| names.iter().map(resolve).collect()).transpose());
        self.tables = tables.map_err(refused)?;
        self.instance = Some(instance);
        Ok(())
    }

    /// Throws the instance away: after a failure its memory cannot be trusted.
    fn discard_instance(&mut self) {
        let old = self.store.data_mut();
        let mut context =
            Context::new(old.limits, old.boundary.clone(), std::mem::take(&mut old.state));
        context.has_read_state = old.has_read_state;
        context.mirror = old.mirror.clone();
        context.naming = Naming::as_of(old.naming.as_of);
        self.instance = None;
        self.store = self.spec.compiled.new_store(context);
    }

    /// Hands the plugin the records in turn, and adds its findings to those on each.
    pub fn handle(&mut self, records: &[Record], findings: &mut [Vec<Record>]) {
        let started = Instant::now();
        for (record, found) in records.iter().zip(findings) {
            self.handle_one(record, found);
        }
        self.stats.time += started.elapsed();
    }

    fn handle_one(&mut self, record: &Record, out: &mut Vec<Record>) {
        if let Record::Event(event) = record
            && let Some(reset) = event.state.as_ref().filter(|it| it.plugin == self.spec.own_name())
        {
            self.store.data_mut().state = reset.entries().collect();
            // Its memory may be a cache of the old state.
            self.discard_instance();
        }
        let untold = self.untold.take();
        let reported = match record {
            Record::Transaction(tx) => self.on_transaction(tx),
            Record::Boundary(boundary) => self.on_boundary(boundary, record),
            _ => self.on_notice(record),
        };
        let commit_lsn = record.transaction().map(|tx| tx.commit_lsn);
        out.extend(untold.into_iter().chain(reported).map(
            |Reported { code, class, severity, message, changes, partial }| {
                let (at, plugin) = (record.time(), self.name().to_owned());
                Record::Finding(Box::new(self.spec.scope.apply_to(Finding {
                    at,
                    plugin,
                    code,
                    class,
                    severity,
                    message,
                    commit_lsn,
                    changes,
                    shadow: None,
                    partial,
                })))
            },
        ));
    }

    fn on_transaction(&mut self, tx: &Arc<Transaction>) -> Vec<Reported> {
        let cares = |wanted: &HashSet<String, _>| {
            let mut names = tx.tables.iter().flat_map(|activity| activity.table.selecting_names());
            names.any(|name| wanted.contains(name))
        };
        if !self.tables.as_ref().is_none_or(cares) || self.spec.scope.exempts(tx) {
            return Vec::new();
        }
        if let Some(reason) = &self.suspended {
            let message = format!(
                "not checked: the plugin is suspended until it is reloaded, because {reason}"
            );
            return vec![Reported::gap(Finding::PLUGIN_SUSPENDED, Severity::Warning, &message)];
        }
        self.stats.transactions += 1;
        let subject = Subject::Transaction(tx.clone());
        let (reported, succeeded) =
            self.call(subject, tx.committed_at, tx.commit_lsn.0, |plugin, store| {
                plugin.pgwitness_plugin_hooks().call_on_transaction(store, v1::handle())
            });
        if succeeded {
            self.failures_in_a_row = 0;
        }
        reported
    }

    fn on_boundary(&mut self, boundary: &Arc<Boundary>, record: &Record) -> Vec<Reported> {
        let boundary = as_shown(boundary, self.hindsight.as_deref());
        if *self.store.data().boundary == *boundary {
            return self.on_notice(record);
        }
        let before = std::mem::replace(&mut self.store.data_mut().boundary, boundary.clone());
        if self.suspended.is_some() && !self.is_unfit {
            return Vec::new();
        }
        let Err(reason) = self.configure() else {
            if std::mem::take(&mut self.is_unfit) {
                tracing::info!("plugin {} fits the boundary again, and runs", self.name());
                self.suspended = None;
            }
            return self.on_notice(record);
        };
        // It cannot say whether it cares about the tables that are new.
        if let Some(tables) = &mut self.tables {
            let watched = boundary.watched().iter().filter(|name| !before.watches(name));
            let writable = boundary
                .writable_tables
                .iter()
                .filter(|name| !before.writable_tables.contains(name));
            tables.extend(watched.chain(writable).cloned());
        }
        if self.is_unfit {
            self.lose_fit();
            return Vec::new();
        }
        vec![self.suspend_as_unfit(reason)]
    }

    fn lose_fit(&mut self) {
        // A table that has left the boundary no longer selects its partitions, which may have stayed.
        let boundary = &self.store.data().boundary;
        self.tables.take_if(|tables| !tables.iter().all(|name| boundary.watches(name)));
        self.discard_instance();
        self.is_unfit = true;
    }

    fn suspend_as_unfit(&mut self, reason: String) -> Reported {
        self.lose_fit();
        self.suspend(reason)
    }

    fn on_notice(&mut self, record: &Record) -> Vec<Reported> {
        let (code, tables, detail) = match record {
            _ if self.suspended.is_some() => return Vec::new(),
            Record::Boundary(boundary) => ("", boundary.watched().to_vec(), ""),
            Record::Gap(gap) => (&*gap.code, gap.tables.clone(), &*gap.detail),
            Record::Event(event) if record.concern().is_some() && !event.is_of_signing() => {
                (&*event.code, event.tables.clone(), &*event.detail)
            }
            Record::Halt(halt) => (&*halt.code, Vec::new(), &*halt.detail),
            // Findings and the bookkeeping of the store are not for plugins.
            _ => return Vec::new(),
        };
        let (kind, json) = (record.kind().to_string(), encode::to_string(record));
        let seed = xxhash_rust::xxh3::xxh3_64(json.as_bytes());
        let notice = v1::Notice { kind, code: code.into(), tables, detail: detail.into(), json };
        self.call(Subject::Notice, record.time(), seed, |plugin, store| {
            plugin.pgwitness_plugin_hooks().call_on_notice(store, &notice)
        })
        .0
    }

    /// Returns the findings, and whether the call succeeded.
    fn call(
        &mut self,
        subject: Subject,
        time: Time,
        seed: u64,
        hook: impl Fn(&v1::Plugin, &mut Store<Context>) -> wasmtime::Result<Result<(), String>>,
    ) -> (Vec<Reported>, bool) {
        let is_fresh = self.instance.is_none();
        let ready = if is_fresh { self.configure() } else { Ok(()) };
        let outcome = ready.and_then(|()| {
            let instance = self.instance.as_ref().expect("it was just configured");
            self.store.data_mut().subject = subject.clone();
            self.store.data().surroundings.stand_at(time, seed);
            let tx = if let Subject::Transaction(tx) = &subject { Some(&**tx) } else { None };
            let (result, fuel) =
                limited(&mut self.store, &self.spec.name, tx, |store| hook(instance, store));
            self.stats.fuel = self.stats.fuel.saturating_add(fuel);
            let context = self.store.data_mut();
            match result? {
                // Giving up on a row that is unknown is no fault of the plugin's.
                Err(_) if context.unseen.iter().any(|(code, _)| *code == ROW_UNKNOWN) => {
                    context.state.drop_writes();
                    Ok(())
                }
                result => result.map_err(|words| {
                    format!("it returned an error: {}", text::shortened(&words, MAX_MESSAGE_BYTES))
                }),
            }
        });
        let context = self.store.data_mut();
        if context.end_call() && !is_fresh {
            context.state.drop_writes();
            self.discard_instance();
            return self.call(subject, time, seed, hook);
        }
        self.stats.peak_memory = self.stats.peak_memory.max(context.memory.used);
        // What it reported before failing stands: a violation is one whatever came after.
        let mut reported = std::mem::take(&mut context.reported);
        reported.extend(context.surplus.take().map(surplus_finding));
        let mut unseen = std::mem::take(&mut context.unseen);
        if reported.iter().any(|finding| finding.class == Class::Violation) {
            mark_partial(&mut reported, &unseen);
            unseen.retain(|(code, _)| *code == ROW_UNKNOWN);
        }
        match &outcome {
            Ok(()) => {
                context.state.keep_writes();
                reported.extend(unseen_findings(unseen));
            }
            Err(cause) => {
                context.state.drop_writes();
                self.fail(cause, &mut reported);
            }
        }
        (reported, outcome.is_ok())
    }

    fn fail(&mut self, cause: &str, reported: &mut Vec<Reported>) {
        self.discard_instance();
        self.stats.failures += 1;
        self.failures_in_a_row += 1;
        reported.push(Reported::gap(
            "plugin_failed",
            Severity::Error,
            &format!("not checked: {cause}"),
        ));
        if self.failures_in_a_row == FAILURES_BEFORE_SUSPENSION {
            reported.push(
                self.suspend(format!("it failed {FAILURES_BEFORE_SUSPENSION} times in a row")),
            );
        }
    }

    fn suspend(&mut self, reason: String) -> Reported {
        tracing::error!("plugin {} is suspended until it is reloaded: {reason}", self.name());
        let message = format!("the plugin is suspended until it is reloaded, because {reason}");
        self.suspended = Some(reason);
        Reported::gap(Finding::PLUGIN_SUSPENDED, Severity::Critical, &message)
    }
}

fn as_shown(boundary: &Arc<Boundary>, hindsight: Option<&Boundary>) -> Arc<Boundary> {
    hindsight.map_or_else(|| boundary.clone(), |later| Arc::new(boundary.with_names_of(later)))
}
