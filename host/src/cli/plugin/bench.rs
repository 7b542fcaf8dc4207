//! `plugin bench`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::{HumanBytes, HumanCount};
use serde::Serialize;

use crate::cli::output::Out;
use crate::cli::{Common, Outcome};
use crate::evidence::record::Record;
use crate::pipeline::recording::Lines;
use crate::pipeline::replay::{Plugins, Reading, replay};
use crate::plugin::Stats;

/// Measure a plugin's time, fuel and memory for each transaction of a recording
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgwitness plugin bench my-policy.wasm today.jsonl.zst")]
pub struct Args {
    /// A component's file, a plugin's folder, or the name of an installed plugin
    plugin: PathBuf,
    recording: PathBuf,
}

#[derive(Serialize)]
struct Spread {
    mean: f64,
    median: u64,
    p99: u64,
    max: u64,
}

impl Spread {
    /// Of at least one sample.
    fn of(mut samples: Vec<u64>) -> Self {
        samples.sort_unstable();
        let percentile = |percent: usize| samples[(samples.len() * percent).div_ceil(100) - 1];
        let mean = samples.iter().map(|&sample| sample as f64).sum::<f64>() / samples.len() as f64;
        Self { mean, median: percentile(50), p99: percentile(99), max: percentile(100) }
    }

    fn row(&self, label: &str, show: impl Fn(u64) -> String) -> Vec<String> {
        [label.to_owned()]
            .into_iter()
            .chain([self.mean as u64, self.median, self.p99, self.max].map(show))
            .collect()
    }
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let spec = super::find(&args.plugin, common)?.with_context(|| {
        format!("there is no built or installed plugin {}; run `pgwitness plugin build` or `pgwitness plugin add`", args.plugin.display())
    })?;
    let (mut nanos, mut fuel, mut before) = (Vec::new(), Vec::new(), Stats::default());
    let (mut skipped, mut changes, mut findings) = (0_u64, 0, 0);
    replay(
        Lines::open(&args.recording)?,
        Plugins::Only(&spec),
        Reading::InTurn,
        |pipeline, record, found| {
            let after = pipeline.plugins()[0].stats;
            match record {
                Record::Transaction(tx) if after.transactions > before.transactions => {
                    nanos.push((after.time - before.time).as_nanos() as u64);
                    fuel.push(after.fuel - before.fuel);
                    changes += tx.changes().len() as u64;
                    changes += tx.rest.as_ref().map_or(0, |rest| rest.kept());
                }
                Record::Transaction(_) => skipped += 1,
                _ => {}
            }
            before = after;
            findings += found.len();
            Ok(())
        },
    )?;
    if nanos.is_empty() {
        bail!(
            "the plugin was given no transaction: none in the recording touches a table that it cares about"
        );
    }
    let (transactions, nanos, fuel) = (nanos.len(), Spread::of(nanos), Spread::of(fuel));
    if common.json {
        out.json(&serde_json::json!({
            "plugin": spec.name, "transactions": transactions, "skipped": skipped, "kept_changes": changes, "findings": findings,
            "failures": before.failures, "nanoseconds": nanos, "fuel": fuel, "peak_memory_bytes": before.peak_memory,
        }))?;
        return Ok(Outcome::Fine);
    }
    let rows = [
        nanos.row("time", |nanos| format!("{:.1?}", Duration::from_nanos(nanos))),
        fuel.row("fuel", |fuel| HumanCount(fuel).to_string()),
    ];
    out.table(&["per transaction", "mean", "median", "p99", "max"], rows)?;
    if changes > 0 {
        let time = before.time.div_f64(changes as f64);
        let fuel = HumanCount(before.fuel / changes);
        out.line(format_args!("per kept change {time:.1?} and {fuel} fuel"))?;
    }
    out.line(format_args!("peak memory {}", HumanBytes(before.peak_memory as u64)))?;
    let failures = before.failures;
    out.line(format_args!("transactions {transactions}, skipped {skipped}, kept changes {changes}, findings {findings}, failures {failures}"))?;
    Ok(Outcome::Fine)
}
