//! Which alerts reach a sink, and when: filters on codes, `group_for` and `silence`.

use super::*;

/// Each unattributed write to orders is a violation.
fn world_with(options: &str) -> World {
    let world = World::shop(NEWEST);
    world.install("attribution", "tables = ['orders']");
    let sink =
        |name: &str| format!("[[sinks]]\nkind = 'file'\nname = '{name}'\npath = '{name}.jsonl'");
    world.configure(&format!("{}\n{}\n{}\n{options}", SHOP.config, sink("all"), sink("pager")));
    world
}

fn sent(world: &World, sink: &str) -> Vec<Value> {
    json_lines(&world.read(&format!("{sink}.jsonl")))
}

fn violate(world: &World) {
    world.db.run("INSERT INTO orders SELECT count(*) FROM orders");
}

const UNPUBLISH: &str = "ALTER PUBLICATION deedglass_pub DROP TABLE refunds";
const PUBLISH: &str = "ALTER PUBLICATION deedglass_pub ADD TABLE refunds";

#[test]
fn a_sink_filters_by_code() {
    for (filter, expected) in [("codes", 2), ("except_codes", 1)] {
        let world = world_with(&format!("{filter} = ['publication_changed']"));
        violate(&world);
        world.db.run(&format!("{UNPUBLISH}; {PUBLISH}"));
        world.catch_up();
        assert_eq!((sent(&world, "all").len(), sent(&world, "pager").len()), (3, expected));
        assert_eq!(sent(&world, "pager")[0]["code"] == "publication_changed", filter == "codes");
    }
}

#[test]
fn repeats_and_a_gaps_closing_become_one_summary() {
    let world = world_with("group_for = '3s'");
    (0..5).for_each(|_| violate(&world));
    world.db.run(&format!("{UNPUBLISH}; {PUBLISH}"));
    let host = world.start_host();
    let alerts =
        eventually("the windows end", || Some(sent(&world, "pager")).filter(|it| it.len() >= 4));
    let of = |code: &str| {
        let [first, summary] = with_code(&alerts, code)[..] else { panic!("{alerts:#?}") };
        assert_eq!(
            (&first["summary"], &summary["summary"]["first_id"]),
            (&Value::Null, &first["id"])
        );
        json!([summary["summary"]["repeats"], summary["summary"]["gaps_closed"]])
    };
    assert_eq!(
        json!([of("unattributed_write"), of("publication_changed")]),
        json!([[4, 0], [0, 1]])
    );

    violate(&world);
    until("the next goes at once", || {
        sent(&world, "pager").get(4).is_some_and(|it| it["summary"].is_null())
    });
    host.stop();
    assert_eq!((sent(&world, "all").len(), sent(&world, "pager").len()), (8, 5));
}

#[test]
fn a_summary_survives_a_kill_and_is_sent_at_a_stop() {
    let world = world_with("group_for = '1h'");
    let host = world.start_host();
    (0..3).for_each(|_| violate(&world));
    until("all are folded", || {
        sent(&world, "all").len() == 3 && world.status()["sinks"][1]["pending"] == 0
    });
    drop(host);
    assert_eq!(sent(&world, "pager").len(), 1);
    until("the slot is free", || world.slot("active") == "f");
    violate(&world);
    world.catch_up();
    let alerts = sent(&world, "pager");
    assert_eq!((alerts.len(), &alerts[1]["summary"]["repeats"]), (2, &json!(3)));
    assert_says(alerts[1]["message"].as_str().unwrap(), &["3 repeats since"]);
}

#[test]
fn a_silence_is_in_the_chain_mutes_only_alerts_and_ends_by_itself() {
    let world = world_with("");
    let host = world.start_host();
    world.ok("silence --for 5s --note backfill --sink pager --by ops");
    violate(&world);
    world.db.run(UNPUBLISH);
    assert_eq!(world.status()["silences"][0]["note"], "backfill");
    let config = world.read("connectors/shop.toml");
    world.write("connectors/shop.toml", config.replace("\"refunds.iban\"", ""));

    until("it is over", || !with_code(&sent(&world, "pager"), "gap_still_open").is_empty());
    assert_eq!(world.json("silence"), [Value::Null; 0]);
    violate(&world);
    until("the next one pages", || sent(&world, "pager").len() == 3);
    host.stop();
    assert_eq!(
        each(&sent(&world, "pager"), "code"),
        ["policy_weakened", "gap_still_open", "unattributed_write"]
    );
    assert_eq!(sent(&world, "all").len(), 5);
    assert_eq!(each(&world.transactions(), "verdict"), ["violation"; 2]);
    let events = world.records("event");
    assert_says(
        with_code(&events, "silenced")[0]["detail"].as_str().unwrap(),
        &["to pager", "by ops: backfill"],
    );
    world.ok("verify");
}

#[test]
fn with_the_host_down_a_silence_covers_what_commits_inside_it_but_no_halt() {
    let world = world_with("");
    violate(&world);
    world.ok("silence --for 1h --note other --code something_else");
    violate(&world);
    world.ok("silence --for 1h --note all");
    violate(&world);
    assert_eq!(world.json("silence --end").len(), 2);
    violate(&world);
    world.catch_up();
    let lsns: Vec<_> =
        sent(&world, "pager").iter().map(|it| it["data"]["commit_lsn"].clone()).collect();
    assert_eq!(lsns, [0, 1, 3].map(|index| world.transactions()[index]["commit_lsn"].clone()));

    world.ok("silence --for 1h --note all");
    world.db.run("SELECT pg_drop_replication_slot('pgwitness_shop')");
    world.halts("slot_missing");
    assert_eq!(sent(&world, "pager").pop().unwrap()["code"], "slot_missing");
    world.ok("verify");
    for (arguments, phrase) in [
        ("--for 1h", "--note"),
        ("--for 90d --note x", "30 days at most"),
        ("--for 1h --note x --sink pagr", "pager"),
        ("--for 1h --note x --plugin atribution", "attribution"),
    ] {
        assert_says(&world.fails(2, &format!("silence {arguments}")), &[phrase]);
    }
}

#[test]
fn a_silence_covers_logged_ddl_that_is_read_after_its_end() {
    let config = format!("{CONFIG}\n[[sinks]]\nkind = 'file'\npath = 'all.jsonl'").leak();
    let world = World::new(Setup { config, ..LOGGED });
    world.ok("silence --for 1h --note retyping");
    world.db.run("ALTER TABLE orders ALTER total TYPE bigint");
    world.ok("silence --end");
    world.catch_up();
    assert_eq!(each(&world.gaps(), "code"), ["table_rewritten"]);
    assert_eq!(with_code(&sent(&world, "all"), "table_rewritten"), [&Value::Null; 0]);
}
