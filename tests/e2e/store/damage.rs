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

#[test]
fn nor_once_a_file_is_written_over_in_place() {
    for (file, source) in
        [(STORE, "copy.db"), (STORE, "empty"), (".pgwitness/shop.db-wal", "empty")]
    {
        let world = World::shop(NEWEST);
        world.write("empty", "");
        world.ok("backup copy.db");
        world.db.run("INSERT INTO orders SELECT g, md5(g::text) FROM generate_series(10, 999) g");
        world.catch_up();
        let host = world.start_host();
        insert_order(&world, 1);
        world.settle();
        host.signal(Signal::SIGSTOP);
        std::fs::copy(world.path(source), world.path(file)).unwrap();
        let written_at = lsn(&world.db.value("SELECT pg_current_wal_insert_lsn()").into());
        insert_order(&world, 2);
        host.signal(Signal::SIGCONT);

        assert_says(&host.exits(3), &["store_damaged"]);
        assert!(lsn(&world.slot("confirmed_flush_lsn").into()) <= written_at, "{file}");
    }
}

#[test]
fn another_program_s_checkpoint_is_no_damage() {
    let world = World::shop(NEWEST);
    let host = world.start_host();
    insert_order(&world, 1);
    world.settle();
    until("the log is folded in", || {
        open_file(&world).query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))
            == Ok(0)
    });
    insert_order(&world, 2);
    world.settle();
    host.stop();
    assert_eq!(world.transactions().len(), 2);
}

#[test]
fn a_tail_that_is_cut_back_to_a_prune_is_missed_though_the_head_is_moved_too() {
    let world = World::shop(NEWEST);
    insert_order(&world, 1);
    world.catch_up();
    world.ok("prune --before 1ms");
    let pruned = world.status();
    insert_order(&world, 2);
    world.catch_up();
    let (file, n) = (open_file(&world), pruned["head_n"].as_u64());
    assert!(file.execute("DELETE FROM blocks WHERE last_n > ?", [n]).unwrap() > 0);
    file.execute("UPDATE head SET n = ?, hash = ?", (n, pruned["head"].as_str())).unwrap();
    for edit in ["SELECT 1", "DELETE FROM state WHERE key = CAST('extent' AS BLOB)"] {
        file.execute_batch(edit).unwrap();
        assert_says(&world.fails(1, "verify"), &["not the last that was stored"]);
        assert_says(&world.fails(3, "run --until-lsn now"), &["store_damaged"]);
    }
}

#[test]
fn damage_is_named_wherever_it_lies_and_never_replaces_a_backup() {
    let world = world_with_an_unverifiable_transaction();
    world.ok("backup good.db");
    for damage in [
        "UPDATE blocks SET terms = x'00000000' WHERE first_n = 1",
        "UPDATE blocks SET lines = unhex(hex(lines) || '00') WHERE first_n = 1",
        "PRAGMA user_version = 0",
        "PRAGMA application_id = 1",
    ] {
        std::fs::copy(world.path("good.db"), world.path(STORE)).unwrap();
        open_file(&world).execute_batch(damage).unwrap();
        world.fails(1, "verify");
        assert_says(&world.fails(2, "log"), &["damaged"]);
        assert_says(&world.fails(2, "backup --force good.db"), &["damaged"]);
        world.ok("verify good.db");
    }
}

#[test]
fn a_verdict_can_be_neither_taken_out_of_an_export_nor_put_in() {
    let world = world_with_an_unverifiable_transaction();
    insert_order(&world, 2);
    world.catch_up();
    let export = world.ok("log --json");
    world.write("less.jsonl", export.replace(r#","verdict":"unverifiable""#, ""));
    assert_says(&world.fails(1, "verify less.jsonl"), &["has lost its verdict"]);
    world.write("more.jsonl", export.replacen("}\n", ",\"verdict\":\"clean\"}\n", 1));
    assert_says(&world.fails(1, "verify more.jsonl"), &["only a transaction has a verdict"]);
}
