//! One writer's recent rows, in a fixed amount of space.

use std::num::NonZeroU32;

use pgwitness_sdk::Timestamp;

/// Commits within one slot merge and expire with the last of them. So no burst slips through, and
/// rows count for at most a sixtieth of a window too long.
const SLOTS_PER_WINDOW: i64 = 60;

/// The stretch of commit time that ends with the transaction in hand, in microseconds.
#[derive(Clone, Copy)]
pub struct Window {
    end: i64,
    length: i64,
}

impl Window {
    pub fn ending(end: Timestamp, seconds: NonZeroU32) -> Self {
        Self { end: end.unix_micros(), length: i64::from(seconds.get()) * 1_000_000 }
    }

    /// The number of the slot that the window ends in.
    pub fn slot(self) -> i64 {
        self.slot_of(self.end)
    }

    fn slot_of(self, time: i64) -> i64 {
        time.div_euclid(self.length / SLOTS_PER_WINDOW)
    }
}

struct Slot {
    last_commit: i64,
    rows: u64,
}

/// The slots that hold rows, oldest first.
pub struct Usage {
    slots: Vec<Slot>,
    window: Window,
}

impl Usage {
    /// Reads what `to_bytes` wrote, without the slots that have left the window.
    pub fn within(window: Window, bytes: &[u8]) -> Self {
        let slots = bytes.as_chunks().0.as_chunks().0.iter().map(|&[last_commit, rows]| Slot {
            last_commit: i64::from_le_bytes(last_commit),
            rows: u64::from_le_bytes(rows),
        });
        let start = window.end.saturating_sub(window.length);
        Self { slots: slots.filter(|slot| slot.last_commit > start).collect(), window }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let words =
            self.slots.iter().map(|slot| [slot.last_commit.to_le_bytes(), slot.rows.to_le_bytes()]);
        words.collect::<Vec<_>>().into_flattened().into_flattened()
    }

    pub fn add(&mut self, rows: u64) {
        let window = self.window;
        match self.slots.last_mut() {
            // Commit times can run backwards, so the last slot may be ahead of this one.
            Some(last) if window.slot_of(last.last_commit) >= window.slot() => {
                last.last_commit = last.last_commit.max(window.end);
                last.rows += rows;
            }
            _ => self.slots.push(Slot { last_commit: window.end, rows }),
        }
    }

    pub fn rows(&self) -> u64 {
        self.slots.iter().map(|slot| slot.rows).sum()
    }
}
