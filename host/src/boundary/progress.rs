//! Where a connector stands. It commits with the records that brought it there.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::gaps::Gaps;
use super::halts;
use crate::evidence::boundary::Boundary;
use crate::evidence::record::Halt;
use crate::evidence::{Lsn, Time};

/// Small, and saved with every batch.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// `None` until the first baseline, and again after `rebaseline`.
    pub origin: Option<Origin>,
    pub history: u32,
    /// The end of what has been read, from which the stream resumes. `None` until there is a slot.
    pub position: Option<Lsn>,
    /// The last look up to which nothing is unaccounted for. It can be ahead of the stream.
    pub clean_through: Lsn,
    /// The value of the last checkpoint record.
    pub checkpointed: Lsn,
    pub last_commit: Lsn,
    pub first_commit_unchecked: Option<Lsn>,
    pub gaps: Gaps,
    pub ledger_mark: Option<LedgerMark>,
    /// Set by a halt, to have the ledger compared even if no gap follows.
    pub ledger_in_doubt: bool,
    pub halt: Option<Halt>,
}

/// Large, and saved when it changes.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Knowledge {
    pub(super) fingerprint: Option<Fingerprint>,
    /// For each table, the shape of its last Relation message.
    pub(super) shapes: BTreeMap<String, u64>,
    /// As last recorded.
    pub boundary: Option<Boundary>,
}

/// The database that a store's positions belong to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub system_id: String,
    pub timeline: u32,
    pub database_oid: u32,
}

/// Every action that this snapshot sees is accounted for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LedgerMark {
    /// `None` after a move to another cluster, whose xids mean something else: then time decides.
    pub snapshot: Option<String>,
    pub at: Time,
}

/// A server as a replication connection identifies it.
#[derive(Debug, Clone)]
pub struct System {
    pub origin: Origin,
    pub wal_end: Lsn,
    /// Each earlier timeline, with the position at which this history left it.
    pub forks: Vec<(u32, Lsn)>,
}

impl Progress {
    /// Everything up to here is stored, or inside a recorded gap.
    pub fn complete_through(&self) -> Lsn {
        self.clean_through.min(self.position.unwrap_or(self.checkpointed))
    }

    pub fn note_commit(&mut self, commit_lsn: Lsn) {
        self.last_commit = commit_lsn;
        self.first_commit_unchecked.get_or_insert(commit_lsn);
    }

    /// Halts unless the stored position is a point in this server's past.
    pub fn check_system(&self, system: &System) -> Result<(), Halt> {
        let Some(known) = &self.origin else { return Ok(()) };
        let (now, position) = (&system.origin, self.position.unwrap_or_default());
        let descends =
            |&(timeline, left_at): &(u32, Lsn)| timeline == known.timeline && left_at >= position;
        let detail = if now.system_id != known.system_id {
            format!(
                "the server is cluster {}, but the store follows cluster {}",
                now.system_id, known.system_id
            )
        } else if now.database_oid != known.database_oid {
            "the database is not the one that the store follows: it was recreated, or the DSN names another".into()
        } else if position > system.wal_end {
            format!(
                "the store is at {position}, past the server's WAL end {}: it was restored from a backup",
                system.wal_end
            )
        } else if now.timeline != known.timeline && !system.forks.iter().any(descends) {
            format!(
                "the server's timeline {} does not hold the stored position {position}",
                now.timeline
            )
        } else {
            return Ok(());
        };
        Err(halts::system_changed(detail))
    }
}
