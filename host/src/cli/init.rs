//! `init`.

use std::path::PathBuf;

use anyhow::Result;

use super::output::{BOLD, DIM, DOUBTFUL, GOOD, Out};
use super::select::Select;
use super::{Common, Outcome};
use crate::boundary::plan::{Plan, Step};
use crate::config::period::Period;
use crate::ops::init::{Installation, admin_dsn, save_logins};
use crate::text::counted;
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
    /// Run the plan
    #[arg(long)]
    apply: bool,
    /// Give up, changing nothing, if a lock takes longer than this
    #[arg(long, value_name = "TIME", default_value = "5s")]
    lock_timeout: Period,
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
    let plan = block_on(async {
        let installation = Installation::plan(admin_dsn()?, &config.scope).await?;
        if args.apply && !installation.plan.steps.is_empty() {
            let keep = |logins: &[_]| {
                variables = save_logins(logins, &config, &secrets)?;
                Ok(())
            };
            installation.apply(args.lock_timeout.0, keep).await?;
        }
        Ok(installation.plan)
    })?;
    if common.json {
        let secrets_file = (!variables.is_empty()).then(|| secrets.display().to_string());
        out.json(&serde_json::json!({"applied": args.apply, "steps": plan.steps, "left": plan.left, "secrets_file": secrets_file}))?;
        return Ok(Outcome::Fine);
    }
    print_plan(&plan, args, out)?;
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

/// As SQL with comments, so that it can be reviewed like any migration.
fn print_plan(plan: &Plan, args: &Args, out: &mut Out) -> Result<()> {
    if plan.steps.is_empty() && plan.left.is_empty() {
        return out.styled_line(GOOD, "-- Nothing to change: the database matches the config.");
    }
    print_steps(&plan.steps, out)?;
    let statements = counted(plan.steps.len() as u64, "statement");
    match (plan.steps.is_empty(), args.apply) {
        (true, _) => out.line("-- Nothing to change that this role can.")?,
        (false, true) => {
            out.styled_line(GOOD, format_args!("-- Applied {statements} in one transaction."))?
        }
        (false, false) => {
            let wait = args.lock_timeout;
            out.styled_line(BOLD, format_args!("-- Nothing was changed. --apply runs these {statements} in one transaction, waiting {wait} at most for each lock."))?;
        }
    }
    if !plan.left.is_empty() {
        out.line("")?;
        out.styled_line(DOUBTFUL, "-- Left to do, by a superuser, before the witness is ready:")?;
        print_steps(&plan.left, out)?;
        out.styled_line(
            DOUBTFUL,
            "-- Those were not run. Have a superuser run them, or this command.",
        )?;
    }
    Ok(())
}

fn print_steps(steps: &[Step], out: &mut Out) -> Result<()> {
    for alike in steps.chunk_by(|a, b| a.why == b.why) {
        out.styled_line(DIM, format_args!("-- {}.", alike[0].why))?;
        for step in alike {
            step.lock
                .iter()
                .try_for_each(|lock| out.styled_line(DOUBTFUL, format_args!("-- Lock: {lock}.")))?;
            format!("{};", step.sql).lines().try_for_each(|line| out.line(line))?;
        }
        out.line("")?;
    }
    Ok(())
}
