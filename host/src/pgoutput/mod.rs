//! Bytes to messages: the replication stream's frames, and pgoutput's protocol 1 inside them.
//!
//! Parsing is strict, since a misread message would be false evidence: a message parses whole,
//! with nothing left over, or is an error. Messages borrow from the caller's buffer.

mod cursor;
mod frame;
mod message;
mod oversized;
mod tuple;

pub use frame::{Frame, Packet};
pub use message::{Change, Message, OldRow, Relation};
pub use oversized::shorten_logical_message;
pub use tuple::{Datum, Tuple};

/// Why bytes are not a message. It never holds the bytes, which may be row values.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("a message ends early")]
    Truncated,
    #[error("a message is followed by {0} stray bytes")]
    Trailing(usize),
    #[error("unknown {what} 0x{tag:02x}")]
    UnknownTag { what: &'static str, tag: u8 },
    #[error("a message declares an impossible length")]
    BadLength,
    #[error("the slot sends two-phase commit messages")]
    TwoPhase,
}
