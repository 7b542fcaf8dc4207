//! `alerts`.

use anyhow::Result;

use super::output::{DIM, Out};
use super::select::Select;
use super::{Common, Outcome};
use crate::query::Location;
use crate::sinks::set_aside::{self, Cleared};
use crate::text::counted;

/// List the alerts that a sink refused and that were set aside; send them again, or give them up
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness alerts
  pgwitness alerts --sink webhook --resend")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// Only this sink's
    #[arg(long, value_name = "NAME")]
    sink: Option<String>,
    /// Send them now, to where the config says. Exits 1 if any is refused again
    #[arg(long, conflicts_with = "discard")]
    resend: bool,
    /// Give them up. Their records stay
    #[arg(long)]
    discard: bool,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let (location, sink) = (args.select.location(common)?, args.sink.as_deref());
    let (outcomes, verb) = if args.resend {
        out.outlive_reader();
        (set_aside::resend(&location, &args.select.connector(common)?.load()?, sink)?, "sent")
    } else if args.discard {
        (set_aside::discard(&location, sink)?, "discarded")
    } else {
        return list(&location, sink, common, out);
    };
    for outcome in &outcomes {
        if common.json { out.json(outcome)? } else { print(outcome, verb, out)? }
    }
    if outcomes.is_empty() && !common.json {
        out.line("No alert is set aside.")?;
    }
    Ok(Outcome::failed_if(outcomes.iter().any(|outcome| outcome.left > 0)))
}

fn list(
    location: &Location,
    sink: Option<&str>,
    common: &Common,
    out: &mut Out,
) -> Result<Outcome> {
    let mut is_empty = true;
    set_aside::list(location, sink, |sink, alert| {
        is_empty = false;
        if common.json {
            return out.json(&serde_json::json!({"sink": sink, "alert": alert}));
        }
        out.put(DIM, format_args!("{}  {sink}  #{}  ", alert.timestamp.brief(), alert.head_n))?;
        out.line(format_args!("{} {}: {}", alert.severity, alert.code, alert.message))
    })?;
    if is_empty && !common.json {
        out.line("No alert is set aside.")?;
    }
    Ok(Outcome::Fine)
}

fn print(
    Cleared { sink, cleared, left, error }: &Cleared,
    verb: &str,
    out: &mut Out,
) -> Result<()> {
    let refused = error.as_ref().map(|error| format!("; {left} refused again, as {error}"));
    out.line(format_args!(
        "{sink}: {verb} {}{}",
        counted(*cleared, "alert"),
        refused.unwrap_or_default()
    ))
}
