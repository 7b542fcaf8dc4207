//! Failing disks, networks and neighbours.

use std::os::unix::fs::PermissionsExt;

use crate::prelude::*;
use crate::support::folder::BINARY;
use crate::support::proxy::Proxy;
use crate::support::receiver::{Answer, Receiver};

fn stored_ids(world: &World) -> Vec<u64> {
    world
        .transactions()
        .iter()
        .map(|tx| tx["changes"][0]["key"]["id"]["t"].as_str().unwrap().parse().unwrap())
        .collect()
}

#[test]
fn a_full_disk_acknowledges_nothing_and_loses_nothing() {
    let world = World::shop(NEWEST);
    world.install("unruly", "");
    world.catch_up();
    for id in 0..20 {
        world.db.run(&format!("INSERT INTO orders SELECT {id}, string_agg(md5(random()::text), ''), 'count' FROM generate_series(1, 3000)"));
    }
    // Past a limit on file size, writes fail as they do on a full disk.
    let cramped = |arguments: &str| {
        let mut command = world.program("sh");
        command.args(["-c", &format!("ulimit -f 600; exec \"$0\" {arguments}"), BINARY]);
        command
    };
    assert_says(
        &Ran::of(&mut cramped("run --until-lsn now")).exits(2).stderr,
        &["cannot write the store", "nothing is lost"],
    );
    let mut host = Running::spawn(&mut cramped("run"));
    host.wait_for("Trying again");
    assert!(lsn(&world.slot("confirmed_flush_lsn").into()) <= lsn(&world.status()["position"]));
    until("status says so", || world.status()["state"] == "stalled");
    assert_says(&world.status()["notes"].to_string(), &["cannot write the store"]);
    drop(host);

    world.catch_up();
    assert_eq!(stored_ids(&world), (0..20).collect::<Vec<_>>());
    assert_eq!(
        each(&world.json("findings"), "message"),
        (1..=20).map(|count| count.to_string()).collect::<Vec<_>>()
    );
    world.assert_gaps(&[]);
    world.ok("verify");
}

#[test]
fn a_cut_or_silent_connection_is_replaced() {
    let mut world = World::new(Setup { settings: &["wal_sender_timeout=5s"], ..SHOP });
    let proxy = world.proxied();
    let host = world.start_host();
    for (id, fail) in [Proxy::cut, Proxy::go_silent].into_iter().enumerate() {
        fail(&proxy);
        world.db.run(&format!("INSERT INTO orders VALUES ({id})"));
        world.settle();
    }
    assert_says(&host.stop(), &["gone silent"]);
    assert_eq!(stored_ids(&world), [0, 1]);
    world.assert_gaps(&[]);
}

#[test]
fn a_host_started_before_its_server_waits_for_it() {
    let mut world = World::shop(NEWEST);
    world.server.stop(Signal::SIGINT);
    assert_says(
        &world.fails(2, "run --until-lsn now"),
        &["cannot connect", "check that the server is up"],
    );
    let mut host = world.spawn("run");
    host.wait_for("trying again");
    world.start_server();
    host.wait_for("streaming from");
    host.stop();
}

#[test]
fn a_second_host_on_the_same_store_or_slot_is_refused() {
    let world = World::shop(NEWEST);
    let host = world.start_host();
    for command in ["run", "rebaseline --yes"] {
        assert_says(&world.fails(2, command), &["already running on the store"]);
        assert_says(
            &world.fails(2, &format!("{command} --data-dir second")),
            &["pgwitness_shop is", "in use"],
        );
    }
    world.db.run("INSERT INTO orders VALUES (1)");
    world.settle();
    host.stop();
    assert_eq!(each(&world.transactions(), "verdict"), ["clean"]);
}

#[test]
fn a_store_is_private_and_one_from_a_newer_version_is_left_untouched() {
    let world = World::shop(NEWEST);
    let host = world.start_host();
    for entry in std::fs::read_dir(world.path(".pgwitness"))
        .unwrap()
        .flatten()
        .map(|entry| entry.path())
        .chain([world.path(".pgwitness")])
    {
        assert_eq!(
            entry.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{}",
            entry.display()
        );
    }
    host.stop();

    let store = world.path(".pgwitness/shop.db");
    rusqlite::Connection::open(&store).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = std::fs::read(&store).unwrap();
    for command in ["run", "log", "status", "prune --before now", "rebaseline --yes"] {
        assert_says(&world.fails(2, command), &["newer pgwitness"]);
    }
    assert_eq!(std::fs::read(&store).unwrap(), before);
}

#[test]
fn a_connector_that_halts_leaves_the_others_running() {
    let world = World::shop(NEWEST);
    world.write(
        "connectors/Back Office.toml",
        "witness_dsn = '${SHOP_WITNESS_DSN}'\n[witness]\nwatched_tables = ['orders']",
    );
    // Its halt must be delivered however long the receiver takes to come back.
    let mut answers = vec![Answer::Refuse("503 Unavailable\r\nretry-after: 6")].into_iter();
    let receiver = Receiver::start(move || answers.next().unwrap_or(Answer::Accept));
    let config = world.read("connectors/Back Office.toml");
    world.write(
        "connectors/Back Office.toml",
        format!("{config}\n{}", crate::alerts::webhook(&receiver)),
    );
    world.ok("run --until-lsn now");
    world.db.run("SELECT pg_drop_replication_slot('pgwitness_back_office')");
    let mut host = world.spawn("run");
    host.wait_for("Back Office: halted (slot_missing)");
    world.db.run("INSERT INTO orders VALUES (1)");
    world.settle();

    assert_eq!(each(&world.json("status"), "state"), ["halted", "streaming"]);
    assert_eq!(
        eventually("the halt is delivered", || receiver.accepted().pop())["code"],
        "slot_missing"
    );
    assert_says(&world.fails(2, "log"), &["several connectors"]);
    host.signal(Signal::SIGTERM);
    host.exits(3);
}
