//! A signed head: a checkpoint that any transparency-log tool reads, and a stamp that dates it.

use serde::{Deserialize, Serialize};
use tlog_tiles::Checkpoint;

use super::keys::{self, Keyring, SigningKey, Unopened, VerifierKey};
use super::tree::{Node, plain};
use crate::evidence::chain::{Hash, Head};
use crate::evidence::log_change::Adoption;
use crate::evidence::{Lsn, Time};

const STAMP_TITLE: &str = "pgwitness stamp 1";

/// What a checkpoint says.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct TreeHead {
    /// The log's name. No two heads of one log disagree.
    pub origin: String,
    pub size: u64,
    pub root: Node,
}

impl TreeHead {
    pub fn open<'k>(
        checkpoint: &str,
        keys: &'k Keyring,
    ) -> Result<(Self, &'k VerifierKey), Unopened> {
        let (text, key) = keys.open(checkpoint)?;
        Ok((Self::in_text(&text)?, key))
    }

    pub fn unverified(checkpoint: &str) -> Result<Self, Unopened> {
        Self::in_text(&keys::unverified(checkpoint)?)
    }

    fn in_text(text: &[u8]) -> Result<Self, Unopened> {
        let it = Checkpoint::from_bytes(text).map_err(|_| Unopened::Malformed)?;
        Ok(Self { origin: it.origin().into(), size: it.size(), root: Node(*it.hash()) })
    }

    pub fn includes(&self, index: u64, record: Hash, path: &[Node]) -> bool {
        let leaf = Node::leaf(record).0;
        tlog_tiles::check_record(&plain(path), self.size, self.root.0, index, leaf).is_ok()
    }

    /// Origins do not matter: a new log goes on with the tree of the one before.
    pub fn extends(&self, earlier: &Self, path: &[Node]) -> bool {
        let (root, earlier_root) = (self.root.0, earlier.root.0);
        tlog_tiles::check_tree(&plain(path), self.size, root, earlier.size, earlier_root).is_ok()
    }
}

/// What is signed beside a checkpoint, whose format has no room for it.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    #[serde(flatten)]
    pub tree: TreeHead,
    pub at: Time,
    pub connector: String,
    /// The record that is the tree's last leaf.
    pub last: Head,
    pub adopted: Option<Adoption>,
    #[serde(flatten)]
    pub bearings: Bearings,
    /// Digests of where the stream stood and of what the looks had shown, which a host goes on from.
    pub state: [Hash; 2],
}

/// What verdicts depend on. It is signed so that a later statement need not trust the store.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Bearings {
    /// A digest of where the `boundary`, `plugins` and `gap` records are.
    pub landmarks: Hash,
    pub history: Option<u32>,
    pub complete_through: Lsn,
    pub pruned_through: u64,
}

/// Two signed notes.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignedHead {
    pub checkpoint: String,
    pub stamp: String,
}

impl SignedHead {
    pub fn new(stamp: &Stamp, key: &SigningKey) -> Self {
        let TreeHead { origin, size, root } = &stamp.tree;
        let checkpoint = Checkpoint::new(origin, *size, root.0, "").expect("a log has a name");
        Self {
            checkpoint: key.sign(&checkpoint.to_bytes()),
            stamp: key.sign_json(STAMP_TITLE, stamp),
        }
    }

    pub fn open<'k>(&self, keys: &'k Keyring) -> Result<(Stamp, &'k VerifierKey), Unopened> {
        let (tree, key) = TreeHead::open(&self.checkpoint, keys)?;
        let stamp: Stamp = keys.open_json(STAMP_TITLE, &self.stamp)?;
        if stamp.tree == tree { Ok((stamp, key)) } else { Err(Unopened::Forged) }
    }

    /// For showing it, or where the caller checks the signatures by itself.
    pub fn unverified(&self) -> Result<Stamp, Unopened> {
        let stamp: Stamp = keys::json_in(STAMP_TITLE, &keys::unverified(&self.stamp)?)?;
        let is_pair = stamp.tree == TreeHead::unverified(&self.checkpoint)?;
        if is_pair { Ok(stamp) } else { Err(Unopened::Forged) }
    }
}
