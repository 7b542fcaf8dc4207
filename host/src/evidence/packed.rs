//! Kept changes in the one form that the host holds them in and hands to plugins.
//!
//! The layout is public: `packed-changes` in the WIT defines it.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use super::op::Op;
use super::value::{Cell, Images, Value};

/// A larger value is kept as its length and hash.
pub const MAX_VALUE_BYTES: usize = 1 << 20;

/// The images in a transaction's record, column names included; and the most for one change.
pub const MAX_IMAGE_BYTES: usize = 16 << 20;

const HEADER_BYTES: usize = 18;
const CELL_BYTES: usize = 4;
const KIND_MASK: u32 = 0b111;
const CHANGED_BIT: u32 = 1 << 3;
const END_SHIFT: u32 = 4;

const ABSENT: u32 = 0;
const TEXT: u32 = 1;
const NULL: u32 = 2;
const NOT_SENT: u32 = 3;
const SENSITIVE: u32 = 4;
const RAW: u32 = 5;
const CUT: u32 = 6;

/// What became of a change that was offered to [`append`].
pub enum Appended {
    Whole,
    WithCutValues,
    NoRoom,
}

/// Appends a change, unless that would take more than `room` bytes, which is under 256 MiB.
pub fn append(out: &mut Vec<u8>, op: Op, seq: u64, images: Images<'_>, room: usize) -> Appended {
    let start = out.len();
    let width = images.old.or(images.new).map_or(0, <[_]>::len);
    let present = u8::from(images.old.is_some()) | u8::from(images.new.is_some()) << 1;
    out.reserve(usual_size(images).min(room));
    out.extend_from_slice(&[0; 4]);
    out.extend_from_slice(&(width as u32).to_le_bytes());
    out.extend_from_slice(&seq.to_le_bytes());
    out.extend_from_slice(&[op.into_str().as_bytes()[0], present]);
    let mut cell = out.len();
    let data = cell + present.count_ones() as usize * width * CELL_BYTES;
    out.resize(data, 0);

    let mut outcome = Appended::Whole;
    for (values, before) in [(images.old, None), (images.new, images.old)] {
        for (position, value) in values.unwrap_or_default().iter().enumerate() {
            let kind = append_value(out, value);
            if out.len() - start > room {
                break;
            }
            if kind == CUT {
                outcome = Appended::WithCutValues;
            }
            let changed = before.is_some_and(|old| value.differs_from(&old[position]));
            let end = (out.len() - data) as u32;
            let word = kind | if changed { CHANGED_BIT } else { 0 } | end << END_SHIFT;
            out[cell..cell + CELL_BYTES].copy_from_slice(&word.to_le_bytes());
            cell += CELL_BYTES;
        }
    }
    let size = out.len() - start;
    if size > room {
        out.truncate(start);
        return Appended::NoRoom;
    }
    out[start..start + 4].copy_from_slice(&(size as u32).to_le_bytes());
    outcome
}

/// Exact where every value is short text or null.
fn usual_size(images: Images<'_>) -> usize {
    let size = |value: &Value<'_>| match value {
        Value::Text(text) => CELL_BYTES + text.len().min(MAX_VALUE_BYTES),
        _ => CELL_BYTES,
    };
    let image_size = |image: Option<&[Value<'_>]>| image.unwrap_or_default().iter().map(size).sum();
    let [old, new]: [usize; 2] = [images.old, images.new].map(image_size);
    HEADER_BYTES + old + new
}

#[inline]
fn append_value(out: &mut Vec<u8>, value: &Value<'_>) -> u32 {
    let (kind, bytes) = match value {
        Value::Absent => return ABSENT,
        Value::Null => return NULL,
        Value::NotSent => return NOT_SENT,
        Value::Text(text) => (TEXT, text.as_bytes()),
        Value::Sensitive(digest) => (SENSITIVE, digest.as_bytes()),
        Value::Raw(bytes) => (RAW, &bytes[..]),
        Value::Cut { bytes, sha256 } => return append_cut(out, *bytes, sha256),
    };
    if bytes.len() > MAX_VALUE_BYTES {
        return append_cut(out, bytes.len() as u64, &Sha256::digest(bytes).into());
    }
    out.extend_from_slice(bytes);
    kind
}

#[cold]
fn append_cut(out: &mut Vec<u8>, bytes: u64, sha256: &[u8; 32]) -> u32 {
    out.extend_from_slice(&bytes.to_le_bytes());
    out.extend_from_slice(sha256);
    CUT
}

/// Where a kept change lies in the packed buffer, and which activity it belongs to.
#[derive(Debug, Clone, Copy)]
pub(super) struct KeptAt {
    pub activity: u32,
    pub offset: u32,
}

/// A view of one change that [`append`] wrote.
#[derive(Clone, Copy)]
pub struct PackedChange<'a> {
    bytes: &'a [u8],
    width: usize,
}

