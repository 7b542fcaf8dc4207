//! `witness.failover`, with a real standby.

use crate::prelude::*;
use crate::support::standby::Standby;

fn with_failover(world: &World) {
    world.configure(&format!("{}\nfailover = true", SHOP.config));
}

fn order(world: &World, id: u32) {
    world.db.run(&format!(
        "{}; INSERT INTO orders VALUES ({id})",
        begin_action(&format!("order-{id}"))
    ));
}

#[track_caller]
fn assert_line(world: &World, status: &str, phrase: &str) {
    let line = eventually(&format!("`check` says: {phrase}"), || {
        Some(world.check_line("failover")).filter(|line| line.to_string().contains(phrase))
    });
    assert_eq!(line["status"], status, "{line}");
}

fn a_crash_of_the_primary_leaves_no_gap(version: u32) {
    let mut world = World::shop(version);
    with_failover(&world);
    assert_eq!(world.slot("failover"), "f");
    assert_line(&world, "fail", "is not a failover slot");
    assert_line(&world, "fail", "reaches no standby");
    let mut standby = Standby::of(&mut world);
    let host = world.start_host();
    assert_eq!(world.slot("failover"), "t");
    assert_line(&world, "fail", "synchronized_standby_slots is empty");
    standby.hold_streams(&world);
    standby.await_copies(&world, 1, || ());
    assert_line(&world, "pass", "would be survived now");

    standby.server.stop(Signal::SIGINT);
    assert_line(&world, "fail", "which no standby is using");
    standby.start(&world, &["sync_replication_slots=off"]);
    assert_line(&world, "fail", "it lacks sync_replication_slots = on");
    standby.server.stop(Signal::SIGINT);
    standby.start(&world, &["synchronized_standby_slots=other"]);
    until("only that is wrong", || world.check_line("failover")["status"] == "warn");
    assert_line(&world, "warn", "would wait for the slot other");
    standby.server.stop(Signal::SIGINT);
    standby.start(&world, &[]);
    assert_line(&world, "pass", "would be survived now");

    order(&world, 1);
    world.ok("wait order-1 --timeout 100s");
    world.server.stop(Signal::SIGQUIT);
    standby.promote(&mut world);
    order(&world, 2);
    world.ok("wait order-2 --timeout 100s");
    host.stop();
    world.assert_gaps(&[]);
    assert_eq!(each(&world.records("event"), "code"), ["timeline_changed"]);

    world.ok("rebaseline --yes");
    world.catch_up();
    assert_eq!(world.slot("failover"), "t");
}

#[test]
fn on_17() {
    a_crash_of_the_primary_leaves_no_gap(17);
}

#[test]
fn on_18() {
    a_crash_of_the_primary_leaves_no_gap(18);
}

#[test]
fn before_17_it_says_what_to_do_instead() {
    for version in [15, 16] {
        let world = World::shop(version);
        with_failover(&world);
        assert_line(&world, "fail", "pg_failover_slots");
        assert_says(&world.fails(2, "run"), &["needs Postgres 17", "Patroni", "rebaseline"]);
    }
}

#[test]
fn a_second_primary_is_a_gap_until_one_is_shut_down() {
    let mut world = World::shop(NEWEST);
    with_failover(&world);
    let mut standby = Standby::of(&mut world);
    let mut host = world.start_host();
    standby.await_copies(&world, 1, || ());
    order(&world, 1);
    world.ok("wait order-1 --timeout 100s");
    until("the standby has it", || standby.session().value("SELECT count(*) FROM orders") == "1");

    standby.promote(&mut world);
    order(&world, 2);
    // It is asked for before the host can know, and until the host has gone over to the other.
    let waiter = world.spawn("wait order-2 --timeout 300s --json");
    host.wait_for("second_primary");
    assert_line(&world, "fail", "is a primary too");
    assert_says(
        &world.fails(1, "wait order-2 --timeout 2s --json"),
        &["pending", "second primary"],
    );
    host.stop();
    let host = world.start_host();
    world.await_look_at(&standby.session());
    assert_eq!(each(world.status()["open_gaps"].as_array().unwrap(), "code"), ["second_primary"]);

    standby.server.stop(Signal::SIGINT);
    until("it has followed", || {
        world.transactions().len() == 2 && world.status()["open_gaps"] == json!([])
    });
    assert_says(&waiter.exits(1), &[r#""state":"unverifiable""#]);
    order(&world, 3);
    world.ok("wait order-3 --timeout 100s");
    host.stop();

    // The old one comes back, and is first in the DSN.
    standby.server.start(&[]).unwrap();
    let gaps = world.gaps().len();
    world.catch_up();
    assert_eq!(each(&world.gaps()[gaps..], "code"), ["second_primary"]);
    assert_eq!(world.check_line("connection")["status"], "pass");
    assert_line(&world, "fail", &format!("{} is a primary too", standby.server.port));
    assert_says(&world.fails(2, "rebaseline --yes"), &["shut the old one down first"]);

    // It is not taken for the real one while that restarts, and another gap does not make this one flap.
    let mut host = world.start_host();
    world.server.stop(Signal::SIGINT);
    host.wait_for("only a former primary answers");
    world.start_server();
    until("it streams again", || world.status()["state"] == "streaming");
    world.db.run("ALTER PUBLICATION deedglass_pub SET (publish = 'insert')");
    world.await_look();
    world
        .db
        .run("ALTER PUBLICATION deedglass_pub SET (publish = 'insert, update, delete, truncate')");
    until("only that gap is open", || {
        each(world.status()["open_gaps"].as_array().unwrap(), "code") == ["second_primary"]
    });
    assert_eq!(
        world.gaps()[gaps..].iter().filter(|gap| gap["code"] == "second_primary").count(),
        1
    );
    assert_eq!(
        world.records("event").iter().filter(|it| it["code"] == "timeline_changed").count(),
        1
    );
}

#[test]
fn two_names_for_one_server_are_not_two_primaries() {
    let mut world = World::shop(NEWEST);
    let port = world.server.port;
    let both = world.env["SHOP_WITNESS_DSN"].replace('@', &format!("@localhost:{port},"));
    world.set_env("SHOP_WITNESS_DSN", both);
    let _host = world.start_host();
    order(&world, 1);
    world.await_look();
    world.ok("wait order-1 --timeout 100s");
    world.assert_gaps(&[]);
    assert_line(&world, "note", "witness.failover is off");
}
