//! What `init`, `uninstall`, `check` and `connector new` ask of a database.

use std::time::Duration;

use postgres_protocol::escape::escape_literal;
use postgres_protocol::password::scram_sha_256;
use tokio_postgres::types::Type;

use super::standing::literal;
use super::{Database, Error};
use crate::boundary::Scope;
use crate::boundary::catalog::Catalog;
use crate::boundary::notes::Notes;
use crate::boundary::plan::removal::Installed;
use crate::boundary::plan::{PASSWORD_PLACEHOLDER, Step, StepKind};
use crate::boundary::service::Service;
use crate::boundary::setup::{Setup, TableSummary};
use crate::boundary::surroundings::{OtherSlot, Surroundings};

const INSUFFICIENT_PRIVILEGE: &str = "42501";

/// A password as a statement gives it: as a verifier, so that the server never sees the password.
pub fn password_literal(password: &str, service: Service) -> String {
    match service.takes_verifiers() {
        true => escape_literal(&scram_sha_256(password.as_bytes())),
        false => escape_literal(password),
    }
}

impl Database {
    pub async fn setup(&self, catalog: &Catalog, scope: &Scope) -> Result<Setup, Error> {
        let comment = "SELECT to_json(obj_description(oid, 'pg_namespace'))::text \
                       FROM pg_namespace WHERE nspname = 'deedglass' AND obj_description(oid, 'pg_namespace') IS NOT NULL";
        let notes = Notes::read(self.json::<Option<String>>(comment, &[]).await?.as_deref());
        let roles: Vec<_> = notes
            .service_roles
            .values()
            .flatten()
            .chain(&scope.service_roles)
            .chain(&scope.maintenance_roles)
            .collect();
        let oids: Vec<u32> = catalog.tables.keys().copied().collect();
        let sql = include_str!("../sql/setup.sql");
        let setup = self.json(sql, &[(&oids, Type::OID_ARRAY), (&roles, Type::TEXT_ARRAY)]).await?;
        Ok(Setup { notes, around: self.surroundings(&scope.publication).await?, ..setup })
    }

    pub async fn surroundings(&self, publication: &str) -> Result<Surroundings, Error> {
        self.standing_json(include_str!("../sql/surroundings.sql"), &[literal(publication)]).await
    }

    pub async fn installed(&self, publication: &str) -> Result<Installed, Error> {
        self.json(include_str!("../sql/installed.sql"), &[(&publication, Type::TEXT)]).await
    }

    pub async fn other_slots(&self, own: &str) -> Result<Vec<OtherSlot>, Error> {
        self.json(include_str!("../sql/other_slots.sql"), &[(&own, Type::TEXT)]).await
    }

    /// Whether both reach one database of one server. A clone has the same system identifier.
    pub async fn is_same_as(&self, other: &Self) -> Result<bool, Error> {
        let sql = "SELECT json_build_array(extract(epoch FROM pg_postmaster_start_time())::text, current_database())::text";
        Ok(self.json::<[String; 2]>(sql, &[]).await? == other.json::<[String; 2]>(sql, &[]).await?)
    }

    pub async fn table_summaries(&self) -> Result<Vec<TableSummary>, Error> {
        self.json(include_str!("../sql/table_summaries.sql"), &[]).await
    }

    pub async fn logins(&self) -> Result<Vec<String>, Error> {
        self.json(
            "SELECT to_json(ARRAY(SELECT rolname FROM pg_roles WHERE rolcanlogin))::text",
            &[],
        )
        .await
    }

    /// Azure does not say who may.
    pub async fn may_create_event_triggers(&self) -> Result<bool, Error> {
        let sql = "SELECT to_json(bool_or(rolsuper AND rolname = current_user \
                       OR rolname IN ('rds_superuser', 'cloudsqlsuperuser', 'neon_superuser') AND pg_has_role(oid, 'USAGE') \
                       OR rolname = 'supabase_admin' AND current_user = 'postgres'))::text FROM pg_roles";
        self.json(sql, &[]).await
    }

    /// Runs the steps in a transaction that is left open for [`Self::commit`], and returns the
    /// tentative ones that were not allowed. `passwords` are [`password_literal`]s by role.
    pub async fn begin_applying(
        &self,
        steps: &[&Step],
        passwords: &[(&str, String)],
        lock_timeout: Duration,
    ) -> Result<Vec<Step>, Error> {
        let lock_timeout_ms = lock_timeout.as_millis().clamp(1, i32::MAX as u128);
        let begin = format!(
            "BEGIN READ WRITE; SET LOCAL lock_timeout = {lock_timeout_ms}; SET LOCAL statement_timeout = 0"
        );
        self.client.batch_execute(&begin).await?;
        let mut refused = Vec::new();
        for &step in steps {
            let password = passwords
                .iter()
                .find(|(role, _)| matches!(step.kind, StepKind::SetsPassword(it) if it == *role));
            let sql = match (step.kind, password) {
                (StepKind::Tentative, _) => {
                    format!("SAVEPOINT tentative; {}; RELEASE tentative", step.sql)
                }
                (_, Some((_, password))) => step.sql.replace(PASSWORD_PLACEHOLDER, password),
                _ => step.sql.clone(),
            };
            match self.client.batch_execute(&sql).await.map_err(Error::from) {
                Err(error)
                    if step.kind == StepKind::Tentative
                        && error.code() == Some(INSUFFICIENT_PRIVILEGE) =>
                {
                    self.client.batch_execute("ROLLBACK TO tentative").await?;
                    refused.push(step.clone());
                }
                Err(Error::Server { code, message }) => {
                    let statement =
                        crate::text::shortened(step.sql.lines().next().unwrap_or_default(), 300);
                    return Err(Error::Server {
                        code,
                        message: format!("`{statement}` failed: {message}"),
                    });
                }
                outcome => outcome?,
            }
        }
        Ok(refused)
    }

    pub async fn commit(&self) -> Result<(), Error> {
        Ok(self.client.batch_execute("COMMIT").await?)
    }
}
