//! What can go wrong with a database, sorted by whether trying again can help.

use super::dsn::Server;
use super::pooler;

pub const LOCK_NOT_AVAILABLE: &str = "55P03";
/// PgBouncer gives every refusal this code. Postgres gives it only to a client that is at fault.
const POOLER_ERROR: &str = "08P01";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server's own words. Its detail is left out, as it can quote rows.
    #[error("{message} (SQLSTATE {code})")]
    Server { code: String, message: String },
    #[error("{0}")]
    Connection(String),
    /// Our side, or what the server offers, rules a connection out.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Malformed(#[from] crate::pgoutput::ParseError),
}

impl Error {
    pub fn no_answer() -> Self {
        Self::Connection("the server did not answer in time".into())
    }

    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Server { code, .. } => Some(code),
            _ => None,
        }
    }

    pub fn is_transient(&self) -> bool {
        // Connection, rollback, resources, operator action, and an object in use.
        const CLASSES: [&str; 5] = ["08", "40", "53", "57", "55006"];
        matches!(self, Self::Connection(_))
            || self.code().is_some_and(|code| CLASSES.iter().any(|c| code.starts_with(c)))
    }

    /// Whether the server could not turn a row into a message, as with a value past its 1 GB limit.
    pub fn is_about_data(&self) -> bool {
        // Data exceptions, program limits, and the internal error of an oversized allocation.
        const CLASSES: [&str; 3] = ["22", "54", "XX000"];
        self.code().is_some_and(|code| CLASSES.iter().any(|class| code.starts_with(class)))
    }

    /// A data exception, as from a row filter, can quote the value that caused it.
    pub fn without_values(self) -> Self {
        match self {
            Self::Server { code, .. } if code.starts_with("22") => {
                Self::Server { code, message: "a value caused an error".into() }
            }
            other => other,
        }
    }

    /// Says where it happened and, for a first connection, what to try.
    pub fn connecting_to(self, server: &Server) -> Self {
        let place = server.place();
        let said =
            |cause: &str, advice: &str| format!("cannot connect to {place}: {cause}{advice}");
        match self {
            Self::Server { code, message }
                if code == POOLER_ERROR || pooler::known_by_address(server).is_some() =>
            {
                Self::Refused(said(&message, &format!("; {}", pooler::advice(server))))
            }
            Self::Server { code, message } => {
                let advice = match code.as_str() {
                    "28P01" => "; check the password in the DSN, PGPASSWORD or ~/.pgpass",
                    "28000" => "; check the role, sslmode and the server's pg_hba.conf",
                    "3D000" => "; check the database's name in the DSN",
                    _ => "",
                };
                Self::Server { message: said(&message, advice), code }
            }
            Self::Connection(cause) => Self::Connection(said(
                &cause,
                "; check that the server is up, and the host and port",
            )),
            other => Self::Refused(said(&other.to_string(), "")),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Connection(error.to_string())
    }
}

impl From<tokio::time::error::Elapsed> for Error {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::no_answer()
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(server) = error.as_db_error() {
            return Self::Server {
                code: server.code().code().into(),
                message: server.message().into(),
            };
        }
        let source = std::error::Error::source(&error);
        let message = source.map_or(error.to_string(), |source| format!("{error}: {source}"));
        if message.contains("password missing") {
            Self::Refused(super::handshake::NO_PASSWORD.into())
        } else if error.is_closed() || source.is_some_and(|source| source.is::<std::io::Error>()) {
            Self::Connection(message)
        } else {
            Self::Refused(message)
        }
    }
}
