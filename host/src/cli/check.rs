//! `check`.

use anyhow::Result;

use super::output::{BAD, DIM, DOUBTFUL, GOOD, Out, PLAIN};
use super::select::{self, Select};
use super::{Common, Outcome};
use crate::boundary::check::{self, Line, Status, Subject};
use crate::boundary::tracker::Cursor;
use crate::config::Config;
use crate::postgres::replication::Replication;
use crate::postgres::{Database, Dsn};
use crate::witness::{block_on, misnamed};

/// Check that the database is ready to be witnessed, as the witness's own role. Changes nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgwitness check --connector orders")]
pub struct Args {
    #[command(flatten)]
    select: Select,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    out.outlive_reader();
    let config = select::config_if_valid(&args.select.connector(common)?)?;
    let location = args.select.location(common)?;
    let cursor = location.exists().then(|| location.open()?.cursor()).transpose()?;
    let lines = block_on(inspect(&config, cursor.as_ref()));
    let mut lines =
        lines.unwrap_or_else(|error| check::without_database(&config.scope, format!("{error:#}")));
    lines.extend(check::names(misnamed::find(&config, &common.plugins_dir(), &[])));
    for line in &lines {
        if common.json { out.json(line)? } else { print(line, out)? }
    }
    Ok(Outcome::failed_if(lines.iter().any(|line| line.status == Status::Fail)))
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

fn print(line: &Line, out: &mut Out) -> Result<()> {
    let style = match line.status {
        Status::Pass => GOOD,
        Status::Note => DIM,
        Status::Warn => DOUBTFUL,
        Status::Fail => BAD,
    };
    out.put(style, line.status)?
        .put(PLAIN, format_args!("  {:<17} ", line.id))?
        .line(&line.message)?;
    line.fix.iter().try_for_each(|fix| out.line(format_args!("{:24}fix: {fix}", "")))
}
