//! Answers a lookup. A copy holds the rows as they are after the transaction in hand; how they were
//! before is worked out from that transaction's old images, the first time that it is asked.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Mirror;
use super::copy::{self, Copy};
use super::rows::{RowStore, Shelf};
use super::table::{Mirrored, activities_of};
use crate::evidence::Value;
use crate::evidence::op::Op;
use crate::evidence::packed;
use crate::evidence::table::{Layout, Table};
use crate::evidence::transaction::Transaction;
use crate::evidence::value::Images;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Before,
    After,
}

pub enum Answer {
    /// The row, as a packed insert into this table.
    Found(Arc<Table>, Vec<u8>),
    Missing,
    Unknown(String),
    /// The key has this many columns, and not as many as were given.
    KeyHas(usize),
}

/// What the transaction in hand has replaced.
#[derive(Default, Serialize, Deserialize)]
pub struct Earlier {
    /// For each key that it changed, the row before.
    shelf: Option<Shelf>,
    is_filled: bool,
    /// The rows as they were when it first truncated the table.
    truncated: Option<Shelf>,
}

/// The table as lookups give it.
pub struct Shown {
    table: Arc<Table>,
    /// For each of its columns.
    slots: Vec<Option<usize>>,
    /// How many the copy had then.
    slot_count: usize,
}

impl Earlier {
    /// Leaves `shelf` an empty one.
    pub fn truncate(
        &mut self,
        shelf: &mut Shelf,
        rows: &mut RowStore,
        made: &mut u64,
    ) -> Result<()> {
        if self.truncated.is_some() {
            return rows.clear(*shelf);
        }
        self.truncated = Some(std::mem::replace(shelf, rows.new_shelf(made)?));
        Ok(())
    }

    pub fn forget(&mut self, rows: &mut RowStore) -> Result<()> {
        if let Some(shelf) = self.shelf.filter(|_| std::mem::take(&mut self.is_filled)) {
            rows.clear(shelf)?;
        }
        self.truncated.take().map_or(Ok(()), |shelf| rows.drop_shelf(shelf))
    }

    pub fn remove(&mut self, rows: &mut RowStore) -> Result<()> {
        let Self { shelf, truncated, .. } = std::mem::take(self);
        shelf.into_iter().chain(truncated).try_for_each(|shelf| rows.drop_shelf(shelf))
    }

    /// `None` if the transaction left the table alone.
    fn filled(
        &mut self,
        (name, copy): (&str, &mut Copy),
        tx: &Transaction,
        rows: &mut RowStore,
        made: &mut u64,
    ) -> Result<Option<Shelf>> {
        if self.is_filled {
            return Ok(self.shelf);
        }
        let activities = activities_of(name, tx);
        if activities.is_empty() {
            return Ok(None);
        }
        let shelf = *self.shelf.insert(self.shelf.map_or_else(|| rows.new_shelf(made), Ok)?);
        let mut is_truncated = false;
        // The first change to a key says how it stood.
        tx.for_each_kept(&activities, |change| {
            is_truncated |= change.packed.op() == Op::Truncate;
            let (old, new) = (change.packed.old_image(), change.packed.new_image());
            for (image, existed) in [(old, true), (new, false)] {
                let Some(image) = image.filter(|_| !is_truncated) else { continue };
                let row = copy.row(change.table, image, old)?;
                if let Some(key) = copy.key_of(&row)? {
                    rows.insert(shelf, &key, existed.then(|| copy::encode(&row)).as_deref())?;
                }
            }
            anyhow::Ok(())
        })?;
        self.is_filled = true;
        Ok(Some(shelf))
    }
}

impl Shown {
    /// With the boundary's columns or, in a fixture that lists none, the copy's.
    fn new(name: &str, listed: &Layout, copy: &Copy) -> Self {
        let mut layout = listed.clone();
        if layout.columns.is_empty() {
            let (schema, name) = name.split_once('.').unwrap_or_default();
            let columns: Vec<_> = copy.slots.iter().map(|slot| slot.column.clone()).collect();
            let key = copy.key.iter().map(|(slot, _)| columns[*slot].name.clone()).collect();
            layout = Layout { schema: schema.into(), name: name.into(), key, columns, ..layout };
        }
        let slots = layout.columns.iter().map(|column| copy.slot(&column.name)).collect();
        Self { table: Table::new(layout), slots, slot_count: copy.slots.len() }
    }

    fn answer(&self, mut row: Vec<Value<'_>>) -> Answer {
        let mut take = |slot: usize| Some(std::mem::replace(row.get_mut(slot)?, Value::Absent));
        let values =
            self.slots.iter().map(|slot| slot.and_then(&mut take).unwrap_or(Value::Absent));
        let (values, mut packed) = (values.collect::<Vec<_>>(), Vec::new());
        let images = Images { old: None, new: Some(&values) };
        packed::append(&mut packed, Op::Insert, 0, images, usize::MAX);
        Answer::Found(self.table.clone(), packed)
    }
}

impl Mirror {
    /// `key` is in the order of the table's key. `None` if the rows cannot be read. That is the
    /// host's failure and not the plugin's, so [`Self::pass`] then returns it.
    pub fn lookup(&mut self, name: &str, key: &[String], moment: Moment) -> Option<Answer> {
        if self.failure.is_some() {
            return None;
        }
        self.find(name, key, moment).map_err(|error| self.failure = Some(error)).ok()
    }

    fn find(&mut self, name: &str, key: &[String], moment: Moment) -> Result<Answer> {
        let (rows, made) = (&mut self.rows, &mut self.state.copies_made);
        let (copy, earlier, listing, shown) = match self.state.tables.get_mut(name) {
            Some(Mirrored { serving: Some(copy), earlier, listing, shown, .. }) => {
                (copy, earlier, listing, shown)
            }
            Some(table) => return Ok(Answer::Unknown(table.why_unknown().into())),
            None => return Ok(Answer::Unknown(Mirrored::default().why_unknown().into())),
        };
        if key.len() != copy.key.len() {
            return Ok(Answer::KeyHas(copy.key.len()));
        }
        let mut bytes = Vec::with_capacity(32);
        for (text, (_, equality)) in key.iter().zip(&copy.key) {
            equality.append(text, &mut bytes);
        }
        let (mut shelf, mut replaced) = (copy.shelf, None);
        if let Some(tx) = self.in_hand.as_ref().filter(|_| moment == Moment::Before) {
            shelf = earlier.truncated.unwrap_or(shelf);
            if let Some(of_replaced) = earlier.filled((name, copy), tx, rows, made)? {
                replaced = rows.get(of_replaced, &bytes)?;
            }
        }
        let found = if replaced.is_some() { replaced } else { rows.get(shelf, &bytes)? };
        let Some(found) = found.flatten() else {
            let may_miss = key.iter().zip(&copy.key).any(|(text, (_, it))| it.may_miss(text));
            let why = "its key may match in another case, which only the server can tell";
            return Ok(if may_miss { Answer::Unknown(why.into()) } else { Answer::Missing });
        };
        let row = copy::decode(&found)?;
        shown.take_if(|shown| shown.slot_count != copy.slots.len());
        Ok(shown.get_or_insert_with(|| Shown::new(name, &listing.layout, copy)).answer(row))
    }
}
