//! What can be passed as the primary key of a lookup.

use crate::{Decimal, Key, Result, Value};

/// A primary key to look up: an integer, text, a `bool`, a [`Decimal`] or a [`Value`], or for a
/// composite key a tuple, array or slice of those in the key's order, or a change's [`Key`].
///
/// `None` and [`Value::Null`] match no row. Any other `Value` without text is an error.
///
/// The host matches integers, `numeric`, `uuid` and `char` by value. For other types, give
/// Postgres's exact text form.
pub trait LookupKey {
    /// Appends the text of each of the key's columns, or `None` for a NULL.
    fn push_parts(&self, parts: &mut Vec<Option<String>>) -> Result<()>;
}

macro_rules! displayed {
    ($($part:ty),*) => {$(
        impl LookupKey for $part {
            fn push_parts(&self, parts: &mut Vec<Option<String>>) -> Result<()> {
                parts.push(Some(self.to_string()));
                Ok(())
            }
        }
    )*};
}

displayed!(i16, i32, i64, i128, u16, u32, u64, usize, str, String, Decimal);

macro_rules! tuple {
    ($($part:ident $index:tt),*) => {
        impl<$($part: LookupKey),*> LookupKey for ($($part,)*) {
            fn push_parts(&self, parts: &mut Vec<Option<String>>) -> Result<()> {
                $(self.$index.push_parts(parts)?;)*
                Ok(())
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);

impl LookupKey for bool {
    fn push_parts(&self, parts: &mut Vec<Option<String>>) -> Result<()> {
        let text = if *self { "t" } else { "f" };
        text.push_parts(parts)
    }
}

impl LookupKey for Value<'_> {
    fn push_parts(&self, parts: &mut Vec<Option<String>>) -> Result<()> {
        let text = if *self == Value::Null { None } else { Some(self.text()?) };
        text.push_parts(parts)
    }
}

impl LookupKey for Key<'_> {
    fn push_parts(&self, parts: &mut Vec<Option<String>>) -> Result<()> {
        for column in self.0.change.table.key() {
            self.0.with_value(column, |value| value.push_parts(parts))??;
        }
        Ok(())
    }
}

impl<T: LookupKey> LookupKey for Option<T> {
    fn push_parts(&self, parts: &mut Vec<Option<String>>) -> Result<()> {
        match self {
            Some(part) => part.push_parts(parts)?,
            None => parts.push(None),
        }
        Ok(())
    }
}

impl<T: LookupKey + ?Sized> LookupKey for &T {
    fn push_parts(&self, parts: &mut Vec<Option<String>>) -> Result<()> {
        T::push_parts(self, parts)
    }
}

impl<T: LookupKey> LookupKey for [T] {
    fn push_parts(&self, parts: &mut Vec<Option<String>>) -> Result<()> {
        self.iter().try_for_each(|part| part.push_parts(parts))
    }
}

impl<T: LookupKey, const N: usize> LookupKey for [T; N] {
    fn push_parts(&self, parts: &mut Vec<Option<String>>) -> Result<()> {
        self.as_slice().push_parts(parts)
    }
}

impl<T: LookupKey> LookupKey for Vec<T> {
    fn push_parts(&self, parts: &mut Vec<Option<String>>) -> Result<()> {
        self.as_slice().push_parts(parts)
    }
}
