//! RFC 8785 (canonical JSON), written without building a JSON value first.

use std::cmp::Ordering;

use sha2::{Digest, Sha256};

use super::Value;
use super::table::Table;
use super::transaction::Op;

/// Where canonical text goes.
pub trait Sink {
    fn put(&mut self, bytes: &[u8]);
}

impl Sink for Vec<u8> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// The canonical form of something small and rare enough not to need a writer of its own.
pub fn of(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json_canonicalizer::to_vec(value).expect("records hold only strings and integers")
}

/// RFC 8785 sorts keys by UTF-16 code unit, which is not Rust's order past U+FFFF.
pub fn key_order(a: &str, b: &str) -> Ordering {
    if a.is_ascii() || b.is_ascii() { a.cmp(b) } else { a.encode_utf16().cmp(b.encode_utf16()) }
}

pub fn integer(out: &mut impl Sink, number: u64) {
    out.put(itoa::Buffer::new().format(number).as_bytes());
}

pub fn hex(out: &mut impl Sink, bytes: &[u8]) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    for chunk in bytes.chunks(32) {
        let mut digits = [0; 64];
        for (pair, byte) in digits.chunks_exact_mut(2).zip(chunk) {
            pair[0] = DIGITS[usize::from(byte >> 4)];
            pair[1] = DIGITS[usize::from(byte & 15)];
        }
        out.put(&digits[..chunk.len() * 2]);
    }
}

pub fn string(out: &mut impl Sink, text: &str) {
    out.put(b"\"");
    escaped(out, text);
    out.put(b"\"");
}

fn escaped(out: &mut impl Sink, text: &str) {
    let mut rest = text.as_bytes();
    loop {
        let (plain, special) = rest.split_at(plain_prefix(rest));
        out.put(plain);
        let Some((&byte, after)) = special.split_first() else { return };
        match byte {
            b'"' | b'\\' => out.put(&[b'\\', byte]),
            0x08 => out.put(b"\\b"),
            b'\t' => out.put(b"\\t"),
            b'\n' => out.put(b"\\n"),
            0x0c => out.put(b"\\f"),
            b'\r' => out.put(b"\\r"),
            _ => {
                out.put(b"\\u00");
                hex(out, &[byte]);
            }
        }
        rest = after;
    }
}

/// How many leading bytes need no escape. The branch-free fold compiles to vector instructions.
#[inline]
pub fn plain_prefix(bytes: &[u8]) -> usize {
    const LANES: usize = 16;
    let special = |byte: u8| (byte < 0x20) | (byte == b'"') | (byte == b'\\');
    let plain = |chunk: &&[u8; LANES]| !chunk.iter().fold(false, |any, &byte| any | special(byte));
    let skipped = bytes.as_chunks::<LANES>().0.iter().take_while(plain).count() * LANES;
    skipped + bytes[skipped..].iter().take_while(|&&byte| !special(byte)).count()
}

/// Writes each item, with commas between.
pub fn separated<S: Sink, T>(
    out: &mut S,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut S, T),
) {
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.put(b",");
        }
        write(out, item);
    }
}

/// Writes an object of `cells`, which are column positions in key order and their values.
pub fn image<'v, V: std::borrow::Borrow<Value<'v>>>(
    out: &mut impl Sink,
    table: &Table,
    cells: impl Iterator<Item = (usize, V)>,
) {
    out.put(b"{");
    let present = cells.filter(|(_, value)| !matches!(value.borrow(), Value::Absent));
    separated(out, present, |out, (position, value)| {
        out.put(&table.column_json[position]);
        match value.borrow() {
            Value::Text(text) => {
                out.put(br#":{"t":""#);
                escaped(out, text);
                out.put(br#""}"#);
            }
            Value::Null | Value::Absent => out.put(br#":{"n":true}"#),
            Value::NotSent => out.put(br#":{"u":true}"#),
            Value::Sensitive(digest) => {
                out.put(br#":{"d":"#);
                string(out, digest);
                out.put(b"}");
            }
            Value::Raw(bytes) => {
                out.put(br#":{"x":""#);
                hex(out, bytes);
                out.put(br#""}"#);
            }
            Value::Cut { bytes, sha256 } => {
                out.put(br#":{"c":{"bytes":"#);
                integer(out, *bytes);
                out.put(br#","sha256":""#);
                hex(out, sha256);
                out.put(br#""}}"#);
            }
        }
    });
    out.put(b"}");
}

/// The last three fields of a change, which the digest and the record share.
pub fn change_tail(out: &mut impl Sink, table: &Table, op: Op, seq: u64) {
    out.put(br#""op":""#);
    out.put(op.as_str().as_bytes());
    out.put(br#"","seq":"#);
    integer(out, seq);
    out.put(br#","table":"#);
    out.put(&table.name_json);
    out.put(b"}");
}

/// The running `changes_digest`. Small pieces are gathered first: SHA-256 is fast only in bulk.
#[derive(Default)]
pub struct ChangesDigest {
    gathered: Vec<u8>,
    hasher: Sha256,
}

impl Sink for ChangesDigest {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        const GATHER_BYTES: usize = 16 << 10;
        if self.gathered.len() + bytes.len() <= GATHER_BYTES {
            self.gathered.extend_from_slice(bytes);
        } else {
            self.spill(bytes);
        }
    }
}

impl ChangesDigest {
    #[cold]
    fn spill(&mut self, bytes: &[u8]) {
        self.hasher.update(&self.gathered);
        self.hasher.update(bytes);
        self.gathered.clear();
    }

    /// Adds one change. Images are in the order of the table's columns.
    pub fn add(&mut self, table: &Table, op: Op, seq: u64, images: Images<'_>) {
        self.put(b"{");
        for (field, values) in [(br#""new":"#, images.new), (br#""old":"#, images.old)] {
            if let Some(values) = values {
                self.put(field);
                image(self, table, table.sorted.iter().map(|&i| (i, &values[i])));
                self.put(b",");
            }
        }
        change_tail(self, table, op, seq);
        self.put(b"\n");
    }

    /// Returns the digest, and starts afresh.
    pub fn finish(&mut self) -> [u8; 32] {
        self.spill(&[]);
        self.hasher.finalize_reset().into()
    }
}

/// The images of one change, each with a value for every column of its table.
#[derive(Default, Clone, Copy)]
pub struct Images<'a> {
    pub old: Option<&'a [Value<'a>]>,
    pub new: Option<&'a [Value<'a>]>,
}
