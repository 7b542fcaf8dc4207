//! What a verifier brings along: keys, heads that were saved earlier, and how fresh it must be.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::head::TreeHead;
use super::keys::Keyring;
use super::tree::Node;
use crate::evidence::Time;
use crate::evidence::log_change::Adoption;

#[derive(Default)]
pub struct Trust {
    pub keys: Keyring,
    pub signed_since: Option<Time>,
    /// By the connector that they were saved under, if any.
    saved: BTreeMap<Option<String>, SavedHeads>,
}

#[derive(Default)]
pub struct SavedHeads {
    by_size: BTreeMap<u64, Vec<TreeHead>>,
    /// Why one of them is not believed.
    refusal: Option<String>,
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
    /// How often a new log began, among the records of a store or an export.
    pub logs_restarted: u64,
}

impl Trust {
    pub fn new(keys: Keyring) -> Self {
        Self { keys, ..Self::default() }
    }

    /// `head` is one whose signature was checked, or why that failed.
    pub fn remember(&mut self, connector: Option<String>, head: Result<TreeHead, String>) {
        let saved = self.saved.entry(connector).or_default();
        match head {
            Ok(head) => {
                let alike = saved.by_size.entry(head.size).or_default();
                if alike.iter().all(|other| other.root != head.root) {
                    alike.push(head);
                }
            }
            Err(why) => saved.refusal = Some(why),
        }
    }

    /// Fails if no connector's heads are all believed.
    pub fn require_usable(&self) -> Result<(), &str> {
        let refusals: Option<Vec<_>> =
            self.saved.values().map(|it| it.refusal.as_deref()).collect();
        refusals.unwrap_or_default().pop().map_or(Ok(()), Err)
    }

    pub(super) fn saved_of(&self, connector: &str) -> Result<&SavedHeads, String> {
        static NONE: SavedHeads = SavedHeads { by_size: BTreeMap::new(), refusal: None };
        let saved = match self.saved.get(&Some(connector.into())) {
            Some(saved) => saved,
            None if self.saved.len() <= 1 => self.saved.values().next().unwrap_or(&NONE),
            None => return Err(format!("no saved head is of the connector {connector}")),
        };
        saved.refusal.clone().map_or(Ok(saved), Err)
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
}

impl SavedHeads {
    pub(super) fn at(&self, size: u64) -> &[TreeHead] {
        self.by_size.get(&size).map_or(&[], Vec::as_slice)
    }

    pub(super) fn count(&self) -> u64 {
        self.by_size.values().map(|alike| alike.len() as u64).sum()
    }

    /// It must be among those checked, or the signer could choose one from before a fork.
    pub(super) fn latest_size(&self) -> Option<u64> {
        self.by_size.keys().next_back().copied()
    }

    /// Holds `head` against each up to size `through` that `path_from` has a proof for. Returns
    /// their sizes, or the first that it does not extend.
    pub(super) fn check_proofs(
        &self,
        head: &TreeHead,
        through: u64,
        mut path_from: impl FnMut(u64) -> Option<Vec<Node>>,
    ) -> Result<Vec<u64>, &TreeHead> {
        let mut extended = Vec::new();
        for saved in self.by_size.range(..=through).flat_map(|(_, alike)| alike) {
            let path = if saved.size == head.size { Some(vec![]) } else { path_from(saved.size) };
            match path {
                Some(path) if head.extends(saved, &path) => extended.push(saved.size),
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
