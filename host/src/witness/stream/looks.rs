//! What a stream does with each look at the catalogs.

use std::time::{Duration, Instant};

use super::Stream;
use crate::boundary::defect;
use crate::config::Config;
use crate::evidence::Lsn;
use crate::text;
use crate::witness::failure::Failure;
use crate::witness::ledger_audit::Audit;
use crate::witness::looker::Sighting;

/// DDL that has committed is visible within moments, unless it waits on a standby.
const SETTLING_TIME: Duration = Duration::from_millis(250);

impl Stream<'_> {
    pub(super) async fn take_sighting(&mut self, sighting: Sighting) -> Result<(), Failure> {
        self.latest = sighting;
        for end in [self.session.now.as_mut(), self.audit.as_mut().map(|audit| &mut audit.end)]
            .into_iter()
            .flatten()
        {
            end.refine(&self.latest);
        }
        self.compare_latest().await
    }

    /// Opens and closes gaps. This much can be done in the middle of a transaction.
    pub(super) async fn compare_latest(&mut self) -> Result<(), Failure> {
        let Sighting { look, slot, .. } = &self.latest;
        let watch = &mut self.session.watch;
        watch.check_ledger_function(&look.catalog)?;
        watch.observe(look);
        if self.audit.is_none() && !self.finishing {
            self.audit = Audit::of(&self.latest);
        }
        self.look_is_unapplied = true;
        self.session.wiring.vitals.lock().see_server(look.wal_before, slot.as_ref());
        self.treat_again();
        self.flush_records().await
    }

    fn treat_again(&mut self) {
        let watch = &mut self.session.watch;
        if watch.take_changed_treatment() {
            self.assembler.treat_again(|relation| watch.treatment(relation));
        }
    }

    /// Takes a waiting config, and records the boundary and a checkpoint. Between transactions only.
    pub(super) async fn apply_look(&mut self) -> Result<(), Failure> {
        self.look_is_unapplied = false;
        self.adopt_config()?;
        let watch = &mut self.session.watch;
        watch.forget_former_tables();
        watch.record_boundary(&self.latest.look.catalog);
        watch.checkpoint();
        // A halt that a whole look interval has not brought back is over.
        if self.latest.began > self.attached {
            watch.progress.halt = None;
        }
        self.treat_again();
        self.flush().await
    }

    /// Makes sure that the catalogs are known as of a commit, before judging something in it.
    pub(super) async fn look_past(&mut self, commit_lsn: Lsn) -> Result<(), Failure> {
        if self.latest.look.wal_before > commit_lsn
            && (self.latest.look.settled || self.waited_to_settle > commit_lsn)
        {
            return Ok(());
        }
        self.look_afresh().await
    }

    pub(super) async fn look_afresh(&mut self) -> Result<(), Failure> {
        let began = Instant::now();
        self.looker.look_now();
        loop {
            let sighting = self.session.or_stop(self.looker.next()).await?;
            self.take_sighting(sighting).await?;
            if self.latest.began >= began {
                if self.latest.look.settled || began.elapsed() > SETTLING_TIME {
                    self.waited_to_settle = self.latest.look.wal_before;
                    return Ok(());
                }
                self.looker.look_soon();
            }
        }
    }

    pub(super) fn consider_config(&mut self) {
        if self.session.take_config_update() {
            self.looker.set_interest(self.session.interest.clone());
            self.looker.look_now();
        }
    }

    fn adopt_config(&mut self) -> Result<(), Failure> {
        let waiting = self.session.interest.waiting.clone();
        let Some(config) = waiting.filter(|waiting| self.latest.waiting.as_ref() == Some(waiting))
        else {
            return Ok(());
        };
        let obstacle =
            self.obstacle_to(&config).map(|why| format!("keeping the old boundary: {why}"));
        self.session.wiring.vitals.lock().set_waiting_config(&config.id, obstacle.clone());
        if obstacle.is_none() {
            self.assembler.set_options(config.assembly()?);
            self.session.watch.set_scope(config.scope.clone());
            self.session.watch.observe(&self.latest.look);
            (self.session.interest.running, self.session.interest.waiting) = (config.clone(), None);
            self.looker.set_interest(self.session.interest.clone());
            tracing::info!("{}: took the changed config", config.id);
            self.session.next.config = Some(config);
        }
        Ok(())
    }

    fn obstacle_to(&self, config: &Config) -> Option<String> {
        let (watch, catalog) = (&self.session.watch, &self.latest.look.catalog);
        let mut defects = defect::find(catalog, &config.scope);
        defects.retain(|defect| {
            defect.tables.first().is_some_and(|table| !watch.scope().watches(table))
        });
        let about_new_tables = defects
            .first()
            .map(|first| format!("{}. {}", text::first_few(&defects, "; "), first.fix()));
        about_new_tables.or_else(|| watch.unknown_sensitive_column(catalog, &config.scope))
    }
}
