//! When gaps open and close.

use serde::{Deserialize, Serialize};

use crate::boundary::catalog::Look;
use crate::boundary::gap_code::SECOND_PRIMARY;
use crate::evidence::record::{Gap, Severity};
use crate::evidence::{Lsn, Time};

/// A reason to think that changes to some tables may have been hidden.
#[derive(Debug, Clone)]
pub struct Suspicion {
    pub code: &'static str,
    pub tables: Vec<String>,
    pub detail: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Tracked {
    gap: Gap,
    /// The first xid not yet given out when the boundary was seen whole again. A transaction
    /// below it may have written inside the hole and still be about to commit.
    horizon: Option<u64>,
}

/// The open gaps, and the closed ones that the ledger has not been compared past. Each change
/// returns the gaps to record.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gaps {
    tracked: Vec<Tracked>,
    opened: u64,
    /// The end of the last gap that is no longer tracked.
    #[serde(default)]
    forgotten_through: Lsn,
}

impl Gaps {
    /// From every gap, in its latest form.
    pub(super) fn of_recording(all: Vec<Gap>) -> Self {
        let opened = all.len() as u64;
        let open = all.into_iter().filter(|gap| gap.to_lsn.is_none());
        let tracked = open.map(|gap| Tracked { gap, horizon: None }).collect();
        Self { tracked, opened, ..Self::default() }
    }

    pub fn all(&self) -> impl Iterator<Item = &Gap> {
        self.tracked.iter().map(|tracked| &tracked.gap)
    }

    /// The last id given out.
    pub fn opened(&self) -> u64 {
        self.opened
    }

    pub fn open(&self) -> impl Iterator<Item = &Gap> {
        self.all().filter(|gap| gap.to_lsn.is_none())
    }

    fn open_mut(&mut self) -> impl Iterator<Item = &mut Tracked> {
        self.tracked.iter_mut().filter(|tracked| tracked.gap.to_lsn.is_none())
    }

    /// Whether any gap, however old, covers a commit after `lsn`.
    pub fn reach_past(&self, lsn: Lsn) -> bool {
        self.forgotten_through > lsn || self.all().any(|gap| gap.to_lsn.is_none_or(|to| to > lsn))
    }

    /// Whether a gap already says as much of this commit.
    pub fn explain(&self, suspicion: &Suspicion, commit_lsn: Lsn) -> bool {
        let mut alike = self.all().filter(|gap| gap.code == suspicion.code);
        alike.any(|gap| gap.covers(commit_lsn) && names_all(gap, &suspicion.tables))
    }

    /// Opens a gap after `from_lsn`, or prolongs an open one that already says as much.
    pub fn suspect(&mut self, suspicion: Suspicion, from_lsn: Lsn, now: Time) -> Option<Gap> {
        let says_as_much = |gap: &Gap| {
            gap.code == suspicion.code
                && gap.from_lsn <= from_lsn
                && names_all(gap, &suspicion.tables)
        };
        if let Some(tracked) = self.open_mut().find(|tracked| says_as_much(&tracked.gap)) {
            tracked.horizon = None;
            return None;
        }
        Some(self.add(suspicion, from_lsn, now))
    }

    /// A gap whose two ends are known at once.
    pub fn span(
        &mut self,
        suspicion: Suspicion,
        severity: Option<Severity>,
        (from, to): (Lsn, Lsn),
        now: Time,
    ) -> [Gap; 2] {
        self.add(suspicion, from, now);
        let gap = &mut self.tracked.last_mut().expect("a gap was just added").gap;
        gap.severity = severity;
        [gap.clone(), close(gap, to, now)]
    }

    fn add(&mut self, suspicion: Suspicion, from_lsn: Lsn, now: Time) -> Gap {
        let Suspicion { code, mut tables, detail } = suspicion;
        tables.sort();
        self.opened += 1;
        let (id, code) = (self.opened, code.into());
        let gap = Gap { id, at: now, code, tables, from_lsn, to_lsn: None, detail, severity: None };
        self.tracked.push(Tracked { gap: gap.clone(), horizon: None });
        gap
    }

    /// Ages the open gaps by one look. `holes` are what the catalogs still hide: each keeps a gap
    /// open, a new one after `from_lsn` if need be. No gap closes unless `may_close`.
    pub fn age(
        &mut self,
        look: &Look,
        may_close: bool,
        holes: Vec<Suspicion>,
        from: Lsn,
        now: Time,
    ) -> Vec<Gap> {
        let (mut changed, mut held) = (Vec::new(), Vec::new());
        for hole in holes {
            // No other gap stands in for a second primary, nor it for another.
            let is_alike =
                |gap: &&Gap| (gap.code == SECOND_PRIMARY) == (hole.code == SECOND_PRIMARY);
            let holding = self
                .open()
                .filter(is_alike)
                .find(|gap| names_all(gap, &hole.tables))
                .map(|gap| gap.id);
            if holding.is_none() {
                changed.push(self.add(hole, from, now));
            }
            held.push(holding.unwrap_or(self.opened));
        }
        for tracked in self.open_mut() {
            if held.contains(&tracked.gap.id) || !may_close {
                tracked.horizon = None;
            } else if look.is_settled() {
                // A crash can give out again the xids that never reached the WAL.
                let horizon = tracked.horizon.unwrap_or(u64::MAX).min(look.next_xid);
                tracked.horizon = Some(horizon);
                if look.oldest_running_xid >= horizon {
                    changed.push(close(&mut tracked.gap, look.wal_after.first_ahead(), now));
                }
            }
        }
        changed
    }

    /// Closes every open gap where the stream is cut.
    pub fn close_all(&mut self, to_lsn: Lsn, now: Time) -> Vec<Gap> {
        self.open_mut().map(|tracked| close(&mut tracked.gap, to_lsn, now)).collect()
    }

    pub fn forget_closed_through(&mut self, lsn: Lsn) {
        let ends = self.all().filter_map(|gap| gap.to_lsn).filter(|to| *to <= lsn);
        self.forgotten_through = ends.fold(self.forgotten_through, Lsn::max);
        self.tracked.retain(|tracked| tracked.gap.to_lsn.is_none_or(|to| to > lsn));
    }

    /// For a new history, whose LSNs mean something else. Only the ids go on.
    pub fn afresh(&self) -> Self {
        Self { opened: self.opened, ..Self::default() }
    }
}

fn names_all(gap: &Gap, tables: &[String]) -> bool {
    tables.iter().all(|table| gap.tables.binary_search(table).is_ok())
}

fn close(gap: &mut Gap, to_lsn: Lsn, now: Time) -> Gap {
    gap.at = now;
    gap.to_lsn = Some(to_lsn.max(gap.from_lsn));
    gap.clone()
}
