//! One change in the layout of `packed-changes`, which `wit/1.1.0/plugin.wit` describes.
//!
//! The bytes come from the host, so a malformed change is a bug there, and traps.

use crate::{Operation, Value};

pub(crate) const HEADER_BYTES: usize = 18;
const CELLS_PER_IMAGE_AT: usize = 4;
const SEQ_AT: usize = 8;
const OPERATION_AT: usize = 16;
const IMAGES_AT: usize = 17;

pub(crate) const CELL_BYTES: usize = 4;
const KIND_MASK: u32 = 0b111;
pub(crate) const CHANGED: u32 = 0b1000;
pub(crate) const END_SHIFT: u32 = 4;

pub(crate) const TEXT: u32 = 1;
pub(crate) const NULL: u32 = 2;
pub(crate) const NOT_SENT: u32 = 3;
pub(crate) const SENSITIVE: u32 = 4;
pub(crate) const RAW: u32 = 5;
pub(crate) const CUT: u32 = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Image {
    Old = 0b01,
    New = 0b10,
}

#[derive(Clone, Copy)]
pub(crate) struct Packed<'t>(&'t [u8]);

impl<'t> Packed<'t> {
    /// Takes the first change off a page.
    #[inline]
    pub(crate) fn split_off(page: &mut &'t [u8]) -> Self {
        let (change, rest) = page.split_at(u32::from_le_bytes(*array_at(page, 0)) as usize);
        *page = rest;
        Self(change)
    }

    #[inline]
    pub(crate) fn seq(self) -> u64 {
        u64::from_le_bytes(*array_at(self.0, SEQ_AT))
    }

    #[inline]
    pub(crate) fn operation(self) -> Operation {
        match self.0[OPERATION_AT] {
            b'I' => Operation::Insert,
            b'U' => Operation::Update,
            b'D' => Operation::Delete,
            _ => Operation::Truncate,
        }
    }

    #[inline]
    pub(crate) fn has(self, image: Image) -> bool {
        self.0[IMAGES_AT] & image as u8 != 0
    }

    #[inline]
    pub(crate) fn changed(self, column: usize) -> bool {
        self.cell_index(Image::New, column).is_some_and(|index| self.cell(index) & CHANGED != 0)
    }

    #[inline]
    pub(crate) fn value(self, image: Image, column: usize) -> Value<'t> {
        let Some(index) = self.cell_index(image, column) else { return Value::Absent };
        let cell = self.cell(index);
        let start = index.checked_sub(1).map_or(0, |previous| self.cell(previous) >> END_SHIFT);
        let images = usize::from(self.has(Image::Old)) + usize::from(self.has(Image::New));
        let data = &self.0[HEADER_BYTES + images * self.cells_per_image() * CELL_BYTES..];
        let bytes = || &data[start as usize..(cell >> END_SHIFT) as usize];
        let text = || std::str::from_utf8(bytes()).expect("the host sends text as UTF-8");
        match cell & KIND_MASK {
            TEXT => Value::Text(text()),
            NULL => Value::Null,
            NOT_SENT => Value::NotSent,
            SENSITIVE => Value::Sensitive(text()),
            RAW => Value::Raw(bytes()),
            CUT => Value::Cut {
                bytes: u64::from_le_bytes(*array_at(bytes(), 0)),
                sha256: array_at(bytes(), size_of::<u64>()),
            },
            _ => Value::Absent,
        }
    }

    /// As `value`, with the old row's value in place of one that Postgres did not send again.
    #[inline]
    pub(crate) fn filled_value(self, image: Image, column: usize) -> Value<'t> {
        match self.value(image, column) {
            Value::NotSent => match self.value(Image::Old, column) {
                Value::Absent => Value::NotSent,
                old => old,
            },
            value => value,
        }
    }

    #[inline]
    fn cells_per_image(self) -> usize {
        u32::from_le_bytes(*array_at(self.0, CELLS_PER_IMAGE_AT)) as usize
    }

    #[inline]
    fn cell_index(self, image: Image, column: usize) -> Option<usize> {
        let cells = self.cells_per_image();
        let before = if image == Image::New && self.has(Image::Old) { cells } else { 0 };
        (self.has(image) && column < cells).then_some(before + column)
    }

    #[inline]
    fn cell(self, index: usize) -> u32 {
        u32::from_le_bytes(*array_at(self.0, HEADER_BYTES + index * CELL_BYTES))
    }
}

/// Takes off what precedes each change in a page of `packed-page`.
#[inline]
pub(crate) fn split_off_table_index(page: &mut &[u8]) -> u32 {
    let index = u32::from_le_bytes(*array_at(page, 0));
    *page = &page[size_of::<u32>()..];
    index
}

#[inline]
fn array_at<const N: usize>(bytes: &[u8], offset: usize) -> &[u8; N] {
    bytes[offset..].first_chunk().expect("the host sends whole changes")
}
