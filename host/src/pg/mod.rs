//! Connections to a Postgres server: DSNs, passwords, TLS and the login. It knows nothing of witnessing.

pub mod channel;
pub mod client;
mod conninfo;
pub mod dsn;
mod error;
pub mod handshake;
mod passfile;
pub mod pooler;
mod server_name;
mod tls;

pub use dsn::Dsn;
pub use error::{Error, LOCK_NOT_AVAILABLE};
pub use tls::crypto_provider;
