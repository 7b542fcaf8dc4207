//! One connection to the store's database, for threads that block.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{try_join, try_join_all};
use tokio::time::timeout;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Row, Statement};
use tokio_util::sync::CancellationToken;

use crate::driven::Driven;
use crate::pg::channel::Encryption;
use crate::pg::client::{self, Link, Login};
use crate::pg::dsn::Server;
use crate::pg::{Dsn, Error};

pub type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

/// A statement that takes longer is taken to be on a connection that has gone silent.
pub const USUAL_PATIENCE: Duration = Duration::from_secs(15);
/// Every statement here goes by a key. A plan is kept, and may be made while its table is still empty.
const SETTINGS: &str = "
    SET search_path = pgwitness_store;
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;
    SET plan_cache_mode = force_generic_plan;
    SET statement_timeout = 0; SET lock_timeout = 0;
    SET idle_session_timeout = 0; SET idle_in_transaction_session_timeout = 0;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
const FACTS: &str = "
    SELECT system_identifier::text,
           CASE WHEN NOT pg_is_in_recovery() THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END,
           current_database()::text
    FROM pg_control_system()";
/// A host that is frozen halfway must lose its locks before it loses its lease.
const BEGIN_WRITING: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '3s'";

pub struct Connection {
    link: Link,
    pub system_id: String,
    /// As the server knows it, whatever a pooler calls it.
    pub database: String,
    /// `None` on a standby.
    pub timeline: Option<String>,
    pub patience: Cell<Duration>,
    /// Cancelled when the connections of its time are given up.
    given_up: CancellationToken,
    statements: RefCell<HashMap<&'static str, Statement>>,
    is_in_transaction: Cell<bool>,
    is_broken: Cell<bool>,
}

impl Login for Connection {
    async fn log_in(dsn: &Dsn, server: &Server, encryption: Encryption) -> Result<Self, Error> {
        let options = dsn.get("options").unwrap_or_default();
        let link = Link::open(dsn, server, encryption, options).await?;
        link.client.batch_execute(SETTINGS).await?;
        let facts = link.client.query_one(FACTS, &[]).await?;
        Ok(Self {
            link,
            system_id: facts.try_get(0)?,
            database: facts.try_get(2)?,
            timeline: facts.try_get(1)?,
            patience: Cell::new(USUAL_PATIENCE),
            given_up: CancellationToken::new(),
            statements: RefCell::default(),
            is_in_transaction: Cell::new(false),
            is_broken: Cell::new(false),
        })
    }

    fn is_standby(&self) -> bool {
        self.timeline.is_none()
    }
}

impl Connection {
    pub fn open(dsn: &Dsn, given_up: CancellationToken) -> Result<Self, Error> {
        let connection: Self = block(client::connect(dsn))?;
        if connection.is_standby() {
            return Err(Error::Connection("only a standby answers; list the primary too".into()));
        }
        Ok(Self { given_up, ..connection })
    }

    pub fn is_usable(&self) -> bool {
        !self.is_broken.get() && !self.link.client.is_closed() && !self.given_up.is_cancelled()
    }

    pub fn script(&self, sql: &str) -> Result<(), Error> {
        self.wait(self.link.client.batch_execute(sql))
    }

    pub fn rows(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<Vec<Row>, Error> {
        self.wait(self.link.client.query(&self.prepared(sql)?, parameters))
    }

    pub fn row(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<Row, Error> {
        self.wait(self.link.client.query_one(&self.prepared(sql)?, parameters))
    }

    /// Runs a statement once for each list of parameters, in any order, in one round trip.
    pub fn for_each<const N: usize>(
        &self,
        sql: &'static str,
        lists: &[[&(dyn ToSql + Sync); N]],
    ) -> Result<Vec<Vec<Row>>, Error> {
        let statement = self.prepared(sql)?;
        self.wait(try_join_all(lists.iter().map(|it| self.link.client.query(&statement, it))))
    }

    /// Returns the first query's row, if it has one.
    pub fn begin_reading(
        &self,
        sql: &'static str,
        parameters: Parameters<'_>,
    ) -> Result<Option<Row>, Error> {
        self.begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", sql, parameters)
    }

    pub fn begin_writing(
        &self,
        sql: &'static str,
        parameters: Parameters<'_>,
    ) -> Result<Option<Row>, Error> {
        self.begin(BEGIN_WRITING, sql, parameters)
    }

    fn begin(
        &self,
        how: &str,
        sql: &'static str,
        parameters: Parameters<'_>,
    ) -> Result<Option<Row>, Error> {
        let (client, statement) = (&self.link.client, self.prepared(sql)?);
        self.is_in_transaction.set(true);
        let both = try_join(client.batch_execute(how), client.query_opt(&statement, parameters));
        Ok(self.wait(both)?.1)
    }

    /// Sends the last few statements and the `COMMIT` together, with no wait between them.
    pub fn commit_after(&self, last: &[(&'static str, Parameters<'_>)]) -> Result<(), Error> {
        let client = &self.link.client;
        let statements = last.iter().map(|(sql, _)| self.prepared(sql));
        let statements = statements.collect::<Result<Vec<_>, _>>()?;
        let runs = statements.iter().zip(last).map(|(it, (_, values))| client.execute(it, values));
        self.wait(try_join(try_join_all(runs), client.batch_execute("COMMIT")))?;
        self.is_in_transaction.set(false);
        Ok(())
    }

    /// Does not wait for the answer: whatever is sent next runs after it.
    pub fn roll_back(&self) {
        if self.is_in_transaction.replace(false) {
            self.link.client.batch_execute("ROLLBACK").now_or_never();
        }
    }

    fn prepared(&self, sql: &'static str) -> Result<Statement, Error> {
        if let Some(statement) = self.statements.borrow().get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.wait(self.link.client.prepare(sql))?;
        self.statements.borrow_mut().insert(sql, statement.clone());
        Ok(statement)
    }

    fn wait<T>(
        &self,
        work: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Error> {
        let answer = block(async {
            let in_time = self.given_up.run_until_cancelled(timeout(self.patience.get(), work));
            Ok(in_time.await.ok_or_else(Error::no_answer)???)
        });
        answer.inspect_err(|error: &Error| {
            self.is_broken
                .set(self.is_broken.get() || error.code().is_none() || error.is_transient());
        })
    }
}

fn block<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    static RUNTIME: LazyLock<std::io::Result<Driven>> = LazyLock::new(|| Driven::start("store"));
    RUNTIME.as_ref().map_err(|error| Error::Refused(error.to_string()))?.block_on(work)
}
