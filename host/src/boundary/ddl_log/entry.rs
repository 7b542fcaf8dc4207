//! One row of the log.

use serde::Deserialize;
use serde_with::{DefaultOnNull, serde_as};

use super::facts::Reading;
use crate::boundary::catalog::Member;

#[derive(Debug, Deserialize)]
pub struct Entry {
    /// The session's login, which a caller cannot choose.
    pub role: String,
    /// Such as `ALTER TABLE`.
    pub command: String,
    /// Ties the rows of one command together.
    pub call: String,
    /// At any other level, a trigger reads the catalogs as they were when its transaction began.
    pub is_read_committed: bool,
    pub is_init: bool,
    pub event: Moment,
}

#[derive(Debug, Deserialize)]
pub enum Moment {
    #[serde(rename = "ddl_command_start")]
    Start { facts: Reading },
    #[serde(rename = "table_rewrite")]
    Rewrite { table: u32, reason: u8 },
    #[serde(rename = "sql_drop")]
    Drop(Dropped),
    #[serde(rename = "ddl_command_end")]
    End(Ended),
}

/// The bits of a rewrite's reason that mean a default or an expression, and a new type.
pub const REWRITES_VALUES: u8 = 2 | 4;

#[serde_as]
#[derive(Debug, Deserialize)]
pub struct Dropped {
    #[serde_as(as = "DefaultOnNull")]
    pub objects: Vec<String>,
    #[serde_as(as = "DefaultOnNull")]
    pub tables: Vec<u32>,
    /// The oids of rows of any publication, each with its table's if that is still there.
    #[serde_as(as = "DefaultOnNull")]
    pub members: Vec<(u32, Option<u32>)>,
}

#[serde_as]
#[derive(Debug, Deserialize)]
pub struct Ended {
    pub facts: Reading,
    #[serde_as(as = "DefaultOnNull")]
    pub objects: Vec<String>,
    /// `None` for one that the same command took out again.
    #[serde_as(as = "DefaultOnNull")]
    pub members: Vec<Option<Addition>>,
    /// The ids of this transaction and its subtransactions, as far as the facts show them.
    pub own: Vec<u32>,
    /// The tables that this transaction has put under another, and that hold no rows.
    pub empty: Vec<u32>,
}

#[derive(Debug, Deserialize)]
pub struct Addition {
    pub publication: u32,
    pub table: u32,
    #[serde(flatten)]
    pub member: Member,
}
