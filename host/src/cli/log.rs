//! `log` and `findings`.

use std::ops::ControlFlow::{Break, Continue};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::output::{DIM, DOUBTFUL, Out, PLAIN};
use super::select::Select;
use super::{Common, Outcome, render};
use crate::evidence::handled::Handled;
use crate::evidence::record::Record;
use crate::ops::saved_heads;
use crate::query::search::Search;
use crate::query::{Entry, Evidence, Filter, Group, Reading, Seen, forms};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// Keep printing as more is stored
    #[arg(long, short)]
    follow: bool,
    /// With --follow, start after this record
    #[arg(long, value_name = "N", requires = "follow")]
    after: Option<u64>,
    /// With --follow, also tell when a verdict that was printed changes
    #[arg(long, requires = "follow")]
    verdicts: bool,
    /// Begin with the newest
    #[arg(long, conflicts_with = "follow")]
    newest_first: bool,
    /// Print each transaction as one line, with no row values
    #[arg(long)]
    short: bool,
    /// Stop after this many
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// For an export of a signed store: prove that it extends this saved head, even if that was pruned
    #[arg(long, value_name = "FILE")]
    head: Option<PathBuf>,
    #[command(flatten)]
    search: Search,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Printed {
    Records,
    Findings,
}

struct Printer<'a> {
    evidence: &'a Evidence,
    filter: &'a Filter,
    is_json: bool,
    is_short: bool,
    out: &'a mut Out,
}

pub fn run(args: Args, printed: Printed, common: &Common, out: &mut Out) -> Result<Outcome> {
    let is_export = (common.json && printed == Printed::Records && args.limit.is_none())
        && !(args.follow
            || args.newest_first
            || args.short
            || args.search.narrows()
            || args.search.open);
    ensure!(is_export || args.head.is_none(), "--head goes only with `log --json`, unfiltered");
    let location = args.select.location(common)?;
    let earlier =
        args.head.as_deref().map(|file| saved_heads::latest_size(file, &location.connector));
    let (earlier, evidence) = (earlier.transpose()?, Evidence::open(&location)?);
    let mut filter = evidence.filter(args.search, args.select.config_at_hand(common).as_ref())?;
    filter.wants_all_rows = common.json && !args.short;
    let (filter, handled) = match printed {
        Printed::Records => (filter, Handled::default()),
        Printed::Findings => {
            let handled = evidence.handled_among(&filter, 0)?;
            (filter.for_findings(), handled)
        }
    };
    let reading = match (args.follow, args.newest_first) {
        (true, _) => Reading::FollowingAfter(args.after.unwrap_or(0)),
        (_, true) => Reading::NewestFirst,
        _ if is_export => Reading::Export(earlier),
        _ => Reading::OldestFirst,
    };
    let mut printer = Printer {
        evidence: &evidence,
        filter: &filter,
        is_json: common.json,
        is_short: args.short,
        out,
    };
    let (mut room, mut warned) = (args.limit.unwrap_or(usize::MAX), Vec::new());
    evidence.list(&filter, reading, |seen| {
        match seen {
            Seen::SignedHead(head) => printer.out.json(head)?,
            Seen::Group(_) if room == 0 => {}
            Seen::Group(group) if printed == Printed::Records => room -= printer.records(group)?,
            Seen::Group(group) => {
                for entry in filter.picked_in(group, args.newest_first).into_iter().take(room) {
                    printer.finding(group, entry, &handled)?;
                    room -= 1;
                }
            }
            Seen::Revised(revision) if args.verdicts && common.json => {
                printer.out.json(&revision)?
            }
            Seen::Revised(revision) if args.verdicts => {
                printer.out.put(DIM, format_args!("{} is now ", revision.commit_lsn))?;
                printer
                    .out
                    .styled_line(render::verdict_style(revision.verdict), revision.verdict)?;
            }
            Seen::Revised(_) | Seen::Passed(_) => {}
            Seen::End(mut warnings) => {
                warnings.retain(|warning| !warned.contains(warning));
                printer.out.warn(&warnings)?;
                warned.extend(warnings);
            }
        }
        Ok(if room > 0 { Continue(()) } else { Break(()) })
    })?;
    Ok(Outcome::Fine)
}

impl Printer<'_> {
    /// Returns how many items it printed.
    fn records(&mut self, group: &Group) -> Result<usize> {
        let Self { evidence, filter, out, .. } = self;
        let is_checkpoint = matches!(group.first.record, Record::Checkpoint(_));
        // The verdicts already say what a checkpoint does.
        if is_checkpoint && !self.is_json || self.is_short && forms::has_no_short_form(group) {
            return Ok(0);
        }
        if self.is_json {
            evidence.lines(group, filter, self.is_short, |line| out.json_line(&line))?;
            return Ok(1);
        }
        match group.transaction().zip(group.verdict) {
            Some((tx, verdict)) => {
                render::transaction(out, tx, verdict, evidence.rest_of(group).is_whole()?)?
            }
            None => render::other(out, &group.first.record)?,
        }
        if !self.is_short {
            if filter.is_about_changes() {
                evidence.picked_changes(group, filter, |change| render::change(out, change))?;
            }
            for finding in &group.findings {
                render::finding(out.put(PLAIN, "    ")?, &finding.record)?;
            }
        }
        Ok(1)
    }

    fn finding(&mut self, group: &Group, entry: &Entry, handled: &Handled) -> Result<()> {
        if self.is_json {
            return self.out.json_line(&forms::marked(entry, handled));
        }
        let place =
            group.transaction().map(|tx| format!("{}  {}  ", tx.commit_lsn, render::author(tx)));
        let (time, n) = (entry.record.time().brief(), entry.n);
        self.out.put(DIM, format_args!("{time}  record {n}  {}", place.unwrap_or_default()))?;
        match entry.record.gap() {
            Some(gap) => self.out.put(DOUBTFUL, "gap ")?.line(render::gap(gap))?,
            None => render::finding(self.out, &entry.record)?,
        }
        render::mark(self.out, handled.of(n, &entry.record))
    }
}
