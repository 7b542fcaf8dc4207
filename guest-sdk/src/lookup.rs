//! Rows of mirrored tables, found by primary key.

use std::rc::Rc;

use crate::cache::Cache;
use crate::packed::{Image, Packed};
use crate::{Column, Error, FromValue, LookupKey, Result, Table, TableName, Value, host};

/// A row that [`Transaction::lookup`](crate::Transaction::lookup) found. It owns its values, so
/// dropping it frees them.
#[derive(Clone)]
pub struct MirroredRow {
    table: Rc<Table>,
    bytes: Vec<u8>,
}

impl MirroredRow {
    /// A column's value as a Rust type, as with [`Row::get`](crate::Row::get).
    pub fn get<'r, T: FromValue<'r>>(&'r self, column: &str) -> Result<T> {
        T::from_value(self.value_at(self.table.position(column)?)).map_err(|cause| {
            let table = self.table.name();
            Error::new(format!("cannot read {table}.{column} in a row that was looked up: {cause}"))
        })
    }

    /// Every column with its value. One that was added since the host's last snapshot of the table
    /// may be [`Value::Absent`].
    pub fn iter(&self) -> impl Iterator<Item = (&Column, Value<'_>)> {
        let columns = self.table.columns().iter().enumerate();
        columns.map(|(index, column)| (column, self.value_at(index)))
    }

    /// The table's name and shape.
    pub fn table(&self) -> &Table {
        &self.table
    }

    fn value_at(&self, column: usize) -> Value<'_> {
        Packed::split_off(&mut &self.bytes[..]).value(Image::New, column)
    }
}

pub(crate) fn find(
    source: &host::Transaction,
    cache: &Cache,
    table: &TableName,
    key: &dyn LookupKey,
    moment: host::Moment,
) -> Result<Option<MirroredRow>> {
    let mut parts = Vec::new();
    key.push_parts(&mut parts)
        .map_err(|cause| Error::new(format!("cannot use a value as a key of {table}: {cause}")))?;
    let Some(parts) = parts.into_iter().collect::<Option<Vec<String>>>() else {
        // No primary key holds a NULL.
        return Ok(None);
    };
    match host::packed_lookup(source, table.as_str(), &parts, moment).map_err(Error::new)? {
        host::PackedAnswer::Found((layout, bytes)) => {
            let table = cache.mirrored_layout(layout, || host::layout(source, table.as_str()));
            Ok(Some(MirroredRow { table, bytes }))
        }
        host::PackedAnswer::Missing => Ok(None),
        host::PackedAnswer::Unknown(reason) => Err(Error::unknown_row(reason)),
    }
}
