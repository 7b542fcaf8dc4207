//! `mirrored_tables`: plugins look rows up as they stood at a commit.

mod doubts;
mod seeded;
mod setup;

use crate::prelude::*;

on_every_version!(a_refund_is_held_to_an_order_that_is_older_than_the_witness);

const CONFIG: &str = "[witness]
    watched_tables = ['orders', 'refunds']
    sensitive_columns = ['orders.card']
    look_interval = '50ms'
    mirrored_tables = ['orders']";

const STORE: Setup = Setup {
    schema: "CREATE TABLE orders (id int PRIMARY KEY, total numeric, card text, note text);
             CREATE TABLE refunds (id serial PRIMARY KEY, order_id int, amount numeric);
             INSERT INTO orders VALUES (1, 100, '4242424242', E'a\\t\\\\N\\né'), (2, 20, NULL, NULL)",
    config: CONFIG,
    ..SHOP
};

/// With a plugin that reports order 1 on every transaction.
fn store(setup: Setup) -> World {
    let world = World::new(setup);
    world.install("looker", "table = 'orders'\nkeys = [['1']]");
    world
}

fn answers(findings: &[Value]) -> Vec<Value> {
    let rows = findings.iter().filter(|finding| finding["code"] == "row");
    rows.map(|it| serde_json::from_str(it["message"].as_str().unwrap()).unwrap()).collect()
}

/// Order 1, as a plugin sees it after a transaction that leaves it alone.
fn order(world: &World) -> Value {
    world.db.run("INSERT INTO refunds DEFAULT VALUES");
    world.catch_up();
    answers(&world.json("findings")).pop().unwrap()["after"].take()
}

#[track_caller]
fn assert_replays_alike(world: &World) {
    world.write("export.jsonl", world.ok("log --json"));
    let [live, replayed] = ["findings", "replay export.jsonl"].map(|command| {
        Vec::from_iter(world.json(command).into_iter().filter(|it| it["commit_lsn"].is_string()))
    });
    assert_eq!(each(&replayed, "message"), each(&live, "message"));
    world.ok("verify export.jsonl");
    world.ok("verify");
}

fn a_refund_is_held_to_an_order_that_is_older_than_the_witness(version: u32) {
    let world = World::new(Setup { version, ..STORE });
    let mut recorder = world.spawn("record -o live.jsonl --count 6");
    recorder.wait_for("streaming from");
    // The host is down through all of this, so the table is far ahead of it.
    for sql in [
        "INSERT INTO refunds VALUES (1, 1, 100)",
        "INSERT INTO refunds VALUES (2, 1, 100.01)",
        "UPDATE orders SET total = 500 WHERE id = 1",
        "INSERT INTO refunds VALUES (3, 1, 400)",
        "INSERT INTO orders VALUES (3, 7); INSERT INTO refunds VALUES (4, 3, 8)",
        "UPDATE orders SET total = 0",
    ] {
        world.db.run(sql);
    }
    recorder.exits(0);
    let rule = r#"table = 'refunds', code = 'over', condition = 'new.amount > lookup("public.orders", new.order_id).total'"#;
    world.install("alert", &format!("rules = [{{ {rule} }}]"));
    world.catch_up();
    assert_eq!(
        each(&world.transactions(), "verdict"),
        ["clean", "violation", "clean", "clean", "violation", "clean"]
    );
    assert_replays_alike(&world);
    assert_eq!(
        each(&world.json("replay live.jsonl"), "commit_lsn"),
        each(&world.json("findings"), "commit_lsn")
    );

    // A plugin that is written later sees the same rows, and a digest in place of the card.
    world.install("looker", "table = 'orders'\nkeys = [['1']]");
    let seen = answers(&world.json("replay export.jsonl"));
    let totals: Vec<_> =
        seen.iter().map(|it| json!([it["before"]["total"], it["after"]["total"]])).collect();
    assert_eq!(json!(totals[1..4]), json!([["100", "100"], ["100", "500"], ["500", "500"]]));
    assert_eq!(seen[0]["after"]["note"], "a\t\\N\né");
    assert!(seen[0]["after"]["card"].as_str().unwrap().starts_with("sha256:"));
    assert_eq!(
        seen[0]["after"]["card"], seen[5]["after"]["card"],
        "a snapshot conceals as the stream does"
    );
    assert_eq!(world.files_holding("4242424242"), [""; 0]);
    assert_eq!(world.records("rows").len(), 1);
}

#[test]
fn a_large_transaction_keeps_the_mirror_current_with_the_other_key_off() {
    let world = store(STORE);
    world
        .db
        .run("ALTER TABLE orders ALTER note SET STORAGE EXTERNAL, SET (toast_tuple_target = 128)");
    world.catch_up();
    world.db.run(
        "INSERT INTO refunds (amount) SELECT generate_series(1, 1500); UPDATE orders SET total = 1;
         UPDATE orders SET card = repeat('4', 3000), note = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 20) n)",
    );
    world.db.run("UPDATE orders SET total = 2 WHERE id = 1");
    world.db.run("UPDATE orders SET total = 3; TRUNCATE orders; INSERT INTO orders VALUES (1, 4)");
    world.catch_up();
    let seen = answers(&world.json("findings"));
    let totals: Vec<_> =
        seen.iter().map(|it| json!([it["before"]["total"], it["after"]["total"]])).collect();
    assert_eq!(json!(totals), json!([["100", "1"], ["1", "2"], ["2", "4"]]));
    assert_eq!(
        seen[1]["after"]["note"].as_str().unwrap().len(),
        640,
        "Postgres did not send it again"
    );
    assert_eq!(world.transactions()[1]["changes"][0]["new"]["note"], json!({"u": true}));
    assert_eq!(world.records("changes")[0]["changes"].as_array().unwrap().len(), 4);
    assert_replays_alike(&world);
}

#[test]
fn a_fixture_lists_rows() {
    let folder = Folder::new();
    folder.install("looker", "table = 'orders'\nkeys = [['7', 'a'], ['8', 'a']]");
    let rows =
        r#"{"type":"rows","table":"orders","key":["n","k"],"rows":[{"n":7,"k":"a","total":1.50}]}"#;
    let tx =
        r#"{"type":"transaction","changes":[{"op":"insert","table":"refunds","new":{"id":1}}]}"#;
    folder.write("in.jsonl", [tx, rows, tx].join("\n"));
    let findings = folder.json("replay in.jsonl");
    assert_eq!(each(&findings, "code"), ["row", "row", "row_unknown", "row", "row"]);
    let after: Vec<_> = answers(&findings).into_iter().map(|mut it| it["after"].take()).collect();
    assert_eq!(
        json!(after),
        json!(["unknown", "unknown", {"n": "7", "k": "a", "total": "1.50"}, null])
    );

    folder.write("in.jsonl", r#"{"type":"rows","table":"orders","rows":[{"n":7}]}"#);
    assert_says(&folder.fails(2, "replay in.jsonl"), &["in.jsonl:1", "no column `id`", "\"key\""]);
    folder.write("in.jsonl", r#"{"type":"boundary","watched_tables":["orders"]}"#);
    assert_says(&folder.fails(2, "replay in.jsonl"), &["public.orders is not mirrored"]);
}
