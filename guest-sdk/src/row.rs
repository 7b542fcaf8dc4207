use std::fmt;

use crate::packed::Image;
use crate::{Change, Column, Error, FromValue, Result, Value};

/// A row before or after a [`Change`].
///
/// A large value that an update left alone, which Postgres does not send again, is read from the
/// old row.
#[derive(Clone, Copy)]
pub struct Row<'t> {
    pub(crate) change: Change<'t>,
    pub(crate) image: Image,
}

impl<'t> Row<'t> {
    /// A column's value as a Rust type. Ask for an `Option` to allow NULL.
    ///
    /// A value that is sensitive, cut, not sent or absent is an error, never `None`. To handle
    /// those yourself, ask for a [`Value`].
    #[inline]
    pub fn get<T: FromValue<'t>>(&self, column: &str) -> Result<T> {
        let value = self.value_at(self.change.table.position(column)?);
        T::from_value(value).map_err(|cause| self.unreadable(column, &cause))
    }

    /// Every column with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&'t Column, Value<'t>)> + use<'t> {
        let row = *self;
        let columns = self.change.table.columns().iter().enumerate();
        columns.map(move |(index, column)| (column, row.value_at(index)))
    }

    /// The primary key, if the table has one.
    pub fn key(&self) -> Option<Key<'t>> {
        (!self.change.table.key().is_empty()).then_some(Key(*self))
    }

    #[inline]
    fn value_at(&self, column: usize) -> Value<'t> {
        match self.change.packed.value(self.image, column) {
            Value::NotSent => match self.change.packed.value(Image::Old, column) {
                Value::Absent => Value::NotSent,
                old => old,
            },
            value => value,
        }
    }

    #[cold]
    fn unreadable(&self, column: &str, cause: &Error) -> Error {
        let image = if self.image == Image::Old { "old" } else { "new" };
        let (table, seq) = (self.change.table.name(), self.change.seq());
        Error::new(format!(
            "cannot read {table}.{column} in the {image} row of change {seq}: {cause}"
        ))
    }
}

/// A row's primary key. It displays as `id=42`, or `order_id=42, line=1`.
#[derive(Clone, Copy)]
pub struct Key<'t>(Row<'t>);

impl<'t> Key<'t> {
    /// The key's columns with their values.
    pub fn iter(&self) -> impl Iterator<Item = (&'t str, Value<'t>)> + use<'t> {
        let row = self.0;
        let columns = row.change.table.key().iter();
        columns.map(move |column| (column.as_str(), row.get(column).unwrap_or(Value::Absent)))
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (column, value)) in self.iter().enumerate() {
            write!(f, "{}{column}={value}", if index == 0 { "" } else { ", " })?;
        }
        Ok(())
    }
}
