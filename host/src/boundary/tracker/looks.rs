//! The transitions that a look at the catalogs brings.

use std::sync::Arc;

use super::differences::Happening;
use super::gaps::Suspicion;
use super::known::Seen;
use super::{BoundaryTracker, differences, listing};
use crate::boundary::catalog::{Catalog, Look};
use crate::boundary::defect::{self, Defect};
use crate::boundary::{failover, gap_code as code, halts, ledger};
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
        self.conclude_or_hold();
        Ok(())
    }

    /// Opens and closes gaps by a look whose differences are all explained or recorded, and vouches.
    pub(super) fn conclude(&mut self, look: &Look, defects: &[Defect]) {
        let hole = |defect: &Defect| {
            let code = defect.gap_code().filter(|_| !self.is_known_dropped(defect))?;
            let tables =
                if defect.tables.is_empty() { self.every_table() } else { defect.tables.clone() };
            Some(Suspicion { code, tables, detail: defect.to_string() })
        };
        let holes = defects.iter().filter_map(hole).chain(self.second_primary()).collect();
        let may_close = self.log.is_bend_seen_by(look);
        let since = self.cursor.clean_through;
        let changed = self.cursor.gaps.age(look, may_close, holes, since, (self.clock)());
        self.record_gaps(changed);
        if look.is_settled() && self.cursor.open_gaps().next().is_none() {
            self.cursor.clean_through = since.max(look.vouches_through());
        }
        self.due.checkpoint = true;
        self.catch_up();
    }

    /// While there is one, a gap is open over everything.
    pub fn see_rival(&mut self, place: Option<String>) {
        self.rival = place;
        self.open_gaps(self.second_primary().into_iter().collect());
    }

    fn second_primary(&self) -> Option<Suspicion> {
        let detail = failover::second_primary(self.rival.as_ref()?) + "; shut the old one down";
        Some(self.about_everything(code::SECOND_PRIMARY, detail))
    }

    /// The log would show a table that took the name, however briefly.
    fn is_known_dropped(&self, defect: &Defect) -> bool {
        self.known.log.is_some()
            && self.known.dropped_tables.iter().any(|it| defect.is_absence_of(it))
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

    /// Makes a look the latest. Returns what it suspects, and the DDL log cannot explain.
    pub(super) fn absorb(&mut self, look: &Look) -> Vec<Suspicion> {
        let catalog = &look.catalog;
        self.due.policies |= self.described.values().any(|described| described.awaits_look());
        if let Some((last, _)) = &mut self.latest
            && Arc::ptr_eq(&last.catalog, catalog)
        {
            *last = look.clone();
            return Vec::new();
        }
        let seen = Seen::of(catalog, &self.scope);
        let mut found = differences::between(&self.known, &seen, &self.named, &self.every_table());
        found.extend(self.swapped_database(catalog));
        self.known.expect_shapes(catalog, &self.scope);
        if self.known.absorb(seen, look.wal_after) {
            self.catalog_changed();
        }
        self.latest = Some((look.clone(), defect::find(catalog, &self.scope)));
        differences::suspicions(self.defer(look, found))
    }

    /// Postgres renames no database that anyone is connected to, so this is asked only on connecting.
    fn swapped_database(&self, catalog: &Catalog) -> Option<Happening> {
        let known = self.known.objects.as_ref()?.database.filter(|_| self.latest.is_none())?;
        let detail =
            "the database was renamed and renamed back, or changed owner, grants or options";
        (known != catalog.database)
            .then(|| Happening::new(code::TABLE_REPLACED, self.every_table(), detail.into()))
    }

    /// A stream that lags is read under the latest look's boundary, which may now misdescribe even
    /// the commits that earlier looks vouched for. So these gaps take in all that is still unread.
    pub(super) fn open_gaps(&mut self, suspicions: Vec<Suspicion>) {
        let from = self.last_read_and_vouched();
        for suspicion in suspicions {
            self.open_gap(suspicion, from);
        }
    }

    fn last_read_and_vouched(&self) -> Lsn {
        self.cursor.clean_through.min(self.position().last_behind())
    }

    /// Vouches now for what has been read since a look that was ahead of the stream, which would
    /// otherwise wait for the next.
    pub fn checkpoint(&mut self) {
        self.due.checkpoint = true;
        self.catch_up();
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
        let complete_through = self.last_read_and_vouched();
        let cursor = &mut self.cursor;
        if cursor.first_commit_unchecked.is_none_or(|first| first > complete_through) {
            return;
        }
        cursor.checkpointed = complete_through;
        cursor.first_commit_unchecked = (cursor.last_commit > complete_through)
            .then(|| Position::after(complete_through).first_ahead());
        self.record(Record::Checkpoint(Checkpoint { at: (self.clock)(), complete_through }));
    }
}
