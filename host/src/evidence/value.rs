//! One column of a row image.

use std::borrow::Cow;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value<'a> {
    /// Not part of this image, as the other columns of a key-only one.
    Absent,
    Text(Cow<'a, str>),
    Null,
    /// An unchanged TOAST value that Postgres did not send.
    NotSent,
    /// The digest that stands for a sensitive value.
    Sensitive(Cow<'a, str>),
    /// Bytes that are not text in the database's encoding.
    Raw(Cow<'a, [u8]>),
    /// What is kept of an oversized value.
    Cut {
        bytes: u64,
        sha256: [u8; 32],
    },
}

impl Value<'_> {
    /// Whether an update that went from `old` to this value is known to have changed the column.
    pub fn differs_from(&self, old: &Value<'_>) -> bool {
        let unknown = |value: &Value<'_>| matches!(value, Value::Absent | Value::NotSent);
        !unknown(self) && !unknown(old) && self != old
    }
}
