//! What the tests and the benchmarks share. They drive the built binary, as a user would.

pub mod cluster;
pub mod console;
pub mod folder;
pub mod guests;
pub mod nats;
pub mod oracle;
pub mod pgbouncer;
pub mod proxy;
pub mod receiver;
pub mod sql;
pub mod standby;
pub mod store_server;
#[path = "../../host/src/source/throwaway.rs"]
#[expect(dead_code, reason = "finding a server is for the demo")]
pub mod throwaway;
pub mod world;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use folder::{Folder, Running};
pub use nix::sys::signal::Signal;
pub use serde_json::{Value, json};
pub use world::{Setup, World};

/// Generous, since it only ever runs out when something is broken.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

/// Polls until `probe` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(30));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// The contents of a page's fenced blocks in one language.
pub fn code_blocks<'p>(page: &'p str, language: &str) -> Vec<&'p str> {
    let fence = format!("```{language}\n");
    page.split(&fence).skip(1).map(|block| block.split("```").next().unwrap()).collect()
}

pub fn lsn(text: &Value) -> u64 {
    let (high, low) = text.as_str().and_then(|text| text.split_once('/')).expect("an LSN");
    u64::from_str_radix(high, 16).unwrap() << 32 | u64::from_str_radix(low, 16).unwrap()
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}")))
        .collect()
}

/// One text field of each record.
pub fn each<'a>(records: &'a [Value], field: &str) -> Vec<&'a str> {
    records
        .iter()
        .map(|record| record[field].as_str().unwrap_or_else(|| panic!("no {field} in {record}")))
        .collect()
}

#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "`{phrase}` is not in:\n{text}");
    }
}
