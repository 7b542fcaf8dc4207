//! A test's transaction in the form that the host serves, so that tests run the real decoder.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::builder::{TypedChange, TypedRow};
use super::cell::{Cell, inferred_type};
use super::mirror::{Lookups, Mirror};
use super::{Boundary, TransactionBuilder};
use crate::host::{Moment, PackedAnswer};
use crate::packed::{CELL_BYTES, CHANGED, CUT, END_SHIFT, HEADER_BYTES, Image, NOT_SENT, Packed};
use crate::{Attribution, Column, Counts, Message, Operation, Table};

/// Small, so that every test past the cap turns pages.
const CHANGES_PER_PAGE: usize = 256;

pub(crate) struct Transaction {
    typed: TransactionBuilder,
    position: u32,
    entries: Vec<Entry>,
    lookups: Lookups,
    /// Why the first lookup that had no answer had none.
    unknown_row: OnceLock<String>,
    /// The codes of the gaps that the plugin's reads have earned.
    unseen: Mutex<BTreeSet<&'static str>>,
}

struct Entry {
    layout: u64,
    table: Table,
    counts: Counts,
    changed_columns: Vec<u64>,
    kept: Vec<Vec<u8>>,
    images_truncated: bool,
    old_image_missing: bool,
}

impl Transaction {
    /// A layout id is an index into `layouts`, which must last as long as the plugin's instance.
    /// The changes are applied to `mirror`.
    pub(super) fn new(
        typed: &TransactionBuilder,
        position: u32,
        boundary: &Boundary,
        layouts: &mut Vec<Table>,
        mirror: &mut Mirror,
    ) -> Self {
        let mut entries: Vec<Entry> = Vec::new();
        let mirror_before = mirror.clone();
        let mut next_seq = 1;
        for change in &typed.changes {
            let index = entries
                .iter()
                .position(|entry| entry.table.name == change.table)
                .unwrap_or_else(|| {
                    let described = boundary.find(&change.table).cloned();
                    entries.push(Entry::new(
                        described.unwrap_or_else(|| {
                            infer_table(&change.table, images_of(typed, &change.table))
                        }),
                        layouts,
                    ));
                    entries.len() - 1
                });
            let kept = change.times.min(typed.max_images.saturating_sub(next_seq - 1));
            entries[index].add(change, next_seq..next_seq + kept, boundary);
            next_seq += change.times;
            mirror.apply(change, boundary);
        }
        let lookups = Lookups::new(mirror_before, mirror.clone(), boundary, |table| {
            layout_id(table, layouts)
        });
        Self {
            typed: typed.clone(),
            position,
            entries,
            lookups,
            unknown_row: OnceLock::new(),
            unseen: Mutex::default(),
        }
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = &Table> {
        self.entries.iter().map(|entry| &entry.table)
    }

    pub(super) fn unknown_row(&self) -> Option<String> {
        self.unknown_row.get().cloned()
    }

    pub(super) fn into_unseen(self) -> BTreeSet<&'static str> {
        self.unseen().clone()
    }

