//! `record`: the same session as `run`, on a temporary slot, with a file in place of the store.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::writing;
use crate::boundary::tracker::{BoundaryTracker, Cursor, Item, KnownCatalog};
use crate::config::Config;
use crate::evidence::record::Record;
use crate::evidence::{Position, Time};
use crate::mirror::Mirror;
use crate::pipeline::recording::Writer;
use crate::source::replication::SlotLife;
use crate::witness::batch::{Batch, QUEUE_LENGTH, Step};
use crate::witness::prompts::Prompts;
use crate::witness::runtime::panicked;
use crate::witness::session::{Assignment, Session, SessionLinks};
use crate::witness::stats::SharedStats;

#[derive(Default)]
pub struct Recorded {
    pub transactions: u64,
    pub changes: u64,
}

/// Records until `stop` or `count` transactions.
pub async fn record(
    config: Config,
    path: &Path,
    count: Option<u64>,
    prompts: Prompts,
    stats: SharedStats,
    stop: CancellationToken,
) -> Result<Recorded> {
    let (stored_sender, stored) = watch::channel(Position::default());
    let (batches, queue) = flume::bounded(QUEUE_LENGTH);
    let (file, writer_ended) = (path.to_owned(), stop.clone().drop_guard());
    let (writer_prompts, writer_stats) = (prompts.clone(), stats.clone());
    let writer = std::thread::spawn(move || {
        let _stops_the_session = writer_ended;
        write(&queue, &file, &stored_sender, &writer_prompts, &writer_stats)
            .with_context(|| format!("cannot record to {}", file.display()))
    });
    let slot = format!("pgwitness_record_{:016x}", writing::new_id()?);
    let assignment =
        Assignment { slot, slot_life: SlotLife::Temporary, until: None, transactions_left: count };
    let (cursor, known) = (Cursor::default(), KnownCatalog::default());
    let tracker = BoundaryTracker::new(config.scope.clone(), cursor, known, Time::now);
    let (_fixed, configs) = watch::channel(Arc::new(config));
    let links = SessionLinks { batches, stored, store: None, configs, prompts, stats, stop };
    let read = Session::new(links, assignment, tracker).run().await;
    let written = writer.join().map_err(|_| panicked())??;
    read.map(|()| written)
}

fn write(
    queue: &flume::Receiver<Batch>,
    path: &Path,
    stored: &watch::Sender<Position>,
    prompts: &Prompts,
    stats: &SharedStats,
) -> Result<Recorded> {
    let has_baseline =
        |step: &Step| matches!(step, Step::Item(Item::State { cursor, .. }) if cursor.has_origin());
    // Not sooner, so that a failure to start leaves an older recording as it is.
    let Some(first) = queue.iter().find(|batch| batch.iter().any(has_baseline)) else {
        return Ok(Recorded::default());
    };
    let (mut file, mut accounted, mut recorded) =
        (Writer::create(path)?, BTreeSet::new(), Recorded::default());
    let mut mirror = Mirror::without_rows();
    let mut keep = |file: &mut Writer, record: &Record| {
        if mirror.is_moved_by(record) {
            mirror.take(record)?;
            stats.lock().mirrors = mirror.standings();
        }
        anyhow::Ok(file.write(record)?)
    };
    for step in [first].into_iter().chain(queue).flatten() {
        match step {
            Step::Item(Item::Transaction { tx, action }) => {
                accounted.extend(action);
                recorded.transactions += 1;
                recorded.changes += tx.total;
                keep(&mut file, &Record::Transaction(tx))?;
            }
            Step::Item(Item::Reshaped(_)) => {}
            Step::Item(Item::Record(record)) => keep(&mut file, &record)?,
            Step::Item(Item::Actions(mut actions)) => {
                actions.retain(|(xid, _)| !accounted.contains(xid));
                accounted.extend(actions.iter().map(|(xid, _)| *xid));
                actions.iter().try_for_each(|(_, missing)| file.write(missing))?;
            }
            Step::Item(Item::ForgetActionsBelow(xid)) => accounted = accounted.split_off(&xid),
            Step::Item(Item::State { cursor, .. }) => {
                file.flush()?;
                let position = cursor.position().unwrap_or_default();
                stored.send_replace(position);
                stats.lock().position = position;
            }
            Step::Accounted(before) => prompts.announce(Some(before)),
            Step::Confirm(waiting) => drop(waiting.send(())),
            Step::Start(_) | Step::Config(_) => {}
        }
    }
    Ok(recorded)
}
