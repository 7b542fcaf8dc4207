//! Holds a whole chain against its signed head, and against heads that were saved earlier.

use serde::{Deserialize, Serialize};

use super::head::{SignedHead, Stamp, TreeHead};
use super::line::HEAD;
use super::tree::{Frontier, Node};
use super::trust::{Extension, SavedHeads, Signature, Trust, path_among};
use crate::evidence::chain::Head;
use crate::evidence::record::{Event, FORMAT_VERSION, Record};
use crate::evidence::verify::Fault;

/// The first line of a signed store's export.
#[derive(Serialize, Deserialize)]
pub struct ExportHead {
    v: u64,
    r#type: String,
    #[serde(flatten)]
    pub head: SignedHead,
    /// The tree as it was before the first record that no prune has reached.
    pub start: Frontier,
    /// For heads that are earlier than that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extends: Vec<Extension>,
}

impl ExportHead {
    pub fn new(head: SignedHead, start: Frontier) -> Self {
        Self { v: FORMAT_VERSION, r#type: HEAD.into(), head, start, extends: Vec::new() }
    }

    pub fn parse(line: &str) -> Result<Self, String> {
        let head: Self = serde_json::from_str(line).map_err(|error| error.to_string())?;
        if head.v == FORMAT_VERSION { Ok(head) } else { Err(format!("its version is {}", head.v)) }
    }
}

pub struct Audit<'a> {
    trust: &'a Trust,
    saved: &'a SavedHeads,
    stamp: Stamp,
    key: String,
    tree: Frontier,
    start_size: u64,
    /// Records up to this one are not leaves to add: a prune kept them, and its event has their hashes.
    start_n: u64,
    proofs: Vec<Extension>,
    heads_extended: u64,
    fork: Option<Fault>,
    logs_restarted: u64,
}

impl<'a> Audit<'a> {
    /// The error follows "a head that".
    pub fn begin(trust: &'a Trust, export: ExportHead) -> Result<Self, String> {
        let (stamp, key) = export.head.open(&trust.keys).map_err(|why| why.to_string())?;
        if export.start.size() > stamp.tree.size {
            return Err("ends before a prune, which was therefore not signed".into());
        }
        let saved = trust.saved_of(&stamp.connector);
        let saved = saved.map_err(|why| format!("cannot be compared, as {why}"))?;
        let start_n = (stamp.tree.size.checked_sub(export.start.size()))
            .and_then(|leaves| stamp.last.n.checked_sub(leaves))
            .filter(|_| export.start.is_well_formed())
            .ok_or("was changed: it does not fit the start of its tree")?;
        let mut audit = Self {
            trust,
            saved,
            key: key.to_string(),
            stamp,
            start_size: export.start.size(),
            tree: export.start,
            start_n,
            proofs: export.extends,
            heads_extended: 0,
            fork: None,
            logs_restarted: 0,
        };
        audit.check_saved_heads();
        Ok(audit)
    }

    pub fn add(&mut self, head: Head, record: &Record) {
        if let Record::Event(event) = record {
            self.logs_restarted += u64::from(event.code == Event::LOG_RESTARTED);
        }
        if head.n > self.start_n {
            self.tree.push(head.hash, |_, _, _| {});
            self.check_saved_heads();
        }
    }

    fn check_saved_heads(&mut self) {
        for saved in self.saved.at(self.tree.size()) {
            if saved.root == self.tree.root() {
                self.heads_extended += 1;
            } else if self.fork.is_none() {
                self.fork = Some(self.forked_from(saved));
            }
        }
    }

    /// Of the record that is a tree's last leaf; about right among those that a prune kept.
    fn n_at(&self, size: u64) -> u64 {
        self.start_n.saturating_add(size).saturating_sub(self.start_size)
    }

    fn forked_from(&self, saved: &TreeHead) -> Fault {
        let cause = if saved.origin == self.stamp.tree.origin {
            "the signer has vouched for two histories".into()
        } else {
            format!("that is of the log {}, so this store was restored or is another", saved.origin)
        };
        let problem = format!("or an earlier one is not what a saved head covers: {cause}");
        Fault::new(self.n_at(saved.size), problem)
    }

    /// `last` is the last record read. `prove` may know how the head extends an earlier size.
    pub fn finish(
        mut self,
        last: Head,
        pruned_through: u64,
        mut prove: impl FnMut(u64) -> Option<Vec<Node>>,
    ) -> Result<Signature, Fault> {
        self.require_signed(last, pruned_through)?;
        let (saved, tree) = (self.saved, &self.stamp.tree);
        let path_from = |size| path_among(&self.proofs, size).or_else(|| prove(size));
        let among_pruned = saved.check_proofs(tree, self.start_size.saturating_sub(1), path_from);
        let among_pruned = among_pruned.map_err(|saved| self.forked_from(saved))?;
        if let Some(fork) = self.fork.take() {
            return Err(fork);
        }
        match saved.latest_size() {
            Some(size) if size > tree.size => {
                let problem = format!(
                    "is missing, and a saved head covers the records up to {}: they were cut off, \
                     or that head is newer than this copy",
                    self.n_at(size)
                );
                return Err(Fault::new(last.n + 1, problem));
            }
            Some(size) if size < self.start_size && among_pruned.last() != Some(&size) => {
                let problem = "ends the latest saved head, and was pruned: export again with \
                               `--head`, or use a later head";
                return Err(Fault::new(self.n_at(size), problem));
            }
            _ => {}
        }
        self.trust.require_fresh(self.stamp.at).map_err(|problem| Fault::new(last.n, problem))?;
        let Stamp { tree, at, connector, adopted, .. } = self.stamp;
        let heads_extended = self.heads_extended + among_pruned.len() as u64;
        Ok(Signature {
            tree,
            at,
            key: self.key,
            connector,
            adopted,
            heads_extended,
            heads_unchecked: saved.count() - heads_extended,
            logs_restarted: self.logs_restarted,
        })
    }

    fn require_signed(&self, last: Head, pruned_through: u64) -> Result<(), Fault> {
        let Stamp { last: signed, tree, .. } = &self.stamp;
        if last.n < signed.n {
            let problem = format!("was cut off: the signed head covers those up to {}", signed.n);
            return Err(Fault::new(last.n + 1, problem));
        }
        if last.n > signed.n {
            return Err(Fault::new(signed.n + 1, "and those after it are not signed"));
        }
        let is_signed = last == *signed
            && pruned_through == self.start_n
            && (self.tree.size(), self.tree.root()) == (tree.size, tree.root);
        let problem = "or an earlier one was rewritten: they do not give the signed head";
        if is_signed { Ok(()) } else { Err(Fault::new(last.n, problem)) }
    }
}
