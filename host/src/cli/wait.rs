//! `wait`.

use std::time::Duration;

use anyhow::Result;

use super::output::{DIM, DOUBTFUL, Out, PLAIN};
use super::select::Select;
use super::{Common, Outcome, render};
use crate::evidence::record::Record;
use crate::evidence::verdict::Verdict;
use crate::ops;
use crate::query::actions::{Answer, State};
use crate::query::wait::{Wait, parse_timeout};

/// Wait for an action's verdict. Exits with 0 only if it is clean
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness wait refund-7
  pgwitness wait refund-7 --timeout 30s --json

The state is clean, violation or unverifiable; missing if it committed and was not seen; absent if it
had not committed when you asked; or pending if the time ran out.")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// The id that begin_action was given
    action: String,
    /// How long to wait; 0s answers with what is stored
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = parse_timeout)]
    timeout: Duration,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    out.outlive_reader();
    let wait = Wait::new(&args.action, args.timeout, args.select.config_at_hand(common).as_ref())?;
    let answer = ops::wait::wait(&args.select.location(common)?, wait)?;
    if common.json {
        out.json(&answer)?;
    } else {
        print(&answer, out)?;
    }
    out.warn(&answer.warnings)?;
    Ok(Outcome::failed_if(answer.state != State::Clean))
}

fn print(answer: &Answer, out: &mut Out) -> Result<()> {
    let (style, remark) = match answer.state {
        State::Clean => (render::verdict_style(Verdict::Clean), ""),
        State::Violation => (render::verdict_style(Verdict::Violation), ""),
        State::Pending => (DIM, ""),
        State::Unverifiable => (DOUBTFUL, ""),
        State::Missing => (DOUBTFUL, " committed, but none of its transaction was seen"),
        State::Absent => (DOUBTFUL, " has not committed"),
    };
    out.put(style, answer.state)?.put(PLAIN, format_args!("  action {}{remark}", answer.action))?;
    out.styled_line(DIM, answer.commit_lsn.map(|lsn| format!("  at {lsn}")).unwrap_or_default())?;
    for finding in &answer.findings {
        let finding = Record::Finding(serde_json::from_value(finding.clone())?);
        render::finding(out.put(PLAIN, "  ")?, &finding)?;
    }
    answer
        .gaps
        .iter()
        .try_for_each(|gap| out.put(DOUBTFUL, "  inside gap ")?.line(render::gap(gap)))
}
