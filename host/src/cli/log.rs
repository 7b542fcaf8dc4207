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
    let (mut room, mut warned) = (args.limit.unwrap_or(usize::MAX), Vec::new());
    evidence.list(&filter, args.follow, |seen| {
        match (seen, printed) {
            (Seen::Group(_), _) if room == 0 => {}
            (Seen::Group(group), Printed::Records) => room -= records(group, &filter, common, out)?,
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
fn records(group: &Group, filter: &Filter, common: &Common, out: &mut Out) -> Result<usize> {
    if common.json {
        out.json_line(&group.exported_line())?;
        group.findings.iter().try_for_each(|finding| out.json_line(&finding.line()))?;
        return Ok(1);
    }
    match (&group.first.record, group.verdict) {
        (Record::Transaction(tx), Some(verdict)) => {
            render::transaction(out, tx, verdict)?;
            let of_the_row = tx
                .changes()
                .filter(|change| !filter.key.is_empty() && filter.picks_change(*change));
            of_the_row.into_iter().try_for_each(|change| render::change(out, change))?;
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
