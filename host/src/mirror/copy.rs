//! One snapshot of a table, with the changes since.
//!
//! A row is kept as a list of values, whose places are the copy's *slots*. A slot follows its column
//! through renames, and a column that is added gets the next.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::key::Equality;
use super::rows::{RowStore, Shelf};
use crate::evidence::Value;
use crate::evidence::change::Change;
use crate::evidence::packed::PackedImage;
use crate::evidence::rows::{Rows, Snapshot};
use crate::evidence::table::{Column, Layout, Table};

/// A replay can bring any number of layouts.
const MAX_REMEMBERED_LAYOUTS: usize = 4096;

/// A reason why a copy may no longer be the table.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Doubt(pub &'static str);

pub const RETYPED: Doubt = Doubt("one of its columns has a new type");
const MISFIT: Doubt = Doubt("a change did not fit the rows that were known");

#[derive(Serialize, Deserialize)]
pub struct Copy {
    pub shelf: Shelf,
    pub snapshot: Snapshot,
    pub slots: Vec<Slot>,
    /// The key's slots, in the key's order.
    pub key: Vec<(usize, Equality)>,
    /// By table id: the slot of each of its columns.
    #[serde(skip)]
    slots_of: HashMap<u64, Arc<[usize]>>,
}

#[derive(Serialize, Deserialize)]
pub struct Slot {
    /// As the boundary names it.
    pub column: Column,
    pub is_concealed: bool,
    /// Every row has a value for it.
    pub is_whole: bool,
}

impl Copy {
    pub fn new(shelf: Shelf, snapshot: Snapshot, layout: &Layout) -> Self {
        let slot = |column: &Column| Slot {
            column: column.clone(),
            is_concealed: snapshot.concealed.contains(&column.name),
            is_whole: true,
        };
        let slots = layout.columns.iter().map(slot).collect();
        let key = layout.key.iter().filter_map(|name| layout.position(name));
        let key = key.map(|slot| (slot, Equality::of(&layout.columns[slot].type_name))).collect();
        Self { shelf, snapshot, slots, key, slots_of: HashMap::new() }
    }

    pub fn slot(&self, name: &str) -> Option<usize> {
        self.slots.iter().position(|slot| slot.column.name == name)
    }

    /// `renames` are from the old name to the new.
    pub fn rename(&mut self, renames: &BTreeMap<&str, &str>) -> Result<(), Doubt> {
        self.slots_of.clear();
        for slot in &mut self.slots {
            if let Some(new) = renames.get(&*slot.column.name) {
                slot.column.name = (*new).into();
            }
        }
        let holders = |name: &str| self.slots.iter().filter(|it| it.column.name == name).count();
        if renames.values().any(|name| holders(name) > 1) {
            return Err(Doubt("a column took the name of another"));
        }
        Ok(())
    }

    /// So that a later column of that name does not get its values.
    pub fn retire(&mut self, name: &str) {
        if let Some(slot) = self.slot(name) {
            // No column's name has this character.
            self.slots[slot].column.name = format!("\0{slot}");
        }
    }

    fn slots_of(&mut self, table: &Table) -> Result<Arc<[usize]>, Doubt> {
        if let Some(slots) = self.slots_of.get(&table.id) {
            return Ok(slots.clone());
        }
        let mut found = Vec::new();
        for column in &table.layout.columns {
            let name = column.name_in_boundary();
            let slot = self.slot(name).unwrap_or_else(|| {
                let column = Column::new(name.into(), column.type_name.clone());
                self.slots.push(Slot { column, is_concealed: false, is_whole: false });
                self.slots.len() - 1
            });
            if spell_apart(&self.slots[slot].column.type_name, &column.type_name) {
                return Err(RETYPED);
            }
            found.push(slot);
        }
        if self.slots_of.len() == MAX_REMEMBERED_LAYOUTS {
            self.slots_of.clear();
        }
        Ok(self.slots_of.entry(table.id).or_insert(found.into()).clone())
    }

