//! What the witness keeps: records, how they are assembled, digested, written and read back.
//!
//! Nothing here does I/O.

pub mod assemble;
pub mod attribution;
pub mod boundary;
pub mod builder;
mod canonical;
pub mod chain;
pub mod change;
mod change_text;
pub mod charset;
pub mod compact;
pub mod conceal;
pub mod coverage;
pub mod decode;
mod digest;
pub mod encode;
pub mod handled;
pub mod join;
pub mod log_change;
mod lsn;
pub mod name;
pub mod op;
pub mod orders;
pub mod packed;
mod parts;
mod places;
mod recast;
pub mod record;
pub mod rest;
pub mod rows;
pub mod sha256;
pub mod signed;
pub mod silence;
pub mod spool;
pub mod state_reset;
pub mod table;
#[cfg(test)]
pub mod tests;
mod time;
pub mod transaction;
pub mod value;
pub mod verdict;
pub mod verify;

pub use lsn::{Lsn, Position};
pub use time::Time;
pub use value::Value;
