//! From nothing to a running stream: connecting, the checks at start, and the first baseline.

use std::sync::Arc;

use anyhow::anyhow;

use super::failure::Failure;
use super::goal::{PastCommits, Until};
use super::poller::{LookResult, take_look};
use super::session::Session;
use crate::boundary::halts;
use crate::boundary::history::System;
use crate::boundary::setup::Slot;
use crate::evidence::Position;
use crate::postgres::replication::{Incoming, Outgoing, Replication};
use crate::postgres::{Database, Dsn, Error};

const OBJECT_IN_USE: &str = "55006";
const UNDEFINED_OBJECT: &str = "42704";

pub struct Attached {
    pub database: Arc<Database>,
    pub incoming: Incoming,
    pub outgoing: Outgoing,
    pub first_look: LookResult,
}

impl Session {
    pub async fn attach(&mut self) -> Result<Attached, Failure> {
        // A waiting config's DSN counts at once: it may be what makes connecting possible.
        let dsn =
            Dsn::parse(&self.interest.waiting.as_ref().unwrap_or(&self.interest.running).dsn()?)?;
        let database = self.or_stop(Database::connect(&dsn)).await?;
        if database.is_standby() {
            return Err(Error::Refused(
                "the server is a standby; point witness_dsn at the primary".into(),
            )
            .into());
        }
        let mut replication = self.or_stop(Replication::connect(&database)).await?;
        let system = self.or_stop(replication.identify()).await?;
        let mut first_look = self.look(&database).await?;
        self.tracker.cursor().check_system(&system, first_look.slot.is_some())?;
        self.check_slot(first_look.slot.as_ref())?;
        self.require_idle(&database, first_look.slot.as_ref()).await?;
        if !self.has_streamed {
            self.check_start(&first_look)?;
        }
        if self.tracker.cursor().position().is_none() {
            self.baseline(&mut replication, &system, &first_look).await?;
            first_look = self.look(&database).await?;
        }
        let read_through = self.tracker.position();
        let confirmed = first_look.slot.as_ref().and_then(|slot| slot.confirmed);
        let comparison =
            self.compare_with_store(&database, &system, confirmed.unwrap_or(read_through)).await?;
        self.tracker.resume(&system, &first_look.look, &comparison)?;
        let position = self.tracker.position();
        if position < read_through {
            // The stored position is what gets acknowledged, so it must move back first.
            self.flush_and_wait().await?;
        }
        if self.plan.until == Some(Until::Now) {
            self.now.get_or_insert(PastCommits::of(&first_look));
        }

        let publication = &self.interest.running.scope.publication;
        let (incoming, outgoing) =
            match self.or_stop(replication.stream(&self.plan.slot, publication, position)).await {
                Err(Failure::Postgres(error)) => return Err(self.explain(&database, error).await),
                stream => stream?,
            };
        // Only now can nothing else move the slot. Nothing has been acknowledged yet.
        let slot = self.or_stop(database.slot(&self.plan.slot)).await?;
        self.sender_pid = slot.as_ref().and_then(|slot| slot.active_pid);
        if let Some(confirmed) = slot.and_then(|slot| slot.confirmed).filter(|it| *it > position) {
            self.tracker.slot_advanced(&self.plan.slot, confirmed);
        }
        Ok(Attached { database, incoming, outgoing, first_look })
    }

    async fn look(&mut self, database: &Database) -> Result<LookResult, Failure> {
        // Before the look, so that what the file no longer lists is lifted only after it.
        self.reread_sensitive_columns().await;
        self.or_stop(take_look(database, self.interest.clone(), &self.plan.slot)).await
    }

    fn check_slot(&self, slot: Option<&Slot>) -> Result<(), Failure> {
        let name = &self.plan.slot;
        match slot {
            None if self.tracker.cursor().position().is_some() => {
                Err(halts::slot_missing(name).into())
            }
            None => Ok(()),
            Some(slot) if slot.invalidated => Err(halts::slot_invalidated(name).into()),
            Some(slot) => slot
                .conflict()
                .map_or(Ok(()), |problem| Err(halts::slot_conflict(name, problem).into())),
        }
    }

    async fn require_idle(&self, database: &Database, slot: Option<&Slot>) -> Result<(), Failure> {
        let Some(pid) = slot.and_then(|slot| slot.active_pid) else { return Ok(()) };
        // After a connection dies silently, the server would hold the slot until its own timeout.
        if self.sender_pid == Some(pid) {
            self.or_stop(database.end_own_sender(pid)).await?;
        }
        Err(Failure::SlotBusy(Some(pid)))
    }

    fn check_start(&mut self, LookResult { look, .. }: &LookResult) -> Result<(), Failure> {
        let config = &self.interest.running;
        if let Some(problem) = self.tracker.unknown_sensitive_column(&look.catalog, &config.scope) {
            return Err(anyhow!("{}: {problem}", config.path.display()).into());
        }
        Ok(self.tracker.check_start(look)?)
    }

    /// Finds or makes the slot, and starts the evidence there.
    async fn baseline(
        &mut self,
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
                self.tracker.adopt_slot(&self.plan.slot, start);
            }
            None => {
                self.tracker.begin_baseline(system, look);
                self.flush_and_wait().await?;
                let start = self.create_slot(replication).await?;
                self.tracker.finish_baseline(start);
            }
        }
        Ok(())
    }

    async fn create_slot(&self, replication: &mut Replication) -> Result<Position, Failure> {
        let (id, slot) = (self.id(), &self.plan.slot);
        tracing::info!(
            "{id}: creating the slot {slot}, which waits for running transactions to end"
        );
        self.or_stop(replication.create_slot(slot, self.plan.slot_life)).await
    }

    /// Sorts an error from the stream. One that would come again on every retry is a halt.
    pub async fn explain(&self, database: &Database, error: Error) -> Failure {
        match error.code() {
            Some(OBJECT_IN_USE) => return Failure::SlotBusy(None),
            Some(_) if !error.is_transient() => {}
            _ => return error.into(),
        }
        // The server words a lost slot differently in each version, but lists it alike.
        let slot = self.or_stop(database.slot(&self.plan.slot)).await;
        if let Err(failure) = slot.and_then(|slot| self.check_slot(slot.as_ref())) {
            return failure;
        }
        Failure::Halt(match error.code() {
            Some(UNDEFINED_OBJECT) => {
                halts::publication_missing(format!("the server says: {error}"))
            }
            _ => halts::malformed_evidence(format!(
                "the server cannot send the next change: {error}"
            )),
        })
    }
}
