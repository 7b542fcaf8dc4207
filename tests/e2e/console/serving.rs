//! `serve`, and `demo --console`.

use crate::api::{Api, TOKEN};
use crate::prelude::*;

/// With the token in the link that it printed, if there is one.
fn serve(folder: &Folder, command: &str) -> (Api, String) {
    let mut host = folder.spawn(&format!("{command} --listen 127.0.0.1:0"));
    host.wait_for("Ctrl-C");
    let printed = host.output();
    let link = printed.split("The console is at ").nth(1).unwrap().lines().next().unwrap();
    let (base, token) = link.split_once("/console/").unwrap();
    (Api { base: base.into(), host }, token.trim_start_matches("#token=").into())
}

fn get(api: &Api, token: &str, path: &str) -> Value {
    let (status, body) = api.send("GET", &format!("/v1/connectors/{path}"), token, "");
    assert_eq!(status, 200, "{path}: {body}");
    serde_json::from_str(&body).unwrap()
}

#[test]
fn the_stores_are_served_with_or_without_a_host() {
    let mut world = crate::signing::signed_shop("");
    world.install("row-limit", "max_rows = 1");
    world.act("first", "INSERT INTO orders VALUES (1), (2)");
    world.catch_up();
    assert_says(&world.fails(2, "serve"), &["PGWITNESS_API_TOKEN"]);
    world.set_env("PGWITNESS_API_TOKEN", TOKEN);
    assert_says(&world.fails(2, "serve --data-dir elsewhere"), &["there is no store"]);
    let (api, _) = serve(&world, "serve");
    assert_eq!(api.get("/v1/connectors/shop")["state"], "stopped");
    assert_eq!(api.get("/v1/connectors/shop/transactions/first/receipt")["type"], "receipt");
    let all = r#"{"by": "me", "note": "seen", "all": true}"#;
    assert_eq!(api.send("POST", "/v1/connectors/shop/acknowledgements", TOKEN, all).0, 200);
    assert_eq!(world.json("findings --open"), [Value::Null; 0]);
    for (method, path) in [("PATCH", "/v1/connectors/shop"), ("GET", "/metrics")] {
        assert_says(&api.send(method, path, TOKEN, "{}").1, &["only a running host"]);
    }

    let host = world.start_host();
    world.act("second", "INSERT INTO orders VALUES (3)");
    assert_eq!(api.get("/v1/connectors/shop/actions/second?wait=60s")["state"], "clean");
    assert_eq!(api.get("/v1/connectors/shop")["state"], "streaming");
    host.stop();
    api.host.stop();
    world.ok("verify --key shop.pub");
}

#[test]
fn a_recording_is_served_as_replay_judges_it_and_leaves_nothing_behind() {
    let mut world = World::shop(NEWEST);
    let hide = "BEGIN; INSERT INTO refunds DEFAULT VALUES; ALTER PUBLICATION deedglass_pub DROP TABLE refunds;
                ALTER PUBLICATION deedglass_pub ADD TABLE refunds; COMMIT";
    for sql in [hide, "INSERT INTO orders VALUES (9)"] {
        world.db.run(sql);
        world.catch_up();
    }
    world.ok("prune --before 1ms");
    for sql in
        [hide, "SELECT", "INSERT INTO orders VALUES (1)", "INSERT INTO orders VALUES (2), (3)"]
    {
        world.db.run(sql);
        world.catch_up();
    }
    assert_eq!(each(&world.transactions(), "verdict"), ["unverifiable", "clean", "clean"]);
    assert_eq!(world.records("gap")[0]["id"], 2);
    world.write("export.jsonl", world.ok("log --json"));
    world.write(
        "typed.jsonl",
        r#"{"type": "transaction", "changes": [{"op": "I", "table": "t", "new": {"id": 1}}]}"#,
    );
    world.ok("backup monday.db");
    world.install("row-limit", "max_rows = 1");
    std::fs::create_dir(world.path("scratch")).unwrap();
    let scratch = world.path("scratch");
    world.set_env("TMPDIR", scratch.to_str().unwrap());

    for (file, connector, verdicts) in [
        ("export.jsonl", "recording", &["unverifiable", "clean", "violation"][..]),
        ("typed.jsonl", "recording", &["clean"]),
        ("monday.db", "monday", &["unverifiable", "clean", "clean"]),
    ] {
        let (api, token) = serve(&world, &format!("serve {file}"));
        let page = get(&api, &token, &format!("{connector}/transactions"));
        assert_eq!(each(page["items"].as_array().unwrap(), "verdict"), verdicts, "{file}");
        let status = get(&api, &token, connector);
        assert!(status["halt"].is_null(), "{status}");
        assert_eq!(api.send("GET", "/v1/connectors", "", "").0, 401);
        let route = format!("/v1/connectors/{connector}/acknowledgements");
        assert_eq!(api.send("POST", &route, &token, "{}").0, 409);
        api.host.stop();
        assert_eq!(scratch.read_dir().unwrap().count(), 0);
    }
    world.write("broken.jsonl", "{\"type\": \"transaction\"");
    assert_says(&world.fails(2, "serve broken.jsonl"), &["broken.jsonl:1"]);
}

#[test]
fn the_demo_goes_on_with_live_traffic_behind_a_link_that_signs_in() {
    let mut folder = Folder::new();
    let bin = std::env::var(format!("PGWITNESS_POSTGRES_{NEWEST}")).unwrap();
    folder.set_env("PGWITNESS_POSTGRES_BIN", bin);
    let (api, token) = serve(&folder, "demo --console");
    until("more than the story has happened", || {
        get(&api, &token, "shop/summary")["transactions"].as_u64() > Some(5)
    });
    assert_says(&api.host.stop(), &["The server is removed"]);

    folder.set_env("PGWITNESS_POSTGRES_BIN", "nowhere");
    let (api, token) = serve(&folder, "demo --console");
    assert_eq!(get(&api, &token, "recording/summary")["transactions"], 4);
    api.host.stop();
}
