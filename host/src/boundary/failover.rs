//! The servers of a cluster, as far as surviving a failover goes.

use std::collections::BTreeMap;

use serde::Deserialize;

pub const NEEDS_17: &str = "witness.failover needs Postgres 17 or later";
pub const BEFORE_17: &str = "Remove it, and have Patroni's permanent slots or pg_failover_slots keep \
    the slot on the standbys; without either, a failover halts the witness until `pgwitness rebaseline`";

#[derive(Debug, Default, Clone, Deserialize)]
pub struct Node {
    #[serde(skip)]
    pub place: String,
    pub system_id: String,
    /// Tells a second server from a second name for the first.
    pub started_at: String,
    /// `None` on a standby.
    pub timeline: Option<u32>,
    pub wal_level: String,
    pub syncs_slots: bool,
    pub gives_feedback: bool,
    pub primary_slot: String,
    /// Its `synchronized_standby_slots`.
    pub awaited_slots: Vec<String>,
    /// Each with whether it is in use.
    pub physical_slots: BTreeMap<String, bool>,
}

impl Node {
    /// Whether it takes writes to the same cluster too.
    pub fn is_rival_of(&self, primary: &Self) -> bool {
        self.timeline.is_some()
            && self.system_id == primary.system_id
            && self.started_at != primary.started_at
    }
}

pub fn second_primary(place: &str) -> String {
    format!("{place} is a primary too, and what is written there is not seen")
}
