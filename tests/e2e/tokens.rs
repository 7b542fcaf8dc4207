//! What each bearer token may do.

use crate::api::{Api, TOKEN, example_of};
use crate::prelude::*;

const READ: &str = "a-token-that-only-reads";
pub const VERDICT: &str = "a-token-for-verdicts-alone";

#[test]
fn each_token_has_its_own_power_and_no_more() {
    let mut world = crate::signing::signed_shop("");
    world.install("alert", "[[settings.rules]]\ntable = 'orders'\nmessage = 'note {new.note}'\noperations = ['insert']");
    world.set_env("PGWITNESS_READ_TOKEN", READ);
    world.set_env("PGWITNESS_VERDICT_TOKEN", VERDICT);
    let api = Api::start(&mut world);
    world.act("first", "INSERT INTO orders VALUES (1, NULL, 'PRIVATE')");

    let action = "/v1/connectors/shop/actions/first?wait=60s";
    assert_says(&api.send("GET", action, READ, "").1, &["note PRIVATE"]);
    let narrow: Value = serde_json::from_str(&api.send("GET", action, VERDICT, "").1).unwrap();
    assert_eq!(
        narrow,
        json!({"action": "first", "state": "violation", "findings": [{"code": "alert"}]})
    );

    let config = world.read("connectors/shop.toml");
    let mut checked = 0;
    for (path, operations) in api.get("/openapi.json")["paths"].as_object().unwrap() {
        let (path, is_action) = (example_of(path), path.contains("/actions/"));
        for method in operations.as_object().unwrap().keys().map(|it| it.to_uppercase()) {
            let body = r#"{"sensitive_columns": []}"#;
            let status = |token| api.send(&method, &path, token, body).0;
            if is_action || ["/healthz", "/readyz"].contains(&&*path) {
                assert_eq!([status(READ), status(VERDICT)], [200, 200], "{path}");
                continue;
            }
            assert_eq!(status(VERDICT), 403, "{method} {path}");
            if !path.ends_with("/stream") {
                assert_eq!(
                    status(READ),
                    if method == "GET" || path == "/v1/session" { 200 } else { 403 },
                    "{method} {path}"
                );
            }
            checked += 1;
        }
    }
    assert_eq!((checked, world.read("connectors/shop.toml")), (23, config));
    assert_eq!(api.send("GET", "/readyz", VERDICT, "").1, r#"{"ready":true}"#);
    assert_eq!(api.send("GET", "/elsewhere", VERDICT, "").0, 403);
    api.host.stop();
}

#[test]
fn a_weak_or_shared_token_is_refused_and_the_narrow_ones_can_stand_alone() {
    let mut world = World::shop(NEWEST);
    world.set_env("PGWITNESS_API_TOKEN", TOKEN);
    for (token, cause) in [("short", "16 or more"), (TOKEN, "is the same as")] {
        world.set_env("PGWITNESS_VERDICT_TOKEN", token);
        let refusal = world.fails(2, "run --listen 127.0.0.1:0");
        assert_says(&refusal, &["PGWITNESS_VERDICT_TOKEN", cause]);
    }
    world.set_env("PGWITNESS_API_TOKEN", "");
    world.set_env("PGWITNESS_VERDICT_TOKEN", VERDICT);
    let api = Api::of(world.spawn("run --listen 127.0.0.1:0"));
    let status = |token| api.send("GET", "/v1/connectors/shop/actions/a?wait=0s", token, "").0;
    assert_eq!([status(VERDICT), status(TOKEN), status("")], [200, 401, 401]);
}
