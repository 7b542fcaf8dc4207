//! The tracker's transitions that the log brings, or changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::lineage::Lineage;
use super::reading::{Reader, Started};
use super::state::LogState;
use crate::boundary::catalog::{Catalog, Look, Snapshot};
use crate::boundary::ddl_log::entry::Entry;
use crate::boundary::ddl_log::facts::Subject;
use crate::boundary::ddl_log::objects;
use crate::boundary::defect::Defect;
use crate::boundary::gap_code as code;
use crate::boundary::tracker::differences::{self, Happening};
use crate::boundary::tracker::gaps::Suspicion;
use crate::boundary::tracker::{BoundaryTracker, InHand};
use crate::evidence::record::Record;
use crate::evidence::transaction::Transaction;
use crate::evidence::{Lsn, Position, Time};

/// Past this, a transaction's entries are dropped, and it is left unexplained.
const MAX_ENTRY_BYTES: usize = 64 << 20;
/// A command that fails after a commit of its own never ends.
const MAX_UNENDED_COMMANDS: usize = 100;

/// What the transaction in hand has brought for the log. It counts once that commits.
#[derive(Default)]
pub struct Gathered {
    entries: Vec<Entry>,
    bytes: usize,
    failure: Option<String>,
    truncated: BTreeSet<u32>,
    /// Tables that it wrote and no look saw, by oid.
    pub strangers: Vec<(u32, Suspicion)>,
}

/// What is not stored, since a new connection starts again from a new look.
#[derive(Default)]
pub struct LogProgress {
    held: Option<HeldLook>,
    /// The last catalog that the trails were settled against, if they have not moved since.
    settled: Option<Arc<Catalog>>,
    /// The latest look has yet to be concluded, or held.
    is_look_due: bool,
    started: Started,
    /// The last transaction that left a table hidden.
    last_bend: Option<u64>,
    /// The described tables whose rows are not kept as the log says they should be, by oid.
    misread: BTreeMap<u32, Suspicion>,
    /// Those to judge again. `None` for all.
    unjudged: Option<Vec<u32>>,
    additions: Vec<String>,
}

/// A look that waits for the stream to bring the commits that it saw.
struct HeldLook {
    look: Look,
    defects: Vec<Defect>,
    end: Position,
}

impl LogProgress {
    pub fn judge_again(&mut self, oid: Option<u32>) {
        match (&mut self.unjudged, oid) {
            (Some(unjudged), Some(oid)) => unjudged.push(oid),
            _ => self.unjudged = None,
        }
    }

    /// Whether it may close gaps, which a look from before the last bend may not.
    pub fn is_bend_seen_by(&self, look: &Look) -> bool {
        self.last_bend.is_none_or(|xid| Snapshot::read(&look.snapshot).sees(xid))
    }
}

impl BoundaryTracker {
    /// Takes a row of the log, in the transaction in hand.
    pub fn log_entry(&mut self, json: &str) {
        let Some(InHand { log, .. }) = &mut self.in_hand else { return };
        log.bytes += json.len();
        if log.bytes > MAX_ENTRY_BYTES {
            log.failure.get_or_insert_with(|| "it logged more than the host reads".into());
            return;
        }
        match serde_json::from_str(json) {
            Ok(entry) => log.entries.push(entry),
            Err(_) => log.failure = Some("one of its entries does not read".into()),
        }
    }

    /// Anyone can emit the message that says so, so it can only ever raise a gap.
    pub fn log_failed(&mut self) {
        if let Some(InHand { log, .. }) = &mut self.in_hand {
            log.failure = Some("a trigger failed, or so a message in it says".into());
        }
    }

    pub fn note_truncated(&mut self, oids: &[u32]) {
        if let Some(InHand { log, .. }) = self.in_hand.as_mut().filter(|_| self.known.log.is_some())
        {
            log.truncated.extend(oids);
        }
    }

    /// Whether verdicts wait for the stream to reach a look.
    pub fn awaits_log(&self) -> bool {
        self.log.held.is_some()
    }

    /// The tables that `init` has published since this was last asked.
    pub fn take_additions(&mut self) -> Vec<String> {
        std::mem::take(&mut self.log.additions)
    }

    /// The log, if it accounts for this transaction.
    pub(in super::super) fn log_for(&self, xid: u32) -> Option<&LogState> {
        self.known.log.as_ref().filter(|log| !log.first_snapshot.sees(self.widen(xid)))
    }

