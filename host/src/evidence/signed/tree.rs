//! The RFC 6962 tree whose leaves are the records' hashes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tlog_tiles::HashReader;

use crate::evidence::chain::Hash;

/// The hash of a subtree. It is written in base64.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
#[derive(serde_with::SerializeDisplay, serde_with::DeserializeFromStr)]
pub struct Node(pub(super) tlog_tiles::Hash);

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Node {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        tlog_tiles::Hash::parse_hash(text).map(Self).map_err(|_| "a hash is 32 bytes in base64")
    }
}

impl Node {
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(tlog_tiles::Hash(bytes))
    }

    pub fn bytes(self) -> [u8; 32] {
        self.0.0
    }

    pub fn leaf(record: Hash) -> Self {
        Self(tlog_tiles::record_hash(&record.0))
    }

    fn above(left: Self, right: Self) -> Self {
        Self(tlog_tiles::node_hash(left.0, right.0))
    }
}

/// All that is needed to go on growing a tree: the roots of its full subtrees, the largest first.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Frontier {
    size: u64,
    subtrees: Vec<Node>,
}

impl Frontier {
    /// As it was at that size. `None` if a subtree is not known.
    pub fn at(size: u64, known: &impl Subtrees) -> Option<Self> {
        let levels = (0..u64::BITS as u8).rev().filter(|level| size >> level & 1 == 1);
        let subtrees = levels.map(|level| known.subtree(level, (size >> level) - 1));
        Some(Self { size, subtrees: subtrees.collect::<Option<_>>()? })
    }

    pub fn of(records: &[Hash]) -> Self {
        let mut tree = Self::default();
        records.iter().for_each(|record| tree.push(*record, |_, _, _| {}));
        tree
    }

    /// One that was read from a file may not be.
    pub(super) fn is_well_formed(&self) -> bool {
        self.subtrees.len() == self.size.count_ones() as usize && self.size < 1 << 62
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// `completed` is told the level, index and root of each subtree that this fills.
    pub fn push(&mut self, record: Hash, mut completed: impl FnMut(u8, u64, Node)) {
        let mut node = Node::leaf(record);
        for level in 1..=self.size.trailing_ones() as u8 {
            let left = self.subtrees.pop().expect("there is a subtree for each bit of the size");
            node = Node::above(left, node);
            completed(level, self.size >> level, node);
        }
        self.subtrees.push(node);
        self.size += 1;
    }

    pub fn root(&self) -> Node {
        let from_right = self.subtrees.iter().rev().copied();
        let root = from_right.reduce(|right, left| Node::above(left, right));
        root.unwrap_or(Node(tlog_tiles::EMPTY_HASH))
    }
}

pub trait Subtrees {
    /// The root of the leaves from `index << level` on, `1 << level` of them.
    fn subtree(&self, level: u8, index: u64) -> Option<Node>;
}

struct Reader<'a, T>(&'a T);

impl<T: Subtrees> HashReader for Reader<'_, T> {
    fn read_hashes(&self, places: &[u64]) -> Result<Vec<tlog_tiles::Hash>, tlog_tiles::Error> {
        let read = |&place| {
            let (level, index) = tlog_tiles::split_stored_hash_index(place);
            let node = self.0.subtree(level, index);
            node.map(|node| node.0).ok_or(tlog_tiles::Error::IndexesNotInTree)
        };
        places.iter().map(read).collect()
    }
}

/// That a leaf is in the tree of this size.
pub fn prove_inclusion(index: u64, size: u64, known: &impl Subtrees) -> Option<Vec<Node>> {
    let path = tlog_tiles::prove_record(size, index, &Reader(known)).ok()?;
    Some(path.into_iter().map(Node).collect())
}

/// That the tree of this size starts with the one of an earlier size.
pub fn prove_extension(earlier: u64, size: u64, known: &impl Subtrees) -> Option<Vec<Node>> {
    let path = tlog_tiles::prove_tree(size, earlier, &Reader(known)).ok()?;
    Some(path.into_iter().map(Node).collect())
}

pub(super) fn plain(path: &[Node]) -> Vec<tlog_tiles::Hash> {
    path.iter().map(|node| node.0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::signed::TreeHead;

    impl Subtrees for Vec<Hash> {
        fn subtree(&self, level: u8, index: u64) -> Option<Node> {
            let first = (index << level) as usize;
            Some(Frontier::of(self.get(first..first + (1 << level))?).root())
        }
    }

    #[test]
    fn every_leaf_and_every_earlier_size_is_proved_and_no_other() {
        let records: Vec<_> = (0..40).map(|it| Hash([it; 32])).collect();
        let head_at = |size: u64| {
            let tree = Frontier::of(&records[..size as usize]);
            assert_eq!(Frontier::at(size, &records).as_ref(), Some(&tree));
            assert_eq!(Node(tlog_tiles::tree_hash(size, &Reader(&records)).unwrap()), tree.root());
            TreeHead { origin: "log".into(), size, root: tree.root() }
        };
        for head in (1..=40).map(head_at) {
            for index in 0..head.size {
                let path = prove_inclusion(index, head.size, &records).unwrap();
                assert!(head.includes(index, records[index as usize], &path));
                assert!(!head.includes(index, Hash([99; 32]), &path));
                assert!(!head.includes(index ^ 1, records[index as usize], &path));

                let earlier = head_at(index + 1);
                let path = prove_extension(earlier.size, head.size, &records).unwrap();
                assert!(head.extends(&earlier, &path));
                assert!(!head.extends(&TreeHead { root: Node::default(), ..earlier }, &path));
            }
        }
    }
}
