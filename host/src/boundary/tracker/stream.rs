//! The transitions that the stream brings.

use std::sync::Arc;

use super::columns::Doubts;
use super::described::Described;
use super::gaps::Suspicion;
use super::{BoundaryTracker, Gathered, InHand, Item, Shapes, known};
use crate::boundary::catalog::{ColumnVersions, Look};
use crate::boundary::gap_code as code;
use crate::evidence::assemble::{Relation, TablePolicy};
use crate::evidence::attribution::Attribution;
use crate::evidence::name::LEDGER;
use crate::evidence::record::{Event, Gap, Record};
use crate::evidence::transaction::Transaction;
use crate::evidence::{Lsn, Position, Time};

/// What to ask the server before a relation is described.
#[derive(Debug, PartialEq, Eq)]
pub enum Inquiry {
    Nothing,
    /// Whether its columns are as the last look saw them, in a snapshot that sees this xid.
    Columns {
        xid: u64,
    },
    Look,
}

/// How the relations already described are to be kept from now on.
pub struct Revision {
    pub policies: Vec<(u32, TablePolicy)>,
    pub markers_are_sensitive: bool,
}

impl BoundaryTracker {
    fn look(&self) -> Option<&Look> {
        self.latest.as_ref().map(|(look, _)| look)
    }

    /// The 64-bit form of an xid from the stream.
    pub fn widen(&self, xid: u32) -> u64 {
        let near = self.look().map_or(0, |look| look.next_xid);
        near.saturating_add_signed(xid.wrapping_sub(near as u32).cast_signed().into())
    }

    /// The server has sent all that is behind this position. Ignored inside a transaction.
    pub fn pass(&mut self, position: Position) {
        if self.in_hand.is_none() && position > self.position() {
            self.cursor.position = Some(position);
            self.cursor.halt = None;
            self.catch_up();
            self.settle_log();
        }
    }

    pub fn begin(&mut self, commit_lsn: Lsn, committed_at: Time, xid: u32) {
        if self.next_change.is_some_and(|next| next <= Position::before(commit_lsn)) {
            self.pass(Position::before(commit_lsn));
        }
        self.in_hand = Some(InHand {
            commit_lsn,
            committed_at,
            xid,
            shapes: Shapes::new(),
            log: Gathered::default(),
        });
    }

    /// `None` if nothing has changed. Ask before reading a transaction's rows, or a lone message.
    pub fn revise(&mut self) -> Option<Revision> {
        if !std::mem::take(&mut self.due.policies) {
            return None;
        }
        self.log.judge_again(None);
        let mut policies = Vec::new();
        for (oid, described) in &mut self.described {
            let (commit_lsn, xid) = described.came_in;
            let look = self.latest.as_ref().map(|(look, _)| look);
            let seen = look.is_some_and(|look| look.sees_ddl_before(commit_lsn, xid));
            described.refine(!seen, &self.known);
            described.follow_schema(&self.known);
            policies.push((*oid, described.policy(&self.known, &self.named)));
        }
        let markers_are_sensitive = self.sensitive_ledger_columns().contains(&"action_id".into());
        Some(Revision { policies, markers_are_sensitive })
    }

    /// Whether the last look has seen all the DDL behind the transaction in hand.
    pub fn has_looked_past(&self) -> bool {
        let seen = |(look, tx): (&Look, &InHand)| look.sees_ddl_before(tx.commit_lsn, tx.xid);
        self.look().zip(self.in_hand.as_ref()).is_some_and(seen)
    }

    /// A relation that reads as ever may still be made of other columns, so none is taken on trust.
    pub fn inquiry(&self, relation: &Relation) -> Inquiry {
        let table = self.known.tables.get(&relation.oid).filter(|table| table.is_at_rest());
        let same_name = table.and_then(|it| it.latest()).is_some_and(|it| it.name == relation.name);
        match &self.in_hand {
            _ if self.has_looked_past() => Inquiry::Nothing,
            Some(tx) if same_name && !self.is_reshaped(relation) => {
                Inquiry::Columns { xid: self.widen(tx.xid) }
            }
            _ => Inquiry::Look,
        }
    }

    /// Whether the answer to [`Inquiry::Columns`] spares a look.
    pub fn is_as_last_seen(&self, oid: u32, now: &ColumnVersions) -> bool {
        self.known.tables.get(&oid).and_then(|table| table.latest()).is_some_and(|last| {
            let versions = last.columns.iter().map(|column| (column.attnum, column.xmin));
            last.last_attnum == now.last_attnum && versions.eq(now.columns.iter().copied())
        })
    }

    /// Whether its columns' names or types differ from when its name was last in the stream.
    pub fn is_reshaped(&self, relation: &Relation) -> bool {
        let name = relation.name.to_string();
        self.in_hand.as_ref().is_some_and(|tx| tx.shapes.contains_key(&name))
            || self.known.shapes.get(&name).is_some_and(|last| *last != known::shape_of(relation))
    }

