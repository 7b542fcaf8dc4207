//! The routes that the console needed.

use crate::api::{Api, TOKEN};
use crate::prelude::*;

fn numbers(page: &Value, field: &str) -> Vec<u64> {
    page["items"].as_array().unwrap().iter().map(|it| it[field].as_u64().unwrap()).collect()
}

#[test]
fn changes_are_paged_from_any_place_and_a_record_s_number_cannot_be_taken_by_an_action() {
    let mut world = crate::signing::signed_shop("");
    let api = Api::start(&mut world);
    world.act(
        "large",
        "INSERT INTO orders SELECT g, 'new', repeat('n', 300) FROM generate_series(1, 9000) g",
    );
    world.ok("wait large --timeout 60s");
    let n = world.json("show large")[0]["n"].clone();
    world.act(&n.to_string(), "DELETE FROM orders WHERE id = 1");
    world.act(&format!("record:{n}"), "DELETE FROM orders WHERE id = 2");
    world.settle();
    assert!(world.records("changes").len() > 3);

    let route = format!("/v1/connectors/shop/transactions/record:{n}");
    for after in [0, 999, 1000, 2500, 5000, 8999, 9000] {
        let page = api.get(&format!("{route}/changes?after={after}&limit=1000"));
        let last = (after + 1000).min(9000);
        assert_eq!(numbers(&page, "seq"), Vec::from_iter(after + 1..=last));
        assert_eq!(
            (&page["next"], &page["last_kept"]),
            (&json!((last < 9000).then_some(last)), &json!(9000))
        );
    }
    let bare = api.get(&format!("{route}?changes=false"));
    assert_eq!((&bare["total"], &bare["changes"]), (&json!(9000), &json!([])));
    assert_eq!(api.get(&format!("{route}/receipt?short"))["records"][1]["record"]["n"], n);
    assert_eq!(api.send("GET", &format!("{route}/undo"), TOKEN, "").0, 409);
    let undo = api.get(&format!("{route}/undo?skip_changed"));
    assert_eq!(undo, world.json("undo large --skip-changed")[0]);
    for refused in ["changes?limit=0", "changes?short=1", "undo?force"] {
        assert_eq!(api.send("GET", &format!("{route}/{refused}"), TOKEN, "").0, 400, "{refused}");
    }
    api.host.stop();
}

#[test]
fn verdicts_and_codes_agree_with_the_summary() {
    let mut world = World::shop(NEWEST);
    world.install("row-limit", "max_rows = 1");
    let api = Api::start(&mut world);
    let insert = |from: u32| {
        world.db.run(&format!(
            "DO $$ BEGIN FOR i IN {from}..{from} + 1499 LOOP
               INSERT INTO orders SELECT i * 2 + g FROM generate_series(0, (i % 100 = 0)::int) g; COMMIT;
             END LOOP; END $$"
        ));
    };
    insert(0);
    world.settle();
    world.db.run("BEGIN; INSERT INTO refunds DEFAULT VALUES; ALTER PUBLICATION deedglass_pub DROP TABLE refunds;
                  ALTER PUBLICATION deedglass_pub ADD TABLE refunds; COMMIT");
    until("the gap has closed", || {
        world.gaps().first().is_some_and(|gap| gap["to_lsn"].is_string())
    });
    insert(1500);
    world.settle();
    let findings = world.json("findings");
    world.ok(&format!("ack {} {} --note seen", findings[0]["n"], findings[29]["n"]));

    let summary = world.json("summary").remove(0);
    for since in ["", "?since=1h"] {
        let trend = api.get(&format!("/v1/connectors/shop/verdicts{since}"));
        for verdict in ["clean", "unverifiable", "violation"] {
            let counts = trend["steps"]
                .as_array()
                .unwrap()
                .iter()
                .map(|step| step[verdict].as_u64().unwrap());
            assert!(
                summary[verdict] != 0 && summary[verdict] == counts.sum::<u64>(),
                "{verdict}: {trend}"
            );
        }
        assert_eq!(trend["warnings"], summary["warnings"]);
    }
    let codes = api.get("/v1/connectors/shop/codes");
    assert_eq!((numbers(&codes, "count"), numbers(&codes, "open")), (vec![30, 1], vec![28, 1]));
    assert_eq!(codes["items"][0]["last_open"], findings[28]["n"]);

    let records =
        |query: &str| api.get(&format!("/v1/connectors/shop/records?{query}"))["items"].take();
    assert_eq!(records("type=gap"), json!(world.records("gap")));
    assert_eq!(records("newest_first&limit=1")[0]["code"], "acknowledged");
    assert_eq!(api.send("GET", "/v1/connectors/shop/records?type=rows", TOKEN, "").0, 400);
    api.host.stop();
}
