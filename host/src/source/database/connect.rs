//! Finds the primary among a DSN's servers, and logs in to it.

use std::sync::Arc;

use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_postgres::config::{self, SslMode, SslNegotiation};

use super::{Database, Facts, QUERY_TIMEOUT};
use crate::pg::channel::{AsItIs, Channel, Encryption};
use crate::pg::dsn::{ChannelBinding, Server};
use crate::pg::{Dsn, Error};
use crate::source::settings::{self, Settings};

const MIN_VERSION: u32 = 150_000;
const WRONG_PASSWORD: &str = "28P01";

impl Database {
    /// Connects to the first of the DSN's servers that answers, preferring a primary.
    pub async fn connect(dsn: &Dsn) -> Result<Arc<Self>, Error> {
        let (mut standby, mut errors) = (None, Vec::new());
        for named in &dsn.servers {
            let resolve =
                async { Ok(timeout(dsn.connect_timeout, named.at_each_address()).await??) };
            let servers = resolve.await.unwrap_or_else(|error: Error| {
                errors.push(error.connecting_to(named));
                Vec::new()
            });
            for server in servers {
                match Self::negotiate(dsn, &server).await {
                    Ok(database) if database.is_standby() => standby = Some(database),
                    Ok(database) => return Ok(Arc::new(database)),
                    Err(error) => errors.push(error.connecting_to(&server)),
                }
            }
        }
        // A server's own answer says more than another address that gave none.
        let error = errors.into_iter().max_by_key(|error| !matches!(error, Error::Connection(_)));
        let error = error.unwrap_or_else(|| Error::Refused("the DSN names no server".into()));
        standby.map(Arc::new).ok_or(error)
    }

    /// Tries with and without TLS, as `sslmode` says.
    async fn negotiate(dsn: &Dsn, server: &Server) -> Result<Self, Error> {
        let attempt = async |encryption| {
            timeout(dsn.connect_timeout, Self::log_in(dsn, server, encryption)).await?
        };
        let (first, second) = Encryption::attempts(dsn, server);
        let (error, second) = match (attempt(first).await, second) {
            (Err(error), Some(second))
                if !error.is_transient() && error.code() != Some(WRONG_PASSWORD) =>
            {
                (error, second)
            }
            (outcome, _) => return outcome,
        };
        match attempt(second).await {
            Err(later) if later.code() != Some(WRONG_PASSWORD) => Err(error),
            Ok(database) if second == Encryption::Off => {
                tracing::warn!(
                    "the connection to {} is not encrypted, because with TLS: {error}. \
                     sslmode=require forbids this",
                    server.place()
                );
                Ok(database)
            }
            outcome => outcome,
        }
    }

    pub(super) async fn log_in(
        dsn: &Dsn,
        server: &Server,
        encryption: Encryption,
    ) -> Result<Self, Error> {
        let settings = Settings::with(&[
            ("client_encoding", "UTF8"),
            // A query that the host has given up on must not go on without it.
            ("statement_timeout", &QUERY_TIMEOUT.as_millis().to_string()),
            // So that a policy on the ledger is an error rather than hidden rows.
            ("row_security", "off"),
        ]);
        let channel = Channel::open(dsn, server, encryption).await?;
        let transport = channel.transport;
        let (client, connection) =
            login(dsn, server, &settings).connect_raw(channel, AsItIs).await?;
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
            _connection: JoinSet::from_iter([connection]),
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

fn login(dsn: &Dsn, server: &Server, settings: &Settings) -> tokio_postgres::Config {
    let mut config = tokio_postgres::Config::new();
    config.user(&dsn.user).dbname(&dsn.database).application_name(dsn.application_name());
    config.options(settings.options(dsn));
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
    config
}
