//! The form that transactions are stored in, from which their lines can be written again.
//!
//! A line spells out each table's layout and each column's name, and has most values of an update
//! twice. Here a layout comes once in a run of transactions, and a value that an update left alone
//! once. The values lie apart from all else, where they compress best.
//!
//! This is a stored format: postcard's encoding of these types, whose order must not change. A new
//! field of a transaction needs a new type beside [`Compact`].

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::attribution::Action;
use super::op::{Counts, Op};
use super::packed::Appended;
use super::table::Table;
use super::transaction::{Activity, LogicalMessage, Transaction};
use super::value::{Cell, Images, Value};
use super::{Lsn, Time};

/// How much layout text a reader remembers, so as not to prepare a table again for each block.
const MAX_REMEMBERED_BYTES: usize = 4 << 20;
/// Above the most that a transaction keeps, and below what the packed form can address.
const MAX_PACKED_BYTES: usize = 240 << 20;

#[derive(Serialize, Deserialize)]
pub struct Compact<'a> {
    commit_lsn: u64,
    xid: u32,
    committed_at: i64,
    class: &'a str,
    action: Cow<'a, Option<Action>>,
    flags: Cow<'a, [String]>,
    /// As JSON, those that the run has not had yet. They are numbered as they come.
    new_layouts: Vec<&'a str>,
    tables: Vec<CompactActivity<'a>>,
    /// Prefix, content and `after_seq`.
    messages: Vec<(&'a str, &'a [u8], u64)>,
    /// Only if the kept changes do not give it.
    digest: Option<[u8; 32]>,
    changes: Vec<CompactChange>,
    /// Those of every change, the old image's before the new one's.
    cells: Vec<CompactCell>,
}

#[derive(Serialize, Deserialize)]
struct CompactActivity<'a> {
    layout: usize,
    counts: [u64; 4],
    changed_columns: Cow<'a, [u64]>,
}

#[derive(Serialize, Deserialize)]
struct CompactChange {
    activity: usize,
    /// Its place in [`Op::ALL`].
    op: u8,
    /// How many changes since the last were not kept.
    skipped: u64,
    width: usize,
    has_old: bool,
    has_new: bool,
}

/// A number is how many bytes it has among the values.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum CompactCell {
    Absent,
    Text(u32),
    Null,
    NotSent,
    Sensitive(u32),
    Raw(u32),
    /// Its length and hash are among the values.
    Cut,
    /// So many cells of a new image are as in the old one.
    Repeated(u32),
}

/// Writes one run of transactions.
#[derive(Default)]
pub struct Compactor {
    /// By table id.
    layouts: HashMap<u64, usize, Xxh3DefaultBuilder>,
}

impl Compactor {
    /// Appends the transaction's values to `values`, and returns the rest.
    pub fn compact<'a>(&mut self, tx: &'a Transaction, values: &mut Vec<u8>) -> Compact<'a> {
        let mut new_layouts = Vec::new();
        let mut tables = Vec::with_capacity(tx.tables.len());
        for Activity { table, counts, changed_columns, .. } in &tx.tables {
            let next = self.layouts.len();
            let layout = *self.layouts.entry(table.id).or_insert(next);
            if layout == next {
                new_layouts.push(str::from_utf8(&table.layout_json).expect("JSON is UTF-8"));
            }
            let counts = Op::ALL.map(|op| counts.of(op));
            tables.push(CompactActivity {
                layout,
                counts,
                changed_columns: changed_columns.into(),
            });
        }
        let (changes, cells) = compact_changes(tx, values);
        Compact {
            commit_lsn: tx.commit_lsn.0,
            xid: tx.xid,
            committed_at: tx.committed_at.unix_micros(),
            class: tx.class.into_str(),
            action: Cow::Borrowed(&tx.action),
            flags: Cow::Borrowed(&tx.flags),
            new_layouts,
            tables,
            messages: tx
                .messages
                .iter()
                .map(|it| (&*it.prefix, &*it.content, it.after_seq))
                .collect(),
            digest: (!tx.is_whole()).then(|| tx.digest()),
            changes,
            cells,
        }
    }
}

fn compact_changes(
    tx: &Transaction,
    values: &mut Vec<u8>,
) -> (Vec<CompactChange>, Vec<CompactCell>) {
    let mut changes = Vec::with_capacity(tx.changes().len());
    let mut cells = Vec::with_capacity(tx.changes().map(|change| change.packed.width() + 4).sum());
    let mut last_seq = 0;
    for change in tx.changes() {
        let packed = change.packed;
        let (old, new) = (packed.old_image(), packed.new_image());
        for (image, before) in [(old, None), (new, old)] {
            let Some(image) = image else { continue };
            let mut repeated = 0;
            for position in 0..packed.width() {
                if before.is_some_and(|before| image.repeats(before, position)) {
                    repeated += 1;
                    continue;
                }
                if repeated > 0 {
                    cells.push(CompactCell::Repeated(repeated));
                    repeated = 0;
                }
                cells.push(compact_cell(image.cell(position), values));
            }
            if repeated > 0 {
                cells.push(CompactCell::Repeated(repeated));
            }
        }
        changes.push(CompactChange {
            activity: change.activity,
            op: packed.op() as u8,
            skipped: packed.seq() - last_seq - 1,
            width: packed.width(),
            has_old: old.is_some(),
            has_new: new.is_some(),
        });
        last_seq = packed.seq();
    }
    (changes, cells)
}