    fn unseen(&self) -> MutexGuard<'_, BTreeSet<&'static str>> {
        self.unseen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn commit_lsn(&self) -> u64 {
        self.position.into()
    }

    pub(crate) fn xid(&self) -> u32 {
        self.position
    }

    pub(crate) fn committed_at(&self) -> i64 {
        self.typed.committed_at.unix_micros()
    }

    pub(crate) fn attribution(&self) -> String {
        let default = if self.typed.action.is_empty() {
            Attribution::Unattributed
        } else {
            Attribution::Bound
        };
        self.typed.attribution.unwrap_or(default).as_str().to_owned()
    }

    pub(crate) fn action(&self) -> Vec<(String, String)> {
        self.typed.action.clone().into_iter().collect()
    }

    pub(crate) fn flag_names(&self) -> Vec<String> {
        let mut flags: BTreeSet<_> = self.typed.flags.iter().cloned().collect();
        for entry in &self.entries {
            let name = &entry.table.name;
            flags.extend(entry.images_truncated.then(|| "images_truncated".to_owned()));
            flags.extend(entry.old_image_missing.then(|| format!("old_image_missing:{name}")));
            flags.extend((entry.counts.truncates > 0).then(|| format!("truncate:{name}")));
        }
        flags.into_iter().collect()
    }

    pub(crate) fn messages(&self) -> Vec<Message> {
        let truncated = self.typed.flags.iter().find(|flag| *flag == "messages_truncated");
        self.unseen().extend(truncated.map(|_| "messages_truncated"));
        self.typed.messages.clone()
    }

    pub(crate) fn packed_tables(&self) -> Vec<u64> {
        let numbers = |entry: &Entry| {
            let Counts { inserts, updates, deletes, truncates } = entry.counts;
            [entry.layout, inserts, updates, deletes, truncates, entry.kept.len() as u64]
        };
        self.entries.iter().flat_map(numbers).collect()
    }

    pub(crate) fn table_at(&self, index: u32) -> Table {
        self.entries[index as usize].table.clone()
    }

    pub(crate) fn packed_changed_columns(&self, index: u32) -> Vec<u64> {
        self.read_old_images(index).changed_columns.clone()
    }

    pub(crate) fn packed_changes(&self, index: u32, skip: u32) -> Vec<u8> {
        let unread = self.read_images(index).get(skip as usize..).unwrap_or_default();
        unread[..unread.len().min(CHANGES_PER_PAGE)].concat()
    }

    pub(crate) fn packed_page(&self, indexes: &[u32], after_seq: u64) -> Vec<u8> {
        let seq = |change: &[u8]| Packed::split_off(&mut &*change).seq();
        let mut candidates = Vec::new();
        for &index in indexes {
            let kept = self.read_images(index);
            let unread = &kept[kept.partition_point(|change| seq(change) <= after_seq)..];
            candidates.extend(unread.iter().take(CHANGES_PER_PAGE).map(|change| (index, change)));
        }
        candidates.sort_by_key(|(_, change)| seq(change));
        let mut page = Vec::new();
        for (index, change) in candidates.into_iter().take(CHANGES_PER_PAGE) {
            page.extend_from_slice(&index.to_le_bytes());
            page.extend_from_slice(change);
        }
        page
    }

    pub(crate) fn packed_lookup(
        &self,
        table: &str,
        key: &[String],
        moment: Moment,
    ) -> Result<PackedAnswer, String> {
        let answer = self.lookups.answer(table, key, moment)?;
        if let PackedAnswer::Unknown(reason) = &answer {
            self.unknown_row.get_or_init(|| reason.clone());
        }
        Ok(answer)
    }

    pub(crate) fn layout(&self, table: &str) -> Table {
        self.lookups.layout(table)
    }

    fn read_images(&self, index: u32) -> &[Vec<u8>] {
        let entry = self.read_old_images(index);
        self.unseen().extend(entry.images_truncated.then_some("images_truncated"));
        &entry.kept
    }

    fn read_old_images(&self, index: u32) -> &Entry {
        let entry = &self.entries[index as usize];
        self.unseen().extend(entry.old_image_missing.then_some("old_image_missing"));
        entry
    }
}

impl Entry {
    fn new(table: Table, layouts: &mut Vec<Table>) -> Self {
        Self {
            layout: layout_id(&table, layouts),
            changed_columns: vec![0; table.columns.len()],
            table,
            counts: Counts::default(),
            kept: Vec::new(),
            images_truncated: false,
            old_image_missing: false,
        }
    }

