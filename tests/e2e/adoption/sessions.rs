//! How the host's own sessions behave on the server.

use crate::prelude::*;

#[test]
fn a_role_s_own_timeouts_and_isolation_do_not_apply() {
    let mut world = World::bare(SHOP);
    world.init();
    for setting in [
        "statement_timeout = 1",
        "transaction_timeout = '200ms'",
        "default_transaction_isolation = serializable",
        "default_transaction_deferrable = on",
        "default_transaction_read_only = on",
    ] {
        world.db.run(&format!("ALTER ROLE deedglass_witness SET {setting}"));
    }
    world.catch_up();
    let writer = world.session();
    writer.run("BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO elsewhere VALUES (1)");
    world.db.run("INSERT INTO orders VALUES (1)");
    world.catch_up();
    world.ok("check");
    assert_eq!(world.last_transaction()["verdict"], "clean");
}

#[test]
fn a_stop_cancels_the_slot_s_creation_and_a_kill_is_waited_out() {
    let mut world = World::bare(SHOP);
    world.init();
    let writer = world.session();
    writer.run("BEGIN; INSERT INTO elsewhere VALUES (1)");
    let slots = || world.db.value("SELECT count(*) FROM pg_replication_slots");
    let waiting = || {
        let host = world.spawn("run");
        until("the slot is being made", || slots() == "1");
        host
    };
    waiting().stop();
    assert_eq!(slots(), "0");

    drop(waiting());
    let mut host = world.spawn("run");
    host.wait_for("an earlier start's server process");
    writer.run("COMMIT");
    host.wait_for("streaming from");
}

#[test]
fn a_lock_on_the_ledger_holds_up_neither_the_stream_nor_a_backend() {
    let world = World::shop(NEWEST);
    let host = world.start_host();
    world.db.run("ALTER PUBLICATION deedglass_pub DROP TABLE refunds");
    until("a gap is open", || !world.gaps().is_empty());
    let locker = world.session();
    locker.run("BEGIN; LOCK deedglass.ledger IN ACCESS SHARE MODE");
    let queued = Running::spawn(
        world.postgres_tool("psql").args(["-c", "BEGIN; LOCK deedglass.ledger; COMMIT"]),
    );
    until("the comparison meets the lock", || world.ok("status").contains("lock timeout"));
    world.db.run("INSERT INTO orders VALUES (1)");
    until("the stream goes on", || world.transactions().len() == 1);
    assert_eq!(
        world.db.value("SELECT count(*) FROM pg_stat_activity WHERE usename = 'deedglass_witness'"),
        "2"
    );
    locker.run("COMMIT");
    queued.exits(0);
    until("the note is gone", || world.status()["notes"] == json!([]));
    assert!(!host.stop().contains("trying again"));
}

#[test]
fn a_look_adds_little_to_a_server_that_logs_every_statement() {
    const BYTES_A_SECOND_IN_100_MB_A_DAY: usize = 100_000_000 / 86_400;
    let world = World::new(Setup { settings: &["log_statement=all"], ..SHOP });
    let _host = world.start_host();
    let log = || std::fs::read_to_string(world.server.dir().join("server.log")).unwrap();
    let start = log().len();
    // By the latest statement, since the first ones belong to the start and are not repeated.
    let looks = |text: &str| {
        let latest = text.lines().last().and_then(|line| line.split_once("LOG:"));
        latest.map_or(0, |(_, statement)| text.matches(&format!("{statement}\n")).count())
    };
    let idle = eventually("it has looked often", || {
        Some(log().split_off(start)).filter(|it| looks(it) >= 20)
    });
    assert!(idle.len() / looks(&idle) < BYTES_A_SECOND_IN_100_MB_A_DAY, "{idle}");
}
