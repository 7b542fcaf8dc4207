//! What the witness keeps: records, how they are assembled, digested, written and read back.
//!
//! Nothing here does I/O.

pub mod assemble;
pub mod attribution;
pub mod boundary;
pub mod builder;
mod canonical;
pub mod chain;
pub mod charset;
pub mod conceal;
pub mod decode;
pub mod encode;
mod lsn;
pub mod name;
pub mod packed;
mod recast;
pub mod record;
pub mod table;
#[cfg(test)]
mod tests;
mod time;
pub mod transaction;
mod value;
pub mod verdict;

pub use lsn::{Lsn, Position};
pub use time::Time;
pub use value::Value;

/// Declares an enum that is written as the given words, in records, configs and flags alike.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $word:literal),+ $(,)?
    }) => {
        #[derive(
            Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash,
            serde::Serialize, serde::Deserialize,
        )]
        $(#[$meta])*
        pub enum $name { $($(#[$variant_meta])* #[serde(rename = $word)] $variant),+ }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(format!("`{word}` is not one of {}", [$($word),+].join(", "))),
                }
            }
        }
    };
}
pub(crate) use words;

/// Serializes a type as its `Display` and `FromStr` forms.
macro_rules! serde_as_text {
    ($name:ident) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let text = $crate::evidence::decode::json::Str::deserialize(from)?;
                text.0.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;
