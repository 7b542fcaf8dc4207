//! Notices when a stream that is alive gets nowhere, and says why.

use std::time::{Duration, Instant};

use crate::boundary::catalog::{Look, UnfinishedDdl};
use crate::evidence::Position;
use crate::witness::poller::LookResult;

/// Both causes come and go in normal work, for much less than this.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Hindrances {
    unsettled_since: Option<Instant>,
    /// Since when the sender has been waiting for a standby, with the stream at this position.
    held_since: Option<(Instant, Position)>,
}

impl Hindrances {
    pub fn see(&mut self, result: &LookResult, position: Position) {
        let LookResult { look, slot, began, .. } = result;
        self.unsettled_since = self.unsettled_since.or(Some(*began)).filter(|_| !look.is_settled());
        let is_held =
            slot.as_ref().is_some_and(|slot| slot.waits_for_standby) && position < look.wal_before;
        let unmoved = self.held_since.filter(|(_, at)| *at == position);
        self.held_since = unmoved.or(Some((*began, position))).filter(|_| is_held);
    }

    /// For how long unfinished DDL has kept every look from vouching.
    pub fn unsettled_for(&self) -> Duration {
        self.unsettled_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn is_stalled(&self) -> bool {
        self.held_since.is_some_and(|(since, _)| since.elapsed() > PATIENCE)
    }

    pub fn in_words(&self, look: &Look) -> Option<String> {
        if self.is_stalled() {
            return Some(
                "the server holds the stream back until a standby in synchronized_standby_slots \
                 catches up; start that standby, or take its slot out of the setting"
                    .into(),
            );
        }
        let ddl = look.unfinished.first().filter(|_| self.unsettled_for() > PATIENCE)?;
        Some(format!("verdicts stay pending, because {}", unfinished(ddl, look)))
    }
}

fn unfinished(ddl: &UnfinishedDdl, look: &Look) -> String {
    let what = match ddl.table.and_then(|oid| look.catalog.tables.get(&oid)) {
        Some(table) => format!("holds a DDL or ANALYZE lock on {}", table.name),
        None => "is altering the publication, begin_action, or a watched schema or type".into(),
    };
    match (&ddl.prepared, ddl.pid) {
        (Some(name), _) => format!(
            "the prepared transaction '{name}' {what}; end it with COMMIT PREPARED or ROLLBACK PREPARED"
        ),
        (None, Some(pid)) => format!("server process {pid} {what}; they settle when it ends"),
        (None, None) => {
            let xid = ddl.xids.first().copied().unwrap_or_default();
            format!("transaction {xid} {what}; they settle when it ends")
        }
    }
}
