//! The HTTP interface.

use crate::prelude::*;

pub const TOKEN: &str = "a-token-of-enough-length";

pub struct Api {
    pub base: String,
    pub host: Running,
}

impl Api {
    pub fn start(world: &mut World) -> Self {
        world.set_env("PGWITNESS_API_TOKEN", TOKEN);
        Self::of(world.spawn("run --listen 127.0.0.1:0"))
    }

    pub fn of(mut host: Running) -> Self {
        host.wait_for("streaming from");
        Self::listening(host)
    }

    /// Whether or not it streams.
    pub fn listening(mut host: Running) -> Self {
        host.wait_for("the console is at");
        Self {
            base: host
                .output()
                .split("listening on ")
                .nth(1)
                .unwrap()
                .lines()
                .next()
                .unwrap()
                .to_owned(),
            host,
        }
    }

    pub fn send(&self, method: &str, path: &str, token: &str, body: &str) -> (u16, String) {
        let agent: ureq::Agent =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.base));
        let mut response = agent
            .run(request.header("authorization", format!("Bearer {token}")).body(body).unwrap())
            .unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let (status, body) = self.send("GET", path, TOKEN, "");
        assert_eq!(status, 200, "{path}: {body}");
        serde_json::from_str(&body).unwrap_or(body.into())
    }

    /// Every item, two at a time.
    pub fn all(&self, list: &str) -> Vec<Value> {
        let (mut items, mut after) = (Vec::new(), json!(0));
        while !after.is_null() {
            let page = self.get(&format!("/v1/connectors/shop/{list}limit=2&after={after}"));
            items.extend(page["items"].as_array().unwrap().iter().cloned());
            after = page["next"].clone();
        }
        items
    }
}

/// A documented path, about the action `first` and order 1.
pub fn example_of(path: &str) -> String {
    let path = path.replace("{id}", "shop").replace("{action}", "first");
    path.replace("{transaction}", "first").replace("/history", "/history?table=orders&key=1")
}

#[test]
fn every_documented_route_answers_and_all_but_health_need_the_token() {
    let mut world = crate::signing::signed_shop("");
    assert_says(&world.fails(2, "run --listen 127.0.0.1:0"), &["PGWITNESS_API_TOKEN"]);
    let api = Api::start(&mut world);
    let (document, password) =
        (api.get("/openapi.json"), world.env["SHOP_WITNESS_DSN"].split([':', '@']).nth(2).unwrap());
    let paths = document["paths"].as_object().unwrap();
    assert_eq!(paths.len(), 23);
    world.act("first", "INSERT INTO orders VALUES (1)");
    world.ok("wait first --timeout 60s");
    for path in paths.keys().map(|path| example_of(path)) {
        if !path.ends_with("/stream") && !path.ends_with("/acknowledgements") {
            let body = api.get(&path).to_string();
            assert!(!body.contains(password) && !body.contains(TOKEN), "{path}");
            assert!(!body.contains(crate::signing::secret_of(&world)), "{path}");
        }
        assert_eq!(
            api.send("GET", &path, "wrong", "").0,
            if path == "/healthz" { 200 } else { 401 },
            "{path}"
        );
    }
    let fields = |object: &Value| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(
        fields(&api.get("/v1/connectors")["items"][0]),
        fields(&document["components"]["schemas"]["Status"]["properties"])
    );
    assert_eq!(api.send("PATCH", "/v1/connectors/shop", "wrong", "{}").0, 401);
    assert_eq!(api.send("GET", "/v1/connectors/other", TOKEN, "").0, 404);

    world.server.stop(Signal::SIGQUIT);
    until("it is not ready", || api.send("GET", "/readyz", TOKEN, "").0 == 503);
    api.host.stop();
}

