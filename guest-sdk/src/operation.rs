use std::fmt;
use std::iter::Sum;

/// What a change did. As a setting it is `insert`, `update`, `delete` or `truncate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Operation {
    /// A row was added.
    Insert,
    /// A row was rewritten, with the same values or others.
    Update,
    /// A row was removed.
    Delete,
    /// A table was emptied. Postgres does not say of which rows, or of how many.
    Truncate,
}

impl Operation {
    /// Every operation.
    pub const ALL: &'static [Self] = &[Self::Insert, Self::Update, Self::Delete, Self::Truncate];
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Truncate => "truncate",
        })
    }
}

/// Changes by operation. Exact, whether or not their images were kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Rows inserted.
    pub inserts: u64,
    /// Rows updated. A row updated twice counts twice.
    pub updates: u64,
    /// Rows deleted.
    pub deletes: u64,
    /// Truncates: one per table or partition, whatever it held.
    pub truncates: u64,
}

impl Counts {
    /// The count of one operation.
    pub fn of(&self, operation: Operation) -> u64 {
        match operation {
            Operation::Insert => self.inserts,
            Operation::Update => self.updates,
            Operation::Delete => self.deletes,
            Operation::Truncate => self.truncates,
        }
    }

    /// The sum over all operations.
    pub fn total(&self) -> u64 {
        self.inserts + self.updates + self.deletes + self.truncates
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |sum, next| Self {
            inserts: sum.inserts + next.inserts,
            updates: sum.updates + next.updates,
            deletes: sum.deletes + next.deletes,
            truncates: sum.truncates + next.truncates,
        })
    }
}
