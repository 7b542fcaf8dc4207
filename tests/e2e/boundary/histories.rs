//! Promotions, restores and lost commits.

use super::{HIDE, RESTORE};
use crate::prelude::*;
use crate::support::sql::Sql;
use crate::support::throwaway::Throwaway;

on_every_version!(
    a_promotion_that_loses_nothing_is_only_recorded,
    commits_that_the_new_primary_lacks_are_marked_lost,
    they_are_marked_by_rebaseline_if_the_slot_is_lost_too,
    a_look_past_the_fork_does_not_hide_a_delete,
    a_wal_that_differs_on_the_same_timeline_is_found_by_its_commits,
);

/// A cold copy of the server, slot included: all that a standby at that point would hold.
fn copy(world: &mut World) {
    world.server.stop(Signal::SIGINT);
    let (data, copy) = (world.server.dir().join("data"), world.server.dir().join("copy"));
    Ran::of(world.program("cp").arg("-a").args([data, copy])).exits(0);
    world.start_server();
}

/// Puts the copy in the server's place, on a new timeline if `promote`.
fn switch_to_copy(world: &mut World, promote: bool) {
    world.server.stop(Signal::SIGQUIT);
    let (data, copy) = (world.server.dir().join("data"), world.server.dir().join("copy"));
    std::fs::remove_dir_all(&data).unwrap();
    Ran::of(world.program("cp").arg("-a").args([copy, data])).exits(0);
    if promote {
        world.server.write("data/standby.signal", "").unwrap();
    }
    world.start_server();
    if promote {
        world.db.run("SELECT pg_promote()");
    }
}

fn insert(world: &World, id: u32) {
    world.db.run(&format!("INSERT INTO orders VALUES ({id})"));
}

fn verdicts(world: &World) -> Vec<String> {
    each(&world.transactions(), "verdict").into_iter().map(str::to_owned).collect()
}

fn a_promotion_that_loses_nothing_is_only_recorded(version: u32) {
    let mut world = World::shop(version);
    insert(&world, 1);
    world.catch_up();
    copy(&mut world);
    switch_to_copy(&mut world, true);
    insert(&world, 2);
    world.catch_up();
    world.catch_up();

    assert_eq!(each(&world.records("event"), "code"), ["timeline_changed"]);
    assert_eq!(verdicts(&world), ["clean"; 2]);
    world.assert_gaps(&[]);
}

fn commits_that_the_new_primary_lacks_are_marked_lost(version: u32) {
    let mut world = World::shop(version);
    insert(&world, 1);
    copy(&mut world);
    world.act("lost", "INSERT INTO orders VALUES (2)");
    insert(&world, 3);
    world.catch_up();
    assert_eq!(verdicts(&world), ["clean"; 3]);
    let mut follower = world.spawn("log --follow --verdict unverifiable --limit 2");

    switch_to_copy(&mut world, true);
    insert(&world, 4);
    world.catch_up();
    assert_eq!(verdicts(&world), ["clean", "unverifiable", "unverifiable", "clean"]);
    world.assert_gaps(&[("commits_lost", super::EVERYTHING)]);
    assert_says(
        world.gaps()[0]["detail"].as_str().unwrap(),
        &["2 commits were witnessed and then lost"],
    );
    assert_eq!(world.records("boundary").pop().unwrap()["history"], 2);
    follower.wait_for("action lost");
    world.write("export.jsonl", world.ok("log --json"));
    assert_says(
        &world.ok("replay export.jsonl"),
        &["2 clean, 0 violation, 2 unverifiable, 0 pending"],
    );
}

fn they_are_marked_by_rebaseline_if_the_slot_is_lost_too(version: u32) {
    let mut world = World::shop(version);
    insert(&world, 1);
    copy(&mut world);
    insert(&world, 2);
    world.catch_up();
    switch_to_copy(&mut world, true);
    world.db.run("SELECT pg_drop_replication_slot('pgwitness_shop')");
    world.halts("system_changed");
    world.ok("rebaseline --yes");
    world.catch_up();
    insert(&world, 3);
    world.catch_up();
    assert_eq!(verdicts(&world), ["clean", "unverifiable", "clean"]);
    assert!(each(&world.gaps(), "code").contains(&"commits_lost"));
}

