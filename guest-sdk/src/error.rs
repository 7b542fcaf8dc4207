use std::fmt;

/// The result of anything a plugin does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a plugin refuses its settings, or could not check a transaction.
///
/// `?` converts any standard error. The text can reach the host's log, so keep row values out.
///
/// ```
/// let error = pgwitness_sdk::Error::new("`limit` must be positive");
/// assert_eq!(error.to_string(), "`limit` must be positive");
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    message: String,
    is_unknown_row: bool,
}

impl Error {
    /// An error with this message. Say what is wrong and what to change.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_unknown_row: false }
    }

    pub(crate) fn unknown_row(message: String) -> Self {
        Self { message, is_unknown_row: true }
    }

    /// Whether this comes from a [lookup](crate::Transaction::lookup) that the host could not
    /// answer. The host has then added the gap finding `row_unknown`.
    pub fn is_unknown_row(&self) -> bool {
        self.is_unknown_row
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The candidate that `typed` is most likely a misspelling of.
pub(crate) fn nearest<'a>(
    typed: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    candidates.min_by_key(|candidate| strsim::levenshtein(typed, candidate))
}