    fn add(&mut self, change: &TypedChange, kept_seqs: std::ops::Range<u64>, boundary: &Boundary) {
        let (count, letter) = match change.operation {
            Operation::Insert => (&mut self.counts.inserts, b'I'),
            Operation::Update => (&mut self.counts.updates, b'U'),
            Operation::Delete => (&mut self.counts.deletes, b'D'),
            Operation::Truncate => (&mut self.counts.truncates, b'T'),
        };
        *count += change.times;

        let [old, new] = [&change.old, &change.new]
            .map(|row| row.as_ref().map_or_else(Vec::new, |row| cells(row, &self.table, boundary)));
        let differs = |(old, new): (&Cell, &Cell)| {
            old != new && new.kind != NOT_SENT && ![old, new].contains(&&Cell::default())
        };
        let changed: Vec<bool> = old.iter().zip(&new).map(differs).collect();
        for (count, _) in
            self.changed_columns.iter_mut().zip(&changed).filter(|(_, changed)| **changed)
        {
            *count += change.times;
        }
        self.old_image_missing |= matches!(letter, b'U' | b'D') && change.old.is_none();
        self.images_truncated |= kept_seqs.end - kept_seqs.start < change.times
            || old.iter().chain(&new).any(|cell| cell.kind == CUT);

        let images = change.old.as_ref().map_or(0, |_| Image::Old as u8)
            | change.new.as_ref().map_or(0, |_| Image::New as u8);
        let body = pack_images(&old, &new, &changed);
        self.kept.extend(kept_seqs.map(|seq| pack_change(&self.table, seq, letter, images, &body)));
    }
}

fn layout_id(table: &Table, layouts: &mut Vec<Table>) -> u64 {
    let position = layouts.iter().position(|known| known == table).unwrap_or_else(|| {
        layouts.push(table.clone());
        layouts.len() - 1
    });
    position as u64
}

fn pack_change(table: &Table, seq: u64, letter: u8, images: u8, body: &[u8]) -> Vec<u8> {
    let size = ((HEADER_BYTES + body.len()) as u32).to_le_bytes();
    let cells_per_image = (table.columns.len() as u32).to_le_bytes();
    [&size[..], &cells_per_image, &seq.to_le_bytes(), &[letter, images], body].concat()
}

/// A row as `packed-lookup` gives it.
pub(super) fn pack_insert(row: &TypedRow, table: &Table, boundary: &Boundary) -> Vec<u8> {
    let body = pack_images(&[], &cells(row, table, boundary), &[]);
    pack_change(table, 0, b'I', Image::New as u8, &body)
}

fn cells(row: &TypedRow, table: &Table, boundary: &Boundary) -> Vec<Cell> {
    let mut cells: Vec<_> = table.columns.iter().map(|_| Cell::default()).collect();
    for (column, value) in row {
        let position = table.position(column).unwrap_or_else(|cause| panic!("{cause}"));
        let sensitive = boundary.sensitive.contains(&format!("{}.{column}", table.root()));
        cells[position] = if sensitive { Cell::new(value).digested() } else { Cell::new(value) };
    }
    cells
}

fn pack_images(old: &[Cell], new: &[Cell], changed: &[bool]) -> Vec<u8> {
    let mut packed = Vec::with_capacity((old.len() + new.len()) * CELL_BYTES);
    let mut data = Vec::new();
    for (index, cell) in old.iter().chain(new).enumerate() {
        data.extend(&cell.bytes);
        let changed = index.checked_sub(old.len()).and_then(|column| changed.get(column));
        let flag = if changed == Some(&true) { CHANGED } else { 0 };
        packed.extend((cell.kind | flag | (data.len() as u32) << END_SHIFT).to_le_bytes());
    }
    packed.append(&mut data);
    packed
}

fn images_of<'a>(typed: &'a TransactionBuilder, table: &str) -> impl Iterator<Item = &'a TypedRow> {
    let changes = typed.changes.iter().filter(move |change| change.table == table);
    changes.flat_map(|change| change.old.iter().chain(&change.new))
}

pub(super) fn infer_table<'a>(name: &str, rows: impl Iterator<Item = &'a TypedRow>) -> Table {
    let mut values: Vec<_> = rows.flatten().collect();
    // A column's first value that is not NULL decides its type.
    values.sort_by_key(|(column, value)| (*column, value.is_null()));
    values.dedup_by_key(|(column, _)| *column);
    let column = |&(name, value): &(&String, _)| Column {
        name: name.to_string(),
        type_name: inferred_type(value).into(),
    };
    let key = values.iter().map(|(column, _)| (*column).clone()).filter(|column| column == "id");
    Table {
        name: name.to_owned(),
        root: None,
        key: key.collect(),
        columns: values.iter().map(column).collect(),
    }
}
