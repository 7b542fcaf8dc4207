//! Reads a `rows` line: a part of the host's snapshot, or a whole table typed in a fixture.

use std::sync::Arc;

use serde::Deserialize;

use super::json;
use super::line::{Image, read_row};
use super::tables::{named, qualified};
use super::typed;
use crate::evidence::boundary::Boundary;
use crate::evidence::conceal::Concealer;
use crate::evidence::rows::{Label, Rows, Snapshot};
use crate::evidence::table::{Column, Layout, Table};
use crate::evidence::{Lsn, Time, Value};

/// A row that leaves columns out costs as much as one that gives them.
const MAX_CELLS: usize = 32 << 20;

#[derive(Deserialize)]
struct RowsLine<'a> {
    table: String,
    layout: Option<Layout>,
    key: Option<Vec<String>>,
    #[serde(borrow)]
    rows: Vec<Image<'a>>,
    #[serde(default)]
    at: Time,
    #[serde(default)]
    exact_from: Lsn,
    concealed: Option<Vec<String>>,
    key_id: Option<String>,
    part: Option<u64>,
    last: Option<bool>,
}

pub fn read(line: &str, boundary: &Boundary) -> Result<Rows, String> {
    let mut line: RowsLine<'_> = json::parse(line)?;
    let (name, is_typed) = (qualified(&line.table), line.concealed.is_none());
    if is_typed && !boundary.mirrors(&name) {
        return Err(format!("{name} is not in the boundary's mirrored_tables; add it there"));
    }
    let table = layout(&mut line, &name, boundary)?;
    let columns = &table.layout.columns;
    if line.rows.len().saturating_mul(columns.len()) > MAX_CELLS {
        return Err(format!("a line may have {MAX_CELLS} values; list fewer rows"));
    }
    let concealed =
        line.concealed.unwrap_or_else(|| boundary.sensitive_in(&name).map(Into::into).collect());
    let to_conceal: Vec<_> =
        concealed.iter().filter(|_| is_typed).filter_map(|name| table.position(name)).collect();
    let part = line.part.unwrap_or(1);
    json::check_exact("part", part)?;
    let snapshot =
        Snapshot { at: line.at, exact_from: line.exact_from, concealed, key_id: line.key_id };
    let label = Label { snapshot, part, is_last: line.last.unwrap_or(true) };
    let (mut rows, mut row) = (Rows::new(table.clone(), label), Vec::new());
    for (index, image) in line.rows.iter().enumerate() {
        let in_row = |cause| format!("row {}: {cause}", index + 1);
        read_row(&table, image, &mut row).map_err(in_row)?;
        if table.key_positions().iter().any(|&at| matches!(row[at], Value::Absent | Value::Null)) {
            return Err(in_row(format!("it lacks its key, {}", table.layout.key.join(", "))));
        }
        for &at in &to_conceal {
            row[at] = Concealer::Plain.conceal(std::mem::replace(&mut row[at], Value::Absent));
        }
        rows.add(&row).map_err(in_row)?;
    }
    Ok(rows)
}

/// As declared, or else as the rows imply.
fn layout(line: &mut RowsLine<'_>, name: &str, boundary: &Boundary) -> Result<Arc<Table>, String> {
    let declared = line.layout.take().or_else(|| boundary.tables.get(name).cloned());
    let mut layout = named(name, declared.unwrap_or_default())?;
    typed::check_width(layout.columns.len())?;
    layout.key = line.key.take().unwrap_or(layout.key);
    if layout.key.is_empty() {
        layout.key.push("id".into());
    }
    if layout.columns.is_empty() {
        for (column, raw) in line.rows.iter().flat_map(|image| &image.0) {
            typed::infer_column(&mut layout, column, raw)?;
        }
        if line.rows.is_empty() {
            typed::check_width(layout.key.len())?;
            json::check_distinct("key", layout.key.iter().map(String::as_str))?;
            let column = |name: &String| Column::new(name.clone(), String::new());
            layout.columns = layout.key.iter().map(column).collect();
        }
    }
    match layout.key.iter().find(|column| layout.position(column).is_none()) {
        Some(column) => Err(format!(
            "{name} has no column `{column}` to look rows up by; name its primary key, as in \"key\": [\"order_id\"]"
        )),
        None => Ok(typed::finish(layout, false)),
    }
}
