//! The stored form of the alerts that wait for a sink: their records' numbers.

use serde::{Deserialize, Serialize};

use crate::evidence::attribution::Action;
use crate::store::backend::{Change, Space};
use crate::store::block::{compress, decompress};
use crate::store::error::Result;
use crate::store::values;

const MAX_ALERTS: usize = 500;

/// In postcard's encoding, under its sink and its last number.
#[derive(Serialize, Deserialize)]
pub struct AlertBatch {
    /// Rising.
    pub numbers: Vec<u64>,
    /// Compressed JSON of those whose records were pruned first. Empty if none was.
    copies: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct AlertCopy {
    pub n: u64,
    pub line: String,
    pub action: Option<Action>,
}

/// How a sink is getting on: the JSON under its name.
#[derive(Default, Serialize, Deserialize)]
pub struct Deliveries {
    /// The last record that it took.
    pub through: u64,
    /// Since then.
    pub failures: u64,
    pub last_error: Option<String>,
    /// The sink's own note of the alerts up to `through` that it has folded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub groups: Option<String>,
}

impl AlertBatch {
    pub fn of(numbers: Vec<u64>) -> Self {
        Self { numbers, copies: Vec::new() }
    }

    pub fn key(sink: &str, last_n: u64) -> Vec<u8> {
        values::owned_by(sink, &values::number(last_n))
    }

    pub fn puts(sink: &str, numbers: &[u64]) -> impl Iterator<Item = Change> {
        numbers.chunks(MAX_ALERTS).map(move |numbers| Self::of(numbers.into()).put(sink))
    }

    pub fn put(&self, sink: &str) -> Change {
        let last_n = self.numbers.last().copied().unwrap_or_default();
        values::put(Space::Outbox, Self::key(sink, last_n), self.encode())
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("a Vec takes every write")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        postcard::from_bytes(bytes).map_err(|_| values::unreadable(Space::Outbox))
    }

    /// In the order of their numbers.
    pub fn copies(&self) -> Result<Vec<AlertCopy>> {
        if self.copies.is_empty() {
            return Ok(Vec::new());
        }
        let json = decompress(&self.copies).ok_or_else(|| values::unreadable(Space::Outbox))?;
        values::from_json(Space::Outbox, &json)
    }

    pub fn set_copies(&mut self, copies: &[AlertCopy]) {
        self.copies = compress(&values::to_json(&copies));
    }
}
