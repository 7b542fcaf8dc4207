//! What is kept of a transaction.

use sha2::{Digest, Sha256};

use crate::prelude::*;

on_every_version!(the_digest_vectors_hold, pgbench_is_witnessed_exactly_across_a_restart);

fn the_digest_vectors_hold(version: u32) {
    let vectors: Value = serde_json::from_str(include_str!("../data/digest-vectors.json")).unwrap();
    let config = "[witness]\nwatched_tables = ['orders', 'kinds']\nsensitive_columns = ['public.orders.iban']";
    let mut world = World::bare(Setup { version, schema: "SELECT", config, ..SHOP });
    assert_eq!(vectors["sensitive_columns"], json!(["public.orders.iban"]));
    for statement in vectors["setup"].as_array().unwrap() {
        world.db.run(statement.as_str().unwrap());
    }
    world.init();
    world.catch_up();
    let cases = vectors["cases"].as_array().unwrap();
    for case in cases {
        world.db.run(case["sql"].as_str().unwrap());
    }
    world.catch_up();

    let transactions = world.transactions();
    assert_eq!(transactions.len(), cases.len());
    for (tx, case) in transactions.iter().zip(cases) {
        assert_eq!(
            (&tx["counts"], &tx["changes_digest"]),
            (&case["counts"], &case["changes_digest"]),
            "{}",
            case["name"]
        );
    }
    assert_eq!(world.json("verify")[0]["digests_recomputed"], cases.len() - 1);
}

fn pgbench_is_witnessed_exactly_across_a_restart(version: u32) {
    let config = "[witness]\nwatched_tables = ['pgbench_accounts', 'pgbench_branches', 'pgbench_tellers', 'pgbench_history']";
    let mut world = World::bare(Setup { version, config, ..SHOP });
    Ran::of(world.postgres_tool("pgbench").args(["--initialize", "--quiet"])).exits(0);
    world.init();
    let host = world.start_host();
    let load =
        Running::spawn(world.postgres_tool("pgbench").args(["-n", "-c2", "-t600", "--rate=600"]));
    until("some are stored", || world.status()["head_n"].as_u64() > Some(100));
    host.signal(Signal::SIGINT);
    host.exits(0);
    let host = world.start_host();
    assert_says(&load.exits(0), &["actually processed: 1200/1200"]);
    world.settle();
    host.stop();

    let transactions = world.transactions();
    assert_eq!(transactions.len(), 1200);
    assert!(transactions.iter().all(|tx| tx["total"] == 4 && tx["verdict"] == "clean"));
    assert_eq!(transactions[0]["flags"], json!(["no_primary_key:public.pgbench_history"]));
    let delta = |tx: &Value| {
        tx["changes"][3]["new"]["delta"]["t"].as_str().unwrap().parse::<i64>().unwrap()
    };
    assert_eq!(
        transactions.iter().map(delta).sum::<i64>().to_string(),
        world.db.value("SELECT sum(abalance) FROM pgbench_accounts")
    );
}

#[test]
fn a_transaction_has_the_documented_fields() {
    let world = World::shop(NEWEST);
    world.db.run("INSERT INTO orders VALUES (42, 'paid', NULL)");
    world.act("a-1", "UPDATE orders SET id = 43, status = 'shipped'");
    world.catch_up();

    let tx = world.last_transaction();
    let expected = json!({
        "v": 1, "connector": "shop", "class": "bound", "total": 1, "flags": [], "verdict": "clean",
        "counts": {"public.orders": {"insert": 0, "update": 1, "delete": 0, "truncate": 0}},
        "changed_columns": {"public.orders": {"id": 1, "status": 1}},
        "tables": {"public.orders": {"schema": "public", "name": "orders", "key": ["id"], "columns": [
            {"name": "id", "type": "int4"}, {"name": "status", "type": "text"}, {"name": "note", "type": "text"}]}},
        "changes": [{"seq": 1, "op": "U", "table": "public.orders", "changed": ["id", "status"],
            "key": {"id": {"t": "42"}}, "new_key": {"id": {"t": "43"}},
            "old": {"id": {"t": "42"}, "status": {"t": "paid"}, "note": {"n": true}},
            "new": {"id": {"t": "43"}, "status": {"t": "shipped"}, "note": {"n": true}}}],
        "messages": [{"prefix": "deedglass", "content": "a-1", "after_seq": 0}],
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&tx[field], value, "{field}");
    }
    assert_eq!(tx["action"]["db_role"], "deedglass_agent");
    assert_eq!(tx["action"]["xid8"], tx["xid"].to_string());
    assert_eq!(world.json("log")[0]["type"], "boundary");
    assert_says(
        &world.ok("show a-1"),
        &["action a-1 by bot", "id=42", "status: 'paid' → 'shipped'"],
    );
}

