//! Plugins through a migration, and the scope that the host gives any of them.

use super::*;

const SINK: &str = "[[sinks]]\nkind = 'file'\npath = 'alerts.jsonl'";

fn shop() -> World {
    let mut world = World::bare(SHOP);
    world.db.run("CREATE ROLE loader LOGIN PASSWORD 'loader'; GRANT ALL ON orders TO loader");
    world.configure(&format!("service_roles = ['loader']\n{}\n{SINK}", SHOP.config));
    world.init();
    world.db.run("INSERT INTO orders VALUES (1, 'new', 'a')");
    world.catch_up();
    world
}

fn alerts(world: &World) -> Vec<Value> {
    json_lines(&world.read("alerts.jsonl"))
}

fn guard(column: &str) -> String {
    format!("rules = [{{ table = 'orders', immutable = ['{column}'] }}]")
}

fn scope(world: &World, plugin: &str, scope: &str, settings: &str) {
    world.install(plugin, settings);
    world.write(&format!("plugins/{plugin}.toml"), format!("{scope}\n[settings]\n{settings}"));
}

#[test]
fn a_rule_follows_a_rename_in_a_replay_under_either_name() {
    let world = shop();
    world.install("column-guard", &guard("note"));
    world.act("before", "UPDATE orders SET note = 'b'");
    world.catch_up();
    world.db.run("ALTER TABLE orders RENAME note TO remark; ALTER TABLE orders ADD late int");
    world.act("after", "UPDATE orders SET remark = 'c'");
    world.act("innocent", "UPDATE orders SET status = 'paid', late = 1");
    world.catch_up();
    assert_eq!(each(&world.transactions(), "verdict"), ["violation", "violation", "clean"]);

    world.write("all.jsonl", world.ok("log --json"));
    let live = world.json("findings");
    for column in ["note", "remark"] {
        world.install("column-guard", &guard(column));
        assert_eq!(
            each(&world.json("replay all.jsonl"), "commit_lsn"),
            each(&live, "commit_lsn"),
            "{column}"
        );
    }
    world.install("column-guard", &guard("late"));
    let found = world.json("replay all.jsonl");
    assert_eq!(
        each(&found, "class"),
        ["gap", "gap", "violation"],
        "it is suspended until the column is there"
    );
    world.install("column-guard", &guard("never"));
    assert_says(&world.fails(2, "replay all.jsonl"), &["has no column never"]);
}

#[test]
fn a_plugin_that_no_longer_fits_is_told_of_once_and_stops_nothing() {
    let world = shop();
    world.install("column-guard", &guard("note"));
    world.install("append-only", "tables = ['refunds']");
    world.catch_up();
    world.db.run("ALTER TABLE orders DROP note");
    for round in 0..3 {
        world.catch_up();
        world.act(&format!("unchecked-{round}"), "UPDATE orders SET status = status || '.'");
        world.db.run("INSERT INTO refunds DEFAULT VALUES");
    }
    world.db.run("DELETE FROM refunds");
    world.catch_up();
    let expected = [&["unverifiable", "clean"].repeat(3)[..], &["violation"]].concat();
    assert_eq!(each(&world.transactions(), "verdict"), expected);
    assert_eq!(each(&alerts(&world), "plugin"), ["column-guard", "append-only"]);
    assert_eq!(alerts(&world)[0]["severity"], "critical");
    assert_says(
        world.status()["plugins"][1]["suspended"].as_str().unwrap(),
        &["has no column note"],
    );
    assert_eq!(world.check_line("plugins")["status"], "fail");
    world.write("all.jsonl", world.ok("log --json"));
    assert_eq!(
        each(&world.json("replay all.jsonl"), "message"),
        each(&world.json("findings"), "message")
    );

    let host = world.start_host();
    world.db.run("ALTER TABLE orders ADD note text");
    until("it fits again", || world.status()["plugins"][1]["suspended"].is_null());
    world.act("caught", "UPDATE orders SET note = 'x'");
    world.settle();
    host.stop();
    assert_eq!(world.last_transaction()["verdict"], "violation");
    // Settings that never fitted are a mistake, and are refused.
    world.install("column-guard", &guard("nope"));
    assert_says(&world.fails(2, "run --until-lsn now"), &["cannot start"]);
}

#[test]
fn a_plugin_whose_table_left_while_the_host_was_down_is_told_of_at_the_start() {
    let world = shop();
    world.install("append-only", "tables = ['refunds']");
    world.catch_up();
    world.configure(&format!("[witness]\nwatched_tables = ['orders']\n{SINK}"));
    world.catch_up();
    world.catch_up();
    assert_eq!(each(&alerts(&world), "code"), ["plugin_suspended", "policy_weakened"]);
}

