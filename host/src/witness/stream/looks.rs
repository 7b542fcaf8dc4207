//! What a stream does with each look at the catalogs, and with a changed config.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::state::Stream;
use crate::boundary::catalog::Look;
use crate::boundary::hazards;
use crate::boundary::tracker::BoundaryTracker;
use crate::text;
use crate::witness::batch::Step;
use crate::witness::failure::Failure;
use crate::witness::ledger_audit::Audit;
use crate::witness::poller::LookResult;
use crate::witness::stats::Phase;

/// DDL that has committed is visible within moments, unless it waits on a standby.
const SETTLING_TIME: Duration = Duration::from_millis(250);

impl Stream<'_> {
    pub(super) async fn take_look(&mut self, result: LookResult) -> Result<(), Failure> {
        if self.position() >= self.latest.look.wal_before {
            self.session.silence_factor = 1;
        }
        let is_as_before = Arc::ptr_eq(&result.look.catalog, &self.latest.look.catalog)
            && result.around == self.latest.around;
        self.latest = result;
        if !is_as_before {
            self.report_hazards();
        }
        let audit_end = self.audit.as_mut().map(|audit| &mut audit.end);
        for end in [self.session.now.as_mut(), audit_end].into_iter().flatten() {
            end.refine(&self.latest);
        }
        // A halt that a whole look interval has not brought back is over.
        self.session.tracker.halt_is_over();
        self.observe_latest().await?;
        self.report_hindrances();
        let end = self.latest.look.wal_before;
        let is_awaited = self.session.links.prompts.is_unanswered() && self.position() < end;
        self.awaited_until = is_awaited.then_some(end);
        Ok(())
    }

    /// Call when all that has arrived has been read.
    pub(super) fn vouch_for_awaited(&mut self) {
        let Some(end) = self.awaited_until else { return };
        let is_reached = self.position() >= end;
        if is_reached || !self.behind {
            self.session.tracker.checkpoint();
        }
        self.awaited_until = Some(end).filter(|_| !is_reached);
    }

    pub(super) async fn observe_latest(&mut self) -> Result<(), Failure> {
        // A recording is of one server's traffic.
        self.session
            .tracker
            .see_rival(self.rivals.place().filter(|_| self.session.links.store.is_some()));
        self.session.tracker.observe(&self.latest.look)?;
        if self.audit.is_none() && !self.finishing {
            self.audit = Audit::of(&self.latest);
        }
        self.config_is_due = true;
        self.mirrors_are_due = true;
        self.session.snapshots.see(&self.latest.look);
        self.session.targets.followed = self.session.tracker.followed_tables().into();
        self.poller.set_targets(self.session.targets.clone());
        self.flush_progress().await
    }

    pub(super) fn report_hazards(&mut self) {
        let (LookResult { look, around, .. }, config) =
            (&self.latest, &self.session.targets.running);
        let hazards = hazards::present(
            &config.scope,
            &look.catalog,
            around,
            self.database.application_name(),
        );
        // A recording is of the traffic, not of the server's state.
        if self.session.links.store.is_some() {
            self.session.tracker.note_hazards(&hazards);
        }
        let words = Some(text::first_few(&hazards, "; ")).filter(|words| !words.is_empty());
        let mut stats = self.session.links.stats.lock();
        if let Some(new) = words.as_ref().filter(|_| words != stats.health.hazards) {
            tracing::warn!("{}: {new}", config.id);
        }
        stats.health.hazards = words;
        stats.unwatched_tables = around.new_tables.iter().map(ToString::to_string).collect();
    }

    fn report_hindrances(&mut self) {
        self.hindrances.see(&self.latest, self.session.tracker.position());
        let words = self.hindrances.in_words(&self.latest.look);
        let mut stats = self.session.links.stats.lock();
        if let Some(new) = words.as_ref().filter(|_| words != stats.health.hindrance) {
            tracing::warn!("{}: {new}", self.session.id());
        }
        stats.health.hindrance = words;
        stats.health.phase =
            if self.hindrances.is_stalled() { Phase::Stalled } else { Phase::Streaming };
        stats.unsettled_for = self.hindrances.unsettled_for();
    }

    /// Takes a new look, and more for a moment until one is `enough`.
    pub(super) async fn look_until(
        &mut self,
        enough: impl Fn(&BoundaryTracker, &Look) -> bool,
    ) -> Result<(), Failure> {
        let began = Instant::now();
        self.poller.look_now();
        loop {
            let result = self.session.or_stop(self.poller.next()).await?;
            self.take_look(result).await?;
            if self.latest.began >= began {
                if enough(&self.session.tracker, &self.latest.look)
                    || began.elapsed() > SETTLING_TIME
                {
                    self.waited_to_settle = self.latest.look.wal_before;
                    return Ok(());
                }
                self.poller.look_soon();
            }
        }
    }

    pub(super) fn consider_config(&mut self) {
        if self.session.take_config_update() {
            self.poller.set_targets(self.session.targets.clone());
            self.poller.look_now();
        }
    }

    /// Takes the waiting config, if the latest look was of its tables. Between transactions only.
    pub(super) async fn adopt_config(&mut self) -> Result<(), Failure> {
        let waiting = self.session.targets.waiting.clone();
        let Some(config) = waiting.filter(|waiting| self.latest.waiting.as_ref() == Some(waiting))
        else {
            return Ok(());
        };
        self.session.reread_sensitive_columns().await;
        let adopted = self.session.tracker.adopt(&config.scope, &self.latest.look)?;
        let obstacle = adopted.err().map(|why| format!("keeping the old boundary: {why}"));
        self.session.links.stats.lock().set_waiting_config(&config.id, obstacle.clone());
        if obstacle.is_some() {
            return Ok(());
        }
        self.assembler.set_options(config.assembly_with(&self.session.links.spools())?);
        self.session.targets.running = config.clone();
        self.session.targets.waiting = None;
        self.poller.set_targets(self.session.targets.clone());
        tracing::info!("{}: took the changed config", config.id);
        self.mirrors_are_due = true;
        self.session.flush_with(Some(Step::Config(config))).await
    }
}
