//! Finds out whether this host can reach a connector's database, once there is a reason to ask.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::time::timeout;

use crate::config::Config;
use crate::pg::{self, Dsn};
use crate::source::Database;
use crate::store::Location;
use crate::witness::runtime::{block_on, panicked};
use crate::witness::stats::{LiveStats, Phase};

/// With the probe's patience and a takeover, this must fit in ten seconds.
const SILENCE: Duration = Duration::from_millis(2500);
const PATIENCE: Duration = Duration::from_secs(2);
const REST: Duration = Duration::from_secs(1);

/// So that a login which does not work is known before it is needed.
const ROUTINE_PERIOD: Duration = Duration::from_secs(60);

pub struct Reach {
    pub is_cut_off: bool,
    probe: Option<JoinHandle<Result<()>>>,
    routine_due: Instant,
    /// When the last probe ended, or the doubt began.
    resting_since: Option<Instant>,
}

/// Neither a look nor the stream gets an answer, though no connection has failed.
pub fn is_silent(stats: &LiveStats) -> bool {
    stats.health.phase == Phase::Streaming
        && stats.looking_since.is_some_and(|since| since.elapsed() > SILENCE)
        && stats.heard_at.is_none_or(|at| at.elapsed() > SILENCE)
}

impl Reach {
    pub fn new() -> Self {
        // Not all of a host's connectors at once.
        let delay = Duration::from_millis(1000 + getrandom::u64().unwrap_or_default() % 4000);
        Self {
            is_cut_off: false,
            probe: None,
            routine_due: Instant::now() + delay,
            resting_since: None,
        }
    }

    /// `run` is this host's own, if it has one. Returns whether a new connection has just been made.
    pub fn step(
        &mut self,
        config: &Arc<Config>,
        store: &Location,
        run: Option<&LiveStats>,
    ) -> bool {
        if let Some(probe) = self.probe.take_if(|probe| probe.is_finished()) {
            let failure = probe.join().unwrap_or_else(|_| Err(panicked())).err();
            if let Some(error) = failure.as_ref().filter(|_| !self.is_cut_off && run.is_none()) {
                tracing::warn!("{}: this host could not take it over now: {error:#}", config.id);
            }
            self.is_cut_off = failure.is_some();
            self.routine_due = Instant::now() + ROUTINE_PERIOD;
            self.resting_since = Some(Instant::now());
            return !self.is_cut_off;
        }
        let is_connecting =
            |it: &LiveStats| matches!(it.health.phase, Phase::Starting | Phase::Reconnecting);
        let is_silent = run.is_some_and(is_silent);
        let is_routine = run.is_none() && self.routine_due <= Instant::now();
        if !(self.is_cut_off || is_silent || is_routine || run.is_some_and(is_connecting)) {
            self.resting_since = None;
        } else if self.probe.is_none() {
            let is_urgent = is_silent && self.resting_since.is_none();
            if self.resting_since.get_or_insert_with(Instant::now).elapsed() > REST || is_urgent {
                let (config, store) = (config.clone(), store.clone());
                let thread = std::thread::Builder::new().name("probe".into());
                self.probe = thread.spawn(move || reaches(&config, &store)).ok();
            }
        }
        false
    }
}

fn reaches(config: &Config, store: &Location) -> Result<()> {
    let dsn = Dsn::parse(&config.dsn()?)?;
    let probe = async {
        let reached = Database::reach(&dsn, None).await?;
        Ok::<_, pg::Error>((reached.database.node().await?.timeline, reached.have_all_answered))
    };
    let (timeline, have_all_answered) =
        block_on(async { Ok(timeout(PATIENCE, probe).await.map_err(pg::Error::from)??) })?;
    ensure!(timeline.is_some(), "only a standby answers");
    if !have_all_answered {
        // Trouble with the store shows in the heartbeat.
        let followed = || store.open().ok()?.view().ok()?.cursor().ok()?.timeline();
        ensure!(timeline >= followed(), "only a former primary answers");
    }
    Ok(())
}
