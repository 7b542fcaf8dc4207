//! The *rest* of a transaction: the changes that are kept past those in its own record.
//!
//! It lies in parts, each of which becomes a `changes` record. All but the last are spooled. Inside a
//! part each table's changes lie together, so that reading one table costs only its share.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::op::Op;
use super::packed::{self, Appended, KeptAt, MAX_IMAGE_BYTES, PackedChange};
use super::places::Places;
use super::spool::{Spool, Spools};
use super::value::Images;

/// A part ends with the change that takes it past this.
pub const PART_BYTES: usize = 512 << 10;
/// The one flag that a part can have. It is the last, and no change to a watched table was dropped.
pub const ENDS_WHOLE: &str = "whole";

#[derive(Debug, Clone)]
pub struct Rest {
    parts: Arc<Parts>,
    /// For each table, if the transaction was recast so that columns share a place.
    places: Option<Vec<Places>>,
}

#[derive(Debug, Default)]
struct Parts {
    list: Vec<Part>,
    spool: Option<Arc<dyn Spool>>,
    /// By activity.
    tallies: BTreeMap<usize, Tally>,
    is_whole: bool,
}

#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Tally {
    pub kept: u64,
    pub has_cut_values: bool,
}

#[derive(Debug)]
struct Part {
    last_seq: u64,
    /// By rising activity.
    segments: Vec<Segment>,
    bytes: Bytes,
}

/// One table's changes in a part.
#[derive(Debug, Clone, Copy)]
struct Segment {
    activity: u32,
    changes: u32,
    start: u32,
    length: u32,
}

#[derive(Debug)]
enum Bytes {
    Held(Vec<u8>),
    SpooledAt(u64),
}

/// Some changes of one part, in order.
#[derive(Default)]
pub struct Chunk {
    pub(super) packed: Vec<u8>,
    pub(super) kept: Vec<KeptAt>,
}

impl Chunk {
    pub(super) fn packed_at(&self, at: KeptAt) -> PackedChange<'_> {
        PackedChange::first_in(&self.packed[at.offset as usize..])
    }

    fn moved(&self, places: &[Places]) -> Self {
        let mut moved = Self::default();
        for &at in &self.kept {
            moved.kept.push(KeptAt { offset: moved.packed.len() as u32, ..at });
            places[at.activity as usize].with_images(self.packed_at(at), |op, seq, images| {
                // The values are those that fitted before.
                packed::append(&mut moved.packed, op, seq, images, usize::MAX);
            });
        }
        moved
    }
}

impl Rest {
    pub fn part_count(&self) -> usize {
        self.parts.list.len()
    }

    /// Where there is room for more that belongs with the transaction, if it has needed any.
    pub fn spool(&self) -> Option<&Arc<dyn Spool>> {
        self.parts.spool.as_ref()
    }

    pub fn kept(&self) -> u64 {
        self.parts.tallies.values().map(|tally| tally.kept).sum()
    }

    /// The first part with a change past this one.
    pub fn part_after(&self, seq: u64) -> usize {
        self.parts.list.partition_point(|part| part.last_seq <= seq)
    }

    /// How many of a part's changes are to one table.
    pub fn count_in(&self, part: usize, activity: usize) -> u64 {
        self.parts.list[part].segment_of(activity).map_or(0, |segment| segment.changes.into())
    }

    /// A part's changes to some tables, whose activities are given in rising order.
    pub fn load(&self, part: usize, activities: &[usize]) -> io::Result<Chunk> {
        let part = &self.parts.list[part];
        let mut chunk = Chunk::default();
        for segment in activities.iter().filter_map(|activity| part.segment_of(*activity)) {
            let (start, mut offset) = (segment.start as usize, chunk.packed.len());
            chunk.packed.resize(offset + segment.length as usize, 0);
            let into = &mut chunk.packed[offset..];
            match (&part.bytes, &self.parts.spool) {
                (Bytes::Held(bytes), _) => into.copy_from_slice(&bytes[start..start + into.len()]),
                (Bytes::SpooledAt(at), Some(spool)) => spool.read(at + start as u64, into)?,
                (Bytes::SpooledAt(_), None) => unreachable!("a part is spooled only to a spool"),
            }
            for _ in 0..segment.changes {
                chunk.kept.push(KeptAt { activity: segment.activity, offset: offset as u32 });
                offset += PackedChange::first_in(&chunk.packed[offset..]).bytes().len();
            }
        }
        let Chunk { packed, kept } = &mut chunk;
        kept.sort_by_key(|at| PackedChange::first_in(&packed[at.offset as usize..]).seq());
        Ok(self.places.as_ref().map(|places| chunk.moved(places)).unwrap_or(chunk))
    }

    pub(super) fn tally(&self, activity: usize) -> Tally {
        self.parts.tallies.get(&activity).copied().unwrap_or_default()
    }

    /// Whether no change to a watched table was dropped.
    pub(super) fn is_whole(&self) -> bool {
        self.parts.is_whole
    }

    /// Rising.
    pub(super) fn activities_in(&self, part: usize) -> Vec<usize> {
        self.parts.list[part].segments.iter().map(|it| it.activity as usize).collect()
    }

