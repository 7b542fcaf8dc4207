//! The iterator over a transaction's changes.

use std::sync::{Arc, OnceLock};

use crate::change::{Bookmark, Place};
use crate::changed_table::TableEntry;
use crate::packed::{Packed, split_off_table_index};
use crate::pager::{Pager, PinnedPage, Stream, TransientPage};
use crate::{Change, ChangedTable, Operation};

/// Kept changes, in the order in which they were made. Any number of them take constant memory.
pub struct Changes<'t>(Option<Cursor<'t>>);

impl<'t> Changes<'t> {
    pub(crate) fn new(
        tables: impl Iterator<Item = ChangedTable<'t>>,
        only: Option<Operation>,
    ) -> Self {
        let wanted_of = |table: &ChangedTable| match only {
            Some(operation) => table.counts().of(operation),
            None => table.counts().total(),
        };
        // A table with nothing to show is not read, so what was cut from it makes no gap.
        let mut tables = tables.filter(|table| wanted_of(table) > 0).peekable();
        let Some(first) = tables.next() else { return Self(None) };
        let mut wanted = wanted_of(&first);
        let mut stream = &first.entry().stream;
        if tables.peek().is_some() {
            let mut indexes = vec![first.index];
            for table in tables {
                wanted += wanted_of(&table);
                indexes.push(table.index);
            }
            stream = first.pager.merged(indexes.into());
        }
        Self(Some(Cursor {
            pager: first.pager,
            entries: first.entries,
            stream,
            only,
            wanted,
            read: 0,
            last_seq: 0,
            page: Page::Pinned { unread: &[], next: &stream.first_page },
        }))
    }
}

impl<'t> Iterator for Changes<'t> {
    type Item = Change<'t>;

    #[inline]
    fn next(&mut self) -> Option<Change<'t>> {
        self.0.as_mut()?.next_wanted()
    }
}

struct Cursor<'t> {
    pager: &'t Pager<'t>,
    entries: &'t [TableEntry],
    stream: &'t Stream,
    only: Option<Operation>,
    /// Starts at the exact count, not the kept one: the host must see that cut changes were wanted.
    wanted: u64,
    read: u64,
    last_seq: u64,
    page: Page<'t>,
}

enum Page<'t> {
    Pinned { unread: &'t [u8], next: &'t OnceLock<Box<PinnedPage>> },
    Transient { page: Arc<TransientPage>, offset: usize },
}

impl<'t> Cursor<'t> {
    #[inline]
    fn next_wanted(&mut self) -> Option<Change<'t>> {
        while self.wanted > 0 {
            let Some(change) = self.next_on_page() else {
                self.turn_page();
                continue;
            };
            self.read += 1;
            self.last_seq = change.seq();
            if self.only.is_none_or(|operation| change.operation() == operation) {
                self.wanted -= 1;
                return Some(change);
            }
        }
        None
    }

    #[inline]
    fn next_on_page(&mut self) -> Option<Change<'t>> {
        let Self { pager, entries, stream, .. } = *self;
        let split_off_table = |unread: &mut &[u8]| {
            let index = stream.only_table().unwrap_or_else(|| split_off_table_index(unread));
            &*entries[index as usize].table
        };
        match &mut self.page {
            Page::Pinned { unread, .. } if !unread.is_empty() => {
                let table = split_off_table(unread);
                Some(Change { table, place: Place::Pinned(Packed::split_off(unread)) })
            }
            Page::Transient { page, offset } if *offset < page.bytes.len() => {
                let mut unread = &page.bytes[*offset..];
                let table = split_off_table(&mut unread);
                let bookmark = Bookmark::new(pager, stream, page, page.bytes.len() - unread.len());
                Packed::split_off(&mut unread);
                *offset = page.bytes.len() - unread.len();
                Some(Change { table, place: Place::Transient(bookmark) })
            }
            _ => None,
        }
    }

    fn turn_page(&mut self) {
        let start = self.stream.start_after(self.read, self.last_seq);
        let pinned = match self.page {
            Page::Pinned { next, .. } => self.pager.pinned(next, self.stream, start),
            Page::Transient { .. } => None,
        };
        self.page = match pinned {
            Some(page) => Page::Pinned { unread: &page.bytes, next: &page.next },
            None => Page::Transient { page: self.pager.transient(self.stream, start), offset: 0 },
        };
        let is_past_the_end = match &self.page {
            Page::Pinned { unread, .. } => unread.is_empty(),
            Page::Transient { page, .. } => page.bytes.is_empty(),
        };
        if is_past_the_end {
            self.wanted = 0;
        }
    }
}
