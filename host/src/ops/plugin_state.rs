//! `plugin state`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::writing::{self, Errand};
use crate::config::Config;
use crate::evidence::state_reset::{Hex, StateReset};
use crate::pipeline::recording::Lines;
use crate::pipeline::replay::{Plugins, Reading, replay};
use crate::plugin::Spec;
use crate::store::{Location, Request, RequestId, Store, Update};

pub type Entries = BTreeMap<String, Vec<u8>>;

/// In hex, it must fit one line of an export.
const MAX_SEED_BYTES: usize = 16 << 20;

pub fn stored(location: &Location, plugin: &str) -> Result<Entries> {
    Ok(location.open()?.view()?.plugin_state(plugin)?.into_iter().collect())
}

/// What a plugin that starts with none has at the end of a recording.
pub fn after_replay(spec: &Arc<Spec>, recording: &Path) -> Result<Entries> {
    let replayed =
        replay(Lines::open(recording)?, Plugins::Only(spec), Reading::Ahead, |_, _, _| Ok(()))?;
    let plugin = &replayed.pipeline.plugins()[0];
    ensure!(
        plugin.stats.failures == 0 && plugin.suspended.is_none(),
        "the plugin failed on that recording, so nothing was changed; `pgwitness replay` shows where"
    );
    let bytes: usize = plugin.state().iter().map(|(key, value)| key.len() + value.len()).sum();
    ensure!(
        bytes <= MAX_SEED_BYTES,
        "that state is past the limit of 16 MiB; replay a shorter recording"
    );
    Ok(plugin.state().clone())
}

/// Returns once it is in the chain, and in force.
pub fn replace(
    location: &Location,
    config: Option<&Config>,
    plugin: &str,
    entries: Entries,
    by: String,
) -> Result<()> {
    let entries = entries.into_iter().map(|(key, value)| (key, Hex(value))).collect();
    writing::get_done(location, config, &StateReset { plugin: plugin.into(), by, entries })
}

impl Errand for StateReset {
    fn request(&self) -> Request {
        Request::SetState(self.clone())
    }

    fn is_done(&self, store: &Store, id: RequestId) -> Result<bool> {
        Ok(store.view()?.has_followed(id)?)
    }

    fn update(&self, store: &Store, id: RequestId) -> Result<Update> {
        let mut update = Update::default();
        update.records = store.view()?.set_state(id, self, &mut update)?;
        Ok(update)
    }
}
