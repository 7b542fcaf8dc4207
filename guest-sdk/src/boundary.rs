//! What the host is watching now. Read it in [`Plugin::configure`], which runs on each change.
//!
//! Tables are named `schema.name`, unquoted.
//!
//! [`Plugin::configure`]: crate::Plugin::configure

use crate::{Table, host, sql_name};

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

/// The tables whose rows can be [looked up](crate::Transaction::lookup).
pub fn mirrored_tables() -> Vec<String> {
    host::mirrored_tables()
}

/// The columns that arrive only as digests, each as `schema.table.column`.
pub fn sensitive_columns() -> Vec<String> {
    host::sensitive_columns()
}

/// The shapes of the watched tables and their partitions. A typed fixture may list none.
pub fn tables() -> Vec<Table> {
    host::tables()
}

/// Whether one of [`tables`] has this column, written by SQL's rules as `column`, `table.column` or
/// `schema.table.column`. It is for settings that may name a column that is not there.
pub fn has_column(name: &str) -> bool {
    let parts = sql_name::parts(name).unwrap_or_default();
    let (table_name, column) = match &parts[..] {
        [column] => (None, column),
        [table, column] => (Some(format!("public.{table}")), column),
        [schema, table, column] => (Some(format!("{schema}.{table}")), column),
        _ => return false,
    };
    tables()
        .iter()
        .filter(|table| table_name.as_ref().is_none_or(|name| name == table.name()))
        .any(|table| table.columns().iter().any(|candidate| candidate.name() == column))
}
