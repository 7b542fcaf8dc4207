//! `store copy`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::output::Out;
use super::select::{self, Select};
use super::{Common, Outcome};
use crate::ops::store_copy;
use crate::query::Location;

/// Move a store between SQLite and Postgres
#[derive(clap::Subcommand)]
pub enum Command {
    Copy(Args),
}

/// Copy a store between its file and the database in store.url, with the same head. Stop the hosts first
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness store copy --to postgres                     after adding store.url
  pgwitness store copy --to sqlite                       before removing it
  pgwitness store copy --to postgres --from monday.db    restore a backup")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// Where it is to go, which must hold no records yet
    #[arg(long, value_name = "KIND")]
    to: Kind,
    /// A backup to copy, in place of the connector's other store
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    /// The database in the config's store.url
    Postgres,
    /// The connector's file, in the data folder
    Sqlite,
}

pub fn run(Command::Copy(args): &Command, common: &Common, out: &mut Out) -> Result<Outcome> {
    let connector = args.select.connector(common)?;
    let (config, shared) = (select::config_if_valid(&connector)?, args.select.location(common)?);
    ensure!(
        shared.shared.is_some() || args.to == Kind::Sqlite && args.from.is_some(),
        "{} names no Postgres store; add `url = \"${{STORE_DSN}}\"` under [store]",
        connector.path.display()
    );
    let file = shared.as_file();
    let (from, to) = if args.to == Kind::Postgres { (&file, &shared) } else { (&shared, &file) };
    let copied = match &args.from {
        Some(path) => {
            let not_one = || {
                format!(
                    "{} is not a store; name a file that `pgwitness backup` wrote",
                    path.display()
                )
            };
            store_copy::restore(&Location::of_file(path).with_context(not_one)?, to)?
        }
        None => store_copy::move_store(from, to, &config)?,
    };
    if common.json {
        return out.json(&copied).map(|()| Outcome::Fine);
    }
    out.line(format_args!("Copied {} to {}, and verified the copy.", copied.from, copied.to))?;
    out.line(format_args!("head {} (record {})", copied.head, copied.head_n))?;
    match (args.to, &args.from) {
        (_, Some(_)) => {}
        (Kind::Postgres, None) => {
            out.line(format_args!("{file} is no longer used; move it away."))?
        }
        (Kind::Sqlite, None) => out.line("Remove store.url from the config to use it.")?,
    }
    Ok(Outcome::Fine)
}
