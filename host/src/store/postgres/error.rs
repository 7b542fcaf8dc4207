//! Sorts Postgres's errors into the store's.

use crate::pg::Error;
use crate::store::error::StoreError;

pub const OWN_THE_SCHEMA: &str =
    "the role in store.url must own the schema pgwitness_store, or be allowed to create it";
const DISK_FULL: &str = "53100";
const NO_PRIVILEGE: &str = "42501";
const NO_TABLE: &str = "42P01";
/// A row that is there already, a missing column, and a corrupt page of a table or an index.
const DAMAGE: [&str; 5] = ["23505", "42703", NO_TABLE, "XX001", "XX002"];

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        match error.code() {
            Some(code) if DAMAGE.contains(&code) => Self::Damaged(error.to_string()),
            Some(NO_PRIVILEGE) => Self::unavailable(format!("{error}; {OWN_THE_SCHEMA}")),
            code => {
                Self::Unavailable { is_full: code == Some(DISK_FULL), cause: error.to_string() }
            }
        }
    }
}

/// From reading a row's column.
impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Damaged(format!("a column cannot be read: {error}"))
    }
}

/// An error from the statements that were sent together with `COMMIT`.
pub fn in_commit(error: Error) -> StoreError {
    match error.into() {
        StoreError::Unavailable { cause, is_full: false } => StoreError::OutcomeUnknown(cause),
        other => other,
    }
}

/// The default stands for a database in which no store has been made yet.
pub fn unless_no_schema<T: Default>(result: Result<T, Error>) -> Result<T, Error> {
    match result {
        Err(error) if error.code() == Some(NO_TABLE) => Ok(T::default()),
        result => result,
    }
}
