//! Sorts SQLite's errors into the store's.

use rusqlite::{Error, ErrorCode, ffi};

use crate::store::error::StoreError;

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        let cause = error.to_string();
        let Some(failure) = error.sqlite_error() else {
            // A row that should be there is not, or a column holds what it never could.
            return Self::Damaged(cause);
        };
        match failure.code {
            // The general code is that of a missing table or column.
            ErrorCode::DatabaseCorrupt
            | ErrorCode::NotADatabase
            | ErrorCode::ConstraintViolation
            | ErrorCode::Unknown => Self::Damaged(cause),
            ErrorCode::ReadOnly if failure.extended_code.get() == ffi::SQLITE_READONLY_DBMOVED => {
                gone()
            }
            _ => Self::Unavailable { cause, is_full: is_full(failure) },
        }
    }
}

impl From<rusqlite::types::FromSqlError> for StoreError {
    fn from(error: rusqlite::types::FromSqlError) -> Self {
        Self::Damaged(format!("a column cannot be read: {error}"))
    }
}

/// A quota or a limit on file size shows as a failed write.
fn is_full(failure: &ffi::Error) -> bool {
    failure.code == ErrorCode::DiskFull
        || [ffi::SQLITE_IOERR_WRITE, ffi::SQLITE_IOERR_SHMSIZE]
            .contains(&failure.extended_code.get())
}

/// An error from `COMMIT` itself. Once the last frame is written, a failed sync may yet last.
pub fn in_commit(error: Error) -> StoreError {
    match error.into() {
        StoreError::Unavailable { cause, is_full: false } => StoreError::OutcomeUnknown(cause),
        other => other,
    }
}

pub fn gone() -> StoreError {
    StoreError::Damaged("its file was removed or replaced while in use".into())
}
