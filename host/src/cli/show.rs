//! `show`.

use anyhow::{Result, bail};

use super::output::{DIM, Out};
use super::select::Select;
use super::{Common, Outcome, render};
use crate::evidence::encode;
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
        Some(wanted) => evidence.find(wanted)?,
        None => evidence.latest_transaction()?,
    };
    let Some(group) = found else {
        let wanted = args.transaction.as_deref().unwrap_or("yet");
        bail!("there is no stored transaction {wanted}; `pgwitness log` lists them")
    };
    let (mut rest, all) = (evidence.rest_of(&group), Filter::default());
    match (group.transaction(), group.verdict) {
        (Some(_), _) if common.json => {
            let line = group.exported_line();
            let findings: Vec<_> = group.findings.iter().map(|finding| finding.line()).collect();
            let (open, gaps) =
                (line.strip_suffix('}').unwrap_or(&line), serde_json::to_string(&group.gaps)?);
            out.json_part(&format!(r#"{open},"findings":[{}],"gaps":{gaps}"#, findings.join(",")))?;
            let mut has_rest = false;
            while let Some((_, part)) = rest.next(&all)? {
                for change in part.changes() {
                    out.json_part(if has_rest { "," } else { r#","more_changes":["# })?;
                    out.json_part(&encode::change_to_string(change))?;
                    has_rest = true;
                }
            }
            out.json_line(if has_rest { "]}" } else { "}" })?;
        }
        (Some(tx), Some(verdict)) => {
            render::details(
                out,
                tx,
                verdict,
                group.findings.iter().map(|finding| &finding.record),
                &group.gaps,
            )?;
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
        _ if common.json => out.json_line(&group.first.line())?,
        _ => render::other(out, &group.first.record)?,
    }
    Ok(Outcome::Fine)
}