fn compact_cell(cell: Cell<'_>, values: &mut Vec<u8>) -> CompactCell {
    let mut add = |bytes: &[u8]| {
        values.extend_from_slice(bytes);
        bytes.len() as u32
    };
    match cell {
        Cell::Absent => CompactCell::Absent,
        Cell::Text(text) => CompactCell::Text(add(text)),
        Cell::Null => CompactCell::Null,
        Cell::NotSent => CompactCell::NotSent,
        Cell::Sensitive(digest) => CompactCell::Sensitive(add(digest)),
        Cell::Raw(bytes) => CompactCell::Raw(add(bytes)),
        Cell::Cut { bytes, sha256 } => {
            add(&bytes.to_le_bytes());
            add(sha256);
            CompactCell::Cut
        }
    }
}

/// Reads runs of transactions back.
#[derive(Default)]
pub struct Expander {
    /// Those of the run in hand.
    layouts: Vec<Arc<Table>>,
    remembered: HashMap<Box<str>, Arc<Table>, Xxh3DefaultBuilder>,
    remembered_bytes: usize,
}

impl Expander {
    pub fn start_run(&mut self) {
        self.layouts.clear();
    }

    /// Takes the transaction's values from the front of `values`. `None` if no [`Compactor`] wrote it.
    pub fn expand(&mut self, compact: Compact<'_>, values: &mut &[u8]) -> Option<Transaction> {
        for json in compact.new_layouts {
            let table = self.table(json)?;
            self.layouts.push(table);
        }
        let mut tx = Transaction {
            commit_lsn: Lsn(compact.commit_lsn),
            xid: compact.xid,
            committed_at: Time::from_unix_micros(compact.committed_at),
            class: compact.class.parse().ok()?,
            action: compact.action.into_owned(),
            flags: compact.flags.into_owned(),
            digest: compact.digest.map(Into::into).unwrap_or_default(),
            ..Transaction::default()
        };
        for (prefix, content, after_seq) in compact.messages {
            let (prefix, content) = (prefix.into(), content.into());
            tx.messages.push(LogicalMessage { prefix, content, after_seq });
        }
        for CompactActivity { layout, counts, changed_columns } in compact.tables {
            let [insert, update, delete, truncate] = counts;
            let counts = Counts { insert, update, delete, truncate };
            let mut activity = Activity::new(self.layouts.get(layout)?.clone(), counts);
            activity.changed_columns = changed_columns.into_owned();
            tx.total = tx.total.checked_add(counts.total())?;
            tx.tables.push(activity);
        }
        expand_changes(&mut tx, &compact.changes, &compact.cells, values)?;
        Some(tx)
    }

    fn table(&mut self, json: &str) -> Option<Arc<Table>> {
        if let Some(table) = self.remembered.get(json) {
            return Some(table.clone());
        }
        if self.remembered_bytes > MAX_REMEMBERED_BYTES {
            self.remembered.clear();
            self.remembered_bytes = 0;
        }
        let table = Table::new(serde_json::from_str(json).ok()?);
        self.remembered_bytes += json.len();
        self.remembered.insert(json.into(), table.clone());
        Some(table)
    }
}

fn expand_changes(
    tx: &mut Transaction,
    changes: &[CompactChange],
    mut cells: &[CompactCell],
    values: &mut &[u8],
) -> Option<()> {
    let (mut old, mut new) = (Vec::new(), Vec::new());
    let mut seq = 0_u64;
    for &CompactChange { activity, op, skipped, width, has_old, has_new } in changes {
        if width > tx.tables.get(activity)?.table.layout.columns.len() {
            return None;
        }
        expand_image(&mut old, if has_old { width } else { 0 }, &[], &mut cells, values)?;
        expand_image(&mut new, if has_new { width } else { 0 }, &old, &mut cells, values)?;
        seq = seq.checked_add(skipped)?.checked_add(1)?;
        let images = Images { old: has_old.then_some(&old), new: has_new.then_some(&new) };
        let room = MAX_PACKED_BYTES - tx.packed.len();
        if let Appended::NoRoom =
            tx.keep(activity, *Op::ALL.get(usize::from(op))?, seq, images, room)
        {
            return None;
        }
    }
    Some(())
}

fn expand_image<'a>(
    row: &mut Vec<Value<'a>>,
    width: usize,
    old: &[Value<'a>],
    cells: &mut &[CompactCell],
    values: &mut &'a [u8],
) -> Option<()> {
    let mut take = |bytes: u32| values.split_off(..bytes as usize);
    let text = |bytes| simdutf8::basic::from_utf8(bytes).ok().map(Cow::Borrowed);
    row.clear();
    row.reserve(width);
    while row.len() < width {
        match *cells.split_off_first()? {
            CompactCell::Absent => row.push(Value::Absent),
            CompactCell::Text(bytes) => row.push(Value::Text(text(take(bytes)?)?)),
            CompactCell::Null => row.push(Value::Null),
            CompactCell::NotSent => row.push(Value::NotSent),
            CompactCell::Sensitive(bytes) => row.push(Value::Sensitive(text(take(bytes)?)?)),
            CompactCell::Raw(bytes) => row.push(Value::Raw(take(bytes)?.into())),
            CompactCell::Cut => row.push(Value::Cut {
                bytes: u64::from_le_bytes(take(8)?.try_into().ok()?),
                sha256: take(32)?.try_into().ok()?,
            }),
            CompactCell::Repeated(count) => {
                row.extend_from_slice(old.get(row.len()..row.len() + count as usize)?);
            }
        }
    }
    Some(())
}
