//! `history`, `summary`, the order and forms of lists, and the stream; each through the CLI and the API.

use std::io::{BufRead, BufReader};

use crate::api::{Api, TOKEN};
use crate::prelude::*;

const BASE: &str = "/v1/connectors/shop";

/// What a command logged as warnings must be what the API gives.
#[track_caller]
fn assert_same_warnings(stderr: &str, answer: &Value) {
    let warnings = answer["warnings"].as_array().cloned().unwrap_or_default();
    assert_eq!(stderr.lines().count(), warnings.len(), "{stderr}\n{warnings:?}");
    warnings.iter().for_each(|warning| assert_says(stderr, &[warning.as_str().unwrap()]));
}

/// The items that both give, and the command's warnings.
#[track_caller]
fn both(world: &World, api: &Api, command: &str, route: &str) -> (Vec<Value>, String) {
    let ran = world.run(&format!("{command} --json")).exits(0);
    let mut items = json_lines(&ran.stdout);
    items.retain(|it| !command.starts_with("log") || it["type"] == "transaction");
    assert_eq!(api.all(&format!("{route}&")), items, "{command}");
    assert_same_warnings(&ran.stderr, &api.get(&format!("{BASE}/{route}&limit=1000")));
    (items, ran.stderr)
}

/// So that no verdict changes between two answers.
fn await_verdicts(world: &World) {
    world.settle();
    until("no verdict is pending", || world.json("summary")[0]["pending"] == 0);
}

fn actions(items: &[Value]) -> Vec<&str> {
    items.iter().map(|it| it["action"]["action_id"].as_str().unwrap_or("-")).collect()
}

#[test]
fn a_history_has_only_its_row_also_from_deep_in_a_large_transaction() {
    let mut world = World::shop(NEWEST);
    world.configure(&format!("{}\nkeep_all_changes = true", SHOP.config));
    let api = Api::start(&mut world);
    world.act(
        "load",
        "INSERT INTO orders SELECT g, 'new', repeat('x', 500) FROM generate_series(1, 3000) g",
    );
    world.act(
        "pay",
        "UPDATE orders SET status = 'paid'; UPDATE orders SET note = '' WHERE id = 2500",
    );
    world.act("other", "UPDATE orders SET status = 'lost' WHERE id = 7");
    world.db.run("DELETE FROM orders WHERE id = 2500");
    await_verdicts(&world);

    let (steps, warnings) =
        both(&world, &api, "history orders 2500", "history?table=orders&key=2500");
    assert_eq!((actions(&steps), &*warnings), (vec!["load", "pay", "-"], ""));
    let changes: Vec<_> =
        steps.iter().flat_map(|it| it["changes"].as_array().unwrap().clone()).collect();
    assert_eq!(changes.len(), 4);
    assert!(changes.iter().all(|change| change["key"]["id"]["t"] == "2500"));
    assert!(json!(steps).to_string().len() < 8000);
    let command = "history orders id=2500 --changed note --newest-first";
    let (steps, _) = both(&world, &api, command, "history?table=orders&key=2500&changed=note");
    assert_eq!((actions(&steps), steps[0]["changes"].as_array().unwrap().len()), (vec!["pay"], 1));
    let text = world.ok("history orders 2500");
    assert_says(&text, &["action pay by bot", "status: 'new' → 'paid'", "unattributed"]);
    assert_eq!(text.lines().count(), 7);

    assert_eq!(api.get(&format!("{BASE}/transactions/load")), world.json("show load")[0]);
    assert_says(&world.ok("history orders 9999"), &["No stored change"]);
    assert_says(&world.fails(2, "history ordres 1"), &["did you mean"]);
    assert_eq!(api.send("GET", &format!("{BASE}/history?table=orders"), TOKEN, "").0, 400);
}

