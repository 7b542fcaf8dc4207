//! What is done to a store or an export behind the host's back is noticed.

use super::{STORE, insert_order, open_file};
use crate::prelude::*;

fn world_with_an_unverifiable_transaction() -> World {
    let world = World::shop(NEWEST);
    world.db.run("ALTER PUBLICATION deedglass_pub DROP TABLE refunds");
    insert_order(&world, 1);
    world.db.run("ALTER PUBLICATION deedglass_pub ADD TABLE refunds");
    world.catch_up();
    assert_eq!(each(&world.transactions(), "verdict"), ["unverifiable"]);
    world
}

#[test]
fn deleting_the_gaps_or_editing_a_verdict_makes_nothing_clean() {
    let world = world_with_an_unverifiable_transaction();
    let head = world.status()["head"].as_str().unwrap().to_owned();
    let export = world.ok("log --json");
    world.write(
        "edited.jsonl",
        export.replace(r#""verdict":"unverifiable""#, r#""verdict":"clean""#),
    );
    for arguments in [String::new(), format!("--head {head}")] {
        let printed = world.fails(1, &format!("verify edited.jsonl {arguments}"));
        assert_says(&printed, &["has the verdict clean", "give unverifiable"]);
    }

    open_file(&world).execute("DELETE FROM gaps", []).unwrap();
    assert_says(&world.fails(1, &format!("verify --head {head}")), &["gap 1 is gone"]);
    assert_says(&world.fails(2, "log"), &["damaged", "gap 1 is gone"]);
}

#[test]
fn a_store_that_has_lost_its_last_records_halts_the_host() {
    let world = World::shop(NEWEST);
    for id in 0..2 {
        insert_order(&world, id);
        world.catch_up();
    }
    let last_kept = world.transactions()[0]["n"].as_u64();
    let deleted = open_file(&world).execute("DELETE FROM blocks WHERE first_n > ?", [last_kept]);
    assert!(deleted.unwrap() > 0);
    let confirmed = world.slot("confirmed_flush_lsn");
    insert_order(&world, 2);

    assert_says(&world.fails(3, "run --until-lsn now"), &["halted (store_damaged)", "backup"]);
    assert_eq!(world.slot("confirmed_flush_lsn"), confirmed);
    assert_eq!(json_lines(&world.run("status --json").stdout)[0]["halt"]["code"], "store_damaged");
    world.fails(1, "verify");
}

#[test]
fn nothing_more_is_acknowledged_once_a_file_of_the_store_is_removed() {
    for (file, status) in [(STORE, 3), (".pgwitness/shop.db-wal", 3), (".pgwitness/shop.lock", 2)] {
        let world = World::shop(NEWEST);
        let host = world.start_host();
        insert_order(&world, 1);
        world.settle();
        std::fs::remove_file(world.path(file)).unwrap();
        let removed_at = lsn(&world.db.value("SELECT pg_current_wal_insert_lsn()").into());
        insert_order(&world, 2);

        assert_says(&host.exits(status), &["removed"]);
        assert!(lsn(&world.slot("confirmed_flush_lsn").into()) <= removed_at, "{file}");
    }
}
