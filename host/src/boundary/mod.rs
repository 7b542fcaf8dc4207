//! The observation boundary: what it should be, whether it is, and whether it was all along.
//!
//! Everything here decides on plain snapshots of the catalogs and has no I/O and no clock.

pub mod catalog;
pub mod check;
pub mod ddl_log;
pub mod defect;
pub mod failover;
pub mod gap_code;
pub mod halts;
pub mod hazards;
pub mod history;
pub mod ledger;
pub mod mirrored;
pub mod notes;
pub mod plan;
pub mod service;
pub mod setup;
pub mod surroundings;
pub mod tracker;

use std::collections::HashSet;

use crate::evidence::name::{ColumnName, TableName};

const RUN_INIT: &str = "Run `pgwitness init --apply`";

/// The boundary as the config asks for it.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Scope {
    pub publication: String,
    /// Without the ledger.
    pub watched: Vec<TableName>,
    pub writable: Vec<TableName>,
    pub sensitive: Vec<ColumnName>,
    /// They may call `begin_action`, and are not agents.
    pub service_roles: Vec<String>,
    pub ddl_log: bool,
    /// A gap from their logged DDL is routine.
    pub maintenance_roles: Vec<String>,
    pub keeps_all_changes: bool,
    /// Among the watched.
    pub mirrored: Vec<TableName>,
}

impl Scope {
    pub fn watched_and_ledger(&self) -> impl Iterator<Item = TableName> {
        self.watched.iter().cloned().chain([TableName::ledger()])
    }

    /// Every table that a look at the catalogs should describe.
    pub fn named_tables(&self) -> impl Iterator<Item = TableName> {
        self.watched_and_ledger().chain(self.sensitive.iter().map(|column| column.table.clone()))
    }

    /// What is wrong, and the line that mends it, if agents may write where nothing is watched.
    pub fn unwatched_writable(&self) -> Option<String> {
        let watched: HashSet<_> = self.watched.iter().collect();
        let unwatched: Vec<_> = self.writable.iter().filter(|it| !watched.contains(it)).collect();
        let names: Vec<_> = unwatched.iter().map(|table| table.typed()).collect();
        let all = self.watched.iter().chain(unwatched).map(TableName::typed);
        (!names.is_empty()).then(|| {
            format!(
                "{} {} writable but not watched, so an agent's changes there would go unseen. Under \
                 [witness], write: watched_tables = {}",
                names.join(", "),
                if names.len() == 1 { "is" } else { "are" },
                all.collect::<toml_edit::Array>(),
            )
        })
    }
}
