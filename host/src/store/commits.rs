//! The last stored commits: for comparing with a server's WAL, and with the store's own cursor.

use std::ops::ControlFlow::{Break, Continue};

use super::block::BlockReader;
use super::error::{Result, StoreError};
use super::view::View;
use crate::boundary::history::CommitId;
use crate::evidence::record::Kind;
use crate::evidence::{Lsn, Position};

pub struct StoredCommits {
    /// Oldest first.
    pub commits: Vec<CommitId>,
    /// From where none has been pruned. `None` if that may be true of nowhere.
    pub whole_from: Option<Position>,
}

impl View<'_> {
    /// Those of the latest history that are not behind `since`.
    pub fn commits_since(&self, history: u32, since: Position) -> Result<StoredCommits> {
        let mut commits = Vec::new();
        let earlier = self.last_commit_where(history, |commit| {
            let is_behind = since.is_past(commit.lsn);
            if !is_behind {
                commits.push(commit);
            }
            is_behind
        })?;
        commits.reverse();
        let whole_from = if earlier.is_some() || self.pruned_through()? == 0 {
            Some(since)
        } else {
            commits.first().map(|first| Position::before(first.lsn))
        };
        Ok(StoredCommits { commits, whole_from })
    }

    /// Asks `is_wanted` of the latest history's commits, newest first.
    fn last_commit_where(
        &self,
        history: u32,
        mut is_wanted: impl FnMut(CommitId) -> bool,
    ) -> Result<Option<CommitId>> {
        let (mut found, mut reader) = (None, BlockReader::default());
        self.blocks_newest_first(|heading, index| {
            if heading.history == history && index.holds_kind(Kind::Transaction) {
                let entries = self.entries(heading, &mut reader)?;
                let transactions = entries.iter().rev().filter_map(|it| it.record.transaction());
                found = transactions
                    .map(|tx| CommitId { lsn: tx.commit_lsn, xid: tx.xid, at: tx.committed_at })
                    .find(|commit| is_wanted(*commit));
            }
            Ok(if found.is_some() || heading.history < history { Break(()) } else { Continue(()) })
        })?;
        Ok(found)
    }

    /// Fails unless the records end where the head and the cursor say. A host that went on from a
    /// cursor past its records would leave a hole with no gap over it.
    pub fn check_end(&self) -> Result<()> {
        let head = self.head()?;
        let (mut last, mut is_released) = (None, true);
        self.blocks_newest_first(|heading, index| {
            self.entries(heading, &mut BlockReader::default())?;
            last = Some(heading.last);
            is_released = index.is_released;
            Ok(Break(()))
        })?;
        let last = last.unwrap_or_default();
        if last != head {
            return Err(StoreError::Damaged(format!(
                "its records end at number {}, which is not its head, number {}",
                last.n, head.n
            )));
        }
        if !self.extent()?.map_or(is_released, |extent| extent.head == head) {
            let damage = format!("its head, number {}, is not the last that was stored", head.n);
            return Err(StoreError::Damaged(damage));
        }
        self.known_catalog()?;
        self.all_gaps()?;
        let cursor = self.cursor()?;
        let is_short = match self.last_commit_where(cursor.history(), |_| true)? {
            Some(stored) => stored.lsn < cursor.last_commit(),
            None => cursor.last_commit() > Lsn(0) && self.pruned_through()? == 0,
        };
        if is_short {
            return Err(StoreError::Damaged(format!(
                "its last records are gone, up to the commit at {}",
                cursor.last_commit()
            )));
        }
        Ok(())
    }
}
