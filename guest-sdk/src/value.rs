use std::fmt;

use serde::de::DeserializeOwned;

use crate::{Decimal, Error, Result, Timestamp};

/// What is known of one column of one row.
///
/// It displays as its text, as `NULL`, or as a word in angle brackets such as `<sensitive>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value<'t> {
    /// Postgres's text form.
    Text(&'t str),
    /// SQL's NULL.
    Null,
    /// Unchanged by an update, not sent by Postgres, and not in the old row either.
    NotSent,
    /// The digest of a sensitive value. Equal values have equal digests.
    Sensitive(&'t str),
    /// Bytes that are not text in the database's encoding.
    Raw(&'t [u8]),
    /// Too large to keep.
    #[non_exhaustive]
    Cut {
        /// The length of the whole value.
        bytes: u64,
        /// The digest of the whole value.
        sha256: &'t [u8; 32],
    },
    /// Not in this image, such as a column outside the key in a key-only old row.
    Absent,
}

impl<'t> Value<'t> {
    /// The text, or an error that says why there is none.
    #[inline]
    pub fn text(self) -> Result<&'t str> {
        Err(Error::new(match self {
            Self::Text(text) => return Ok(text),
            Self::Null => "it is NULL",
            Self::NotSent => "Postgres did not send it; set REPLICA IDENTITY FULL on the table",
            Self::Sensitive(_) => "it is sensitive, so only its digest is known",
            Self::Raw(_) => "it is not text in the database's encoding",
            Self::Cut { .. } => "it was too large to keep",
            Self::Absent => "it is absent from the row's image",
        }))
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text(text) => text,
            Self::Null => "NULL",
            Self::NotSent => "<not sent>",
            Self::Sensitive(_) => "<sensitive>",
            Self::Raw(_) => "<raw>",
            Self::Cut { .. } => "<cut>",
            Self::Absent => "<absent>",
        })
    }
}

/// A type that a column can be read as, with [`Row::get`](crate::Row::get).
///
/// ```
/// use pgwitness_sdk::{FromValue, Value};
///
/// assert_eq!(i64::from_value(Value::Text("42")), Ok(42));
/// assert_eq!(Option::<i64>::from_value(Value::Null), Ok(None));
/// assert!(Option::<i64>::from_value(Value::Sensitive("sha256:9f86")).is_err());
/// ```
pub trait FromValue<'t>: Sized {
    /// Converts a value. The error should not quote it, as errors can reach the log.
    fn from_value(value: Value<'t>) -> Result<Self>;

    /// Converts a value that is about to go away, or gives `None` to have a lasting copy passed to
    /// `from_value`. A type that borrows nothing should give `Some(Self::from_value(value))`, so
    /// that reading it from millions of changes takes no memory.
    fn from_lent(value: Value<'_>) -> Option<Result<Self>> {
        let _ = value;
        None
    }
}

impl<'t> FromValue<'t> for Value<'t> {
    #[inline]
    fn from_value(value: Value<'t>) -> Result<Self> {
        Ok(value)
    }
}

impl<'t, T: FromValue<'t>> FromValue<'t> for Option<T> {
    #[inline]
    fn from_value(value: Value<'t>) -> Result<Self> {
        if value == Value::Null { Ok(None) } else { T::from_value(value).map(Some) }
    }

    #[inline]
    fn from_lent(value: Value<'_>) -> Option<Result<Self>> {
        if value == Value::Null { Some(Ok(None)) } else { Some(T::from_lent(value)?.map(Some)) }
    }
}

impl<'t> FromValue<'t> for &'t str {
    #[inline]
    fn from_value(value: Value<'t>) -> Result<Self> {
        value.text()
    }
}

impl FromValue<'_> for bool {
    fn from_value(value: Value<'_>) -> Result<Self> {
        match value.text()? {
            "t" | "true" => Ok(true),
            "f" | "false" => Ok(false),
            _ => Err(Error::new("it is not a boolean")),
        }
    }

    #[inline]
    fn from_lent(value: Value<'_>) -> Option<Result<Self>> {
        Some(Self::from_value(value))
    }
}

macro_rules! from_text {
    ($($target:ty => $expected:literal,)*) => {$(
        impl FromValue<'_> for $target {
            #[inline]
            fn from_value(value: Value<'_>) -> Result<Self> {
                value.text()?.parse().map_err(|_| Error::new(concat!("it is not ", $expected)))
            }

            #[inline]
            fn from_lent(value: Value<'_>) -> Option<Result<Self>> {
                Some(Self::from_value(value))
            }
        }
    )*};
}

from_text! {
    i16 => "an integer that fits i16",
    i32 => "an integer that fits i32",
    i64 => "an integer that fits i64",
    i128 => "an integer that fits i128",
    u32 => "an integer that fits u32",
    u64 => "an integer that fits u64",
    f32 => "a number",
    f64 => "a number",
    String => "text",
    Decimal => "a finite number",
    Timestamp => "a date or timestamp",
}

/// A `json` or `jsonb` column, read through serde.
///
/// A number with a fraction, or beyond 64 bits, passes through `f64`.
///
/// ```
/// use pgwitness_sdk::{FromValue, Json, Value};
///
/// let Json(tags) = Json::<Vec<String>>::from_value(Value::Text(r#"["gift"]"#))?;
/// assert_eq!(tags, ["gift"]);
/// # Ok::<(), pgwitness_sdk::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Json<T = serde_json::Value>(pub T);

impl<T: DeserializeOwned> FromValue<'_> for Json<T> {
    fn from_value(value: Value<'_>) -> Result<Self> {
        serde_json::from_str(value.text()?).map(Json).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            Error::new(format!(
                "it is not JSON of the expected shape at line {line} column {column}"
            ))
        })
    }

    #[inline]
    fn from_lent(value: Value<'_>) -> Option<Result<Self>> {
        Some(Self::from_value(value))
    }
}
