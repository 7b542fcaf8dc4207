//! The transitions that start and end a stream: baselines, reconnections, new histories and halts.

use std::sync::Arc;

use super::{BoundaryTracker, Cursor, KnownCatalog, LedgerMark, differences};
use crate::boundary::catalog::Look;
use crate::boundary::defect::{self, Defect, Flaw};
use crate::boundary::history::{CommitId, Kinship, System};
use crate::boundary::{gap_code as code, halts};
use crate::evidence::record::{Event, Halt, Record};
use crate::evidence::{Lsn, Position};
use crate::text;

/// How the commits that the slot still holds compare with the store.
#[derive(Debug, Default)]
pub struct Comparison {
    /// Where they last agreed, if they differ.
    pub parted_at: Option<Position>,
    /// The stored commits, from no later than there or the timelines' fork.
    pub stored: Vec<CommitId>,
}

impl BoundaryTracker {
    /// Halts if the boundary is not fit for a host to start on.
    pub fn check_start(&mut self, look: &Look) -> Result<(), Halt> {
        let resuming = self.cursor.position.is_some();
        let mut defects = defect::find(&look.catalog, &self.scope);
        // The DDL log may say that a table was dropped. If it does not, a gap stays open.
        let was_watched = |defect: &Defect| {
            let listed = self
                .boundary()
                .is_some_and(|it| defect.tables.iter().all(|name| it.tables.contains_key(name)));
            self.scope.ddl_log && self.known.log.is_some() && defect.flaw == Flaw::NoTable && listed
        };
        defects.retain(|defect| !resuming || defect.blocks_restart() && !was_watched(defect));
        let Some(first) = defects.first() else { return self.check_ledger_function(&look.catalog) };
        if resuming {
            self.distrust_past(self.position());
            let suspicions = self.absorb(look);
            self.open_gaps(suspicions);
        }
        Err(match first.flaw {
            Flaw::NoPublication => halts::publication_missing(first.to_string()),
            _ => halts::publication_invalid(text::first_few(&defects, "; "), &first.fix()),
        })
    }

    /// Takes the first look. Store it before the slot is made, so that nothing can happen between
    /// the two unseen.
    pub fn begin_baseline(&mut self, system: &System, look: &Look) {
        self.cursor.origin = Some(system.origin.clone());
        self.cursor.history = self.cursor.history.max(1);
        self.forget_connection();
        self.known.unplace_past(Position::default());
        // Whatever differs from an earlier look lies inside the gap of `rebaseline`.
        self.forget_log();
        self.absorb(look);
        self.catch_up();
    }

    /// Starts the evidence at a new slot's position.
    pub fn finish_baseline(&mut self, start: Position) {
        self.jump_to(start);
        self.cursor.clean_through = start.last_behind();
        self.close_gaps(start.first_ahead());
    }

    /// A slot that was there first holds changes from before any look.
    pub fn adopt_slot(&mut self, slot: &str, start: Position) {
        self.finish_baseline(start);
        let detail = format!(
            "the slot {slot} is older than this store, so what it holds was never checked against the catalogs"
        );
        self.open_gap(self.about_everything(code::SLOT_ADOPTED, detail), start.last_behind());
    }

    /// Takes up a new connection, to a server that [`Cursor::check_system`] allows. The position
    /// moves back if the server lacks some of what was read.
    pub fn resume(
        &mut self,
        system: &System,
        look: &Look,
        comparison: &Comparison,
    ) -> Result<(), Halt> {
        self.check_ledger_function(&look.catalog)?;
        let position = self.position();
        let resume_at = comparison.parted_at.unwrap_or(self.cursor.shared_with(system));
        let forked = self.record_timeline(system) || resume_at < position;
        let lost_sight = forked && self.cursor.gaps.reach_past(resume_at.first_ahead());
        if resume_at < position {
            self.end_history(resume_at, comparison);
            self.jump_to(resume_at);
            self.cursor.clean_through = resume_at.last_behind();
        }
        self.cursor.origin = Some(system.origin.clone());
        let mark = LedgerMark { snapshot: Some(look.snapshot.clone()), at: look.at };
        self.cursor.ledger_mark.get_or_insert(mark);

        self.distrust_past(resume_at);
        self.lift_unlisted(look);
        // The log's trails may run through commits that this server lacks.
        let mut suspicions =
            differences::suspicions(if forked { self.forget_log() } else { Vec::new() });
        suspicions.extend(self.absorb(look));
        self.catch_up();
        self.open_gaps(suspicions);
        if lost_sight {
            let detail =
                format!("a gap reached past {resume_at}, after which this server's WAL is another");
            let suspicion = self.about_everything(code::HISTORY_DIVERGED, detail);
            self.open_gap(suspicion, resume_at.last_behind());
        }
        Ok(())
    }

