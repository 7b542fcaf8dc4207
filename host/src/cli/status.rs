//! `status`.

use anyhow::Result;
use indicatif::HumanBytes;

use super::output::{BAD, BOLD, DOUBTFUL, GOOD, Out};
use super::select::{self, Select};
use super::{Common, Outcome, render};
use crate::evidence::{Lsn, Position};
use crate::ops::status::Status;
use crate::query::Location;
use crate::text::{counted, first_few};
use crate::witness::block_on;
use crate::witness::stats::Phase;

/// Say how a connector is doing, whether or not the host is running
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pgwitness status --connector orders --json")]
pub struct Args {
    #[command(flatten)]
    select: Select,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let connectors = if args.select.connector.is_some() {
        vec![args.select.connector(common)?]
    } else {
        select::known(common)?
    };
    for connector in connectors {
        let location = Location::of(&connector, &common.data_dir)?;
        let config = match select::config_if_valid(&connector) {
            Err(error) if !location.exists()? => return Err(error),
            config => config,
        };
        let status = block_on(Status::of(&location, config, &common.plugins_dir()))?;
        if common.json { out.json(&status)? } else { print(&status, out)? }
    }
    Ok(Outcome::Fine)
}

fn print(status: &Status, out: &mut Out) -> Result<()> {
    let style = match status.state {
        Phase::Streaming => GOOD,
        Phase::Halted => BAD,
        _ => DOUBTFUL,
    };
    out.put(BOLD, format_args!("{}: ", status.connector))?.styled_line(style, status.state)?;
    let mut rows = Vec::new();
    let mut row = |label: &str, text: String| rows.push(vec![format!("  {label}"), text]);
    if let Some(halt) = &status.halt {
        row("halt", format!("{}: {}", halt.code, halt.detail));
        row("way out", halt.way_out.clone());
    }
    status.notes.iter().for_each(|note| row("note", note.clone()));
    for host in &status.hosts {
        let role = if host.is_holder { "holds it" } else { "stands by" };
        let reach = if host.is_cut_off { ", and cannot reach the database" } else { "" };
        row("host", format!("{} {role}{reach}", host.name));
    }
    let lsn = |lsn: Option<Lsn>| lsn.map_or("nothing yet".into(), |lsn| lsn.to_string());
    let bytes =
        |bytes: Option<u64>| bytes.map_or("unknown".into(), |bytes| HumanBytes(bytes).to_string());
    let or_none = |text: String| if text.is_empty() { "none".into() } else { text };
    row("watching", or_none(first_few(&status.watched_tables, ", ")));
    if !status.unwatched_tables.is_empty() {
        row("new, not watched", first_few(&status.unwatched_tables, ", "));
    }
    if !status.mirrored_tables.is_empty() {
        row("mirroring", first_few(&status.mirrored_tables, ", "));
    }
    row("complete through", lsn(status.complete_through));
    row("read through", lsn(status.position.map(Position::first_ahead)));
    row("lag", bytes(status.lag_bytes));
    row("retained WAL", bytes(status.retained_wal_bytes));
    row("open gaps", status.open_gaps.len().to_string());
    status.open_gaps.iter().for_each(|gap| row("", render::gap(gap)));
    let plugins: Vec<_> = status.plugins.iter().map(|it| render::plugin(&it.in_force)).collect();
    row("plugins", or_none(plugins.join(", ")));
    for plugin in &status.plugins {
        plugin
            .suspended
            .iter()
            .for_each(|why| row("", format!("{} is suspended: {why}", plugin.in_force.plugin)));
    }
    status
        .plugin_problems
        .iter()
        .for_each(|(name, why)| row("", format!("{name} did not load: {why}")));
    for sink in &status.sinks {
        let failing = sink
            .last_error
            .as_ref()
            .map(|error| format!(", after {}: {error}", counted(sink.failures, "failure")));
        row(
            "sink",
            format!(
                "{}: {} waiting{}",
                sink.name,
                counted(sink.pending, if sink.takes_records { "record" } else { "alert" }),
                failing.unwrap_or_default()
            ),
        );
        if let Some(reason) = &sink.set_aside_reason {
            let alerts = counted(sink.set_aside, "alert");
            row("", format!("{alerts} set aside, as {reason}; see `pgwitness alerts`"));
        }
    }
    status.silences.iter().for_each(|silence| row("silenced", silence.in_words()));
    row("store", format!("{}, up to record {}", HumanBytes(status.store_bytes), status.head_n));
    row("head", or_none(status.head.map(|hash| hash.to_string()).unwrap_or_default()));
    if let Some(signed) = &status.signed_head {
        let (n, at, origin) = (signed.head_n, signed.signed_at.brief(), &signed.origin);
        let lead = if signed.is_stopped { "no longer; it was " } else { "" };
        row("signed", format!("{lead}up to record {n}, at {at} UTC, in the log {origin}"));
        row("verifier key", signed.key.clone());
    }
    out.table(&[], rows)
}