    /// Takes a relation of the transaction in hand, and says how to keep its rows. `answer` is to
    /// its inquiry, if that was about columns.
    pub fn describe(&mut self, relation: Relation, answer: Option<&ColumnVersions>) -> TablePolicy {
        let oid = relation.oid;
        let (commit_lsn, xid) =
            self.in_hand.as_ref().map_or((Lsn(u64::MAX), 0), |tx| (tx.commit_lsn, tx.xid));
        if self.is_reshaped(&relation)
            && let Some(tx) = &mut self.in_hand
        {
            tx.shapes.insert(relation.name.to_string(), known::shape_of(&relation));
        }
        let looked_past = self.has_looked_past();
        let publication_held = looked_past
            && self.look().is_some_and(Look::is_settled)
            && !self.cursor.gaps.all().any(|gap| gap.covers(commit_lsn))
            && !self.known.log.as_ref().is_some_and(|log| log.doubts_publication(Some(oid)));
        let doubts = Doubts {
            narrowed: !publication_held,
            unseen_ddl: !looked_past && !answer.is_some_and(|now| self.is_as_last_seen(oid, now)),
        };
        let described = Described::new(relation, (commit_lsn, xid), doubts, &self.known);
        for (column, attnums) in described.relation.columns.iter().zip(&described.candidates) {
            if self.known.secrets.learn(oid, &column.column.name, attnums, &self.known.tables) {
                self.due.catalog = true;
                self.due.policies = true;
            }
        }
        let has_log = self.log_for(xid).is_some();
        let mut stranger = described.as_stranger(&self.known);
        if let Some(tx) = self.in_hand.as_mut().filter(|_| has_log) {
            tx.log.strangers.extend(stranger.take().map(|stranger| (oid, stranger)));
            self.log.judge_again(Some(oid));
        }
        for suspicion in
            stranger.into_iter().chain(described.suspicions(&self.known, &self.named, has_log))
        {
            self.suspect_at(suspicion, commit_lsn);
        }
        let policy = described.policy(&self.known, &self.named);
        self.described.insert(oid, described);
        policy
    }

    /// Postgres 18 warns, and goes on, where the publication did not exist.
    pub fn publication_skipped(&mut self) {
        let at = self.in_hand.as_ref().map_or(self.position().first_ahead(), |tx| tx.commit_lsn);
        let detail = "the server skipped changes made while the publication did not exist".into();
        self.suspect_at(self.about_everything(code::PUBLICATION_GAP, detail), at);
    }

    pub(super) fn suspect_at(&mut self, suspicion: Suspicion, commit_lsn: Lsn) {
        if !self.cursor.gaps.explain(&suspicion, commit_lsn) {
            let just_before = Position::before(commit_lsn).last_behind();
            self.open_gap(suspicion, self.cursor.clean_through.min(just_before));
        }
    }

    /// Ends the transaction in hand. `tx` is `None` if it held no evidence.
    pub fn commit(&mut self, tx: Option<Transaction>, end: Position) {
        if let Some(mut in_hand) = self.in_hand.take() {
            let shapes = std::mem::take(&mut in_hand.shapes);
            if !shapes.is_empty() {
                self.known.reshape(shapes.clone());
                self.items.push(Item::Reshaped(shapes));
            }
            self.commit_log(in_hand, tx.as_ref());
        }
        if let Some(mut tx) = tx {
            let hid_ledger = |gap: &Gap| {
                bends_publication(gap)
                    && gap.covers(tx.commit_lsn)
                    && gap.tables.iter().any(|table| table == LEDGER)
            };
            if tx.class == Attribution::ForgedMarker
                && (self.cursor.gaps.all().any(hid_ledger)
                    || self.known.log.as_ref().is_some_and(|log| log.doubts_publication(None)))
            {
                tx.class = Attribution::PublicationGap;
            }
            self.cursor.pass_commit(tx.commit_lsn);
            let action = (tx.class != Attribution::Unattributed).then(|| self.widen(tx.xid));
            self.items.push(Item::Transaction { tx: Arc::new(tx), action });
        }
        self.cursor.position = self.cursor.position.max(Some(end));
        self.cursor.halt = None;
        self.catch_up();
        self.settle_log();
        if self.due.state || self.due.catalog {
            self.hand_on_state();
        }
    }

    /// Gives up on the transaction in hand, which the server cannot send. False if there is none.
    pub fn skip_unreadable(&mut self, cause: &str) -> bool {
        let Some(InHand { commit_lsn, xid, .. }) = self.in_hand.take() else { return false };
        let detail = format!(
            "the server cannot send transaction {xid}, so none of it was kept or checked: {cause}"
        );
        let just_before = Position::before(commit_lsn).last_behind();
        self.span_gap(code::TRANSACTION_UNREADABLE, detail, just_before, commit_lsn);
        self.jump_to(Position::after(commit_lsn));
        true
    }

    pub(super) fn jump_to(&mut self, position: Position) {
        self.cursor.position = Some(position);
        self.cursor.unbroken_since = position;
    }

    /// A marker that was emitted outside any transaction, in a message that ends at `end`.
    pub fn lone_marker(&mut self, end: Position, action_id: &str) {
        if end <= self.position() {
            return;
        }
        let detail = format!(
            "a marker naming action {action_id} was emitted outside any transaction, which begin_action never does"
        );
        let mut event = Event::new((self.clock)(), Event::FORGED_MARKER_NONTX, detail);
        event.lsn = Some(end.first_ahead());
        self.record(Record::Event(Box::new(event)));
        self.pass(end);
    }
}

fn bends_publication(gap: &Gap) -> bool {
    [code::PUBLICATION_GAP, code::PUBLICATION_CHANGED].contains(&&*gap.code)
}
