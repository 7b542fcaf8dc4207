//! What leaves a mirror in doubt, and how it recovers.

use super::*;

const HIDE: &str = "ALTER PUBLICATION deedglass_pub DROP TABLE orders; UPDATE orders SET total = 7;
                    ALTER PUBLICATION deedglass_pub ADD TABLE orders";

/// Runs the host until it has taken one more snapshot.
fn await_snapshot(world: &World) {
    let mut host = world.start_host();
    host.wait_for("shop: mirrored");
    host.stop();
}

#[test]
fn after_a_gap_a_row_is_unknown_until_a_new_snapshot() {
    let world = store(STORE);
    world.write(
        "plugins/strict.toml",
        "wasm = 'looker.wasm'\nsettings = { table = 'orders', keys = [['1']], gives_up = true }",
    );
    world.db.run(HIDE);
    (0..6).for_each(|_| drop(world.db.run("INSERT INTO refunds DEFAULT VALUES")));
    await_snapshot(&world);
    let findings = world.json("findings --plugin strict");
    assert_eq!(each(&findings, "code"), ["row_unknown"; 6], "six in a row suspend nothing");
    assert_says(
        findings[0]["message"].as_str().unwrap(),
        &["public.orders", "publication_changed"],
    );
    assert_eq!(order(&world)["total"], "7");
    assert_eq!(world.last_transaction()["verdict"], "clean");
    assert_replays_alike(&world);
}

#[test]
fn a_prune_brings_a_new_snapshot_so_that_an_export_replays_again() {
    let world = store(STORE);
    let mut host = world.start_host();
    world.db.run("UPDATE orders SET total = 1");
    world.settle();
    let now = world
        .db
        .value("SELECT to_char(now() AT TIME ZONE 'UTC', 'YYYY-MM-DD\"T\"HH24:MI:SS.US\"Z\"')");
    world.db.run("UPDATE orders SET total = 2");
    world.settle();
    world.ok(&format!("prune --before {now}"));
    host.wait_for("shop: mirrored");
    host.stop();
    assert_eq!(order(&world)["total"], "2");
    world.write("export.jsonl", world.ok("log --json"));
    let replayed = answers(&world.json("replay export.jsonl"));
    assert_eq!(
        json!([replayed[0]["after"], replayed[1]["after"]["total"]]),
        json!(["unknown", "2"])
    );
    assert_eq!(world.records("rows").len(), 1);
}

#[test]
fn a_mirror_follows_migrations() {
    let world = store(STORE);
    world.catch_up();
    world.db.run("UPDATE orders SET total = 5");
    world
        .db
        .run("ALTER TABLE orders RENAME total TO amount; ALTER TABLE orders RENAME id TO number");
    world.db.run("UPDATE orders SET amount = 6; ALTER TABLE orders DROP note");
    let renamed = order(&world);
    assert_eq!(
        (&renamed["total"], &renamed["id"]),
        (&json!("6"), &json!("1")),
        "under the plugin's names"
    );
    assert_eq!(world.records("rows").len(), 1);

    world.db.run("ALTER TABLE orders ADD paid int DEFAULT 3");
    await_snapshot(&world);
    assert_eq!(order(&world)["paid"], "3");

    world.configure(&CONFIG.replace("'orders.card'", "'orders.card', 'orders.paid'"));
    await_snapshot(&world);
    assert!(order(&world)["paid"].as_str().unwrap().starts_with("sha256:"));
    assert_replays_alike(&world);
}

#[test]
fn a_partitioned_table_is_one_table_and_a_truncated_partition_is_a_doubt() {
    let schema =
        "CREATE TABLE orders (id int PRIMARY KEY, total int, card text) PARTITION BY LIST (id);
        CREATE TABLE orders_1 (card text, total int, id int NOT NULL);
        ALTER TABLE orders ATTACH PARTITION orders_1 FOR VALUES IN (1);
        CREATE TABLE orders_2 PARTITION OF orders DEFAULT;
        CREATE TABLE refunds (id serial PRIMARY KEY); INSERT INTO orders VALUES (2, 20)";
    let world = store(Setup { schema, ..STORE });
    world.db.run("UPDATE orders SET id = 1");
    assert_eq!(order(&world), json!({"id": "1", "total": "20", "card": null}));
    world.db.run("TRUNCATE orders_1");
    await_snapshot(&world);
    assert_eq!(answers(&world.json("findings")).pop().unwrap()["after"], "unknown");
    assert_eq!(order(&world), Value::Null);
}

#[test]
fn a_mirror_file_that_is_lost_damaged_or_ahead_of_the_store_is_made_again() {
    let world = store(STORE);
    world.db.run("UPDATE orders SET total = 1");
    world.catch_up();
    std::fs::remove_file(world.path(".pgwitness/shop.mirror")).unwrap();
    assert_eq!(order(&world)["total"], "1");
    world.write(".pgwitness/shop.mirror", [7; 8192]);
    assert_eq!(order(&world)["total"], "1");

    world.ok("backup old.db");
    world.db.run("SELECT pg_copy_logical_replication_slot('pgwitness_shop', 'old')");
    world.db.run("UPDATE orders SET total = total + 1");
    world.catch_up();
    std::fs::copy(world.path("old.db"), world.path(".pgwitness/shop.db")).unwrap();
    until("the slot is free", || world.slot("active") == "f");
    world.db.run("SELECT pg_drop_replication_slot('pgwitness_shop')");
    world.db.run("SELECT pg_copy_logical_replication_slot('old', 'pgwitness_shop')");
    world.catch_up();
    let again = answers(&world.json("findings")).pop().unwrap();
    assert_eq!(json!([again["before"]["total"], again["after"]["total"]]), json!(["1", "2"]));
    assert_eq!(world.records("rows").len(), 1);

    world.configure(&CONFIG.replace("mirrored_tables = ['orders']", ""));
    world.catch_up();
    assert!(!world.path(".pgwitness/shop.mirror").exists());
}

