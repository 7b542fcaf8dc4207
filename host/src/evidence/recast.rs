//! A transaction's changes under other layouts, for a reader who knows the tables by other names.

use std::sync::Arc;

use super::places::Places;
use super::table::Table;
use super::transaction::{Activity, Transaction};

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
            recast.rest = self.rest.clone();
            return recast;
        }
        for activity in &mut recast.tables {
            activity.kept = 0;
        }
        let places = tables.iter().map(|(table, places)| Places {
            of_columns: places.to_vec(),
            width: table.layout.columns.len(),
        });
        let places: Vec<_> = places.collect();
        for change in self.changes() {
            places[change.activity].with_images(change.packed, |op, seq, images| {
                // The values are those that fitted before.
                recast.keep(change.activity, op, seq, images, usize::MAX);
            });
        }
        recast.rest = self.rest.as_ref().map(|rest| Box::new(rest.under(Some(places))));
        recast
    }
}
