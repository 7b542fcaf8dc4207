//! `check`: whether a database is ready to be witnessed.

use std::path::Path;

use anyhow::Result;

use crate::boundary::check::{self, Line, Subject};
use crate::boundary::tracker::Cursor;
use crate::config::Config;
use crate::pg::Dsn;
use crate::plugin::misnamed;
use crate::source::Database;
use crate::source::replication::Replication;
use crate::store::Location;
use crate::witness::block_on;

pub fn check(config: &Config, location: &Location, plugins_dir: &Path) -> Result<Vec<Line>> {
    let cursor = location.open_if_exists()?.map(|store| store.view()?.cursor()).transpose()?;
    let mut lines = block_on(inspect(config, cursor.as_ref()))
        .unwrap_or_else(|error| check::without_database(&config.scope, format!("{error:#}")));
    lines.extend(check::names(misnamed::find(config, plugins_dir, &[])));
    Ok(lines)
}

async fn inspect(config: &Config, cursor: Option<&Cursor>) -> Result<Vec<Line>> {
    let (database, scope) = (Database::connect(&Dsn::parse(&config.dsn()?)?).await?, &config.scope);
    let catalog = database.catalog(&scope.publication, scope.named_tables()).await?;
    let (setup, slot) =
        (database.setup(&catalog, &scope.publication).await?, database.slot(&config.slot).await?);
    let system = async { Replication::connect(&database).await?.identify().await }.await;
    Ok(check::all(&Subject {
        scope,
        catalog: &catalog,
        setup: &setup,
        slot_name: &config.slot,
        slot: slot.as_ref(),
        cursor,
        system: system.map_err(|error| error.to_string()),
        transport: database.transport,
    }))
}
