//! A transaction's changes under other layouts, for a reader who knows the tables by other names.

use std::sync::Arc;

use super::Value;
use super::packed::PackedImage;
use super::table::Table;
use super::transaction::{Activity, Transaction};
use super::value::Images;

impl Transaction {
    /// Only its tables and changes. `tables` has, for each of its own, the one to stand in and
    /// where each column goes. Two columns share a place if one was renamed in mid-transaction.
    pub fn recast(&self, tables: &[(Arc<Table>, &[usize])]) -> Self {
        let mut recast = Self::default();
        for (activity, (table, places)) in self.tables.iter().zip(tables) {
            let mut changed_columns = vec![0_u64; table.layout.columns.len()];
            for (count, &place) in activity.changed_columns.iter().zip(*places) {
                changed_columns[place] = changed_columns[place].saturating_add(*count);
            }
            let table = table.clone();
            recast.tables.push(Activity { table, changed_columns, ..activity.clone() });
        }
        if tables.iter().all(|(table, places)| table.layout.columns.len() == places.len()) {
            recast.packed = self.packed.clone();
            recast.kept = self.kept.clone();
            return recast;
        }
        for activity in &mut recast.tables {
            activity.kept = 0;
        }
        for change in self.changes() {
            let (table, places) = &tables[change.activity];
            let moved = |image| moved(image, places, table.layout.columns.len());
            let old = change.packed.old_image().map(moved);
            let new = change.packed.new_image().map(moved);
            let images = Images { old: old.as_deref(), new: new.as_deref() };
            let (op, seq) = (change.packed.op(), change.packed.seq());
            // The values are those that fitted before.
            recast.keep(change.activity, op, seq, images, usize::MAX);
        }
        recast
    }
}

fn moved<'a>(image: PackedImage<'a>, places: &[usize], width: usize) -> Vec<Value<'a>> {
    let mut row = vec![Value::Absent; width];
    for (position, &place) in places.iter().enumerate() {
        if row[place] == Value::Absent {
            row[place] = image.get(position);
        }
    }
    row
}
