//! `log` and `findings`.

use std::ops::ControlFlow::{Break, Continue};

use anyhow::Result;

use super::output::{DIM, Out, PLAIN};
use super::select::{self, Select};
use super::{Common, Outcome, render};
use crate::evidence::record::{Kind, Record};
use crate::query::search::Search;
use crate::query::{Evidence, Filter, Group, Seen};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// Keep printing as more is stored
    #[arg(long, short)]
    follow: bool,
    /// Stop after this many
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    search: Search,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Printed {
    Records,
    Findings,
}

pub fn run(args: Args, printed: Printed, common: &Common, out: &mut Out) -> Result<Outcome> {
    let evidence = Evidence::open(&args.select.location(common)?)?;
    let config = select::config_if_valid(&args.select.connector(common)?).ok();
    let mut filter = evidence.filter(args.search, config.as_ref())?;
    filter.kind = (printed == Printed::Findings).then_some(Kind::Finding);
    filter.wants_all_rows = common.json;
    let (mut room, mut warned) = (args.limit.unwrap_or(usize::MAX), Vec::new());
    evidence.list(&filter, args.follow, |seen| {
        match (seen, printed) {
            (Seen::Group(_), _) if room == 0 => {}
            (Seen::Group(group), Printed::Records) => {
                room -= records(&evidence, group, &filter, common, out)?
            }
            (Seen::Group(group), Printed::Findings) => {
                room -= findings(group, &filter, room, common, out)?;
            }
            (Seen::End(warnings), _) => {
                out.flush()?;
                for warning in warnings {
                    if !warned.contains(&warning) {
                        tracing::warn!("{warning}");
                        warned.push(warning);
                    }
                }
            }
        }
        Ok(if room > 0 { Continue(()) } else { Break(()) })
    })?;
    Ok(Outcome::Fine)
}

/// Returns how many items it printed.
fn records(
    evidence: &Evidence,
    group: &Group,
    filter: &Filter,
    common: &Common,
    out: &mut Out,
) -> Result<usize> {
    let mut rest = evidence.rest_of(group);
    if common.json {
        out.json_line(&group.exported_line())?;
        group.findings.iter().try_for_each(|finding| out.json_line(&finding.line()))?;
        while let Some((entry, _)) = rest.next(filter)? {
            out.json_line(&entry.line())?;
        }
        return Ok(1);
    }
    match (&group.first.record, group.verdict) {
        (Record::Transaction(tx), Some(verdict)) => {
            render::transaction(out, tx, verdict, evidence.rest_of(group).is_whole()?)?;
            let mut part = Some(tx.clone()).filter(|_| !filter.key.is_empty());
            while let Some(changes) = part {
                let mut of_the_row = changes.changes().filter(|it| filter.picks_change(*it));
                of_the_row.try_for_each(|change| render::change(out, change))?;
                part = rest.next(filter)?.map(|(_, part)| part);
            }
        }
        // The verdicts already say what a checkpoint does.
        (Record::Checkpoint(_), _) => return Ok(0),
        (other, _) => render::other(out, other)?,
    }
    group
        .findings
        .iter()
        .try_for_each(|finding| render::finding(out.put(PLAIN, "    ")?, &finding.record))?;
    Ok(1)
}

fn findings(
    group: &Group,
    filter: &Filter,
    room: usize,
    common: &Common,
    out: &mut Out,
) -> Result<usize> {
    let picked: Vec<_> =
        group.entries().filter(|entry| filter.picks(&entry.record)).take(room).collect();
    for entry in &picked {
        if common.json {
            out.json_line(&entry.line())?;
        } else {
            let place = group
                .transaction()
                .map(|tx| format!("{}  {}  ", tx.commit_lsn, render::author(tx)));
            out.put(
                DIM,
                format_args!("{}  {}", entry.record.time().brief(), place.unwrap_or_default()),
            )?;
            render::finding(out, &entry.record)?;
        }
    }
    Ok(picked.len())
}
