//! Follows the boundary over time: takes looks and signs from the stream, and gives records.

use std::sync::Arc;

use super::catalog::{Catalog, Look};
use super::defect::{self, Defect, Flaw};
use super::fingerprint::{self, Fingerprint};
use super::gaps::{Suspicion, code};
use super::progress::{Knowledge, Origin, Progress, System};
use super::{Scope, differences, halts, ledger, treatment};
use crate::evidence::assemble::{Relation, Treatment};
use crate::evidence::attribution::Attribution;
use crate::evidence::boundary::Boundary;
use crate::evidence::name::{ColumnName, LEDGER};
use crate::evidence::record::{Checkpoint, Halt, Record};
use crate::evidence::transaction::Transaction;
use crate::evidence::{Lsn, Time};
use crate::text;

pub struct Watch {
    pub progress: Progress,
    knowledge: Knowledge,
    knowledge_changed: bool,
    scope: Scope,
    /// The catalogs that the fingerprint was last taken from under this scope, and their defects.
    seen: Option<(Arc<Catalog>, Vec<Defect>)>,
    boundary_is_stale: bool,
    treatment_changed: bool,
    /// Records made since the caller last took them.
    pub records: Vec<Record>,
}

impl Watch {
    pub fn new(scope: Scope, progress: Progress, knowledge: Knowledge) -> Self {
        let records = Vec::new();
        Self {
            progress,
            knowledge,
            knowledge_changed: false,
            scope,
            seen: None,
            boundary_is_stale: true,
            treatment_changed: false,
            records,
        }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// Follow with [`Self::observe`].
    pub fn set_scope(&mut self, scope: Scope) {
        (self.scope, self.seen) = (scope, None);
    }

    pub fn take_changed_knowledge(&mut self) -> Option<Knowledge> {
        std::mem::take(&mut self.knowledge_changed).then(|| self.knowledge.clone())
    }

    /// Whether [`Self::treatment`] may answer differently than when this was last asked.
    pub fn take_changed_treatment(&mut self) -> bool {
        std::mem::take(&mut self.treatment_changed)
    }

    pub fn boundary(&self) -> Option<&Boundary> {
        self.knowledge.boundary.as_ref()
    }

    pub fn unknown_sensitive_column(&self, catalog: &Catalog, scope: &Scope) -> Option<String> {
        let was_seen = |name: &ColumnName| {
            let mut tables =
                self.knowledge.fingerprint.iter().flat_map(|known| known.tables.values());
            tables.any(|table| {
                name.table.is(&table.name) && table.sensitive.values().any(|c| *c == name.column)
            })
        };
        defect::unknown_sensitive_column(catalog, scope, was_seen)
    }

    /// Halts if the boundary is not fit to start on.
    pub fn check_start(&self, catalog: &Catalog) -> Result<(), Halt> {
        let resuming = self.progress.position.is_some();
        let mut defects = defect::find(catalog, &self.scope);
        defects.retain(|defect| defect.blocks_restart() || !resuming);
        match defects.first() {
            None => Ok(()),
            Some(first) if first.flaw == Flaw::NoPublication => {
                Err(halts::publication_missing(first.to_string()))
            }
            Some(first) => {
                Err(halts::publication_invalid(text::first_few(&defects, "; "), &first.fix()))
            }
        }
    }

    /// Halts if ledger rows can no longer be trusted to come from `begin_action`.
    pub fn check_ledger_function(&self, catalog: &Catalog) -> Result<(), Halt> {
        if let Some(flaw) = ledger::function_flaw(catalog.begin_action.as_ref()) {
            return Err(halts::ledger_function_changed(flaw.into()));
        }
        let known =
            self.knowledge.fingerprint.as_ref().and_then(|known| known.begin_action_owner.as_ref());
        match catalog.begin_action.as_ref().map(|function| &function.owner) {
            Some(owner) if owner != ledger::OWNER && known.is_some_and(|known| known != owner) => {
                Err(halts::ledger_function_changed(format!(
                    "deedglass.begin_action now belongs to {owner}"
                )))
            }
            _ => Ok(()),
        }
    }

    /// Takes the first fingerprint. It is stored before the slot is made, so that nothing can
    /// happen between the two unseen.
    pub fn begin_baseline(&mut self, origin: Origin, look: &Look) {
        self.progress.origin = Some(origin);
        self.progress.history = self.progress.history.max(1);
        self.refresh_fingerprint(look);
    }

    /// Starts the evidence at a new slot's position.
    pub fn finish_baseline(&mut self, start: Lsn) {
        (self.progress.position, self.progress.clean_through) = (Some(start), start);
        self.progress.gaps.close_at(start, |_| true, &mut self.records);
    }

    /// A slot that was there first holds changes from before any look.
    pub fn adopt_slot(&mut self, slot: &str, start: Lsn) {
        self.finish_baseline(start);
        let detail = format!(
            "the slot {slot} is older than this store, so what it holds was never checked against the catalogs"
        );
        self.suspect_everything(code::SLOT_ADOPTED, detail, start.previous());
    }

    pub fn slot_advanced(&mut self, slot: &str, from: Lsn, to: Lsn) {
        let detail = format!(
            "the slot {slot} was moved from {from} to {to} by something else, or recreated"
        );
        self.suspect_everything(code::SLOT_ADVANCED, detail, from.previous());
        self.progress.gaps.close_at(to, |gap| gap.code == code::SLOT_ADVANCED, &mut self.records);
        self.progress.position = Some(to);
    }

    /// Gives up the slot's position. The gap closes where the next slot starts.
    pub fn rebaseline(&mut self, system: &System) {
        let same_history = self.progress.check_system(system).is_ok();
        let reason = self
            .progress
            .halt
            .take()
            .map_or("on request".into(), |halt| format!("after the halt {}", halt.code));
        let detail =
            format!("the slot was dropped {reason}; changes until the next start were not seen");
        let position = self.progress.position.map_or(self.progress.clean_through, Lsn::previous);
        self.suspect_everything(
            code::REBASELINE,
            detail.clone(),
            self.progress.clean_through.min(position),
        );
        if !same_history {
            self.start_history(detail);
        }
        (self.progress.origin, self.progress.position) = (None, None);
    }

    fn start_history(&mut self, detail: String) {
        let old = std::mem::take(&mut self.progress);
        let mut gaps = old.gaps;
        gaps.close_at(old.position.unwrap_or(old.clean_through), |_| true, &mut self.records);
        gaps.forget_closed_through(Lsn(u64::MAX));
        let ledger_mark =
            old.ledger_mark.map(|mark| super::progress::LedgerMark { snapshot: None, ..mark });
        self.progress =
            Progress { history: old.history + 1, gaps, ledger_mark, ..Progress::default() };
        (self.knowledge.fingerprint, self.knowledge_changed) = (None, true);
        if let Some(boundary) = &mut self.knowledge.boundary {
            (boundary.history, boundary.at) = (self.progress.history, Time::now());
            self.records.push(Record::Boundary(Arc::new(boundary.clone())));
        }
        self.suspect_everything(code::REBASELINE, detail, Lsn(0));
    }

    fn every_table(&self) -> Vec<String> {
        self.scope.watched_and_ledger().map(|table| table.to_string()).collect()
    }

    fn suspect_everything(&mut self, code: &'static str, detail: String, from: Lsn) {
        let suspicion = Suspicion { code, tables: self.every_table(), detail };
        self.progress.gaps.suspect(suspicion, from, &mut self.records);
    }

    /// Compares a look with the last, and opens and closes gaps.
    pub fn observe(&mut self, look: &Look) {
        self.observe_differences(look);
        let since = self.progress.clean_through;
        let hole = |defect: &Defect| {
            let tables =
                if defect.tables.is_empty() { self.every_table() } else { defect.tables.clone() };
            Some(Suspicion { code: defect.gap_code()?, tables, detail: defect.to_string() })
        };
        let holes = self.seen.iter().flat_map(|(_, defects)| defects).filter_map(hole).collect();
        self.progress.gaps.settle(look, holes, since, &mut self.records);
        if look.settled && self.progress.gaps.open().next().is_none() {
            self.progress.clean_through = since.max(look.vouches_through());
        }
    }

    /// Only opens gaps: for a host that is about to halt.
    pub fn observe_differences(&mut self, look: &Look) {
        let known = self.knowledge.fingerprint.iter().flat_map(|known| known.tables.values());
        let published: Vec<_> =
            known.filter(|table| table.member.is_some()).map(|table| table.name.clone()).collect();
        let stream_at = self.progress.position.unwrap_or_default().previous();
        for suspicion in self.refresh_fingerprint(look) {
            // A stream that lags may take a new table into its boundary before reaching the
            // point where the table was published.
            let adds = suspicion.code == code::PUBLICATION_CHANGED
                && !suspicion.tables.iter().all(|t| published.contains(t));
            let since =
                self.progress.clean_through.min(if adds { stream_at } else { Lsn(u64::MAX) });
            self.progress.gaps.suspect(suspicion, since, &mut self.records);
        }
    }

    fn refresh_fingerprint(&mut self, look: &Look) -> Vec<Suspicion> {
        let catalog = &look.catalog;
        if self.seen.as_ref().is_some_and(|(seen, _)| Arc::ptr_eq(seen, catalog)) {
            return Vec::new();
        }
        let old = self.knowledge.fingerprint.take();
        let new = Fingerprint::take(catalog, &self.scope, old.as_ref(), look.wal_after);
        let suspicions = old.as_ref().map(|old| differences::between(old, &new, &self.scope));
        let names: std::collections::HashSet<_> =
            new.tables.values().map(|table| &table.name).collect();
        self.knowledge.shapes.retain(|name, _| names.contains(name) || self.scope.watches(name));
        for table in catalog.tables.values().filter(|table| new.tables.contains_key(&table.oid)) {
            let columns =
                catalog.streamed_columns(table).map(|c| (&*c.name, c.type_oid, c.type_modifier));
            self.knowledge
                .shapes
                .entry(table.name.to_string())
                .or_insert_with(|| fingerprint::shape(columns));
        }
        self.knowledge_changed |= old.as_ref() != Some(&new);
        self.knowledge.fingerprint = Some(new);
        self.seen = Some((catalog.clone(), defect::find(catalog, &self.scope)));
        (self.boundary_is_stale, self.treatment_changed) = (true, true);
        suspicions.unwrap_or_default()
    }

    /// Records the boundary, if it is not as last recorded. Call between transactions.
    pub fn record_boundary(&mut self, catalog: &Catalog) {
        if !std::mem::take(&mut self.boundary_is_stale) {
            return;
        }
        let last = self.knowledge.boundary.as_ref();
        let watched = catalog
            .watched(&self.scope)
            .into_values()
            .map(|w| (w.table.name.to_string(), catalog.layout(w)));
        // A watched table that is gone for now keeps its columns, or plugins would refuse its name.
        let mut tables = last.map(|last| last.tables.clone()).unwrap_or_default();
        tables.retain(|name, _| self.scope.watches(name));
        tables.extend(watched.filter(|(name, _)| name != LEDGER));
        let mut boundary = Boundary {
            at: last.map(|last| last.at).unwrap_or_default(),
            history: self.progress.history.max(1),
            publication: self.scope.publication.clone(),
            watched_tables: Some(self.scope.watched.iter().map(ToString::to_string).collect()),
            writable_tables: self.scope.writable.iter().map(ToString::to_string).collect(),
            sensitive_columns: self.scope.sensitive.iter().map(ToString::to_string).collect(),
            tables,
        };
        if last != Some(&boundary) {
            boundary.at = Time::now();
            self.records.push(Record::Boundary(Arc::new(boundary.clone())));
            (self.knowledge.boundary, self.knowledge_changed) = (Some(boundary), true);
        }
    }

    /// Forgets tables that left the boundary before the stream's position.
    pub fn forget_former_tables(&mut self) {
        let (Some(known), Some(position)) =
            (&mut self.knowledge.fingerprint, self.progress.position)
        else {
            return;
        };
        let before = known.former.len();
        known.former.retain(|_, former| former.until > position);
        if known.former.len() != before {
            (self.knowledge_changed, self.treatment_changed) = (true, true);
        }
    }

    /// Records a checkpoint, if there are transactions that one would newly cover.
    pub fn checkpoint(&mut self) {
        let complete_through = self.progress.complete_through();
        let progress = &mut self.progress;
        if progress.first_commit_unchecked.is_some_and(|first| first <= complete_through) {
            progress.checkpointed = complete_through;
            progress.first_commit_unchecked =
                (progress.last_commit > complete_through).then_some(Lsn(complete_through.0 + 1));
            self.records.push(Record::Checkpoint(Checkpoint { at: Time::now(), complete_through }));
        }
    }

    pub fn treatment(&self, relation: &Relation) -> Treatment {
        let known = self.knowledge.fingerprint.as_ref().and_then(|known| known.table(relation.oid));
        treatment::decide(relation, known, &self.scope)
    }

    /// Whether its treatment could be wrong unless the catalogs are as fresh as the stream.
    pub fn needs_look(&self, relation: &Relation) -> bool {
        let known = self.knowledge.fingerprint.as_ref().and_then(|known| known.table(relation.oid));
        known.is_none_or(|known| {
            !known.watched || !known.sensitive.is_empty() || !relation.name.is(&known.name)
        }) || self.shape(relation).1
    }

    /// The relation's shape, and whether it differs from the last one seen under its name.
    pub fn shape(&self, relation: &Relation) -> (u64, bool) {
        let columns =
            relation.columns.iter().map(|c| (&*c.column.name, c.type_oid, c.type_modifier));
        let shape = fingerprint::shape(columns);
        (
            shape,
            self.knowledge
                .shapes
                .get(&relation.name.to_string())
                .is_some_and(|last| *last != shape),
        )
    }

    pub fn note_shape(&mut self, table: String, shape: u64) {
        self.knowledge.shapes.insert(table, shape);
        self.knowledge_changed = true;
    }

    /// Opens a gap if the relation's changes would escape the policies of a watched table.
    pub fn check_relation(&mut self, relation: &Relation, commit_lsn: Lsn) {
        let known = self.knowledge.fingerprint.as_ref();
        if let Some(suspicion) = known.and_then(|known| differences::in_stream(relation, known)) {
            self.suspect_from_stream(suspicion, commit_lsn);
        }
    }

    /// Postgres 18 warns, and goes on, where the publication did not exist.
    pub fn publication_skipped(&mut self, at: Lsn) {
        let detail = "the server skipped changes made while the publication did not exist".into();
        self.suspect_from_stream(
            Suspicion { code: code::PUBLICATION_GAP, tables: self.every_table(), detail },
            at,
        );
    }

    fn suspect_from_stream(&mut self, suspicion: Suspicion, at: Lsn) {
        let names_all =
            |tables: &[String]| suspicion.tables.iter().all(|table| tables.contains(table));
        if !self
            .progress
            .gaps
            .all()
            .any(|gap| gap.code == suspicion.code && gap.covers(at) && names_all(&gap.tables))
        {
            let from = self.progress.clean_through.min(at.previous());
            self.progress.gaps.suspect(suspicion, from, &mut self.records);
        }
    }

    /// Takes a transaction into the evidence, telling a hidden ledger row from a forged marker.
    pub fn admit(&mut self, mut tx: Transaction) {
        let hid_ledger = |gap: &crate::evidence::record::Gap| {
            [code::PUBLICATION_GAP, code::PUBLICATION_CHANGED].contains(&&*gap.code)
                && gap.covers(tx.commit_lsn)
                && gap.tables.iter().any(|table| table == LEDGER)
        };
        if tx.class == Attribution::ForgedMarker && self.progress.gaps.all().any(hid_ledger) {
            tx.class = Attribution::PublicationGap;
        }
        self.progress.note_commit(tx.commit_lsn);
        self.records.push(Record::Transaction(Arc::new(tx)));
    }

    /// Records a halt, unless it is the one already standing.
    pub fn halt(&mut self, halt: &Halt) {
        let same = |standing: &Halt| standing.code == halt.code && standing.detail == halt.detail;
        if !self.progress.halt.as_ref().is_some_and(same) {
            self.records.push(Record::Halt(Box::new(halt.clone())));
            (self.progress.halt, self.progress.ledger_in_doubt) = (Some(halt.clone()), true);
        }
    }
}
