//! A transaction's net effect: each row as it found it and as it left it, with the steps between.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::image::{Cell, Image, Side, Unusable};
use super::{MAX_PLAN_BYTES, Refusal};
use crate::evidence::change::Change;
use crate::evidence::name::LEDGER;
use crate::evidence::op::Op;
use crate::evidence::table::Table;
use crate::evidence::transaction::{Transaction, flag};

pub struct NetEffect {
    pub tables: Vec<TableEffect>,
    /// Only those that differ in the end.
    pub rows: Vec<Row>,
}

pub struct TableEffect {
    pub table: Arc<Table>,
    /// All that was done to it, even if to no effect: cascades and triggers followed from each.
    pub did: BTreeSet<&'static str>,
    /// For each column, whether an update changed it.
    pub changed: Vec<bool>,
}

pub struct Row {
    pub table: usize,
    /// Oldest first; never empty.
    pub steps: Vec<Step>,
    /// Shared by the halves of a row that moved between partitions, which go back together or not at all.
    pub unit: Option<u64>,
}

pub struct Step {
    pub seq: u64,
    pub before: Option<Image>,
    pub after: Option<Image>,
}

impl Row {
    pub fn before(&self) -> Option<&Image> {
        self.steps.first()?.before.as_ref()
    }

    pub fn after(&self) -> Option<&Image> {
        self.steps.last()?.after.as_ref()
    }

    /// That of its last change, so no other row has it.
    pub fn seq(&self) -> u64 {
        self.steps.last().map_or(0, |step| step.seq)
    }
}

/// The columns that tell a table's rows apart: its key, or else all of them.
pub fn identifying_columns(table: &Table) -> Vec<usize> {
    let layout = &table.layout;
    if layout.key.is_empty() {
        return (0..layout.columns.len()).collect();
    }
    layout.key.iter().filter_map(|name| layout.position(name)).collect()
}

pub fn cells_at(image: &[Cell], positions: &[usize]) -> Vec<Cell> {
    positions.iter().map(|&position| image[position].clone()).collect()
}

/// Takes a transaction's changes in order.
pub struct NetBuilder {
    net: NetEffect,
    by_name: HashMap<String, usize>,
    /// Rows are followed by their whole image, since a key can be missing, or shared for a while.
    live: HashMap<(usize, Image), Vec<usize>>,
    /// By the key that they had at the start.
    deleted: HashMap<(usize, Vec<Cell>), usize>,
    just_deleted: Option<usize>,
    /// For each row, an earlier one that it is tied to, or itself.
    tied_to: Vec<usize>,
    moved: Vec<usize>,
    kept: u64,
    total: u64,
    bytes: usize,
}

impl NetBuilder {
    pub fn new(tx: &Transaction) -> Result<Self, Refusal> {
        let mut tables = Vec::new();
        for activity in &tx.tables {
            let name = &activity.table.name;
            if name == LEDGER {
                return Err(Refusal::LedgerModified);
            } else if activity.counts.truncate > 0 {
                return Err(Refusal::Truncated(name.clone()));
            } else if tx.is_unwatched(name) {
                return Err(Refusal::Unwatched(name.clone()));
            } else if tx.has_flag_about(flag::OLD_IMAGE_MISSING, name) {
                return Err(Refusal::OldImageMissing(name.clone()));
            }
            tables.push(TableEffect {
                table: activity.table.clone(),
                did: BTreeSet::new(),
                changed: vec![false; activity.table.layout.columns.len()],
            });
        }
        Ok(Self {
            by_name: tables.iter().map(|it| it.table.name.clone()).zip(0..).collect(),
            net: NetEffect { tables, rows: Vec::new() },
            live: HashMap::new(),
            deleted: HashMap::new(),
            just_deleted: None,
            tied_to: Vec::new(),
            moved: Vec::new(),
            kept: 0,
            total: tx.total,
            bytes: 0,
        })
    }

    /// `part` is the transaction itself, and then each part of its rest.
    pub fn add_all(&mut self, part: &Transaction) -> Result<(), Refusal> {
        let mut indexes = Vec::new();
        for table in part.tables.iter().map(|activity| &activity.table) {
            let is_alike = |index: &&usize| {
                self.net.tables[**index].table.layout.columns == table.layout.columns
            };
            let index = self.by_name.get(&table.name).filter(is_alike);
            indexes.push(*index.ok_or_else(|| Refusal::ColumnsChanged(table.name.clone()))?);
        }
        part.changes().try_for_each(|change| self.add(indexes[change.activity], change))
    }

