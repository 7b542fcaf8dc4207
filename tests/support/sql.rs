//! A blocking SQL session.

use tokio::runtime::Runtime;
use tokio_postgres::{Client, Error, NoTls, SimpleQueryMessage};

pub struct Sql {
    runtime: Runtime,
    client: Client,
}

impl Sql {
    pub fn connect(dsn: &str) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (client, connection) = runtime.block_on(tokio_postgres::connect(dsn, NoTls))?;
        runtime.spawn(connection);
        Ok(Self { runtime, client })
    }

    /// Several statements in one call are one transaction. NULL reads as an empty string.
    pub fn try_rows(&self, sql: &str) -> Result<Vec<Vec<String>>, Error> {
        let row = |message: SimpleQueryMessage| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|i| row.get(i).unwrap_or_default().to_owned()).collect())
            }
            _ => None,
        };
        Ok(self
            .runtime
            .block_on(self.client.simple_query(sql))?
            .into_iter()
            .filter_map(row)
            .collect())
    }

    #[track_caller]
    pub fn run(&self, sql: &str) -> Vec<Vec<String>> {
        match self.try_rows(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{sql}\nfailed: {error:?}"),
        }
    }

    #[track_caller]
    pub fn value(&self, sql: &str) -> String {
        self.run(sql).pop().expect("a row").remove(0)
    }

    /// How many of the server's connections wait for a lock.
    pub fn lock_waiters(&self) -> u32 {
        self.value("SELECT count(*) FROM pg_locks WHERE NOT granted").parse().unwrap()
    }
}
