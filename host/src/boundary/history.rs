//! Whether the server's WAL is the one that the store followed, and where the two part.
//!
//! Timelines tell of most forks, but not all: a cold restore keeps its timeline, and two standbys
//! promoted in turn take the same one. Those show only in the commits that the slot still holds.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::evidence::record::Gap;
use crate::evidence::{Lsn, Position, Time};

/// The database that positions belong to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WalSource {
    pub system_id: String,
    pub timeline: u32,
    pub database_oid: u32,
    /// Each earlier timeline, with where it was left. Release 1.0.0 stored none.
    #[serde(default)]
    pub forks: Vec<(u32, Position)>,
}

/// A server as a replication connection identifies it.
#[derive(Debug, Clone)]
pub struct System {
    pub origin: WalSource,
    pub wal_end: Position,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kinship {
    SameTimeline,
    /// The two WALs are the same up to here.
    ForksAt(Position),
    /// The same database, on a timeline with no known tie.
    UnknownTimeline,
    OtherDatabase,
    OtherCluster,
}

impl WalSource {
    pub fn kinship(&self, other: &Self) -> Kinship {
        if self.system_id != other.system_id {
            return Kinship::OtherCluster;
        }
        if self.database_oid != other.database_oid {
            return Kinship::OtherDatabase;
        }
        if self.timeline == other.timeline && other.forks.is_empty() {
            // The server may lack its history file.
            return Kinship::SameTimeline;
        }
        let first = self.forks.first().map_or(self.timeline, |(timeline, _)| *timeline);
        let theirs = other.stretches().skip_while(|(timeline, _)| *timeline != first);
        let mut kinship = Kinship::UnknownTimeline;
        for (ours, theirs) in self.stretches().zip(theirs) {
            if ours.0 != theirs.0 {
                break;
            }
            let left_at = ours.1.into_iter().chain(theirs.1).min();
            kinship = left_at.map_or(Kinship::SameTimeline, Kinship::ForksAt);
            if ours.1 != theirs.1 {
                break;
            }
        }
        kinship
    }

    /// Each timeline, with its end unless it is the last.
    fn stretches(&self) -> impl Iterator<Item = (u32, Option<Position>)> {
        let earlier = self.forks.iter().map(|&(timeline, end)| (timeline, Some(end)));
        earlier.chain([(self.timeline, None)])
    }
}

/// What tells one commit from another at the same place in a different WAL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CommitId {
    pub lsn: Lsn,
    pub xid: u32,
    pub at: Time,
}

/// Compares the commits that the slot sends again with those that were stored.
pub struct Overlap {
    expected: VecDeque<CommitId>,
    /// What a gap covers was not claimed, and may decode otherwise from another starting point.
    gaps: Vec<Gap>,
    agreed: Position,
    end: Position,
}

impl Overlap {
    pub fn new(start: Position, end: Position, stored: &[CommitId], gaps: Vec<Gap>) -> Self {
        let mut overlap = Self { expected: VecDeque::new(), gaps, agreed: start, end };
        let expected = stored.iter().filter(|commit| overlap.compares(commit.lsn));
        overlap.expected = expected.copied().collect();
        overlap
    }

    fn compares(&self, lsn: Lsn) -> bool {
        !self.agreed.is_past(lsn)
            && self.end.is_past(lsn)
            && !self.gaps.iter().any(|gap| gap.covers(lsn))
    }

    pub fn start(&self) -> Position {
        self.agreed
    }

    pub fn is_passed_at(&self, position: Position) -> bool {
        position >= self.end
    }

    pub fn expects(&self, commit: CommitId) -> bool {
        self.expected.front() == Some(&commit)
    }

    /// Takes a commit that holds evidence. Fails, if it differs, with where the WALs last agreed.
    pub fn compare(&mut self, commit: CommitId, end: Position) -> Result<(), Position> {
        if self.compares(commit.lsn) {
            if self.expected.pop_front() != Some(commit) {
                return Err(self.agreed);
            }
            self.agreed = end;
        }
        Ok(())
    }

    /// Fails likewise if a stored commit never came.
    pub fn finish(self) -> Result<(), Position> {
        if self.expected.is_empty() { Ok(()) } else { Err(self.agreed) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(timeline: u32, forks: &[(u32, u64)]) -> WalSource {
        let forks = forks.iter().map(|&(timeline, end)| (timeline, Position::new(end))).collect();
        WalSource { system_id: "1".into(), timeline, database_oid: 5, forks }
    }

    #[test]
    fn timelines_part_at_the_first_fork_that_only_one_of_them_takes() {
        let fork = |at| Kinship::ForksAt(Position::new(at));
        for (known, server, expected) in [
            (origin(1, &[]), origin(1, &[]), Kinship::SameTimeline),
            (origin(1, &[]), origin(3, &[(1, 100), (2, 200)]), fork(100)),
            (origin(2, &[(1, 100)]), origin(3, &[(1, 100), (2, 200)]), fork(200)),
            (origin(2, &[(1, 100)]), origin(3, &[(1, 100)]), fork(100)),
            (origin(2, &[(1, 100)]), origin(2, &[(1, 90)]), fork(90)),
            (origin(2, &[(1, 100)]), origin(1, &[]), fork(100)),
            // As release 1.0.0 stored them.
            (origin(2, &[]), origin(2, &[(1, 100)]), Kinship::SameTimeline),
            (origin(2, &[]), origin(3, &[(1, 100), (2, 200)]), fork(200)),
            (origin(2, &[]), origin(3, &[(1, 100)]), Kinship::UnknownTimeline),
        ] {
            assert_eq!(known.kinship(&server), expected, "{known:?} {server:?}");
        }
    }

    fn commit(lsn: u64, xid: u32) -> CommitId {
        CommitId { lsn: Lsn(lsn), xid, at: Time::default() }
    }

    fn compare(sent: &[CommitId], gaps: Vec<Gap>) -> Result<(), u64> {
        let stored = [commit(50, 1), commit(100, 2), commit(200, 3), commit(300, 4)];
        let mut overlap = Overlap::new(Position::new(100), Position::new(300), &stored, gaps);
        let compared =
            sent.iter().try_for_each(|sent| overlap.compare(*sent, Position::new(sent.lsn.0 + 8)));
        compared.and_then(|()| overlap.finish()).map_err(Position::bytes)
    }

    #[test]
    fn a_missing_extra_or_other_commit_parts_the_wals_after_the_last_that_agreed() {
        assert_eq!(compare(&[commit(100, 2), commit(200, 3)], vec![]), Ok(()));
        assert_eq!(compare(&[commit(100, 2)], vec![]), Err(108));
        assert_eq!(compare(&[commit(100, 2), commit(150, 9), commit(200, 3)], vec![]), Err(108));
        assert_eq!(compare(&[commit(100, 9), commit(200, 3)], vec![]), Err(100));
    }

    #[test]
    fn what_a_gap_covers_is_not_compared() {
        let gap = r#"{"code":"slot_advanced","from_lsn":"0/70","to_lsn":"0/C8"}"#;
        let gaps = vec![serde_json::from_str(gap).unwrap()];
        assert_eq!(compare(&[commit(100, 2), commit(150, 9)], gaps), Ok(()));
    }
}
