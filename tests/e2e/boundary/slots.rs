//! Slots, positions, and what else a stream can hold.

use super::EVERYTHING;
use crate::prelude::*;

on_every_version!(
    a_slot_moved_by_someone_else_is_a_gap_with_its_missing_actions,
    a_dropped_slot_halts_until_rebaseline,
    an_invalidated_slot_halts,
    another_cluster_halts_and_starts_a_new_history,
    a_restored_backup_halts,
    a_slot_that_moves_back_stores_nothing_twice,
    commits_that_touch_are_all_kept,
    the_slot_keeps_up_while_only_unwatched_tables_are_written,
    slow_plugins_do_not_lose_the_connection,
    a_two_phase_slot_halts,
    a_large_rollback_with_a_released_savepoint_is_nothing,
    types_origins_and_messages_of_any_bytes_are_accepted,
    a_message_that_does_not_parse_halts_and_loses_nothing,
    a_value_too_large_to_send_is_a_gap_of_one_transaction,
);

const DROP_SLOT: &str = "SELECT pg_drop_replication_slot('pgwitness_shop')";

fn missing_actions(world: &World) -> Vec<Value> {
    let missing = world.records("event").into_iter().filter(|event| event["code"] == "missing");
    missing.map(|event| event["action"]["action_id"].clone()).collect()
}

fn a_slot_moved_by_someone_else_is_a_gap_with_its_missing_actions(version: u32) {
    let mut world = World::bare(Setup { version, ..SHOP });
    world.init();
    world.act("before the baseline", "");
    world.catch_up();
    world.act("seen, then pruned", "");
    world.catch_up();
    world.ok("prune --before now");
    world.act("skipped", "INSERT INTO orders VALUES (1)");
    world.db.run("SELECT pg_replication_slot_advance('pgwitness_shop', pg_current_wal_lsn())");
    world.act("seen", "");
    world.catch_up();
    world.act("recreated over", "");
    world.db.run(DROP_SLOT);
    world.db.run("SELECT pg_create_logical_replication_slot('pgwitness_shop', 'pgoutput')");
    world.catch_up();
    world.catch_up();

    world.assert_gaps(&[("slot_advanced", EVERYTHING); 2]);
    assert_eq!(missing_actions(&world), ["skipped", "recreated over"]);
}

fn a_dropped_slot_halts_until_rebaseline(version: u32) {
    let world = World::shop(version);
    world.db.run(DROP_SLOT);
    world.act("lost", "INSERT INTO orders VALUES (1)");
    world.halts("slot_missing");
    assert_says(&world.fails(2, "rebaseline"), &["--yes"]);
    world.halts("slot_missing");

    world.ok("rebaseline --yes");
    assert_eq!(world.status()["open_gaps"][0]["code"], "rebaseline");
    world.catch_up();
    world.act("seen", "INSERT INTO orders VALUES (2)");
    world.catch_up();
    world.assert_gaps(&[("rebaseline", EVERYTHING)]);
    assert_eq!(missing_actions(&world), ["lost"]);
    assert_eq!(each(&world.transactions(), "verdict"), ["clean"]);
}

fn an_invalidated_slot_halts(version: u32) {
    let world = World::new(Setup { version, settings: &["max_slot_wal_keep_size=1MB"], ..SHOP });
    for id in 0..3 {
        world.db.run(&format!("INSERT INTO elsewhere VALUES ({id}); SELECT pg_switch_wal()"));
        world.db.run("CHECKPOINT");
    }
    assert_says(&world.halts("slot_invalidated"), &["max_slot_wal_keep_size"]);
    world.ok("rebaseline --yes");
    world.catch_up();
}

fn another_cluster_halts_and_starts_a_new_history(version: u32) {
    let mut world = World::shop(version);
    world.db.run("SELECT pg_switch_wal(); INSERT INTO orders VALUES (1)");
    world.catch_up();
    let mut other = World::bare(Setup { version, is_own_cluster: true, ..SHOP });
    other.init();
    world.env = other.env.clone();
    assert_says(&world.halts("system_changed"), &["the store follows cluster"]);

    world.ok("rebaseline --yes");
    world.catch_up();
    other.db.run("INSERT INTO orders VALUES (2)");
    world.catch_up();
    let transactions = world.transactions();
    assert!(lsn(&transactions[1]["commit_lsn"]) < lsn(&transactions[0]["commit_lsn"]));
    assert_eq!(each(&transactions, "verdict"), ["clean", "clean"]);
    world.write("export.jsonl", world.ok("log --json"));
    assert_says(&world.ok("replay export.jsonl"), &["2 clean", "2 gaps, 1 halt"]);
}

