//! Runs the console's Playwright scripts on a world's folder and database.

use std::process::Command;

use super::folder::BINARY;
use super::{World, repository};

/// `script` is one of those in `host/console/package.json`.
pub fn npm(world: &World, script: &str) -> Command {
    assert!(std::env::var_os("PGWITNESS_CHROMIUM").is_some(), "run this through ./dev");
    let mut npm = world.program("npm");
    npm.args(["run", "--silent", script]).current_dir(repository().join("host/console"));
    npm.env("SHOP_FOLDER", world.path(".")).env("SHOP_PGWITNESS", BINARY);
    npm.env("SHOP_PSQL", world.server.bin.join("psql"));
    npm.env("PGWITNESS_API_TOKEN", "the-token-with-every-power");
    npm.env("PGWITNESS_READ_TOKEN", "the-token-that-only-reads");
    npm.env("PGWITNESS_VERDICT_TOKEN", "the-token-for-verdicts-alone");
    npm
}
