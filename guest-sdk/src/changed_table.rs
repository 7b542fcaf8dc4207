//! One table's share of a transaction.

use std::cell::OnceCell;
use std::rc::Rc;

use crate::cache::Cache;
use crate::pager::{Pager, Stream};
use crate::{Changes, Counts, Table, host};

pub(crate) struct TableEntry {
    pub(crate) table: Rc<Table>,
    pub(crate) stream: Stream,
    counts: Counts,
    kept: u64,
    changed_columns: OnceCell<Vec<u64>>,
}

impl TableEntry {
    pub(crate) fn fetch_all(source: &host::Transaction, cache: &Cache) -> Vec<Self> {
        let packed = source.packed_tables();
        let entries = packed.as_chunks().0.iter().enumerate();
        entries
            .map(|(index, &[layout, inserts, updates, deletes, truncates, kept])| Self {
                table: cache.layout(layout, || host::table_at(source, index as u32)),
                counts: Counts { inserts, updates, deletes, truncates },
                kept,
                changed_columns: OnceCell::new(),
                stream: Stream::of_table(index as u32),
            })
            .collect()
    }
}

/// What a transaction did to one table or partition.
#[derive(Clone, Copy)]
pub struct ChangedTable<'t> {
    pub(crate) pager: &'t Pager<'t>,
    /// All of the transaction's tables, of which this is the one at `index`.
    pub(crate) entries: &'t [TableEntry],
    pub(crate) index: u32,
}

impl<'t> ChangedTable<'t> {
    #[inline]
    pub(crate) fn entry(self) -> &'t TableEntry {
        &self.entries[self.index as usize]
    }

    /// The table's name and shape.
    pub fn table(self) -> &'t Table {
        &self.entry().table
    }

    /// The exact counts.
    pub fn counts(self) -> Counts {
        self.entry().counts
    }

    /// How many of the changes have their images kept. Asking does not count as reading them.
    pub fn kept(self) -> u64 {
        self.entry().kept
    }

    /// Each column that updates changed, with how many did. Exact, unless Postgres sent no old
    /// image: then the host adds the gap finding `old_image_missing`.
    pub fn changed_columns(self) -> impl Iterator<Item = (&'t str, u64)> {
        let counts =
            self.entry().changed_columns.get_or_init(|| match self.entry().counts.updates {
                0 => Vec::new(),
                _ => self.pager.source.packed_changed_columns(self.index),
            });
        let columns = self.table().columns().iter().zip(counts);
        columns.filter(|(_, count)| **count > 0).map(|(column, count)| (column.name(), *count))
    }

    /// The kept changes.
    pub fn changes(self) -> Changes<'t> {
        Changes::new(std::iter::once(self), None)
    }
}
