//! The canonical text of one change. Its images read the same in a record and in the digest, so
//! they are written once, and a column that an update left alone is copied from the new image.

use std::ops::Range;

use smallvec::SmallVec;

use super::canonical::{self, Output, separated};
use super::change::Change;
use super::op::Op;
use super::packed::PackedImage;
use super::table::Table;
use super::value::Cell;

/// The parts of a change's text that the digest takes, in its order: `new`, then `old` to the end.
pub type Digested = [Range<usize>; 2];

#[derive(Default)]
pub struct ChangeWriter {
    /// Where each cell of the new image starts in the output, and where the last ends.
    starts: SmallVec<[usize; 32]>,
}

impl ChangeWriter {
    /// Appends the change as a record has it.
    pub fn write(&mut self, out: &mut Vec<u8>, change: Change<'_>) -> Digested {
        let Change { table, packed, .. } = change;
        out.put(b"{");
        if packed.op() == Op::Update {
            out.put(br#""changed":["#);
            separated(out, packed.changed(), |out, position| out.put(&table.column_json[position]));
            out.put(b"],");
        }
        if let Some(image) = change.key_image().filter(|_| !table.sorted_key.is_empty()) {
            key(out, br#""key":"#, table, image);
        }
        let new_start = out.len();
        if let Some(new) = packed.new_image() {
            self.new_image(out, table, new);
        }
        let new_end = out.len();
        if let Some(image) = change.new_key_image() {
            key(out, br#""new_key":"#, table, image);
        }
        let old_start = out.len();
        if let Some(old) = packed.old_image() {
            self.old_image(out, table, old, packed.new_image());
        }
        tail(out, table, packed.op(), packed.seq());
        [new_start..new_end, old_start..out.len()]
    }

    fn new_image(&mut self, out: &mut Vec<u8>, table: &Table, new: PackedImage<'_>) {
        self.starts.clear();
        object(out, br#""new":"#, |out| {
            for &position in &table.sorted {
                self.starts.push(out.len());
                cell(out, table, position, new.cell(position));
            }
            self.starts.push(out.len());
        });
    }

    fn old_image(
        &self,
        out: &mut Vec<u8>,
        table: &Table,
        old: PackedImage<'_>,
        new: Option<PackedImage<'_>>,
    ) {
        let copy_from_new = |out: &mut Vec<u8>, cells: Range<usize>| {
            if !cells.is_empty() && self.starts[cells.start] < self.starts[cells.end] {
                // The first byte is a comma, unless it has become the new image's brace.
                out.push(b',');
                out.extend_from_within(self.starts[cells.start] + 1..self.starts[cells.end]);
            }
        };
        object(out, br#""old":"#, |out| {
            let mut unwritten = 0;
            for (index, &position) in table.sorted.iter().enumerate() {
                if !new.is_some_and(|new| new.repeats(old, position)) {
                    copy_from_new(out, unwritten..index);
                    cell(out, table, position, old.cell(position));
                    unwritten = index + 1;
                }
            }
            copy_from_new(out, unwritten..table.sorted.len());
        });
    }
}

/// Writes one image by itself.
pub fn image(out: &mut Vec<u8>, table: &Table, image: PackedImage<'_>) {
    object(out, b"", |out| {
        for &position in &table.sorted {
            cell(out, table, position, image.cell(position));
        }
    });
    out.pop();
}

fn key(out: &mut Vec<u8>, field: &[u8], table: &Table, image: PackedImage<'_>) {
    object(out, field, |out| {
        for &position in &table.sorted_key {
            cell(out, table, position, image.cell(position));
        }
    });
}

/// Writes a field whose entries each start with a comma, and a comma after it.
fn object(out: &mut Vec<u8>, field: &[u8], entries: impl FnOnce(&mut Vec<u8>)) {
    out.put(field);
    let start = out.len();
    entries(out);
    match out.get_mut(start) {
        Some(comma) => *comma = b'{',
        None => out.push(b'{'),
    }
    out.put(b"},");
}

/// Writes a comma and one entry of an image, or nothing for an absent column.
#[inline(always)]
fn cell(out: &mut Vec<u8>, table: &Table, position: usize, value: Cell<'_>) {
    match value {
        Cell::Absent => {}
        Cell::Text(text) => {
            out.put(&table.before_text[position]);
            canonical::escaped(out, text);
            out.put(br#""}"#);
        }
        _ => {
            out.put(b",");
            entry(out, table, position, value);
        }
    }
}

/// Writes a column's name and its tagged value.
#[inline]
pub fn entry(out: &mut impl Output, table: &Table, position: usize, value: Cell<'_>) {
    out.put(&table.column_json[position]);
    match value {
        Cell::Text(text) => {
            out.put(br#":{"t":""#);
            canonical::escaped(out, text);
            out.put(br#""}"#);
        }
        Cell::Null | Cell::Absent => out.put(br#":{"n":true}"#),
        Cell::NotSent => out.put(br#":{"u":true}"#),
        Cell::Sensitive(digest) => {
            out.put(br#":{"d":""#);
            canonical::escaped(out, digest);
            out.put(br#""}"#);
        }
        Cell::Raw(bytes) => {
            out.put(br#":{"x":""#);
            canonical::hex(out, bytes);
            out.put(br#""}"#);
        }
        Cell::Cut { bytes, sha256 } => {
            out.put(br#":{"c":{"bytes":"#);
            canonical::integer(out, bytes);
            out.put(br#","sha256":""#);
            canonical::hex(out, sha256);
            out.put(br#""}}"#);
        }
    }
}

/// The last three fields of a change.
pub fn tail(out: &mut impl Output, table: &Table, op: Op, seq: u64) {
    out.put(br#""op":""#);
    out.put(op.into_str().as_bytes());
    out.put(br#"","seq":"#);
    canonical::integer(out, seq);
    out.put(br#","table":"#);
    out.put(&table.name_json);
    out.put(b"}");
}