    /// Keeps what a new look found for the stream to explain, as far as the log can. Returns the rest.
    pub(in super::super) fn defer(
        &mut self,
        look: &Look,
        mut found: Vec<Happening>,
    ) -> Vec<Happening> {
        let catalog = &look.catalog;
        let versions = catalog.ddl_log.as_ref().map(|installed| &installed.versions);
        let flaw = objects::flaw(catalog.ddl_log.as_ref(), &self.scope.publication);
        let publication =
            catalog.publication.as_ref().filter(|it| it.all_operations && !it.via_root);
        let usable = publication.zip(versions).filter(|_| self.scope.ddl_log && flaw.is_none());
        self.due.catalog |= usable.is_some();
        if let Some(log) = &mut self.known.log {
            let is_unchanged = versions == Some(&log.versions);
            if usable.is_some() && is_unchanged {
                let explainable = found.extract_if(.., |it| !it.subjects.is_empty());
                log.doubts.extend(explainable.map(|it| (it, look.wal_after)));
                return found;
            }
            if self.scope.ddl_log && publication.is_some() {
                let what = flaw.unwrap_or("its triggers or its table were altered".into());
                let what = format!("the DDL log may have missed some DDL: {what}");
                found.push(Happening::new(code::DDL_LOG_CHANGED, self.every_table(), what));
            }
            found.extend(self.forget_log());
        }
        self.known.log = usable.map(|(publication, versions)| {
            LogState::starting_at(look, versions.clone(), publication.version.0, &self.known.tables)
        });
        self.log.settled = Some(catalog.clone());
        found
    }

    /// Stops relying on the log until the next look. Returns what it had yet to explain.
    pub(in super::super) fn forget_log(&mut self) -> Vec<Happening> {
        self.log = LogProgress::default();
        self.due.catalog |= self.known.log.is_some();
        self.known.log.take().map_or_else(Vec::new, LogState::into_doubts)
    }

    /// For a new connection, whose first look takes the place of all that were held.
    pub(in super::super) fn release_held_look(&mut self) {
        self.log = LogProgress { last_bend: self.log.last_bend, ..LogProgress::default() };
        for found_by in self.known.log.iter_mut().flat_map(|log| log.doubts.values_mut()) {
            *found_by = Position::default();
        }
    }

    /// Concludes from the latest look, at once if there is nothing in it for the stream to explain.
    pub(in super::super) fn conclude_or_hold(&mut self) {
        self.log.is_look_due = true;
        if let Some((held, (later, _))) = self.log.held.as_mut().zip(self.latest.as_ref())
            && later.at >= held.look.at.plus(held.look.flush_delay)
        {
            // A tail with no commit in it can stay unflushed, and so unsent, for long.
            held.end = held.end.min(later.wal_before);
        }
        self.settle_log();
    }

    /// Call once the stream has moved, and every look's own gaps are open.
    pub(in super::super) fn settle_log(&mut self) {
        loop {
            let position = self.cursor.position.filter(|_| self.in_hand.is_none());
            if let Some(held) = self.log.held.take_if(|held| position >= Some(held.end)) {
                self.settle(&held);
            }
            if self.log.held.is_some() || !std::mem::take(&mut self.log.is_look_due) {
                return;
            }
            let Some((look, defects)) = self.latest.clone() else { return };
            let is_settled =
                self.log.settled.as_ref().is_some_and(|it| Arc::ptr_eq(it, &look.catalog));
            if is_settled || self.known.log.as_ref().is_none_or(|log| log.rests_on(&look.catalog)) {
                self.log.settled = Some(look.catalog.clone());
                self.conclude(&look, &defects);
            } else {
                self.log.held = Some(HeldLook { end: look.wal_after, look, defects });
            }
        }
    }

    fn settle(&mut self, HeldLook { look, defects, .. }: &HeldLook) {
        let Some(log) = &mut self.known.log else { return };
        let unexplained = log.settle(look, &self.named);
        self.log.settled = Some(look.catalog.clone()).filter(|_| !log.is_in_motion());
        let now = Lineage::now(&log.trails, &self.named);
        if !self.known.dropped_tables.is_empty() {
            for table in look.catalog.tables.keys().filter_map(|oid| now.table(*oid)) {
                self.known.dropped_tables.remove(&table.name);
            }
        }
        self.due.catalog = true;
        self.log.judge_again(None);
        self.open_gaps(differences::suspicions(unexplained));
        self.conclude(look, defects);
    }

