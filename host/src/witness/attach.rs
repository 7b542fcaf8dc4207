//! From nothing to a running stream: connecting, the checks at start, and the first baseline.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use tokio::time::timeout;

use super::failure::Failure;
use super::goal::{PastCommits, Until};
use super::poller::{LookResult, take_look};
use super::session::Session;
use crate::boundary::failover::{BEFORE_17, NEEDS_17};
use crate::boundary::history::System;
use crate::evidence::Position;
use crate::evidence::charset::Charset;
use crate::pg::{Dsn, Error};
use crate::source::Database;
use crate::source::incoming::Incoming;
use crate::source::replication::{Outgoing, Replication, SlotLife};

const CANCELLING_PATIENCE: Duration = Duration::from_secs(2);

pub struct Attached {
    pub database: Arc<Database>,
    pub charset: Charset,
    pub incoming: Incoming,
    pub outgoing: Outgoing,
    pub first_look: LookResult,
    /// Where a second primary is.
    pub rival: Option<String>,
}

impl Session {
    pub async fn attach(&mut self) -> Result<Attached, Failure> {
        // A waiting config's DSN counts at once: it may be what makes connecting possible.
        let dsn =
            Dsn::parse(&self.targets.waiting.as_ref().unwrap_or(&self.targets.running).dsn()?)?;
        self.require_lease()?;
        let followed = self.tracker.cursor().timeline();
        let reached = self.or_stop(Database::reach(&dsn, followed)).await?;
        let (database, rival) = (reached.database, reached.rival);
        if database.is_standby() {
            return Err(Failure::Postgres(match dsn.servers.len() {
                1 => Error::Refused(
                    "the server is a standby; point witness_dsn at the primary".into(),
                ),
                _ => {
                    Error::Connection("of the hosts in witness_dsn, only a standby answers".into())
                }
            }));
        }
        let charset = self.or_stop(database.charset()).await?;
        let mut replication = self
            .or_stop(Replication::connect_tagged(&database, self.sender_tag.as_deref()))
            .await?;
        let system = self.or_stop(replication.identify()).await?;
        let is_deposed = Some(system.origin.timeline) < followed
            && !self.tracker.cursor().follows_another_than(&system);
        if is_deposed && !reached.have_all_answered {
            let cause = "of the hosts in witness_dsn, only a former primary answers; shut it down";
            return Err(Error::Connection(cause.into()).into());
        }
        let mut first_look = self.look(&database).await?;
        self.tracker.cursor().check_system(&system, first_look.slot.is_some())?;
        self.check_slot(first_look.slot.as_deref())?;
        self.require_idle(&database, first_look.slot.as_deref()).await?;
        if !self.has_streamed {
            self.check_start(&first_look)?;
        }
        self.note_placement(&system);
        if self.wants_failover(&database)?
            && first_look.slot.as_ref().is_some_and(|it| !it.is_failover)
        {
            self.or_stop(replication.make_failover(&self.assignment.slot)).await?;
            tracing::info!("{}: {} is now a failover slot", self.id(), self.assignment.slot);
        }
        if self.tracker.cursor().position().is_none() {
            self.baseline(&database, &mut replication, &system, &first_look).await?;
            first_look = self.look(&database).await?;
        }
        let read_through = self.tracker.position();
        let confirmed = first_look.slot.as_deref().and_then(|slot| slot.confirmed);
        let comparison =
            self.compare_with_store(&database, &system, confirmed.unwrap_or(read_through)).await?;
        self.tracker.resume(&system, &first_look.look, &comparison)?;
        let position = self.tracker.position();
        if position < read_through {
            // The stored position is what gets acknowledged, so it must move back first.
            self.flush_and_wait().await?;
        }
        if self.assignment.until == Some(Until::Now) {
            self.now.get_or_insert(PastCommits::of(&first_look));
        }

        let publication = &self.targets.running.scope.publication;
        let (incoming, outgoing) = match self
            .or_stop(replication.stream(&self.assignment.slot, publication, position))
            .await
        {
            Err(Failure::Postgres(error)) => return Err(self.explain(&database, error).await),
            stream => stream?,
        };
        // Only now can nothing else move the slot. Nothing has been acknowledged yet.
        let slot = self.or_stop(database.slot(&self.assignment.slot)).await?;
        self.sender_pid = slot.as_ref().and_then(|slot| slot.active_pid);
        if let Some(confirmed) = slot.and_then(|slot| slot.confirmed).filter(|it| *it > position) {
            self.tracker.slot_advanced(&self.assignment.slot, confirmed);
        }
        Ok(Attached { database, charset, incoming, outgoing, first_look, rival })
    }

