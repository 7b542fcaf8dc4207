//! The values of a test's rows.

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::packed::{CUT, NOT_SENT, NULL, SENSITIVE, TEXT};

/// Marks the special values, which would otherwise pass for the content of a JSON column.
const KIND_KEY: &str = "$pgwitness_kind";

/// For a row of a test: an unchanged TOAST value that Postgres did not send.
pub fn not_sent() -> Json {
    json!({ KIND_KEY: NOT_SENT })
}

/// For a row of a test: a value that arrives as the digest of `text`.
pub fn sensitive(text: &str) -> Json {
    json!({ KIND_KEY: SENSITIVE, "text": text })
}

/// For a row of a test: `text`, as if it were too large to keep.
pub fn cut(text: &str) -> Json {
    json!({ KIND_KEY: CUT, "text": text })
}

/// A value as `packed-changes` holds it. The default is an absent one.
#[derive(Default, PartialEq)]
pub(super) struct Cell {
    pub(super) kind: u32,
    pub(super) bytes: Vec<u8>,
}

impl Cell {
    pub(super) fn new(value: &Json) -> Self {
        let special_text = value["text"].as_str().unwrap_or_default();
        let (kind, bytes) = match (value, value[KIND_KEY].as_u64().map(|kind| kind as u32)) {
            (_, Some(NOT_SENT)) => (NOT_SENT, Vec::new()),
            (_, Some(SENSITIVE)) => return Self::new(&special_text.into()).digested(),
            (_, Some(CUT)) => {
                let length = (special_text.len() as u64).to_le_bytes();
                (CUT, [&length[..], &Sha256::digest(special_text)[..]].concat())
            }
            (Json::Null, _) => (NULL, Vec::new()),
            (Json::Bool(flag), _) => (TEXT, if *flag { "t" } else { "f" }.into()),
            (Json::String(text), _) => (TEXT, text.clone().into()),
            (other, _) => (TEXT, other.to_string().into()),
        };
        Self { kind, bytes }
    }

    pub(super) fn digested(self) -> Self {
        if self.kind != TEXT {
            return self;
        }
        let hex: String =
            Sha256::digest(&self.bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        Self { kind: SENSITIVE, bytes: format!("sha256:{hex}").into() }
    }
}

/// The type of a column that the boundary does not describe.
pub(super) fn inferred_type(value: &Json) -> &'static str {
    match value {
        Json::Bool(_) => "bool",
        Json::Number(number) if number.is_i64() => "int8",
        Json::Number(_) => "numeric",
        Json::Array(_) | Json::Object(_) if value.get(KIND_KEY).is_none() => "jsonb",
        _ => "text",
    }
}
