//! Derives the evidence of a transaction typed by hand, as a live run would.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::value::RawValue;

use super::json;
use super::line::{Image, TransactionLine, read_row};
use super::tables::{Tables, named, qualified};
use crate::evidence::Value;
use crate::evidence::boundary::Boundary;
use crate::evidence::builder::{Builder, DEFAULT_MAX_IMAGES, Overflow, Standing};
use crate::evidence::conceal::Concealer;
use crate::evidence::op::Op;
use crate::evidence::spool::Spools;
use crate::evidence::table::{Column, Layout, Table};
use crate::evidence::transaction::{Transaction, flag};
use crate::evidence::value::Images;

/// The most that `repeat` may expand one line to.
const MAX_CHANGES: u64 = 1_000_000;
const MAX_EXPANDED_BYTES: u64 = 256 << 20;
/// The most tables, and the most flags, in one line: each change may search both.
const MAX_LISTED: usize = 1000;
/// Postgres's own limit.
const MAX_COLUMNS: usize = 1600;

/// The boundary's tables that lines have used, so that a short line need not prepare a wide one.
pub type Prepared = HashMap<String, Arc<Table>>;

/// The layouts of the tables that the line changes: those declared, the rest inferred.
pub fn tables(
    line: &TransactionLine<'_>,
    declared: &Tables,
    boundary: &Boundary,
    prepared: &mut Prepared,
) -> Result<Tables, String> {
    let counted = line.counts.iter().flat_map(|counts| counts.names());
    let changed = line.changes.iter().map(|change| &*change.table.0);
    let (mut tables, mut layouts) = (Vec::new(), BTreeMap::new());
    for name in counted.chain(changed).map(qualified).collect::<BTreeSet<_>>() {
        match (declared.get(&name).map(|table| &table.layout), boundary.tables.get(&name)) {
            (None, Some(layout)) if !layout.columns.is_empty() => {
                let table = prepared.entry(name).or_insert_with(|| finish(layout.clone(), false));
                tables.push(table.clone());
            }
            (in_line, in_boundary) => {
                let layout = named(&name, in_line.or(in_boundary).cloned().unwrap_or_default())?;
                let infer = layout.columns.is_empty();
                layouts.insert(name, (layout, infer));
            }
        }
    }
    for change in &line.changes {
        let Some((layout, true)) = layouts.get_mut(&qualified(&change.table.0)) else { continue };
        for (name, raw) in [&change.old, &change.new].into_iter().flatten().flat_map(|i| &i.0) {
            infer_column(layout, name, raw)?;
        }
        if let (true, Some(key)) = (layout.key.is_empty(), change.key) {
            let key = json::parse::<Image<'_>>(key.get())?;
            layout.key = key.0.iter().map(|(column, _)| column.to_string()).collect();
        }
    }
    tables.extend(layouts.into_values().map(|(layout, inferred)| finish(layout, inferred)));
    Tables::new(tables)
}

pub fn finish(mut layout: Layout, inferred: bool) -> Arc<Table> {
    if inferred && layout.key.is_empty() && layout.position("id").is_some() {
        layout.key.push("id".into());
    }
    for column in layout.columns.iter_mut().filter(|column| column.type_name.is_empty()) {
        column.type_name = "text".into();
    }
    Table::new(layout)
}

/// Only a transaction's own layouts may be wider: renaming a column in one adds to them.
pub fn check_width(columns: usize) -> Result<(), String> {
    if columns > MAX_COLUMNS {
        return Err(format!("a table has at most {MAX_COLUMNS} columns"));
    }
    Ok(())
}

pub fn infer_column(layout: &mut Layout, name: &str, raw: &RawValue) -> Result<(), String> {
    let type_name = match raw.get() {
        "null" => "",
        "true" | "false" => "bool",
        other if other.starts_with(['"', '{', '[']) => "text",
        number if number.parse::<i64>().is_ok() => "int8",
        _ => "numeric",
    };
    let position = layout.position(name).unwrap_or_else(|| {
        layout.columns.push(Column::new(name.to_owned(), String::new()));
        layout.columns.len() - 1
    });
    let known = &mut layout.columns[position].type_name;
    if known.is_empty() || (known == "int8" && type_name == "numeric") {
        type_name.clone_into(known);
    }
    check_width(layout.columns.len())
}

