//! The `code` of each kind of gap.

use crate::evidence::record::Gap;

pub const PUBLICATION_CHANGED: &str = "publication_changed";
pub const PUBLICATION_GAP: &str = "publication_gap";
pub const TABLE_REWRITTEN: &str = "table_rewritten";
pub const TABLE_REPLACED: &str = "table_replaced";
pub const PARTITIONS_CHANGED: &str = "partitions_changed";
pub const LEDGER_FUNCTION_CHANGED: &str = "ledger_function_changed";
pub const DDL_LOG_CHANGED: &str = "ddl_log_changed";
/// Those that comparing two looks can raise.
pub const OF_LOOKS: [&str; 7] = [
    DDL_LOG_CHANGED,
    LEDGER_FUNCTION_CHANGED,
    PARTITIONS_CHANGED,
    PUBLICATION_CHANGED,
    PUBLICATION_GAP,
    TABLE_REPLACED,
    TABLE_REWRITTEN,
];

pub const SLOT_ADVANCED: &str = crate::evidence::record::Gap::SLOT_ADVANCED;
pub const SLOT_ADOPTED: &str = "slot_adopted";
pub const SECOND_PRIMARY: &str = "second_primary";
pub const REBASELINE: &str = "rebaseline";
pub const HISTORY_DIVERGED: &str = "history_diverged";
pub const COMMITS_LOST: &str = Gap::COMMITS_LOST;
pub const TRANSACTION_UNREADABLE: &str = Gap::TRANSACTION_UNREADABLE;
