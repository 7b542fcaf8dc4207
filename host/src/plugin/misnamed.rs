//! Finds filters that name nothing, and so silently turn a plugin or its alerts off.

use std::path::Path;

use super::directory::named_connectors;
use crate::config::{Config, Connector};
use crate::text::suggestion;

/// `running` are connectors that may have their configs outside the usual folder.
pub fn find(config: &Config, plugins_dir: &Path, running: &[&str]) -> Vec<String> {
    let plugins = named_connectors(plugins_dir);
    let in_folder = Connector::all().unwrap_or_default();
    let mut connectors: Vec<_> = in_folder.iter().map(|connector| &*connector.id).collect();
    connectors.extend(running.iter().chain([&&*config.id]));

    let mut problems = Vec::new();
    for (plugin, named) in &plugins {
        for name in named.iter().filter(|name| !connectors.contains(&name.as_str())) {
            let nearest = suggestion(name, connectors.iter().copied());
            problems.push(format!(
                "the `connectors` of the plugin {plugin} names {name}, which is not a connector here{nearest}"
            ));
        }
    }
    for sink in &config.sinks {
        for name in sink.named_plugins().filter(|name| !plugins.contains_key(*name)) {
            let nearest = suggestion(name, plugins.keys().map(String::as_str).chain(["host"]));
            problems.push(format!(
                "the sink {} filters on the plugin {name}, which is not installed{nearest}",
                sink.name
            ));
        }
    }
    problems
}
