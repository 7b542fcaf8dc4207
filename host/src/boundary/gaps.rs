//! When gaps open and close.

use serde::{Deserialize, Serialize};

use super::catalog::Look;
use crate::evidence::record::{Gap, Record};
use crate::evidence::{Lsn, Time};

pub mod code {
    pub const PUBLICATION_CHANGED: &str = "publication_changed";
    pub const PUBLICATION_GAP: &str = "publication_gap";
    pub const TABLE_REWRITTEN: &str = "table_rewritten";
    pub const TABLE_REPLACED: &str = "table_replaced";
    pub const PARTITIONS_CHANGED: &str = "partitions_changed";
    pub const LEDGER_FUNCTION_CHANGED: &str = "ledger_function_changed";
    pub const SLOT_ADVANCED: &str = "slot_advanced";
    pub const SLOT_ADOPTED: &str = "slot_adopted";
    pub const REBASELINE: &str = "rebaseline";
}

/// A reason to think that changes to some tables may have been hidden.
#[derive(Debug)]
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

/// The open gaps, and the closed ones that the ledger has not been compared past.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gaps {
    tracked: Vec<Tracked>,
    opened: u64,
}

impl Gaps {
    pub fn all(&self) -> impl Iterator<Item = &Gap> {
        self.tracked.iter().map(|tracked| &tracked.gap)
    }

    pub fn open(&self) -> impl Iterator<Item = &Gap> {
        self.all().filter(|gap| gap.to_lsn.is_none())
    }

    fn open_mut(&mut self) -> impl Iterator<Item = &mut Tracked> {
        self.tracked.iter_mut().filter(|tracked| tracked.gap.to_lsn.is_none())
    }

    /// Opens a gap after `from_lsn`, or prolongs an open one that already says as much.
    pub fn suspect(&mut self, suspicion: Suspicion, from_lsn: Lsn, out: &mut Vec<Record>) {
        let Suspicion { code, mut tables, detail } = suspicion;
        tables.sort();
        let says_as_much =
            |gap: &Gap| gap.code == code && gap.from_lsn <= from_lsn && names_all(gap, &tables);
        if let Some(tracked) = self.open_mut().find(|tracked| says_as_much(&tracked.gap)) {
            tracked.horizon = None;
            return;
        }
        self.opened += 1;
        let gap = Gap {
            id: self.opened,
            at: Time::now(),
            code: code.into(),
            tables,
            from_lsn,
            to_lsn: None,
            detail,
        };
        out.push(Record::Gap(Box::new(gap.clone())));
        self.tracked.push(Tracked { gap, horizon: None });
    }

    /// Ages the open gaps by one look. `holes` are what the catalogs still hide: each keeps a gap
    /// open, a new one after `from_lsn` if need be.
    pub fn settle(
        &mut self,
        look: &Look,
        holes: Vec<Suspicion>,
        from_lsn: Lsn,
        out: &mut Vec<Record>,
    ) {
        let mut held = Vec::new();
        for hole in holes {
            let holding = self.open().find(|gap| names_all(gap, &hole.tables)).map(|gap| gap.id);
            held.push(holding.unwrap_or_else(|| {
                self.suspect(hole, from_lsn, out);
                self.opened
            }));
        }
        for tracked in self.open_mut() {
            if held.contains(&tracked.gap.id) {
                tracked.horizon = None;
            } else if look.settled {
                // A crash can give out again the xids that never reached the WAL.
                let horizon = tracked.horizon.unwrap_or(u64::MAX).min(look.next_xid);
                tracked.horizon = Some(horizon);
                if look.oldest_running_xid >= horizon {
                    close(&mut tracked.gap, look.wal_after, out);
                }
            }
        }
    }

    /// Closes, at a position that is known exactly, the open gaps that `which` picks.
    pub fn close_at(&mut self, to_lsn: Lsn, which: impl Fn(&Gap) -> bool, out: &mut Vec<Record>) {
        for tracked in self.open_mut().filter(|tracked| which(&tracked.gap)) {
            close(&mut tracked.gap, to_lsn, out);
        }
    }

    pub fn forget_closed_through(&mut self, lsn: Lsn) {
        self.tracked.retain(|tracked| tracked.gap.to_lsn.is_none_or(|to| to > lsn));
    }
}

fn names_all(gap: &Gap, tables: &[String]) -> bool {
    tables.iter().all(|table| gap.tables.contains(table))
}

fn close(gap: &mut Gap, to_lsn: Lsn, out: &mut Vec<Record>) {
    (gap.at, gap.to_lsn) = (Time::now(), Some(to_lsn.max(gap.from_lsn)));
    out.push(Record::Gap(Box::new(gap.clone())));
}