    /// Looks past the stream's position may have been of WAL that a crash or a failover undid.
    fn distrust_past(&mut self, position: Position) {
        self.forget_connection();
        self.known.unplace_past(position);
        self.catalog_changed();
        self.cursor.clean_through = self.cursor.clean_through.min(position.last_behind());
        self.cursor.checkpointed = self.cursor.checkpointed.min(position.last_behind());
    }

    fn forget_connection(&mut self) {
        self.latest = None;
        self.in_hand = None;
        self.described.clear();
        self.release_held_look();
    }

    /// Returns whether the timeline has changed.
    fn record_timeline(&mut self, system: &System) -> bool {
        let Kinship::ForksAt(fork) = self.cursor.kinship(system) else { return false };
        let from = self.cursor.origin.as_ref().map_or(0, |origin| origin.timeline);
        let detail = format!(
            "the server is on timeline {}, which parts at {fork} from timeline {from}; the store had read through {}",
            system.origin.timeline,
            self.position()
        );
        let mut event = Event::new((self.clock)(), Event::TIMELINE_CHANGED, detail);
        event.lsn = Some(fork.first_ahead());
        self.record(Record::Event(Box::new(event)));
        true
    }

    /// Settles every verdict of a history that the server holds only up to `parted`.
    fn end_history(&mut self, parted: Position, comparison: &Comparison) {
        let end = self.position().last_behind();
        let lost = comparison.stored.iter().filter(|commit| !parted.is_past(commit.lsn)).count();
        if lost > 0 {
            let detail = format!(
                "{} witnessed and then lost: the server's WAL is another from {parted} on",
                if lost == 1 { "1 commit was".into() } else { format!("{lost} commits were") }
            );
            self.span_gap(code::COMMITS_LOST, detail, parted.last_behind(), end);
        } else if comparison.parted_at.is_some() {
            let detail = format!(
                "the server has commits after {parted} that were not there when it was read; they are read now"
            );
            self.span_gap(code::HISTORY_DIVERGED, detail, parted.last_behind(), end);
        }
        // No look at the WAL that is gone will come to vouch for these.
        let vouched = self.cursor.clean_through;
        let unvouched = self.cursor.first_commit_unchecked.is_some_and(|it| parted.is_past(it))
            && self.cursor.last_commit > vouched
            && parted.last_behind() > vouched;
        if unvouched {
            let detail =
                "the server's WAL became another before a look had vouched for these".into();
            self.span_gap(code::HISTORY_DIVERGED, detail, vouched, parted.last_behind());
        }
        // If this is the server that the last history was of, its slot stands where it was left.
        let since = self.cursor.unbroken_since;
        if comparison.parted_at.is_some() && since < parted && parted <= self.cursor.left_at {
            let detail = format!("this may be the server that was left at {since}, and lack these");
            self.span_gap(
                code::HISTORY_DIVERGED,
                detail,
                since.last_behind(),
                parted.last_behind(),
            );
        }
        let left_at = self.position();
        self.start_history();
        self.cursor.left_at = left_at;
    }

