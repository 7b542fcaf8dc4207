//! Decides which rows go back, and describes them for the script's SQL, which reads this as JSON.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::footprint::Footprint;
use super::image::{Cell, Image};
use super::later::LaterChanges;
use super::net::{NetEffect, Row, Step, TableEffect, identifying_columns};
use super::{Options, Refusal, Summary, action_id};
use crate::evidence::boundary::Boundary;
use crate::evidence::conceal::sha256_text;
use crate::evidence::table::Table;
use crate::evidence::transaction::{Transaction, flag};
use crate::evidence::{Lsn, Time};
use crate::text::printable;

#[derive(Serialize)]
pub struct Plan<'a> {
    commit_lsn: Lsn,
    xid: u32,
    changes: u64,
    changes_digest: String,
    action_id: String,
    org_id: Option<&'a str>,
    expires_at: Time,
    pub dry_run: bool,
    skip_changed: bool,
    ignore_unwatched: bool,
    /// Each table's schema and name.
    watched: BTreeSet<[&'a str; 2]>,
    left_out: Vec<String>,
    footprint: Footprint,
    tables: Vec<PlannedTable<'a>>,
}

#[derive(Serialize)]
struct PlannedTable<'a> {
    schema: &'a str,
    name: &'a str,
    /// Safe to print.
    label: String,
    did: &'a BTreeSet<&'static str>,
    /// Only its primary key keeps a deleted row from being put back twice.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    relies_on_key: bool,
    columns: Vec<PlannedColumn<'a>>,
    rows: Vec<PlannedRow<'a>>,
}

#[derive(Serialize)]
struct PlannedColumn<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    type_name: &'a str,
    /// The transaction changed it in some row.
    changed: bool,
    /// An update of the undo writes it.
    set: bool,
    compare: Comparison,
}

/// From the most exact down. A column takes the weakest that one of its values needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Comparison {
    Text,
    Sha256,
    /// Only whether it is NULL.
    Presence,
}

#[derive(Serialize)]
struct PlannedRow<'a> {
    /// Safe to print.
    row: String,
    #[serde(flatten)]
    net: Reversal<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<u64>,
    /// It must be the very version that the transaction wrote, which stands in for a keyed digest.
    #[serde(skip_serializing_if = "Option::is_none")]
    by_xmin: Option<ByXmin>,
    /// For when the net effect breaks a unique index.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps: Vec<Reversal<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum ByXmin {
    Always,
    UnlessWaived,
}

#[derive(Clone, Copy, Serialize)]
struct Reversal<'a> {
    seq: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    now: Option<&'a Image>,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<&'a Image>,
}

impl<'a> Reversal<'a> {
    fn of(step: &'a Step) -> Self {
        Self { seq: step.seq, now: step.after.as_ref(), before: step.before.as_ref() }
    }

    /// The values that it writes, with their positions.
    fn written(self) -> impl Iterator<Item = (usize, &'a Cell)> {
        let cells = self.before.into_iter().flat_map(|image| image.iter().enumerate());
        cells.filter(move |(at, cell)| self.now.is_none_or(|now| now[*at] != **cell))
    }

    fn first_not_kept(self) -> Option<(usize, &'static str)> {
        self.written().find_map(|(at, cell)| Some((at, cell.why_not_kept()?)))
    }
}

impl<'a> Plan<'a> {
    pub fn new(
        tx: &'a Transaction,
        boundary: &'a Boundary,
        net: &'a NetEffect,
        later: &LaterChanges,
        options: Options,
    ) -> Result<(Self, Summary), Refusal> {
        let (rows, left_out) = without_changed(net, later);
        if !left_out.is_empty() && !options.skip_changed {
            return Err(Refusal::ChangedSince(left_out));
        } else if rows.is_empty() {
            return Err(Refusal::AllChangedSince(left_out));
        }
        let mut summary = Summary {
            commit_lsn: tx.commit_lsn,
            action_id: action_id(boundary.history, tx.commit_lsn),
            left_out,
            warnings: later.warning().into_iter().collect(),
            ..Summary::default()
        };
        for TableEffect { table, .. } in &net.tables {
            if tx.has_flag_about(flag::RELATION_CHANGED, &table.name) {
                summary.warnings.push(format!(
                    "the columns of {} changed in the transaction or just before it, and that is not undone",
                    table.name
                ));
            }
        }
        let mut tables: Vec<_> = net.tables.iter().map(PlannedTable::new).collect();
        for row in &rows {
            tables[row.table].add(&net.tables[row.table].table, row, options)?;
            match (row.before(), row.after()) {
                (Some(_), Some(_)) => summary.update += 1,
                (Some(_), None) => summary.insert += 1,
                (None, _) => summary.delete += 1,
            }
        }
        let layouts = boundary.tables.values().chain(net.tables.iter().map(|it| &it.table.layout));
        let plan = Self {
            commit_lsn: tx.commit_lsn,
            xid: tx.xid,
            changes: tx.total,
            changes_digest: sha256_text(&tx.digest()),
            action_id: summary.action_id.clone(),
            org_id: tx.action_field("org_id"),
            expires_at: end_of_tomorrow(),
            dry_run: options.dry_run,
            skip_changed: options.skip_changed,
            ignore_unwatched: options.ignore_unwatched,
            watched: layouts.map(|layout| [&*layout.schema, &*layout.name]).collect(),
            left_out: summary.left_out.clone(),
            footprint: Footprint::of(&rows, net, boundary),
            tables,
        };
        Ok((plan, summary))
    }
}

