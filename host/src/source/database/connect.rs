//! Logs in to the watched database.

use super::{Database, Facts, QUERY_TIMEOUT};
use crate::pg::channel::Encryption;
use crate::pg::client::{Link, Login};
use crate::pg::dsn::Server;
use crate::pg::{Dsn, Error};
use crate::source::settings::{self, Settings};

const MIN_VERSION: u32 = 150_000;

impl Login for Database {
    fn is_standby(&self) -> bool {
        self.facts.in_recovery
    }

    async fn log_in(dsn: &Dsn, server: &Server, encryption: Encryption) -> Result<Self, Error> {
        let settings = Settings::with(&[
            ("client_encoding", "UTF8"),
            // A query that the host has given up on must not go on without it.
            ("statement_timeout", &QUERY_TIMEOUT.as_millis().to_string()),
            // So that a policy on the ledger is an error rather than hidden rows.
            ("row_security", "off"),
        ]);
        let Link { client, transport, task } =
            Link::open(dsn, server, encryption, &settings.options(dsn)).await?;
        let mut database = Self {
            client,
            dsn: dsn.clone(),
            server: server.clone(),
            encryption,
            facts: Facts::default(),
            transport,
            looks: Default::default(),
            standing: Default::default(),
            charset: Default::default(),
            _connection: task,
        };
        let read_back = database.script(settings::READ_BACK).await?;
        settings
            .verify(read_back.first().and_then(|row| row.get(0)).unwrap_or_default(), server)?;
        database.facts = database.json(include_str!("../sql/facts.sql"), &[]).await?;
        if database.facts.version < MIN_VERSION {
            let major = database.facts.version / 10_000;
            return Err(Error::Refused(format!(
                "it runs Postgres {major}, and pgwitness needs 15 or later"
            )));
        }
        if database.facts.has_transaction_timeout {
            database.script("SET transaction_timeout = 0").await?;
        }
        Ok(database)
    }
}
