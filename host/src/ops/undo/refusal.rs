//! Why the evidence does not allow an exact undo.

use super::MAX_PLAN_BYTES;
use crate::evidence::Lsn;
use crate::text::{counted, first_few};

const BY_HAND: &str = "repair it by hand from `pgwitness show`, or from a backup";

#[derive(Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    #[error(
        "no checkpoint covers the transaction yet, so a gap still could; let `pgwitness run` catch \
         up, and ask again"
    )]
    Pending,
    #[error(
        "the gap {0} covers the transaction, so it may have changed more than was seen; {BY_HAND}"
    )]
    InGap(String),
    #[error("the transaction was already undone, at {0}; `pgwitness show {0}` has what that did")]
    AlreadyUndone(Lsn),
    #[error(
        "the transaction truncated {0}, and a truncate records no rows; restore them from a backup"
    )]
    Truncated(String),
    #[error(
        "the transaction changed {0}, which is not watched, so those rows were not kept; {BY_HAND}"
    )]
    Unwatched(String),
    #[error("the transaction changed the ledger, which only begin_action may write; {BY_HAND}")]
    LedgerModified,
    #[error(
        "only {kept} of the transaction's {total} changes were kept; restore from a backup, and set \
         witness.keep_all_changes, or raise witness.max_kept_mib, for the next time"
    )]
    NotAllKept { kept: u64, total: u64 },
    #[error(
        "Postgres sent no old rows for {0}; restore them from a backup, and run `pgwitness init \
         --apply` for the next time"
    )]
    OldImageMissing(String),
    #[error("the columns of {0} changed during the transaction; {BY_HAND}")]
    ColumnsChanged(String),
    #[error(
        "{table} had bytes in {column} that are not text in the database's encoding; {BY_HAND}"
    )]
    NotText { table: String, column: String },
    #[error(
        "the old value of {column} in {row} {why}, so only its digest was kept; restore it from a \
         backup"
    )]
    ValueNotKept { row: String, column: String, why: &'static str },
    #[error(
        "the rows of {0} can be told apart only by values under sensitive_key, which must not reach \
         the server; {BY_HAND}"
    )]
    KeyConcealed(String),
    #[error(
        "{0} has no primary key, so nothing shows whether its deleted rows are already back; check \
         that they are not, and pass --reinsert-keyless"
    )]
    KeylessInsert(String),
    #[error(
        "{} changed since: {}. Undo the later transactions first, or pass --skip-changed to leave \
         these rows out, or --allow-changed-back if they have the same values again",
        counted(.0.len() as u64, "row"), first_few(.0, "; ")
    )]
    ChangedSince(Vec<String>),
    #[error("every row has changed since: {}. Undo the later transactions first", first_few(.0, "; "))]
    AllChangedSince(Vec<String>),
    #[error("the transaction has no net change to a watched row, so there is nothing to undo")]
    NothingToUndo,
    #[error(
        "the transaction's rows take more than the {} MiB that a script can carry; restore them from \
         a backup",
        MAX_PLAN_BYTES >> 20
    )]
    TooLarge,
}

impl Refusal {
    pub fn code(&self) -> &'static str {
        self.into()
    }
}
