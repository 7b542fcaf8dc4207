//! What one rule reports on a transaction.

use std::collections::BTreeMap;

use pgwitness_sdk::{Change, Decimal, Report, Transaction};

use crate::group::{self, Group};
use crate::rule::Rule;
use crate::totals::{MAX_CHANGES_PER_FINDING, Totals};

const UNBALANCED: &str = "unbalanced";
const BALANCE_UNKNOWN: &str = "balance_unknown";
/// Unbalanced groups in one transaction beyond these share one finding.
const MAX_SEPARATE_FINDINGS: usize = 10;

pub fn check(rule: &Rule, max_open_groups: usize, tx: &Transaction, report: &mut Report) {
    let table = &rule.table;
    let unknown = |cause: &str| format!("the balance of {table} cannot be checked: {cause}");
    if tx.counts(table).truncates > 0 {
        report.gap(BALANCE_UNKNOWN, unknown("a truncate removed rows that cannot be seen"));
        return;
    }
    let mut partitions = tx.tables().filter(|changed| changed.table().belongs_to(table));
    if partitions.any(|changed| changed.kept() < changed.counts().total()) {
        // Part of the rows proves nothing. Asking for one makes the host add `images_truncated`.
        tx.changes(table).next();
        return;
    }

    let mut totals = Totals::default();
    for change in tx.changes(table) {
        if let Err(cause) = totals.add(rule, change) {
            report.gap(BALANCE_UNKNOWN, unknown(&cause.to_string())).at(&change);
            return;
        }
        if totals.open_groups() > max_open_groups {
            let cause = format!(
                "more than {max_open_groups} groups were out of balance at once; \
                 raise max_open_groups, and limits.memory_mib with it"
            );
            report.gap(BALANCE_UNKNOWN, unknown(&cause));
            return;
        }
    }
    report_unbalanced(rule, &totals, tx, report);
    if let Some((_, cause)) = totals.unreadable.first() {
        report
            .gap(BALANCE_UNKNOWN, format!("a group of {table} cannot be added up: {cause}"))
            .at_all(totals.unreadable.iter().map(|(change, _)| *change));
    }
}

/// An unbalanced group that gets a finding of its own.
struct Imbalance<'t> {
    total: Decimal,
    description: String,
    changes: Vec<Change<'t>>,
}

fn report_unbalanced(rule: &Rule, totals: &Totals, tx: &Transaction, report: &mut Report) {
    let mut shown = BTreeMap::new();
    for (group, total) in totals.unbalanced().take(MAX_SEPARATE_FINDINGS) {
        let imbalance =
            Imbalance { total: total.clone(), description: String::new(), changes: Vec::new() };
        shown.insert(group.clone(), imbalance);
    }
    if shown.is_empty() {
        return;
    }
    find_changes(rule, tx, &mut shown);

    let table = &rule.table;
    let further = totals.unbalanced().count() - shown.len();
    for Imbalance { total, description, changes } in shown.into_values() {
        let quantity = rule.quantity();
        let message = format!("{quantity} in {table} is off by {total}{description}");
        report.violation(UNBALANCED, message).at_all(changes);
    }
    if further > 0 {
        report.violation(UNBALANCED, format!("further groups of {table} that are off: {further}"));
    }
}

/// A second pass, because noting every group's changes in the first would take too much memory.
fn find_changes<'t>(rule: &Rule, tx: &'t Transaction, shown: &mut BTreeMap<Group, Imbalance<'t>>) {
    let mut with_room = shown.len();
    for change in tx.changes(&rule.table).filter(|change| !rule.is_untouched_by(change)) {
        for row in [change.old_row(), change.new_row()].into_iter().flatten() {
            let group = Group::of(&row, change.table(), &rule.group_by).ok();
            let Some(imbalance) = group.and_then(|group| shown.get_mut(&group)) else { continue };
            match imbalance.changes.last() {
                None => imbalance.description = group::describe(&row, &rule.group_by),
                Some(last) if last.seq() == change.seq() => continue,
                Some(_) if imbalance.changes.len() == MAX_CHANGES_PER_FINDING => continue,
                Some(_) => {}
            }
            imbalance.changes.push(change);
            if imbalance.changes.len() == MAX_CHANGES_PER_FINDING {
                with_room -= 1;
            }
        }
        if with_room == 0 {
            return;
        }
    }
}
