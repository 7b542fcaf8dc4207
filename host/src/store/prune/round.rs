//! One round of pruning, as a commit: what goes, what is kept, and the event that says so.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{Break, Continue};
use std::ops::Range;

use super::cut::Cutoff;
use crate::evidence::record::{Event, Kind, Pruned, Record};
use crate::evidence::{Lsn, Time};
use crate::store::backend::{Change, Commit, Heading, Space};
use crate::store::block::{self, BlockReader, Entry};
use crate::store::error::Result;
use crate::store::log::{Removal, Tree};
use crate::store::spans;
use crate::store::update::Update;
use crate::store::values::{self, key};
use crate::store::view::View;

pub struct Round {
    pub removed: u64,
    pub commit: Commit,
    pub update: Update,
    pub tree: Option<Tree>,
}

/// A record up to the cut that the rest of the store still depends on.
struct Kept {
    block: Heading,
    entry: Entry,
}

/// The blocks up to the cut.
#[derive(Default)]
struct Going {
    all: Vec<Heading>,
    with_transactions: Vec<Heading>,
    /// Those with a boundary, a list of plugins or a gap.
    with_context: Vec<Heading>,
}

/// `None` if moving the cut from one record to the other would free nothing.
pub fn plan(
    view: &View<'_>,
    mut tree: Option<Tree>,
    cutoff: Cutoff,
    Range { start: after, end: through }: Range<u64>,
) -> Result<Option<Round>> {
    let (going, mut reader) = (Going::find(view, through)?, BlockReader::default());
    let Some(&cut_block) = going.all.last() else { return Ok(None) };
    let mut entries = view.entries(&cut_block, &mut reader)?;
    let rest = entries.split_off(entries.partition_point(|entry| entry.n <= through));
    let Some(last) = entries.pop() else { return Ok(None) };
    // What is signed goes by this record's own time, which is held against the tree below.
    if tree.is_some() && last.record.time() >= cutoff.before {
        return Ok(None);
    }
    let last_transaction = going.last_transaction(view, through, &mut reader)?;
    let last_commit = last_transaction.as_ref().and_then(|entry| entry.record.transaction());
    let last_commit = last_commit.map_or(Lsn(0), |tx| tx.commit_lsn);
    let kept = going.in_force(view, through, last_commit, &mut reader)?;
    let stored: u64 = going.all.iter().map(|it| it.last.n.min(through) - it.first_n + 1).sum();
    let removed = stored - kept.len() as u64;
    // Replacing the last prune's event with another would free nothing.
    let is_prune = matches!(&last.record, Record::Event(event) if event.pruned.is_some());
    if removed <= u64::from(is_prune) {
        return Ok(None);
    }

    let mut commit = replace_blocks(&kept, cut_block.last.n);
    commit.blocks.extend(block::of_lines(cut_block.history, &rest));
    commit.changes = view.copy_alerts(after, through)?;
    commit.changes.push(spans::removal(through));
    commit.changes.extend(remove_unused_bases(view, through)?);
    if let Some(tree) = &mut tree {
        let (kept, last_transaction) = (kept.iter().map(|it| &it.entry), last_transaction.as_ref());
        let removal = Removal { last: &last, last_transaction, kept: kept.collect() };
        tree.prune(view, &removal, &mut commit.changes)?;
    }
    let pruned = Pruned {
        through,
        through_hash: last.hash.to_string(),
        kept: kept.iter().map(|it| it.entry.hash.to_string()).collect(),
    };
    let detail = format!("records up to {through}, from before {}, were removed", cutoff.before);
    let event = Event { pruned: Some(pruned), ..Event::new(Time::now(), Event::PRUNED, detail) };
    let mut update = Update::default();
    update.records.push(Record::Event(Box::new(event)));
    update.set(key::PRUNED_THROUGH, &through);
    Ok(Some(Round { removed, commit, update, tree }))
}

/// Leaves, of the blocks up to `last_n`, one for each kept record.
fn replace_blocks(kept: &[Kept], last_n: u64) -> Commit {
    let (mut commit, mut from) = (Commit::default(), 0);
    for Kept { block, entry } in kept {
        if block.first_n == block.last.n {
            commit.removed.push(from..=entry.n - 1);
            from = entry.n + 1;
        } else {
            commit.blocks.extend(block::of_lines(block.history, std::slice::from_ref(entry)));
        }
    }
    commit.removed.push(from..=last_n);
    commit
}

/// The last base up to the cut stays: the boundary in force, and later ones, may use it.
fn remove_unused_bases(view: &View<'_>, through: u64) -> Result<Option<Change>> {
    let mut last = None;
    view.values(Space::Bases, &(Vec::new()..values::number(through + 1)), |key, _| {
        last = Some(key.to_vec());
        Ok(Continue(()))
    })?;
    Ok(last.map(|last| Change::Remove { space: Space::Bases, keys: Vec::new()..last }))
}

impl Going {
    fn find(view: &View<'_>, through: u64) -> Result<Self> {
        let mut going = Self::default();
        view.blocks_after(0, |heading, index| {
            if heading.first_n > through {
                return Ok(Break(()));
            }
            going.all.push(*heading);
            if index.holds_kind(Kind::Transaction) {
                going.with_transactions.push(*heading);
            }
            if [Kind::Boundary, Kind::Plugins, Kind::Gap].into_iter().any(|it| index.holds_kind(it))
            {
                going.with_context.push(*heading);
            }
            Ok(Continue(()))
        })?;
        Ok(going)
    }

    /// The last to go of the history at the cut.
    fn last_transaction(
        &self,
        view: &View<'_>,
        through: u64,
        reader: &mut BlockReader,
    ) -> Result<Option<Entry>> {
        let history = self.all.last().map(|block| block.history);
        let blocks = self.with_transactions.iter().rev();
        for block in blocks.take_while(|block| Some(block.history) == history) {
            let entries = view.entries(block, reader)?;
            let mut going = entries.into_iter().rev().filter(|entry| entry.n <= through);
            if let Some(entry) = going.find(|entry| entry.record.transaction().is_some()) {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    /// In order: the boundary, the plugins, and the gaps that may cover a transaction that stays.
    fn in_force(
        &self,
        view: &View<'_>,
        through: u64,
        last_commit: Lsn,
        reader: &mut BlockReader,
    ) -> Result<Vec<Kept>> {
        let (mut boundary, mut plugins) = (None, None);
        let (mut gaps, mut history) = (BTreeMap::new(), None);
        for &block in &self.with_context {
            if history.replace(block.history) != Some(block.history) {
                gaps.clear();
            }
            for entry in view.entries(&block, reader)?.into_iter().filter(|it| it.n <= through) {
                match &entry.record {
                    Record::Boundary(_) => boundary = Some(Kept { block, entry }),
                    Record::Plugins(_) => plugins = Some(Kept { block, entry }),
                    Record::Gap(gap) if gap.to_lsn.is_some_and(|to| to <= last_commit) => {
                        gaps.remove(&gap.id);
                    }
                    Record::Gap(gap) => {
                        gaps.insert(gap.id, Kept { block, entry });
                    }
                    _ => {}
                }
            }
        }
        let mut kept: Vec<_> =
            boundary.into_iter().chain(plugins).chain(gaps.into_values()).collect();
        kept.sort_by_key(|it| it.entry.n);
        Ok(kept)
    }
}
