//! `ack`.

use anyhow::{Result, bail};

use super::output::Out;
use super::select::{self, Select};
use super::{Common, Outcome};
use crate::ops::acknowledge::{Choice, Draft};
use crate::query::Evidence;
use crate::query::search::Search;
use crate::text::{counted, first_few};

/// Mark findings and gaps as handled. Their verdicts stay as they are
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness ack 1041 --note 'refund reversed'
  pgwitness ack --plugin row-limit --until 2026-01-02 --note 'the planned backfill'")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// Record numbers, as `pgwitness findings --open` shows them
    #[arg(value_name = "N")]
    records: Vec<u64>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    note: String,
    /// Who, for the record [default: $USER]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Everything that is open
    #[arg(long, conflicts_with = "records")]
    all: bool,
    #[command(flatten)]
    search: Search,
}

pub fn run(args: Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let Args { select, records, note, by, all, search } = args;
    let choice = match (records.is_empty(), search.narrows()) {
        (false, false) => Choice::Records(records),
        (false, true) => bail!("give either record numbers or filters, not both"),
        (true, false) if !all => bail!("say what is handled: record numbers, filters, or --all"),
        (true, _) => Choice::Fitting(search.into()),
    };
    let (location, config) = (select.location(common)?, select.config_at_hand(common));
    let signed = (select::named_or_user(by), note);
    let draft = Draft::new(&Evidence::open(&location)?, choice, signed, config.as_ref())?;
    let outcome = draft.record(&location, config.as_ref())?;
    let listed = |numbers: &[u64]| {
        format!("{} ({})", counted(numbers.len() as u64, "record"), first_few(numbers, ", "))
    };
    if common.json {
        out.json(&outcome)?;
    } else if outcome.acknowledged.is_empty() && outcome.already.is_empty() {
        out.line("Nothing that is open fits.")?;
    } else {
        for (numbers, lead) in
            [(&outcome.acknowledged, "Acknowledged"), (&outcome.already, "Already acknowledged:")]
        {
            if !numbers.is_empty() {
                out.line(format_args!("{lead} {}.", listed(numbers)))?;
            }
        }
    }
    out.warn(&outcome.warnings)?;
    Ok(Outcome::Fine)
}
