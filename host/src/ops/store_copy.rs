//! `store copy`: moves a store between its file and Postgres, with the same head.

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use crate::config::Config;
use crate::evidence::chain::Hash;
use crate::evidence::verify::{Fault, Verified};
use crate::store::{Leased, Location, Store};

#[derive(Serialize)]
pub struct Copied {
    pub from: String,
    pub to: String,
    pub head: Hash,
    pub head_n: u64,
}

/// Under both leases, so that the source is copied as it ends. The source is left as it is.
pub fn move_store(from: &Location, to: &Location, config: &Config) -> Result<Copied> {
    from.open()?;
    let mut source = from.lease_to_copy()?;
    let (mut copy, copied) = fill(source.store(), from, to)?;
    // Without the key, the copy's first host starts a new, linked log.
    if let Some((signing, Ok(key))) = config.signing.as_ref().map(|it| (it, it.key())) {
        source.hand_log_to(&mut copy, &signing.keyring(&key), &key)?;
    }
    Ok(copied)
}

pub fn restore(backup: &Location, to: &Location) -> Result<Copied> {
    Ok(fill(&backup.open()?, backup, to)?.1)
}

fn fill(source: &Store, from: &Location, to: &Location) -> Result<(Leased, Copied)> {
    let before = verified(source, from)?;
    ensure!(before.head.n > 0, "the store {from} holds nothing yet, so there is nothing to copy");
    let mut copy = to.lease_to_copy()?;
    if copy.store().view()?.head()?.n > 0 {
        let way_out = match to.shared {
            Some(_) => "point store.url at a database that has none of that name",
            None => "move its files away first",
        };
        bail!("the store {to} already has records, and is never written over; {way_out}");
    }
    copy.fill_from(source).with_context(|| format!("{}; run this again", to.cannot("write")))?;
    let Verified { head, .. } = verified(copy.store(), to)?;
    ensure!(head == before.head, "{from} changed while it was copied; stop what writes to it");
    Ok((
        copy,
        Copied { from: from.to_string(), to: to.to_string(), head: head.hash, head_n: head.n },
    ))
}

fn verified(store: &Store, location: &Location) -> Result<Verified> {
    let verified =
        crate::store::verify(store, Default::default()).with_context(|| location.cannot("read"))?;
    if let Some(Fault { n, problem }) = verified.fault {
        bail!("the store {location} is damaged: record {n} {problem}; restore it from a backup");
    }
    Ok(verified)
}
