//! Calls into a component under its limits, and says in words why one failed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasmtime::{Store, Trap};

use super::context::{Context, MAX_MESSAGE_BYTES};
use super::limits::Limits;
use super::runtime::TICK;
use super::wasi::Log;
use super::{Compiled, State, v1};
use crate::evidence::transaction::Transaction;
use crate::text;

/// The most that one call into the host may copy out of a plugin.
const MAX_TRANSFER_BYTES: usize = 64 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    pub version: String,
    pub summary: String,
    /// Commented TOML for under `[settings]`.
    pub settings: String,
}

impl Compiled {
    pub fn describe(&self) -> Result<Description, String> {
        let mut store =
            self.new_store(Context::new(Limits::default(), Arc::default(), State::default()));
        let instance = self.instantiate(&mut store, "plugin")?;
        describe(&instance, &mut store, "plugin")
    }

    pub(super) fn new_store(&self, context: Context) -> Store<Context> {
        let mut store = Store::new(self.pre.engine(), context);
        store.limiter(|context| &mut context.memory);
        store.set_hostcall_fuel(MAX_TRANSFER_BYTES);
        store
    }

    pub(super) fn instantiate(
        &self,
        store: &mut Store<Context>,
        name: &str,
    ) -> Result<v1::Plugin, String> {
        limited(store, name, None, |store| self.pre.instantiate(store))
            .0
            .map_err(|cause| format!("it failed to start: {cause}"))
    }
}

pub(super) fn describe(
    instance: &v1::Plugin,
    store: &mut Store<Context>,
    name: &str,
) -> Result<Description, String> {
    let (said, _) =
        limited(store, name, None, |store| instance.pgwitness_plugin_hooks().call_describe(store));
    let said = said.map_err(|cause| format!("it failed to describe itself: {cause}"))?;
    let brief = |text: &str| text::shortened(text, 256).into_owned();
    let settings = text::shortened(&said.settings, 64 << 10).into_owned();
    Ok(Description {
        name: brief(&said.name),
        version: brief(&said.version),
        summary: brief(&said.summary),
        settings,
    })
}

/// Makes one call under the limits. Returns its result, or why it trapped, and the fuel it used.
pub(super) fn limited<T>(
    store: &mut Store<Context>,
    name: &str,
    tx: Option<&Transaction>,
    call: impl FnOnce(&mut Store<Context>) -> wasmtime::Result<T>,
) -> (Result<T, String>, u64) {
    let (fuel, timeout) = store.data().limits.for_call(tx);
    store.set_epoch_deadline((timeout.0.as_millis() as u64).div_ceil(TICK.as_millis() as u64) + 1);
    let result = store.set_fuel(fuel).and_then(|()| call(store));
    let used = fuel.saturating_sub(store.get_fuel().unwrap_or(0));
    let log = store.data().surroundings.take_log();
    let explanation = store.data_mut().trap_explanation.take();
    let result = result.map_err(|error| {
        let printed =
            || log.as_ref().map(|log| String::from_utf8_lossy(&log.stderr).trim().to_owned());
        match (
            error.downcast_ref::<Trap>(),
            explanation.or_else(printed).filter(|words| !words.is_empty()),
        ) {
            (Some(Trap::OutOfFuel), _) => {
                format!("it ran out of fuel after {fuel} units (limits.fuel)")
            }
            (Some(Trap::Interrupt), _) => {
                format!("it ran past its time limit of {timeout} (limits.timeout)")
            }
            (Some(Trap::StackOverflow), _) => "it overflowed its stack".into(),
            (Some(_), Some(words)) => format!("it trapped: {}", last_bytes(&words)),
            (Some(trap), None) => format!("it trapped: {trap}"),
            (None, _) => {
                text::shortened(&error.root_cause().to_string(), MAX_MESSAGE_BYTES).into_owned()
            }
        }
    });
    if let Some(mut log) = log {
        // A panic's words may quote a row: they go in the finding, and stay out of the log.
        if result.is_err() {
            log.stderr.clear();
        }
        write_log(name, &log);
    }
    (result, used)
}

/// A traceback ends with its cause.
fn last_bytes(words: &str) -> &str {
    &words[words.ceil_char_boundary(words.len().saturating_sub(MAX_MESSAGE_BYTES - 128))..]
}

fn write_log(plugin: &str, log: &Log) {
    for (level, line) in &log.lines {
        match *level {
            tracing::Level::ERROR => tracing::error!("plugin {plugin}: {line}"),
            tracing::Level::WARN => tracing::warn!("plugin {plugin}: {line}"),
            tracing::Level::INFO => tracing::info!("plugin {plugin}: {line}"),
            _ => tracing::debug!("plugin {plugin}: {line}"),
        }
    }
    for printed in [&log.stdout, &log.stderr] {
        for line in String::from_utf8_lossy(printed).lines().filter(|line| !line.is_empty()) {
            tracing::info!("plugin {plugin}: {line}");
        }
    }
}
