//! What the host is watching now. Read it in [`Plugin::configure`], which runs on each change.
//!
//! Tables are named `schema.name`, unquoted.
//!
//! [`Plugin::configure`]: crate::Plugin::configure

use crate::{Table, host};

/// The publication's name.
pub fn publication() -> String {
    host::publication()
}

/// The tables whose changes are witnessed.
pub fn watched_tables() -> Vec<String> {
    host::watched_tables()
}

/// The tables that agents may write.
pub fn writable_tables() -> Vec<String> {
    host::writable_tables()
}

/// The columns that arrive only as digests, each as `schema.table.column`.
pub fn sensitive_columns() -> Vec<String> {
    host::sensitive_columns()
}

/// The shapes of the watched tables and their partitions. A typed fixture may list none.
pub fn tables() -> Vec<Table> {
    host::tables()
}
