//! `init`.

use std::path::PathBuf;

use anyhow::Result;

use super::output::{GOOD, Out};
use super::plan::{self, Applying};
use super::select::Select;
use super::{Common, Outcome};
use crate::ops::admin::admin_dsn;
use crate::ops::init::{Installation, save_logins};
use crate::witness::block_on;

/// Plan the database's set-up: roles, ledger, grants, replica identity and publication
#[derive(clap::Args)]
#[command(after_help = "Examples:
  export PGWITNESS_ADMIN_DSN=postgresql://postgres@localhost/shop
  pgwitness init --connector orders           print the plan
  pgwitness init --connector orders --apply   run it, in one transaction")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    applying: Applying,
    /// Where the logins of new roles are added [default: DATA_DIR/NAME.env]
    #[arg(long, value_name = "FILE")]
    secrets_file: Option<PathBuf>,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let config = args.select.connector(common)?.load()?;
    let secrets = args
        .secrets_file
        .clone()
        .unwrap_or_else(|| common.data_dir.join(format!("{}.env", config.id)));
    let mut variables = Vec::new();
    out.outlive_reader();
    let plan = block_on(async {
        let mut installation = Installation::plan(admin_dsn()?, &config).await?;
        if !common.json {
            plan::print_warnings(&installation.plan, out)?;
        }
        if args.applying.apply {
            let keep = |logins: &[_]| {
                variables = save_logins(logins, &config, &secrets)?;
                Ok(())
            };
            installation.apply(args.applying.lock_timeout.0, keep).await?;
        }
        Ok(installation.plan)
    })?;
    if common.json {
        let mut json = plan::json(&plan, &args.applying);
        json["secrets_file"] =
            (!variables.is_empty()).then(|| secrets.display().to_string()).into();
        out.json(&json)?;
        return Ok(Outcome::Fine);
    }
    if plan.steps.is_empty() && plan.left.is_empty() {
        out.styled_line(GOOD, "-- Nothing to change: the database matches the config.")?;
    }
    plan::print(&plan, &args.applying, out)?;
    if !variables.is_empty() {
        out.line(format_args!(
            "-- {} are in {}, which only you can read.",
            variables.join(" and "),
            secrets.display()
        ))?;
        out.line(format_args!(
            "-- Load them with: set -a; . '{}'; set +a",
            std::path::absolute(&secrets)?.display()
        ))?;
    }
    Ok(Outcome::Fine)
}