#[test]
fn a_snapshot_waits_for_a_commit_that_was_streamed_and_is_not_visible_yet() {
    let mut world =
        store(Setup { config: CONFIG.replace("mirrored_tables = ['orders']", "").leak(), ..STORE });
    std::fs::rename(world.path("plugins"), world.path("later")).unwrap();
    world.configure(CONFIG);
    world.init();
    world.configure(&CONFIG.replace("mirrored_tables = ['orders']", ""));
    world.db.run("ALTER SYSTEM SET synchronous_standby_names = 'nobody'");
    world.db.run("SET synchronous_commit = local; SELECT pg_reload_conf()");
    let (writer, mut host) = (world.session(), world.start_host());
    let waiting = std::thread::spawn(move || writer.run("UPDATE orders SET total = 9"));
    until("it is stored", || !world.transactions().is_empty());
    assert_eq!(world.db.value("SELECT total FROM orders WHERE id = 1"), "100");

    world.configure(CONFIG);
    host.wait_for("a snapshot will follow");
    host.stop();
    world.catch_up();
    assert_eq!(world.records("rows"), [Value::Null; 0]);
    world.db.run("ALTER SYSTEM RESET synchronous_standby_names");
    world.db.run("SELECT pg_reload_conf()");
    waiting.join().unwrap();
    await_snapshot(&world);
    std::fs::rename(world.path("later"), world.path("plugins")).unwrap();
    assert_eq!(order(&world)["total"], "9");
}

#[test]
fn a_new_type_that_needs_no_rewrite_is_a_doubt() {
    let schema = "CREATE TABLE orders (id int PRIMARY KEY, at timestamp, card varchar(9));
                  CREATE TABLE refunds (id serial PRIMARY KEY); INSERT INTO orders VALUES (1, '2026-01-01')";
    let world = store(Setup { schema, ..STORE });
    let retype = |to: &str| format!("SET timezone = 'UTC'; ALTER TABLE orders ALTER at TYPE {to}");
    world.db.run("ALTER TABLE orders ALTER card TYPE text");
    assert_eq!(order(&world)["at"], "2026-01-01 00:00:00");
    assert_eq!(world.records("rows").len(), 1);
    world.db.run(&retype("timestamptz"));
    assert_eq!(order(&world), "unknown");
    assert_eq!(order(&world)["at"], "2026-01-01 00:00:00+00");
    // There and back, so that only the stream shows it.
    world.db.run(&format!(
        "{}; UPDATE orders SET card = 'x'; {}",
        retype("timestamp"),
        retype("timestamptz")
    ));
    assert_eq!(order(&world), "unknown");
    assert_eq!(world.gaps(), [Value::Null; 0]);
}

#[test]
fn digests_under_an_old_key_are_not_given_even_if_no_snapshot_can_be_taken() {
    let mut world = store(STORE);
    assert!(order(&world)["card"].as_str().unwrap().starts_with("sha256:"));
    world.db.run("REVOKE SELECT ON orders FROM deedglass_witness");
    world.set_env("KEY", "0123456789abcdef");
    world.configure(&format!("{CONFIG}\nsensitive_key = '${{KEY}}'"));
    assert_eq!(order(&world), "unknown");
    world.init();
    world.catch_up();
    assert!(order(&world)["card"].as_str().unwrap().starts_with("hmac-sha256:"));
    assert_replays_alike(&world);
}

#[test]
fn a_replay_does_not_trust_a_mirror_across_a_hole_in_an_export() {
    let world = store(STORE);
    world.db.run("UPDATE orders SET total = 1");
    assert_eq!(order(&world)["total"], "1");
    let export = world.ok("log --json");
    let lines = export.lines().filter(|line| !line.contains(r#""op":"U""#));
    world.write("short.jsonl", lines.collect::<Vec<_>>().join("\n"));
    let findings = world.json("replay short.jsonl");
    assert_eq!(each(&findings, "code"), ["row", "row_unknown"]);
    assert_says(findings[1]["message"].as_str().unwrap(), &["missing from the export"]);
}

#[test]
fn damaged_rows_cost_one_restart_and_no_verdict() {
    let world = store(STORE);
    assert_eq!(order(&world)["total"], "100");
    let mut file = std::fs::read(world.path(".pgwitness/shop.mirror")).unwrap();
    file[2 * 4096..].fill(7);
    world.write(".pgwitness/shop.mirror", file);
    world.db.run("INSERT INTO refunds DEFAULT VALUES");
    assert_says(&world.fails(2, "run --until-lsn now"), &["has been removed; run again"]);
    world.catch_up();
    assert_eq!(each(&world.transactions(), "verdict"), ["clean"; 2]);
}
