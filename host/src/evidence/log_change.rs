//! What an event says when a signed log begins, or its key changes.

use serde::{Deserialize, Serialize};

use super::Time;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LogChange {
    pub origin: String,
    /// The verifier key from here on.
    pub key: String,
    /// The last checkpoint that the store held.
    pub previous: Option<String>,
    /// The records that are signed only now.
    pub adopted: Option<Adoption>,
}

/// Some of the records past `after`, up to `through`, were signed not as they were stored, but as
/// they were found, `at` this time at the latest.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Adoption {
    pub after: u64,
    pub through: u64,
    pub at: Time,
    /// The records up to this one were gone by then, by a prune that the signer did not see.
    pub pruned_through: u64,
}

impl Adoption {
    /// Whether it may take in one of a receipt's records, or what later settled its transaction.
    pub fn bears_on(&self, transaction: u64, records: &[u64]) -> bool {
        transaction <= self.through || records.iter().any(|n| self.after < *n && *n <= self.through)
    }
}
