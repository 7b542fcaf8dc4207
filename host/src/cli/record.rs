//! `record`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::sleep;

use super::output::Out;
use super::select::Select;
use super::{Common, Outcome};
use crate::config::period::Period;
use crate::ops::record::Recorded;
use crate::ops::{self, wrapped};
use crate::witness::block_on;
use crate::witness::prompts::Prompts;
use crate::witness::signals::{Repeat, stop_on_signal};
use crate::witness::stats::{Phase, SharedStats};

/// Capture live traffic to a file, through a temporary slot that disturbs nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness record -o today.jsonl.zst --duration 10m
  pgwitness record -o sample.jsonl --count 100
  pgwitness record -o suite.jsonl --fail-if-empty -- pytest

With no limit and no command, it records until Ctrl-C. If the command fails, it exits with its status.")]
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
    /// Exit with 1 if no change to a watched table was recorded
    #[arg(long)]
    fail_if_empty: bool,
    /// Record while this runs, and until all that it wrote has been read
    #[arg(last = true, conflicts_with_all = ["duration", "count"])]
    command: Vec<OsString>,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let is_piped = args.output.as_os_str() == "-";
    ensure!(
        !is_piped || args.command.is_empty(),
        "the command's output would mix with the recording; give -o a file"
    );
    let config = args.select.connector(common)?.load()?;
    let (Recorded { transactions, changes }, status) = block_on(async {
        let interrupted = stop_on_signal(Repeat::Exits)?;
        let (stop, prompts, stats) =
            (interrupted.child_token(), Prompts::default(), SharedStats::default());
        let recording = ops::record::record(
            config,
            &args.output,
            args.count,
            prompts.clone(),
            stats.clone(),
            stop.clone(),
        );
        let (recorded, status) = tokio::join!(recording, async {
            let _ends_the_recording = stop.clone().drop_guard();
            // Making the slot can take any time, and is not yet recording.
            while stats.lock().health.phase == Phase::Starting && !stop.is_cancelled() {
                sleep(Duration::from_millis(10)).await;
            }
            if args.command.is_empty() {
                let duration = args.duration.map_or(Duration::MAX, |Period(duration)| duration);
                stop.run_until_cancelled(sleep(duration)).await;
                return Ok(0);
            }
            ensure!(!stop.is_cancelled(), "the recording was stopped before the command was run");
            let status = wrapped::run(&args.command, &interrupted).await?;
            wrapped::catch_up(&prompts, &stats, &stop).await.map(|()| status)
        });
        Ok((recorded?, status?))
    })?;
    tracing::info!(
        "recorded {} to {}",
        crate::text::counted(transactions, "transaction"),
        args.output.display()
    );
    if common.json && !is_piped {
        out.outlive_reader();
        out.json(&serde_json::json!({"transactions": transactions}))?;
    }
    if status != 0 {
        return Ok(Outcome::AsCommand(status));
    }
    Ok(Outcome::failed_if(args.fail_if_empty && is_empty(changes)))
}

/// Says so, if it is.
pub fn is_empty(changes: u64) -> bool {
    if changes == 0 {
        tracing::error!(
            "the recording holds no change, so nothing was checked; tests must commit, to watched \
             tables, in the connector's database"
        );
    }
    changes == 0
}
