//! `backup`, and going on from one.

use std::os::unix::fs::PermissionsExt;

use super::{STORE, insert_order};
use crate::prelude::*;

#[test]
fn a_backup_taken_under_load_verifies_and_is_the_start_of_the_store() {
    let world = World::shop(NEWEST);
    let host = world.start_host();
    world.write("load.sql", "INSERT INTO refunds (memo) VALUES ('load')");
    let mut pgbench = world.postgres_tool("pgbench");
    let load = Running::spawn(pgbench.args(["-n", "-fload.sql", "--rate=300", "--time=600"]));
    until("records arrive", || world.status()["head_n"].as_u64() > Some(100));
    let backup = world.json("backup copy.db").remove(0);
    until("more arrive", || world.status()["head_n"].as_u64() > backup["head_n"].as_u64());
    drop(load);

    assert_eq!(world.json("verify copy.db")[0]["head"]["hash"], backup["head"]);
    world.ok(&format!("verify --head {}", backup["head"].as_str().unwrap()));
    assert_eq!(world.path("copy.db").metadata().unwrap().permissions().mode() & 0o077, 0);
    assert_says(&world.fails(2, "backup copy.db"), &["--force"]);
    assert_says(&world.fails(2, &format!("backup --force {STORE}")), &["in use"]);
    world.ok("backup copy.db --force");
    host.stop();
}

#[test]
fn a_restored_store_goes_on_with_a_gap_over_what_it_lacks() {
    let world = World::shop(NEWEST);
    insert_order(&world, 1);
    world.catch_up();
    world.ok("backup copy.db");
    world.act("after the backup", "INSERT INTO orders VALUES (2)");
    world.catch_up();

    std::fs::copy(world.path("copy.db"), world.path(STORE)).unwrap();
    world.catch_up();
    insert_order(&world, 3);
    world.catch_up();
    assert_eq!(each(&world.gaps(), "code"), ["slot_advanced"]);
    assert_eq!(world.records("event")[0]["action"]["action_id"], "after the backup");
    assert_eq!(each(&world.transactions(), "verdict"), ["clean"; 2]);
    world.ok("verify");
}
