//! `wait`, and its route.

use std::time::{Duration, Instant};

use crate::api::{Api, TOKEN};
use crate::prelude::*;

/// With no timed look to speak of, any answer is that of a prompted one.
const UNHURRIED: Setup = Setup {
    config: r#"writable_tables = ["orders"]
               [witness]
               watched_tables = ["orders", "refunds"]
               look_interval = "1h""#,
    ..SHOP
};

/// The answer, which the command and the route must agree on.
#[track_caller]
fn answer(world: &World, api: &Api, id: &str) -> Value {
    let ran = Ran::of(world.command("wait --timeout 60s --json --").arg(id));
    let answer = json_lines(&ran.stdout).remove(0);
    ran.exits(i32::from(answer["state"] != "clean"));
    let id = percent_encoding::utf8_percent_encode(id, percent_encoding::NON_ALPHANUMERIC);
    assert_eq!(api.get(&format!("/v1/connectors/shop/actions/{id}?wait=60s")), answer);
    answer
}

on_every_version!(asking_prompts_a_look_and_tells_each_state);

fn asking_prompts_a_look_and_tells_each_state(version: u32) {
    let mut world = World::new(Setup { version, ..UNHURRIED });
    world.install("row-limit", "max_rows = 1");
    let api = Api::start(&mut world);
    // The first rows of a table can bring a look by themselves.
    for (count, id) in [(1, "warm-up"), (2, "one/row ü")] {
        world.act(id, &format!("INSERT INTO orders VALUES (-{count})"));
        until("it is stored", || world.transactions().len() == count);
    }
    let unasked = world.fails(1, "wait nothing --timeout 0s");
    assert_says(&unasked, &["pending", "has yet to read"]);
    assert_eq!(world.last_transaction()["verdict"], "pending");
    assert_eq!(answer(&world, &api, "one/row ü")["state"], "clean");

    world.act("two", "INSERT INTO orders VALUES (2), (3)");
    let refused = answer(&world, &api, "two");
    assert_eq!(refused["state"], "violation");
    assert_eq!(refused["findings"], json!(world.json("findings")));
    assert_says(&world.fails(1, "wait two"), &["violation  action two", "row_limit_exceeded"]);

    world.act("lazy", "SET LOCAL synchronous_commit = off; INSERT INTO orders VALUES (4)");
    let lazy = api.get("/v1/connectors/shop/actions/lazy?wait=60s");
    assert_eq!(lazy["state"], "clean", "a commit that is not flushed yet is not absent");

    let open = world.agent();
    open.run(&format!("BEGIN; {}; INSERT INTO orders VALUES (5)", begin_action("open")));
    assert_eq!(answer(&world, &api, "open")["state"], "absent");
    open.run("ROLLBACK");
    assert_eq!(answer(&world, &api, "open")["state"], "absent");

    world.db.run(&format!(
        "ALTER PUBLICATION deedglass_pub DROP TABLE refunds; {}; INSERT INTO refunds VALUES (1); \
         ALTER PUBLICATION deedglass_pub ADD TABLE refunds",
        begin_action("hidden")
    ));
    let hidden = api.get("/v1/connectors/shop/actions/hidden?wait=60s");
    assert_eq!(hidden["state"], "unverifiable");
    assert_eq!(hidden["gaps"][0]["code"], "publication_changed");
    api.host.stop();
    world.ok("verify");
}

#[test]
fn an_action_that_committed_unseen_is_missing_and_never_absent() {
    let mut world = World::new(UNHURRIED);
    world.catch_up();
    world.act("skipped", "INSERT INTO orders VALUES (1)");
    world.db.run("SELECT pg_replication_slot_advance('pgwitness_shop', pg_current_wal_lsn())");
    assert_says(
        &world.fails(1, "wait skipped --timeout 50ms"),
        &["pending", "no host is streaming"],
    );

    let api = Api::start(&mut world);
    assert_eq!(answer(&world, &api, "skipped")["state"], "missing");
}

#[test]
fn a_stream_that_is_held_up_leaves_an_action_pending() {
    let mut world = World::new(UNHURRIED);
    let proxy = world.proxied();
    let api = Api::start(&mut world);
    proxy.hold_streams(true);
    world.act("late", "INSERT INTO orders VALUES (1)");
    assert_eq!(api.get("/v1/connectors/shop/actions/late?wait=500ms")["state"], "pending");
    assert_says(&world.fails(1, "wait late --timeout 500ms"), &["pending"]);

    let waiter = world.spawn("wait late --timeout 60s");
    proxy.hold_streams(false);
    assert_says(&waiter.exits(0), &["clean"]);
    api.host.stop();
    assert_says(&world.ok("wait late --timeout 0s"), &["clean"]);
}

