//! `log` and `findings`.

use std::time::Duration;

use anyhow::Result;

use super::output::{DIM, Out, PLAIN};
use super::select::{self, Select};
use super::{Common, Outcome, render};
use crate::evidence::record::{Kind, Record};
use crate::search::Search;
use crate::store::filter::Filter;
use crate::store::{Follower, Group};

const FOLLOW_POLL: Duration = Duration::from_millis(100);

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
pub enum Listing {
    Records,
    Findings,
}

pub fn run(args: Args, listing: Listing, common: &Common, out: &mut Out) -> Result<Outcome> {
    let store = args.select.location(common)?.open()?;
    let config = select::config_if_valid(&args.select.connector(common)?).ok();
    let mut filter = args.search.into_filter(&store, config.as_ref())?;
    filter.kind = (listing == Listing::Findings).then_some(Kind::Finding);
    let (mut follower, mut room) = (Follower::default(), args.limit.unwrap_or(usize::MAX));
    let mut warning = None;
    loop {
        let mut scan = store.scan(&filter, follower.resume_after(&store, &filter)?)?;
        while room > 0 {
            let Some(group) = scan.next()? else { break };
            if !follower.is_new(&group, &scan) {
                continue;
            }
            room -= match listing {
                Listing::Records => records(&group, &filter, common, out)?,
                Listing::Findings => findings(&group, &filter, room, common, out)?,
            };
        }
        out.flush()?;
        if let Some(words) = scan.warning().filter(|words| warning.as_ref() != Some(words)) {
            tracing::warn!("{words}");
            warning = Some(words);
        }
        if !args.follow || room == 0 {
            return Ok(Outcome::Fine);
        }
        follower.end_round(&scan);
        while store.head()?.n == scan.head.n {
            std::thread::sleep(FOLLOW_POLL);
        }
    }
}

/// Returns how many items it printed.
fn records(group: &Group, filter: &Filter, common: &Common, out: &mut Out) -> Result<usize> {
    if common.json {
        out.json_line(&group.exported_line())?;
        group.findings.iter().try_for_each(|finding| out.json_line(&finding.line))?;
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
            out.json_line(&entry.line)?;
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
