//! The watched database: its catalogs, its ledger and its replication stream.

mod database;
pub mod incoming;
pub mod replication;
mod settings;
#[cfg(test)]
mod tests;
pub mod throwaway;

pub use database::{Database, RowReader, RowStream, password_literal};
