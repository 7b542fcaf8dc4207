//! Positions that the stream is to reach.

use std::str::FromStr;
use std::time::Instant;

use super::poller::LookResult;
use crate::evidence::{Lsn, Position};

/// Where a bounded run ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Until {
    /// After everything that had committed when the run began.
    Now,
    /// After the last commit at or before this position.
    Lsn(Lsn),
}

impl FromStr for Until {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "now" {
            Ok(Self::Now)
        } else {
            text.parse().map(Self::Lsn).map_err(|cause| cause + ", or say `now`")
        }
    }
}

/// A position past every commit that a look saw.
///
/// The WAL's inserted end is one, but the stream carries only what is flushed, and a tail with no
/// commit in it can stay unflushed for long. So once every commit must have been flushed, the
/// flushed end takes its place.
#[derive(Debug, Clone, Copy)]
pub struct PastCommits {
    pub position: Position,
    flushed_by: Option<Instant>,
}

impl PastCommits {
    pub fn of(LookResult { look, .. }: &LookResult) -> Self {
        Self {
            position: look.wal_after,
            flushed_by: (look.wal_after > look.wal_before)
                .then(|| Instant::now() + look.flush_delay),
        }
    }

    pub fn refine(&mut self, later: &LookResult) {
        if self.flushed_by.is_some_and(|deadline| {
            later.began >= deadline || later.look.wal_before >= self.position
        }) {
            *self = Self { position: self.position.min(later.look.wal_before), flushed_by: None };
        }
    }

    /// Whether a later look may still lower it.
    pub fn is_provisional(&self) -> bool {
        self.flushed_by.is_some()
    }
}
