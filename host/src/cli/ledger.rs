//! `ledger`.

use anyhow::Result;

use super::output::Out;
use super::select::{self, Select};
use super::{Common, Outcome};
use crate::evidence::Time;
use crate::ops::trim::trim;
use crate::query::search::parse_time;
use crate::text::counted;
use crate::witness::block_on;

/// Look after the database's table of actions
#[derive(clap::Subcommand)]
pub enum Command {
    /// Delete its oldest rows, as PGWITNESS_ADMIN_DSN. Unlike any other change to it, this is no violation
    #[command(after_help = "Example:\n  pgwitness ledger trim --before 90d")]
    Trim {
        #[command(flatten)]
        select: Select,
        /// A time, or an age
        #[arg(long, visible_alias = "older-than", value_name = "TIME", value_parser = parse_time)]
        before: Time,
    },
}

pub fn run(
    Command::Trim { select, before }: &Command,
    common: &Common,
    out: &mut Out,
) -> Result<Outcome> {
    let config = select::config_if_valid(&select.connector(common)?)?;
    let trimmed = block_on(trim(&config, &select.location(common)?, *before))?;
    if common.json {
        out.json(&serde_json::json!({"removed": trimmed.removed, "before": before, "held_back": trimmed.is_held_back}))?;
        return Ok(Outcome::Fine);
    }
    out.line(format_args!(
        "Removed {} from before {} UTC.",
        counted(trimmed.removed, "row"),
        before.brief()
    ))?;
    if trimmed.is_held_back {
        out.line("Some as old stay, because a connector of this database has yet to read their actions. Let it catch up, and trim again.")?;
    }
    Ok(Outcome::Fine)
}