fn a_look_past_the_fork_does_not_hide_a_delete(version: u32) {
    let mut world = World::shop(version);
    insert(&world, 1);
    let goal = world.db.value("SELECT pg_current_wal_lsn() - 1");
    insert(&world, 2);
    copy(&mut world);
    world.db.run("INSERT INTO elsewhere SELECT generate_series(1, 50000)");
    let looked_at = lsn(&world.db.value("SELECT pg_current_wal_lsn()").into());
    world.ok(&format!("run --until-lsn {goal}"));

    switch_to_copy(&mut world, true);
    world.db.run(&format!("INSERT INTO orders VALUES (3); {HIDE}; DELETE FROM orders; {RESTORE}"));
    world.catch_up();
    let hiding = world.last_transaction();
    assert!(lsn(&hiding["commit_lsn"]) < looked_at);
    assert_eq!((&hiding["total"], &hiding["verdict"]), (&json!(1), &json!("unverifiable")));
}

fn a_wal_that_differs_on_the_same_timeline_is_found_by_its_commits(version: u32) {
    // A cold restore, and two standbys that are promoted in turn.
    for promote in [false, true] {
        let mut world = World::shop(version);
        insert(&world, 1);
        copy(&mut world);
        switch_to_copy(&mut world, promote);
        insert(&world, 2);
        world.db.run("INSERT INTO elsewhere SELECT generate_series(1, 1000)");
        world.catch_up();
        let position = lsn(&world.status()["position"]);

        switch_to_copy(&mut world, promote);
        insert(&world, 3);
        world.db.run("INSERT INTO elsewhere SELECT generate_series(1, 5000)");
        world.catch_up();
        let last = world.last_transaction();
        assert!(lsn(&last["commit_lsn"]) < position);
        assert_eq!(last["changes"][0]["key"]["id"]["t"], "3");
        assert_eq!(verdicts(&world), ["clean", "unverifiable", "clean"]);
        world.assert_gaps(&[("commits_lost", super::EVERYTHING)]);
    }
}

#[test]
fn a_standby_that_holds_the_stream_back_stalls_it_and_then_takes_it_over() {
    const STANDBY: &[&str] = &["hot_standby_feedback=on", "sync_replication_slots=on"];
    for version in [17, 18] {
        let mut world = World::shop(version);
        let mut standby = Throwaway::without_data(&cluster::postgres_bin(version)).unwrap();
        let mut backup = standby.program("pg_basebackup").unwrap();
        backup.args(["-R", "-C", "-S", "standby", "-c", "fast", "-d", &world.admin_dsn(), "-D"]);
        Ran::of(backup.arg(standby.dir().join("data"))).exits(0);
        let mut psql = world.postgres_tool("psql");
        let alter = "ALTER_REPLICATION_SLOT pgwitness_shop (FAILOVER true)";
        Ran::of(psql.args(["replication=database", "-c", alter])).exits(0);
        world.db.run("ALTER SYSTEM SET synchronized_standby_slots = 'standby'");
        world.db.run("SELECT pg_reload_conf()");
        let ports = format!("host=127.0.0.1,127.0.0.1&port={},{}", world.server.port, standby.port);
        let dsn = format!("{}?{ports}", world.env["SHOP_WITNESS_DSN"]);
        world.set_env("SHOP_WITNESS_DSN", dsn);

        let mut host = world.start_host();
        insert(&world, 1);
        until("it is stalled", || world.status()["state"] == "stalled");
        assert_says(&world.status()["notes"].to_string(), &["synchronized_standby_slots"]);
        host.wait_for("SQLSTATE 55000");
        standby.start(STANDBY).unwrap();
        world.settle();
        until("it streams", || world.status()["state"] == "streaming");

        let successor = Sql::connect(
            &world.admin_dsn().replace(&world.server.port.to_string(), &standby.port.to_string()),
        )
        .unwrap();
        until("the slot is synced", || {
            world.db.run("SELECT pg_current_xact_id(); SELECT pg_log_standby_snapshot()");
            successor
                .value("SELECT count(*) FROM pg_replication_slots WHERE synced AND NOT temporary")
                == "1"
        });
        world.server.stop(Signal::SIGQUIT);
        successor.run("SELECT pg_promote()");
        world.db = successor;
        insert(&world, 2);
        world.settle();
        host.stop();
        assert_eq!(verdicts(&world), ["clean"; 2]);
        assert_eq!(each(&world.records("event"), "code"), ["timeline_changed"]);
        world.assert_gaps(&[]);
    }
}
