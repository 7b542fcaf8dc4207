//! One connector on a host that shares it: standing by, running it, and standing by again.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::reach::{self, Reach};
use crate::evidence::conceal::sha256_of;
use crate::evidence::record::Halt;
use crate::plugin::Spec;
use crate::plugin::directory::PluginFolder;
use crate::store::hosts::{self, Host, Offer};
use crate::store::{SharedDatabase, StoreError};
use crate::witness::connector::{ConnectorRun, Ending, Handle, halt_on_damage};
use crate::witness::runtime::panicked;

/// Past this, any host takes a free connector: the one that the plan names may be stuck.
const FREE_FOR_TOO_LONG: Duration = Duration::from_secs(3);
const REST_AFTER_TROUBLE: Duration = Duration::from_millis(500);
/// A run that fails this soon after the store did is taken to have failed because of it.
const AFTERMATH: Duration = Duration::from_secs(10);

pub struct Seat {
    pub handle: Handle,
    database: Arc<SharedDatabase>,
    plugins: watch::Receiver<Arc<PluginFolder>>,
    plugins_digest: String,
    reach: Reach,
    run: Option<Run>,
    free_since: Option<Instant>,
    rests_until: Instant,
    disagreement: Option<String>,
}

struct Run {
    /// Nothing, if another host was quicker to the lease.
    thread: JoinHandle<Option<Ending>>,
    stop: CancellationToken,
    is_dismissed: bool,
}

impl Seat {
    pub fn new(
        handle: Handle,
        database: Arc<SharedDatabase>,
        mut plugins: watch::Receiver<Arc<PluginFolder>>,
    ) -> Self {
        handle.stats.lock().stand_by();
        let plugins_digest = digest_of(&plugins.borrow_and_update(), &handle.connector.id);
        Self {
            handle,
            database,
            plugins,
            plugins_digest,
            reach: Reach::new(),
            run: None,
            free_since: None,
            rests_until: Instant::now(),
            disagreement: None,
        }
    }

    pub fn id(&self) -> &str {
        &self.handle.connector.id
    }

    pub fn is_running(&self) -> bool {
        self.run.is_some()
    }

    pub fn offer(&mut self) -> Offer {
        if self.plugins.has_changed().unwrap_or(false) {
            self.plugins_digest =
                digest_of(&self.plugins.borrow_and_update(), &self.handle.connector.id);
        }
        let (config, stats) = (self.handle.configs.borrow().clone(), self.handle.stats.lock());
        let run = Some(&*stats).filter(|it| !it.is_standing_by);
        let has_connected = self.reach.step(&config, &self.handle.location, run);
        let is_stuck = has_connected && reach::is_silent(&stats);
        drop(stats);
        if is_stuck {
            self.abandon("its connections to the database have gone silent");
        }
        let (config, plugins) = (config.digest.clone(), self.plugins_digest.clone());
        Offer { config, plugins, is_cut_off: self.reach.is_cut_off }
    }

    /// `planned` is the host that should hold it.
    pub fn follow(&mut self, hosts: &[Host], planned: Option<&Host>, stop: &CancellationToken) {
        let disagreement = hosts::disagreement(hosts, self.id());
        if let Some(words) = disagreement.as_ref().filter(|_| disagreement != self.disagreement) {
            tracing::warn!("{}: {words}", self.id());
        }
        self.disagreement = disagreement;
        let holder = hosts.iter().find(|host| host.holds.contains(self.id()));
        self.free_since = self.free_since.or(Some(Instant::now())).filter(|_| holder.is_none());
        match (holder, planned) {
            (Some(holder), _) if !holder.is_this => {
                self.dismiss(&format!("{} has taken it over", holder.name));
            }
            (Some(_), Some(other)) if !other.is_this && self.reach.is_cut_off => {
                self.abandon(&format!(
                    "this host cannot reach the database, so {} takes it",
                    other.name
                ));
            }
            (Some(_), Some(other)) if !other.is_this => {
                self.dismiss(&format!("it moves to {}, which has fewer connectors", other.name));
            }
            (Some(_), _) => {}
            (None, _) => {
                let is_overdue = self.free_since.is_some_and(|it| it.elapsed() > FREE_FOR_TOO_LONG);
                let is_due = planned.is_some_and(|host| host.is_this) || is_overdue;
                if is_due && self.run.is_none() && self.rests_until <= Instant::now() {
                    self.start(stop.child_token());
                }
            }
        }
    }

