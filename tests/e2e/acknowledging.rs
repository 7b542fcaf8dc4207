//! `ack`, its route, and `findings --open`.

use crate::api::{Api, TOKEN};
use crate::prelude::*;

const BEND: &str = "ALTER PUBLICATION deedglass_pub DROP TABLE refunds";
const MEND: &str = "ALTER PUBLICATION deedglass_pub ADD TABLE refunds";

fn open(world: &World) -> Vec<u64> {
    world.json("findings --open").iter().map(|it| it["n"].as_u64().unwrap()).collect()
}

#[test]
fn what_is_acknowledged_leaves_the_open_list_and_keeps_its_verdict() {
    let world = World::shop(NEWEST);
    world.configure(&format!("{}\n[[sinks]]\nkind = 'file'\npath = 'alerts.jsonl'", SHOP.config));
    world.install("row-limit", "max_rows = 1");
    for (id, action) in ["a", "b", "c"].iter().enumerate() {
        world.act(action, &format!("INSERT INTO orders VALUES ({id}), ({id} + 10)"));
    }
    world.catch_up();
    let [a, b, c] = open(&world)[..] else { panic!("{:?}", open(&world)) };
    assert_says(&world.ok("findings --open"), &[&format!("record {a} ")]);

    assert_says(
        &world.ok(&format!("ack {a} --note reversed --by ops")),
        &["Acknowledged 1 record"],
    );
    assert_eq!(open(&world), [b, c]);
    let host = world.start_host();
    let outcome = world.json(&format!("ack {a} {b} --note later")).remove(0);
    assert_eq!(outcome, json!({"acknowledged": [b], "already": [a]}));
    assert_eq!(world.json("ack --action c --note meant")[0]["acknowledged"], json!([c]));
    assert_says(&world.ok("ack --all --note again"), &["Nothing that is open fits"]);
    host.stop();

    assert_eq!(open(&world), [0; 0]);
    assert_eq!(each(&world.transactions(), "verdict"), ["violation"; 3]);
    let events = world.json("log --code acknowledged");
    assert_eq!(events.len(), 3);
    assert_eq!(
        events[0]["acknowledgement"],
        json!({"by": "ops", "note": "reversed", "records": [a], "gaps": []})
    );
    assert_eq!(world.json("findings")[0]["acknowledged"]["n"], events[0]["n"]);
    assert_says(&world.ok("show a"), &["handled by ops", "reversed"]);
    assert_eq!(each(&json_lines(&world.read("alerts.jsonl")), "code"), ["row_limit_exceeded"; 3]);
    world.ok("verify");
    world.write("export.jsonl", world.ok("log --json"));
    world.ok("verify export.jsonl");
    assert_says(&world.ok("replay export.jsonl"), &["3 violation", "0 events"]);
}

#[test]
fn a_gap_is_listed_once_and_one_that_was_still_open_comes_back_when_it_closes() {
    let mut world = World::shop(NEWEST);
    let api = Api::start(&mut world);
    let closed = |count| {
        until("it closes", || {
            world.gaps().iter().filter(|it| it["to_lsn"].is_string()).count() == count
        })
    };
    world.db.run(&format!("{BEND}; {MEND}"));
    closed(1);
    world.db.run(BEND);
    until("another opens", || world.gaps().len() == 2);
    let listed = world.json("findings --open");
    assert_eq!(listed, world.gaps());
    assert_eq!(api.all("findings?open=true&"), listed);
    assert_eq!(world.json("findings"), [Value::Null; 0]);

    let body = json!({"by": "ops", "note": "planned", "records": [listed[1]["n"]]}).to_string();
    assert_eq!(api.send("POST", "/v1/connectors/shop/acknowledgements", TOKEN, &body).0, 200);
    assert_eq!(world.json("findings --open"), listed[..1]);
    world.db.run(MEND);
    closed(2);
    assert_eq!(world.json("findings --open")[1]["id"], listed[1]["id"]);

    let opening = &world.records("gap")[0];
    assert!(opening["to_lsn"].is_null() && opening["id"] == listed[0]["id"]);
    world.ok(&format!("ack {} --note either", opening["n"]));
    assert_eq!(api.all("gaps?")[0]["acknowledged"]["note"], "either");
    assert_eq!(world.json("findings --open")[0]["id"], listed[1]["id"]);

    let (by_code, body) = ("acknowledgements?class=gap", r#"{"by":"a","note":"b"}"#);
    assert_eq!(api.send("POST", &format!("/v1/connectors/shop/{by_code}"), TOKEN, body).0, 200);
    assert_eq!(open(&world), [0; 0]);
}

#[test]
fn a_bad_acknowledgement_marks_nothing() {
    let mut world = World::shop(NEWEST);
    world.install("attribution", "tables = ['orders']");
    world.db.run("INSERT INTO orders VALUES (1)");
    let api = Api::start(&mut world);
    world.settle();
    let [n] = open(&world)[..] else { panic!() };
    for (arguments, cause) in [
        (format!("{n}"), "--note"),
        (format!("{n} --note="), "1 to 1000 bytes"),
        (format!("{n} 9999 --note x"), "no finding or gap with record number 9999"),
        ("0 --note x".into(), "record number 0"),
        (format!("{} --note x", n - 1), "of type transaction"),
        (format!("{n} --code x --note x"), "not both"),
        ("--note x".into(), "--all"),
        ("--table ordres --note x".into(), "did you mean"),
    ] {
        assert_says(&world.fails(2, &format!("ack {arguments}")), &[cause]);
    }
    for body in [
        r#"{"by": "a", "note": "b"}"#,
        r#"{"by": "", "note": "b", "all": true}"#,
        r#"{"by": "a", "note": "b", "records": [9999]}"#,
        r#"{"by": "a", "note": "b", "record": 1}"#,
    ] {
        let refusal = api.send("POST", "/v1/connectors/shop/acknowledgements", TOKEN, body);
        assert_eq!(refusal.0, 400, "{body}: {}", refusal.1);
    }
    assert_eq!(open(&world), [n]);
}
