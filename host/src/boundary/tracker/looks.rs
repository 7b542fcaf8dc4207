//! The transitions that a look at the catalogs, or a changed config, brings.

use std::sync::Arc;

use super::gaps::Suspicion;
use super::known::{Named, Seen};
use super::{BoundaryTracker, Item, LedgerMark, differences, listing};
use crate::boundary::catalog::{Catalog, Look};
use crate::boundary::{Scope, defect, gap_code as code, halts, ledger};
use crate::evidence::attribution::Action;
use crate::evidence::conceal::Concealer;
use crate::evidence::name::{ColumnName, TableName};
use crate::evidence::record::{Checkpoint, Event, Halt, Record};
use crate::evidence::{Lsn, Position};
use crate::text;

impl BoundaryTracker {
    /// Compares a look with the last, opens and closes gaps, and vouches for what it can.
    pub fn observe(&mut self, look: &Look) -> Result<(), Halt> {
        self.check_ledger_function(&look.catalog)?;
        let suspicions = self.absorb(look);
        self.catch_up();
        self.open_gaps(suspicions);

        let defects = self.latest.iter().flat_map(|(_, defects)| defects);
        let hole = |defect: &defect::Defect| {
            let code = defect.gap_code()?;
            let tables =
                if defect.tables.is_empty() { self.every_table() } else { defect.tables.clone() };
            Some(Suspicion { code, tables, detail: defect.to_string() })
        };
        let holes = defects.filter_map(hole).collect();
        let since = self.cursor.clean_through;
        let changed = self.cursor.gaps.age(look, holes, since, (self.clock)());
        self.record_gaps(changed);
        if look.is_settled() && self.cursor.open_gaps().next().is_none() {
            self.cursor.clean_through = since.max(look.vouches_through());
        }
        self.due.checkpoint = true;
        self.catch_up();
        Ok(())
    }

    /// Halts if ledger rows can no longer be trusted to come from `begin_action`.
    pub(super) fn check_ledger_function(&self, catalog: &Catalog) -> Result<(), Halt> {
        if let Some(flaw) = ledger::function_flaw(catalog.begin_action.as_ref()) {
            return Err(halts::ledger_function_changed(flaw.into()));
        }
        let known = self.known.objects.as_ref().and_then(|it| it.begin_action_owner.as_ref());
        match catalog.begin_action.as_ref().map(|function| &function.owner) {
            Some(owner) if owner != ledger::OWNER && known.is_some_and(|known| known != owner) => {
                let detail = format!("deedglass.begin_action now belongs to {owner}");
                Err(halts::ledger_function_changed(detail))
            }
            _ => Ok(()),
        }
    }

    /// Makes a look the latest. Returns what it suspects, each with where its gap must start.
    pub(super) fn absorb(&mut self, look: &Look) -> Vec<(Suspicion, Lsn)> {
        let catalog = &look.catalog;
        self.due.policies |= self.described.values().any(|described| described.awaits_look());
        if let Some((last, _)) = &mut self.latest
            && Arc::ptr_eq(&last.catalog, catalog)
        {
            *last = look.clone();
            return Vec::new();
        }
        let seen = Seen::of(catalog, &self.scope);
        let suspicions = differences::between(&self.known, &seen, &self.named, &self.every_table());
        let published = self.known.latest_tables().filter(|(_, table)| table.member.is_some());
        let published: std::collections::HashSet<_> =
            published.map(|(_, table)| table.name.to_string()).collect();
        let start = |suspicion: &Suspicion| {
            let adds = suspicion.code == code::PUBLICATION_CHANGED
                && !suspicion.tables.iter().all(|table| published.contains(table));
            // A stream that lags takes a new table into its boundary before reaching the point
            // where the table was published.
            let stream_at = if adds { self.position().last_behind() } else { Lsn(u64::MAX) };
            self.cursor.clean_through.min(stream_at)
        };
        let starts: Vec<_> = suspicions.iter().map(start).collect();

        self.known.expect_shapes(catalog, &self.scope);
        if self.known.absorb(seen, look.wal_after) {
            self.catalog_changed();
        }
        self.latest = Some((look.clone(), defect::find(catalog, &self.scope)));
        suspicions.into_iter().zip(starts).collect()
    }

    pub(super) fn open_gaps(&mut self, suspicions: Vec<(Suspicion, Lsn)>) {
        for (suspicion, from) in suspicions {
            self.open_gap(suspicion, from);
        }
    }

    /// Does what had to wait for the stream to move, or to be between transactions.
    pub(super) fn catch_up(&mut self) {
        if self.in_hand.is_some() {
            return;
        }
        let position = self.position();
        if self.next_change.is_some_and(|next| next <= position) {
            self.known.pass(position);
            self.catalog_changed();
        }
        if std::mem::take(&mut self.due.boundary) {
            self.record_boundary();
        }
        if std::mem::take(&mut self.due.checkpoint) {
            self.record_checkpoint();
        }
    }

    fn record_boundary(&mut self) {
        let history = self.cursor.history.max(1);
        let mut boundary = listing::relist(&mut self.known, &self.scope, &self.named, history);
        self.due.catalog = true;
        self.due.policies = true;
        if self.boundary() == Some(&boundary) {
            return;
        }
        boundary.at = (self.clock)();
        self.record(Record::Boundary(Arc::new(boundary.clone())));
        let weakenings = self.boundary().map_or_else(Vec::new, |last| {
            listing::weakenings(last, &boundary, &self.known, &self.scope)
        });
        if !weakenings.is_empty() {
            self.record_event(Event::POLICY_WEAKENED, text::first_few(weakenings, "; "));
        }
        self.known.boundary = Some(boundary);
    }

