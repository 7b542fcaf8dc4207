//! Fresh builds of the plugins, made once for each run of the tests.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use super::folder::{BINARY, Ran};
use super::repository;

pub const BUNDLED: [&str; 9] = [
    "alert",
    "append-only",
    "attribution",
    "balanced",
    "column-guard",
    "footprint",
    "rate-limit",
    "row-limit",
    "writable-watched",
];

const TEST_GUESTS: [&str; 6] = ["exhaustive", "looker", "mirror", "pager", "reader", "unruly"];

pub fn source(plugin: &str) -> PathBuf {
    let folder = if TEST_GUESTS.contains(&plugin) { "tests/guests" } else { "plugins" };
    repository().join(folder).join(plugin)
}

pub fn component(plugin: &str) -> PathBuf {
    static BUILT: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let build = || {
        Ran::of(Command::new(BINARY).args(["plugin", "build"]).arg(source(plugin))).exits(0);
        source(plugin).join(format!("{plugin}.wasm"))
    };
    BUILT
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(plugin.into())
        .or_insert_with(build)
        .clone()
}