fn a_restored_backup_halts(version: u32) {
    let mut world = World::shop(version);
    let (data, backup) = (world.server.dir().join("data"), world.server.dir().join("backup"));
    world.server.stop(Signal::SIGINT);
    Ran::of(world.program("cp").arg("-a").args([&data, &backup])).exits(0);
    world.start_server();
    world.db.run("INSERT INTO orders SELECT generate_series(1, 1000)");
    world.catch_up();

    world.server.stop(Signal::SIGQUIT);
    std::fs::remove_dir_all(&data).unwrap();
    std::fs::rename(&backup, &data).unwrap();
    world.start_server();
    assert_says(&world.halts("system_changed"), &["restored"]);
}

fn a_slot_that_moves_back_stores_nothing_twice(version: u32) {
    let mut world = World::shop(version);
    let confirmed = |world: &World| lsn(&world.slot("confirmed_flush_lsn").into());
    for id in 0..2 {
        world.db.run(&format!("INSERT INTO orders VALUES ({id}); SELECT pg_logical_emit_message(false, 'deedglass', 'x')"));
        world.catch_up();
        let commit = lsn(&world.last_transaction()["commit_lsn"]);
        assert!(confirmed(&world) > commit);
        world.restart_server(Signal::SIGQUIT);
        assert!(confirmed(&world) <= commit, "the slot is back before a stored commit");
    }
    let host = world.start_host();
    world.db.run("INSERT INTO orders VALUES (2)");
    world.settle();
    host.stop();
    assert_eq!(each(&world.transactions(), "verdict"), ["clean"; 3]);
    assert_eq!(world.records("event").len(), 2);
}

