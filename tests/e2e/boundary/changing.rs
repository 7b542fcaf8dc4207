//! Changing what is watched while the host runs.

use crate::prelude::*;

const WITH_ELSEWHERE: &str = "writable_tables = ['orders']
[witness]
watched_tables = ['orders', 'refunds', 'elsewhere']
sensitive_columns = ['refunds.iban']
look_interval = '100ms'";

fn watches(world: &World, table: &str) -> bool {
    world.status()["watched_tables"].as_array().unwrap().contains(&table.into())
}

#[test]
fn a_table_is_added_once_it_is_published_and_removed_config_first() {
    let mut world = World::shop(NEWEST);
    let mut host = world.start_host();
    world.configure(WITH_ELSEWHERE);
    host.wait_for("keeping the old boundary: public.elsewhere is not in the publication");
    until("status says why", || world.status()["notes"].to_string().contains("init --apply"));
    assert!(!watches(&world, "public.elsewhere"));
    world.db.run("INSERT INTO elsewhere VALUES (1, 'too early')");

    world.init();
    until("it is watched", || watches(&world, "public.elsewhere"));
    world.settle();
    world.db.run("INSERT INTO elsewhere VALUES (2, 'watched')");
    world.settle();

    world.configure(SHOP.config);
    host.signal(Signal::SIGHUP);
    until("it is not watched", || !watches(&world, "public.elsewhere"));
    world.db.run("INSERT INTO elsewhere VALUES (3, 'too late')");
    assert_says(&world.init(), &[r#"DROP TABLE ONLY "public"."elsewhere""#]);
    world.settle();
    host.stop();

    let transactions = world.transactions();
    assert_eq!(each(&transactions, "verdict"), ["clean", "clean"]);
    assert_eq!(transactions[1]["flags"], json!(["unwatched:public.elsewhere"]));
    let log = world.ok("log --json");
    assert!(log.contains("\"watched\"") && !log.contains("too early") && !log.contains("too late"));
    assert_eq!(world.records("boundary").len(), 3);
    world.assert_gaps(&[("publication_changed", &["public.elsewhere"])]);
}

#[test]
fn an_invalid_config_is_refused_and_the_old_one_stays() {
    let world = World::shop(NEWEST);
    let mut host = world.start_host();
    for (config, words) in [
        ("[witness]\nwatched_tabels = ['orders']", "did you mean `watched_tables`"),
        (
            "writable_tables = ['elsewhere']\n[witness]\nwatched_tables = ['orders']",
            "writable but not watched",
        ),
        (
            "[witness]\nwatched_tables = ['refunds']\nsensitive_columns = ['refunds.ibna']",
            "did you mean `iban`",
        ),
        (
            "[witness]\nwatched_tables = ['orders']\nslot = 'another'",
            "cannot change while the host runs",
        ),
    ] {
        world.configure(config);
        host.wait_for(words);
    }
    world.db.run("INSERT INTO refunds (iban) VALUES ('SECRET')");
    world.configure(SHOP.config);
    world.settle();
    until("the notes are gone", || world.status()["notes"] == json!([]));
    host.stop();
    assert_eq!(world.records("boundary").len(), 1);
    assert!(world.last_transaction()["changes"][0]["new"]["iban"]["d"].is_string());
}

#[test]
fn a_plugin_that_refuses_the_new_boundary_is_suspended_until_reloaded() {
    let world = World::shop(NEWEST);
    world.install("append-only", "tables = ['refunds']");
    let mut host = world.start_host();
    world.configure("[witness]\nwatched_tables = ['orders']\nlook_interval = '100ms'");
    host.wait_for("append-only is suspended");
    world.db.run("INSERT INTO orders VALUES (1)");
    world.settle();
    assert_says(world.status()["plugins"][0]["suspended"].as_str().unwrap(), &["public.refunds"]);

    world.write("plugins/append-only.toml", "settings.tables = ['orders']");
    until("it runs again", || world.status()["plugins"][0]["suspended"].is_null());
    world.db.run("DELETE FROM orders");
    world.settle();
    host.stop();
    assert_eq!(each(&world.transactions(), "verdict"), ["unverifiable", "violation"]);
}

#[test]
fn status_works_while_the_host_runs_and_while_it_does_not() {
    let world = World::shop(NEWEST);
    world.install("row-limit", "");
    let host = world.start_host();
    until("it is streaming", || world.status()["state"] == "streaming");
    assert_says(&world.ok("status"), &["shop: streaming", "row-limit 1.0.0", "complete through"]);
    host.stop();
    world.db.run("INSERT INTO elsewhere SELECT generate_series(1, 10000)");

    let status = world.status();
    assert_eq!((&status["state"], &status["running"]), (&json!("stopped"), &json!(false)));
    assert!(
        status["lag_bytes"].as_u64() > Some(500_000)
            && status["retained_wal_bytes"].as_u64() >= status["lag_bytes"].as_u64()
    );
    assert_eq!(status["head"], world.json("log").pop().unwrap()["hash"]);
}

#[test]
fn a_slot_older_than_the_store_is_taken_over_inside_a_gap() {
    let world = World::shop(NEWEST);
    world.db.run("INSERT INTO orders VALUES (1)");
    std::fs::remove_file(world.path(".pgwitness/shop.db")).unwrap();
    world.catch_up();
    world.assert_gaps(&[("slot_adopted", super::EVERYTHING)]);
    assert_eq!(each(&world.transactions(), "verdict"), ["unverifiable"]);
}
