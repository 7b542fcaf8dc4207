use crate::packed::{Image, Packed};
use crate::{FromValue, Key, Operation, Result, Row, Table};

/// One changed row, or one truncated table. A cheap view into the transaction.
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
    pub(crate) packed: Packed<'t>,
}

impl<'t> Change<'t> {
    #[inline]
    pub(crate) fn split_off(table: &'t Table, page: &mut &'t [u8]) -> Self {
        Self { table, packed: Packed::split_off(page) }
    }

    /// The position in the transaction, from 1.
    #[inline]
    pub fn seq(&self) -> u64 {
        self.packed.seq()
    }

    /// What was done.
    #[inline]
    pub fn operation(&self) -> Operation {
        self.packed.operation()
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
        let image = if self.packed.has(Image::New) { Image::New } else { Image::Old };
        Row { change: *self, image }.get(column)
    }

    /// A value of the old row; an error when there is none. See [`Row::get`].
    #[inline]
    pub fn get_old<T: FromValue<'t>>(&self, column: &str) -> Result<T> {
        Row { change: *self, image: Image::Old }.get(column)
    }

    /// Whether this is an update that changed `column`. It works for sensitive columns too.
    #[inline]
    pub fn changed(&self, column: &str) -> Result<bool> {
        Ok(self.packed.changed(self.table.position(column)?))
    }

    /// The columns that an update changed.
    pub fn changed_columns(&self) -> impl Iterator<Item = &'t str> + use<'t> {
        let packed = self.packed;
        let columns = self.table.columns().iter().enumerate();
        columns.filter(move |(index, _)| packed.changed(*index)).map(|(_, column)| column.name())
    }

    /// The row's primary key before the change, or its first for an insert. `None` for a truncate
    /// and for a table without one. [`Row::key`] of the new row gives the key after an update.
    pub fn key(&self) -> Option<Key<'t>> {
        self.old_row().or(self.new_row())?.key()
    }

    fn row(&self, image: Image) -> Option<Row<'t>> {
        self.packed.has(image).then_some(Row { change: *self, image })
    }
}
