//! A store inside the very database that is watched.

use std::time::Duration;

use super::*;

#[test]
fn it_is_warned_of_and_feeds_no_loop() {
    let mut world = World::bare(SHOP);
    let dsn = world.admin_dsn();
    world.set_env("STORE_DSN", dsn);
    configure(&world, "ddl_log = true", "");
    world.init();
    let host = world.start_host();
    let line = world.check_line("store");
    assert_eq!(line["status"], "warn");
    for said in [host.output(), line.to_string(), world.status()["notes"].to_string()] {
        assert_says(&said, &["in the watched cluster", "administrators"]);
    }
    order(&world, 1);
    assert_ends_clean(&world, 1);
    world.settle();
    assert_eq!(world.status()["unwatched_tables"], json!([]));

    // Each commit writes the cursor, and each look would have brought one.
    let cursor = "SELECT xmin FROM pgwitness_store.entries WHERE key = 'progress'";
    let look = "SELECT max(query_start) FROM pg_stat_activity
                WHERE usename = 'deedglass_witness' AND backend_type = 'client backend'";
    let (records, began) = (hashes(&world), std::time::Instant::now());
    let (mut commits, mut looks) =
        (std::collections::HashSet::new(), std::collections::HashSet::new());
    while looks.len() < 30 {
        commits.insert(world.db.value(cursor));
        looks.insert(world.db.value(look));
        std::thread::sleep(Duration::from_millis(100));
    }
    assert!(commits.len() as u64 <= 3 + began.elapsed().as_secs() / 5, "{commits:?}");
    assert_eq!(hashes(&world), records);
    world.assert_gaps(&[]);

    world.configure("[witness]\nwatched_tables = ['pgwitness_store.blocks']");
    assert_says(&world.fails(2, "init"), &["is part of a store"]);
}
