//! `init`: plans a database's set-up, and applies the plan.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::boundary::Scope;
use crate::boundary::plan::{self, Plan};
use crate::postgres::{Database, Dsn};

const LOCK_NOT_AVAILABLE: &str = "55P03";

pub struct Installation {
    database: Arc<Database>,
    admin: Dsn,
    pub plan: Plan,
}

/// A role that the plan creates, and a URL with its generated password.
pub struct Login {
    pub role: &'static str,
    pub url: String,
}

impl Installation {
    pub async fn plan(admin: Dsn, scope: &Scope) -> Result<Self> {
        let database = Database::connect(&admin).await?;
        let catalog = database.catalog(&scope.publication, scope.named_tables()).await?;
        let setup = database.setup(&catalog, &scope.publication).await?;
        let plan = plan::make(scope, &catalog, &setup).map_err(|refusals| {
            anyhow!(
                "the boundary cannot be set up, and nothing was changed:\n- {}",
                refusals.join("\n- ")
            )
        })?;
        Ok(Self { database, admin, plan })
    }

    /// All in one transaction. `keep` must save the logins: it runs before the commit, so that no
    /// role ever has a password that nobody knows.
    pub async fn apply(
        &self,
        lock_timeout: Duration,
        keep: impl FnOnce(&[Login]) -> Result<()>,
    ) -> Result<()> {
        let roles = self.plan.steps.iter().filter_map(|step| step.password_for);
        let passwords: Vec<_> =
            roles.map(|role| Ok((role, generate_password()?))).collect::<Result<_>>()?;
        self.database.begin_applying(&self.plan.steps, &passwords, lock_timeout).await.map_err(
            |error| {
                let advice = match error.code() {
                    Some(LOCK_NOT_AVAILABLE) => {
                        "Another session holds a lock on it: try again, or raise --lock-timeout"
                    }
                    _ => "Mend that, or run it as a superuser",
                };
                anyhow!("nothing was changed, because {error}. {advice}")
            },
        )?;
        let logins: Vec<_> = passwords
            .iter()
            .map(|(role, password)| Login { role, url: self.admin.url_for(role, password) })
            .collect();
        keep(&logins)?;
        Ok(self.database.commit().await?)
    }
}

pub fn generate_password() -> Result<String> {
    let mut random = [0; 24];
    getrandom::fill(&mut random)
        .map_err(|error| anyhow!("the system gives no random numbers: {error}"))?;
    Ok(hex::encode(random))
}