#[test]
fn a_history_follows_the_order_of_its_key_and_says_what_could_hide_a_change() {
    let schema = "CREATE TABLE orders (a int, b int, n int, PRIMARY KEY (a, b))";
    let mut world =
        World::new(Setup { schema, config: "witness.watched_tables = ['orders']", ..SHOP });
    let api = Api::start(&mut world);
    world.db.run("INSERT INTO orders VALUES (1, -2, 10), (-2, 1, 20)");
    await_verdicts(&world);
    for key in ["1 -2", "b=-2 a=1"] {
        let steps = world.json(&format!("history orders {key}"));
        assert_eq!(steps[0]["changes"].as_array().unwrap().len(), 1);
        assert_eq!(steps[0]["changes"][0]["new"]["n"]["t"], "10");
    }
    assert_says(&world.fails(2, "history orders 1"), &["is (a, b)"]);

    world.db.run("UPDATE orders SET n = 0; INSERT INTO orders SELECT 3, generate_series(1, 1500); UPDATE orders SET n = 1");
    world.db.run("TRUNCATE orders");
    await_verdicts(&world);
    let (steps, warnings) =
        both(&world, &api, "history orders 1 -2", "history?table=orders&key=1&key=-2");
    assert_eq!(steps.len(), 2);
    assert_says(&warnings, &["again past the image cap", "in 1 other place"]);
}

#[test]
fn lists_go_either_way_filter_by_column_and_have_a_short_form() {
    let mut world = World::shop(NEWEST);
    world.install("unruly", "");
    let api = Api::start(&mut world);
    // Enough for several full blocks, with small ones after them.
    for id in 0..25 {
        let rows = format!(
            "SELECT {id} * 2 + g, repeat('x', 20000), 'count' FROM generate_series(0, 1) g"
        );
        world.act(&format!("a{id}"), &format!("INSERT INTO orders {rows}"));
    }
    world.act("status", "UPDATE orders SET status = 'paid', note = note WHERE id = 1");
    world.db.run("ALTER TABLE orders RENAME status TO stage");
    world.act("stage", "UPDATE orders SET stage = 'sent' WHERE id = 1");
    await_verdicts(&world);

    for (command, route) in [("log", "transactions"), ("findings", "findings")] {
        let (mut oldest_first, _) = both(&world, &api, command, &format!("{route}?short=false"));
        let newest_first = format!("{route}?newest_first=true");
        let (newest_first, _) =
            both(&world, &api, &format!("{command} --newest-first"), &newest_first);
        oldest_first.reverse();
        assert!(newest_first.len() > 25 && newest_first == oldest_first, "{command}");
    }
    assert_eq!(
        actions(&world.json("log --newest-first --table orders --class bound --limit 2")),
        ["stage", "status"]
    );

    let (changed, _) =
        both(&world, &api, "log --changed stage --short", "transactions?changed=stage&short=true");
    assert_eq!(actions(&changed), ["status", "stage"]);
    assert!(!json!(changed).to_string().contains("paid"));
    let full = world.json("show status").remove(0);
    for (field, value) in
        changed[0].as_object().unwrap().iter().filter(|(field, _)| *field != "findings")
    {
        assert_eq!(full[field], *value, "{field}");
    }
    assert_eq!(changed[0]["findings"][0]["n"], full["findings"][0]["n"]);
    assert_eq!(
        both(&world, &api, "log --changed note", "transactions?changed=note").0,
        [Value::Null; 0]
    );
    assert_says(&world.fails(2, "log --table orders --changed stag"), &["did you mean `stage`"]);
    assert_says(
        &both(&world, &api, "findings --plugin unruli", "findings?plugin=unruli").1,
        &["did you mean"],
    );

    let lsn = full["commit_lsn"].as_str().unwrap().replace('/', "%2F");
    assert_eq!(api.get(&format!("{BASE}/transactions/{lsn}")), full);
    assert_eq!(api.send("GET", &format!("{BASE}/transactions/none"), TOKEN, "").0, 404);

    world.ok(&format!("prune --before {}", full["committed_at"].as_str().unwrap()));
    let (resumed, _) = events(&api, "agent=nobody", Some("1")).next().unwrap();
    assert_says(resumed["warning"].as_str().unwrap(), &["were pruned"]);
    let mut left = world.json("log --short");
    left.reverse();
    assert!(left.len() < 20 && world.json("log --short --newest-first") == left);
    assert_says(
        &both(&world, &api, "history orders 1", "history?table=orders&key=1").1,
        &["were pruned"],
    );
}

