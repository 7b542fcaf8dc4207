//! Holds the pages of a transaction's changes, in bounded memory.
//!
//! The first pages are *pinned*: they stay until the transaction ends, so values can borrow from
//! them. Later pages are *transient*: only the last few are held, and one that is needed again is
//! fetched again. That relies on the host giving the same page for the same request.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use elsa::sync::FrozenVec;

use crate::{Value, host};

/// Enough that ordinary transactions never meet a transient page.
const MAX_PINNED_BYTES: usize = 16 << 20;
/// Not counting those that an iterator stands in.
const MAX_IDLE_PAGES: usize = 4;

/// A plugin has one thread. This is `Sync` only because a `Change` refers to it, and that is `Send`.
pub(crate) struct Pager<'a> {
    pub(crate) source: &'a host::Transaction,
    pinned_bytes: AtomicUsize,
    /// The most recently used is last.
    transient: Mutex<Vec<Arc<TransientPage>>>,
    first_merged: OnceLock<Box<MergedStream>>,
    /// Values that were borrowed from transient pages.
    texts: FrozenVec<Box<str>>,
    bytes: FrozenVec<Box<[u8]>>,
}

/// The changes of one or several tables, as a series of pages.
pub(crate) struct Stream {
    tables: Tables,
    pub(crate) first_page: OnceLock<Box<PinnedPage>>,
}

/// Indexes into the transaction's tables.
#[derive(Clone, PartialEq, Eq)]
enum Tables {
    One(u32),
    Several(Arc<[u32]>),
}

/// A link in a list that grows while its streams are borrowed.
struct MergedStream {
    stream: Stream,
    next: OnceLock<Box<MergedStream>>,
}

pub(crate) struct PinnedPage {
    pub(crate) bytes: Vec<u8>,
    pub(crate) next: OnceLock<Box<PinnedPage>>,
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
        Self { tables: Tables::One(index), first_page: OnceLock::new() }
    }

    /// The table of every change. Without one, each change follows its table's index.
    #[inline]
    pub(crate) fn only_table(&self) -> Option<u32> {
        match self.tables {
            Tables::One(index) => Some(index),
            Tables::Several(_) => None,
        }
    }

    /// By address, as this runs on every read and there can be hundreds of partitions.
    fn is_source_of(&self, page: &TransientPage) -> bool {
        match (&self.tables, &page.tables) {
            (Tables::One(own), Tables::One(other)) => own == other,
            (Tables::Several(own), Tables::Several(other)) => Arc::ptr_eq(own, other),
            _ => false,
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
            pinned_bytes: AtomicUsize::new(0),
            transient: Mutex::default(),
            first_merged: OnceLock::new(),
            texts: FrozenVec::new(),
            bytes: FrozenVec::new(),
        }
    }

    /// The one stream of these tables, so that reading them again fetches no pinned page again.
    pub(crate) fn merged(&self, indexes: Arc<[u32]>) -> &Stream {
        let tables = Tables::Several(indexes);
        let mut slot = &self.first_merged;
        loop {
            let link = slot.get_or_init(|| {
                let stream = Stream { tables: tables.clone(), first_page: OnceLock::new() };
                Box::new(MergedStream { stream, next: OnceLock::new() })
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
        slot: &'t OnceLock<Box<PinnedPage>>,
        stream: &Stream,
        start: PageStart,
    ) -> Option<&'t PinnedPage> {
        if slot.get().is_none() && self.pinned_bytes.load(Relaxed) >= MAX_PINNED_BYTES {
            return None;
        }
        Some(slot.get_or_init(|| {
            let bytes = self.fetch(stream, start);
            self.pinned_bytes.fetch_add(bytes.len(), Relaxed);
            Box::new(PinnedPage { bytes, next: OnceLock::new() })
        }))
    }

    pub(crate) fn transient(&self, stream: &Stream, start: PageStart) -> Arc<TransientPage> {
        let mut pages = self.transient.lock().unwrap_or_else(PoisonError::into_inner);
        let is_wanted =
            |page: &Arc<TransientPage>| page.start == start && stream.is_source_of(page);
        if let Some(latest) = pages.last().filter(|page| is_wanted(page)) {
            return Arc::clone(latest);
        }
        let page = match pages.iter().position(is_wanted) {
            Some(position) => pages.remove(position),
            None => {
                make_room(&mut pages);
                let bytes = self.fetch(stream, start);
                Arc::new(TransientPage { tables: stream.tables.clone(), start, bytes })
            }
        };
        pages.push(Arc::clone(&page));
        page
    }

    /// A copy that lasts as long as the transaction.
    pub(crate) fn keep(&self, value: Value<'_>) -> Value<'_> {
        match value {
            Value::Text(text) => Value::Text(self.texts.push_get(text.into())),
            Value::Sensitive(digest) => Value::Sensitive(self.texts.push_get(digest.into())),
            Value::Raw(bytes) => Value::Raw(self.bytes.push_get(bytes.into())),
            Value::Cut { bytes, sha256 } => {
                let sha256 = self.bytes.push_get(sha256[..].into());
                Value::Cut { bytes, sha256: sha256.try_into().expect("it is a copy of 32 bytes") }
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
fn make_room(pages: &mut Vec<Arc<TransientPage>>) {
    let is_idle = |page: &Arc<TransientPage>| Arc::strong_count(page) == 1;
    while pages.iter().filter(|page| is_idle(page)).count() >= MAX_IDLE_PAGES
        && let Some(oldest) = pages.iter().position(is_idle)
    {
        pages.remove(oldest);
    }
}
