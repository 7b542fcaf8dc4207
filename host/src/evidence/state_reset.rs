//! A plugin's state as an operator replaced it. It is in the chain, so that a replay does the same.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Time;
use super::record::{Event, Record};
use crate::text::counted;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StateReset {
    pub plugin: String,
    pub by: String,
    pub entries: BTreeMap<String, Hex>,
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

impl StateReset {
    pub fn entries(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        self.entries.iter().map(|(key, value)| (key.clone(), value.0.clone()))
    }

    /// Forgetting what a plugin has counted weakens its policy.
    pub fn records(&self, had_state: bool, at: Time) -> Vec<Record> {
        let what = match self.entries.len() as u64 {
            0 => "reset".into(),
            keys => format!("seeded with {}", counted(keys, "key")),
        };
        let detail = format!("the state of the plugin {} was {what} by {}", self.plugin, self.by);
        let weakened = had_state.then(|| Event::new(at, Event::POLICY_WEAKENED, detail.clone()));
        let set = Event { state: Some(self.clone()), ..Event::new(at, Event::STATE_SET, detail) };
        [set].into_iter().chain(weakened).map(|event| Record::Event(Box::new(event))).collect()
    }
}
