//! Turns a transaction's changes into its evidence, in memory that does not grow with their number.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use super::digest::ChangesDigest;
use super::name::LEDGER;
use super::op::{Counts, Op};
use super::packed::{Appended, MAX_IMAGE_BYTES};
use super::rest::RestBuilder;
use super::spool::Spools;
use super::table::Table;
use super::transaction::{Activity, LogicalMessage, Transaction, flag};
use super::value::{Images, Value};

pub const DEFAULT_MAX_IMAGES: usize = 1000;
const MAX_MESSAGES: usize = 1000;
/// The kept messages of one transaction.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// A transaction can alter tables any number of times.
const MAX_REMEMBERED_LAYOUTS: usize = 1024;

/// Whether a table is inside the boundary, so that its images may be kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Watched,
    Unwatched,
}

/// Which of the changes past a transaction's own record are kept, as its rest.
pub struct Overflow {
    /// Otherwise only those to the mirrored tables, which their mirrors need.
    pub keeps_all: bool,
    pub mirrored: Vec<String>,
    pub max_bytes: u64,
    pub spools: Option<Spools>,
}

/// The rest of the transaction in hand.
struct Overflowed {
    rest: RestBuilder,
    has_dropped: bool,
    out_of_room: bool,
    failure: Option<io::Error>,
}

pub struct Builder {
    max_images: usize,
    overflow: Option<Arc<Overflow>>,
    overflowed: Option<Box<Overflowed>>,
    /// Started by the first change that is not kept whole. Until then the kept ones can give it.
    digest: Option<ChangesDigest>,
    tx: Transaction,
    image_bytes: usize,
    message_bytes: usize,
    /// Once a change is dropped, so are all after it: what is kept is always a prefix.
    out_of_room: bool,
    /// The activity of the last change, which is most often that of the next.
    latest: usize,
    /// By the id of a table that was altered in this transaction: where its columns are in the
    /// layout of its activity.
    places: HashMap<u64, Vec<usize>>,
}

impl Builder {
    pub fn new(max_images: usize, overflow: Option<Arc<Overflow>>) -> Self {
        Self {
            max_images,
            overflow,
            overflowed: None,
            digest: None,
            tx: Transaction::default(),
            image_bytes: 0,
            message_bytes: 0,
            out_of_room: false,
            latest: 0,
            places: HashMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.tx.total == 0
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
        let index = self.activity_of(table, standing);
        if op == Op::Truncate && self.tx.tables[index].counts.truncate == 0 {
            self.flag_about(flag::TRUNCATE, &table.name);
        }
        let is_kept_whole = match self.rearranged(index, table, images) {
            None => self.count_and_keep(index, standing, op, images),
            Some([old, new]) => {
                let images = Images { old: old.as_deref(), new: new.as_deref() };
                self.count_and_keep(index, standing, op, images)
            }
        };
        if !is_kept_whole && self.digest.is_none() {
            let earlier = self.tx.changes().filter(|change| change.packed.seq() < seq);
            self.digest = Some(ChangesDigest::of(earlier));
        }
        if let Some(digest) = &mut self.digest {
            digest.add(table, op, seq, images);
        }
    }

    /// The old and the new image in the order of the activity's columns, unless they are in it.
    fn rearranged<'a>(
        &mut self,
        index: usize,
        table: &Table,
        images: Images<'a>,
    ) -> Option<[Option<Vec<Value<'a>>>; 2]> {
        let merged = &mut self.tx.tables[index].table;
        if merged.id == table.id {
            return None;
        }
        if self.places.len() > MAX_REMEMBERED_LAYOUTS {
            self.places.clear();
        }
        let places = self.places.entry(table.id).or_insert_with(|| widen(merged, table));
        let width = merged.layout.columns.len();
        if places.iter().copied().eq(0..width) {
            return None;
        }
        let rearrange = |image: &[Value<'a>]| {
            let mut row = vec![Value::Absent; width];
            for (value, &place) in image.iter().zip(&*places) {
                row[place] = value.clone();
            }
            row
        };
        Some([images.old.map(rearrange), images.new.map(rearrange)])
    }

