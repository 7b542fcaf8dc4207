//! Lists the last stored commits, for comparing with a server's WAL.

use anyhow::Result;

use super::Store;
use super::block::Block;
use super::terms::{self, Tag, term};
use crate::boundary::history::CommitId;
use crate::evidence::Position;
use crate::evidence::decode::Decoder;
use crate::evidence::record::Kind;

pub struct StoredCommits {
    /// Oldest first.
    pub commits: Vec<CommitId>,
    /// From where none has been pruned. `None` if that may be true of nowhere.
    pub whole_from: Option<Position>,
}

impl Store {
    /// Those of one history that are not behind `since`.
    pub fn commits_since(&self, history: u32, since: Position) -> Result<StoredCommits> {
        let _snapshot = self.db.unchecked_transaction()?;
        let mut select = self
            .db
            .prepare("SELECT first_n, terms FROM blocks WHERE history = ? ORDER BY last_n DESC")?;
        let mut rows = select.query([history])?;
        let (mut commits, mut decoder, mut is_whole) = (Vec::new(), Decoder::default(), false);
        while !is_whole && let Some(row) = rows.next()? {
            if !terms::holds(
                row.get_ref(1)?.as_blob()?,
                term(Tag::Kind, Kind::Transaction.as_str()),
            ) {
                continue;
            }
            let Some(block) = Block::next(&self.db, row.get::<_, u64>(0)? - 1, |_| true)? else {
                break;
            };
            let entries = block.entries(0, &mut decoder)?;
            for tx in entries.iter().rev().filter_map(|entry| entry.record.transaction()) {
                is_whole = since.is_past(tx.commit_lsn);
                if is_whole {
                    break;
                }
                commits.push(CommitId { lsn: tx.commit_lsn, xid: tx.xid, at: tx.committed_at });
            }
        }
        commits.reverse();
        let none_pruned = "SELECT sum(last_n - first_n + 1) IS max(last_n) FROM blocks";
        let whole_from = if is_whole || self.db.query_row(none_pruned, [], |row| row.get(0))? {
            Some(since)
        } else {
            commits.first().map(|first| Position::before(first.lsn))
        };
        Ok(StoredCommits { commits, whole_from })
    }
}