    pub(super) fn weight(&self) -> usize {
        let held = |part: &Part| match &part.bytes {
            Bytes::Held(bytes) => bytes.len(),
            Bytes::SpooledAt(_) => 0,
        };
        // A spool holds a file open, so few may wait in a queue.
        self.parts.list.iter().map(held).sum::<usize>() + self.spool().map_or(0, |_| 2 * PART_BYTES)
    }

    pub(super) fn under(&self, places: Option<Vec<Places>>) -> Self {
        Self { parts: self.parts.clone(), places }
    }
}

impl Part {
    fn segment_of(&self, activity: usize) -> Option<Segment> {
        let found = self.segments.binary_search_by_key(&activity, |it| it.activity as usize);
        found.ok().map(|index| self.segments[index])
    }
}

/// Gathers a rest, in memory that does not grow with it.
pub struct RestBuilder {
    /// Without any, all parts are held.
    spools: Option<Spools>,
    parts: Parts,
    /// The part in hand: by activity, its changes and how many they are.
    open: BTreeMap<usize, (Vec<u8>, u32)>,
    open_bytes: usize,
    last_seq: u64,
    pub bytes: u64,
}

impl RestBuilder {
    pub fn new(spools: Option<Spools>) -> Self {
        let (parts, open) = (Parts::default(), BTreeMap::new());
        Self { spools, parts, open, open_bytes: 0, last_seq: 0, bytes: 0 }
    }

    /// Returns false if the change is larger than `room`, or than any that is kept.
    pub fn add(
        &mut self,
        activity: usize,
        (op, seq): (Op, u64),
        images: Images<'_>,
        room: u64,
    ) -> io::Result<bool> {
        let room = room.min(MAX_IMAGE_BYTES as u64) as usize;
        self.add_with(activity, seq, |bytes| packed::append(bytes, op, seq, images, room))
    }

    /// Takes a change that was read back.
    pub fn add_packed(&mut self, activity: usize, change: PackedChange<'_>) -> io::Result<()> {
        let copy = |bytes: &mut Vec<u8>| {
            bytes.extend_from_slice(change.bytes());
            if change.has_cut_values() { Appended::WithCutValues } else { Appended::Whole }
        };
        self.add_with(activity, change.seq(), copy).map(drop)
    }

    fn add_with(
        &mut self,
        activity: usize,
        seq: u64,
        append: impl FnOnce(&mut Vec<u8>) -> Appended,
    ) -> io::Result<bool> {
        if self.open_bytes >= PART_BYTES {
            self.end_part();
            self.spool_last()?;
        }
        let (bytes, changes) = self.open.entry(activity).or_default();
        let before = bytes.len();
        let appended = append(bytes);
        if matches!(appended, Appended::NoRoom) {
            return Ok(false);
        }
        *changes += 1;
        self.open_bytes += bytes.len() - before;
        self.bytes += (bytes.len() - before) as u64;
        self.last_seq = seq;
        let tally = self.parts.tallies.entry(activity).or_default();
        tally.kept += 1;
        tally.has_cut_values |= matches!(appended, Appended::WithCutValues);
        Ok(true)
    }

    fn end_part(&mut self) {
        let (mut all, mut segments) = (Vec::with_capacity(self.open_bytes), Vec::new());
        for (activity, (bytes, changes)) in std::mem::take(&mut self.open) {
            let (start, length) = (all.len() as u32, bytes.len() as u32);
            if changes > 0 {
                segments.push(Segment { activity: activity as u32, changes, start, length });
            }
            all.extend(bytes);
        }
        if !segments.is_empty() {
            let last_seq = self.last_seq;
            self.parts.list.push(Part { last_seq, segments, bytes: Bytes::Held(all) });
        }
        self.open_bytes = 0;
    }

    fn spool_last(&mut self) -> io::Result<()> {
        let (Some(spools), Some(part)) = (&self.spools, self.parts.list.last_mut()) else {
            return Ok(());
        };
        let spool = match &mut self.parts.spool {
            Some(spool) => spool,
            none => none.insert(spools()?),
        };
        if let Bytes::Held(bytes) = &part.bytes {
            part.bytes = Bytes::SpooledAt(spool.append(bytes)?);
        }
        Ok(())
    }

    /// `None` if it is empty. `moved_to` says where each activity has gone since it was added to.
    pub fn finish(
        mut self,
        is_whole: bool,
        moved_to: impl Fn(usize) -> usize,
    ) -> Option<Box<Rest>> {
        self.end_part();
        let mut parts = self.parts;
        for part in &mut parts.list {
            for segment in &mut part.segments {
                segment.activity = moved_to(segment.activity as usize) as u32;
            }
            part.segments.sort_by_key(|segment| segment.activity);
        }
        parts.tallies = parts.tallies.iter().map(|(at, tally)| (moved_to(*at), *tally)).collect();
        parts.is_whole = is_whole;
        (!parts.list.is_empty()).then(|| Box::new(Rest { parts: Arc::new(parts), places: None }))
    }
}
