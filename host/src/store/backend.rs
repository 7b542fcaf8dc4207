//! What a store needs of the database under it. A backend keeps bytes: it never reads a record.
//!
//! `conformance` has the tests that every backend must pass.

use std::ops::{ControlFlow, Range, RangeInclusive};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::block::spooled::SpooledBlock;
use super::error::Result;
use crate::evidence::chain::Head;
use crate::evidence::signed::{Keyring, SigningKey};

pub trait Backend: Send {
    /// The store as it is now, unchanged by later commits. One at a time.
    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>>;

    /// Becomes the one writer until dropped, and brings the store to the current format. Returns
    /// false if another holds the lease.
    fn take_lease(&mut self, holder: &Holder) -> Result<bool>;

    /// What names this holding of the lease, if the lease can pass to another host.
    fn term(&self) -> Option<Term> {
        None
    }

    /// Who holds the lease, as last said by [`Self::take_lease`] or [`Self::announce`].
    fn holder(&self) -> Option<Holder>;

    /// Must work on a full disk, which is what it is for.
    fn announce(&mut self, holder: &Holder);

    /// Says that a commit which fails will be sent again, so that a silent one need not be waited for long.
    fn expect_retries(&mut self) {}

    /// All or nothing, and durable on return. It needs the lease, and the head to be the expected
    /// one. If the head is already the commit's own, an earlier try was stored, and this succeeds.
    fn commit(&mut self, commit: &Commit) -> Result<()>;

    /// Before the commit of a head that was signed. It needs the lease.
    fn note_signed(&mut self, head: Head, key: &SigningKey) -> Result<()>;

    /// The last head that one of the keys noted, unless a later one may have been noted in what this is a copy of.
    fn last_signed(&self, keys: &Keyring) -> Option<Head>;

    /// For what is not evidence: it needs no lease, and a crash may lose it.
    fn post(&self, changes: &[Change]) -> Result<()>;

    /// False only if there was none a moment ago. For a backend where it is cheaper than looking.
    fn may_have_requests(&self) -> bool {
        true
    }

    /// Gives back a little of the space that removals freed, waiting for no reader. Returns whether
    /// there is more.
    fn tidy(&mut self) -> Result<bool>;

    /// Frees the space that is set aside so that a full store can still be pruned.
    fn release_reserve(&self);

    fn bytes(&self) -> u64;

    /// Writes one snapshot as a SQLite store, into a file that is empty.
    fn back_up(&self, to: &Path) -> Result<()>;
}

pub trait Snapshot {
    fn head(&self) -> Result<Head>;

    /// The heading and index of each block whose last record is past `after`, oldest first.
    fn blocks_after(&self, after: u64, visit: &mut VisitBlock<'_>) -> Result<()>;

    /// Those whose last record is at most `through`.
    fn blocks_newest_first(&self, through: u64, visit: &mut VisitBlock<'_>) -> Result<()>;

    fn body(&self, last_n: u64) -> Result<Vec<u8>>;

    /// Keys and values, in the order of the keys' bytes.
    fn values(&self, space: Space, keys: &Keys, visit: &mut VisitValue<'_>) -> Result<()>;
}

/// Random, so that no restored store gives one out twice.
pub type Term = i64;
pub type Flow = Result<ControlFlow<()>>;
pub type VisitBlock<'a> = dyn FnMut(&Heading, &[u8]) -> Flow + 'a;
pub type VisitValue<'a> = dyn FnMut(&[u8], &[u8]) -> Flow + 'a;
pub type Keys = Range<Vec<u8>>;

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holder {
    /// A command that will soon let go, rather than a host.
    pub is_brief: bool,
    /// Why it cannot commit.
    pub trouble: Option<String>,
}

/// What is known of a block of consecutive records without reading it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Heading {
    pub first_n: u64,
    pub last: Head,
    pub history: u32,
    /// The range of the records' times, in microseconds since 1970.
    pub earliest: i64,
    pub latest: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Block {
    pub heading: Heading,
    pub index: Vec<u8>,
    pub body: Vec<u8>,
}

/// A map from bytes to bytes. Its name is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[derive(strum::VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum Space {
    State,
    Gaps,
    PluginState,
    AccountedXids,
    Outbox,
    Sinks,
    Requests,
    Bases,
    Log,
    Spans,
}

#[derive(Debug, Clone)]
pub enum Change {
    Put { space: Space, key: Vec<u8>, value: Vec<u8> },
    Remove { space: Space, keys: Keys },
}

/// Applied in the order of its fields.
#[derive(Debug, Default, Clone)]
pub struct Commit {
    pub expected: Head,
    pub head: Head,
    /// The blocks whose last record is in one of these.
    pub removed: Vec<RangeInclusive<u64>>,
    pub blocks: Vec<Block>,
    /// More blocks, to be loaded one at a time.
    pub spooled: Vec<SpooledBlock>,
    pub changes: Vec<Change>,
}
