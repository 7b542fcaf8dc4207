//! Adopting a database that is in use, wherever it is hosted, and leaving it again.

mod hazards;
mod hosting;
mod moving;
mod neighbours;
mod roles;
mod sessions;
mod trim;
mod uninstall;

use crate::prelude::*;

/// With no random words in it.
fn dump(world: &World, dsn: &str, options: &[&str]) -> Ran {
    let mut ran = Ran::of(world.postgres_tool("pg_dump").args(options).args(["--dbname", dsn]));
    ran.stdout = ran
        .stdout
        .lines()
        .filter(|line| !line.contains("restrict "))
        .collect::<Vec<_>>()
        .join("\n");
    ran
}

fn event_codes(world: &World) -> Vec<String> {
    each(&world.records("event"), "code").into_iter().map(str::to_owned).collect()
}

fn warnings(world: &World, command: &str) -> String {
    world.json(command)[0]["warnings"].to_string()
}