/// In UTC. A whole day, so that asking twice gives the same script.
fn end_of_tomorrow() -> Time {
    const DAY_MICROS: i64 = 86_400_000_000;
    Time::from_unix_micros((Time::now().unix_micros() / DAY_MICROS + 2) * DAY_MICROS)
}

/// The rows that nothing has written since, and a note on each of the others.
fn without_changed<'a>(net: &'a NetEffect, later: &LaterChanges) -> (Vec<&'a Row>, Vec<String>) {
    let table_of = |row: &Row| &net.tables[row.table].table;
    let unit_of = |row: &Row| row.unit.unwrap_or(row.seq());
    let writer_of = |row: &Row| Some((unit_of(row), later.writer_of(table_of(row), row)?));
    let writers: HashMap<_, _> = net.rows.iter().filter_map(writer_of).collect();
    let (mut unchanged, mut notes) = (Vec::new(), Vec::new());
    for row in &net.rows {
        match writers.get(&unit_of(row)) {
            Some(lsn) => {
                notes.push(format!("{} was written at {lsn}", full_name(table_of(row), row)))
            }
            None => unchanged.push(row),
        }
    }
    (unchanged, notes)
}

impl<'a> PlannedTable<'a> {
    fn new(effect: &'a TableEffect) -> Self {
        let layout = &effect.table.layout;
        let columns = layout.columns.iter().zip(&effect.changed);
        let columns = columns.map(|(column, &changed)| PlannedColumn {
            name: &column.name,
            type_name: &column.type_name,
            changed,
            set: false,
            compare: Comparison::Text,
        });
        Self {
            schema: &layout.schema,
            name: &layout.name,
            label: printable(&effect.table.name).into_owned(),
            did: &effect.did,
            relies_on_key: false,
            columns: columns.collect(),
            rows: Vec::new(),
        }
    }

    fn add(&mut self, table: &Table, row: &'a Row, options: Options) -> Result<(), Refusal> {
        let net = Reversal { seq: row.seq(), now: row.after(), before: row.before() };
        if let Some((at, why)) = net.first_not_kept() {
            let column = table.layout.columns[at].name.clone();
            return Err(Refusal::ValueNotKept { row: full_name(table, row), column, why });
        }
        let now = net.now.map_or(&[][..], |image| image);
        let keyed: Vec<_> = (0..now.len()).filter(|&at| now[at].is_keyed()).collect();
        let has_key = !table.layout.key.is_empty();
        if keyed.iter().any(|at| !has_key || table.key_positions().contains(at)) {
            return Err(Refusal::KeyConcealed(table.name.clone()));
        } else if net.now.is_none() && !options.reinsert_keyless {
            if !has_key {
                return Err(Refusal::KeylessInsert(table.name.clone()));
            }
            self.relies_on_key = true;
        }
        // No flag may let the undo destroy a value that it could not compare.
        let is_destroyed = |&at: &usize| net.before.is_none_or(|before| before[at] != now[at]);
        let by_xmin = if keyed.iter().any(is_destroyed) {
            Some(ByXmin::Always)
        } else {
            (!keyed.is_empty() && !options.allow_changed_back).then_some(ByXmin::UnlessWaived)
        };

        let mut steps: Vec<_> = row.steps.iter().map(Reversal::of).collect();
        if steps.len() < 2 || steps.iter().any(|step| step.first_not_kept().is_some()) {
            steps.clear();
        }
        for reversal in steps.iter().chain([&net]) {
            self.note_columns(*reversal);
        }
        self.rows.push(PlannedRow { row: name(table, row), net, unit: row.unit, by_xmin, steps });
        Ok(())
    }

    fn note_columns(&mut self, reversal: Reversal<'_>) {
        if reversal.now.is_some() {
            reversal.written().for_each(|(at, _)| self.columns[at].set = true);
        }
        for image in reversal.now.into_iter().chain(reversal.before) {
            for (column, cell) in self.columns.iter_mut().zip(image.iter()) {
                column.compare = column.compare.max(match cell {
                    Cell::Null | Cell::Text(_) => Comparison::Text,
                    Cell::Sensitive(_) | Cell::Oversized(_) => Comparison::Sha256,
                    Cell::Keyed(_) => Comparison::Presence,
                });
            }
        }
    }
}

fn full_name(table: &Table, row: &Row) -> String {
    format!("{} {}", printable(&table.name), name(table, row))
}

/// `id=42`, or with no key the number that `show` gives its change. It adds only ASCII, which any
/// database can take.
fn name(table: &Table, row: &Row) -> String {
    const MAX_VALUE_BYTES: usize = 200;
    let Some(image) = row.after().or(row.before()).filter(|_| !table.layout.key.is_empty()) else {
        return format!("(the row of change {})", row.seq());
    };
    let part = |at: usize| {
        let value = match &image[at] {
            Cell::Null => "NULL",
            Cell::Text(it) | Cell::Sensitive(it) | Cell::Oversized(it) | Cell::Keyed(it) => it,
        };
        let shown = &value[..value.floor_char_boundary(MAX_VALUE_BYTES)];
        let more = if shown.len() < value.len() { "..." } else { "" };
        format!("{}={shown}{more}", table.layout.columns[at].name)
    };
    let parts: Vec<_> = identifying_columns(table).into_iter().map(part).collect();
    printable(&parts.join(", ")).into_owned()
}
