//! The evidence of one committed transaction.

use std::sync::{Arc, OnceLock};

use super::attribution::{Action, Attribution, MARKER_PREFIX};
use super::canonical::key_order;
use super::change::Change;
use super::digest::ChangesDigest;
use super::op::{Counts, Op};
use super::packed::{self, Appended, KeptAt, PackedChange};
use super::rest::Rest;
use super::table::Table;
use super::value::Images;
use super::{Lsn, Time};

/// Flags that stand alone, and the stems of those that are followed by `:` and a name.
pub mod flag {
    pub const IMAGES_TRUNCATED: &str = "images_truncated";
    pub const MESSAGES_TRUNCATED: &str = "messages_truncated";
    pub const LEDGER_MODIFIED: &str = "ledger_modified";
    pub const STRAY_MARKER: &str = "stray_marker";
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
    pub fn new(table: Arc<Table>, counts: Counts) -> Self {
        Self { table, counts, changed_columns: Vec::new(), kept: 0, has_cut_values: false }
    }

    /// Whether every change is kept, with every value whole.
    pub fn is_whole(&self) -> bool {
        self.kept == self.counts.total() && !self.has_cut_values
    }

    /// Whether it may have changed a row whose key is not among the kept changes.
    pub fn hides_keys(&self) -> bool {
        self.kept < self.counts.total() || self.hides_keys_if_all_are_kept()
    }

    pub fn hides_keys_if_all_are_kept(&self) -> bool {
        self.counts.truncate > 0 || self.table.layout.key_unknown
    }

    /// Column names with the number of updates that changed them.
    pub fn changed_by_name(&self) -> impl Iterator<Item = (&str, u64)> {
        let names = self.table.layout.columns.iter().map(|column| column.name.as_str());
        names.zip(self.changed_columns.iter().copied()).filter(|(_, count)| *count > 0)
    }
}

#[derive(Debug, Clone)]
pub struct LogicalMessage {
    pub prefix: String,
    pub content: Vec<u8>,
    pub after_seq: u64,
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
    /// Left empty while every change is kept whole, for whoever first writes them out to fill.
    pub(super) digest: OnceLock<[u8; 32]>,
    pub(super) packed: Vec<u8>,
    pub(super) kept: Vec<KeptAt>,
    /// No part of its record. One that was read back has it only through a `Joiner`.
    pub rest: Option<Box<Rest>>,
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

    /// All but its images.
    pub fn without_changes(&self) -> Self {
        Self {
            action: self.action.clone(),
            flags: self.flags.clone(),
            tables: self.tables.clone(),
            messages: self.messages.clone(),
            digest: self.digest().into(),
            packed: Vec::new(),
            kept: Vec::new(),
            rest: None,
            ..*self
        }
    }

    pub fn has_flag(&self, wanted: &str) -> bool {
        self.flags.iter().any(|flag| flag == wanted)
    }

    pub fn has_flag_about(&self, stem: &str, subject: &str) -> bool {
        self.flags.iter().any(|set| flag::is_about(set, stem, subject))
    }

    pub fn is_unwatched(&self, table: &str) -> bool {
        self.has_flag_about(flag::UNWATCHED, table)
    }

    pub fn has_origin(&self) -> bool {
        self.flags
            .iter()
            .any(|set| set.split_once(':').is_some_and(|(stem, _)| stem == flag::ORIGIN))
    }

    pub fn action_field(&self, column: &str) -> Option<&str> {
        self.action.as_ref()?.get(column)?.as_deref()
    }

    /// Whether a marker names this action. Anyone can emit one.
    pub fn has_inner_action(&self, id: &str) -> bool {
        let names_it =
            |it: &LogicalMessage| it.prefix == MARKER_PREFIX && it.content == id.as_bytes();
        Attribution::WITH_INNER_ACTIONS.contains(&self.class) && self.messages.iter().any(names_it)
    }

    /// Whether each of its markers came from a `begin_action`, with its ledger row.
    pub fn has_true_markers(&self) -> bool {
        self.class == Attribution::MarkerCount && !self.has_flag(flag::STRAY_MARKER)
    }

    /// Whether it may hold actions whose markers were not kept.
    pub fn has_unnamed_actions(&self) -> bool {
        Attribution::WITH_INNER_ACTIONS.contains(&self.class)
            && self.has_flag(flag::MESSAGES_TRUNCATED)
    }

    /// Roughly the memory it holds, for bounding queues.
    pub fn weight(&self) -> usize {
        let messages: usize = self.messages.iter().map(|message| message.content.len()).sum();
        let rest = self.rest.as_ref().map_or(0, |rest| rest.weight());
        256 + self.tables.len() * 128 + self.packed.len() + messages + rest
    }

    /// Whether `changes` records may follow its own.
    pub fn may_have_rest(&self) -> bool {
        (self.kept.len() as u64) < self.total
    }

    /// In its own record.
    pub fn is_whole(&self) -> bool {
        self.tables.iter().all(Activity::is_whole)
    }

    /// Its `changes_digest`.
    pub fn digest(&self) -> [u8; 32] {
        *self.digest.get_or_init(|| ChangesDigest::of(self.changes()).finish())
    }

    /// Whether its digest came with it, or has been worked out already.
    pub fn states_digest(&self) -> bool {
        self.digest.get().is_some()
    }

    /// The digest of the kept changes, when they are all the changes.
    pub fn recomputed_digest(&self) -> Option<[u8; 32]> {
        self.is_whole().then(|| ChangesDigest::of(self.changes()).finish())
    }

    pub(super) fn keep(
        &mut self,
        activity: usize,
        op: Op,
        seq: u64,
        images: Images<'_>,
        room: usize,
    ) -> Appended {
        if self.kept.is_empty() {
            // Enough for a typical transaction to need no second allocation.
            self.packed.reserve(960);
        }
        let at = KeptAt { activity: activity as u32, offset: self.packed.len() as u32 };
        let appended = packed::append(&mut self.packed, op, seq, images, room);
        if !matches!(appended, Appended::NoRoom) {
            self.kept.push(at);
            self.tables[activity].kept += 1;
            self.tables[activity].has_cut_values |= matches!(appended, Appended::WithCutValues);
        }
        appended
    }

    pub(super) fn sort(&mut self) {
        self.flags.sort();
        let by_name = |a: &Activity, b: &Activity| key_order(&a.table.name, &b.table.name);
        if self.tables.is_sorted_by(|a, b| by_name(a, b).is_le()) {
            return;
        }
        let mut order: smallvec::SmallVec<[usize; 8]> = (0..self.tables.len()).collect();
        order.sort_by(|&a, &b| by_name(&self.tables[a], &self.tables[b]));
        let mut moved_to = order.clone();
        for (to, &from) in order.iter().enumerate() {
            moved_to[from] = to;
        }
        for kept in &mut self.kept {
            kept.activity = moved_to[kept.activity as usize] as u32;
        }
        self.tables.sort_by(by_name);
    }
}
