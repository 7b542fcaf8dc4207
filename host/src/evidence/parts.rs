//! A transaction's changes with those of its rest.

use std::io;

use super::change::Change;
use super::op::Counts;
use super::packed::KeptAt;
use super::rest::{Chunk, ENDS_WHOLE, Tally};
use super::transaction::{Activity, Transaction};
use super::{Lsn, Time};

impl Chunk {
    /// `tx` is the transaction whose rest it is from.
    pub fn changes_after<'a>(
        &'a self,
        tx: &'a Transaction,
        seq: u64,
    ) -> impl Iterator<Item = Change<'a>> {
        let first = self.kept.partition_point(|at| self.packed_at(*at).seq() <= seq);
        self.kept[first..].iter().map(|at| Change {
            activity: at.activity as usize,
            table: &tx.tables[at.activity as usize].table,
            packed: self.packed_at(*at),
        })
    }
}

impl Transaction {
    fn tally_of_rest(&self, activity: usize) -> Tally {
        self.rest.as_ref().map(|rest| rest.tally(activity)).unwrap_or_default()
    }

    /// How many changes to one table are kept, in its record and in its rest.
    pub fn kept_of(&self, activity: usize) -> u64 {
        self.tables[activity].kept + self.tally_of_rest(activity).kept
    }

    pub fn has_cut_values_in(&self, activity: usize) -> bool {
        self.tables[activity].has_cut_values || self.tally_of_rest(activity).has_cut_values
    }

    /// Whether its rest has all that `images_truncated` says its record lacks.
    pub fn is_made_whole(&self) -> bool {
        self.rest.as_ref().is_some_and(|rest| rest.is_whole())
            && !(0..self.tables.len()).any(|activity| self.has_cut_values_in(activity))
    }

    /// Every kept change to some tables, whose activities are given in rising order.
    pub fn for_each_kept<E: From<io::Error>>(
        &self,
        activities: &[usize],
        mut visit: impl FnMut(Change<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let is_wanted = |change: &Change<'_>| activities.binary_search(&change.activity).is_ok();
        self.changes().filter(is_wanted).try_for_each(&mut visit)?;
        let Some(rest) = &self.rest else { return Ok(()) };
        for part in 0..rest.part_count() {
            rest.load(part, activities)?.changes_after(self, 0).try_for_each(&mut visit)?;
        }
        Ok(())
    }

    pub fn part_count(&self) -> usize {
        self.rest.as_ref().map_or(0, |rest| rest.part_count())
    }

    /// A part of its rest, as a `changes` record holds it.
    pub fn part(&self, index: usize) -> io::Result<Self> {
        let rest = self.rest.as_ref().expect("it has that many parts");
        let activities = rest.activities_in(index);
        let chunk = rest.load(index, &activities)?;
        let mut part = Self::part_of(self.commit_lsn, self.committed_at);
        for &activity in &activities {
            part.tables.push(Activity::new(self.tables[activity].table.clone(), Counts::default()));
        }
        for &at in &chunk.kept {
            let activity = activities.partition_point(|other| *other < at.activity as usize);
            *part.tables[activity].counts.of_mut(chunk.packed_at(at).op()) += 1;
            part.tables[activity].kept += 1;
            part.kept.push(KeptAt { activity: activity as u32, ..at });
        }
        part.total = chunk.kept.len() as u64;
        part.packed = chunk.packed;
        if rest.is_whole() && index + 1 == rest.part_count() {
            part.flags.push(ENDS_WHOLE.into());
        }
        Ok(part)
    }

    /// An empty part. It has no digest of its own.
    pub(super) fn part_of(commit_lsn: Lsn, committed_at: Time) -> Self {
        Self { commit_lsn, committed_at, digest: [0; 32].into(), ..Self::default() }
    }
}
