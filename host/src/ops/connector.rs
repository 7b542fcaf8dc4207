//! A connector's config file: writing a first one, and checking an edit of its lists.

use anyhow::{Context, Result, bail};

use super::admin::admin_dsn;
use crate::boundary::defect::{self, Flaw};
use crate::config::{Config, Connector, starter};
use crate::pg::Dsn;
use crate::source::Database;
use crate::witness::block_on;

/// Returns how many tables it watches.
pub fn write_starter(Connector { id, path }: &Connector) -> Result<u64> {
    if path.exists() {
        bail!("{} already exists; edit it, or choose another name", path.display());
    }
    let (tables, has_ddl_log) = block_on(async {
        let database = Database::connect(&admin_dsn()?).await?;
        Ok((database.table_summaries().await?, database.may_create_event_triggers().await?))
    })?;
    if tables.is_empty() {
        bail!("the database has no tables; check the database's name in PGWITNESS_ADMIN_DSN");
    }
    path.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .with_context(|| format!("cannot write {}", path.display()))?;
    crate::files::replace(path, starter::config(id, &tables, has_ddl_log).as_bytes())?;
    Ok(tables.iter().filter(|table| table.obstacle.is_none()).count() as u64)
}

/// A misspelt name, once saved, would stop the next start. If the database cannot be asked, the
/// host judges the names when it can.
pub async fn unknown_name(config: &Config, running: &Config) -> Option<String> {
    let database = Database::connect(&Dsn::parse(&config.dsn().ok()?).ok()?).await.ok()?;
    let catalog =
        database.catalog(&config.scope.publication, config.scope.named_tables()).await.ok()?;
    let mut defects = defect::find(&catalog, &config.scope).into_iter();
    let no_table = defects.find(|defect| matches!(defect.flaw, Flaw::NoTable | Flaw::NotATable));
    let no_column = || {
        defect::unknown_sensitive_column(&catalog, &config.scope, |name| {
            running.scope.sensitive.contains(name)
        })
    };
    no_table.map(|defect| format!("{defect}. {}", defect.fix())).or_else(no_column)
}