#[test]
fn the_document_keeps_all_that_was_released_and_describes_what_is_sent() {
    let mut world = World::shop(NEWEST);
    world.install("unruly", "");
    let api = Api::start(&mut world);
    world.db.run("INSERT INTO orders VALUES (1, NULL, 'count'); ALTER PUBLICATION deedglass_pub DROP TABLE refunds");
    until("there is a gap", || !api.all("gaps?").is_empty());
    until("there is a finding", || !api.all("findings?code=count&").is_empty());
    let document = api.get("/openapi.json");
    let released = std::fs::read(repository().join("tests/compat/openapi.json")).unwrap();
    let released: Value = serde_json::from_slice(&released).unwrap();

    let (operations, released_operations) = (operations(&document), operations(&released));
    assert!(released_operations.len() > 40);
    assert_eq!(Vec::from_iter(released_operations.difference(&operations)), [""; 0]);
    let later = crate::compatibility::released_text("1.1.0", "openapi.json.zst");
    assert!(self::operations(&serde_json::from_str(&later).unwrap()).is_subset(&operations));
    let findings = &document["paths"]["/v1/connectors/{id}/findings"]["get"]["parameters"];
    for parameter in findings.as_array().unwrap().iter().filter(|it| it["in"] == "query") {
        let path =
            format!("/v1/connectors/shop/findings?{}=1", parameter["name"].as_str().unwrap());
        assert!(!api.send("GET", &path, TOKEN, "").1.contains("no parameter"), "{path}");
    }
    for (name, sent) in [
        ("Transaction", api.all("transactions?").remove(0)),
        ("Finding", api.all("findings?").remove(0)),
        ("Gap", api.all("gaps?").remove(0)),
        ("Status", api.get("/v1/connectors/shop")),
    ] {
        let [now, then] = [&document, &released].map(|it| &it["components"]["schemas"][name]);
        for field in then["properties"].as_object().unwrap().keys() {
            assert!(now["properties"].get(field).is_some(), "{name} has lost {field}");
        }
        for field in now["required"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()) {
            let kind = match &sent.get(field).unwrap_or_else(|| panic!("no {field} in {sent}")) {
                Value::Null => "null",
                Value::Bool(_) => "boolean",
                Value::Number(_) => "integer",
                Value::String(_) => "string",
                Value::Array(_) => "array",
                Value::Object(_) => "object",
            };
            let described = now["properties"][field]["type"].to_string();
            assert!(described.contains(kind), "{name}.{field} is {kind}, not {described}");
        }
    }
}

/// Each operation with its id, and each with one of its query parameters.
fn operations(document: &Value) -> std::collections::BTreeSet<String> {
    let mut all = std::collections::BTreeSet::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        for method in ["get", "patch"].into_iter().filter(|it| item.get(it).is_some()) {
            all.insert(format!("{method} {path} is {}", item[method]["operationId"]));
            let parameters = [&item["parameters"], &item[method]["parameters"]];
            for parameter in parameters.into_iter().filter_map(Value::as_array).flatten() {
                let shared = parameter["$ref"].as_str().and_then(|it| document.pointer(&it[1..]));
                all.insert(format!(
                    "{method} {path} takes {}",
                    shared.unwrap_or(parameter)["name"]
                ));
            }
        }
    }
    all
}

#[test]
fn lists_are_paged_and_metrics_count() {
    let mut world = World::shop(NEWEST);
    world.install("unruly", "");
    world.configure(&format!(
        "{}\n[[sinks]]\nkind = 'file'\nname = 'a \"b\"'\npath = 'connectors'",
        SHOP.config
    ));
    let api = Api::start(&mut world);
    for id in 0..5 {
        world.db.run(&format!(
            "INSERT INTO orders SELECT {id} * 3 + g, NULL, 'count' FROM generate_series(0, 2) g"
        ));
    }
    world.db.run("INSERT INTO orders VALUES (99, NULL, 'panic'); ALTER PUBLICATION deedglass_pub ADD TABLE elsewhere");
    world.settle();

    assert_eq!(api.all("transactions?"), world.transactions());
    assert_eq!(api.all("findings?"), world.json("findings"));
    assert_eq!(api.all("transactions?table=orders&key=4&").len(), 1);
    assert_eq!(each(&api.all("gaps?"), "code"), ["publication_changed"]);
    for bad in ["limit=0", "verdict=fine", "colour=red"] {
        assert_eq!(
            api.send("GET", &format!("/v1/connectors/shop/findings?{bad}"), TOKEN, "").0,
            400,
            "{bad}"
        );
    }
    assert_says(
        api.get("/metrics").as_str().unwrap(),
        &[
            r#"pgwitness_transactions_total{connector="shop"} 6"#,
            r#"pgwitness_gaps_total{connector="shop"} 1"#,
            r#"pgwitness_findings_total{connector="shop",plugin="unruly",class="note"} 17"#,
            r#"pgwitness_plugin_failures_total{connector="shop",plugin="unruly"} 1"#,
            r#"pgwitness_outbox_depth{connector="shop",sink="a \"b\""} 20"#,
            "pgwitness_lag_bytes{",
            "pgwitness_retained_wal_bytes{",
            "pgwitness_plugin_seconds_total{",
        ],
    );
    api.host.stop();
}

