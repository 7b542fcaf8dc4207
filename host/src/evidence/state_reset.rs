//! A plugin's state as an operator replaced it. It is in the chain, so that a replay does the same.

use super::Time;
pub use super::orders::{Hex, StateReset};
use super::record::{Event, Record};
use crate::text::counted;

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