    /// Records one if there are transactions that it would newly cover. It stops short of the
    /// position, where the next commit may start.
    pub(super) fn record_checkpoint(&mut self) {
        let complete_through = self.cursor.clean_through.min(self.position().last_behind());
        let cursor = &mut self.cursor;
        if cursor.first_commit_unchecked.is_none_or(|first| first > complete_through) {
            return;
        }
        cursor.checkpointed = complete_through;
        cursor.first_commit_unchecked = (cursor.last_commit > complete_through)
            .then(|| Position::after(complete_through).first_ahead());
        self.record(Record::Checkpoint(Checkpoint { at: (self.clock)(), complete_through }));
    }

    /// Conceals what the config's file lists from the next transaction on, even if that config is
    /// never put in force.
    pub fn list_sensitive(&mut self, names: Vec<ColumnName>) {
        self.known.secrets.list(&names);
        self.known.secrets.mark(&self.known.tables);
        self.listed_on_file = names;
        self.next_change = self.known.next_change();
        self.due.catalog = true;
        self.due.policies = true;
    }

    /// What is no longer listed stays concealed in all that committed before this look.
    pub(super) fn lift_unlisted(&mut self, look: &Look) {
        let listed = self.scope.sensitive.iter().chain(&self.listed_on_file).collect();
        self.known.secrets.lift_all_but(&listed, look.wal_after);
        self.catalog_changed();
    }

    pub fn unknown_sensitive_column(&self, catalog: &Catalog, scope: &Scope) -> Option<String> {
        defect::unknown_sensitive_column(catalog, scope, |name| self.known.secrets.has_found(name))
    }

    /// Puts a changed config's scope in force, or says why it must wait. The look must be of its
    /// tables, and begun after it was read.
    pub fn adopt(&mut self, scope: &Scope, look: &Look) -> Result<Result<(), String>, Halt> {
        let mut defects = defect::find(&look.catalog, scope);
        defects.retain(|it| it.tables.first().is_some_and(|table| !self.scope.watches(table)));
        if let Some(first) = defects.first() {
            return Ok(Err(format!("{}. {}", text::first_few(&defects, "; "), first.fix())));
        }
        if let Some(problem) = self.unknown_sensitive_column(&look.catalog, scope) {
            return Ok(Err(problem));
        }
        self.scope = scope.clone();
        self.named = Named::of(scope);
        self.known.secrets.list(&scope.sensitive);
        self.lift_unlisted(look);
        // The same catalogs read differently under another scope.
        self.latest = None;
        self.observe(look).map(Ok)
    }

    /// From where the ledger must be read and compared with the evidence, if there is doubt.
    pub fn ledger_to_compare(&self) -> Option<&LedgerMark> {
        let in_doubt = self.cursor.ledger_in_doubt || self.cursor.gaps.all().next().is_some();
        self.cursor.ledger_mark.as_ref().filter(|_| in_doubt)
    }

    /// Takes ledger rows, by xid, whose transactions the stream should have brought by now.
    pub fn expect_actions(&mut self, rows: Vec<(u64, Action)>, concealer: &Concealer) {
        let sensitive = self.sensitive_ledger_columns();
        let mut events = Vec::new();
        for (xid, mut action) in rows {
            for (_, value) in action.iter_mut().filter(|(column, _)| sensitive.contains(column)) {
                *value = value.as_ref().map(|text| concealer.digest(text.as_bytes()));
            }
            let id = action.get("action_id").cloned().flatten().unwrap_or_default();
            let detail =
                format!("action {id} is in the ledger, but none of its transaction was seen");
            let mut event = Event::new((self.clock)(), Event::MISSING, detail);
            event.action = Some(action);
            events.push((xid, Record::Event(Box::new(event))));
        }
        self.hand_on_state();
        self.items.push(Item::Actions(events));
        self.due.state = true;
    }

    pub(super) fn sensitive_ledger_columns(&self) -> Vec<String> {
        let ledger = TableName::ledger();
        let mut columns = Vec::new();
        for (oid, state) in self.known.latest_tables().filter(|(_, state)| state.name == ledger) {
            let secrets = self.known.secrets.of_table(oid, &self.known.tables[&oid]);
            let marked = secrets.attnums.iter().filter_map(|attnum| state.column(*attnum));
            columns.extend(marked.map(|column| column.name.clone()));
        }
        columns
    }

    /// Every action that this look saw has arrived, or has been passed to [`Self::expect_actions`].
    pub fn ledger_compared(&mut self, look: &Look) {
        let mark = LedgerMark { snapshot: Some(look.snapshot.clone()), at: look.at };
        if self.cursor.ledger_mark.as_ref().is_none_or(|last| last.snapshot != mark.snapshot) {
            self.cursor.ledger_mark = Some(mark);
            self.items.push(Item::ForgetActionsBelow(look.oldest_running_xid));
            self.due.state = true;
        }
        self.cursor.ledger_in_doubt = false;
        self.cursor.gaps.forget_closed_through(look.wal_after.first_ahead());
    }
}
