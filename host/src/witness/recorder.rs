//! `record`: the same session as `run`, on a temporary slot, with a file in place of the store.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::batch::{Batch, QUEUE_LENGTH};
use super::ledger_audit;
use super::session::{Plan, Session, Wiring};
use super::vitals::SharedVitals;
use crate::boundary::watch::Watch;
use crate::config::Config;
use crate::evidence::Lsn;
use crate::evidence::record::Record;
use crate::pipeline::recording::Writer;
use crate::postgres::replication::SlotLife;

/// Records until `stop` or `count` transactions, and returns how many it wrote.
pub async fn record(
    config: Config,
    path: &Path,
    count: Option<u64>,
    vitals: SharedVitals,
    stop: CancellationToken,
) -> Result<u64> {
    let (stored_sender, stored) = watch::channel(Lsn::default());
    let (batches, queue) = flume::bounded(QUEUE_LENGTH);
    let (file, writer_ended) = (path.to_owned(), stop.clone().drop_guard());
    let writer = std::thread::spawn(move || {
        let _stops_the_session = writer_ended;
        write(&queue, &file, &stored_sender)
            .with_context(|| format!("cannot record to {}", file.display()))
    });
    let slot =
        format!("pgwitness_record_{:016x}", getrandom::u64().map_err(|error| anyhow!(error))?);
    let plan = Plan { slot, slot_life: SlotLife::Temporary, until: None, transactions_left: count };
    let watch = Watch::new(config.scope.clone(), Default::default(), Default::default());
    let (_fixed, configs) = watch::channel(Arc::new(config));
    let read =
        Session::new(Wiring { batches, stored, configs, vitals, stop }, plan, watch).run().await;
    let written = writer.join().map_err(|_| super::panicked())??;
    read.map(|()| written)
}

fn write(queue: &flume::Receiver<Batch>, path: &Path, stored: &watch::Sender<Lsn>) -> Result<u64> {
    let (mut file, mut accounted, mut transactions) = (None, BTreeSet::new(), 0);
    for batch in queue {
        // Not sooner, so that a failure to start leaves an older recording as it is.
        let file = match &mut file {
            Some(file) => file,
            None if batch.progress.origin.is_none() => continue,
            none => none.insert(Writer::create(path)?),
        };
        accounted.extend(batch.accounted_xids);
        let missing: Vec<_> =
            batch.ledger_rows.into_iter().filter(|row| !accounted.contains(&row.xid)).collect();
        accounted.extend(missing.iter().map(|row| row.xid));
        for record in
            batch.records.into_iter().chain(missing.into_iter().map(ledger_audit::missing))
        {
            transactions += u64::from(matches!(record, Record::Transaction(_)));
            file.write(&record)?;
        }
        if let Some(xid) = batch.forget_xids_below {
            accounted = accounted.split_off(&xid);
        }
        file.flush()?;
        stored.send_replace(batch.progress.position.unwrap_or_default());
        batch.stored.map(|waiting| waiting.send(()));
    }
    Ok(transactions)
}