#[test]
fn an_answer_says_when_a_gap_a_move_or_a_new_name_could_hide_a_change() {
    let mut world = World::new(Setup {
        schema: "CREATE TABLE events (id int, side int, what text, PRIMARY KEY (id, side)) PARTITION BY LIST (side);
                 CREATE TABLE left_side PARTITION OF events FOR VALUES IN (0);
                 CREATE TABLE right_side PARTITION OF events FOR VALUES IN (1);
                 CREATE TABLE orders (id int PRIMARY KEY, note text); INSERT INTO orders VALUES (1, 'PRIVATE')",
        config: "[witness]\nwatched_tables = ['events', 'orders']\nmirrored_tables = ['orders']",
        ..SHOP
    });
    let warnings = |world: &World, command: &str| world.run(command).exits(0).stderr;
    world.db.run("INSERT INTO events VALUES (1, 0, 'a')");
    world.catch_up();
    assert!(
        world.ok("log --json").contains("PRIVATE")
            && !world.ok("log --json --short").contains("PRIVATE")
    );
    let questions = [
        "history events 1 0 --since now",
        "history left_side 1 0",
        "summary --since now --agent bot",
    ];
    for question in questions.into_iter().chain(["log --changed what"]) {
        assert_eq!(warnings(&world, question), "", "{question}");
    }

    world.db.run("UPDATE events SET side = 1, what = 'b'");
    world.catch_up();
    assert_says(&warnings(&world, "log --changed what"), &["may be incomplete"]);

    world.db.run("ALTER PUBLICATION deedglass_pub DROP TABLE events");
    world.halts("publication_invalid");
    for question in questions {
        assert_says(&warnings(&world, question), &["may be incomplete"]);
    }

    world.db.run("ALTER TABLE orders RENAME TO sales");
    world.configure("witness.watched_tables = ['events', 'sales']");
    world.init();
    world.catch_up();
    assert_says(&warnings(&world, "history sales 1"), &["added or renamed"]);
}

#[test]
fn a_summary_counts_by_agent_table_and_code() {
    let mut world = World::shop(NEWEST);
    world.install("row-limit", "max_rows = 2");
    let api = Api::start(&mut world);
    world.act("a", "INSERT INTO orders VALUES (1), (2), (3)");
    world.act("b", "DELETE FROM orders WHERE id = 1");
    world.db.run("INSERT INTO refunds VALUES (1), (2); UPDATE orders SET status = 'x'");
    await_verdicts(&world);
    world.ok("ack --action a --note fine");

    let summary = world.json("summary").remove(0);
    assert_eq!(api.get(&format!("{BASE}/summary")), summary);
    let counts = |insert, update, delete| json!({"insert": insert, "update": update, "delete": delete, "truncate": 0});
    assert_eq!(
        summary,
        json!({
            "transactions": 3, "changes": 8, "clean": 1, "violation": 2, "pending": 0, "unverifiable": 0,
            "by_agent": [
                {"agent": "bot", "transactions": 2, "changes": 4, "clean": 1, "violation": 1, "pending": 0, "unverifiable": 0},
                {"agent": null, "transactions": 1, "changes": 4, "clean": 0, "violation": 1, "pending": 0, "unverifiable": 0},
            ],
            "by_table": [
                {"table": "public.orders", "transactions": 3, "counts": counts(3, 2, 1)},
                {"table": "public.refunds", "transactions": 1, "counts": counts(2, 0, 0)},
            ],
            "by_code": [
                {"plugin": "row-limit", "code": "row_limit_exceeded", "class": "violation", "severity": "error", "count": 2, "open": 1},
            ],
        })
    );
    assert_eq!(api.get(&format!("{BASE}/summary?table=refunds"))["changes"], 2);
    assert_says(
        &world.ok("summary --agent bot"),
        &["2 transactions with 4 changes", "row_limit_exceeded"],
    );
}

