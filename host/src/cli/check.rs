//! `check`.

use anyhow::Result;

use super::output::{BAD, DIM, DOUBTFUL, GOOD, Out, PLAIN};
use super::select::{self, Select};
use super::{Common, Outcome};
use crate::boundary::check::{Line, Status};
use crate::ops;

/// Check that the database is ready to be witnessed, as the witness's own role. Changes nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgwitness check --connector orders")]
pub struct Args {
    #[command(flatten)]
    select: Select,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    out.outlive_reader();
    let config = select::config_if_valid(&args.select.connector(common)?)?;
    let lines = ops::check::check(&config, &args.select.location(common)?, &common.plugins_dir())?;
    for line in &lines {
        if common.json { out.json(line)? } else { print(line, out)? }
    }
    Ok(Outcome::failed_if(lines.iter().any(|line| line.status == Status::Fail)))
}

fn print(line: &Line, out: &mut Out) -> Result<()> {
    let style = match line.status {
        Status::Pass => GOOD,
        Status::Note => DIM,
        Status::Warn => DOUBTFUL,
        Status::Fail => BAD,
    };
    out.put(style, line.status)?
        .put(PLAIN, format_args!("  {:<17} ", line.id))?
        .line(&line.message)?;
    line.fix.iter().try_for_each(|fix| out.line(format_args!("{:24}fix: {fix}", "")))
}