    fn add(&mut self, table: usize, change: Change<'_>) -> Result<(), Refusal> {
        self.kept += 1;
        self.bytes += change.packed.bytes().len();
        if self.bytes > MAX_PLAN_BYTES {
            return Err(Refusal::TooLarge);
        }
        let op = change.packed.op();
        let before = (op != Op::Insert).then(|| image(change, Side::Old)).transpose()?;
        let after = (op != Op::Delete).then(|| image(change, Side::New)).transpose()?;
        let effect = &mut self.net.tables[table];
        effect.did.insert(op.word());
        change.packed.changed().for_each(|position| effect.changed[position] = true);
        if before == after {
            return Ok(());
        }

        let known = match (&before, &after) {
            (Some(before), _) => self.take_live(table, before),
            // A row that was replaced goes back by an update: a delete would cascade.
            (None, Some(after)) => self.key(table, after).and_then(|key| self.deleted.remove(&key)),
            (None, None) => None,
        };
        let row = known.unwrap_or_else(|| self.start_row(table));
        if let Some(deleted) = self.just_deleted.take().filter(|_| op == Op::Insert) {
            self.tie_if_moved(deleted, row);
        }
        let step = Step { seq: change.packed.seq(), before, after: after.clone() };
        self.net.rows[row].steps.push(step);
        if let Some(after) = after {
            self.live.entry((table, after)).or_default().push(row);
        } else {
            self.just_deleted = Some(row);
            if let Some(key) = self.net.rows[row].before().and_then(|first| self.key(table, first))
            {
                self.deleted.insert(key, row);
            }
        }
        Ok(())
    }

    fn take_live(&mut self, table: usize, image: &Image) -> Option<usize> {
        self.live.get_mut(&(table, image.clone()))?.pop()
    }

    fn key(&self, table: usize, image: &Image) -> Option<(usize, Vec<Cell>)> {
        let positions = self.net.tables[table].table.key_positions();
        (!positions.is_empty()).then(|| (table, cells_at(image, positions)))
    }

    fn start_row(&mut self, table: usize) -> usize {
        let row = self.net.rows.len();
        self.net.rows.push(Row { table, steps: Vec::new(), unit: None });
        self.tied_to.push(row);
        row
    }

    /// An update that moves a row to another partition arrives as a delete and then an insert.
    fn tie_if_moved(&mut self, deleted: usize, inserted: usize) {
        let (from, to) = (self.net.rows[deleted].table, self.net.rows[inserted].table);
        let root = |table: usize| &self.net.tables[table].table.layout.root;
        if from == to || root(from).is_none() || root(from) != root(to) {
            return;
        }
        let source = &mut self.net.tables[from];
        source.did.insert(Op::Update.word());
        source.changed.fill(true);
        let (a, b) = (self.first_tied(deleted), self.first_tied(inserted));
        self.tied_to[a.max(b)] = a.min(b);
        self.moved.extend([deleted, inserted]);
    }

    fn first_tied(&mut self, mut row: usize) -> usize {
        while self.tied_to[row] != row {
            self.tied_to[row] = self.tied_to[self.tied_to[row]];
            row = self.tied_to[row];
        }
        row
    }

    pub fn finish(mut self) -> Result<NetEffect, Refusal> {
        if self.kept < self.total {
            return Err(Refusal::NotAllKept { kept: self.kept, total: self.total });
        }
        for row in std::mem::take(&mut self.moved) {
            let first = self.first_tied(row);
            self.net.rows[row].unit = Some(self.net.rows[first].seq());
        }
        self.net.rows.retain(|row| row.before() != row.after());
        if self.net.rows.is_empty() {
            return Err(Refusal::NothingToUndo);
        }
        Ok(self.net)
    }
}

fn image(change: Change<'_>, side: Side) -> Result<Image, Refusal> {
    let table = change.table;
    let cell = |position: usize| {
        Cell::of(change.packed, side, position).map_err(|unusable| match unusable {
            Unusable::Absent => Refusal::ColumnsChanged(table.name.clone()),
            Unusable::NotText => Refusal::NotText {
                table: table.name.clone(),
                column: table.layout.columns[position].name.clone(),
            },
        })
    };
    (0..table.layout.columns.len()).map(cell).collect()
}