pub fn build(
    line: &TransactionLine<'_>,
    tables: &Tables,
    boundary: &Boundary,
    spools: Option<Spools>,
) -> Result<Transaction, String> {
    check_expansion(line, tables)?;
    let (keeps_all, mirrored) = (boundary.keep_all_changes, boundary.mirrored_tables.clone());
    let overflow = Overflow { keeps_all, mirrored, max_bytes: u64::MAX, spools };
    let mut builder = Builder::new(DEFAULT_MAX_IMAGES, Some(Arc::new(overflow)));
    let (mut old, mut new) = (Vec::new(), Vec::new());
    for (index, change) in line.changes.iter().enumerate() {
        let in_change = |cause| format!("change {}: {cause}", index + 1);
        let (op, name) = (change.op().map_err(in_change)?, qualified(&change.table.0));
        let table = tables.get(&name);
        let table = table.ok_or_else(|| in_change(format!("`{name}` is not a table name")))?;
        let watched = table.selecting_names().any(|name| boundary.watches(name));
        if !watched && !line.flags.iter().any(|set| flag::is_about(set, flag::UNWATCHED, &name)) {
            return Err(in_change(format!(
                "{name} is not in the boundary's watched_tables; add it there, or give the \
                 transaction the flag `unwatched:{name}`"
            )));
        }
        let sensitive: BTreeSet<_> =
            table.selecting_names().flat_map(|name| boundary.sensitive_in(name)).collect();
        for (image, row) in [(&change.old, &mut old), (&change.new, &mut new)] {
            let Some(image) = image else { continue };
            read_row(table, image, row).map_err(in_change)?;
            for (value, column) in row.iter_mut().zip(&table.layout.columns) {
                if !watched || sensitive.contains(column.name_in_boundary()) {
                    *value = Concealer::Plain.conceal(std::mem::replace(value, Value::Absent));
                }
            }
        }
        let images = Images {
            old: change.old.as_ref().map(|_| &old[..]),
            new: change.new.as_ref().map(|_| &new[..]),
        };
        let lacks_old =
            |(old, new): (&Value<'_>, &Value<'_>)| *old == Value::Absent && *new != Value::Absent;
        if op == Op::Update && images.old.is_none_or(|old| old.iter().zip(&new).any(lacks_old)) {
            builder.flag_about(flag::OLD_IMAGE_MISSING, &name);
        }
        let standing = if watched { Standing::Watched } else { Standing::Unwatched };
        for _ in 0..change.repeat.unwrap_or(1) {
            builder.add(table, standing, op, images);
        }
    }
    for message in &line.messages {
        builder.add_message_after(&message.prefix, &message.content()?, message.after_seq);
    }
    line.flags.iter().for_each(|flag| builder.flag(flag));
    builder.take_failure().map_or_else(|| Ok(builder.finish()), |error| Err(error.to_string()))
}

fn check_expansion(line: &TransactionLine<'_>, tables: &Tables) -> Result<(), String> {
    if tables.count().max(line.flags.len()) > MAX_LISTED {
        return Err(format!(
            "a typed transaction may have {MAX_LISTED} tables and {MAX_LISTED} flags"
        ));
    }
    let (mut changes, mut bytes) = (0_u64, 0_u64);
    for change in &line.changes {
        let cells = [&change.old, &change.new].into_iter().flatten().flat_map(|image| &image.0);
        let size: usize = cells.map(|(name, raw)| name.len() + raw.get().len()).sum();
        // A column that the images leave out takes time too.
        let table = tables.get(&qualified(&change.table.0));
        let size =
            size + table.map_or(0, |table| table.name.len() + 4 * table.layout.columns.len());
        let repeat = change.repeat.unwrap_or(1);
        changes = changes.saturating_add(repeat);
        bytes = bytes.saturating_add(repeat.saturating_mul(size as u64));
    }
    if changes > MAX_CHANGES || bytes > MAX_EXPANDED_BYTES {
        return Err(format!(
            "a typed transaction may expand to {MAX_CHANGES} changes and 256 MiB; lower `repeat`"
        ));
    }
    Ok(())
}