    /// An image's values by slot. What it leaves out because it is as in `old` is taken from there.
    pub fn row<'a>(
        &mut self,
        table: &Table,
        image: PackedImage<'a>,
        old: Option<PackedImage<'a>>,
    ) -> Result<Vec<Value<'a>>, Doubt> {
        let slots = self.slots_of(table)?;
        let mut row = vec![Value::Absent; self.slots.len()];
        for (position, &slot) in slots.iter().enumerate() {
            row[slot] = match image.get(position) {
                Value::Absent => continue,
                Value::NotSent => old.map_or(Value::Absent, |old| old.get(position)),
                Value::Sensitive(_) if !self.slots[slot].is_concealed => {
                    return Err(Doubt("one of its columns has become sensitive"));
                }
                value => value,
            };
        }
        Ok(row)
    }

    /// `None` for a key that is not text, which no lookup can ask for.
    pub fn key_of(&self, row: &[Value<'_>]) -> Result<Option<Vec<u8>>, Doubt> {
        let mut key = Vec::with_capacity(32);
        for &(slot, equality) in &self.key {
            match &row[slot] {
                Value::Text(text) => equality.append(text, &mut key),
                Value::Raw(_) | Value::Cut { .. } => return Ok(None),
                _ => return Err(Doubt("a row's key was missing or concealed")),
            }
        }
        Ok(Some(key))
    }

    pub fn load(&mut self, part: &Rows, rows: &mut RowStore) -> Result<()> {
        for image in part.images() {
            let row = self.row(part.table(), image, None)?;
            if let Some(key) = self.key_of(&row)?
                && !rows.insert(self.shelf, &key, Some(&encode(&row)))?
            {
                return Err(Doubt("two rows of its snapshot have one key").into());
            }
        }
        Ok(())
    }

    /// Until it `is_exact`, it may hold the change already, or later ones. The last change to each
    /// key decides, so it is right once all those have come.
    pub fn apply(&mut self, change: Change<'_>, is_exact: bool, rows: &mut RowStore) -> Result<()> {
        let (old, new) = (change.packed.old_image(), change.packed.new_image());
        let old_row = old.map(|old| self.row(change.table, old, None)).transpose()?;
        let old_key = old_row.map_or(Ok(None), |row| self.key_of(&row))?;
        let mut row = new.map(|new| self.row(change.table, new, old)).transpose()?;
        let new_key = row.as_ref().map_or(Ok(None), |row| self.key_of(row))?;
        let stored;
        if let Some(row) = row.as_mut().filter(|row| row.contains(&Value::Absent)) {
            // A fixture gives only the columns that matter to it.
            let key = old_key.as_ref().filter(|_| is_exact);
            stored = key.map_or(Ok(None), |key| rows.get(self.shelf, key))?.flatten();
            fill(row, stored.as_deref().map(decode).transpose()?.unwrap_or_default());
            for (slot, value) in self.slots.iter_mut().zip(row) {
                slot.is_whole &= *value != Value::Absent;
            }
        }
        let mut fits = true;
        if let Some(old_key) = old_key.as_ref().filter(|_| old_key != new_key) {
            fits &= rows.delete(self.shelf, old_key)?;
        }
        if let Some((key, row)) = new_key.as_ref().zip(row.as_deref().map(encode)) {
            let is_update = old_key == new_key;
            if !(is_update && rows.update(self.shelf, key, &row)?) {
                let is_new = rows.insert(self.shelf, key, Some(&row))?;
                fits &= is_new && !is_update;
                if !is_new {
                    rows.update(self.shelf, key, &row)?;
                }
            }
        }
        if is_exact && !fits { Err(MISFIT.into()) } else { Ok(()) }
    }
}

/// Whether a column can go from one type to the other with no rewrite, and its values then read
/// otherwise. Other names may differ by chance: the stream does not tell of a type's rename.
fn spell_apart(a: &str, b: &str) -> bool {
    let family = |name: &str| match name {
        "timestamp" | "timestamptz" => Some("time"),
        "cidr" | "inet" => Some("address"),
        "int4" | "oid" | "regclass" | "regproc" | "regprocedure" | "regoper" | "regoperator"
        | "regtype" | "regrole" | "regnamespace" | "regconfig" | "regdictionary"
        | "regcollation" => Some("oid"),
        _ => None,
    };
    a != b && family(a).is_some() && family(a) == family(b)
}

/// Gives a row's absent columns the values that another has.
fn fill<'a>(row: &mut [Value<'a>], other: Vec<Value<'a>>) {
    for (value, other) in row.iter_mut().zip(other).filter(|(value, _)| **value == Value::Absent) {
        *value = other;
    }
}

pub fn encode(row: &[Value<'_>]) -> Vec<u8> {
    postcard::to_extend(row, Vec::with_capacity(256)).expect("a Vec takes every write")
}

pub fn decode(bytes: &[u8]) -> Result<Vec<Value<'_>>> {
    postcard::from_bytes(bytes).context("a row is damaged")
}
