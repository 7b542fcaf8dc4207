//! What witnessing can harm: told by `init` and `check`, and by a host as it appears.

use super::{dump, event_codes, warnings};
use crate::prelude::*;

#[test]
fn a_witness_that_counts_as_a_standby_fails_check_and_alerts_once() {
    let world = World::new(Setup { settings: &["synchronous_commit=local"], ..SHOP });
    world.configure(&format!("{}\n[[sinks]]\nkind = 'file'\npath = 'alerts.jsonl'", SHOP.config));
    let host = world.start_host();
    world.db.run("ALTER SYSTEM SET synchronous_standby_names = '*'");
    world.db.run("SELECT pg_reload_conf()");
    let alert = eventually("it alerts", || json_lines(&world.read("alerts.jsonl")).pop());
    assert_eq!([&alert["code"], &alert["severity"]], ["synchronous_standby", "critical"]);
    until("the server does count it", || {
        world.db.value("SELECT sync_state FROM pg_stat_replication") == "sync"
    });
    assert_eq!(world.check_line("synchronous")["status"], "fail");
    assert_says(&warnings(&world, "init"), &["synchronous_standby_names"]);
    until("status says so", || world.ok("status").contains("takes the witness for a standby"));
    host.stop();
    world.catch_up();
    assert_eq!(event_codes(&world), ["synchronous_standby"]);
}

#[test]
fn ddl_that_makes_updates_fail_is_warned_of_and_then_alerted_on() {
    let mut world = World::bare(SHOP);
    assert_says(&warnings(&world, "init"), &["virtual by default"]);
    world.init();
    let host = world.start_host();
    for (count, (ddl, table, words)) in [
        ("ALTER TABLE orders ADD twice int GENERATED ALWAYS AS (id * 2)", "orders", "column twice"),
        ("CREATE PUBLICATION theirs FOR TABLE refunds (id)", "refunds", "publication theirs"),
    ]
    .into_iter()
    .enumerate()
    {
        world.db.run(ddl);
        assert!(world.db.try_rows(&format!("UPDATE {table} SET id = id")).is_err());
        let event = eventually("it alerts", || world.records("event").get(count).cloned());
        assert_eq!(event["code"], "writes_failing");
        assert_says(event["detail"].as_str().unwrap(), &[table, words]);
    }
    world.db.run("CREATE PUBLICATION everything FOR TABLES IN SCHEMA deedglass");
    until("it alerts", || event_codes(&world).contains(&"subscriber_at_risk".into()));
    host.stop();
}

#[test]
fn a_backup_that_the_ledger_breaks_is_named_with_a_fix_that_works() {
    let mut world = World::bare(SHOP);
    world.db.run(
        "CREATE ROLE nightly LOGIN PASSWORD 'nightly'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO nightly;
         GRANT SELECT ON ALL SEQUENCES IN SCHEMA public TO nightly; CREATE ROLE reporter LOGIN",
    );
    let nightly = world.dsn_of("nightly");
    dump(&world, &nightly, &[]).exits(0);
    let warned = warnings(&world, "init");
    assert!(warned.contains("nightly") && !warned.contains("reporter"), "{warned}");
    world.init();
    dump(&world, &nightly, &[]).exits(1);
    let line = world.check_line("backups");
    world.db.run(line["fix"].as_str().unwrap().split("run ").nth(1).unwrap());
    dump(&world, &nightly, &[]).exits(0);
    assert_eq!(world.check_line("backups")["status"], "pass");
}

#[test]
fn an_idle_timeout_on_slots_is_warned_of_and_named_in_the_halt() {
    let world = World::shop(NEWEST);
    world.db.run("ALTER SYSTEM SET idle_replication_slot_timeout = '1s'");
    world.db.run("SELECT pg_reload_conf()");
    until("check warns", || {
        world.run("check").stdout.contains("idle_replication_slot_timeout is 1s")
    });
    until("the slot is lost", || {
        world.db.run("CHECKPOINT");
        world.slot("invalidation_reason") == "idle_timeout"
    });
    let halt = world.halts("slot_invalidated");
    assert!(
        halt.contains("idle_replication_slot_timeout") && !halt.contains("max_slot_wal_keep_size"),
        "{halt}"
    );
}
