//! What an operator has ordered, as events hold it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Time;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Silence {
    pub id: String,
    pub from: Time,
    pub until: Time,
    pub by: String,
    pub note: String,
    /// Each filter is empty for all.
    pub codes: Vec<String>,
    pub plugins: Vec<String>,
    pub sinks: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StateReset {
    pub plugin: String,
    pub by: String,
    pub entries: BTreeMap<String, Hex>,
}

/// Someone's word that findings and gaps have been dealt with.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Acknowledgement {
    pub by: String,
    pub note: String,
    /// The `n` of each.
    pub records: Vec<u64>,
    /// The ids of the closed gaps among them, each of which has two records. One that is open can
    /// still take in more, so its closing is to be handled anew.
    pub gaps: Vec<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Hex(pub Vec<u8>);

impl TryFrom<String> for Hex {
    type Error = hex::FromHexError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        hex::decode(digits).map(Self)
    }
}

impl From<Hex> for String {
    fn from(Hex(bytes): Hex) -> Self {
        hex::encode(bytes)
    }
}
