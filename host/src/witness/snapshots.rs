//! What a session remembers, across its connections, to know when it may take a snapshot.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::boundary::catalog::{Look, Snapshot};
use crate::evidence::{Position, Time};
use crate::source::RowReader;

/// The stream stands still during a snapshot, and gets this many times as long before the next.
const REST_FACTOR: u32 = 4;
/// Doubled with each attempt, so that a table that is always in doubt does not fill the store.
const FIRST_DELAY: Duration = Duration::from_millis(10);
const MAX_DOUBLINGS: u32 = 13;
/// The same rows would be refused again, and each try adds them all to the store.
const DELAY_ONCE_REFUSED: Duration = Duration::from_secs(24 * 3600);
const CALM_AFTER: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Snapshots {
    /// The one that the slot exported, and the position that it is exact from.
    pub exported: Option<(RowReader, Position)>,
    /// An earlier process may have streamed any transaction below this xid. `None` before the first look.
    earlier_below: Option<u64>,
    /// Those that this one has streamed and no look has seen, as when they wait for a standby.
    unseen: Vec<u64>,
    pub tables: BTreeMap<String, Attempts>,
}

#[derive(Default)]
pub struct Attempts {
    count: u32,
    last: Option<Instant>,
    delay: Duration,
    /// Why the last one failed.
    pub problem: Option<String>,
    /// The snapshot that was last found in the store, and how far that was pruned then.
    pub found_stored: Option<(Time, u64)>,
}

impl Snapshots {
    /// Call if nothing was ever streamed from the slot.
    pub fn start_afresh(&mut self) {
        self.earlier_below = Some(0);
    }

    pub fn see(&mut self, look: &Look) {
        self.earlier_below.get_or_insert(look.next_xid);
        let snapshot = Snapshot::read(&look.snapshot);
        self.unseen.retain(|xid| !snapshot.sees(*xid));
    }

    pub fn note_streamed(&mut self, xid: u64, look: &Look) {
        if xid >= look.oldest_running_xid {
            self.unseen.push(xid);
        }
    }

    /// A snapshot must see every transaction before it in the chain, which is not applied to it.
    pub fn may_have_streamed(&self, xid: u64) -> bool {
        self.earlier_below.is_none_or(|below| xid < below) || self.unseen.contains(&xid)
    }
}

impl Attempts {
    pub fn is_rested(&self) -> bool {
        self.last.is_none_or(|last| last.elapsed() >= self.delay)
    }

    /// For a whole snapshot that the mirror would not take.
    pub fn note_refused(&mut self, why: String) {
        self.last = Some(Instant::now());
        self.delay = DELAY_ONCE_REFUSED;
        self.problem = Some(format!("{why}; it is tried again in a day, or at a restart"));
    }

    pub fn note(&mut self, began: Instant, problem: Option<String>) {
        let is_calm = self.last.is_some_and(|last| began - last > CALM_AFTER + self.delay);
        self.count = if is_calm { 0 } else { MAX_DOUBLINGS.min(self.count + 1) };
        self.delay = began.elapsed() * REST_FACTOR + FIRST_DELAY * 2_u32.pow(self.count);
        self.last = Some(Instant::now());
        self.problem = problem;
    }
}