    fn start_history(&mut self) {
        self.close_gaps(
            self.cursor.position.map_or(self.cursor.clean_through, Position::first_ahead),
        );
        self.record_checkpoint();
        let old = std::mem::take(&mut self.cursor);
        self.cursor = Cursor {
            history: old.history + 1,
            gaps: old.gaps.afresh(),
            ledger_mark: old.ledger_mark.map(|mark| LedgerMark { snapshot: None, ..mark }),
            ledger_in_doubt: true,
            ..Cursor::default()
        };
    }

    /// The slot stands ahead of the position.
    pub fn slot_advanced(&mut self, slot: &str, to: Position) {
        let from = self.position();
        let detail = format!(
            "the slot {slot} was moved from {from} to {to} by something else, or recreated"
        );
        self.span_gap(code::SLOT_ADVANCED, detail, from.last_behind(), to.first_ahead());
        self.jump_to(to);
    }

    /// Gives up the position. The slot stands at `confirmed` if it is there, and the gap closes
    /// where it starts, or the next one does.
    pub fn rebaseline(&mut self, system: &System, confirmed: Option<Position>, keeps_slot: bool) {
        let reason = match self.cursor.halt.take() {
            Some(halt) => format!("after the halt {}", halt.code),
            None => "on request".into(),
        };
        let detail = if keeps_slot {
            format!(
                "another server was taken up {reason}; changes before its slot's position were not seen"
            )
        } else {
            format!("the slot was dropped {reason}; changes until the next start were not seen")
        };
        let read_through = self.cursor.position.map_or(Lsn(u64::MAX), Position::last_behind);
        let suspicion = self.about_everything(code::REBASELINE, detail.clone());
        self.open_gap(suspicion, self.cursor.clean_through.min(read_through));
        self.record_timeline(system);

        let mut shared = self.cursor.shared_with(system);
        if shared > system.wal_end {
            shared = confirmed.unwrap_or(system.wal_end);
        }
        let is_related =
            matches!(self.cursor.kinship(system), Kinship::SameTimeline | Kinship::ForksAt(_));
        if is_related && shared < self.position() && !shared.is_past(self.cursor.last_commit) {
            let detail = format!(
                "commits were witnessed and then lost: the server lacks some or all from {shared} on"
            );
            self.span_gap(code::COMMITS_LOST, detail, shared.last_behind(), read_through);
        }
        if !is_related || shared < self.position() {
            self.start_history();
            if !is_related {
                self.forget_database();
            }
            self.record_history();
            self.open_gap(self.about_everything(code::REBASELINE, detail), Lsn(0));
        }
        self.cursor.origin = None;
        self.cursor.position = None;
    }

    /// Another database's oids mean something else.
    fn forget_database(&mut self) {
        let KnownCatalog { shapes, boundary, .. } = std::mem::take(&mut self.known);
        self.known = KnownCatalog { shapes, boundary, ..KnownCatalog::default() };
        self.known.secrets.list(&self.scope.sensitive);
    }

    /// Repeats the last boundary under the new history's number, for lack of a look.
    fn record_history(&mut self) {
        let Some(boundary) = &mut self.known.boundary else { return };
        boundary.history = self.cursor.history;
        boundary.at = (self.clock)();
        let record = Record::Boundary(Arc::new(boundary.clone()));
        self.record(record);
        self.due.catalog = true;
    }

    /// Records a halt, unless it is the one already standing.
    pub fn halt(&mut self, halt: &Halt) {
        let same = |standing: &Halt| standing.code == halt.code && standing.detail == halt.detail;
        if !self.cursor.halt.as_ref().is_some_and(same) {
            let halt = Halt { at: (self.clock)(), ..halt.clone() };
            self.record(Record::Halt(Box::new(halt.clone())));
            self.cursor.halt = Some(halt);
            self.cursor.ledger_in_doubt = true;
        }
    }

    /// The stream has run for a while, and the last halt has not come back.
    pub fn halt_is_over(&mut self) {
        self.cursor.halt = None;
    }

    /// The host stops. The transaction in hand will be read again.
    pub fn abandon_transaction(&mut self) {
        self.in_hand = None;
        self.catch_up();
        self.settle_log();
    }
}
