//! `silence`: recorded here if nobody holds the store's lease, and otherwise by whoever does.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};

use crate::evidence::Time;
use crate::evidence::silence::{Order, Silence, Silences};
use crate::store::{Leased, Location, Request, Store, Update, Writer, key};

const POLL: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(60);

/// Those that have not run out.
pub fn open(location: &Location) -> Result<Vec<Silence>> {
    let mut silences: Silences = location.open()?.view()?.state(key::SILENCES)?;
    silences.expire(Time::now());
    Ok(silences.open)
}

pub fn new_id() -> Result<u64> {
    getrandom::u64().map_err(|error| anyhow!(error))
}

/// Returns once the order is in the chain.
pub fn give(location: &Location, order: &Order) -> Result<()> {
    get_followed(location.open()?, order).with_context(|| location.cannot("write"))
}

fn get_followed(mut store: Store, order: &Order) -> Result<()> {
    let (id, began) = (new_id()?, Instant::now());
    loop {
        if store.view()?.state::<Silences>(key::SILENCES)?.reflect(order) {
            // The next writer clears it otherwise.
            let _ = store.withdraw_request(id);
            return Ok(());
        }
        store = match Leased::briefly(store)? {
            Ok(leased) => return record(Writer::new(leased)?, order),
            Err(store) => store,
        };
        if began.elapsed() > PATIENCE {
            store.withdraw_request(id)?;
            bail!("the process that holds it does not answer; see its log, or stop it first");
        }
        if store.request(id)?.is_none() && store.holder().is_some_and(|holder| !holder.is_brief) {
            store.post_request(id, &Request::Silence(order.clone()))?;
        }
        std::thread::sleep(POLL);
    }
}

fn record(mut writer: Writer, order: &Order) -> Result<()> {
    let mut silences: Silences = writer.store().view()?.state(key::SILENCES)?;
    let mut update = Update::default();
    update.records = silences.follow(order);
    update.set(key::SILENCES, &silences);
    writer.add(update.pack(&writer.store().connector));
    Ok(writer.commit()?)
}
