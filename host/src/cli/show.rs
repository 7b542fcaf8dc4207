//! `show`.

use anyhow::{Result, bail};

use super::output::{DIM, Out};
use super::select::Select;
use super::{Common, Outcome, render};
use crate::query::{Evidence, Filter};

/// Show one transaction: who, the verdict and why, and each change as old → new
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness show 0/1DD2520     by commit LSN
  pgwitness show refund-7      by action id
  pgwitness show               the latest")]
pub struct Args {
    #[command(flatten)]
    select: Select,
    /// A commit LSN, an action id, or a record's number
    transaction: Option<String>,
}

pub fn run(args: &Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let evidence = Evidence::open(&args.select.location(common)?)?;
    let found = match &args.transaction {
        Some(wanted) => evidence.find(wanted, args.select.config_at_hand(common).as_ref())?,
        None => evidence.latest_transaction()?,
    };
    let Some(group) = found else {
        let wanted = args.transaction.as_deref().unwrap_or("yet");
        bail!("there is no stored transaction {wanted}; `pgwitness log` lists them")
    };
    let (mut rest, all) = (evidence.rest_of(&group), Filter::default());
    match (group.transaction(), group.verdict) {
        _ if common.json => {
            evidence.in_full(&group, |piece| out.json_part(piece))?;
            out.json_line("")?;
        }
        (Some(tx), Some(verdict)) => {
            let handled = evidence.handled_of(&group)?;
            let findings =
                group.findings.iter().map(|it| (&it.record, handled.of(it.n, &it.record)));
            let gaps = group.gaps.iter().map(|gap| (&**gap, handled.of_gap(gap.id)));
            render::details(out, tx, verdict, findings, gaps)?;
            tx.changes().try_for_each(|change| render::change(out, change))?;
            let mut kept = tx.changes().len() as u64;
            while let Some((_, part)) = rest.next(&all)? {
                part.changes().try_for_each(|change| render::change(out, change))?;
                kept += part.total;
            }
            render::more(out, tx, kept, kept)?;
            for message in &tx.messages {
                let content = String::from_utf8_lossy(&message.content);
                out.styled_line(
                    DIM,
                    format_args!(
                        "  message {}: {}",
                        message.prefix,
                        crate::text::shortened(&content, 500)
                    ),
                )?;
            }
            let digest = crate::evidence::conceal::sha256_text(&tx.digest());
            out.styled_line(
                DIM,
                format_args!("  record {}, xid {}, digest {digest}", group.first.n, tx.xid),
            )?;
        }
        _ => render::other(out, &group.first.record)?,
    }
    Ok(Outcome::Fine)
}
