//! Adds to the chain for a command: here if nobody holds the store's lease, and otherwise by asking
//! whoever does.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};

use crate::config::Config;
use crate::store::{Leased, Location, Request, RequestId, Store, Update, Writer};

const POLL: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(60);

pub trait Errand {
    fn request(&self) -> Request;

    fn is_done(&self, store: &Store, id: RequestId) -> Result<bool>;

    /// What the lease's holder is to store.
    fn update(&self, store: &Store, id: RequestId) -> Result<Update>;
}

pub fn new_id() -> Result<u64> {
    getrandom::u64().map_err(|error| anyhow!(error))
}

/// Returns once it is in the chain. The config has the key, if the store is signed.
pub fn get_done(location: &Location, config: Option<&Config>, errand: &impl Errand) -> Result<()> {
    ask_or_do(location.open()?, config, errand).with_context(|| location.cannot("write"))
}

pub(super) fn writer(leased: Leased, config: Option<&Config>) -> Result<Writer> {
    let mut writer = Writer::new(leased)?;
    writer.go_on_signing(config)?;
    if let Some(config) = config {
        writer.hold_records_for(config);
    }
    Ok(writer)
}

fn ask_or_do(mut store: Store, config: Option<&Config>, errand: &impl Errand) -> Result<()> {
    let (id, began) = (new_id()?, Instant::now());
    while !errand.is_done(&store, id)? {
        store = match Leased::briefly(store)? {
            Ok(leased) => return record(writer(leased, config)?, errand, id),
            Err(store) => store,
        };
        if began.elapsed() > PATIENCE {
            store.withdraw_request(id)?;
            bail!("the process that holds it does not answer; see its log, or stop it first");
        }
        if store.request(id)?.is_none() && store.holder().is_some_and(|holder| !holder.is_brief) {
            store.post_request(id, &errand.request())?;
        }
        std::thread::sleep(POLL);
    }
    // The next writer clears it otherwise.
    let _ = store.withdraw_request(id);
    Ok(())
}

fn record(mut writer: Writer, errand: &impl Errand, id: RequestId) -> Result<()> {
    // A host may have done it just before it stopped.
    if !errand.is_done(writer.store(), id)? {
        writer.add(errand.update(writer.store(), id)?.pack(&writer.store().connector));
        writer.commit()?;
    }
    let _ = writer.discard_request(id);
    Ok(())
}
