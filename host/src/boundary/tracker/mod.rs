//! Follows the boundary over time: takes looks at the catalogs and the stream's messages, and gives
//! the items to store. `docs/soundness.md` has the argument for why its checkpoints are true.
//!
//! All its state is private, and changes only through the transitions in [`connection`], [`looks`],
//! [`stream`], [`config`], [`hazards`], [`ledger`] and [`log`]. The other modules here are parts of that state, or functions of it.
//!
//! It does *not* see what leaves no trace in either source; `docs/boundary.md` lists that.

mod columns;
mod config;
mod connection;
mod cursor;
mod described;
mod differences;
mod gaps;
mod hazards;
mod known;
mod ledger;
mod listing;
mod log;
mod looks;
mod passing;
mod released;
mod secrets;
mod snapshots;
mod stream;
mod table;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

pub use connection::Comparison;
pub use cursor::{Cursor, LedgerMark};
pub use known::{KnownCatalog, Shapes};
pub use snapshots::SnapshotPlan;
pub use stream::Inquiry;

use self::described::Described;
use self::gaps::Suspicion;
use self::known::Named;
use self::log::{Gathered, LogProgress};
use self::table::KnownTable;
use super::Scope;
use super::catalog::Look;
use super::defect::Defect;
use crate::evidence::boundary::Boundary;
use crate::evidence::name::ColumnName;
use crate::evidence::record::{Event, Gap, Record};
use crate::evidence::transaction::Transaction;
use crate::evidence::{Lsn, Position, Time};

/// What the tracker hands on, in the order to store it.
#[derive(Debug)]
pub enum Item {
    /// `action` is its 64-bit xid, if it is the evidence of an action.
    Transaction {
        tx: Arc<Transaction>,
        action: Option<u64>,
    },
    /// A change to the last catalog handed on, for [`KnownCatalog::reshape`]. After a migration
    /// each of thousands of partitions has one, too many to copy the catalog for.
    Reshaped(Shapes),
    Record(Record),
    /// Ledger rows by xid, each with the event to record unless its action is accounted for.
    Actions(Vec<(u64, Record)>),
    /// The ledger is never compared below this xid again.
    ForgetActionsBelow(u64),
    /// Where all the items before it lead. A store may commit here, and also between two
    /// transactions with nothing between them, by [`Cursor::pass_commit`].
    State {
        cursor: Box<Cursor>,
        catalog: Option<Box<KnownCatalog>>,
    },
}

/// The transaction that the stream is in the middle of.
struct InHand {
    commit_lsn: Lsn,
    committed_at: Time,
    xid: u32,
    /// Its tables' new shapes, which count once it commits.
    shapes: Shapes,
    log: Gathered,
}

/// Work that a change of state has left for a better moment.
#[derive(Default)]
struct Due {
    /// Between transactions.
    boundary: bool,
    checkpoint: bool,
    /// Before the next transaction.
    policies: bool,
    /// Before the store may commit.
    state: bool,
    catalog: bool,
}

pub struct BoundaryTracker {
    clock: fn() -> Time,
    scope: Scope,
    named: Named,
    /// What the config's file lists as sensitive, whether or not that config is in force.
    listed_on_file: Vec<ColumnName>,
    cursor: Cursor,
    known: KnownCatalog,
    /// Where the stream next passes something in `known`.
    next_change: Option<Position>,
    /// The last look on this connection, and how it falls short of the scope.
    latest: Option<(Look, Vec<Defect>)>,
    described: HashMap<u32, Described>,
    in_hand: Option<InHand>,
    log: LogProgress,
    /// Where a second primary is.
    rival: Option<String>,
    due: Due,
    items: Vec<Item>,
    last_handed: Option<Cursor>,
}

impl BoundaryTracker {
    pub fn new(scope: Scope, cursor: Cursor, mut known: KnownCatalog, clock: fn() -> Time) -> Self {
        released::upgrade(&mut known, &cursor, &scope);
        known.secrets.list(&scope.sensitive);
        known.secrets.mark(&known.tables);
        Self {
            clock,
            named: Named::of(&scope),
            scope,
            listed_on_file: Vec::new(),
            cursor,
            next_change: known.next_change(),
            known,
            latest: None,
            described: HashMap::new(),
            in_hand: None,
            log: LogProgress::default(),
            rival: None,
            due: Due { catalog: true, ..Due::default() },
            items: Vec::new(),
            last_handed: None,
        }
    }

    pub fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    pub fn position(&self) -> Position {
        self.cursor.position.unwrap_or_default()
    }

    /// As last recorded.
    pub fn boundary(&self) -> Option<&Boundary> {
        self.known.boundary.as_ref()
    }

    /// The oids of the tables whose rows may yet arrive. A look should find them even if they have
    /// left the publication, or nothing could be told of those rows.
    pub fn followed_tables(&self) -> Vec<u32> {
        let was_sent =
            |table: &KnownTable| table.states().any(|it| it.watched || it.member.is_some());
        self.known.tables.iter().filter(|(_, table)| was_sent(table)).map(|(oid, _)| *oid).collect()
    }

    /// Whether there is more to hand on than a position.
    pub fn has_items(&self) -> bool {
        !self.items.is_empty()
    }

    /// Whether there is more to hand on than how far things have come.
    pub fn has_records(&self) -> bool {
        self.items
            .iter()
            .any(|item| !matches!(item, Item::ForgetActionsBelow(_) | Item::State { .. }))
    }

    /// Whatever has gathered. It ends with the state, if it is not empty.
    pub fn take_items(&mut self) -> Vec<Item> {
        if self.due.state || self.due.catalog || self.last_handed.as_ref() != Some(&self.cursor) {
            self.hand_on_state();
        }
        std::mem::take(&mut self.items)
    }

    fn hand_on_state(&mut self) {
        let catalog = self.due.catalog.then(|| Box::new(self.known.clone()));
        self.items.push(Item::State { cursor: Box::new(self.cursor.clone()), catalog });
        self.last_handed = Some(self.cursor.clone());
        self.due.state = false;
        self.due.catalog = false;
    }

    fn record(&mut self, record: Record) {
        self.items.push(Item::Record(record));
        self.due.state = true;
    }

    fn record_gaps(&mut self, gaps: impl IntoIterator<Item = Gap>) {
        for gap in gaps {
            self.record(Record::Gap(Box::new(gap)));
        }
    }

    fn record_event(&mut self, code: &str, detail: String) {
        self.record(Record::Event(Box::new(Event::new((self.clock)(), code, detail))));
    }

    fn catalog_changed(&mut self) {
        self.next_change = self.known.next_change();
        self.due.catalog = true;
        self.due.boundary = true;
        self.due.policies = true;
    }

    fn every_table(&self) -> Vec<String> {
        self.scope.watched_and_ledger().map(|table| table.to_string()).collect()
    }

    fn about_everything(&self, code: &'static str, detail: String) -> Suspicion {
        Suspicion { code, tables: self.every_table(), detail }
    }

    fn open_gap(&mut self, suspicion: Suspicion, from: Lsn) {
        let opened = self.cursor.gaps.suspect(suspicion, from, (self.clock)());
        self.record_gaps(opened);
    }

    fn span_gap(&mut self, code: &'static str, detail: String, from: Lsn, to: Lsn) {
        let suspicion = self.about_everything(code, detail);
        let records = self.cursor.gaps.span(suspicion, None, (from, to), (self.clock)());
        self.record_gaps(records);
    }

    fn close_gaps(&mut self, to: Lsn) {
        let closed = self.cursor.gaps.close_all(to, (self.clock)());
        self.record_gaps(closed);
    }
}
