//! Every writer's usage in durable state, for a bounded number of writers.

use pgwitness_sdk::{Result, state};
use serde::{Deserialize, Serialize};

use crate::usage::{Usage, Window};

/// At about a kilobyte each, well within the host's limit on state.
pub const MAX: usize = 1000;

const USAGE_PREFIX: &str = "usage/";
const CENSUS_KEY: &str = "census";

#[derive(Default, Deserialize, Serialize)]
struct Census {
    writers: usize,
    /// A sweep reads every writer, so it runs at most once per slot.
    swept_in_slot: Option<i64>,
}

/// Adds rows, and returns the writer's total in the window; `None` if there is no room for it.
pub fn record(writer: &str, rows: u64, window: Window) -> Result<Option<u64>> {
    let key = format!("{USAGE_PREFIX}{writer}");
    let stored = state::get(&key);
    if stored.is_none() && !admit(window)? {
        return Ok(None);
    }
    let mut usage = Usage::within(window, &stored.unwrap_or_default());
    usage.add(rows);
    state::set(&key, &usage.to_bytes());
    Ok(Some(usage.rows()))
}

/// Takes a place for a new writer, from an idle one if need be.
fn admit(window: Window) -> Result<bool> {
    let mut census: Census = state::load(CENSUS_KEY)?.unwrap_or_default();
    if census.writers >= MAX && census.swept_in_slot != Some(window.slot()) {
        census = Census { writers: forget_idle(window), swept_in_slot: Some(window.slot()) };
    }
    let admitted = census.writers < MAX;
    census.writers += usize::from(admitted);
    state::save(CENSUS_KEY, &census)?;
    Ok(admitted)
}

/// Returns how many writers are left.
fn forget_idle(window: Window) -> usize {
    let mut active = 0;
    for key in state::keys(USAGE_PREFIX) {
        match Usage::within(window, &state::get(&key).unwrap_or_default()).rows() {
            0 => state::delete(&key),
            _ => active += 1,
        }
    }
    active
}
