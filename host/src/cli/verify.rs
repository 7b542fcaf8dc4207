//! `verify`.

use std::path::PathBuf;

use anyhow::Result;

use super::output::{BAD, DOUBTFUL, GOOD, Out};
use super::select::Select;
use super::{Common, Outcome};
use crate::evidence::chain::Hash;
use crate::ops::verify;
use crate::text::counted;

/// Check the hash chain, the digests and the verdicts of a store, a backup or an export
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness verify --connector orders
  pgwitness verify history.jsonl --head sha256:9f2c…")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// A backup, an export from `log --json`, or - for standard input
    #[arg(conflicts_with = "connector")]
    file: Option<PathBuf>,
    /// A head noted earlier, from `status` or an alert, that the chain must still hold
    #[arg(long, value_name = "HASH")]
    head: Option<Hash>,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    out.outlive_reader();
    let verified = match &args.file {
        None => verify::store(&args.select.location(common)?, args.head)?,
        Some(file) => verify::file(file, args.head)?,
    };
    if common.json {
        let mut json = serde_json::to_value(&verified)?;
        json["ok"] = verified.fault.is_none().into();
        out.json(&json)?;
    } else if let Some(fault) = &verified.fault {
        out.put(BAD, "failed")?.line(format_args!(": record {} {}", fault.n, fault.problem))?;
        out.line(
            "Compare it with a backup or an earlier export. Only an export made without filters can verify.",
        )?;
    } else {
        let (records, digests) =
            (counted(verified.records, "record"), counted(verified.digests_recomputed, "digest"));
        let pruned = verified
            .pruned_through
            .map(|n| format!("; pruned through record {n}"))
            .unwrap_or_default();
        let verdicts = counted(verified.verdicts_confirmed, "verdict");
        out.put(GOOD, "verified")?.line(format_args!(
            ": {records} chained, {digests} recomputed, {verdicts} derived again{pruned}"
        ))?;
        if verified.verdicts_unconfirmed > 0 {
            let verdicts = counted(verified.verdicts_unconfirmed, "verdict");
            out.styled_line(
                DOUBTFUL,
                format_args!(
                    "not borne out: {verdicts}, which only records past its end could settle"
                ),
            )?;
        }
        out.line(format_args!("head {} (record {})", verified.head.hash, verified.head.n))?;
    }
    Ok(Outcome::failed_if(verified.fault.is_some()))
}
