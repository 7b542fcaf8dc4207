//! Holds the pages of a transaction's changes, in bounded memory.
//!
//! The first pages are *pinned*: they stay until the transaction ends, so values can borrow from
//! them. Later pages are *transient*: only the last few are held, and one that is needed again is
//! fetched again. That relies on the host giving the same page for the same request.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use bumpalo::Bump;

use crate::{Value, host};

/// Enough that ordinary transactions never meet a transient page.
const MAX_PINNED_BYTES: usize = 16 << 20;
/// Not counting those that an iterator stands in.
const MAX_IDLE_PAGES: usize = 4;

pub(crate) struct Pager<'a> {
    pub(crate) source: &'a host::Transaction,
    pinned_bytes: Cell<usize>,
    /// The most recently used is last.
    transient: RefCell<Vec<Rc<TransientPage>>>,
    first_merged: OnceCell<Box<MergedStream>>,
    /// Values that were borrowed from transient pages.
    copies: Bump,
}

/// The changes of one or several tables, as a series of pages.
pub(crate) struct Stream {
    tables: Tables,
    pub(crate) first_page: OnceCell<Box<PinnedPage>>,
}

/// Indexes into the transaction's tables.
#[derive(Clone, PartialEq, Eq)]
enum Tables {
    One(u32),
    Several(Rc<[u32]>),
}

/// A link in a list that grows while its streams are borrowed.
struct MergedStream {
    stream: Stream,
    next: OnceCell<Box<MergedStream>>,
}

pub(crate) struct PinnedPage {
    pub(crate) bytes: Vec<u8>,
    pub(crate) next: OnceCell<Box<PinnedPage>>,
}

pub(crate) struct TransientPage {
    tables: Tables,
    pub(crate) start: PageStart,
    pub(crate) bytes: Vec<u8>,
}

/// For one table, how many changes precede a page. For several, the `seq` that it follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct PageStart(u64);

impl Stream {
    pub(crate) fn of_table(index: u32) -> Self {
        Self { tables: Tables::One(index), first_page: OnceCell::new() }
    }

    /// The table of every change. Without one, each change follows its table's index.
    #[inline]
    pub(crate) fn only_table(&self) -> Option<u32> {
        match self.tables {
            Tables::One(index) => Some(index),
            Tables::Several(_) => None,
        }
    }

    pub(crate) fn start_after(&self, changes_read: u64, last_seq: u64) -> PageStart {
        match self.tables {
            Tables::One(_) => PageStart(changes_read),
            Tables::Several(_) => PageStart(last_seq),
        }
    }
}

impl<'a> Pager<'a> {
    pub(crate) fn new(source: &'a host::Transaction) -> Self {
        Self {
            source,
            pinned_bytes: Cell::new(0),
            transient: RefCell::default(),
            first_merged: OnceCell::new(),
            copies: Bump::new(),
        }
    }

    /// The one stream of these tables, so that reading them again fetches no pinned page again.
    pub(crate) fn merged(&self, indexes: Rc<[u32]>) -> &Stream {
        let tables = Tables::Several(indexes);
        let mut slot = &self.first_merged;
        loop {
            let link = slot.get_or_init(|| {
                let stream = Stream { tables: tables.clone(), first_page: OnceCell::new() };
                Box::new(MergedStream { stream, next: OnceCell::new() })
            });
            if link.stream.tables == tables {
                return &link.stream;
            }
            slot = &link.next;
        }
    }

    /// The page that belongs in `slot`, or `None` if it is not there and no more can be pinned.
    pub(crate) fn pinned<'t>(
        &self,
        slot: &'t OnceCell<Box<PinnedPage>>,
        stream: &Stream,
        start: PageStart,
    ) -> Option<&'t PinnedPage> {
        if slot.get().is_none() && self.pinned_bytes.get() >= MAX_PINNED_BYTES {
            return None;
        }
        Some(slot.get_or_init(|| {
            let bytes = self.fetch(stream, start);
            self.pinned_bytes.update(|pinned| pinned + bytes.len());
            Box::new(PinnedPage { bytes, next: OnceCell::new() })
        }))
    }

    pub(crate) fn transient(&self, stream: &Stream, start: PageStart) -> Rc<TransientPage> {
        let mut pages = self.transient.borrow_mut();
        let is_wanted =
            |page: &Rc<TransientPage>| page.start == start && page.tables == stream.tables;
        if let Some(latest) = pages.last().filter(|page| is_wanted(page)) {
            return Rc::clone(latest);
        }
        let page = match pages.iter().position(is_wanted) {
            Some(position) => pages.remove(position),
            None => {
                make_room(&mut pages);
                let bytes = self.fetch(stream, start);
                Rc::new(TransientPage { tables: stream.tables.clone(), start, bytes })
            }
        };
        pages.push(Rc::clone(&page));
        page
    }

    /// A copy that lasts as long as the transaction.
    pub(crate) fn keep(&self, value: Value<'_>) -> Value<'_> {
        match value {
            Value::Text(text) => Value::Text(self.copies.alloc_str(text)),
            Value::Sensitive(digest) => Value::Sensitive(self.copies.alloc_str(digest)),
            Value::Raw(bytes) => Value::Raw(self.copies.alloc_slice_copy(bytes)),
            Value::Cut { bytes, sha256 } => {
                Value::Cut { bytes, sha256: self.copies.alloc(*sha256) }
            }
            Value::Null => Value::Null,
            Value::NotSent => Value::NotSent,
            Value::Absent => Value::Absent,
        }
    }

    fn fetch(&self, stream: &Stream, PageStart(start): PageStart) -> Vec<u8> {
        match &stream.tables {
            Tables::One(index) => match u32::try_from(start) {
                Ok(skip) => self.source.packed_changes(*index, skip),
                Err(_) => panic!("one table has more changes than `packed-changes` can skip"),
            },
            Tables::Several(indexes) => self.source.packed_page(indexes, start),
        }
    }
}

/// Drops the idle pages that were used longest ago.
fn make_room(pages: &mut Vec<Rc<TransientPage>>) {
    let is_idle = |page: &Rc<TransientPage>| Rc::strong_count(page) == 1;
    while pages.iter().filter(|page| is_idle(page)).count() >= MAX_IDLE_PAGES
        && let Some(oldest) = pages.iter().position(is_idle)
    {
        pages.remove(oldest);
    }
}
