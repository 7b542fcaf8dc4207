//! What a mirror needs of the chain, to be brought up to its head.

use std::ops::ControlFlow::{Break, Continue};

use super::block::BlockReader;
use super::error::Result;
use super::terms;
use super::view::View;
use crate::evidence::Time;
use crate::evidence::chain::Head;
use crate::evidence::record::{Kind, Record};

impl View<'_> {
    /// Whether the chain once ended so, and still has every record since.
    pub fn goes_on_from(&self, earlier: Head) -> Result<bool> {
        let mut found = None;
        if earlier.n > self.pruned_through()? {
            self.blocks_after(earlier.n - 1, |heading, _| {
                found = Some(*heading);
                Ok(Break(()))
            })?;
        }
        let Some(heading) = found else { return Ok(false) };
        let entries = self.entries(&heading, &mut BlockReader::default())?;
        Ok(entries.iter().any(|entry| Head { n: entry.n, hash: entry.hash } == earlier))
    }

    /// Gives the records past `after`. From the very start, it gives only the boundaries until
    /// the first snapshot, since no other record bears on a mirror that has no rows.
    pub fn replay_for_mirror(
        &self,
        after: u64,
        mut take: impl FnMut(Record) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (mut reader, mut has_rows, mut taken) = (BlockReader::default(), after > 0, Ok(()));
        self.blocks_after(after, |heading, index| {
            has_rows |= index.holds_kind(Kind::Rows);
            if has_rows || index.holds_kind(Kind::Boundary) {
                let entries = self.entries(heading, &mut reader)?.into_iter();
                let records = entries.filter(|entry| entry.n > after).map(|entry| entry.record);
                let mut wanted = records.filter(|it| has_rows || it.kind() == Kind::Boundary);
                taken = wanted.try_for_each(&mut take);
            }
            Ok(if taken.is_ok() { Continue(()) } else { Break(()) })
        })?;
        taken
    }

    /// Whether no prune has reached this snapshot.
    pub fn holds_snapshot(&self, table: &str, at: Time) -> Result<bool> {
        let (wanted, mut is_held) = (terms::snapshot(table, at), false);
        self.blocks_after(0, |_, index| {
            is_held = index.holds_kind(Kind::Rows) && index.holds(wanted);
            Ok(if is_held { Break(()) } else { Continue(()) })
        })?;
        Ok(is_held)
    }
}
