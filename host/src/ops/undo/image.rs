//! Whole row images, in the terms of what an undo can do with each value.

use std::rc::Rc;

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::evidence::Value;
use crate::evidence::packed::{PackedChange, PackedImage};

pub type Image = Rc<[Cell]>;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Cell {
    Null,
    Text(Box<str>),
    /// A SHA-256 in hex, which SQL can compare.
    Sensitive(Box<str>),
    /// The same, of a value that was too large to keep.
    Oversized(Box<str>),
    /// A digest under `sensitive_key`, which SQL cannot compare.
    Keyed(Box<str>),
}

/// Why a value is of no use to an undo.
#[derive(Debug, Clone, Copy)]
pub enum Unusable {
    Absent,
    NotText,
}

#[derive(Debug, Clone, Copy)]
pub enum Side {
    Old,
    New,
}

impl Cell {
    /// A TOAST value that an update left alone is taken from the old image.
    pub fn of(change: PackedChange<'_>, side: Side, position: usize) -> Result<Self, Unusable> {
        let value = side.of(change).map_or(Value::Absent, |image| image.get(position));
        match (value, side) {
            (Value::NotSent, Side::New) => Self::of(change, Side::Old, position),
            (Value::Absent | Value::NotSent, _) => Err(Unusable::Absent),
            (Value::Raw(_), _) => Err(Unusable::NotText),
            (Value::Null, _) => Ok(Self::Null),
            (Value::Text(text), _) => Ok(Self::Text(text.into())),
            (Value::Cut { sha256, .. }, _) => Ok(Self::Oversized(hex::encode(sha256).into())),
            (Value::Sensitive(digest), _) => Ok(match digest.strip_prefix("sha256:") {
                Some(hex) => Self::Sensitive(hex.into()),
                None => Self::Keyed(digest.into()),
            }),
        }
    }

    /// `None` if it can be written.
    pub fn why_not_kept(&self) -> Option<&'static str> {
        match self {
            Self::Null | Self::Text(_) => None,
            Self::Sensitive(_) | Self::Keyed(_) => Some("is sensitive"),
            Self::Oversized(_) => Some("is over 1 MiB"),
        }
    }

    pub fn is_keyed(&self) -> bool {
        matches!(self, Self::Keyed(_))
    }
}

impl Side {
    pub fn of(self, change: PackedChange<'_>) -> Option<PackedImage<'_>> {
        match self {
            Self::Old => change.old_image(),
            Self::New => change.new_image(),
        }
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (kind, digest) = match self {
            Self::Null => return serializer.serialize_none(),
            Self::Text(text) => return serializer.serialize_str(text),
            Self::Sensitive(hex) | Self::Oversized(hex) => ("sha256", hex),
            Self::Keyed(digest) => ("keyed", digest),
        };
        let mut map = serializer.serialize_map(Some(1))?;
        map.serialize_entry(kind, digest)?;
        map.end()
    }
}