    fn start(&mut self, stop: CancellationToken) {
        let (handle, plugins) = (self.handle.clone(), self.plugins.clone());
        let run = ConnectorRun { handle, plugins, until: None, stop: stop.clone() };
        let thread = std::thread::Builder::new().name("session".into()).spawn(move || {
            match run.handle.location.lease_within(Duration::ZERO) {
                Ok(leased) => leased.map(|leased| {
                    tracing::info!("{}: this host holds it", run.handle.connector.id);
                    run.handle.stats.lock().is_standing_by = false;
                    run.run(leased)
                }),
                Err(error) => {
                    let error = halt_on_damage(error).context(run.handle.connector.id.clone());
                    let mut stats = run.handle.stats.lock();
                    stats.is_standing_by = !error.is::<Halt>();
                    Some(Ending { result: Err(error), sinks: None })
                }
            }
        });
        self.run = thread.ok().map(|thread| Run { thread, stop, is_dismissed: false });
    }

    /// It lets go of the lease once it has stored what it has read. Returns whether this is news.
    fn dismiss(&mut self, why: &str) -> bool {
        let Some(run) = self.run.as_mut().filter(|run| !run.is_dismissed) else { return false };
        run.is_dismissed = true;
        run.stop.cancel();
        tracing::info!("{}: standing by, since {why}", self.handle.connector.id);
        true
    }

    /// For a run that may take long to end.
    fn abandon(&mut self, why: &str) {
        if self.dismiss(why) {
            self.database.forfeit(self.id());
        }
    }

    /// How its run ended, if that was for good.
    pub fn take_ending(&mut self, is_host_stopping: bool) -> Option<Ending> {
        let run = self.run.take_if(|run| run.thread.is_finished())?;
        let ending =
            run.thread.join().unwrap_or(Some(Ending { result: Err(panicked()), sinks: None }))?;
        match &ending.result {
            Ok(()) if is_host_stopping => return Some(ending),
            Err(error) if error.is::<Halt>() => return Some(ending),
            Ok(()) => {}
            Err(_) if run.is_dismissed => {}
            Err(error) if self.may_pass(error) => {
                match error.downcast_ref() {
                    Some(StoreError::Fenced) => {
                        tracing::warn!(
                            "{}: standing by, since its lease was taken over",
                            self.id()
                        );
                    }
                    _ => tracing::warn!("{error:#}; standing by"),
                }
                self.rests_until = Instant::now() + REST_AFTER_TROUBLE;
            }
            Err(_) => return Some(ending),
        }
        self.handle.stats.lock().stand_by();
        None
    }

    fn may_pass(&self, error: &anyhow::Error) -> bool {
        let cause = error.downcast_ref::<StoreError>();
        cause.is_some_and(|it| it.may_pass() || matches!(it, StoreError::Fenced))
            || Instant::now()
                .checked_sub(AFTERMATH)
                .is_some_and(|it| self.database.has_failed_since(it))
    }
}

fn digest_of(plugins: &PluginFolder, connector: &str) -> String {
    let describe = |(name, spec): (&String, &Result<Arc<Spec>, String>)| match spec {
        Ok(spec) => spec.serves(connector).then(|| format!("{name} {}\n", spec.behaviour())),
        Err(_) => Some(format!("{name} does not load\n")),
    };
    sha256_of(plugins.iter().filter_map(describe).collect::<String>().as_bytes())
}
