//! `prune`: done here if nobody holds the store's lease, and otherwise by whoever does.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::status::ask_server;
use super::writing;
use crate::config::Config;
use crate::evidence::Time;
use crate::store::{Cutoff, Leased, Location, PruneOrder, Pruning, Request, Store};
use crate::witness::block_on;

const POLL: Duration = Duration::from_millis(20);
/// A host looks for requests ten times a second, unless it is at another prune.
const ANSWER_PATIENCE: Duration = Duration::from_secs(60);

pub struct Pruned {
    pub removed: u64,
    pub before: Time,
    pub freed_bytes: u64,
    /// A sink that has yet to take the records past this one, which stay.
    pub held: Option<(u64, String)>,
}

pub fn before(location: &Location, config: Option<&Config>, before: Time) -> Result<Pruned> {
    prune(location, config, |last_seen| Cutoff {
        before,
        now: Time::now().max(last_seen.unwrap_or_default()),
    })
}

/// By `store.retention`.
pub fn by_config(location: &Location, config: &Config) -> Result<Pruned> {
    let retention = config.retention.context(
        "say what to remove: pass --before, or set `retention` under [store] in the config",
    )?;
    let server = block_on(ask_server(config, async |database| database.now().await));
    let server = server.inspect_err(|error| {
        tracing::warn!("going by the server's clock as the host last saw it: {error:#}");
    });
    prune(location, Some(config), |last_seen| {
        Cutoff::of_retention(
            retention,
            Time::now(),
            server.ok().or(last_seen).unwrap_or_else(Time::now),
        )
    })
}

/// `cutoff` is given the last time on the server's clock that the store holds.
fn prune(
    location: &Location,
    config: Option<&Config>,
    cutoff: impl FnOnce(Option<Time>) -> Cutoff,
) -> Result<Pruned> {
    let store = location.open_to_prune()?;
    let cutoff = cutoff(store.view()?.cursor()?.server_time());
    let size = store.bytes();
    let (removed, left) =
        get_done(store, config, cutoff).with_context(|| location.cannot("prune"))?;
    let held = location.open()?.view()?.sink_that_holds(cutoff.before)?;
    Ok(Pruned { removed, before: cutoff.before, freed_bytes: size.saturating_sub(left), held })
}

/// Returns how many records went, and the store's size after it.
fn get_done(mut store: Store, config: Option<&Config>, cutoff: Cutoff) -> Result<(u64, u64)> {
    let id = writing::new_id()?;
    let mut asked_at = Instant::now();
    loop {
        let request = store.request(id)?;
        if let Some(Request::Pruned { removed }) = request {
            // The next writer clears it otherwise.
            let _ = store.withdraw_request(id);
            return Ok((removed, store.bytes()));
        }
        store = match Leased::briefly(store)? {
            Ok(leased) => {
                let mut writer = writing::writer(leased, config)?;
                let removed = Pruning::new(&writer, cutoff).run(&mut writer)?;
                // A change in the sinks that hold records back.
                writer.commit()?;
                return Ok((removed, writer.store().bytes()));
            }
            Err(store) => store,
        };
        match request {
            Some(Request::Failed(cause)) => bail!("the running host says: {cause}"),
            Some(Request::Prune(_) | Request::SignedPrune(_))
                if asked_at.elapsed() > ANSWER_PATIENCE =>
            {
                store.withdraw_request(id)?;
                bail!("the process that holds it does not answer; see its log, or stop it first");
            }
            None if store.holder().is_some_and(|holder| !holder.is_brief) => {
                let order = PruneOrder::signed(&store.view()?, cutoff, config)?;
                store.post_request(
                    id,
                    &order.map_or(Request::Prune(cutoff), Request::SignedPrune),
                )?;
                asked_at = Instant::now();
            }
            _ => {}
        }
        std::thread::sleep(POLL);
    }
}
