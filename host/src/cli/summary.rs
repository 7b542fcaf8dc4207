//! `summary`.

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::output::{BOLD, Out};
use super::select::Select;
use super::{Common, Outcome};
use crate::evidence::op::Op;
use crate::query::Evidence;
use crate::query::search::Search;
use crate::query::summary::{OfAgent, OfCode, OfTable, Summary, Totals};
use crate::text::counted;

/// Count transactions, changes and findings by agent, table and code
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness summary --since 1d
  pgwitness summary --agent support-bot --json")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    search: Search,
}

pub fn run(args: Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let evidence = Evidence::open(&args.select.location(common)?)?;
    let filter = evidence.filter(args.search, args.select.config_at_hand(common).as_ref())?;
    let summary = evidence.summary(&filter, &CancellationToken::new())?;
    if common.json {
        out.json(&summary)?;
    } else {
        print(&summary, out)?;
    }
    out.warn(&summary.warnings)?;
    Ok(Outcome::Fine)
}

fn print(summary: &Summary, out: &mut Out) -> Result<()> {
    let Totals { transactions, changes, clean, pending, unverifiable, violation } = summary.totals;
    out.styled_line(
        BOLD,
        format_args!(
            "{} with {}: {clean} clean, {violation} violation, {unverifiable} unverifiable, {pending} pending",
            counted(transactions, "transaction"),
            counted(changes, "change")
        ),
    )?;
    let agents =
        ["agent", "transactions", "changes", "clean", "violation", "unverifiable", "pending"];
    section(out, &agents, summary.by_agent.iter().map(agent_row).collect())?;
    let tables = ["table", "transactions", "inserts", "updates", "deletes", "truncates"];
    section(out, &tables, summary.by_table.iter().map(table_row).collect())?;
    let codes = ["plugin", "code", "class", "severity", "count", "open"];
    section(out, &codes, summary.by_code.iter().map(code_row).collect())
}

fn section(out: &mut Out, heading: &[&str], rows: Vec<Vec<String>>) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    out.line("")?;
    out.table(heading, rows)
}

fn row(name: &str, numbers: impl IntoIterator<Item = u64>) -> Vec<String> {
    [name.to_owned()].into_iter().chain(numbers.into_iter().map(|it| it.to_string())).collect()
}

fn agent_row(OfAgent { agent, totals: it }: &OfAgent) -> Vec<String> {
    let numbers =
        [it.transactions, it.changes, it.clean, it.violation, it.unverifiable, it.pending];
    row(agent.as_deref().unwrap_or("(not bound)"), numbers)
}

fn table_row(it: &OfTable) -> Vec<String> {
    row(&it.table, [it.transactions].into_iter().chain(Op::ALL.map(|op| it.counts.of(op))))
}

fn code_row(it: &OfCode) -> Vec<String> {
    let cells: [&dyn ToString; 6] =
        [&it.plugin, &it.code, &it.class, &it.severity, &it.count, &it.open];
    cells.map(|cell| cell.to_string()).into()
}
