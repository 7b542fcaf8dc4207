//! Converts text from the database's encoding.
//!
//! The host asks for the server's own encoding and converts here, because one byte that the
//! server cannot convert would otherwise stop the stream for good.

use std::borrow::Cow;

use encoding_rs::Encoding;

#[derive(Debug, Clone, Copy)]
pub enum Charset {
    Utf8,
    /// An ISO 8859 part, where bytes 0x80 to 0x9F are control codes.
    Iso(&'static Encoding),
    /// Here a control code from that range means a byte that the encoding does not define.
    Other(&'static Encoding),
    /// An encoding with no converter: only its ASCII is text.
    AsciiOnly,
}

impl Charset {
    /// From the server's name for its encoding.
    pub fn named(name: &str) -> Self {
        let label = match name {
            // SQL_ASCII declares nothing, and is most often UTF-8 in fact.
            "UTF8" | "SQL_ASCII" => return Self::Utf8,
            "LATIN7" => "iso-8859-13".into(),
            "LATIN8" => "iso-8859-14".into(),
            "LATIN9" => "iso-8859-15".into(),
            "LATIN10" => "iso-8859-16".into(),
            "KOI8R" => "koi8-r".into(),
            "KOI8U" => "koi8-u".into(),
            "WIN866" => "ibm866".into(),
            "EUC_CN" => "gb2312".into(),
            other => other.replace('_', "-").replace("WIN", "windows-"),
        };
        match Encoding::for_label(label.as_bytes()) {
            Some(encoding) if name.starts_with("LATIN") || name.starts_with("ISO") => {
                Self::Iso(encoding)
            }
            Some(encoding) => Self::Other(encoding),
            None => Self::AsciiOnly,
        }
    }

    /// `None` when the bytes are not text in this encoding.
    #[inline]
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        if matches!(self, Self::Utf8) || bytes.is_ascii() {
            return simdutf8::basic::from_utf8(bytes).ok().map(Cow::Borrowed);
        }
        match self {
            Self::Iso(encoding) => {
                // The web's "ISO 8859-1" and "-9" put Windows letters at the control codes.
                let text = encoding.decode_without_bom_handling_and_without_replacement(bytes)?;
                let exact =
                    |(c, &byte)| if (0x80..0xa0).contains(&byte) { byte as char } else { c };
                Some(text.chars().zip(bytes).map(exact).collect())
            }
            Self::Other(encoding) => encoding
                .decode_without_bom_handling_and_without_replacement(bytes)
                .filter(|text| !text.contains(|c| ('\u{80}'..'\u{a0}').contains(&c))),
            Self::Utf8 | Self::AsciiOnly => None,
        }
    }

    /// For names and other text that must be text.
    pub fn decode_lossy(self, bytes: &[u8]) -> Cow<'_, str> {
        self.decode(bytes).unwrap_or_else(|| bytes.escape_ascii().to_string().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encodings_convert_as_postgres_converts_them() {
        for (name, bytes, text) in [
            ("LATIN1", &b"caf\xe9 \x80"[..], Some("café \u{80}")),
            ("LATIN9", b"\xa4", Some("€")),
            ("ISO_8859_5", b"\xb6", Some("Ж")),
            ("WIN1252", b"\x80", Some("€")),
            ("WIN1252", b"\x81", None),
            ("EUC_JP", b"\xc6\xfc", Some("日")),
            ("SQL_ASCII", b"\xff", None),
            ("EUC_TW", b"plain", Some("plain")),
            ("EUC_TW", b"\xc4\xa1", None),
        ] {
            assert_eq!(Charset::named(name).decode(bytes).as_deref(), text, "{name}");
        }
    }
}
