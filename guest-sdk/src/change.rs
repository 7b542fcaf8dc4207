use crate::packed::{Image, Packed};
use crate::pager::{PageStart, Pager, Stream, TransientPage};
use crate::{Error, FromValue, Key, Operation, Result, Row, Table, Value};

/// One changed row, or one truncated table. A cheap view into the transaction.
///
/// Past a transaction's first 16 MiB, reading a change that the iterator left long ago fetches its
/// page again. Take what you need from a change as you pass it; its `seq`, `operation` and `table`
/// are always at hand.
///
/// Columns are named as in the catalog, without quotes. One that does not exist is an error.
///
/// ```
/// use pgwitness_sdk::{Change, Decimal, Result};
///
/// fn rise(update: &Change) -> Result<Decimal> {
///     Ok(update.get::<Decimal>("price")? - update.get_old::<Decimal>("price")?)
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Change<'t> {
    pub(crate) table: &'t Table,
    pub(crate) place: Place<'t>,
}

#[derive(Clone, Copy)]
pub(crate) enum Place<'t> {
    Pinned(Packed<'t>),
    Transient(Bookmark<'t>),
}

/// Where to find a change on a transient page, and what can be told without the page.
#[derive(Clone, Copy)]
pub(crate) struct Bookmark<'t> {
    pub(crate) pager: &'t Pager<'t>,
    stream: &'t Stream,
    page: PageStart,
    offset: usize,
    seq: u64,
    operation: Operation,
    has_old: bool,
    has_new: bool,
}

impl<'t> Bookmark<'t> {
    #[inline]
    pub(crate) fn new(
        pager: &'t Pager<'t>,
        stream: &'t Stream,
        page: &TransientPage,
        offset: usize,
    ) -> Self {
        let packed = Packed::split_off(&mut &page.bytes[offset..]);
        Self {
            pager,
            stream,
            page: page.start,
            offset,
            seq: packed.seq(),
            operation: packed.operation(),
            has_old: packed.has(Image::Old),
            has_new: packed.has(Image::New),
        }
    }

    /// Out of line, to keep the code for pinned pages small.
    #[inline(never)]
    pub(crate) fn read<R>(&self, read: impl FnOnce(Packed<'_>) -> R) -> R {
        let page = self.pager.transient(self.stream, self.page);
        read(Packed::split_off(&mut &page.bytes[self.offset..]))
    }
}

impl<'t> Change<'t> {
    /// The position in the transaction, from 1.
    #[inline]
    pub fn seq(&self) -> u64 {
        match &self.place {
            Place::Pinned(packed) => packed.seq(),
            Place::Transient(bookmark) => bookmark.seq,
        }
    }

    /// What was done.
    #[inline]
    pub fn operation(&self) -> Operation {
        match &self.place {
            Place::Pinned(packed) => packed.operation(),
            Place::Transient(bookmark) => bookmark.operation,
        }
    }

    /// The table or partition that it was done to.
    pub fn table(&self) -> &'t Table {
        self.table
    }

    /// The row before an update or delete. Under the flag `old_image_missing:<table>` it can be
    /// missing or hold only the key.
    pub fn old_row(&self) -> Option<Row<'t>> {
        self.row(Image::Old)
    }

    /// The row after an insert or update.
    pub fn new_row(&self) -> Option<Row<'t>> {
        self.row(Image::New)
    }

    /// A value of the new row, or of the removed row for a delete. See [`Row::get`].
    #[inline]
    pub fn get<T: FromValue<'t>>(&self, column: &str) -> Result<T> {
        self.get_in(self.latest_image(), column)
    }

    /// Lends a value of the new row, or of the removed row for a delete. See [`Row::with_value`].
    #[inline]
    pub fn with_value<R>(&self, column: &str, read: impl FnOnce(Value<'_>) -> R) -> Result<R> {
        Row { change: *self, image: self.latest_image() }.with_value(column, read)
    }

    /// A value of the old row; an error when there is none. See [`Row::get`].
    #[inline]
    pub fn get_old<T: FromValue<'t>>(&self, column: &str) -> Result<T> {
        self.get_in(Image::Old, column)
    }

    /// Whether this is an update that changed `column`. It works for sensitive columns too.
    #[inline]
    pub fn changed(&self, column: &str) -> Result<bool> {
        Ok(self.changed_at(self.table.position(column)?))
    }

    /// The columns that an update changed.
    pub fn changed_columns(&self) -> impl Iterator<Item = &'t str> + use<'t> {
        let change = *self;
        let columns = self.table.columns().iter().enumerate();
        columns.filter(move |(index, _)| change.changed_at(*index)).map(|(_, column)| column.name())
    }

    /// The row's primary key before the change, or its first for an insert. `None` for a truncate
    /// and for a table without one. [`Row::key`] of the new row gives the key after an update.
    pub fn key(&self) -> Option<Key<'t>> {
        self.old_row().or(self.new_row())?.key()
    }

    fn row(&self, image: Image) -> Option<Row<'t>> {
        self.has(image).then_some(Row { change: *self, image })
    }

    #[inline]
    pub(crate) fn get_in<T: FromValue<'t>>(&self, image: Image, column: &str) -> Result<T> {
        let position = self.table.position(column)?;
        let converted = match &self.place {
            Place::Pinned(packed) => T::from_value(packed.filled_value(image, position)),
            Place::Transient(bookmark) => bookmark.read(move |packed| {
                let value = packed.filled_value(image, position);
                T::from_lent(value).unwrap_or_else(|| T::from_value(bookmark.pager.keep(value)))
            }),
        };
        converted.map_err(|cause| self.unreadable(image, column, &cause))
    }

    #[cold]
    fn unreadable(&self, image: Image, column: &str, cause: &Error) -> Error {
        let image = if image == Image::Old { "old" } else { "new" };
        let (table, seq) = (self.table.name(), self.seq());
        Error::new(format!(
            "cannot read {table}.{column} in the {image} row of change {seq}: {cause}"
        ))
    }

    #[inline]
    fn latest_image(&self) -> Image {
        if self.has(Image::New) { Image::New } else { Image::Old }
    }

    #[inline]
    fn has(&self, image: Image) -> bool {
        match (&self.place, image) {
            (Place::Pinned(packed), _) => packed.has(image),
            (Place::Transient(bookmark), Image::Old) => bookmark.has_old,
            (Place::Transient(bookmark), Image::New) => bookmark.has_new,
        }
    }

    #[inline]
    fn changed_at(&self, column: usize) -> bool {
        match &self.place {
            Place::Pinned(packed) => packed.changed(column),
            Place::Transient(bookmark) => bookmark.read(|packed| packed.changed(column)),
        }
    }
}
