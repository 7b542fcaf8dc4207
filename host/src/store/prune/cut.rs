//! Where one round of pruning ends.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::evidence::Time;
use crate::evidence::record::Record;
use crate::evidence::transaction::Transaction;
use crate::store::block::BlockReader;
use crate::store::error::Result;
use crate::store::group::Group;
use crate::store::view::View;

/// A record this far ahead of the present was stamped by a clock that was wrong.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(3600);

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Cutoff {
    /// Records from before this are old.
    pub before: Time,
    /// By the clock that is furthest ahead.
    pub now: Time,
}

impl Cutoff {
    /// What is older than `retention` by both clocks, so that one wrong clock removes nothing.
    pub fn of_retention(retention: Duration, host: Time, server: Time) -> Self {
        Self { before: host.min(server).minus(retention), now: host.max(server) }
    }

    fn is_old(&self, micros: i64) -> bool {
        micros < self.before.unix_micros()
    }

    /// Such a record says nothing of its age, and goes with the first old one after it.
    fn is_misdated(&self, micros: i64) -> bool {
        micros > self.now.plus(CLOCK_TOLERANCE).unix_micros()
    }
}

pub struct Cut {
    /// The last record to go.
    pub through: u64,
    /// The round's limit ended it, rather than a record that must stay.
    pub is_early: bool,
}

/// Takes in at most `max_blocks` past `pruned_through`, and no record past `last_n`.
pub fn find(
    view: &View<'_>,
    cutoff: Cutoff,
    pruned_through: u64,
    last_n: u64,
    max_blocks: usize,
) -> Result<Cut> {
    let mut cut = Cut { through: pruned_through, is_early: false };
    let (mut blocks, mut reader) = (0, BlockReader::default());
    view.blocks_after(pruned_through, |heading, index| {
        let start = cut.through;
        if index.is_released
            || cutoff.is_old(heading.earliest)
            || !cutoff.is_misdated(heading.earliest)
        {
            // A finding has its record's time, so the two go together.
            for group in Group::all_in(view.entries(heading, &mut reader)?) {
                let time = group.first.record.time().unix_micros();
                // A session with a replication origin chooses its own commit time.
                let is_undated = cutoff.is_misdated(time)
                    || group.transaction().is_some_and(Transaction::has_origin);
                if let Record::Changes(_) = group.first.record {
                    // A part goes with its transaction, and never without it.
                    cut.through += u64::from(group.first.n == cut.through + 1);
                } else if group.last_n() > last_n || !is_undated && !cutoff.is_old(time) {
                    return Ok(Break(()));
                } else if !is_undated {
                    cut.through = group.last_n();
                }
            }
        }
        blocks += usize::from(cut.through > start);
        cut.is_early = blocks == max_blocks;
        Ok(if cut.is_early { Break(()) } else { Continue(()) })
    })?;
    Ok(cut)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_is_behind_makes_a_fresh_record_neither_old_nor_misdated() {
        let (year, now) = (Duration::from_secs(365 * 86_400), Time::now());
        for (host, server) in [(now.minus(year), now), (now, now.minus(year))] {
            let cutoff = Cutoff::of_retention(year / 12, host, server);
            assert!(!cutoff.is_old(now.unix_micros()) && !cutoff.is_misdated(now.unix_micros()));
            assert!(cutoff.is_misdated(now.plus(year).unix_micros()));
        }
    }
}
