//! What `verify` says of a receipt: who did what, under which policies, and how far that is proved.

use anyhow::Result;
use serde_json::json;

use crate::cli::output::{BAD, BOLD, DIM, GOOD, Out, PLAIN};
use crate::cli::{Common, Outcome, render};
use crate::evidence::record::{PluginInForce, Record};
use crate::evidence::signed::{self, Proved};
use crate::evidence::transaction::Transaction;
use crate::text::counted;

pub fn print(checked: &Result<Proved, String>, common: &Common, out: &mut Out) -> Result<Outcome> {
    let proved = checked.as_ref().map(|proved| (proved, proved.transaction()));
    match proved {
        Ok((proved, tx)) if common.json => out.json(&json!({
            "ok": true,
            "type": signed::RECEIPT,
            "verdict": proved.statement.verdict,
            "n": proved.statement.transaction,
            "commit_lsn": tx.commit_lsn,
            "action": tx.action,
            "records": proved.records.len(),
            "digests_recomputed": u64::from(proved.is_digest_recomputed),
            "rest_omitted": proved.statement.rest_omitted,
            "signature": proved.signature,
        }))?,
        Ok((proved, tx)) => in_words(proved, tx, out)?,
        Err(problem) if common.json => {
            out.json(&json!({"ok": false, "type": signed::RECEIPT, "fault": {"problem": problem}}))?
        }
        Err(problem) => {
            out.put(BAD, "failed")?.line(format_args!(": {problem}"))?;
            out.line("Check that the key is the signer's, or ask for the receipt again.")?;
        }
    }
    Ok(Outcome::failed_if(checked.is_err()))
}

fn in_words(proved: &Proved, tx: &Transaction, out: &mut Out) -> Result<()> {
    let records = || proved.records.iter().map(|(_, record)| record);
    let n = proved.statement.transaction;
    out.put(GOOD, "verified")?.line(format_args!(": a receipt for record {n}"))?;
    super::print_signature(&proved.signature, out)?;

    heading("What happened", out)?;
    let findings = records().filter(|it| it.belongs_to_transaction()).map(|it| (it, None));
    let gaps = records().filter_map(Record::gap).map(|gap| (gap, None));
    render::details(out, tx, proved.statement.verdict, findings, gaps)?;
    let mut shown = 0;
    for record in records() {
        if let Record::Transaction(part) | Record::Changes(part) = record {
            part.changes().try_for_each(|change| render::change(out, change))?;
            shown += part.changes().len() as u64;
        }
    }
    if tx.total > shown {
        let more = counted(tx.total - shown, "more change");
        out.styled_line(DIM, format_args!("    … and {more}, counted but not in this receipt"))?;
    }

    heading("Policies in force", out)?;
    let plugins = records().find_map(|record| match record {
        Record::Plugins(list) => Some(&list.plugins[..]),
        _ => None,
    });
    match plugins.unwrap_or_default() {
        [] => out.line("  none, so no policy was checked")?,
        plugins => plugins.iter().try_for_each(|plugin| policy(plugin, out))?,
    }

    heading("How far this is proved", out)?;
    out.line(format_args!(
        "  Proved: its {} are in the signed log, unchanged.",
        counted(proved.records.len() as u64, "record")
    ))?;
    out.line(
        "  The signer's word: that no other finding or gap bears on the verdict, that these were \
         the policies in force, and that the records say what the database did.",
    )
}

fn heading(text: &str, out: &mut Out) -> Result<()> {
    out.line("")?;
    out.styled_line(BOLD, text)
}

fn policy(plugin: &PluginInForce, out: &mut Out) -> Result<()> {
    out.put(PLAIN, format_args!("  {}", render::plugin(plugin)))?;
    out.styled_line(DIM, format_args!("  {}", plugin.component_digest))?;
    match plugin.settings.as_ref().and_then(|settings| settings.as_object()) {
        Some(settings) if settings.is_empty() => out.line("    with its default settings"),
        Some(settings) => settings
            .iter()
            .try_for_each(|(key, value)| out.line(format_args!("    {key} = {value}"))),
        None => {
            out.line(format_args!("    with the settings of digest {}", plugin.settings_digest))
        }
    }
}
