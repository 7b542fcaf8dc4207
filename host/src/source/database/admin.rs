//! What `init`, `check` and `connector new` ask of a database.

use std::time::Duration;

use tokio_postgres::types::Type;

use super::{Database, Error};
use crate::boundary::catalog::Catalog;
use crate::boundary::plan::{PASSWORD_PLACEHOLDER, Step};
use crate::boundary::setup::{Setup, TableSummary};

impl Database {
    pub async fn setup(&self, catalog: &Catalog, publication: &str) -> Result<Setup, Error> {
        let oids: Vec<u32> = catalog.tables.keys().copied().collect();
        self.json(
            include_str!("../sql/setup.sql"),
            &[(&oids, Type::OID_ARRAY), (&publication, Type::TEXT)],
        )
        .await
    }

    pub async fn table_summaries(&self) -> Result<Vec<TableSummary>, Error> {
        self.json(include_str!("../sql/table_summaries.sql"), &[]).await
    }

    /// Runs the steps in a transaction that is left open for [`Self::commit`]. The server gets a
    /// verifier of each password, never the password.
    pub async fn begin_applying(
        &self,
        steps: &[Step],
        passwords: &[(&str, String)],
        lock_timeout: Duration,
    ) -> Result<(), Error> {
        let lock_timeout_ms = lock_timeout.as_millis().clamp(1, i32::MAX as u128);
        self.client
            .batch_execute(&format!("BEGIN READ WRITE; SET LOCAL lock_timeout = {lock_timeout_ms}; SET LOCAL statement_timeout = 0"))
            .await?;
        for step in steps {
            let sql = match passwords.iter().find(|(role, _)| step.password_for == Some(role)) {
                None => step.sql.clone(),
                Some((_, password)) => {
                    let verifier = postgres_protocol::password::scram_sha_256(password.as_bytes());
                    step.sql.replace(
                        PASSWORD_PLACEHOLDER,
                        &postgres_protocol::escape::escape_literal(&verifier),
                    )
                }
            };
            self.client.batch_execute(&sql).await.map_err(|error| match error.into() {
                Error::Server { code, message } => {
                    let statement = step.sql.lines().next().unwrap_or_default();
                    Error::Server { code, message: format!("`{statement}` failed: {message}") }
                }
                other => other,
            })?;
        }
        Ok(())
    }

    pub async fn commit(&self) -> Result<(), Error> {
        Ok(self.client.batch_execute("COMMIT").await?)
    }
}
