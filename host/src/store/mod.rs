//! A connector's store: records, sealed into a chain and packed into blocks, over a backend that
//! only keeps bytes.
//!
//! An [`Update`] is packed on any thread, and the one [`Writer`] seals and commits it. Each block
//! carries hashes of what it can be searched by, so that a [`Scan`] opens only likely blocks.

mod backend;
mod block;
mod commits;
#[cfg(test)]
mod conformance;
mod copy;
mod error;
pub mod filter;
mod follow;
mod group;
mod handle;
pub mod hosts;
mod location;
mod log;
mod mirroring;
mod outbox;
mod outline;
mod postgres;
mod prune;
mod requests;
mod rest;
mod revisions;
mod scan;
mod seal;
mod spans;
mod sqlite;
mod terms;
#[cfg(test)]
mod tests;
mod update;
mod values;
mod verify;
mod view;
mod writer;

pub use block::Entry;
pub use commits::StoredCommits;
pub use error::StoreError;
pub use follow::Follower;
pub use group::Group;
pub use handle::Store;
pub use location::Location;
pub use log::{NoReceipt, PruneOrder, ReceiptOrder, ShownHead, Sought};
pub use outbox::{Outbox, PendingAlert, SetAside, SinkHealth};
pub use postgres::SharedDatabase;
pub use prune::{Cutoff, Pruning};
pub use requests::{Request, RequestId};
pub use rest::RestScan;
pub use revisions::{Revision, Revisions};
pub use scan::Scan;
pub use spans::FindingKind;
pub use update::{Packed, Update};
pub use values::key;
pub use verify::verify;
pub use writer::{Leased, Writer};
