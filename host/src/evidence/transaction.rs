//! The evidence of one committed transaction.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::attribution::{Action, Attribution};
use super::canonical::{ChangesDigest, Images};
use super::packed::{PackedChange, PackedImage};
use super::table::{Column, Table};
use super::{Lsn, Time, Value};

/// Flags that stand alone, and the stems of those that are followed by `:` and a name.
pub mod flag {
    pub const IMAGES_TRUNCATED: &str = "images_truncated";
    pub const MESSAGES_TRUNCATED: &str = "messages_truncated";
    pub const LEDGER_MODIFIED: &str = "ledger_modified";
    pub const TRUNCATE: &str = "truncate";
    pub const RELATION_CHANGED: &str = "relation_changed";
    pub const OLD_IMAGE_MISSING: &str = "old_image_missing";
    pub const NO_PRIMARY_KEY: &str = "no_primary_key";
    pub const UNWATCHED: &str = "unwatched";
    pub const ORIGIN: &str = "origin";

    pub fn is_about(flag: &str, stem: &str, subject: &str) -> bool {
        flag.strip_prefix(stem).and_then(|rest| rest.strip_prefix(':')) == Some(subject)
    }
}

super::words!(Op { Insert = "I", Update = "U", Delete = "D", Truncate = "T" });

impl Op {
    pub const ALL: [Self; 4] = [Self::Insert, Self::Update, Self::Delete, Self::Truncate];

    pub fn word(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Truncate => "truncate",
        }
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub insert: u64,
    pub update: u64,
    pub delete: u64,
    pub truncate: u64,
}

impl Counts {
    pub fn of(mut self, op: Op) -> u64 {
        *self.of_mut(op)
    }

    pub fn of_mut(&mut self, op: Op) -> &mut u64 {
        match op {
            Op::Insert => &mut self.insert,
            Op::Update => &mut self.update,
            Op::Delete => &mut self.delete,
            Op::Truncate => &mut self.truncate,
        }
    }

    pub fn total(self) -> u64 {
        Op::ALL.into_iter().fold(0, |sum, op| sum.saturating_add(self.of(op)))
    }
}

/// What a transaction did to one table.
#[derive(Debug, Clone)]
pub struct Activity {
    pub table: Arc<Table>,
    pub counts: Counts,
    /// For each column, the updates that changed it. Empty when there were no updates.
    pub changed_columns: Vec<u64>,
    pub kept: u64,
    pub has_cut_values: bool,
}

impl Activity {
    /// Whether every change is kept, with every value whole.
    pub fn is_whole(&self) -> bool {
        self.kept == self.counts.total() && !self.has_cut_values
    }

    /// Whether it may have changed a row whose key is not among the kept changes.
    pub fn hides_keys(&self) -> bool {
        self.kept < self.counts.total() || self.counts.truncate > 0 || self.table.layout.key_unknown
    }

    /// Column names with the number of updates that changed them.
    pub fn changed_by_name(&self) -> impl Iterator<Item = (&str, u64)> {
        let names = self.table.layout.columns.iter().map(|column| column.name.as_str());
        names.zip(self.changed_columns.iter().copied()).filter(|(_, count)| *count > 0)
    }
}

#[derive(Debug)]
pub struct LogicalMessage {
    pub prefix: String,
    pub content: Vec<u8>,
    pub after_seq: u64,
}

/// Where a kept change lies in the packed buffer, and which activity it belongs to.
#[derive(Debug, Clone, Copy)]
pub(super) struct KeptAt {
    pub activity: u32,
    pub offset: u32,
}

#[derive(Debug, Default)]
pub struct Transaction {
    pub commit_lsn: Lsn,
    pub xid: u32,
    pub committed_at: Time,
    pub class: Attribution,
    pub action: Option<Action>,
    pub total: u64,
    /// Sorted.
    pub flags: Vec<String>,
    /// Sorted by table name, so that a replay hands plugins the same order as a live run.
    pub tables: Vec<Activity>,
    pub messages: Vec<LogicalMessage>,
    pub digest: [u8; 32],
    pub(super) packed: Vec<u8>,
    pub(super) kept: Vec<KeptAt>,
}

/// A kept change.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// Its position in [`Transaction::tables`].
    pub activity: usize,
    pub table: &'a Table,
    pub packed: PackedChange<'a>,
}

impl<'a> Change<'a> {
    /// The image that `key` is taken from.
    pub fn key_image(self) -> Option<PackedImage<'a>> {
        self.packed.old_image().or(self.packed.new_image())
    }

    /// The image that `new_key` is taken from, if an update changed the key.
    pub fn new_key_image(self) -> Option<PackedImage<'a>> {
        let key = self.table.key_positions();
        self.packed.new_image().filter(|_| self.packed.changed().any(|i| key.contains(&i)))
    }

    /// Every key value that the row had, before or after, with its column.
    pub fn key_values(self) -> impl Iterator<Item = (&'a Column, Value<'a>)> {
        [self.key_image(), self.new_key_image()].into_iter().flatten().flat_map(move |image| {
            let columns = &self.table.layout.columns;
            self.table.key_positions().iter().map(move |&i| (&columns[i], image.get(i)))
        })
    }
}

impl Transaction {
    pub fn changes(&self) -> impl ExactSizeIterator<Item = Change<'_>> {
        self.kept.iter().map(|at| self.change_at(*at))
    }

    fn change_at(&self, at: KeptAt) -> Change<'_> {
        Change {
            activity: at.activity as usize,
            table: &self.tables[at.activity as usize].table,
            packed: PackedChange::first_in(&self.packed[at.offset as usize..]),
        }
    }

    pub fn has_flag(&self, wanted: &str) -> bool {
        self.flags.iter().any(|flag| flag == wanted)
    }

    pub fn has_flag_about(&self, stem: &str, subject: &str) -> bool {
        self.flags.iter().any(|set| flag::is_about(set, stem, subject))
    }

    pub fn action_field(&self, column: &str) -> Option<&str> {
        self.action.as_ref()?.get(column)?.as_deref()
    }

    /// Roughly the memory it holds, for bounding queues.
    pub fn weight(&self) -> usize {
        let messages: usize = self.messages.iter().map(|message| message.content.len()).sum();
        256 + self.tables.len() * 128 + self.packed.len() + messages
    }

    /// The digest of the kept changes, when they are all the changes.
    pub fn recomputed_digest(&self) -> Option<[u8; 32]> {
        if !self.tables.iter().all(Activity::is_whole) {
            return None;
        }
        let mut digest = ChangesDigest::default();
        for Change { table, packed, .. } in self.changes() {
            let width = table.layout.columns.len();
            let [old, new] = [packed.old_image(), packed.new_image()].map(|image| {
                image.map(|image| (0..width).map(|i| image.get(i)).collect::<Vec<_>>())
            });
            let images = Images { old: old.as_deref(), new: new.as_deref() };
            digest.add(table, packed.op(), packed.seq(), images);
        }
        Some(digest.finish())
    }
}
