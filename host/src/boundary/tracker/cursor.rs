//! Where a connector stands. It is small, and commits with the records that brought it there.

use serde::{Deserialize, Serialize};

use super::gaps::Gaps;
use crate::boundary::halts;
use crate::boundary::history::{Kinship, System, WalSource};
use crate::evidence::record::{Gap, Halt};
use crate::evidence::{Lsn, Position, Time};

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    /// `None` until the first baseline, and again after `rebaseline`.
    pub(super) origin: Option<WalSource>,
    pub(super) history: u32,
    /// The end of what has been read, from which the stream resumes. `None` until there is a slot.
    pub(super) position: Option<Position>,
    /// Where the stream last started or jumped to. What lies before cannot be read again.
    pub(super) unbroken_since: Position,
    /// How far the history before this one was read.
    pub(super) left_at: Position,
    /// The last commit that a look has vouched for. It can be ahead of the stream.
    pub(super) clean_through: Lsn,
    /// The value of the last checkpoint record.
    pub(super) checkpointed: Lsn,
    pub(super) last_commit: Lsn,
    /// No stored commit before this one lacks a checkpoint. `None` if none does.
    pub(super) first_commit_unchecked: Option<Lsn>,
    pub(super) gaps: Gaps,
    pub(super) ledger_mark: Option<LedgerMark>,
    /// Set by a halt, to have the ledger compared even if no gap follows.
    pub(super) ledger_in_doubt: bool,
    pub(super) halt: Option<Halt>,
}

/// Every action that this snapshot sees is accounted for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LedgerMark {
    /// `None` in a new history, whose xids mean something else: then time decides.
    pub snapshot: Option<String>,
    pub at: Time,
}

impl Cursor {
    /// For a store that is made from a recording, and that no host goes on from.
    pub fn of_recording(history: u32, checkpointed: Lsn, last_commit: Lsn, gaps: Vec<Gap>) -> Self {
        let (gaps, clean_through) = (Gaps::of_recording(gaps), checkpointed);
        Self { history, checkpointed, clean_through, last_commit, gaps, ..Self::default() }
    }

    pub fn history(&self) -> u32 {
        self.history
    }

    pub fn position(&self) -> Option<Position> {
        self.position
    }

    /// Whether a baseline was begun, after which a slot of the configured name is this store's.
    pub fn has_origin(&self) -> bool {
        self.origin.is_some()
    }

    /// A time that the server's clock has reached.
    pub fn server_time(&self) -> Option<Time> {
        self.ledger_mark.as_ref().map(|mark| mark.at)
    }

    pub fn timeline(&self) -> Option<u32> {
        self.origin.as_ref().map(|origin| origin.timeline)
    }

    pub fn database_oid(&self) -> Option<u32> {
        self.origin.as_ref().map(|origin| origin.database_oid)
    }

    /// Every action with a lower xid is stored, or recorded as missing.
    pub fn ledger_accounted_below(&self) -> u64 {
        let snapshot = self.ledger_mark.as_ref().and_then(|mark| mark.snapshot.as_deref());
        snapshot.and_then(|snapshot| snapshot.split(':').next()?.parse().ok()).unwrap_or(0)
    }

    pub fn checkpointed(&self) -> Lsn {
        self.checkpointed
    }

    pub fn last_commit(&self) -> Lsn {
        self.last_commit
    }

    pub fn has_unchecked_commits(&self) -> bool {
        self.first_commit_unchecked.is_some()
    }

    pub fn open_gaps(&self) -> impl Iterator<Item = &Gap> {
        self.gaps.open()
    }

    pub fn gaps_opened(&self) -> u64 {
        self.gaps.opened()
    }

    pub fn halt(&self) -> Option<&Halt> {
        self.halt.as_ref()
    }

    /// Everything up to here is stored, or inside a recorded gap. It reaches the position itself
    /// only when a look found that no transaction was left to commit there.
    pub fn complete_through(&self) -> Lsn {
        match self.position {
            None => self.clean_through.min(self.checkpointed),
            Some(position) if self.clean_through <= position.first_ahead() => self.clean_through,
            Some(position) => position.last_behind(),
        }
    }

    /// Moves past a stored transaction that changed nothing else.
    pub fn pass_commit(&mut self, commit_lsn: Lsn) {
        self.last_commit = commit_lsn;
        self.first_commit_unchecked.get_or_insert(commit_lsn);
        self.position = self.position.max(Some(Position::after(commit_lsn)));
    }

    pub(super) fn kinship(&self, system: &System) -> Kinship {
        self.origin.as_ref().map_or(Kinship::SameTimeline, |known| known.kinship(&system.origin))
    }

    pub fn follows_another_than(&self, system: &System) -> bool {
        matches!(self.kinship(system), Kinship::OtherCluster | Kinship::OtherDatabase)
    }

    /// How much of what was read the server's timeline holds.
    pub fn shared_with(&self, system: &System) -> Position {
        let position = self.position.unwrap_or_default();
        match self.kinship(system) {
            Kinship::ForksAt(fork) => position.min(fork),
            _ => position,
        }
    }

    /// Where to compare from, if a slot that stands at `confirmed` holds commits that were stored.
    pub fn overlap_start(&self, system: &System, confirmed: Position) -> Option<Position> {
        Some(confirmed.max(self.unbroken_since)).filter(|start| *start < self.shared_with(system))
    }

    /// Halts unless the host can follow this server without the operator's word.
    pub fn check_system(&self, system: &System, has_slot: bool) -> Result<(), Halt> {
        let Some(known) = &self.origin else { return Ok(()) };
        let (now, position) = (&system.origin, self.position.unwrap_or_default());
        let shared = self.shared_with(system);
        // An earlier timeline is a deposed primary that came back, more often than a successor.
        let may_be_successor = has_slot && now.timeline >= known.timeline;
        let lacks_position = format!(
            "the server's timeline {} does not hold the stored position {position}",
            now.timeline
        );
        let detail = match self.kinship(system) {
            Kinship::OtherCluster => format!(
                "the server is cluster {}, but the store follows cluster {}",
                now.system_id, known.system_id
            ),
            Kinship::OtherDatabase => "the database is not the one that the store follows: it was \
                                       recreated, or the DSN names another"
                .into(),
            Kinship::UnknownTimeline => lacks_position,
            _ if shared < position && !may_be_successor => lacks_position,
            _ if now.timeline < known.timeline => format!(
                "the server is on timeline {}, which the store left for timeline {}",
                now.timeline, known.timeline
            ),
            _ if shared > system.wal_end => format!(
                "the store is at {position}, past the server's WAL end {}: it was restored from a \
                 backup, or promoted after a rival. If it has the slot, the host can follow it once \
                 its WAL is longer",
                system.wal_end
            ),
            _ => return Ok(()),
        };
        Err(halts::system_changed(detail))
    }
}
