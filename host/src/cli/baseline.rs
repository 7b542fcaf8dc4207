//! What `replay --baseline` prints.

use anyhow::Result;

use super::output::{BAD, BOLD, GOOD, Out, PLAIN};
use super::{Common, render};
use crate::evidence::encode;
use crate::evidence::record::Record;
use crate::pipeline::comparison::{Comparison, Difference};
use crate::pipeline::replay::Provenance;
use crate::text::counted;

pub fn difference(
    record: &Record,
    difference: &Difference,
    common: &Common,
    out: &mut Out,
) -> Result<()> {
    if !common.json {
        render::subject(out, record)?;
    }
    let sides =
        [(&difference.removed, "removed", "  - ", GOOD), (&difference.added, "added", "  + ", BAD)];
    for (findings, word, sign, style) in sides {
        for finding in findings {
            if common.json {
                out.json_line(&format!(
                    r#"{{"diff":"{word}",{}"#,
                    &encode::to_string(finding)[1..]
                ))?;
            } else {
                render::finding(out.put(style, sign)?, finding)?;
            }
        }
    }
    Ok(())
}

pub fn ending(
    comparison: &mut Comparison,
    provenance: &Provenance,
    common: &Common,
    out: &mut Out,
) -> Result<()> {
    let changes = comparison.verdict_changes(provenance);
    let summary = format!(
        "{}: {} changed; {} added, {} removed",
        counted(comparison.transactions, "transaction"),
        counted(changes.len() as u64, "verdict"),
        counted(comparison.added, "finding"),
        comparison.removed
    );
    if common.json {
        tracing::info!("{summary}");
        return changes.iter().try_for_each(|change| out.json(change));
    }
    if comparison.added + comparison.removed > 0 {
        out.line("")?;
    }
    for change in &changes {
        let action = change.action_id.as_ref().map(|id| format!("  action {id}"));
        out.put(PLAIN, format_args!("{}  ", change.commit_lsn))?
            .put(render::verdict_style(change.baseline), change.baseline)?
            .put(PLAIN, " → ")?
            .put(render::verdict_style(change.verdict), change.verdict)?
            .line(action.unwrap_or_default())?;
    }
    out.styled_line(BOLD, summary)
}
