//! Converts text from the database's encoding, by the server's own table of characters.
//!
//! The host asks for the server's encoding and converts here, because one byte that the server
//! cannot convert would otherwise stop the stream for good.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3DefaultBuilder;

const MAX_CHARACTER_BYTES: usize = 4;

#[derive(Debug, Clone)]
pub enum Charset {
    Utf8,
    /// The characters past ASCII, by their bytes.
    Other(Arc<HashMap<Vec<u8>, String, Xxh3DefaultBuilder>>),
}

impl Charset {
    pub fn of_characters(characters: impl IntoIterator<Item = (Vec<u8>, String)>) -> Self {
        Self::Other(Arc::new(characters.into_iter().collect()))
    }

    /// `None` when the bytes are not text in this encoding.
    #[inline]
    pub fn decode<'a>(&self, bytes: &'a [u8]) -> Option<Cow<'a, str>> {
        match self {
            Self::Other(characters) if !bytes.is_ascii() => {
                convert(characters, bytes).map(Cow::Owned)
            }
            _ => simdutf8::basic::from_utf8(bytes).ok().map(Cow::Borrowed),
        }
    }

    /// For names and other text that must be text.
    pub fn decode_lossy<'a>(&self, bytes: &'a [u8]) -> Cow<'a, str> {
        self.decode(bytes).unwrap_or_else(|| bytes.escape_ascii().to_string().into())
    }
}

fn convert(
    characters: &HashMap<Vec<u8>, String, Xxh3DefaultBuilder>,
    mut rest: &[u8],
) -> Option<String> {
    let mut text = String::with_capacity(rest.len() * 2);
    while let Some(&first) = rest.first() {
        if first.is_ascii() {
            text.push(first.into());
            rest = &rest[1..];
        } else {
            let lookup = |length| characters.get_key_value(rest.get(..length)?);
            let (code, character) = (1..=MAX_CHARACTER_BYTES).find_map(lookup)?;
            text += character;
            rest = &rest[code.len()..];
        }
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_are_text_only_if_every_character_is_known() {
        let known = [(&b"\xc6\xfc"[..], "日"), (b"\x8f\xab\xb1", "é")];
        let charset = Charset::of_characters(known.map(|(code, text)| (code.into(), text.into())));
        assert_eq!(charset.decode(b"a\xc6\xfc\x8f\xab\xb1z").as_deref(), Some("a日éz"));
        for bytes in [&b"\xc6"[..], b"\xc6\xfc\xc6\xfd", "é".as_bytes()] {
            assert_eq!(charset.decode(bytes), None);
        }
        assert_eq!(Charset::Utf8.decode_lossy(b"a\xff"), r"a\xff");
    }
}