#[test]
fn each_way_to_claim_an_action_gets_its_class() {
    let world = World::shop(NEWEST);
    let marker = |id: &str| format!("SELECT pg_logical_emit_message(true, 'deedglass', '{id}')");
    let row = |id: &str, xid: &str| {
        format!("INSERT INTO deedglass.ledger (action_id, xid8) VALUES ('{id}', {xid})")
    };
    let this = "pg_current_xact_id()";
    let cases = [
        ("bound", begin_action("a")),
        ("unattributed", "INSERT INTO orders VALUES (1)".into()),
        ("forged_marker", marker("a")),
        ("marker_count", format!("{}; {}", begin_action("b"), begin_action("c"))),
        ("marker_count", format!("{}; {}", begin_action("d"), marker("d"))),
        ("marker_count", row("e", this)),
        ("marker_mismatch", format!("{}; {}", row("f", this), marker("g"))),
        ("marker_mismatch", format!("{}; {}", row("h", "'7'"), marker("h"))),
        ("unattributed", "DELETE FROM deedglass.ledger WHERE action_id = 'a'".into()),
    ];
    cases.iter().for_each(|(_, sql)| drop(world.db.run(sql)));
    world.db.run(
        "SELECT pg_logical_emit_message(false, 'deedglass', 'z'); INSERT INTO elsewhere VALUES (1)",
    );
    world.catch_up();
    world.catch_up();

    assert_eq!(each(&world.transactions(), "class"), cases.map(|(class, _)| class));
    assert_eq!(world.last_transaction()["flags"], json!(["ledger_modified"]));
    assert_eq!(each(&world.records("event"), "code"), ["forged_marker_nontx"]);
}

#[test]
fn counts_and_changed_columns_are_exact_past_the_image_cap() {
    let world = World::shop(NEWEST);
    world.db.run("INSERT INTO orders SELECT g, 'paid' FROM generate_series(1, 1500) g");
    world.db.run(
        "UPDATE orders SET note = 'harmless'; UPDATE orders SET status = 'void' WHERE id = 1500",
    );
    world.catch_up();

    let tx = world.last_transaction();
    assert_eq!((&tx["total"], tx["changes"].as_array().unwrap().len()), (&json!(1501), 1000));
    assert_eq!(tx["changed_columns"], json!({"public.orders": {"note": 1500, "status": 1}}));
    assert_eq!(tx["flags"], json!(["images_truncated"]));
}

#[test]
fn oversized_values_and_transactions_are_cut_and_still_digested() {
    let world = World::shop(NEWEST);
    world.db.run("INSERT INTO orders VALUES (1, NULL, repeat('x', 1048577))");
    world.db.run(
        "INSERT INTO orders SELECT g, NULL, repeat('y', 1048576) FROM generate_series(2, 21) g",
    );
    world.catch_up();

    let [one, many] = &world.transactions()[..] else { panic!("expected two transactions") };
    let note = "x".repeat(1_048_577);
    assert_eq!(
        one["changes"][0]["new"]["note"],
        json!({"c": {"bytes": note.len(), "sha256": hex::encode(Sha256::digest(&note))}})
    );
    let change = json!({"new": {"id": {"t": "1"}, "note": {"t": note}, "status": {"n": true}}, "op": "I", "seq": 1, "table": "public.orders"});
    assert_eq!(
        one["changes_digest"],
        format!("sha256:{}", hex::encode(Sha256::digest(format!("{change}\n"))))
    );
    assert_eq!((&many["total"], many["changes"].as_array().unwrap().len()), (&json!(20), 15));
    assert!([one, many].iter().all(|tx| tx["flags"] == json!(["images_truncated"])));
}

#[test]
fn a_sensitive_value_reaches_no_file_or_log_and_a_key_changes_its_digest() {
    let mut world = World::shop(NEWEST);
    world.set_env("PGWITNESS_LOG", "trace");
    world.install("mirror", "table = 'refunds'\ncolumn = 'iban'");
    world.db.run("INSERT INTO refunds (memo, iban) VALUES ('IN-THE-OPEN', 'XX00-SECRET')");
    let mut printed = world.fails(0, "run --until-lsn now");
    world.set_env("KEY", "sixteen or more bytes");
    let sink = "[[sinks]]\nkind = 'file'\npath = 'alerts.jsonl'";
    world.configure(&format!("{}\nsensitive_key = '${{KEY}}'\n{sink}", SHOP.config));
    world.db.run("INSERT INTO refunds (memo, iban) VALUES ('IN-THE-OPEN', 'XX00-SECRET')");
    printed += &world.fails(0, "run --until-lsn now");

    let digests: Vec<_> = world
        .transactions()
        .iter()
        .map(|tx| tx["changes"][0]["new"]["iban"]["d"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!(digests[0], format!("sha256:{}", hex::encode(Sha256::digest("XX00-SECRET"))));
    let tag = crate::alerts::hmac(b"sixteen or more bytes", "XX00-SECRET");
    assert!(
        digests[1].starts_with("hmac-sha256:")
            && digests[1].ends_with(&format!(":{}", hex::encode(tag))),
        "{}",
        digests[1]
    );
    assert!(!(printed + &world.ok("log --json") + &world.ok("show")).contains("SECRET"));
    assert_eq!(world.files_holding("IN-THE-OPEN"), [".pgwitness/shop.db", "alerts.jsonl"]);
    assert_eq!(world.files_holding("SECRET"), [""; 0]);
}

#[test]
fn a_bounded_run_ends_with_the_commit_at_its_position() {
    let world = World::shop(NEWEST);
    oracle::start(&world.db);
    (1..=3).for_each(|id| drop(world.db.run(&format!("INSERT INTO orders VALUES ({id})"))));
    let second = oracle::read(&world.db, &["public.orders"])[1].commit_lsn;

    world.ok(&format!("run --until-lsn {:X}/{:X}", second >> 32, second as u32));
    assert_eq!(each(&world.transactions(), "verdict"), ["clean", "clean"]);
    world.catch_up();
    assert_eq!(world.transactions().len(), 3);
}
