//! What the state of the slot means for a session.

use super::failure::Failure;
use super::session::Session;
use crate::boundary::halts;
use crate::boundary::setup::Slot;
use crate::pg::Error;
use crate::source::Database;
use crate::store::Location;

const OBJECT_IN_USE: &str = "55006";
const UNDEFINED_OBJECT: &str = "42704";

impl Session {
    pub fn check_slot(&self, slot: Option<&Slot>) -> Result<(), Failure> {
        let name = &self.assignment.slot;
        match slot {
            None if self.tracker.cursor().position().is_some() => {
                Err(halts::slot_missing(name).into())
            }
            None => Ok(()),
            Some(slot) if slot.invalidated => {
                Err(halts::slot_invalidated(name, slot.invalidation_reason.as_deref()).into())
            }
            Some(slot) => slot
                .conflict()
                .map_or(Ok(()), |problem| Err(halts::slot_conflict(name, problem).into())),
        }
    }

    /// Fails if this host was deposed, so that it leaves the slot to its successor.
    pub fn require_lease(&mut self) -> Result<(), Failure> {
        self.sender_tag =
            self.links.store.as_ref().map(Location::holders_tag).transpose()?.flatten();
        Ok(())
    }

    pub async fn require_idle(
        &mut self,
        database: &Database,
        slot: Option<&Slot>,
    ) -> Result<(), Failure> {
        let Some(pid) = slot.and_then(|slot| slot.active_pid) else { return Ok(()) };
        // After a connection dies silently, the server would hold the slot until its own timeout.
        // So would it for a host that was deposed, and is frozen or cut off.
        let reader = slot.and_then(|slot| slot.reader.as_ref());
        let is_predecessors =
            reader.zip(self.sender_tag.as_ref()).is_some_and(|(it, tag)| it.ends_with(tag));
        if self.sender_pid == Some(pid) || is_predecessors {
            self.require_lease()?;
            self.or_stop(database.end_own_sender(pid)).await?;
        }
        let is_unfinished = slot.is_some_and(|slot| slot.confirmed.is_none());
        if is_unfinished && self.tracker.cursor().has_origin() {
            return Err(Failure::Postgres(Error::Connection(format!(
                "an earlier start's server process {pid} is still creating the slot, which waits \
                 for running transactions to end"
            ))));
        }
        Err(Failure::SlotBusy(Some(pid)))
    }

    /// Sorts an error from the stream. One that would come again on every retry is a halt.
    pub async fn explain(&self, database: &Database, error: Error) -> Failure {
        match error.code() {
            Some(OBJECT_IN_USE) => return Failure::SlotBusy(None),
            Some(_) if !error.is_transient() => {}
            _ => return error.into(),
        }
        // The server words a lost slot differently in each version, but lists it alike.
        let slot = self.or_stop(database.slot(&self.assignment.slot)).await;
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