    /// Records what the transaction in hand did by the log. `tx` is its evidence, if it has any.
    pub(in super::super) fn commit_log(&mut self, in_hand: InHand, tx: Option<&Transaction>) {
        let InHand {
            commit_lsn,
            committed_at,
            xid,
            log: Gathered { entries, failure, truncated, strangers, .. },
            ..
        } = in_hand;
        if self.log_for(xid).is_none() {
            strangers.into_iter().for_each(|(_, stranger)| self.suspect_at(stranger, commit_lsn));
            return;
        }
        if !entries.is_empty() || !truncated.is_empty() {
            self.read_entries(entries, &truncated, (commit_lsn, committed_at), self.widen(xid));
        }
        if let Some(failure) = failure {
            let detail =
                format!("the DDL log may have missed some DDL in transaction {xid}: {failure}");
            self.suspect_at(self.about_everything(code::DDL_LOG_CHANGED, detail), commit_lsn);
        }
        for (oid, stranger) in strangers {
            if !self
                .known
                .log
                .as_ref()
                .is_some_and(|log| log.trails.contains_key(&Subject::Table(oid)))
            {
                self.suspect_at(stranger, commit_lsn);
            }
        }
        if let Some(tx) = tx {
            self.cover_misread(tx);
        }
    }

    /// The records take the time of the commit, so that a silence covers them however late they are read.
    fn read_entries(
        &mut self,
        entries: Vec<Entry>,
        truncated: &BTreeSet<u32>,
        (commit_lsn, at): (Lsn, Time),
        xid: u64,
    ) {
        let Some(log) = &mut self.known.log else { return };
        if self.log.started.len() > MAX_UNENDED_COMMANDS {
            self.log.started.clear();
        }
        let reader = Reader {
            log,
            started: &mut self.log.started,
            dropped_tables: &mut self.known.dropped_tables,
            tables: &self.known.tables,
            named: &self.named,
            maintenance_roles: &self.scope.maintenance_roles,
            xid,
        };
        let mut effects = reader.read(entries, truncated);
        let just_before = Position::before(commit_lsn).last_behind();
        if log.trails.values().any(|trail| trail.is_moved_by(xid)) {
            // No look has been held against these steps, however far ahead it was.
            self.cursor.clean_through = self.cursor.clean_through.min(just_before);
            self.log.settled = None;
            self.log.judge_again(None);
            self.due.catalog = true;
        }
        for event in effects.events(at, commit_lsn) {
            self.record(Record::Event(Box::new(event)));
        }
        for (suspicion, severity) in effects.take_gaps() {
            let gaps = self.cursor.gaps.span(suspicion, severity, (just_before, commit_lsn), at);
            self.record_gaps(gaps);
        }
        for hole in effects.holes {
            self.log.last_bend = Some(xid);
            let opened = self.cursor.gaps.suspect(hole, just_before, at);
            self.record_gaps(opened);
        }
        self.log.additions.extend(effects.additions);
    }

    /// Rows are kept as the looks describe their table, and those may have missed where it stood.
    fn cover_misread(&mut self, tx: &Transaction) {
        let all = || self.described.keys().copied().collect();
        for oid in self.log.unjudged.replace(Vec::new()).unwrap_or_else(all) {
            match self.misreading(oid) {
                Some(suspicion) => self.log.misread.insert(oid, suspicion),
                None => self.log.misread.remove(&oid),
            };
        }
        let is_written = |oid: &u32| {
            let name = self.described.get(oid).map(|described| &described.relation.name);
            name.is_some_and(|name| tx.tables.iter().any(|it| name.is(&it.table.name)))
        };
        let written = self.log.misread.iter().filter(|(oid, _)| is_written(oid));
        for suspicion in written.map(|(_, suspicion)| suspicion.clone()).collect::<Vec<_>>() {
            if !self.cursor.gaps.explain(&suspicion, tx.commit_lsn) {
                let span = (Position::before(tx.commit_lsn).last_behind(), tx.commit_lsn);
                let gaps = self.cursor.gaps.span(suspicion, None, span, tx.committed_at);
                self.record_gaps(gaps);
            }
        }
    }

    fn misreading(&self, oid: u32) -> Option<Suspicion> {
        let now = Lineage::now(&self.known.log.as_ref()?.trails, &self.named);
        let kept_as = self.known.tables.get(&oid).and_then(|table| self.named.watched_state(table));
        let is_kept_under = |ancestor: &u32| {
            kept_as.is_some_and(|state| state.lineage.iter().any(|(oid, _)| oid == ancestor))
        };
        let name = &now.table(oid)?.name;
        (!now.watched_ancestors(oid).iter().all(is_kept_under)).then(|| Suspicion {
            code: code::PARTITIONS_CHANGED,
            tables: now.names_for_gap(oid),
            detail: format!(
                "{name} was written as a partition or child, but no look saw it there in time"
            ),
        })
    }
}
