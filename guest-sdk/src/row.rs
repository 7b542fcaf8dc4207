use std::fmt;

use crate::change::Place;
use crate::packed::Image;
use crate::{Change, Column, FromValue, Result, Value};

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
    ///
    /// # Memory
    ///
    /// Past a transaction's first 16 MiB of changes, each read as `&str` or [`Value`] makes a copy
    /// that stays until the call ends. To read millions of texts, ask for a `String` or use
    /// [`with_value`](Self::with_value). The SDK's other types leave nothing behind.
    #[inline]
    pub fn get<T: FromValue<'t>>(&self, column: &str) -> Result<T> {
        self.change.get_in(self.image, column)
    }

    /// Lends a column's value to a closure, with no copy however large the transaction is.
    ///
    /// ```
    /// use pgwitness_sdk::{Result, Row, Value};
    ///
    /// fn is_paid(order: &Row) -> Result<bool> {
    ///     order.with_value("status", |status| status == Value::Text("paid"))
    /// }
    /// ```
    #[inline]
    pub fn with_value<R>(&self, column: &str, read: impl FnOnce(Value<'_>) -> R) -> Result<R> {
        let position = self.change.table.position(column)?;
        Ok(match &self.change.place {
            Place::Pinned(packed) => read(packed.filled_value(self.image, position)),
            Place::Transient(bookmark) => {
                bookmark.read(|packed| read(packed.filled_value(self.image, position)))
            }
        })
    }

    /// Every column with its value. See [`get`](Self::get#memory) on memory.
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
        match &self.change.place {
            Place::Pinned(packed) => packed.filled_value(self.image, column),
            Place::Transient(bookmark) => {
                bookmark.read(|packed| bookmark.pager.keep(packed.filled_value(self.image, column)))
            }
        }
    }
}

/// A row's primary key. It displays as `id=42`, or `order_id=42, line=1`.
#[derive(Clone, Copy)]
pub struct Key<'t>(pub(crate) Row<'t>);

impl<'t> Key<'t> {
    /// The key's columns with their values. See [`Row::get`] on memory.
    pub fn iter(&self) -> impl Iterator<Item = (&'t str, Value<'t>)> + use<'t> {
        let row = self.0;
        let columns = row.change.table.key().iter();
        columns.map(move |column| (column.as_str(), row.get(column).unwrap_or(Value::Absent)))
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, column) in self.0.change.table.key().iter().enumerate() {
            write!(f, "{}{column}=", if index == 0 { "" } else { ", " })?;
            let written = self.0.with_value(column, |value| write!(f, "{value}"));
            written.unwrap_or_else(|_| write!(f, "{}", Value::Absent))?;
        }
        Ok(())
    }
}
