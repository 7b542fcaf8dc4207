//! `uninstall`.

use anyhow::Result;

use super::output::{GOOD, Out};
use super::plan::{self, Applying};
use super::select::{self, Select};
use super::{Common, Outcome};
use crate::ops::admin::admin_dsn;
use crate::ops::uninstall::Removal;
use crate::witness::block_on;

/// Plan the removal of all that `init` and `run` made in the database. The store stays
#[derive(clap::Args)]
#[command(after_help = "Examples:
  export PGWITNESS_ADMIN_DSN=postgresql://postgres@localhost/shop
  pgwitness uninstall --connector orders           print the plan
  pgwitness uninstall --connector orders --apply   run it")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    applying: Applying,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let config = select::config_if_valid(&args.select.connector(common)?)?;
    let location = args.select.location(common)?;
    out.outlive_reader();
    let (plan, slot) = block_on(async {
        let mut removal = Removal::plan(admin_dsn()?, &config, &location).await?;
        if !common.json {
            plan::print_warnings(&removal.plan, out)?;
        }
        if args.applying.apply {
            removal.apply(args.applying.lock_timeout.0).await?;
        }
        Ok((removal.plan, removal.slot))
    })?;
    if common.json {
        let mut json = plan::json(&plan, &args.applying);
        json["slot"] = slot.into();
        out.json(&json)?;
        return Ok(Outcome::Fine);
    }
    match slot {
        Some(slot) => out.line(format_args!("SELECT pg_drop_replication_slot('{slot}');"))?,
        None if plan.steps.is_empty() && plan.left.is_empty() => {
            out.styled_line(GOOD, "-- Nothing to remove.")?;
        }
        None => {}
    }
    plan::print(&plan, &args.applying, out)?;
    Ok(Outcome::Fine)
}
