//! The SQL connection.

mod admin;
mod ledger;
mod look;

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_postgres::config::{self, SslMode, SslNegotiation};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::replication::PINNED_SETTINGS;
use crate::boundary::check::Transport;
use crate::boundary::setup::Slot;
use crate::evidence::charset::Charset;
use crate::evidence::{Position, Time};
use crate::pg::channel::{AsItIs, Channel, Encryption};
use crate::pg::dsn::{ChannelBinding, Server};
use crate::pg::{Dsn, Error};

const MIN_VERSION: u32 = 150_000;
/// Past this a query's connection is taken for dead.
const QUERY_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Database {
    client: Client,
    pub(super) dsn: Dsn,
    pub(super) server: Server,
    pub(super) encryption: Encryption,
    pub(super) facts: Facts,
    pub transport: Transport,
    looks: look::Looks,
    /// Ends the connection when dropped, even one that has gone silent.
    _connection: JoinSet<Result<(), tokio_postgres::Error>>,
}

#[derive(Default, Deserialize)]
pub(super) struct Facts {
    pub oid: u32,
    pub encoding: String,
    pub has_transaction_timeout: bool,
    version: u32,
    in_recovery: bool,
    sender_timeout_ms: u64,
}

impl Database {
    /// Connects to the first of the DSN's servers that answers, preferring a primary.
    pub async fn connect(dsn: &Dsn) -> Result<Arc<Self>, Error> {
        let mut outcome = Err(Error::Refused("the DSN names no server".into()));
        for server in &dsn.servers {
            let attempt = |encryption| async move {
                timeout(dsn.connect_timeout, Self::connect_to(dsn, server, encryption)).await?
            };
            let (first, second) = Encryption::attempts(dsn, server);
            let connected = match (attempt(first).await, second) {
                (Err(error), Some(second))
                    if !error.is_transient() && error.code() != Some("28P01") =>
                {
                    attempt(second)
                        .await
                        .map_err(|later| if later.code() == Some("28P01") { later } else { error })
                }
                (connected, _) => connected,
            };
            match connected {
                Ok(database) if !database.facts.in_recovery => return Ok(Arc::new(database)),
                Ok(standby) => outcome = Ok(Arc::new(standby)),
                Err(error) => outcome = outcome.or(Err(error.connecting_to(&server.place()))),
            }
        }
        outcome
    }

    async fn connect_to(dsn: &Dsn, server: &Server, encryption: Encryption) -> Result<Self, Error> {
        let channel = Channel::open(dsn, server, encryption).await?;
        let transport = channel.transport;
        // With row security off, a policy on the ledger is an error rather than hidden rows.
        let own = [("jit", "off"), ("idle_session_timeout", "0"), ("row_security", "off")];
        let pinned = PINNED_SETTINGS.into_iter().chain(own);
        let options: String = pinned.map(|(name, value)| format!(" -c {name}={value}")).collect();
        let mut config = tokio_postgres::Config::new();
        config.user(&dsn.user).dbname(&dsn.database).application_name(dsn.application_name());
        config.options(format!("{}{options}", dsn.get("options").unwrap_or_default()));
        // In this mode tokio-postgres asks the server nothing, and takes the channel as it is.
        config.ssl_mode(SslMode::Require).ssl_negotiation(SslNegotiation::Direct);
        config.channel_binding(match dsn.channel_binding {
            ChannelBinding::Disable => config::ChannelBinding::Disable,
            ChannelBinding::Prefer => config::ChannelBinding::Prefer,
            ChannelBinding::Require => config::ChannelBinding::Require,
        });
        if let Some(password) = dsn.password(server) {
            config.password(password);
        }
        let (client, connection) = config.connect_raw(channel, AsItIs).await?;
        let mut database = Self {
            client,
            dsn: dsn.clone(),
            server: server.clone(),
            encryption,
            facts: Facts::default(),
            transport,
            looks: look::Looks::default(),
            _connection: JoinSet::from_iter([connection]),
        };
        database.facts = database.json(include_str!("../sql/facts.sql"), &[]).await?;
        if database.facts.version < MIN_VERSION {
            let major = database.facts.version / 10_000;
            return Err(Error::Refused(format!(
                "it runs Postgres {major}, and pgwitness needs 15 or later"
            )));
        }
        Ok(database)
    }

    pub fn charset(&self) -> Charset {
        Charset::named(&self.facts.encoding)
    }

    pub fn is_on_unix_socket(&self) -> bool {
        self.server.socket().is_some()
    }

    pub fn is_standby(&self) -> bool {
        self.facts.in_recovery
    }

    /// How long the server waits for a status message; zero if for ever.
    pub fn sender_timeout(&self) -> Duration {
        Duration::from_millis(self.facts.sender_timeout_ms)
    }

    /// How long a stream can be silent. A server that is busy decoding still answers within half
    /// its own timeout.
    pub fn silence_limit(&self) -> Duration {
        match self.sender_timeout() {
            Duration::ZERO => Duration::from_secs(300),
            timeout => timeout.max(Duration::from_secs(5)),
        }
    }

    async fn rows(
        &self,
        sql: &str,
        parameters: &[(&(dyn ToSql + Sync), Type)],
    ) -> Result<Vec<Row>, Error> {
        Ok(timeout(QUERY_TIMEOUT, self.client.query_typed(sql, parameters)).await??)
    }

    /// Runs a query whose one value is JSON. No row reads as `null`.
    async fn json<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: &[(&(dyn ToSql + Sync), Type)],
    ) -> Result<T, Error> {
        let rows = self.rows(sql, parameters).await?;
        from_json(rows.first().map_or(Ok("null"), |row| row.try_get(0))?)
    }

    pub async fn slot(&self, name: &str) -> Result<Option<Slot>, Error> {
        self.json(include_str!("../sql/slot.sql"), &[(&name, Type::TEXT)]).await
    }

    pub async fn drop_slot(&self, name: &str) -> Result<(), Error> {
        self.rows("SELECT pg_drop_replication_slot($1::name)", &[(&name, Type::TEXT)])
            .await
            .map(drop)
    }

    /// Ends the server's side of a stream that this host has given up on.
    pub async fn end_own_sender(&self, pid: i32) -> Result<(), Error> {
        self.rows("SELECT pg_terminate_backend($1)", &[(&pid, Type::INT4)]).await.map(drop)
    }

    pub async fn wal_end(&self) -> Result<Position, Error> {
        self.json("SELECT to_json(pg_current_wal_flush_lsn())::text", &[]).await
    }

    pub async fn now(&self) -> Result<Time, Error> {
        self.json("SELECT to_json(clock_timestamp())::text", &[]).await
    }

    /// Runs statements as they are. For the demo's throwaway server.
    pub async fn execute(&self, sql: &str) -> Result<(), Error> {
        Ok(self.client.batch_execute(&format!("SET search_path = public; {sql}")).await?)
    }
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    serde_json::from_str(text)
        .map_err(|error| Error::Refused(format!("the catalogs are not as expected: {error}")))
}