/// Each event's data, with the last id before it.
fn events(
    api: &Api,
    query: &str,
    last_id: Option<&str>,
) -> impl Iterator<Item = (Value, String)> + use<> {
    let config = ureq::Agent::config_builder().proxy(None);
    let agent: ureq::Agent =
        config.timeout_global(Some(std::time::Duration::from_secs(120))).build().into();
    let mut request = agent.get(format!("{}{BASE}/stream?{query}", api.base));
    if let Some(id) = last_id {
        request = request.header("last-event-id", id);
    }
    let response = request.header("authorization", format!("Bearer {TOKEN}")).call().unwrap();
    let mut id = String::new();
    BufReader::new(response.into_body().into_reader()).lines().filter_map(move |line| {
        match line.unwrap().split_once(": ")? {
            ("data", json) => return Some((serde_json::from_str(json).unwrap(), id.clone())),
            (_, new) => id = new.to_owned(),
        }
        None
    })
}

#[test]
fn the_stream_gives_new_records_and_then_their_verdicts_and_can_be_resumed() {
    let mut world = World::new(Setup { settings: &["max_prepared_transactions=1"], ..SHOP });
    let api = Api::start(&mut world);
    world.act("before", "INSERT INTO orders VALUES (0)");
    world.ok("wait before --timeout 60s");
    let head = world.status()["head_n"].clone();
    let mut stream = events(&api, "short=true&table=orders&class=bound", None);
    let mut follower = world.spawn(&format!(
        "log --follow --verdicts --short --json --table orders --class bound --after {head}"
    ));

    world.db.run("BEGIN; ANALYZE refunds; PREPARE TRANSACTION 'stuck'");
    world.act("first", "INSERT INTO orders VALUES (1)");
    world.act("second", "INSERT INTO orders VALUES (2)");
    let (mut seen, ids): (Vec<_>, Vec<_>) = stream.by_ref().take(2).unzip();
    assert_eq!(
        (actions(&seen), each(&seen, "verdict")),
        (vec!["first", "second"], vec!["pending"; 2])
    );
    follower.wait_for("second");
    world.db.run("COMMIT PREPARED 'stuck'");
    seen.extend(stream.take(2).map(|(event, _)| event));
    for (transaction, verdict) in seen[..2].iter().zip(&seen[2..]) {
        let (n, commit_lsn) = (&transaction["n"], &transaction["commit_lsn"]);
        assert_eq!(
            *verdict,
            json!({"type": "verdict", "n": n, "commit_lsn": commit_lsn, "verdict": "clean"})
        );
    }
    until("the command has printed the same", || follower.output().lines().count() == 4);
    assert_eq!(json_lines(&follower.output()), seen);

    let resumed: Vec<_> =
        events(&api, "class=bound", Some(&ids[1])).take(2).map(|(event, _)| event).collect();
    assert_eq!(resumed, world.transactions()[1..]);

    let open: Vec<_> = (0..16)
        .map(|_| {
            // Those that were dropped give their turns back within a moment.
            eventually("a stream opens", || {
                let mut socket =
                    std::net::TcpStream::connect(api.base.trim_start_matches("http://")).unwrap();
                let request = format!(
                    "GET {BASE}/stream HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {TOKEN}\r\n\r\n"
                );
                std::io::Write::write_all(&mut socket, request.as_bytes()).unwrap();
                let status = BufReader::new(&socket).lines().next().unwrap().unwrap();
                status.contains("200").then_some(socket)
            })
        })
        .collect();
    assert_eq!(api.send("GET", &format!("{BASE}/stream"), TOKEN, "").0, 503);
    api.host.stop();
    drop(open);
}

#[test]
fn a_key_column_may_have_an_equals_sign_in_its_name() {
    let world = World::new(Setup {
        schema: r#"CREATE TABLE odd ("k=1" text PRIMARY KEY)"#,
        config: "[witness]\nwatched_tables = ['odd']",
        ..SHOP
    });
    world.db.run("INSERT INTO odd VALUES ('a=b')");
    world.db.run("INSERT INTO odd VALUES ('other')");
    world.catch_up();
    for command in
        ["history odd a=b", r#"history odd "k=1"=a=b"#, r#"log --table odd --key "k=1"=a=b"#]
    {
        assert_eq!(world.json(command).len(), 1, "{command}");
    }
}
