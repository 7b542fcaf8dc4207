//! One table's share of a transaction, and the paging of its changes.

use std::cell::OnceCell;
use std::rc::Rc;

use crate::cache::Cache;
use crate::{Change, Counts, Operation, Table, host};

pub(crate) struct TableEntry {
    index: u32,
    table: Rc<Table>,
    counts: Counts,
    kept: u64,
    changed_columns: OnceCell<Vec<u64>>,
    first_page: OnceCell<Page>,
}

/// Pages stay until the transaction ends, so that changes can borrow from them.
struct Page {
    bytes: Vec<u8>,
    next: OnceCell<Box<Page>>,
}

impl TableEntry {
    pub(crate) fn fetch_all(source: &host::Transaction, cache: &Cache) -> Vec<Self> {
        let packed = source.packed_tables();
        let entries = packed.as_chunks().0.iter().enumerate();
        entries
            .map(|(index, &[layout, inserts, updates, deletes, truncates, kept])| Self {
                index: index as u32,
                table: cache.layout(layout, || host::table_at(source, index as u32)),
                counts: Counts { inserts, updates, deletes, truncates },
                kept,
                changed_columns: OnceCell::new(),
                first_page: OnceCell::new(),
            })
            .collect()
    }
}

/// What a transaction did to one table or partition.
#[derive(Clone, Copy)]
pub struct ChangedTable<'t> {
    source: &'t host::Transaction,
    entry: &'t TableEntry,
}

impl<'t> ChangedTable<'t> {
    pub(crate) fn new(source: &'t host::Transaction, entry: &'t TableEntry) -> Self {
        Self { source, entry }
    }

    /// The table's name and shape.
    pub fn table(self) -> &'t Table {
        &self.entry.table
    }

    /// The exact counts.
    pub fn counts(self) -> Counts {
        self.entry.counts
    }

    /// How many of the changes have their images kept. Asking does not count as reading them.
    pub fn kept(self) -> u64 {
        self.entry.kept
    }

    /// Each column that updates changed, with how many did. Exact, unless Postgres sent no old
    /// image: then the host adds the gap finding `old_image_missing`.
    pub fn changed_columns(self) -> impl Iterator<Item = (&'t str, u64)> {
        let counts = self.entry.changed_columns.get_or_init(|| match self.entry.counts.updates {
            0 => Vec::new(),
            _ => self.source.packed_changed_columns(self.entry.index),
        });
        let columns = self.table().columns().iter().zip(counts);
        columns.filter(|(_, count)| **count > 0).map(|(column, count)| (column.name(), *count))
    }

    /// The kept changes.
    pub fn changes(self) -> Changes<'t> {
        Changes::new(std::iter::once(self), None)
    }

    fn fetch_page(self, skip: u32) -> Page {
        Page { bytes: self.source.packed_changes(self.entry.index, skip), next: OnceCell::new() }
    }
}

/// Kept changes, in the order in which they were made.
pub struct Changes<'t>(Order<'t>);

enum Order<'t> {
    OneTable(Cursor<'t>),
    Merged(std::vec::IntoIter<Change<'t>>),
}

impl<'t> Changes<'t> {
    pub(crate) fn new(
        tables: impl Iterator<Item = ChangedTable<'t>>,
        only: Option<Operation>,
    ) -> Self {
        // A table with nothing to show is not read, so what was cut from it makes no gap.
        let mut cursors = tables
            .filter(|table| only.is_none_or(|operation| table.counts().of(operation) > 0))
            .map(|table| Cursor { table, only, page: None, unread: &[], read: 0 });
        Self(match (cursors.next(), cursors.next()) {
            (Some(cursor), None) => Order::OneTable(cursor),
            (first, second) => {
                let mut all: Vec<_> =
                    first.into_iter().chain(second).chain(cursors).flatten().collect();
                all.sort_unstable_by_key(Change::seq);
                Order::Merged(all.into_iter())
            }
        })
    }
}

impl<'t> Iterator for Changes<'t> {
    type Item = Change<'t>;

    #[inline]
    fn next(&mut self) -> Option<Change<'t>> {
        match &mut self.0 {
            Order::OneTable(cursor) => cursor.next(),
            Order::Merged(changes) => changes.next(),
        }
    }
}

struct Cursor<'t> {
    table: ChangedTable<'t>,
    only: Option<Operation>,
    page: Option<&'t Page>,
    unread: &'t [u8],
    read: u32,
}

impl Cursor<'_> {
    /// Goes by the exact count, not the kept one: the host must see that cut changes were wanted.
    fn turn_page(&mut self) -> Option<()> {
        if u64::from(self.read) >= self.table.counts().total() {
            return None;
        }
        let fetch = || self.table.fetch_page(self.read);
        let page = match self.page {
            None => self.table.entry.first_page.get_or_init(fetch),
            Some(page) => page.next.get_or_init(|| Box::new(fetch())),
        };
        if page.bytes.is_empty() {
            return None;
        }
        (self.page, self.unread) = (Some(page), &page.bytes);
        Some(())
    }
}

impl<'t> Iterator for Cursor<'t> {
    type Item = Change<'t>;

    #[inline]
    fn next(&mut self) -> Option<Change<'t>> {
        loop {
            if self.unread.is_empty() {
                self.turn_page()?;
            }
            let change = Change::split_off(self.table.table(), &mut self.unread);
            self.read += 1;
            if self.only.is_none_or(|operation| change.operation() == operation) {
                return Some(change);
            }
        }
    }
}
