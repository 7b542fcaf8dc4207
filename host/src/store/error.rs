//! What can go wrong with a store, sorted by what a writer may do next.

use crate::evidence::chain::Head;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// Nothing was written. The same or another commit may be tried.
    #[error("{cause}")]
    Unavailable { cause: String, is_full: bool },
    /// The commit may have been stored. Only the very same one may be tried next.
    #[error("{0}")]
    OutcomeUnknown(String),
    /// This writer may never write again.
    #[error(
        "this process no longer holds the store's lock, which was removed or taken over; \
         start it again unless another host runs"
    )]
    Fenced,
    #[error("the store is damaged: {0}; run `pgwitness verify`, and restore it from a backup")]
    Damaged(String),
    #[error(
        "it has format version {found}, from a newer pgwitness than this one, which reads up to \
         {supported}; upgrade pgwitness"
    )]
    TooNew { found: u32, supported: u32 },
}

impl StoreError {
    pub fn unavailable(cause: impl std::fmt::Display) -> Self {
        Self::Unavailable { cause: cause.to_string(), is_full: false }
    }

    /// `found` is not the head that a commit expected.
    pub(super) fn not_as_left(found: Head) -> Self {
        let n = found.n;
        Self::Damaged(format!(
            "its last record, number {n}, is not the one that this writer left there"
        ))
    }

    pub fn is_full(&self) -> bool {
        matches!(self, Self::Unavailable { is_full: true, .. })
    }

    /// Whether trying again can help.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Unavailable { .. } | Self::OutcomeUnknown(_))
    }
}
