//! From nothing to a running stream: connecting, the checks at start, and the first baseline.

use std::sync::Arc;

use anyhow::anyhow;

use super::failure::Failure;
use super::goal::{PastCommits, Until};
use super::ledger_audit;
use super::looker::{Sighting, sight};
use super::session::Session;
use crate::boundary::halts;
use crate::boundary::progress::System;
use crate::boundary::setup::Slot;
use crate::evidence::Lsn;
use crate::postgres::replication::{Incoming, Outgoing, Replication};
use crate::postgres::{Database, Dsn, Error};

const OBJECT_IN_USE: &str = "55006";
const UNDEFINED_OBJECT: &str = "42704";

pub struct Attached {
    pub database: Arc<Database>,
    pub incoming: Incoming,
    pub outgoing: Outgoing,
    pub sighting: Sighting,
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
        self.watch.progress.check_system(&system)?;

        let mut sighting = self.sight(&database).await?;
        self.check_slot(sighting.slot.as_ref())?;
        self.require_idle(&database, sighting.slot.as_ref()).await?;
        if !self.has_streamed {
            self.check_start(&sighting)?;
        }
        let position = match self.watch.progress.position {
            Some(position) => position,
            None => {
                let start = self.baseline(&mut replication, &system, &sighting).await?;
                sighting = self.sight(&database).await?;
                start
            }
        };
        self.watch.progress.origin = Some(system.origin);
        self.watch.progress.ledger_mark.get_or_insert_with(|| ledger_audit::mark(&sighting.look));
        if self.plan.until == Some(Until::Now) {
            self.now.get_or_insert(PastCommits::of(&sighting));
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
        self.watch.record_boundary(&sighting.look.catalog);
        if let Some(confirmed) =
            slot.and_then(|slot| slot.confirmed).filter(|confirmed| *confirmed > position)
        {
            self.watch.slot_advanced(&self.plan.slot, position, confirmed);
        }
        Ok(Attached { database, incoming, outgoing, sighting })
    }

    async fn sight(&self, database: &Database) -> Result<Sighting, Failure> {
        self.or_stop(sight(database, self.interest.clone(), &self.plan.slot)).await
    }

    fn check_slot(&self, slot: Option<&Slot>) -> Result<(), Failure> {
        let name = &self.plan.slot;
        match slot {
            None if self.watch.progress.position.is_some() => Err(halts::slot_missing(name).into()),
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

    fn check_start(&mut self, Sighting { look, .. }: &Sighting) -> Result<(), Failure> {
        let config = &self.interest.running;
        if let Some(problem) = self.watch.unknown_sensitive_column(&look.catalog, &config.scope) {
            return Err(anyhow!("{}: {problem}", config.path.display()).into());
        }
        if let Err(halt) = self.watch.check_start(&look.catalog) {
            if self.watch.progress.position.is_some() {
                self.watch.observe_differences(look);
            }
            return Err(halt.into());
        }
        Ok(self.watch.check_ledger_function(&look.catalog)?)
    }

    /// Returns the position that the evidence starts from.
    async fn baseline(
        &mut self,
        replication: &mut Replication,
        system: &System,
        sighting: &Sighting,
    ) -> Result<Lsn, Failure> {
        // The fingerprint was stored, and the host then died before it could store the position.
        let interrupted = self.watch.progress.origin.is_some();
        self.watch.record_boundary(&sighting.look.catalog);
        let existing = sighting
            .slot
            .as_ref()
            .map(|slot| slot.confirmed.ok_or(Failure::SlotBusy(None)))
            .transpose()?;
        if !(interrupted && existing.is_some()) {
            self.watch.begin_baseline(system.origin.clone(), &sighting.look);
        }
        let start = match existing {
            Some(confirmed) if !interrupted => {
                self.watch.adopt_slot(&self.plan.slot, confirmed);
                return Ok(confirmed);
            }
            Some(confirmed) => confirmed,
            None => {
                self.flush_and_wait().await?;
                tracing::info!(
                    "{}: creating the slot {}, which waits for running transactions to end",
                    self.id(),
                    self.plan.slot
                );
                self.or_stop(replication.create_slot(&self.plan.slot, self.plan.slot_life)).await?
            }
        };
        self.watch.finish_baseline(start);
        Ok(start)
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
