//! Which of a transaction's rows later ones wrote. The script cannot see a change that was changed back.
//!
//! A later transaction that has itself been undone does not count, so a series can be undone from
//! its end.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::action_id;
use super::image::{Cell, Side};
use super::net::{NetEffect, Row, cells_at, identifying_columns};
use crate::evidence::Lsn;
use crate::evidence::op::Op;
use crate::evidence::record::Gap;
use crate::evidence::table::Table;
use crate::evidence::transaction::Transaction;
use crate::text::first_few;

pub struct LaterChanges {
    history: u32,
    tables: HashMap<String, Followed>,
    /// Where a change to one of the rows could have gone unseen.
    blind_spots: BTreeSet<String>,
}

struct Followed {
    table: Arc<Table>,
    identity: Vec<usize>,
    rows: HashMap<Vec<Cell>, Writers>,
    truncated_by: Option<Lsn>,
}

#[derive(Default)]
struct Writers {
    /// Oldest first, without those that were undone.
    standing: Vec<Lsn>,
    last_seen: Option<Lsn>,
}

impl Writers {
    fn note(&mut self, tx: &Transaction, history: u32) {
        if self.last_seen.replace(tx.commit_lsn) == Some(tx.commit_lsn) {
            return;
        }
        let is_undone =
            |last: &mut Lsn| tx.action_field("action_id") == Some(&action_id(history, *last));
        if self.standing.pop_if(is_undone).is_none() {
            self.standing.push(tx.commit_lsn);
        }
    }
}

impl Followed {
    fn identities_of<'a>(&self, row: &'a Row) -> impl Iterator<Item = Vec<Cell>> + use<'a> {
        let identity = self.identity.clone();
        row.before().into_iter().chain(row.after()).map(move |image| cells_at(image, &identity))
    }

    /// Where a later layout has the identifying columns.
    fn positions_in(&self, later: &Table) -> Option<Vec<usize>> {
        let columns = &self.table.layout.columns;
        self.identity.iter().map(|&at| later.layout.position(&columns[at].name)).collect()
    }
}

impl LaterChanges {
    pub fn to(net: &NetEffect, history: u32) -> Self {
        let mut tables = HashMap::new();
        for row in &net.rows {
            let table = &net.tables[row.table].table;
            let followed = tables.entry(table.name.clone()).or_insert_with(|| Followed {
                table: table.clone(),
                identity: identifying_columns(table),
                rows: HashMap::new(),
                truncated_by: None,
            });
            for identity in followed.identities_of(row) {
                followed.rows.entry(identity).or_default();
            }
        }
        Self { history, tables, blind_spots: BTreeSet::new() }
    }

    /// The table to search the store by, if one covers all the rows.
    pub fn only_table(&self) -> Option<String> {
        let mut names = self.tables.keys();
        names.next().filter(|_| names.next().is_none()).cloned()
    }

    /// How many of a transaction's changes are to the tables that are followed.
    pub fn changes_in(&self, tx: &Transaction) -> u64 {
        let followed = tx.tables.iter().filter(|it| self.tables.contains_key(&it.table.name));
        followed.map(|activity| activity.counts.total()).sum()
    }

    /// `part` is `tx` itself, or a part of its rest. Returns how many changes were to the tables
    /// that are followed.
    pub fn note_changes(&mut self, tx: &Transaction, part: &Transaction) -> u64 {
        let mut positions = Vec::new();
        for activity in &part.tables {
            let mut followed = self.tables.get_mut(&activity.table.name);
            if let Some(followed) = followed.as_mut().filter(|_| activity.counts.truncate > 0) {
                followed.truncated_by = Some(tx.commit_lsn);
            }
            positions.push(followed.and_then(|it| it.positions_in(&activity.table)));
        }
        let mut seen = 0;
        for change in part.changes() {
            let Some(followed) = self.tables.get_mut(&change.table.name) else { continue };
            let Some(positions) = &positions[change.activity] else { continue };
            seen += 1;
            let packed = change.packed;
            let is_idle = packed.op() == Op::Update
                && packed.old_image().is_some()
                && packed.changed().next().is_none();
            for side in [Side::Old, Side::New] {
                if is_idle || side.of(packed).is_none() {
                    continue;
                }
                let identity: Result<Vec<_>, _> =
                    positions.iter().map(|&at| Cell::of(packed, side, at)).collect();
                if let Some(writers) = identity.ok().and_then(|it| followed.rows.get_mut(&it)) {
                    writers.note(tx, self.history);
                }
            }
        }
        seen
    }

    pub fn note_unread(&mut self, tx: &Transaction) {
        self.blind_spots.insert(format!("the transaction {}", tx.commit_lsn));
    }

    pub fn note_gap(&mut self, gap: &Gap) {
        let is_named = |it: &Followed| gap.tables.iter().any(|name| it.table.is_selected_by(name));
        if gap.tables.is_empty() || self.tables.values().any(is_named) {
            self.blind_spots.insert(format!("gap {} ({})", gap.id, gap.code));
        }
    }

    /// The last transaction to write the row, of those that still stand.
    pub fn writer_of(&self, table: &Table, row: &Row) -> Option<Lsn> {
        let followed = self.tables.get(&table.name)?;
        let last_of = |identity| followed.rows.get(&identity)?.standing.last().copied();
        followed.identities_of(row).filter_map(last_of).chain(followed.truncated_by).max()
    }

    pub fn warning(&self) -> Option<String> {
        (!self.blind_spots.is_empty()).then(|| {
            format!(
                "a later change to these rows could be hidden in {}; the script still compares \
                 their values",
                first_few(&self.blind_spots, ", ")
            )
        })
    }
}
