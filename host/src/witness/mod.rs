//! The running witness.
//!
//! Each connector is a line of stages. The session reads the stream and watches the boundary. The
//! checker runs the plugins. Packers, shared by all connectors, encode, hash and compress. The
//! committer seals and commits. The session acknowledges only what the committer has committed.

mod askers;
mod attach;
pub mod batch;
mod checker;
mod committer;
mod connector;
mod failure;
mod feedback;
mod goal;
pub mod host;
mod ledger_audit;
mod overlap;
mod parcel;
mod poller;
pub mod prompts;
mod reconnect;
pub mod reload;
mod rivals;
pub mod runtime;
pub mod session;
mod sharing;
pub mod signals;
mod slot;
mod snapshots;
pub mod stats;
pub mod storing;
mod stream;
mod upkeep;

pub use connector::Handle;
pub use goal::Until;
pub use runtime::block_on;
