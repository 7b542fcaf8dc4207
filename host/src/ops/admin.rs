//! What the commands that change a database share: the admin's connection, and applying a plan.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use crate::boundary::Scope;
use crate::boundary::catalog::Catalog;
use crate::boundary::plan::Plan;
use crate::boundary::setup::Setup;
use crate::pg::{self, Dsn, LOCK_NOT_AVAILABLE};
use crate::source::Database;

const ADMIN_VARIABLE: &str = "PGWITNESS_ADMIN_DSN";
const DEPENDENT_OBJECTS: &str = "2BP01";

pub fn admin_dsn() -> Result<Dsn> {
    let text = std::env::var(ADMIN_VARIABLE).ok().filter(|text| !text.is_empty()).with_context(|| {
        format!("{ADMIN_VARIABLE} is not set; export a DSN for a superuser or the database's owner, such as postgresql://postgres@localhost/shop")
    })?;
    Dsn::parse(&text).context(ADMIN_VARIABLE)
}

/// The database as the admin finds it.
pub struct Admin {
    pub database: Arc<Database>,
    pub catalog: Arc<Catalog>,
    pub setup: Setup,
}

impl Admin {
    pub async fn connect(dsn: &Dsn, scope: &Scope) -> Result<Self> {
        let database = Database::connect(dsn).await?;
        let catalog = database.catalog(&scope.publication, scope.named_tables()).await?;
        let setup = database.setup(&catalog, scope).await?;
        Ok(Self { database, catalog, setup })
    }

    /// `before_commit` runs once, when the first transaction has done all its steps. A tentative
    /// step that is not allowed moves to those that are left.
    pub async fn apply(
        &self,
        plan: &mut Plan,
        passwords: &[(&str, String)],
        lock_timeout: Duration,
        before_commit: impl AsyncFnOnce() -> Result<()>,
    ) -> Result<()> {
        let (mut before_commit, mut refused) = (Some(before_commit), Vec::new());
        for steps in plan.transactions() {
            let applied = self.database.begin_applying(&steps, passwords, lock_timeout).await;
            refused
                .extend(applied.map_err(|error| explain(&error, plan, before_commit.is_some()))?);
            if let Some(hook) = before_commit.take() {
                hook().await?;
            }
            self.database.commit().await?;
        }
        plan.steps.retain(|step| !refused.iter().any(|other| other.sql == step.sql));
        plan.left.splice(..0, refused);
        Ok(())
    }
}

fn explain(error: &pg::Error, plan: &Plan, is_first: bool) -> anyhow::Error {
    let outcome =
        if is_first { "nothing was changed" } else { "only part of the plan was applied" };
    let advice = match error.code() {
        Some(LOCK_NOT_AVAILABLE) => {
            "Another session holds a lock on it: try again, or raise --lock-timeout".into()
        }
        Some(DEPENDENT_OBJECTS) => {
            "Drop or change those first; the plan's warnings name them".into()
        }
        _ => format!("Mend that, or run it as {}", plan.administrator),
    };
    anyhow!("{outcome}, because {error}. {advice}")
}
