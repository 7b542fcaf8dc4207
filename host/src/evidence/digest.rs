//! The running `changes_digest` of a transaction.

use super::canonical::{Output, separated};
use super::change::Change;
use super::change_text::{self, ChangeWriter, Digested};
use super::op::Op;
use super::sha256::Sha256;
use super::table::Table;
use super::value::{Images, Value};

/// SHA-256 is fast only in bulk, so smaller pieces are gathered first.
const GATHER_BYTES: usize = 2 << 10;

pub struct ChangesDigest {
    gathered: Vec<u8>,
    hasher: Sha256,
}

impl Default for ChangesDigest {
    fn default() -> Self {
        Self { gathered: Vec::with_capacity(GATHER_BYTES), hasher: Sha256::default() }
    }
}

impl Output for ChangesDigest {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        if self.gathered.len() + bytes.len() <= GATHER_BYTES {
            self.gathered.extend_from_slice(bytes);
        } else {
            self.spill(bytes);
        }
    }
}

impl ChangesDigest {
    /// Starts with changes that were kept whole.
    pub fn of<'a>(changes: impl Iterator<Item = Change<'a>>) -> Self {
        let mut digest = Self::default();
        digest.add_all(changes);
        digest
    }

    pub fn add_all<'a>(&mut self, changes: impl Iterator<Item = Change<'a>>) {
        let mut writer = ChangeWriter::default();
        let mut text = Vec::new();
        for change in changes {
            text.clear();
            let digested = writer.write(&mut text, change);
            self.add_written(&text, digested);
        }
    }

    /// Adds a change from the text that a [`ChangeWriter`] made of it.
    pub fn add_written(&mut self, text: &[u8], digested: Digested) {
        self.put(b"{");
        for part in digested {
            self.put(&text[part]);
        }
        self.put(b"\n");
    }

    /// Adds a change of any size without holding its text. Images are in the table's order.
    pub fn add(&mut self, table: &Table, op: Op, seq: u64, images: Images<'_>) {
        self.put(b"{");
        for (field, values) in [(br#""new":{"#, images.new), (br#""old":{"#, images.old)] {
            let Some(values) = values else { continue };
            self.put(field);
            let present = table.sorted.iter().filter(|&&i| !matches!(values[i], Value::Absent));
            separated(self, present, |out, &position| {
                change_text::entry(out, table, position, values[position].as_cell());
            });
            self.put(b"},");
        }
        change_text::tail(self, table, op, seq);
        self.put(b"\n");
    }

    #[cold]
    fn spill(&mut self, bytes: &[u8]) {
        self.hasher.put(&self.gathered);
        self.hasher.put(bytes);
        self.gathered.clear();
    }

    pub fn finish(mut self) -> [u8; 32] {
        self.hasher.put(&self.gathered);
        self.hasher.finish()
    }
}
