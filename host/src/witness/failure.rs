//! Why a connection's work ended.

use crate::boundary::halts;
use crate::evidence::assemble::Inconsistent;
use crate::evidence::record::Halt;
use crate::pg;
use crate::pgoutput::ParseError;

#[derive(Debug)]
pub enum Failure {
    /// Asked to stop, or the committer has gone and has its own error to tell.
    Stopped,
    Halt(Halt),
    /// A transaction could not be sent and is now a gap. A new connection starts after it.
    Skipped,
    Postgres(pg::Error),
    /// The server has not let go of the slot, or something else is reading it.
    SlotBusy(Option<i32>),
    Fatal(anyhow::Error),
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<pg::Error> for Failure {
    fn from(error: pg::Error) -> Self {
        match error {
            pg::Error::Malformed(error) => error.into(),
            error => Self::Postgres(error),
        }
    }
}

impl From<ParseError> for Failure {
    fn from(error: ParseError) -> Self {
        Self::Halt(match error {
            ParseError::TwoPhase => halts::slot_conflict("in use", "has two_phase on"),
            error => halts::malformed_evidence(format!("the stream cannot be read: {error}")),
        })
    }
}

impl From<Inconsistent> for Failure {
    fn from(error: Inconsistent) -> Self {
        Self::Halt(halts::malformed_evidence(format!("the stream is out of order: {error}")))
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}
