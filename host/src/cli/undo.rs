//! `undo`.

use anyhow::{Result, anyhow};

use super::output::{self, Out};
use super::select::Select;
use super::{Common, Outcome};
use crate::ops::undo::{self, Error, Options};

/// Print SQL for psql that puts a transaction's rows back: all of them or none, and only once
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness undo refund-7 > undo.sql
  psql \"$ORDERS_AGENT_DSN\" -f undo.sql
  pgwitness undo 0/1DD2520 --skip-changed > undo.sql

It exits 1, and prints no SQL, if the rows cannot be put back exactly.")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// A commit LSN, an action id, or a record's number
    transaction: String,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let location = args.select.location(common)?;
    let mut script = Vec::new();
    let summary = match undo::write_script(&location, &args.transaction, args.options, &mut script)
    {
        Ok(summary) => summary,
        Err(Error::Refused(refusal)) => {
            if common.json {
                let reason = refusal.to_string();
                out.json(&serde_json::json!({"refused": refusal.code(), "reason": reason}))?;
            } else {
                let reason = crate::text::printable(&refusal.to_string()).into_owned();
                output::print_error(&anyhow!("cannot undo: {reason}"));
            }
            out.outlive_reader();
            return Ok(Outcome::Failed);
        }
        Err(error) => return Err(error.into()),
    };
    let script = String::from_utf8(script)?;
    if common.json {
        let mut fields = serde_json::to_value(&summary)?;
        fields["sql"] = script.into();
        out.json(&fields)?;
    } else {
        summary.left_out.iter().for_each(|row| tracing::warn!("left out: {row}"));
        summary.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        out.raw(&script)?;
    }
    Ok(Outcome::Fine)
}
