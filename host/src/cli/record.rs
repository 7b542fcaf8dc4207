//! `record`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::output::Out;
use super::select::Select;
use super::{Common, Outcome};
use crate::config::period::Period;
use crate::ops;
use crate::witness::block_on;
use crate::witness::signals::{Repeat, stop_on_signal};
use crate::witness::stats::{Phase, SharedStats};

/// Capture live traffic to a file, through a temporary slot that disturbs nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness record -o today.jsonl.zst --duration 10m
  pgwitness record -o sample.jsonl --count 100

With neither limit, it records until Ctrl-C.")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// The recording; compressed if it ends in .zst, standard output if -
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Stop after this long
    #[arg(long, value_name = "TIME")]
    duration: Option<Period>,
    /// Stop after this many transactions
    #[arg(long, value_name = "N")]
    count: Option<u64>,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let config = args.select.connector(common)?.load()?;
    let transactions = block_on(async {
        let (stop, stats) = (stop_on_signal(Repeat::Exits)?, SharedStats::default());
        if let Some(Period(duration)) = args.duration {
            let (stop, stats) = (stop.clone(), stats.clone());
            tokio::spawn(async move {
                // Making the slot can take any time, and is not yet recording.
                while stats.lock().health.phase == Phase::Starting {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                tokio::time::sleep(duration).await;
                stop.cancel();
            });
        }
        ops::record::record(config, &args.output, args.count, stats, stop).await
    })?;
    tracing::info!(
        "recorded {} to {}",
        crate::text::counted(transactions, "transaction"),
        args.output.display()
    );
    if common.json && args.output.as_os_str() != "-" {
        out.json(&serde_json::json!({"transactions": transactions}))?;
    }
    Ok(Outcome::Fine)
}
