//! The SQL connection.

mod admin;
mod connect;
mod ledger;
mod look;
mod nodes;
mod rows;
mod standing;

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row, SimpleQueryMessage, SimpleQueryRow};

pub use self::admin::password_literal;
pub use self::rows::{RowReader, RowStream};
use self::standing::{Standing, literal};
use crate::boundary::check::Transport;
use crate::boundary::setup::Slot;
use crate::evidence::charset::Charset;
use crate::evidence::{Position, Time};
use crate::pg::channel::Encryption;
use crate::pg::dsn::Server;
use crate::pg::{Dsn, Error};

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
    standing: Standing,
    charset: OnceCell<Charset>,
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
    /// Converts the stream's text.
    pub async fn charset(&self) -> Result<Charset, Error> {
        self.charset.get_or_try_init(|| self.read_charset()).await.cloned()
    }

    async fn read_charset(&self) -> Result<Charset, Error> {
        // SQL_ASCII declares nothing, and is most often UTF-8 in fact.
        if ["UTF8", "SQL_ASCII"].contains(&&*self.facts.encoding) {
            return Ok(Charset::Utf8);
        }
        let rows = self.script(include_str!("../sql/characters.sql")).await?;
        let character = |row: &SimpleQueryRow| {
            let [code, text] = [0, 1].map(|column| hex::decode(row.get(column)?).ok());
            Some((code?, String::from_utf8(text?).ok()?))
        };
        Ok(Charset::of_characters(rows.iter().filter_map(character)))
    }

    pub fn application_name(&self) -> &str {
        self.dsn.application_name()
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

    /// Runs statements as one transaction, which no other task's query can join.
    async fn script(&self, sql: &str) -> Result<Vec<SimpleQueryRow>, Error> {
        let row = |message| match message {
            SimpleQueryMessage::Row(row) => Some(row),
            _ => None,
        };
        let messages = timeout(QUERY_TIMEOUT, self.client.simple_query(sql)).await??;
        Ok(messages.into_iter().filter_map(row).collect())
    }

    /// Runs a query whose one value is JSON. No row reads as `null`.
    async fn json<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: &[(&(dyn ToSql + Sync), Type)],
    ) -> Result<T, Error> {
        only_value(&self.rows(sql, parameters).await?)
    }

    pub async fn slot(&self, name: &str) -> Result<Option<Slot>, Error> {
        self.standing_json(include_str!("../sql/slot.sql"), &[literal(name)]).await
    }

    pub async fn drop_slot(&self, name: &str) -> Result<(), Error> {
        self.rows("SELECT pg_drop_replication_slot($1::name)", &[(&name, Type::TEXT)])
            .await
            .map(drop)
    }

    /// Ends the server's side of a connection that this host has given up on.
    pub async fn end_own_sender(&self, pid: i32) -> Result<(), Error> {
        self.rows("SELECT pg_terminate_backend($1, 1000)", &[(&pid, Type::INT4)]).await.map(drop)
    }

    pub async fn wal_end(&self) -> Result<Position, Error> {
        self.standing_json("SELECT to_json(pg_current_wal_flush_lsn())::text", &[]).await
    }

    pub async fn now(&self) -> Result<Time, Error> {
        self.json("SELECT to_json(clock_timestamp())::text", &[]).await
    }

    /// Runs statements as they are. For the demo's throwaway server.
    pub async fn execute(&self, sql: &str) -> Result<(), Error> {
        Ok(self.client.batch_execute(&format!("SET search_path = public; {sql}")).await?)
    }
}

fn only_value<T: DeserializeOwned>(rows: &[Row]) -> Result<T, Error> {
    from_json(rows.first().map_or(Ok("null"), |row| row.try_get(0))?)
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    serde_json::from_str(text)
        .map_err(|error| Error::Refused(format!("the catalogs are not as expected: {error}")))
}
