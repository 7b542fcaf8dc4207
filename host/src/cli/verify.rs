//! `verify`.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::output::{BAD, GOOD, Out};
use super::select::Select;
use super::{Common, Outcome};
use crate::evidence::chain::Verifier;
use crate::evidence::conceal::parse_sha256;
use crate::pipeline::recording::Lines;
use crate::text::counted;

/// Check the hash chain and the digests of a store, or of an export
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness verify --connector orders
  pgwitness verify history.jsonl --head sha256:9f2c…")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// An export from `log --json`, or - for standard input
    #[arg(conflicts_with = "connector")]
    file: Option<PathBuf>,
    /// A head noted earlier, from `status` or an alert, that the chain must still hold
    #[arg(long, value_name = "HASH", value_parser = parse_sha256)]
    head: Option<[u8; 32]>,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    out.outlive_reader();
    let mut verifier = Verifier::new(args.head);
    match &args.file {
        None => args.select.location(common)?.open()?.verify(&mut verifier)?,
        Some(file) => {
            let mut lines = Lines::open(file)?;
            let unreadable = loop {
                match lines.next() {
                    Ok(Some((_, line))) => verifier.add(line),
                    ended => break ended.err(),
                }
            };
            unreadable.inspect(|error| verifier.add_unreadable(&error.to_string()));
        }
    }
    let verified = verifier.finish();
    if verified.records == 0 && verified.fault.is_none() {
        bail!(
            "there are no records to verify; `pgwitness run` stores them, and `pgwitness log --json` exports them"
        );
    }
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
        out.put(GOOD, "verified")?
            .line(format_args!(": {records} chained, {digests} recomputed{pruned}"))?;
        out.line(format_args!("head {} (record {})", verified.head.hash, verified.head.n))?;
    }
    Ok(Outcome::failed_if(verified.fault.is_some()))
}
