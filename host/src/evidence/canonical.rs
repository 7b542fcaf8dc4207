//! RFC 8785 (canonical JSON), written without building a JSON value first.

use std::cmp::Ordering;

const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

/// Where canonical text goes.
pub trait Output {
    fn put(&mut self, bytes: &[u8]);
}

impl Output for Vec<u8> {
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

pub fn integer(out: &mut impl Output, number: u64) {
    out.put(itoa::Buffer::new().format(number).as_bytes());
}

pub fn hex(out: &mut impl Output, bytes: &[u8]) {
    for chunk in bytes.chunks(32) {
        let mut digits = [0; 64];
        for (pair, byte) in digits.chunks_exact_mut(2).zip(chunk) {
            pair[0] = HEX_DIGITS[usize::from(byte >> 4)];
            pair[1] = HEX_DIGITS[usize::from(byte & 15)];
        }
        out.put(&digits[..chunk.len() * 2]);
    }
}

pub fn string(out: &mut impl Output, text: &str) {
    out.put(b"\"");
    escaped(out, text.as_bytes());
    out.put(b"\"");
}

/// The inside of a string, from UTF-8.
#[inline]
pub fn escaped(out: &mut impl Output, text: &[u8]) {
    let mut rest = text;
    loop {
        let (plain, special) = rest.split_at(plain_prefix(rest));
        out.put(plain);
        if special.is_empty() {
            return;
        }
        rest = escape_stretch(out, special);
    }
}

/// Where one byte needs an escape more tend to follow, as in JSON text, so a stretch from there
/// is looked up byte by byte, with no branch to mispredict. Returns what is left.
#[inline(never)]
fn escape_stretch<'a>(out: &mut impl Output, text: &'a [u8]) -> &'a [u8] {
    const STRETCH: usize = 64;
    let (stretch, rest) = text.split_at(text.len().min(STRETCH));
    let (mut written, mut end) = ([0; STRETCH * size_of::<Spelling>()], 0);
    for &byte in stretch {
        let spelling = &SPELLINGS[usize::from(byte)];
        written[end..end + spelling.len()].copy_from_slice(spelling);
        end += usize::from(spelling[7]);
    }
    out.put(&written[..end]);
    rest
}

/// How a byte is written in a string. The last byte is the length.
type Spelling = [u8; 8];

static SPELLINGS: [Spelling; 256] = {
    let mut all = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        all[byte] = spelling(byte as u8);
        byte += 1;
    }
    all
};

const fn spelling(byte: u8) -> Spelling {
    let letter = match byte {
        b'"' | b'\\' => byte,
        0x08 => b'b',
        b'\t' => b't',
        b'\n' => b'n',
        0x0c => b'f',
        b'\r' => b'r',
        ..0x20 => {
            let (high, low) = (HEX_DIGITS[byte as usize >> 4], HEX_DIGITS[byte as usize & 15]);
            return [b'\\', b'u', b'0', b'0', high, low, 0, 6];
        }
        _ => return [byte, 0, 0, 0, 0, 0, 0, 1],
    };
    [b'\\', letter, 0, 0, 0, 0, 0, 2]
}

/// How many leading bytes need no escape.
#[inline]
pub fn plain_prefix(bytes: &[u8]) -> usize {
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let marks = special_marks(u64::from_le_bytes(*word));
        if marks != 0 {
            return index * 8 + marks.trailing_zeros() as usize / 8;
        }
    }
    let is_plain = |byte: &&u8| !matches!(byte, ..0x20 | b'"' | b'\\');
    words.len() * 8 + tail.iter().take_while(is_plain).count()
}

/// Sets the top bit of the first byte that needs an escape, and of none before it.
#[inline]
fn special_marks(word: u64) -> u64 {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    let below = |word: u64, limit: u8| word.wrapping_sub(each(limit)) & !word;
    (below(word, 0x20) | below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1)) & each(0x80)
}

/// Writes each item, with commas between.
pub fn separated<S: Output, T>(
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_escaped_as_serde_does_wherever_it_stands() {
        for special in (0..=0x7f).map(char::from).chain(['é', '\u{2028}']) {
            for before in 0..20 {
                for after in [0, 1, 9] {
                    let text = format!("{}{special}{}", "!".repeat(before), "#".repeat(after));
                    let mut out = Vec::new();
                    string(&mut out, &text);
                    assert_eq!(out, serde_json::to_vec(&text).unwrap(), "{text:?}");
                }
            }
        }
    }

    #[test]
    fn long_text_is_escaped_as_serde_does_however_dense_its_escapes() {
        for piece in ["\0", "\"", "é\n", "{\"key\": \"a value that is not short\"}"] {
            for count in [63, 64, 65, 500] {
                let (text, mut out) = (piece.repeat(count), Vec::new());
                string(&mut out, &text);
                assert_eq!(out, serde_json::to_vec(&text).unwrap(), "{piece:?} {count} times");
            }
        }
    }
}