#[test]
fn a_role_is_exempt_only_in_an_action_that_is_bound() {
    let world = shop();
    let loader = Sql::connect(&world.dsn_of("loader")).unwrap();
    let change = "UPDATE orders SET note = note || '.'";
    let verdicts = |round: &str| {
        loader.run(&format!("{}; {change}", begin_action(&format!("{round}-bound"))));
        loader.run(change);
        loader.run(&format!(
            "{}; {}; {change}",
            begin_action(&format!("{round}-a")),
            begin_action(&format!("{round}-b"))
        ));
        world.agent().run(&format!(
            "SELECT deedglass.begin_action('{round}', 'loader', 'loader', NULL, NULL); {change}"
        ));
        world.catch_up();
        let transactions = world.transactions();
        each(&transactions[transactions.len() - 4..], "verdict").join(" ")
    };
    scope(&world, "column-guard", "except_roles = ['loader']", &guard("note"));
    assert_eq!(verdicts("except"), "clean violation violation violation");
    scope(&world, "column-guard", "only_roles = ['loader']", &guard("note"));
    assert_eq!(verdicts("only"), "violation violation violation clean");
    assert_says(
        with_code(&alerts(&world), "policy_weakened")[0]["message"].as_str().unwrap(),
        &["only the actions of loader"],
    );
    let in_force = &world.records("plugins").pop().unwrap()["plugins"][0];
    assert_eq!(
        json!([in_force["mode"], in_force["only_roles"], in_force["settings"]]),
        json!(["enforce", ["loader"], {"rules": [{"table": "orders", "immutable": ["note"]}]}])
    );

    // A role that is concealed is on no list.
    world.configure(&SHOP.config.replace("refunds.iban", "deedglass.ledger.db_role"));
    assert_eq!(verdicts("concealed"), ["violation"; 4].join(" "));
    scope(&world, "column-guard", "only_roles = ['laoder']", &guard("note"));
    assert_says(world.check_line("names")["message"].as_str().unwrap(), &["laoder", "loader"]);
    scope(&world, "column-guard", "only_roles = []", &guard("note"));
    assert_says(&world.fails(2, "run --until-lsn now"), &["only_roles is empty"]);
}

#[test]
fn a_shadow_plugin_changes_no_verdict_and_pages_nobody() {
    let world = shop();
    scope(
        &world,
        "column-guard",
        "mode = 'shadow'",
        &format!("{}\n[limits]\nfindings = 1", guard("note")),
    );
    world.install("mirror", "table = 'orders'\ncolumn = 'id'\nedition = 9007199254740993");
    world.catch_up();
    for extension in ["wasm", "toml"] {
        std::fs::remove_file(world.path(&format!("plugins/mirror.{extension}"))).unwrap();
    }
    world.catch_up();
    assert_eq!(
        world.records("plugins")[1]["plugins"][1]["settings"]["edition"],
        "9007199254740993"
    );
    std::fs::remove_file(world.path("alerts.jsonl")).unwrap();

    world.act("would-be", "UPDATE orders SET note = 'b'");
    world.catch_up();
    world.db.run("ALTER TABLE orders DROP note");
    world.catch_up();
    world.act("unchecked", "UPDATE orders SET status = 'b'");
    world.catch_up();
    let findings = world.json("findings --plugin column-guard");
    let would_be: Vec<_> = findings
        .iter()
        .map(|it| json!([it["class"], it["severity"], it["shadow"]["class"]]))
        .collect();
    assert_eq!(
        json!(would_be),
        json!([["note", "info", "violation"], ["note", "info", "gap"], ["note", "info", "gap"]])
    );
    assert_says(findings[0]["message"].as_str().unwrap(), &["would have been a violation"]);
    assert_eq!(each(&world.transactions(), "verdict"), ["clean"; 2]);
    assert_eq!(alerts(&world), [Value::Null; 0]);
    assert_says(&world.ok("status"), &["(shadow)"]);
    world.ok("verify");
}

#[test]
fn moving_a_plugin_into_the_shadow_weakens_the_policy() {
    let world = shop();
    world.install("column-guard", &guard("note"));
    let host = world.start_host();
    scope(&world, "column-guard", "mode = 'shadow'", &guard("note"));
    let alert = eventually("it is told", || alerts(&world).pop());
    host.stop();
    assert_eq!(alert["message"], "the plugin column-guard is now in shadow mode");
}

#[test]
fn a_plugin_that_leaves_the_shadow_suspended_is_told_of() {
    let world = shop();
    scope(&world, "column-guard", "mode = 'shadow'", &guard("note"));
    let host = world.start_host();
    world.db.run("ALTER TABLE orders DROP note");
    until("it is suspended", || world.status()["plugins"][0]["suspended"].is_string());
    assert_eq!(alerts(&world), [Value::Null; 0]);
    scope(&world, "column-guard", "", &guard("note"));
    let alert = eventually("it is told", || alerts(&world).pop());
    host.stop();
    assert_eq!(json!([alert["code"], alert["severity"]]), json!(["plugin_suspended", "critical"]));
}
