//! Reads a transaction that states its own counts, as the host's do.

use super::json::{Entries, check_distinct};
use super::line::{ChangeLine, MessageLine, PartLine, TransactionLine, read_row};
use super::tables::Tables;
use crate::evidence::canonical::key_order;
use crate::evidence::conceal::parse_sha256;
use crate::evidence::op::{Counts, Op};
use crate::evidence::packed::{Appended, MAX_IMAGE_BYTES};
use crate::evidence::rest::ENDS_WHOLE;
use crate::evidence::transaction::{Activity, Transaction};
use crate::evidence::value::Images;

/// Above the live limit: altering a table in mid-transaction widens the changes before that.
const MAX_READ_IMAGE_BYTES: usize = 15 * MAX_IMAGE_BYTES;

pub fn read(
    line: &TransactionLine<'_>,
    counts: &Entries<'_, Counts>,
    tables: &Tables,
) -> Result<Transaction, String> {
    let mut tx = Transaction { flags: line.flags.clone(), ..Transaction::default() };
    tx.tables.reserve_exact(counts.0.len());
    check_distinct("counts", counts.names())?;
    for (name, counts) in &counts.0 {
        let table = tables.get(name);
        let table = table.ok_or_else(|| format!("`counts` names {name}, but `tables` does not"))?;
        tx.tables.push(Activity::new(table.clone(), *counts));
        tx.total = tx.total.saturating_add(counts.total());
    }
    if line.total.is_some_and(|total| total != tx.total) {
        return Err(format!("`total` is not the sum of `counts`, which is {}", tx.total));
    }
    tx.sort();
    read_changes(&line.changes, &mut tx)?;
    match &line.changed_columns {
        Some(changed_columns) => read_changed_columns(changed_columns, &mut tx)?,
        None => derive_changed_columns(&mut tx),
    }
    tx.messages = line.messages.iter().map(MessageLine::read).collect::<Result<_, _>>()?;
    match &line.changes_digest {
        Some(digest) => tx.digest = parse_sha256(&digest.0)?.into(),
        None if tx.is_whole() => {}
        None => tx.digest = [0; 32].into(),
    }
    Ok(tx)
}

/// A `changes` record, whose counts are those of its own changes.
pub fn read_part(line: &PartLine<'_>, tables: &Tables) -> Result<Transaction, String> {
    let mut part = Transaction::part_of(line.commit_lsn, line.committed_at);
    part.tables.extend(tables.iter().map(|table| Activity::new(table.clone(), Counts::default())));
    part.flags.extend(line.whole.then(|| ENDS_WHOLE.to_owned()));
    part.total = line.changes.len() as u64;
    part.sort();
    for change in &line.changes {
        let name = &change.table.0;
        let activity =
            activity_of(&part, name).map_err(|_| format!("`tables` has no entry for {name}"))?;
        *part.tables[activity].counts.of_mut(change.op()?) += 1;
    }
    read_changes(&line.changes, &mut part)?;
    Ok(part)
}

fn activity_of(tx: &Transaction, table: &str) -> Result<usize, String> {
    let found = tx.tables.binary_search_by(|activity| key_order(&activity.table.name, table));
    found.map_err(|_| format!("`counts` has no entry for {table}"))
}

/// Keeps a transaction's changes, provided that they agree with its counts.
pub struct Keeper {
    seen: smallvec::SmallVec<[Counts; 8]>,
    last_seq: u64,
}

impl Keeper {
    pub fn new(tx: &Transaction) -> Self {
        Self { seen: smallvec::smallvec![Counts::default(); tx.tables.len()], last_seq: 0 }
    }

    pub fn keep(
        &mut self,
        tx: &mut Transaction,
        activity: usize,
        op: Op,
        seq: Option<u64>,
        images: Images<'_>,
    ) -> Result<(), String> {
        let seq = seq.unwrap_or(self.last_seq.saturating_add(1));
        if seq <= std::mem::replace(&mut self.last_seq, seq) {
            return Err("`seq` must rise from 1".into());
        }
        *self.seen[activity].of_mut(op) += 1;
        if self.seen[activity].of(op) > tx.tables[activity].counts.of(op) {
            return Err(format!("`counts` has too few {}s for its table", op.word()));
        }
        let room = MAX_READ_IMAGE_BYTES.saturating_sub(tx.packed.len());
        match tx.keep(activity, op, seq, images, room) {
            Appended::NoRoom => Err("the images are larger than the host ever keeps".into()),
            _ => Ok(()),
        }
    }
}

fn read_changes(changes: &[ChangeLine<'_>], tx: &mut Transaction) -> Result<(), String> {
    let (mut keeper, mut old, mut new) = (Keeper::new(tx), Vec::new(), Vec::new());
    for (index, change) in changes.iter().enumerate() {
        let mut read = || {
            let (op, activity) = (change.op()?, activity_of(tx, &change.table.0)?);
            for (image, row) in [(&change.old, &mut old), (&change.new, &mut new)] {
                if let Some(image) = image {
                    read_row(&tx.tables[activity].table, image, row)?;
                }
            }
            let images = Images {
                old: change.old.as_ref().map(|_| &old[..]),
                new: change.new.as_ref().map(|_| &new[..]),
            };
            keeper.keep(tx, activity, op, change.seq, images)
        };
        read().map_err(|cause| format!("change {}: {cause}", index + 1))?;
    }
    Ok(())
}

fn read_changed_columns(
    changed_columns: &Entries<'_, Entries<'_, u64>>,
    tx: &mut Transaction,
) -> Result<(), String> {
    check_distinct("changed_columns", changed_columns.names())?;
    for (table, columns) in &changed_columns.0 {
        check_distinct("changed_columns", columns.names())?;
        let index = activity_of(tx, table)?;
        let activity = &mut tx.tables[index];
        activity.changed_columns.resize(activity.table.layout.columns.len(), 0);
        for (column, count) in &columns.0 {
            let position = activity.table.position(column).ok_or_else(|| {
                format!("`changed_columns` names `{column}`, which {table} does not have")
            })?;
            activity.changed_columns[position] = *count;
        }
    }
    Ok(())
}

fn derive_changed_columns(tx: &mut Transaction) {
    let updates = tx.changes().filter(|change| change.packed.op() == Op::Update);
    let changed: Vec<_> = updates
        .flat_map(|change| change.packed.changed().map(move |i| (change.activity, i)))
        .collect();
    for (activity, position) in changed {
        let activity = &mut tx.tables[activity];
        activity.changed_columns.resize(activity.table.layout.columns.len(), 0);
        activity.changed_columns[position] += 1;
    }
}
