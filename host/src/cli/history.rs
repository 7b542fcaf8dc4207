//! `history`.

use std::ops::ControlFlow::{Break, Continue};

use anyhow::Result;

use super::output::Out;
use super::select::Select;
use super::{Common, Outcome, render};
use crate::evidence::Time;
use crate::evidence::name::TableName;
use crate::query::search::{Search, parse_time};
use crate::query::{Evidence, Filter, Group, Reading, Seen};

/// Show one row over time: each change to it, and who made it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness history orders 42
  pgwitness history order_lines 42 3 --changed price   a key of two columns")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    table: TableName,
    /// Its primary key: a value, or COLUMN=VALUE, for each column
    #[arg(required = true, allow_negative_numbers = true)]
    key: Vec<String>,
    /// Only the updates that changed this column
    #[arg(long, value_name = "COLUMN")]
    changed: Option<String>,
    /// From this time on: 2026-01-02T03:04:05Z, a date or time in UTC, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Time>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Time>,
    /// Begin with the newest transaction
    #[arg(long)]
    newest_first: bool,
    /// Stop after this many transactions
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

pub fn run(args: Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let Args { select, table, key, changed, since, until, newest_first, limit } = args;
    let evidence = Evidence::open(&select.location(common)?)?;
    let search = Search { table: Some(table), key, changed, since, until, ..Search::default() };
    let filter = evidence.filter_for_row(search, select.config_at_hand(common).as_ref())?;
    let reading = if newest_first { Reading::NewestFirst } else { Reading::OldestFirst };
    let (limit, mut printed, mut warnings) = (limit.unwrap_or(usize::MAX), 0, Vec::new());
    evidence.list(&filter, reading, |seen| {
        match seen {
            Seen::Group(group) if printed < limit => {
                match evidence.step_of_history(group, &filter, &mut warnings)? {
                    Some(step) if common.json => out.json_line(&step)?,
                    _ => print(&evidence, group, &filter, out)?,
                }
                printed += 1;
            }
            Seen::End(more) => warnings.extend(more),
            _ => {}
        }
        Ok(if printed < limit { Continue(()) } else { Break(()) })
    })?;
    if printed == 0 && limit > 0 && !common.json {
        out.line("No stored change is to that row.")?;
    }
    out.warn(&warnings)?;
    Ok(Outcome::Fine)
}

fn print(evidence: &Evidence, group: &Group, filter: &Filter, out: &mut Out) -> Result<()> {
    let Some((tx, verdict)) = group.transaction().zip(group.verdict) else { return Ok(()) };
    render::heading(out, tx, verdict)?.line("")?;
    evidence.picked_changes(group, filter, |change| render::change(out, change))
}