#[test]
fn an_inner_action_is_found_and_a_marker_never_outranks_a_ledger_row() {
    let mut world = World::new(UNHURRIED);
    world.install("row-limit", "max_rows = 1");
    let proxy = world.proxied();
    let api = Api::start(&mut world);
    world.act("outer", &format!("{}; INSERT INTO orders VALUES (1), (2)", begin_action("inner")));
    let inner = answer(&world, &api, "inner");
    assert_eq!((&inner["state"], &inner["class"]), (&json!("violation"), &json!("marker_count")));
    assert_eq!(inner["n"], answer(&world, &api, "outer")["n"]);
    assert_eq!(world.json("show inner")[0]["n"], inner["n"]);
    assert_says(&world.fails(2, "undo inner"), &["only a marker"]);

    world.act("quiet", &begin_action("within"));
    assert_eq!(answer(&world, &api, "within")["state"], "clean");

    let marker = "SELECT pg_logical_emit_message(true, 'deedglass', 'real')";
    world.db.run(marker);
    assert_eq!(answer(&world, &api, "real")["state"], "absent");
    world.act("decoy", &format!("{marker}; INSERT INTO orders VALUES (3)"));
    assert_eq!(answer(&world, &api, "decoy")["state"], "clean");
    assert_eq!(world.last_transaction()["flags"], json!(["stray_marker"]));
    assert_eq!(answer(&world, &api, "real")["state"], "unverifiable");
    proxy.hold_streams(true);
    world.act("real", "INSERT INTO orders VALUES (4), (5)");
    assert_eq!(api.get("/v1/connectors/shop/actions/real?wait=500ms")["state"], "pending");
    proxy.hold_streams(false);
    assert_eq!(answer(&world, &api, "real")["state"], "violation");
    assert_eq!(world.json("show real")[0]["class"], "bound");

    assert_eq!(answer(&world, &api, "m1500")["state"], "absent");
    world.db.run("SELECT deedglass.begin_action('m' || n, NULL, NULL, NULL, NULL) FROM generate_series(1, 1500) n");
    assert_eq!(answer(&world, &api, "m1500")["state"], "unverifiable");
}

#[test]
fn an_old_action_is_found_also_if_its_id_is_sensitive() {
    let mut world = World::shop(NEWEST);
    world.configure(&SHOP.config.replace("refunds.iban", "deedglass.ledger.action_id"));
    let api = Api::start(&mut world);
    world.act("SECRET-ID", "INSERT INTO orders VALUES (1)");
    world.db.run(
        "DO $$ BEGIN FOR id IN 2..900 LOOP INSERT INTO orders VALUES (id); COMMIT; END LOOP; END $$",
    );
    world.settle();
    assert_eq!(world.files_holding("SECRET-ID"), [""; 0]);
    assert_eq!(answer(&world, &api, "SECRET-ID")["state"], "clean");
    assert_eq!(world.json("show SECRET-ID")[0]["class"], "bound");
    assert_eq!(answer(&world, &api, "other")["state"], "absent");
}

#[test]
fn many_who_wait_share_the_looks() {
    let settings = &["shared_preload_libraries=pg_stat_statements"];
    let mut world = World::new(Setup { settings, ..UNHURRIED });
    world.db.run("CREATE EXTENSION pg_stat_statements");
    let api = Api::start(&mut world);
    let looks = || -> u128 {
        let sql = "SELECT sum(calls) FROM pg_stat_statements WHERE query LIKE '%flush_delay_' || 'ms%' OR query LIKE '%pg_current_wal_' || 'insert_lsn%'";
        world.db.value(sql).parse().unwrap()
    };
    let (before, began) = (looks(), Instant::now());
    std::thread::scope(|scope| {
        for agent in 0..40 {
            let (api, dsn) = (&api, &world.env["SHOP_AGENT_DSN"]);
            scope.spawn(move || {
                let session = sql::Sql::connect(dsn).unwrap();
                for id in agent * 10..agent * 10 + 10 {
                    let begin = begin_action(&id.to_string());
                    session.run(&format!("{begin}; INSERT INTO orders VALUES ({id})"));
                    let answer = api.get(&format!("/v1/connectors/shop/actions/{id}?wait=60s"));
                    assert_eq!(answer["state"], "clean");
                }
            });
        }
    });
    let (taken, shortest_rest) = (looks() - before, Duration::from_millis(4));
    assert!(taken > 0 && taken <= 1 + began.elapsed().as_micros() / shortest_rest.as_micros());
    assert!(taken < 400, "{taken} looks for 400 actions");
}

#[test]
fn bad_questions_are_refused() {
    let mut world = World::shop(NEWEST);
    assert_says(&world.fails(2, "wait a --data-dir elsewhere"), &["there is no store"]);
    let api = Api::start(&mut world);
    assert_says(&world.fails(2, "wait a --timeout soon"), &["not a length of time"]);
    let long = "a".repeat(1025);
    assert_says(&world.fails(2, &format!("wait {long}")), &["1 to 1024 bytes"]);
    for bad in ["a?wait=2m", "a?wait=5", "a?timeout=5s", "%FF", &long] {
        let (status, body) =
            api.send("GET", &format!("/v1/connectors/shop/actions/{bad}"), TOKEN, "");
        assert!((400..=404).contains(&status) && body.contains("error"), "{bad}: {status} {body}");
    }
}
