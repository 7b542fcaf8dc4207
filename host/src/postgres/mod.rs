//! Everything that talks to a watched database.

mod channel;
mod conninfo;
mod database;
mod dsn;
mod error;
mod handshake;
mod passfile;
pub mod replication;
#[cfg(test)]
mod tests;
pub mod throwaway;
mod tls;

pub use database::Database;
pub use dsn::Dsn;
pub use error::Error;
