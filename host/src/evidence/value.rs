//! One column of a row image.

use std::borrow::Cow;

/// A mirror's file holds these, so new kinds go last.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Value<'a> {
    /// Not part of this image, as the other columns of a key-only one.
    Absent,
    Text(#[serde(borrow)] Cow<'a, str>),
    Null,
    /// An unchanged TOAST value that Postgres did not send.
    NotSent,
    /// The digest that stands for a sensitive value.
    Sensitive(#[serde(borrow)] Cow<'a, str>),
    /// Bytes that are not text in the database's encoding.
    Raw(Cow<'a, [u8]>),
    /// What is kept of an oversized value.
    Cut {
        bytes: u64,
        sha256: [u8; 32],
    },
}

/// A value as bytes, for code that only copies it. The two kinds of text are UTF-8.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cell<'a> {
    Absent,
    Text(&'a [u8]),
    Null,
    NotSent,
    Sensitive(&'a [u8]),
    Raw(&'a [u8]),
    Cut { bytes: u64, sha256: &'a [u8; 32] },
}

/// The images of one change, each with a value for every column of its table.
#[derive(Default, Clone, Copy)]
pub struct Images<'a> {
    pub old: Option<&'a [Value<'a>]>,
    pub new: Option<&'a [Value<'a>]>,
}

impl Value<'_> {
    #[inline]
    pub fn as_cell(&self) -> Cell<'_> {
        match self {
            Self::Absent => Cell::Absent,
            Self::Text(text) => Cell::Text(text.as_bytes()),
            Self::Null => Cell::Null,
            Self::NotSent => Cell::NotSent,
            Self::Sensitive(digest) => Cell::Sensitive(digest.as_bytes()),
            Self::Raw(bytes) => Cell::Raw(bytes),
            Self::Cut { bytes, sha256 } => Cell::Cut { bytes: *bytes, sha256 },
        }
    }

    /// Whether an update that went from `old` to this value is known to have changed the column.
    pub fn differs_from(&self, old: &Value<'_>) -> bool {
        let unknown = |value: &Value<'_>| matches!(value, Value::Absent | Value::NotSent);
        !unknown(self) && !unknown(old) && self != old
    }
}
