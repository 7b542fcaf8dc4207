//! The `rows` record: a part of a snapshot of a mirrored table.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::op::{Counts, Op};
use super::packed::{Appended, MAX_IMAGE_BYTES, PackedImage};
use super::rest::PART_BYTES;
use super::table::Table;
use super::transaction::{Activity, Transaction};
use super::value::Images;
use super::{Lsn, Time, Value};

/// What all the parts of a snapshot have in common.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// It tells the snapshot from others of the table.
    pub at: Time,
    /// With every transaction that follows it in the chain applied, it is exact from this commit on.
    pub exact_from: Lsn,
    /// The columns that it has as digests.
    pub concealed: Vec<String>,
    /// Of the key that those were made with.
    pub key_id: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Label {
    pub snapshot: Snapshot,
    /// From 1.
    pub part: u64,
    pub is_last: bool,
}

#[derive(Debug)]
pub struct Rows {
    pub label: Label,
    /// The rows, as inserts into its one table.
    pub inserts: Transaction,
}

impl Rows {
    pub fn new(table: Arc<Table>, label: Label) -> Self {
        let mut inserts = Transaction::part_of(Lsn(0), Time::default());
        inserts.tables.push(Activity::new(table, Counts::default()));
        Self { label, inserts }
    }

    /// `None` if those are not such inserts.
    pub fn of_inserts(label: Label, inserts: Transaction) -> Option<Self> {
        let is_insert = |change: super::change::Change<'_>| change.packed.new_image().is_some();
        (inserts.tables.len() == 1 && inserts.changes().all(is_insert))
            .then_some(Self { label, inserts })
    }

    pub fn table(&self) -> &Arc<Table> {
        &self.inserts.tables[0].table
    }

    pub fn images(&self) -> impl Iterator<Item = PackedImage<'_>> {
        self.inserts.changes().filter_map(|change| change.packed.new_image())
    }

    pub fn is_full(&self) -> bool {
        self.inserts.packed.len() >= PART_BYTES
    }

    /// Fails if the row is larger than any that is kept.
    pub fn add(&mut self, row: &[Value<'_>]) -> Result<(), String> {
        let inserts = &mut self.inserts;
        let room = (15 * MAX_IMAGE_BYTES).saturating_sub(inserts.packed.len());
        let images = Images { old: None, new: Some(row) };
        match inserts.keep(0, Op::Insert, inserts.total + 1, images, room.min(MAX_IMAGE_BYTES)) {
            Appended::NoRoom => {
                Err("a row is past the limit of 16 MiB, or the rows past 240 MiB".into())
            }
            _ => {
                inserts.total += 1;
                inserts.tables[0].counts.insert += 1;
                Ok(())
            }
        }
    }
}
