//! What `serve` reads, in place of running connectors.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::watch;

use super::backtest;
use crate::config::{Config, Connector};
use crate::pipeline::recording::Lines;
use crate::pipeline::replay::Plugins;
use crate::plugin::Spec;
use crate::store::Location;
use crate::witness::Handle;

const RECORDING: &str = "recording";

fn handle(connector: Connector, location: Location, config: Config, plugins_dir: &Path) -> Handle {
    Handle {
        connector,
        location,
        stats: Default::default(),
        prompts: Default::default(),
        configs: watch::channel(Arc::new(config)).1,
        plugins_dir: plugins_dir.into(),
    }
}

/// Its config is needed only to find what is sensitive, and to sign.
pub fn of_store(connector: Connector, data_dir: &Path, plugins_dir: &Path) -> Result<Handle> {
    let location = Location::of(&connector, data_dir)?;
    location.open()?;
    let config = match connector.path.exists() {
        true => Config::parse(&connector, &connector.read()?)?,
        false => Config::default(),
    };
    Ok(handle(connector, location, config, plugins_dir))
}

/// `None` unless the file is a store.
pub fn of_backup(file: &Path) -> Result<Option<Handle>> {
    let Some(location) = Location::of_file(file) else { return Ok(None) };
    location.open()?;
    let connector = Connector { id: location.connector.clone(), path: file.into() };
    Ok(Some(handle(connector, location, Config::default(), Path::new(""))))
}

/// The store is made in `scratch`. `connector` picks among the plugins, as for `replay`.
pub fn of_recording(
    file: &Path,
    specs: &[Arc<Spec>],
    connector: Option<&str>,
    scratch: &Path,
) -> Result<Handle> {
    let location = Location::new(scratch, RECORDING);
    let stats =
        backtest::replay_into(&location, Lines::open(file)?, Plugins::Serving(specs, connector))?;
    let connector = Connector { id: RECORDING.into(), path: file.into() };
    let handle = handle(connector, location, Config::default(), Path::new(""));
    *handle.stats.lock() = stats;
    Ok(handle)
}
