//! Runs of records, packed and hashed as far as they can be without a place in the chain. Any
//! thread can do this, for many runs at once.
//!
//! A run is stored as a [`RunStart`], its [`Item`]s, and then their values.

use std::cell::Cell;
use std::io;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::compression::compress;
use super::index::Summary;
use super::spooled::Spooled;
use crate::evidence::chain::Unsealed;
use crate::evidence::compact::{Compact, Compactor};
use crate::evidence::encode::{self, Seams};
use crate::evidence::record::{Gap, Record};
use crate::evidence::transaction::Transaction;
use crate::store::outline::Outline;

/// A reader holds one block at a time, so a run ends at the first record past this weight.
const MAX_WEIGHT: usize = 1 << 20;
/// From this size a run compresses well enough as a block of its own.
const OWN_BLOCK_BYTES: usize = 48 << 10;
/// From this size a boundary is stored as its difference from an earlier one.
const LARGE_BOUNDARY_BYTES: usize = 32 << 10;
const MAX_KEPT_BUFFER_BYTES: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
pub struct RunStart<'a> {
    pub connector: &'a str,
    pub item_bytes: usize,
    pub value_bytes: usize,
}

#[derive(Serialize, Deserialize)]
pub enum Item<'a> {
    #[serde(borrow)]
    Transaction(Compact<'a>),
    /// Any other record, as the very text that was hashed.
    Draft(&'a str, Seams),
    Changes(Compact<'a>),
    /// With its label, as JSON.
    Rows(Compact<'a>, &'a str),
}

pub struct Run {
    /// That of the boundary which leads it, if one does.
    pub history: Option<u32>,
    pub unsealed: Vec<Unsealed>,
    /// One for each of those.
    pub outlines: Vec<Outline>,
    pub gaps: Vec<Gap>,
    pub summary: Arc<Summary>,
    pub content: Content,
}

pub enum Content {
    /// To share a block with its neighbours.
    Small(Arc<[u8]>),
    Compressed(Vec<u8>),
    LargeBoundary(Arc<[u8]>),
    /// Compressed, and out of memory with the terms of its summary.
    Spooled(Spooled),
}

pub(super) fn append(out: &mut Vec<u8>, value: &impl Serialize) {
    *out = postcard::to_extend(value, std::mem::take(out)).expect("a Vec takes every write");
}

/// Findings stay with the record that they are about, so that a verdict is read from one block.
pub fn pack(connector: &str, mut records: &[Record]) -> Vec<Run> {
    let (mut runs, mut buffers) = (Vec::new(), BUFFERS.take());
    while !records.is_empty() {
        let mut packer = Packer::new(&mut buffers);
        let taken = records.iter().take_while(|record| packer.add(connector, record)).count();
        let (run, rest) = records.split_at(taken);
        runs.push(packer.finish(connector, run));
        records = rest;
    }
    if buffers.capacity() <= MAX_KEPT_BUFFER_BYTES {
        BUFFERS.set(buffers);
    }
    runs
}

/// A run for each part of a transaction's rest.
pub fn pack_rest(connector: &str, tx: &Transaction) -> io::Result<Vec<Run>> {
    let spool = tx.rest.as_ref().and_then(|rest| rest.spool());
    let pack_part = |index| {
        let mut run = pack(connector, &[Record::Changes(Arc::new(tx.part(index)?))]).remove(0);
        if let (Some(spool), Content::Compressed(frame)) = (spool, &run.content) {
            let terms = std::mem::take(&mut Arc::make_mut(&mut run.summary).terms);
            run.content = Content::Spooled(Spooled::new(spool, &terms, frame)?);
        }
        Ok(run)
    };
    (0..tx.part_count()).into_par_iter().map(pack_part).collect()
}

/// Kept from one run to the next: growing them anew leaves the allocator holding many times
/// their size.
#[derive(Default)]
struct Buffers {
    draft: Vec<u8>,
    items: Vec<u8>,
    values: Vec<u8>,
    whole: Vec<u8>,
}

impl Buffers {
    fn capacity(&self) -> usize {
        [&self.draft, &self.items, &self.values, &self.whole].map(Vec::capacity).iter().sum()
    }
}

thread_local! {
    static BUFFERS: Cell<Buffers> = Cell::default();
}

struct Packer<'a> {
    compactor: Compactor,
    buffers: &'a mut Buffers,
    unsealed: Vec<Unsealed>,
    weight: usize,
    has_large_boundary: bool,
    /// It is a part of a rest or of a snapshot, whose block a reader can then pass over.
    stands_alone: bool,
}

impl<'a> Packer<'a> {
    fn new(buffers: &'a mut Buffers) -> Self {
        buffers.items.clear();
        buffers.values.clear();
        let (compactor, unsealed) = (Compactor::default(), Vec::new());
        Self {
            compactor,
            buffers,
            unsealed,
            weight: 0,
            has_large_boundary: false,
            stands_alone: false,
        }
    }

    /// Returns false if the record belongs in the next run.
    fn add(&mut self, connector: &str, record: &Record) -> bool {
        let fits = match record {
            _ if self.stands_alone => false,
            Record::Finding(_) => true,
            Record::Boundary(_) | Record::Changes(_) | Record::Rows(_) => self.unsealed.is_empty(),
            _ => self.weight < MAX_WEIGHT && !self.has_large_boundary,
        };
        if !fits {
            return false;
        }
        let Buffers { draft, items, values, .. } = self.buffers;
        let seams = encode::draft(draft, record, Some(connector));
        self.unsealed.push(Unsealed::new(draft, seams, self.unsealed.last()));
        let label;
        let item = match record {
            Record::Changes(part) => Item::Changes(self.compactor.compact(part, values)),
            Record::Rows(rows) => {
                label = serde_json::to_string(&rows.label).expect("a label has only string keys");
                Item::Rows(self.compactor.compact(&rows.inserts, values), &label)
            }
            Record::Transaction(tx) => Item::Transaction(self.compactor.compact(tx, values)),
            _ => Item::Draft(str::from_utf8(draft).expect("canonical JSON is UTF-8"), seams),
        };
        append(items, &item);
        self.weight += record.weight();
        self.stands_alone = matches!(record, Record::Changes(_) | Record::Rows(_));
        self.has_large_boundary |=
            matches!(record, Record::Boundary(_)) && draft.len() >= LARGE_BOUNDARY_BYTES;
        true
    }

    fn finish(self, connector: &str, records: &[Record]) -> Run {
        let Buffers { items, values, whole, .. } = self.buffers;
        whole.clear();
        append(whole, &RunStart { connector, item_bytes: items.len(), value_bytes: values.len() });
        whole.reserve(items.len() + values.len());
        whole.extend_from_slice(items);
        whole.extend_from_slice(values);
        let content = if self.has_large_boundary {
            Content::LargeBoundary(whole[..].into())
        } else if self.stands_alone || whole.len() >= OWN_BLOCK_BYTES {
            Content::Compressed(compress(whole))
        } else {
            Content::Small(whole[..].into())
        };
        let history = match records.first() {
            Some(Record::Boundary(boundary)) => Some(boundary.history),
            _ => None,
        };
        Run {
            history,
            unsealed: self.unsealed,
            outlines: records.iter().map(Outline::of).collect(),
            gaps: records.iter().filter_map(Record::gap).cloned().collect(),
            summary: Arc::new(Summary::of(records)),
            content,
        }
    }
}