fn commits_that_touch_are_all_kept(version: u32) {
    let world = World::shop(version);
    let (first, second) = (world.session(), world.session());
    first.run("BEGIN; INSERT INTO orders VALUES (1)");
    second.run("BEGIN; COPY orders (id) FROM PROGRAM 'seq 2 4'");
    first.run("COMMIT");
    let first_end = world.db.value("SELECT pg_current_wal_insert_lsn()");
    second.run("COMMIT");
    world.ok(&format!(
        "run --until-lsn {}",
        world.db.value(&format!("SELECT '{first_end}'::pg_lsn - 1"))
    ));
    let position = world.status()["position"].clone();
    world.catch_up();

    assert_eq!(world.last_transaction()["commit_lsn"], position, "it resumed at a commit");
    assert_eq!(each(&world.transactions(), "verdict"), ["clean"; 2]);
    let sequence: Vec<_> = world.last_transaction()["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| change["seq"].clone())
        .collect();
    assert_eq!(sequence, [1, 2, 3]);
}

fn the_slot_keeps_up_while_only_unwatched_tables_are_written(version: u32) {
    let world = World::shop(version);
    let host = world.start_host();
    world.db.run("INSERT INTO elsewhere SELECT generate_series(1, 20000)");
    let end = world.db.value("SELECT pg_current_wal_lsn()");
    until("the WAL is released", || {
        world.db.run("CHECKPOINT");
        world.slot(&format!("restart_lsn >= '{end}'")) == "t"
    });
    drop(host);
    assert!(lsn(&world.status()["position"]) >= lsn(&world.slot("confirmed_flush_lsn").into()));
    assert_eq!(world.transactions(), Vec::<Value>::new());
}

fn slow_plugins_do_not_lose_the_connection(version: u32) {
    let world = World::new(Setup { version, settings: &["wal_sender_timeout=2s"], ..SHOP });
    world.install("unruly", "[limits]\nfuel = 9000000000000000000\ntimeout = '4s'");
    let host = world.start_host();
    let sender = world.slot("active_pid");
    world.db.run("INSERT INTO orders VALUES (0, NULL, 'loop')");
    // Enough to fill the queue behind the plugin, so that the reader has to wait too.
    (1..=8).for_each(|id| {
        drop(world.db.run(&format!("INSERT INTO orders VALUES ({id}, repeat('x', 1000000))")))
    });
    world.settle();
    assert_eq!(world.slot("active_pid"), sender);
    assert!(!host.stop().contains("trying again"));
}

fn a_two_phase_slot_halts(version: u32) {
    let world = World::shop(version);
    world.db.run(DROP_SLOT);
    world.db.run(
        "SELECT pg_create_logical_replication_slot('pgwitness_shop', 'pgoutput', false, true)",
    );
    assert_says(&world.halts("slot_conflict"), &["two_phase"]);
    world.ok("rebaseline --yes");
    world.catch_up();
}

fn a_large_rollback_with_a_released_savepoint_is_nothing(version: u32) {
    let world =
        World::new(Setup { version, settings: &["logical_decoding_work_mem=64kB"], ..SHOP });
    // The savepoint's rows must still be in the server's memory when the rest overflows it.
    world.db.run(
        "BEGIN; SAVEPOINT s; INSERT INTO orders VALUES (0); RELEASE s;
         INSERT INTO orders SELECT generate_series(1, 5000); ROLLBACK",
    );
    world.db.run("INSERT INTO orders VALUES (1)");
    let kinds =
        world.db.run(&oracle::peek("chr(get_byte(data, 0))", "pgwitness_shop", "deedglass_pub"));
    if version == 18 {
        assert!(kinds.concat().contains(&"A".into()), "this server sends no stray Stream Abort");
    } else {
        let spilled = "SELECT spill_txns > 0 FROM pg_stat_replication_slots";
        until("the server reports that it spilled to disk", || world.db.value(spilled) == "t");
    }
    world.catch_up();
    assert_eq!(each(&world.transactions(), "verdict"), ["clean"]);
}

fn types_origins_and_messages_of_any_bytes_are_accepted(version: u32) {
    let schema =
        "CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE orders (id int PRIMARY KEY, mood mood)";
    let world = World::new(Setup {
        version,
        schema,
        config: "[witness]\nwatched_tables = ['orders']\nmessage_prefixes = ['app']",
        ..SHOP
    });
    let emit = |inside, prefix, content| {
        format!("SELECT pg_logical_emit_message({inside}, '{prefix}', {content})")
    };
    world.db.run("SELECT pg_replication_origin_create('upstream')");
    world.db.run("SELECT pg_replication_origin_session_setup('upstream')");
    world.db.run(&emit(false, "app", r"'\x00ff'::bytea"));
    let messages = [
        emit(true, "app", r"'\x00ff'::bytea"),
        emit(true, "other", "'dropped'"),
        emit(true, "app", "repeat('x', 2000000)"),
    ];
    world.db.run(&format!("INSERT INTO orders VALUES (1, 'calm'); {}", messages.join("; ")));
    world.catch_up();

    let tx = world.last_transaction();
    assert_eq!(tx["flags"], json!(["messages_truncated", "origin:upstream"]));
    assert_eq!(
        tx["messages"],
        json!([{"prefix": "app", "content": "\0\u{fffd}", "content_hex": "00ff", "after_seq": 1}])
    );
    assert_eq!(tx["tables"]["public.orders"]["columns"][1]["type"], "mood");
}

fn a_message_that_does_not_parse_halts_and_loses_nothing(version: u32) {
    let mut world = World::shop(version);
    let proxy = world.proxied();
    world.db.run("INSERT INTO orders VALUES (1, 'paid')");
    proxy.corrupt(Some((b"t\0\0\0\x04paid", b"t\0\0\0\x05paid")));
    assert!(!world.halts("malformed_evidence").contains("paid"));
    assert_eq!(world.transactions().len(), 0);

    proxy.corrupt(None);
    world.catch_up();
    assert_eq!(each(&world.transactions(), "verdict"), ["clean"]);
}

fn a_value_too_large_to_send_is_a_gap_of_one_transaction(version: u32) {
    let schema =
        "CREATE TABLE orders (id int PRIMARY KEY, scan bytea); CREATE TABLE refunds (iban text)";
    let mut world = World::new(Setup { version, schema, ..SHOP });
    world.configure(&format!("{}\n[[sinks]]\nkind = 'file'\npath = 'alerts.jsonl'", SHOP.config));
    world.db.run("INSERT INTO orders VALUES (1)");
    world.act("huge", "INSERT INTO orders VALUES (2, repeat(repeat('x', 1000000), 540)::bytea)");
    world.db.run("INSERT INTO orders VALUES (3)");
    world.catch_up();
    // The slot moves back before that transaction, which must not be read again.
    world.restart_server(Signal::SIGQUIT);
    world.catch_up();

    world.assert_gaps(&[("transaction_unreadable", EVERYTHING)]);
    assert_eq!(each(&world.transactions(), "verdict"), ["clean"; 2]);
    assert_eq!(missing_actions(&world), ["huge"]);
    let alert = &json_lines(&world.read("alerts.jsonl"))[0];
    assert_eq!(alert["severity"], "critical");
    assert_says(
        alert["message"].as_str().unwrap(),
        &["invalid memory alloc request size", "XX000"],
    );
}

#[test]
fn a_checkpoint_never_covers_a_transaction_that_is_stored_after_it() {
    let world = World::shop(NEWEST);
    let (first, second) = (world.session(), world.session());
    first.run("BEGIN; INSERT INTO orders VALUES (1)");
    second.run("BEGIN; INSERT INTO orders VALUES (2)");
    first.run("COMMIT");
    let between = world.db.value("SELECT pg_current_wal_insert_lsn() - 1");
    second.run("COMMIT");
    world.ok(&format!("run --until-lsn {between}"));
    let (checkpoint, position) =
        (world.records("checkpoint").remove(0), world.status()["position"].clone());
    world.catch_up();

    assert_eq!(world.last_transaction()["commit_lsn"], position);
    assert!(lsn(&checkpoint["complete_through"]) < lsn(&position));
}
