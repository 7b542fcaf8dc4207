//! The forms of JSON that the CLI and the API share.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::evidence::Evidence;
use crate::evidence::encode;
use crate::evidence::handled::{Handled, Mark};
use crate::evidence::record::{Gap, Record};
use crate::evidence::transaction::Transaction;
use crate::store::filter::Filter;
use crate::store::{Entry, Group};

/// Adds a field to an object. `value` is JSON.
pub(super) fn with_field(mut object: String, name: &str, value: &str) -> String {
    object.pop();
    object.extend([",\"", name, "\":", value, "}"]);
    object
}

fn with_mark(object: String, mark: Option<&Mark>) -> String {
    match mark {
        Some(mark) => with_field(object, "acknowledged", &json!(mark).to_string()),
        None => object,
    }
}

/// A finding's or gap's record, with who handled it.
pub fn marked(entry: &Entry, handled: &Handled) -> String {
    with_mark(entry.line(), handled.of(entry.n, &entry.record))
}

pub fn gap(gap: &Gap, handled: &Handled) -> String {
    with_mark(json!(gap).to_string(), handled.of_gap(gap.id))
}

/// A transaction with no row values, and with its findings but for their messages.
pub fn short(group: &Group, tx: &Transaction) -> String {
    let finding = |entry: &Entry| {
        let it = entry.record.concern()?;
        Some(json!({
            "n": entry.n, "plugin": it.plugin, "code": it.code, "class": it.class, "severity": it.severity,
        }))
    };
    let (mut counts, mut changed_columns) = (BTreeMap::new(), BTreeMap::new());
    for activity in &tx.tables {
        counts.insert(&activity.table.name, activity.counts);
        let changed: BTreeMap<_, _> = activity.changed_by_name().collect();
        changed_columns.extend((!changed.is_empty()).then_some((&activity.table.name, changed)));
    }
    json!({
        "type": "transaction",
        "n": group.first.n,
        "hash": group.first.hash,
        "commit_lsn": tx.commit_lsn,
        "xid": tx.xid,
        "committed_at": tx.committed_at,
        "class": tx.class,
        "verdict": group.verdict,
        "action": tx.action,
        "total": tx.total,
        "flags": tx.flags,
        "counts": counts,
        "changed_columns": changed_columns,
        "findings": group.findings.iter().filter_map(finding).collect::<Vec<Value>>(),
    })
    .to_string()
}

/// The verdicts say what a checkpoint does, and a snapshot is all row values.
pub fn has_no_short_form(group: &Group) -> bool {
    matches!(group.first.record, Record::Checkpoint(_) | Record::Rows(_))
}

/// A transaction's `line` with its findings and the gaps over it.
pub fn explained(line: String, group: &Group, handled: &Handled) -> String {
    let findings: Vec<_> = group.findings.iter().map(|entry| marked(entry, handled)).collect();
    let gaps: Vec<_> = group.gaps.iter().map(|it| gap(it, handled)).collect();
    let line = with_field(line, "findings", &format!("[{}]", findings.join(",")));
    with_field(line, "gaps", &format!("[{}]", gaps.join(",")))
}

impl Evidence {
    /// All that can have been acknowledged of a group.
    pub fn handled_of(&self, group: &Group) -> Result<Handled> {
        match (group.findings.is_empty(), group.gaps.is_empty()) {
            (true, true) if group.transaction().is_some() => Ok(Handled::default()),
            (false, true) => self.handled(group.first.n),
            _ => self.handled(0),
        }
    }

    /// Gives a group's lines as an export has them, or in the short form.
    pub fn lines(
        &self,
        group: &Group,
        filter: &Filter,
        is_short: bool,
        mut take: impl FnMut(String) -> Result<()>,
    ) -> Result<()> {
        if let Some(tx) = group.transaction().filter(|_| is_short) {
            return take(short(group, tx));
        }
        take(group.exported_line())?;
        group.findings.iter().try_for_each(|finding| take(finding.line()))?;
        let mut rest = self.rest_of(group);
        while let Some((entry, _)) = rest.next(filter)? {
            take(entry.line())?;
        }
        Ok(())
    }

    /// Gives one record piece by piece: a transaction with its findings, gaps and every kept change.
    pub fn in_full(&self, group: &Group, mut take: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let handled = self.handled_of(group)?;
        if group.transaction().is_none() {
            return take(&marked(&group.first, &handled));
        }
        let line = explained(group.exported_line(), group, &handled);
        take(&line[..line.len() - 1])?;
        let (mut rest, all, mut has_rest) = (self.rest_of(group), Filter::default(), false);
        while let Some((_, part)) = rest.next(&all)? {
            for change in part.changes() {
                take(if has_rest { "," } else { r#","more_changes":["# })?;
                take(&encode::change_to_string(change))?;
                has_rest = true;
            }
        }
        take(if has_rest { "]}" } else { "}" })
    }
}
