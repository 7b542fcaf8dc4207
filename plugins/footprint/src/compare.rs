//! The differences between a declaration and what was committed.

use std::collections::{BTreeMap, BTreeSet};

use pgwitness_sdk::{Change, ChangedTable, ColumnName, Operation, Report, TableName, Transaction};

use crate::declaration::{Declaration, Entry, Key};

/// Undeclared tables and operations beyond these share one finding.
const MAX_UNDECLARED_FINDINGS: usize = 100;
/// The host records no more of them for one finding.
const MAX_CHANGES_PER_FINDING: usize = 100;

pub fn report_differences(
    declaration: &Declaration,
    ignored: &[String],
    tx: &Transaction,
    report: &mut Report,
) {
    report_undeclared(declaration, tx, report);
    for entry in &declaration.entries {
        let count = tx.counts(&entry.table).of(entry.operation);
        check_rows(entry, count, report);
        if let Some(columns) = &entry.columns {
            check_columns(entry, columns, ignored, tx, report);
        }
        if let Some(keys) = &entry.keys {
            check_keys(entry, keys, count, tx, report);
        }
    }
}

fn report_undeclared(declaration: &Declaration, tx: &Transaction, report: &mut Report) {
    let mut undeclared: BTreeMap<_, Vec<ChangedTable>> = BTreeMap::new();
    for changed in tx.tables() {
        for &operation in Operation::ALL {
            let covers = |entry: &Entry| {
                entry.operation == operation && changed.table().belongs_to(&entry.table)
            };
            if changed.counts().of(operation) > 0 && !declaration.entries.iter().any(covers) {
                undeclared.entry((changed.table().root(), operation)).or_default().push(changed);
            }
        }
    }
    for (&(table, operation), partitions) in undeclared.iter().take(MAX_UNDECLARED_FINDINGS) {
        let count = partitions.iter().map(|partition| partition.counts().of(operation)).sum();
        let changes = partitions.iter().flat_map(|partition| partition.changes());
        report
            .violation(
                "undeclared_change",
                format!("{} on {table}, with none declared", counted(count, operation)),
            )
            .at_all(changes.filter(|change| change.operation() == operation));
    }
    if undeclared.len() > MAX_UNDECLARED_FINDINGS {
        let more = undeclared.len() - MAX_UNDECLARED_FINDINGS;
        report.violation(
            "undeclared_change",
            format!("{more} more tables and operations were not declared"),
        );
    }
}

fn check_rows(entry: &Entry, count: u64, report: &mut Report) {
    let declared = match (entry.rows, entry.max_rows) {
        (Some(rows), _) if count != rows => rows.to_string(),
        (_, Some(max_rows)) if count > max_rows => format!("at most {max_rows}"),
        (None, None) if count == 0 && entry.keys.is_none() => "at least 1".to_owned(),
        _ => return,
    };
    let message =
        format!("{} on {}, with {declared} declared", counted(count, entry.operation), entry.table);
    report.violation("row_count_differs", message);
}

fn check_columns(
    entry: &Entry,
    declared: &BTreeSet<String>,
    ignored: &[String],
    tx: &Transaction,
    report: &mut Report,
) {
    let is_undeclared = |column: &str| {
        !declared.contains(column)
            && !ignored.iter().any(|typed| names(typed, &entry.table, column))
    };
    let changed = tx.changed_columns(&entry.table).into_keys();
    let undeclared: Vec<_> = changed.filter(|column| is_undeclared(column)).collect();
    if !undeclared.is_empty() {
        let message =
            format!("undeclared columns of {} changed: {}", entry.table, undeclared.join(", "));
        let updates = tx.updates(&entry.table);
        report.violation("undeclared_column", message).at_all(
            updates.filter(|update| {
                update.changed_columns().any(|column| undeclared.contains(&column))
            }),
        );
    }
}

/// Whether a name from the settings, bare or with its table, means this column.
fn names(typed: &str, table: &TableName, column: &str) -> bool {
    let resolved = table.column(typed).or_else(|_| ColumnName::resolve(typed));
    resolved.is_ok_and(|it| it.table() == table && it.as_str() == column)
}

fn check_keys(
    entry: &Entry,
    declared: &BTreeSet<Key>,
    count: u64,
    tx: &Transaction,
    report: &mut Report,
) {
    let Entry { table, operation, .. } = entry;
    let mut untouched: BTreeSet<_> = declared.iter().collect();
    let mut strays = Vec::new();
    let mut stray_count = 0;
    let mut unchecked = count;
    for change in tx.changes_by(table, *operation) {
        let Some(key) = readable_key(&change) else { continue };
        unchecked -= 1;
        untouched.remove(&key);
        if !declared.contains(&key) {
            stray_count += 1;
            if strays.len() < MAX_CHANGES_PER_FINDING {
                strays.push((key, change));
            }
        }
    }
    if let Some((first, _)) = strays.first() {
        let strayed = counted(stray_count, *operation);
        let message =
            format!("{strayed} on {table} outside the declared keys, first {}", show(first));
        report
            .violation("undeclared_key", message)
            .at_all(strays.iter().map(|(_, change)| *change));
    }
    if unchecked > 0 {
        let message = format!(
            "the keys of {} on {table} cannot be checked: an image was not kept, \
             the key is sensitive, or the table has no primary key",
            counted(unchecked, *operation)
        );
        report.gap("keys_unverifiable", message);
    } else if let Some(first) = untouched.first()
        && entry.max_rows.is_none()
    {
        let missed = untouched.len();
        let message = format!(
            "no {operation} on {table} for {missed} of the declared keys, first {}",
            show(first)
        );
        report.violation("declared_key_untouched", message);
    }
}

fn readable_key(change: &Change) -> Option<Key> {
    let row = change.old_row().or(change.new_row())?;
    let columns = change.table().key();
    if columns.is_empty() {
        return None;
    }
    columns.iter().map(|column| Some((column.clone(), row.get::<String>(column).ok()?))).collect()
}

fn show(key: &Key) -> String {
    key.iter().map(|(column, text)| format!("{column}={text}")).collect::<Vec<_>>().join(", ")
}

fn counted(count: u64, operation: Operation) -> String {
    format!("{count} {operation}{}", if count == 1 { "" } else { "s" })
}
