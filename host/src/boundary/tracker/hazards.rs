//! The transition that a change in the hazards to the database brings.

use std::collections::{BTreeMap, BTreeSet};

use super::BoundaryTracker;
use crate::boundary::hazards::Hazard;
use crate::text;

impl BoundaryTracker {
    /// Records an event for each kind that has a new one. One that stands is not told again.
    pub fn note_hazards(&mut self, hazards: &[Hazard]) {
        let (mut standing, mut new) = (BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
        for hazard in hazards {
            let hash = xxhash_rust::xxh3::xxh3_64(hazard.message.as_bytes());
            standing.insert(hash);
            if !self.known.hazards.contains(&hash) {
                new.entry(hazard.code).or_default().push(hazard);
            }
        }
        for (code, hazards) in new {
            self.record_event(code, text::first_few(hazards, "; "));
        }
        self.due.catalog |= standing != self.known.hazards;
        self.known.hazards = standing;
    }
}