#[test]
fn patch_changes_the_lists_in_the_file_and_nothing_else() {
    let mut world = World::shop(NEWEST);
    world.configure("# Who may write.\nwritable_tables = ['orders'] # agents\n\n[witness]\nwatched_tables = ['orders', 'refunds']\n");
    let (api, before) = (Api::start(&mut world), world.read("connectors/shop.toml"));
    let patch = |body: &str| api.send("PATCH", "/v1/connectors/shop", TOKEN, body).0;
    for (body, status) in [
        (r#"{"witness_dsn": "host=127.0.0.1"}"#, 400),
        (r#"{"sinks": []}"#, 400),
        ("[null, null, null]", 400),
        (r#"{"watched_tables": null}"#, 400),
        (r#"{"watched_tables": ["refunds"]}"#, 422),
        (r#"{"watched_tables": ["orders", "absent"]}"#, 422),
        (r#"{"sensitive_columns": ["orders.absent"]}"#, 422),
        (r#"{"writable_tables": ["orders\"]\nslot = 'x'"]}"#, 422),
        (&" ".repeat(300 << 10), 413),
    ] {
        assert_eq!(patch(body), status, "{body:.60}");
    }
    assert_eq!(world.read("connectors/shop.toml"), before);

    assert_eq!(
        patch(
            r#"{"writable_tables": ["orders", "refunds"], "sensitive_columns": ["orders.note"]}"#
        ),
        200
    );
    assert_says(
        &world.read("connectors/shop.toml"),
        &[
            "# Who may write.\nwritable_tables = ['orders', \"refunds\"] # agents",
            "${SHOP_WITNESS_DSN}",
        ],
    );
    until("it is in force", || {
        api.get("/v1/connectors/shop")["sensitive_columns"] == json!(["public.orders.note"])
    });
    world.db.run("INSERT INTO orders VALUES (1, NULL, 'SECRET')");
    world.settle();
    api.host.stop();
    assert!(world.last_transaction()["changes"][0]["new"]["note"]["d"].is_string());
}

#[test]
fn a_pending_verdict_holds_followers_back_and_says_why() {
    let mut world = World::new(Setup { settings: &["max_prepared_transactions=1"], ..SHOP });
    world.install("unruly", "");
    let api = Api::start(&mut world);
    let followers = ["clean", "unverifiable"]
        .map(|verdict| world.spawn(&format!("log --follow --verdict {verdict} --limit 2 --json")));
    world.db.run("BEGIN; ANALYZE refunds; PREPARE TRANSACTION 'stuck'");
    for (id, note) in ["", "error", ""].iter().enumerate() {
        world.db.run(&format!("INSERT INTO orders VALUES ({id}, NULL, '{note}')"));
    }
    until("status says why", || {
        world.status()["notes"].to_string().contains("transaction 'stuck'")
    });
    assert_eq!(each(&world.transactions(), "verdict"), ["pending", "unverifiable", "pending"]);
    let metrics = api.get("/metrics");
    let seconds =
        metrics.as_str().unwrap().lines().find(|it| it.starts_with("pgwitness_unsettled_seconds"));
    assert!(!seconds.unwrap().ends_with(" 0"));
    let page = api.get("/v1/connectors/shop/transactions?verdict=unverifiable");
    assert_eq!(page["items"], json!([]));
    assert_says(page["warnings"][0].as_str().unwrap(), &["pending"]);

    world.db.run("COMMIT PREPARED 'stuck'");
    world.settle();
    world.db.run("INSERT INTO orders VALUES (3, NULL, 'error')");
    let ids = followers.map(|follower| {
        let printed = json_lines(&follower.exits(0));
        Vec::from_iter(printed.iter().filter_map(|it| it["changes"][0]["key"]["id"]["t"].as_str()))
            .concat()
    });
    assert_eq!(ids, ["02", "13"]);
    assert_eq!(api.all("transactions?verdict=unverifiable&").len(), 2);
}

#[test]
fn a_search_by_key_past_the_cap_says_that_it_may_be_incomplete() {
    let mut world = World::shop(NEWEST);
    world.db.run("INSERT INTO orders SELECT generate_series(1, 1500)");
    let api = Api::start(&mut world);
    world.settle();
    let page = api.get("/v1/connectors/shop/transactions?table=orders&key=1400");
    assert_eq!(page["items"], json!([]));
    assert_says(page["warnings"][0].as_str().unwrap(), &["may be incomplete"]);
    assert_eq!(
        api.get("/v1/connectors/shop/transactions?table=orders&key=1")["warnings"],
        Value::Null
    );
}
