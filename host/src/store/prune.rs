//! Removes the oldest records, leaving a chain that still verifies and an export that still replays.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::{Connection, TransactionBehavior};

use super::block::{Block, Summary, Tail};
use super::terms::{self, Tag, term};
use super::{Entry, Store};
use crate::evidence::decode::Decoder;
use crate::evidence::record::{Event, Kind, Pruned, Record};
use crate::evidence::{Lsn, Time};

/// A round holds the store's write lock, so it must be brief enough for a running host to wait.
const BLOCKS_PER_ROUND: u64 = 1000;

/// The records that the rest of the store still depends on.
#[derive(Default)]
struct InForce {
    boundary: Option<(u32, Entry)>,
    plugins: Option<(u32, Entry)>,
    gaps: BTreeMap<u64, (u32, Entry)>,
}

impl Store {
    /// Removes the leading records that are older than `before`, and returns how many.
    pub fn prune(&mut self, before: Time) -> Result<u64> {
        let mut removed = 0;
        loop {
            let round = self.prune_round(before);
            // Its small blocks may be gone.
            self.tail.clear();
            match round? {
                0 => break,
                count => removed += count,
            }
            // It frees one page for each row that is stepped through.
            self.db.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
        }
        if removed > 0 {
            self.db.pragma(None, "wal_checkpoint", "TRUNCATE", |_| Ok(()))?;
        }
        Ok(removed)
    }

    fn prune_round(&mut self, before: Time) -> Result<u64> {
        let tx = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        self.tail.resume(&tx)?;
        self.tail.clear();
        let Some(cut) = find_cut(&tx, before)? else { return Ok(0) };
        let through = cut.last.n;
        let kept = in_force(&tx, through, cut.last_commit)?;
        let sum = "SELECT sum(min(last_n, ?1) - first_n + 1) FROM blocks WHERE first_n <= ?1";
        let removed = tx.query_row(sum, [through], |row| row.get::<_, u64>(0))? - kept.len() as u64;
        // Replacing the last prune's event with another would free nothing.
        if removed
            <= u64::from(matches!(&cut.last.record, Record::Event(event) if event.pruned.is_some()))
        {
            return Ok(0);
        }
        tx.execute("DELETE FROM blocks WHERE first_n <= ?", [through])?;
        Tail::rewrite(&tx, cut.history, &cut.rest_of_block)?;
        for (history, entry) in &kept {
            Tail::rewrite(&tx, *history, std::slice::from_ref(entry))?;
        }
        let kept = kept.iter().map(|(_, entry)| entry.hash()).collect::<Result<_>>()?;
        let event = Event {
            at: Time::now(),
            code: Event::PRUNED.into(),
            detail: format!("records up to {through}, from before {before}, were removed"),
            pruned: Some(Pruned { through, through_hash: cut.last.hash()?, kept }),
            ..Event::default()
        };
        self.tail.append(&tx, &self.location.connector, &Record::Event(Box::new(event)))?;
        self.tail.write(&tx)?;
        tx.commit()?;
        Ok(removed)
    }
}

struct Cut {
    /// The last record to go.
    last: Entry,
    /// The last transaction to go, if it is near.
    last_commit: Lsn,
    history: u32,
    rest_of_block: Vec<Entry>,
}

fn find_cut(db: &Connection, before: Time) -> Result<Option<Cut>> {
    // The last two blocks that can hold the cut: the first with a newer record, and the one before.
    let mut select = db.prepare("SELECT first_n, latest FROM blocks ORDER BY last_n LIMIT ?")?;
    let mut starts = Vec::new();
    for row in select
        .query_map([BLOCKS_PER_ROUND], |row| Ok((row.get::<_, u64>(0)?, row.get::<_, i64>(1)?)))?
    {
        let (first_n, latest) = row?;
        starts.push(first_n);
        if latest >= before.unix_micros() {
            break;
        }
    }
    for first_n in starts.into_iter().rev().take(2) {
        let Some(block) = Block::next(db, first_n - 1, |_| true)? else { continue };
        let mut going = block.entries(0, &mut Decoder::default())?;
        // A finding has its transaction's time, so the two go together.
        let rest_of_block =
            going.split_off(going.iter().take_while(|entry| entry.record.time() < before).count());
        let commit_lsn = |entry: &Entry| entry.record.transaction().map(|tx| tx.commit_lsn);
        let last_commit = going.iter().rev().find_map(commit_lsn).unwrap_or_default();
        if let Some(last) = going.pop() {
            return Ok(Some(Cut { last, last_commit, history: block.history, rest_of_block }));
        }
    }
    Ok(None)
}

/// In order: the boundary, the plugins, and the gaps that may cover a transaction past `last_commit`.
fn in_force(db: &Connection, through: u64, last_commit: Lsn) -> Result<Vec<(u32, Entry)>> {
    let kinds =
        [Kind::Boundary, Kind::Plugins, Kind::Gap].map(|kind| term(Tag::Kind, kind.as_str()));
    let wanted = |block: &Summary<'_>| kinds.iter().any(|kind| terms::holds(block.terms, *kind));
    let (mut found, mut after) = (InForce::default(), 0);
    while let Some(block) = Block::next(db, after, wanted)?.filter(|block| block.first_n <= through)
    {
        found.gaps.retain(|_, (history, _)| *history == block.history);
        for entry in block
            .entries(0, &mut Decoder::default())?
            .into_iter()
            .filter(|entry| entry.n <= through)
        {
            match &entry.record {
                Record::Boundary(_) => found.boundary = Some((block.history, entry)),
                Record::Plugins(_) => found.plugins = Some((block.history, entry)),
                Record::Gap(gap) if gap.to_lsn.is_some_and(|to| to <= last_commit) => {
                    found.gaps.remove(&gap.id);
                }
                Record::Gap(gap) => drop(found.gaps.insert(gap.id, (block.history, entry))),
                _ => {}
            }
        }
        after = block.last_n;
    }
    let mut kept: Vec<_> =
        found.boundary.into_iter().chain(found.plugins).chain(found.gaps.into_values()).collect();
    kept.sort_by_key(|(_, entry)| entry.n);
    Ok(kept)
}
