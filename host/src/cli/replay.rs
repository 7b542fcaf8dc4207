//! `replay`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use indicatif::{ProgressDrawTarget, ProgressStyle};

use super::output::{BOLD, Out, PLAIN};
use super::{Common, Outcome, baseline, record, render};
use crate::evidence::encode;
use crate::evidence::record::{Class, Record};
use crate::evidence::verdict::Verdict;
use crate::pipeline::Pipeline;
use crate::pipeline::comparison::Comparison;
use crate::pipeline::recording::Lines;
use crate::pipeline::replay::{Plugins, Reading, replay};
use crate::pipeline::tally::Tally;
use crate::plugin::Spec;
use crate::plugin::directory::{Loader, all_loaded};
use crate::text::counted;

/// Run the plugins over a recording. Needs no database, and writes no store
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness replay today.jsonl.zst --fail-on violation
  pgwitness log --json | pgwitness replay - --plugins candidates --baseline plugins")]
pub struct Args {
    /// From `record` or `log --json`, or typed; - for standard input
    file: PathBuf,
    /// Exit with 1 on a violation or, with `gap`, also on any gap, gap finding, halt or event
    #[arg(long, value_name = "CLASS")]
    fail_on: Option<FailOn>,
    /// Exit with 1 if the recording holds no change to a watched table
    #[arg(long)]
    fail_if_empty: bool,
    /// Use the plugins that serve this connector [default: the one that an export names]
    #[arg(long, short, value_name = "NAME")]
    connector: Option<String>,
    /// Show only what differs from the plugins in this folder. --fail-on then judges the findings added
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Violation,
    Gap,
}

pub(super) fn load_plugins(common: &Common) -> Result<Vec<Arc<Spec>>> {
    let dir = common.plugins_to_load()?;
    let specs = if dir.exists() { all_loaded(&Loader::default().list(&dir)?)? } else { Vec::new() };
    if specs.is_empty() {
        tracing::warn!(
            "there are no plugins in {}, so no policy is checked; pass --plugins",
            dir.display()
        );
    }
    Ok(specs)
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    if args.fail_on.is_some() || args.fail_if_empty {
        out.outlive_reader();
    }
    let (lines, mut specs) = (Lines::open(&args.file)?, load_plugins(common)?);
    if let Some(dir) = &args.baseline {
        specs.extend(all_loaded(&Loader::default().list(dir)?)?.iter().map(|it| it.as_baseline()));
    }
    let progress = lines.progress.clone();
    let template = if progress.length().is_some() {
        "{wide_bar} {bytes}/{total_bytes}, {eta} left"
    } else {
        "{spinner} {bytes}"
    };
    progress.set_style(ProgressStyle::with_template(template)?);
    progress.set_draw_target(ProgressDrawTarget::stderr());

    let connector = args.connector.as_deref().map(crate::config::Connector::named).transpose()?;
    let mut tally = Tally::default();
    let mut comparison = args.baseline.as_ref().map(|_| Comparison::default());
    let replayed = replay(
        lines,
        Plugins::Serving(&specs, connector.as_ref().map(|it| &*it.id)),
        Reading::Ahead,
        |_, record, findings| {
            let difference = comparison.as_mut().map(|it| it.add(record, findings));
            let is_quiet = match &difference {
                Some(it) => it.added.is_empty() && it.removed.is_empty(),
                None => findings.is_empty() && record.concern().is_none(),
            };
            tally.add(record, findings);
            let print = |out: &mut Out| match &difference {
                Some(difference) => baseline::difference(record, difference, common, out),
                None => print(record, findings, common, out),
            };
            match () {
                () if is_quiet => Ok(()),
                () if progress.is_hidden() => print(out),
                () => progress.suspend(|| print(out).and_then(|()| Ok(out.flush()?))),
            }
        },
    );
    progress.finish_and_clear();
    let replayed = replayed?;
    tally.finish(&replayed.provenance);
    match &mut comparison {
        Some(comparison) => baseline::ending(comparison, &replayed.provenance, common, out)?,
        None if common.json => tracing::info!("{}", verdicts(&tally)),
        None => summary(&tally, &replayed.pipeline, out)?,
    }
    let worst = comparison.map_or(tally.worst, |comparison| comparison.worst_added);
    let threshold = args
        .fail_on
        .map(|class| if matches!(class, FailOn::Gap) { Class::Gap } else { Class::Violation });
    let is_empty = args.fail_if_empty && record::is_empty(tally.changes);
    Ok(Outcome::failed_if(is_empty || threshold.is_some() && worst >= threshold))
}

fn print(record: &Record, findings: &[Record], common: &Common, out: &mut Out) -> Result<()> {
    if common.json {
        return findings.iter().try_for_each(|finding| out.json_line(&encode::to_string(finding)));
    }
    render::subject(out, record)?;
    findings.iter().try_for_each(|finding| render::finding(out.put(PLAIN, "    ")?, finding))
}

fn verdicts(tally: &Tally) -> String {
    let count = |verdict| tally.verdicts.get(&verdict).copied().unwrap_or(0);
    let all = [Verdict::Clean, Verdict::Violation, Verdict::Unverifiable, Verdict::Pending];
    let by_verdict = all.map(|verdict| format!("{} {verdict}", count(verdict))).join(", ");
    let by_host =
        [(tally.gaps.len() as u64, "gap"), (tally.halts, "halt"), (tally.events, "event")]
            .map(|(n, noun)| counted(n, noun));
    format!(
        "{}: {by_verdict}; {}",
        counted(tally.verdicts.values().sum(), "transaction"),
        by_host.join(", ")
    )
}

fn summary(tally: &Tally, pipeline: &Pipeline, out: &mut Out) -> Result<()> {
    let row = |plugin: &crate::plugin::Plugin| {
        let count = |class| {
            tally
                .findings
                .get(plugin.name())
                .and_then(|by_class| by_class.get(&class))
                .copied()
                .unwrap_or(0)
        };
        let numbers = [
            plugin.stats.transactions,
            count(Class::Violation),
            count(Class::Gap),
            count(Class::Note),
        ];
        [plugin.name().to_owned()]
            .into_iter()
            .chain(numbers.map(|number| number.to_string()))
            .collect()
    };
    if tally.worst.is_some() {
        out.line("")?;
    }
    if !pipeline.plugins().is_empty() {
        out.table(
            &["plugin", "transactions", "violations", "gaps", "notes"],
            pipeline.plugins().iter().map(row),
        )?;
    }
    out.styled_line(BOLD, verdicts(tally))
}