    /// Returns whether the change was kept whole.
    fn count_and_keep(
        &mut self,
        index: usize,
        standing: Standing,
        op: Op,
        images: Images<'_>,
    ) -> bool {
        let activity = &mut self.tx.tables[index];
        *activity.counts.of_mut(op) += 1;
        if let (Some(old), Some(new)) = (images.old, images.new) {
            activity.changed_columns.resize(new.len(), 0);
            for ((count, old), new) in activity.changed_columns.iter_mut().zip(old).zip(new) {
                *count += u64::from(new.differs_from(old));
            }
        }
        if standing == Standing::Unwatched {
            return false;
        } else if self.out_of_room {
            self.keep_in_rest(index, op, images);
            return false;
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
        let is_whole = matches!(appended, Appended::Whole);
        if !is_whole {
            self.flag(flag::IMAGES_TRUNCATED);
        }
        if self.out_of_room {
            self.keep_in_rest(index, op, images);
        }
        is_whole
    }

    fn keep_in_rest(&mut self, index: usize, op: Op, images: Images<'_>) {
        let Some(overflow) = &self.overflow else { return };
        let it = self.overflowed.get_or_insert_with(|| {
            let rest = RestBuilder::new(overflow.spools.clone());
            Box::new(Overflowed { rest, has_dropped: false, out_of_room: false, failure: None })
        });
        let table = &self.tx.tables[index].table;
        let is_wanted =
            overflow.keeps_all || overflow.mirrored.iter().any(|name| table.is_selected_by(name));
        if is_wanted && !it.out_of_room {
            let room = overflow.max_bytes - it.rest.bytes;
            match it.rest.add(index, (op, self.tx.total), images, room) {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => it.failure = Some(error),
            }
            it.out_of_room = true;
        }
        it.has_dropped = true;
    }

    /// Why the rest of the transaction in hand could not be spooled.
    pub fn take_failure(&mut self) -> Option<io::Error> {
        self.overflowed.as_mut()?.failure.take()
    }

    fn activity_of(&mut self, table: &Arc<Table>, standing: Standing) -> usize {
        let tables = &mut self.tx.tables;
        if tables.get(self.latest).is_some_and(|activity| activity.table.id == table.id) {
            return self.latest;
        }
        let known = tables.iter().position(|activity| activity.table.name == table.name);
        self.latest = known.unwrap_or(tables.len());
        if known.is_none() {
            tables.push(Activity::new(table.clone(), Counts::default()));
        }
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
        let fresh = Self::new(self.max_images, self.overflow.take());
        let Self { mut tx, digest, overflowed, .. } = std::mem::replace(self, fresh);
        if let Some(digest) = digest {
            tx.digest = digest.finish().into();
        }
        let Some(overflowed) = overflowed else {
            tx.sort();
            return tx;
        };
        let ids: Vec<_> = tx.tables.iter().map(|activity| activity.table.id).collect();
        tx.sort();
        let sorted: HashMap<_, _> = tx.tables.iter().map(|it| it.table.id).zip(0..).collect();
        tx.rest = overflowed.rest.finish(!overflowed.has_dropped, |index| sorted[&ids[index]]);
        tx
    }
}

/// Gives `known` the columns of `other` that it lacks, and returns where each of those of `other` is.
/// The columns that it has keep their positions, and become uncertain if the name has passed to another.
fn widen(known: &mut Arc<Table>, other: &Table) -> Vec<usize> {
    let mut layout = known.layout.clone();
    let mut places = Vec::new();
    for column in &other.layout.columns {
        let Some(position) = known.position(&column.name) else {
            places.push(layout.columns.len());
            layout.columns.push(column.clone());
            continue;
        };
        places.push(position);
        let first = &mut layout.columns[position];
        if !first.uncertain && (column.uncertain || first.known_as != column.known_as) {
            first.known_as = None;
            first.uncertain = true;
        }
    }
    if layout != known.layout {
        *known = Table::new(layout);
    }
    places
}
