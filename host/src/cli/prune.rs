//! `prune`.

use anyhow::Result;
use indicatif::HumanBytes;

use super::output::Out;
use super::select::{self, Select};
use super::{Common, Outcome};
use crate::evidence::Time;
use crate::ops::prune::{self, Pruned};
use crate::query::search::parse_time;

/// Remove old records and free their disk space. The chain still verifies, and the host may be running
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness prune --before 90d
  pgwitness prune --before 2026-01-01")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// A time, or an age [default: the config's store.retention]
    #[arg(long, visible_alias = "older-than", value_name = "TIME", value_parser = parse_time)]
    before: Option<Time>,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let location = args.select.location(common)?;
    let Pruned { removed, before, freed_bytes: freed, held } = match args.before {
        Some(before) => {
            prune::before(&location, args.select.config_at_hand(common).as_ref(), before)?
        }
        None => {
            prune::by_config(&location, &select::config_if_valid(&args.select.connector(common)?)?)?
        }
    };
    if common.json {
        out.json(&serde_json::json!({"removed": removed, "before": before, "freed_bytes": freed}))?;
    } else {
        let records = crate::text::counted(removed, "record");
        out.line(format_args!(
            "Removed {records} from before {} UTC, freeing {}.",
            before.brief(),
            HumanBytes(freed)
        ))?;
        if let Some((through, sink)) = held {
            out.line(format_args!("Records past {through} stay until the sink {sink} has them."))?;
        }
    }
    Ok(Outcome::Fine)
}
