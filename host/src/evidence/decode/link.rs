//! The fields of a line that are about its place in a store, not about the record.

use std::borrow::Cow;

/// An export has them all, and `verdict` on a transaction. A recording has none.
#[derive(Debug, Default, PartialEq)]
pub struct Link<'a> {
    pub connector: Option<Cow<'a, str>>,
    pub n: Option<u64>,
    pub prev: Option<Cow<'a, str>>,
    pub hash: Option<Cow<'a, str>>,
    pub verdict: Option<Cow<'a, str>>,
}
