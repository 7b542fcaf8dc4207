//! What a verifier brings along: keys, heads that were saved earlier, and how fresh it must be.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::head::{Adoption, TreeHead};
use super::keys::Keyring;
use super::tree::Node;
use crate::evidence::Time;

#[derive(Default)]
pub struct Trust {
    pub keys: Keyring,
    pub signed_since: Option<Time>,
    /// By size.
    saved: BTreeMap<u64, Vec<TreeHead>>,
}

/// A proof that a head extends the tree of an earlier size.
#[derive(Clone, Serialize, Deserialize)]
pub struct Extension {
    pub size: u64,
    pub path: Vec<Node>,
}

/// A head that was believed.
#[derive(Debug, Serialize)]
pub struct Signature {
    #[serde(flatten)]
    pub tree: TreeHead,
    pub at: Time,
    pub key: String,
    pub connector: String,
    pub adopted: Option<Adoption>,
    /// Of the saved heads, with those that were only signed again counted once.
    pub heads_extended: u64,
    /// Those that nothing at hand could bear out.
    pub heads_unchecked: u64,
}

impl Trust {
    pub fn new(keys: Keyring) -> Self {
        Self { keys, ..Self::default() }
    }

    /// Its signature has been checked.
    pub fn remember(&mut self, head: TreeHead) {
        let alike = self.saved.entry(head.size).or_default();
        if alike.iter().all(|other| other.root != head.root) {
            alike.push(head);
        }
    }

    pub(super) fn saved_at(&self, size: u64) -> &[TreeHead] {
        self.saved.get(&size).map_or(&[], Vec::as_slice)
    }

    /// The smallest first.
    pub(super) fn saved(&self) -> impl DoubleEndedIterator<Item = &TreeHead> {
        self.saved.values().flatten()
    }

    pub(super) fn require_fresh(&self, at: Time) -> Result<(), String> {
        match self.signed_since {
            Some(since) if at < since => Err(format!(
                "was last signed at {} UTC, which is too long ago: later records may have been cut \
                 off, or the host is not running",
                at.brief()
            )),
            _ => Ok(()),
        }
    }

    /// Holds `head` against each saved head up to size `through` that `path_from` has a proof for.
    /// Returns how many those are, or the first that it does not extend.
    pub(super) fn check_proofs(
        &self,
        head: &TreeHead,
        through: u64,
        mut path_from: impl FnMut(u64) -> Option<Vec<Node>>,
    ) -> Result<u64, &TreeHead> {
        let mut extended = 0;
        for saved in self.saved().take_while(|saved| saved.size <= through) {
            let path = if saved.size == head.size { Some(vec![]) } else { path_from(saved.size) };
            match path {
                Some(path) if head.extends(saved, &path) => extended += 1,
                Some(_) => return Err(saved),
                None => {}
            }
        }
        Ok(extended)
    }
}

pub(super) fn path_among(proofs: &[Extension], size: u64) -> Option<Vec<Node>> {
    proofs.iter().find(|proof| proof.size == size).map(|proof| proof.path.clone())
}
