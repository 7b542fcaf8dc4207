//! `connector`.

use anyhow::Result;

use super::output::Out;
use super::{Common, Outcome, check, init};
use crate::config::Connector;
use crate::ops;

/// Write a starter config for a database
#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a commented config that lists the tables of the database at PGWITNESS_ADMIN_DSN
    #[command(after_help = "Example:
  PGWITNESS_ADMIN_DSN=postgresql://postgres@localhost/shop pgwitness connector new orders")]
    New {
        /// A name, for connectors/NAME.toml, or a path
        name: String,
    },
    /// `init` and `check`, under their long names
    #[command(subcommand)]
    Postgres(Postgres),
}

#[derive(clap::Subcommand)]
pub enum Postgres {
    Init(init::Args),
    Check(check::Args),
}

pub fn run(command: Command, common: &Common, out: &mut Out) -> Result<Outcome> {
    match command {
        Command::New { name } => new(&Connector::named(&name)?, common, out),
        Command::Postgres(Postgres::Init(args)) => init::run(&args, common, out),
        Command::Postgres(Postgres::Check(args)) => check::run(&args, common, out),
    }
}

fn new(connector: &Connector, common: &Common, out: &mut Out) -> Result<Outcome> {
    let (watched, path) = (ops::connector::write_starter(connector)?, &connector.path);
    if common.json {
        out.json(&serde_json::json!({"path": path.display().to_string(), "tables": watched}))?;
    } else {
        out.line(format_args!(
            "Wrote {}, watching {}.",
            path.display(),
            crate::text::counted(watched, "table")
        ))?;
        out.line("Choose the writable tables and sensitive columns in it, then see the plan with `pgwitness init`.")?;
    }
    Ok(Outcome::Fine)
}