    async fn look(&mut self, database: &Database) -> Result<LookResult, Failure> {
        // Before the look, so that what the file no longer lists is lifted only after it.
        self.reread_sensitive_columns().await;
        let (targets, slot) = (self.targets.clone(), &self.assignment.slot);
        self.or_stop(take_look(database, targets, slot, None, &self.links.stats)).await
    }

    fn wants_failover(&self, database: &Database) -> Result<bool, Failure> {
        let config = &self.targets.running;
        let is_wanted = config.failover && self.assignment.slot_life == SlotLife::Durable;
        if is_wanted && !database.has_failover_slots() {
            return Err(anyhow!("{}: {NEEDS_17}. {BEFORE_17}", config.path.display()).into());
        }
        Ok(is_wanted)
    }

    fn note_placement(&self, system: &System) {
        let words =
            self.links.store.as_ref().and_then(|it| it.exposure_to(&system.origin.system_id));
        let health = &mut self.links.stats.lock().health;
        if let Some(new) = words.as_ref().filter(|_| words != health.placement) {
            tracing::warn!("{}: {new}", self.id());
        }
        health.placement = words;
    }

    fn check_start(&mut self, LookResult { look, .. }: &LookResult) -> Result<(), Failure> {
        let config = &self.targets.running;
        if let Some(problem) = self.tracker.unknown_sensitive_column(&look.catalog, &config.scope) {
            return Err(anyhow!("{}: {problem}", config.path.display()).into());
        }
        Ok(self.tracker.check_start(look)?)
    }

    /// Finds or makes the slot, and starts the evidence there.
    async fn baseline(
        &mut self,
        database: &Database,
        replication: &mut Replication,
        system: &System,
        LookResult { look, slot, .. }: &LookResult,
    ) -> Result<(), Failure> {
        let existing = slot.as_ref().map(|slot| slot.confirmed.ok_or(Failure::SlotBusy(None)));
        match existing.transpose()? {
            // The first look was stored, and the host then died before it could store the position.
            Some(start) if self.tracker.cursor().has_origin() => {
                self.tracker.finish_baseline(start)
            }
            Some(start) => {
                self.tracker.begin_baseline(system, look);
                self.tracker.adopt_slot(&self.assignment.slot, start);
            }
            None => {
                self.tracker.begin_baseline(system, look);
                self.flush_and_wait().await?;
                let start = self.create_slot(database, replication).await?;
                self.tracker.finish_baseline(start);
            }
        }
        Ok(())
    }

    async fn create_slot(
        &mut self,
        database: &Database,
        replication: &mut Replication,
    ) -> Result<Position, Failure> {
        let (id, slot) = (self.id(), &self.assignment.slot);
        tracing::info!(
            "{id}: creating the slot {slot}, which waits for running transactions to end"
        );
        let (life, mirrors) =
            (self.assignment.slot_life, !self.targets.running.scope.mirrored.is_empty());
        let is_failover = self.wants_failover(database)?;
        let created = self.or_stop(replication.create_slot(slot, life, mirrors, is_failover)).await;
        if let Err(Failure::Stopped) = created {
            // While it waits, the server does not notice that its client has gone.
            let _ = timeout(CANCELLING_PATIENCE, database.end_own_sender(replication.pid)).await;
        }
        let (start, exported) = created?;
        self.snapshots.start_afresh();
        if let Some(name) = exported {
            // Without it, a snapshot is taken a moment later.
            let reader = self.or_stop(database.row_reader(Some(&name))).await;
            self.snapshots.exported = reader.ok().map(|reader| (reader, start));
        }
        Ok(start)
    }
}