/// A view of one of a change's images.
#[derive(Clone, Copy)]
pub struct PackedImage<'a> {
    cells: &'a [[u8; CELL_BYTES]],
    /// Where its first value starts in `data`.
    start: u32,
    data: &'a [u8],
}

fn array_at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    bytes[offset..offset + N].try_into().expect("the slice has N bytes")
}

impl<'a> PackedChange<'a> {
    pub fn first_in(bytes: &'a [u8]) -> Self {
        let word = |offset| u32::from_le_bytes(array_at(bytes, offset)) as usize;
        Self { bytes: &bytes[..word(0)], width: word(4) }
    }

    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    pub fn seq(self) -> u64 {
        u64::from_le_bytes(array_at(self.bytes, 8))
    }

    pub fn op(self) -> Op {
        match self.bytes[16] {
            b'I' => Op::Insert,
            b'U' => Op::Update,
            b'D' => Op::Delete,
            _ => Op::Truncate,
        }
    }

    /// How many cells each image has. Later columns are absent.
    pub fn width(self) -> usize {
        self.width
    }

    pub fn old_image(self) -> Option<PackedImage<'a>> {
        (self.present() & 1 != 0).then(|| self.image_from(0))
    }

    pub fn new_image(self) -> Option<PackedImage<'a>> {
        let first_cell = usize::from(self.present() & 1) * self.width;
        (self.present() & 2 != 0).then(|| self.image_from(first_cell))
    }

    /// The positions of the columns that an update changed.
    pub fn changed(self) -> impl Iterator<Item = usize> {
        let cells = self.new_image().map_or(&[][..], |new| new.cells).iter().enumerate();
        cells.filter(|(_, cell)| u32::from_le_bytes(**cell) & CHANGED_BIT != 0).map(|(i, _)| i)
    }

    pub fn has_cut_values(self) -> bool {
        let images = [self.old_image(), self.new_image()].into_iter().flatten();
        images.flat_map(|it| it.cells).any(|cell| u32::from_le_bytes(*cell) & KIND_MASK == CUT)
    }

    fn present(self) -> u8 {
        self.bytes[17]
    }

    fn image_from(self, first_cell: usize) -> PackedImage<'a> {
        let count = self.present().count_ones() as usize * self.width;
        let (cells, data) = self.bytes[HEADER_BYTES..].split_at(count * CELL_BYTES);
        let (before, cells) = cells.as_chunks().0.split_at(first_cell);
        let start = before.last().map_or(0, |cell| u32::from_le_bytes(*cell) >> END_SHIFT);
        PackedImage { cells: &cells[..self.width], start, data }
    }
}

impl<'a> PackedImage<'a> {
    #[inline]
    fn word(self, position: usize) -> u32 {
        self.cells.get(position).map_or(ABSENT, |cell| u32::from_le_bytes(*cell))
    }

    pub fn is_changed(self, position: usize) -> bool {
        self.word(position) & CHANGED_BIT != 0
    }

    /// Whether this new image has the very value that the old one has, without comparing them.
    #[inline]
    pub fn repeats(self, old: Self, position: usize) -> bool {
        self.word(position) & (KIND_MASK | CHANGED_BIT) == old.word(position) & KIND_MASK
    }

    #[inline(always)]
    pub fn cell(self, position: usize) -> Cell<'a> {
        let word = self.word(position);
        let bytes = || {
            let start =
                if position == 0 { self.start } else { self.word(position - 1) >> END_SHIFT };
            &self.data[start as usize..(word >> END_SHIFT) as usize]
        };
        match word & KIND_MASK {
            TEXT => Cell::Text(bytes()),
            NULL => Cell::Null,
            NOT_SENT => Cell::NotSent,
            SENSITIVE => Cell::Sensitive(bytes()),
            RAW => Cell::Raw(bytes()),
            CUT => Cell::Cut {
                bytes: u64::from_le_bytes(array_at(bytes(), 0)),
                sha256: bytes().last_chunk().expect("it was packed with its hash"),
            },
            _ => Cell::Absent,
        }
    }

    pub fn get(self, position: usize) -> Value<'a> {
        let text = |bytes| Cow::Borrowed(str::from_utf8(bytes).expect("it was packed from a str"));
        match self.cell(position) {
            Cell::Absent => Value::Absent,
            Cell::Text(bytes) => Value::Text(text(bytes)),
            Cell::Null => Value::Null,
            Cell::NotSent => Value::NotSent,
            Cell::Sensitive(bytes) => Value::Sensitive(text(bytes)),
            Cell::Raw(bytes) => Value::Raw(Cow::Borrowed(bytes)),
            Cell::Cut { bytes, sha256 } => Value::Cut { bytes, sha256: *sha256 },
        }
    }
}
