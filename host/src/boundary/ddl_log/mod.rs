//! The DDL log: event triggers that describe each command's effect on the catalogs, in rows of a
//! published table. The tracker uses them to explain what its looks see.

pub mod entry;
pub mod facts;
pub mod objects;

use crate::evidence::name::TableName;

/// The table, as SQL and the stream name it.
pub const TABLE: &str = "deedglass.ddl_log";
/// Of the logical message that a trigger emits in place of a row that it could not write.
pub const FAILURE_PREFIX: &str = "deedglass.ddl_failed";
/// Tells the log that `init` is what adds tables to the publication in this transaction.
pub const MARK_AS_INIT: &str = "SET LOCAL deedglass.init = on";

pub fn is_table(name: &TableName) -> bool {
    name.is(TABLE) && name.schema == "deedglass"
}
