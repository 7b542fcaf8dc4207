//! Pages of a transaction's changes: first those in its record, then those in its rest.

use std::io;

use crate::evidence::change::Change;
use crate::evidence::rest::Chunk;
use crate::evidence::transaction::Transaction;

/// A page ends with the change that takes it past this.
const PAGE_BYTES: usize = 1 << 20;

/// For one call. It holds the last part that was read, since small pages come back to it.
#[derive(Default)]
pub struct Pager {
    part: Option<(usize, Vec<usize>)>,
    chunk: Chunk,
}

/// What is left of a page.
struct Room {
    bytes: usize,
    changes: usize,
}

impl Room {
    fn is_left(&self) -> bool {
        self.bytes > 0 && self.changes > 0
    }

    fn fill<'a>(
        &mut self,
        changes: impl Iterator<Item = Change<'a>>,
        add: &mut impl FnMut(Change<'_>),
    ) {
        for change in changes {
            if !self.is_left() {
                return;
            }
            self.bytes = self.bytes.saturating_sub(change.packed.bytes().len());
            self.changes -= 1;
            add(change);
        }
    }
}

impl Pager {
    /// Up to `limit` changes past `seq`, to the tables whose activities are given in rising order.
    pub fn after(
        &mut self,
        tx: &Transaction,
        activities: &[usize],
        (seq, limit): (u64, usize),
        mut add: impl FnMut(Change<'_>),
    ) -> io::Result<()> {
        let mut room = Room { bytes: PAGE_BYTES, changes: limit };
        let is_wanted = |change: &Change<'_>| {
            change.packed.seq() > seq && activities.binary_search(&change.activity).is_ok()
        };
        room.fill(tx.changes().filter(is_wanted), &mut add);
        let Some(rest) = &tx.rest else { return Ok(()) };
        for part in rest.part_after(seq)..rest.part_count() {
            if !room.is_left() {
                break;
            }
            if self.part.as_ref().is_none_or(|held| (held.0, &*held.1) != (part, activities)) {
                self.chunk = rest.load(part, activities)?;
                self.part = Some((part, activities.into()));
            }
            room.fill(self.chunk.changes_after(tx, seq), &mut add);
        }
        Ok(())
    }
}

/// The changes to one table that follow its first `skip`.
pub fn skipping(
    tx: &Transaction,
    activity: usize,
    skip: u64,
    mut add: impl FnMut(Change<'_>),
) -> io::Result<()> {
    let mut room = Room { bytes: PAGE_BYTES, changes: usize::MAX };
    room.fill(tx.changes().filter(|it| it.activity == activity).skip(skip as usize), &mut add);
    let Some(rest) = &tx.rest else { return Ok(()) };
    let mut skip = skip.saturating_sub(tx.tables[activity].kept);
    for part in 0..rest.part_count() {
        let count = rest.count_in(part, activity);
        if skip < count && room.is_left() {
            let chunk = rest.load(part, &[activity])?;
            room.fill(chunk.changes_after(tx, 0).skip(skip as usize), &mut add);
        }
        skip = skip.saturating_sub(count);
    }
    Ok(())
}
