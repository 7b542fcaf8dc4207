//! Prints a plan as SQL with comments, so that it can be reviewed like any migration.

use anyhow::Result;

use super::output::{BOLD, DIM, DOUBTFUL, GOOD, Out};
use crate::boundary::plan::{Plan, Step};
use crate::config::period::Period;
use crate::text::counted;

#[derive(clap::Args)]
pub struct Applying {
    /// Run the plan
    #[arg(long)]
    pub apply: bool,
    /// Give up, changing nothing, if a lock takes longer than this
    #[arg(long, value_name = "TIME", default_value = "5s")]
    pub lock_timeout: Period,
}

pub fn json(plan: &Plan, applying: &Applying) -> serde_json::Value {
    serde_json::json!({"applied": applying.apply, "warnings": plan.warnings, "steps": plan.steps, "left": plan.left})
}

/// Before anything is applied.
pub fn print_warnings(plan: &Plan, out: &mut Out) -> Result<()> {
    for warning in &plan.warnings {
        out.styled_line(DOUBTFUL, format_args!("-- Warning: {}.", warning.message))?;
        out.line(format_args!("--     fix: {}.", warning.fix))?;
        out.line("")?;
    }
    Ok(out.flush()?)
}

pub fn print(plan: &Plan, applying: &Applying, out: &mut Out) -> Result<()> {
    print_steps(&plan.steps, out)?;
    let statements = counted(plan.steps.len() as u64, "statement");
    let transactions = match plan.transactions().len() {
        1 => "one transaction".to_owned(),
        count => format!("{count} transactions"),
    };
    match (plan.steps.is_empty(), applying.apply) {
        (true, _) if plan.left.is_empty() => {}
        (true, _) => out.line("-- Nothing to change that this role can.")?,
        (false, true) => {
            out.styled_line(GOOD, format_args!("-- Applied {statements} in {transactions}."))?
        }
        (false, false) => {
            let wait = applying.lock_timeout;
            out.styled_line(BOLD, format_args!("-- Nothing was changed. --apply runs these {statements} in {transactions}, waiting {wait} at most for each lock."))?;
        }
    }
    if !plan.left.is_empty() {
        let administrator = plan.administrator;
        out.line("")?;
        out.styled_line(DOUBTFUL, format_args!("-- Left to do, by {administrator}:"))?;
        print_steps(&plan.left, out)?;
        out.styled_line(
            DOUBTFUL,
            format_args!("-- Those were not run. Have {administrator} run them, or this command."),
        )?;
    }
    Ok(())
}

fn print_steps(steps: &[Step], out: &mut Out) -> Result<()> {
    for alike in steps.chunk_by(|a, b| a.why == b.why) {
        out.styled_line(DIM, format_args!("-- {}.", alike[0].why))?;
        for step in alike {
            if let Some(lock) = &step.lock {
                out.styled_line(DOUBTFUL, format_args!("-- Lock: {lock}."))?;
            }
            format!("{};", step.sql).lines().try_for_each(|line| out.line(line))?;
        }
        out.line("")?;
    }
    Ok(())
}
