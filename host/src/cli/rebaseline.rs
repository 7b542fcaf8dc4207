//! `rebaseline`.

use std::io::{IsTerminal, Write};

use anyhow::{Result, bail};

use super::output::Out;
use super::select::Select;
use super::{Common, Outcome};
use crate::ops::rebaseline::rebaseline;
use crate::witness::block_on;

/// Get past a halt: drop the slot, unless it came through an upgrade, and record what goes unseen as a gap
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgwitness rebaseline --connector orders --yes")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let config = args.select.connector(common)?.load()?;
    let slot = config.slot.clone();
    let confirm = |keeps_slot| if args.yes { Ok(()) } else { ask(&slot, keeps_slot) };
    let done = block_on(rebaseline(
        config,
        &args.select.location(common)?,
        common.plugins_to_load()?,
        confirm,
    ))?;
    if common.json {
        out.json(&serde_json::json!({"slot": slot, "dropped_slot": done.dropped_slot, "kept_slot": done.kept_slot, "gap_from": done.gap_from}))?;
        return Ok(Outcome::Fine);
    }
    if done.kept_slot {
        out.line(format_args!(
            "Kept the slot {slot}. `pgwitness run` reads on from it, in a new history, after a gap."
        ))?;
        return Ok(Outcome::Fine);
    }
    out.line(if done.dropped_slot {
        format!("Dropped the slot {slot}.")
    } else {
        format!("The slot {slot} was already gone.")
    })?;
    match done.gap_from {
        Some(from) => out.line(format_args!(
            "A gap is open from {from}. `pgwitness run` makes a new slot and closes it there."
        ))?,
        None => out.line("The store holds no evidence yet. `pgwitness run` makes a new slot.")?,
    }
    Ok(Outcome::Fine)
}

fn ask(slot: &str, keeps_slot: bool) -> Result<()> {
    let warning = if keeps_slot {
        format!(
            "This gives up the server that the store followed, and reads on from the slot {slot} of this one."
        )
    } else {
        format!(
            "This drops the slot {slot}. Changes that it holds and the store does not are lost for good."
        )
    };
    if !std::io::stdin().is_terminal() {
        bail!("{warning} Pass --yes to confirm");
    }
    write!(std::io::stderr(), "{warning} Go on? [y/N] ")?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        bail!("not confirmed, so nothing was changed");
    }
    Ok(())
}
