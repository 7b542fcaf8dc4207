//! Turns a transaction's changes into its evidence, in memory that does not grow with their number.

use std::sync::Arc;

use super::canonical::{ChangesDigest, key_order};
use super::name::LEDGER;
use super::packed::{self, Appended};
use super::table::Table;
use super::transaction::{Activity, KeptAt, LogicalMessage, Op, Transaction, flag};
use super::{Value, transaction::Counts};

pub use super::canonical::Images;

pub const DEFAULT_MAX_IMAGES: usize = 1000;
/// The kept images of one transaction, column names included. Later changes are only counted.
pub const MAX_IMAGE_BYTES: usize = 16 << 20;
const MAX_MESSAGES: usize = 1000;
/// The kept messages of one transaction.
const MAX_MESSAGE_BYTES: usize = 1 << 20;

/// Whether a table is inside the boundary, so that its images may be kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Watched,
    Unwatched,
}

pub struct Builder {
    max_images: usize,
    digest: ChangesDigest,
    tx: Transaction,
    image_bytes: usize,
    message_bytes: usize,
    /// Once a change is dropped, so are all after it: what is kept is always a prefix.
    out_of_room: bool,
    /// The activity of the last change, which is most often that of the next.
    latest: usize,
}

impl Builder {
    pub fn new(max_images: usize) -> Self {
        Self {
            max_images,
            digest: ChangesDigest::default(),
            tx: Transaction::default(),
            image_bytes: 0,
            message_bytes: 0,
            out_of_room: false,
            latest: 0,
        }
    }

    pub fn flag(&mut self, flag: &str) {
        if !self.tx.has_flag(flag) {
            self.tx.flags.push(flag.to_owned());
        }
    }

    pub fn flag_about(&mut self, stem: &str, subject: &str) {
        if !self.tx.has_flag_about(stem, subject) {
            self.tx.flags.push(format!("{stem}:{subject}"));
        }
    }

    pub fn add(&mut self, table: &Arc<Table>, standing: Standing, op: Op, images: Images<'_>) {
        self.tx.total += 1;
        let seq = self.tx.total;
        self.digest.add(table, op, seq, images);

        let index = self.activity_of(table, standing);
        if op == Op::Truncate && self.tx.tables[index].counts.truncate == 0 {
            self.flag_about(flag::TRUNCATE, &table.name);
        }
        if self.tx.tables[index].table.id == table.id {
            return self.count_and_keep(index, standing, op, images);
        }
        // The table was altered earlier in this transaction: go by column name.
        let merged = &self.tx.tables[index].table.layout;
        let [old, new] = [images.old, images.new].map(|image| {
            let by_name = |name| table.layout.position(name).map(|i| image.map(|row| &row[i]));
            let cells = merged.columns.iter().map(|column| by_name(&column.name).flatten());
            image.map(|_| {
                cells.map(|cell| cell.cloned().unwrap_or(Value::Absent)).collect::<Vec<_>>()
            })
        });
        self.count_and_keep(
            index,
            standing,
            op,
            Images { old: old.as_deref(), new: new.as_deref() },
        );
    }

    fn count_and_keep(&mut self, index: usize, standing: Standing, op: Op, images: Images<'_>) {
        let activity = &mut self.tx.tables[index];
        *activity.counts.of_mut(op) += 1;
        if let (Some(old), Some(new)) = (images.old, images.new) {
            activity.changed_columns.resize(new.len(), 0);
            for ((count, old), new) in activity.changed_columns.iter_mut().zip(old).zip(new) {
                *count += u64::from(new.differs_from(old));
            }
        }
        if standing == Standing::Unwatched || self.out_of_room {
            return;
        }
        let names = 2 * activity.table.column_json.iter().map(Vec::len).sum::<usize>();
        let room = if self.tx.kept.len() < self.max_images {
            MAX_IMAGE_BYTES.saturating_sub(self.image_bytes + names)
        } else {
            0
        };
        let (seq, before) = (self.tx.total, self.tx.packed.len());
        let appended = self.tx.keep(index, op, seq, images, room);
        self.image_bytes += self.tx.packed.len() - before + names;
        self.out_of_room = matches!(appended, Appended::NoRoom);
        if !matches!(appended, Appended::Whole) {
            self.flag(flag::IMAGES_TRUNCATED);
        }
    }

    fn activity_of(&mut self, table: &Arc<Table>, standing: Standing) -> usize {
        let tables = &mut self.tx.tables;
        if tables.get(self.latest).is_some_and(|activity| activity.table.id == table.id) {
            return self.latest;
        }
        self.latest = match tables.iter().position(|activity| activity.table.name == table.name) {
            Some(index) => {
                widen(&mut tables[index].table, table);
                index
            }
            None => {
                tables.push(Activity::new(table.clone(), Counts::default()));
                tables.len() - 1
            }
        };
        if standing == Standing::Unwatched {
            self.flag_about(flag::UNWATCHED, &table.name);
        } else if table.name == LEDGER {
            self.flag(flag::LEDGER_MODIFIED);
        } else if table.layout.key.is_empty() {
            self.flag_about(flag::NO_PRIMARY_KEY, &table.name);
        }
        self.latest
    }

    /// Keeps a logical message that follows the changes added so far.
    pub fn add_message(&mut self, prefix: &str, content: &[u8]) {
        self.add_message_after(prefix, content, self.tx.total);
    }

    pub fn add_message_after(&mut self, prefix: &str, content: &[u8], after_seq: u64) {
        let bytes = self.message_bytes + content.len();
        if self.tx.messages.len() == MAX_MESSAGES || bytes > MAX_MESSAGE_BYTES {
            return self.flag(flag::MESSAGES_TRUNCATED);
        }
        self.message_bytes = bytes;
        let (prefix, content) = (prefix.to_owned(), content.to_owned());
        self.tx.messages.push(LogicalMessage { prefix, content, after_seq });
    }

    /// Returns what was added, for the caller to stamp and attribute, and starts afresh.
    pub fn finish(&mut self) -> Transaction {
        (self.image_bytes, self.message_bytes, self.out_of_room) = (0, 0, false);
        let mut tx = std::mem::take(&mut self.tx);
        tx.digest = self.digest.finish();
        tx.sort();
        tx
    }
}

/// Gives `known` the columns of `other` that it lacks. Those it has keep their positions, and
/// become uncertain if the name has passed to another column.
fn widen(known: &mut Arc<Table>, other: &Table) {
    if known.id == other.id {
        return;
    }
    let (mut added, mut uncertain) = (Vec::new(), Vec::new());
    for column in &other.layout.columns {
        let Some(position) = known.position(&column.name) else {
            added.push(column.clone());
            continue;
        };
        let first = &known.layout.columns[position];
        if !first.uncertain && (column.uncertain || first.known_as != column.known_as) {
            uncertain.push(position);
        }
    }
    if added.is_empty() && uncertain.is_empty() {
        return;
    }
    let mut layout = known.layout.clone();
    layout.columns.extend(added);
    for position in uncertain {
        layout.columns[position].known_as = None;
        layout.columns[position].uncertain = true;
    }
    *known = Table::new(layout);
}

impl Activity {
    pub(super) fn new(table: Arc<Table>, counts: Counts) -> Self {
        Self { table, counts, changed_columns: Vec::new(), kept: 0, has_cut_values: false }
    }
}

impl Transaction {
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
