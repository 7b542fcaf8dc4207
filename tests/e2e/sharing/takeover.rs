//! Several hosts on one folder. `./dev bench takeover` has how long each kind takes.

use std::time::Duration;

use super::*;
use crate::api::{Api, TOKEN};
use crate::support::standby::Standby;
use crate::support::store_server::{Machine, dsn, holder_among, streaming_holder};

/// The first holds the shop.
fn two_machines(world: &World, server: &StoreServer) -> [Machine; 2] {
    let mut first = Machine::start(world, server, &[world.server.port]);
    first.host.wait_for("streaming from");
    let second = Machine::start(world, server, &[world.server.port]);
    until("both are listed", || world.status()["hosts"].as_array().unwrap().len() == 2);
    [first, second]
}

/// The holder meets the trouble between two orders, and later recovers and takes over in its turn.
fn survives(trouble: impl Fn(&World, &mut Machine), recovery: impl Fn(&World, &mut Machine)) {
    let sink = "[[sinks]]\nkind = 'file'\npath = 'later/alerts.jsonl'";
    let (world, server) = shared_shop("mirrored_tables = ['orders']", &format!("{SIGNED}\n{sink}"));
    std::fs::remove_dir_all(world.path("later")).unwrap();
    world.write("later", "not a folder yet");
    world.install("rate-limit", "max_rows = 2\nwindow_seconds = 3600");
    world.install("looker", "table = 'orders'\nkeys = [['1'], ['3']]");
    let [mut first, mut second] = two_machines(&world, &server);
    (1..=2).for_each(|id| order(&world, id));
    world.settle();
    world.write("head.json", world.ok("status --json"));
    let origin = world.status()["signed_head"]["origin"].take();
    assert!(world.status()["sinks"][0]["pending"].as_u64() > Some(0));

    trouble(&world, &mut first);
    order(&world, 3);
    second.host.wait_for("streaming from");
    world.settle();
    recovery(&world, &mut first);
    until("it stands by", || {
        let hosts = world.status()["hosts"].take();
        hosts.as_array().unwrap().iter().filter(|it| it["is_cut_off"] == false).count() == 2
    });
    order(&world, 4);
    world.settle();
    assert_eq!(streaming_holder(&world, "shop"), Some(second.host.child.id()));
    std::fs::remove_file(world.path("later")).unwrap();
    second.host.stop();
    order(&world, 5);
    world.settle();
    until("every alert is delivered", || world.status()["sinks"][0]["pending"] == 0);
    first.host.stop();

    assert_eq!(
        world.transactions().len().to_string(),
        world.db.value("SELECT count(*) FROM deedglass.ledger")
    );
    world.assert_gaps(&[]);
    world.ok("verify --key shop.pub --head head.json");
    assert_eq!(world.status()["signed_head"]["origin"], origin);
    let (findings, alerts) = (world.json("findings"), world.read("later/alerts.jsonl"));
    assert!(findings.iter().any(|it| it["plugin"] == "rate-limit"));
    assert!(findings.iter().all(|it| alerts.contains(it["hash"].as_str().unwrap())));
    world.write("export.jsonl", world.ok("log --json"));
    assert_eq!(world.json("replay export.jsonl"), crate::replay::unlinked(findings));
}

#[test]
fn a_holder_that_is_killed() {
    survives(|_, first| first.host.signal(Signal::SIGKILL), |world, first| first.reboot(world));
}

#[test]
fn a_holder_that_is_frozen_while_its_sender_waits_to_write() {
    let freeze = |world: &World, first: &mut Machine| {
        first.host.signal(Signal::SIGSTOP);
        world.act("large", "INSERT INTO orders SELECT i, repeat(md5(i::text), 1000) FROM generate_series(100, 900) i");
    };
    survives(freeze, |_, first| {
        first.host.signal(Signal::SIGCONT);
        first.host.wait_for("standing by");
    });
}

#[test]
fn a_holder_that_is_cut_off_from_the_store() {
    survives(|_, first| first.to_store.swallow(), |_, first| first.to_store.heal());
}

#[test]
fn a_holder_that_is_cut_off_from_the_database() {
    survives(|_, first| first.to_databases[0].swallow(), |_, first| first.to_databases[0].heal());
}

#[test]
fn a_holder_whose_connections_all_go_silent_makes_new_ones() {
    let (world, server) = shared_shop("", "");
    let machines = [Machine::start(&world, &server, &[world.server.port])];
    holder_among(&world, &machines);
    machines[0].to_databases[0].go_silent();
    order(&world, 1);
    assert_ends_clean(&world, 1);
    assert_says(&machines[0].host.output(), &["have gone silent"]);
    machines[0].to_store.go_silent();
    order(&world, 2);
    assert_ends_clean(&world, 2);
}

#[test]
fn a_holder_that_is_frozen_inside_a_commit_loses_its_locks_and_stores_nothing() {
    let (world, server) = shared_shop("", SIGNED);
    let [mut first, mut second] = two_machines(&world, &server);
    server.db.run("BEGIN; SELECT FROM pgwitness_store.stores FOR UPDATE");
    order(&world, 1);
    until("its commit waits", || server.db.lock_waiters() == 1);
    first.host.signal(Signal::SIGSTOP);
    server.db.run("COMMIT");
    second.host.wait_for("streaming from");
    assert_ends_clean(&world, 1);
    second.host.signal(Signal::SIGSTOP);
    let (records, slot) = (hashes(&world), world.slot("active_pid"));
    first.host.signal(Signal::SIGCONT);
    first.host.wait_for("standing by");
    // By now it may have taken the lease anew, from the other that is frozen.
    if first.host.output().matches("this host holds it").count() == 1 {
        assert_eq!(world.slot("active_pid"), slot);
    }
    assert!(hashes(&world).starts_with(&records));
    assert_eq!(world.transactions().len(), 1);
    world.ok("verify --key shop.pub");
}

#[test]
fn connectors_spread_over_the_hosts_and_hosts_that_differ_say_so() {
    let (world, _server) = shared_shop("", "");
    let names = ["shop", "second", "third", "fourth"];
    for name in &names[1..] {
        world.write(&format!("connectors/{name}.toml"), world.read("connectors/shop.toml"));
    }
    let holders =
        || names.iter().map(|name| streaming_holder(&world, name)).collect::<Option<Vec<_>>>();
    let held_by = |host: &Running| {
        holders().map(|all| all.iter().filter(|it| **it == host.child.id()).count())
    };
    let first = world.spawn("run");
    until("one holds them all", || held_by(&first) == Some(4));
    let mut other = Folder::new();
    other.env = world.env.clone();
    for name in names {
        other.write(
            &format!("connectors/{name}.toml"),
            format!("# The same.\n{}", world.read("connectors/shop.toml")),
        );
    }
    let mut second = other.spawn("run");
    until("each holds two", || held_by(&second) == Some(2));
    assert!(!first.output().contains("differ"));

    other.install("row-limit", "");
    second.wait_for("the plugins of the hosts");
    other.write(
        "connectors/shop.toml",
        world.read("connectors/shop.toml").replace("100ms", "200ms"),
    );
    until("both say so", || first.output().contains("shop: the configs and plugins of the hosts"));
    assert_says(&world.status()["notes"].to_string(), &["configs and plugins", "differ"]);
    second.stop();
    until("one holds them all again", || held_by(&first) == Some(4));
    assert_eq!(world.status()["notes"], json!([]));
    world.assert_gaps(&[]);
}

#[test]
fn a_halt_ends_every_host_and_is_recorded_once() {
    let (world, server) = shared_shop("", "");
    world.db.run("SELECT pg_drop_replication_slot('pgwitness_shop')");
    for machine in [(); 2].map(|()| Machine::start(&world, &server, &[world.server.port])) {
        assert_says(&machine.host.exits(3), &["slot_missing"]);
    }
    assert_eq!((world.records("halt").len(), &world.status()["state"]), (1, &json!("halted")));
}

#[test]
fn a_store_that_is_dropped_halts_every_host_and_is_not_made_again() {
    let (world, server) = shared_shop("", "");
    let machines = two_machines(&world, &server);
    server.db.run("DROP SCHEMA pgwitness_store CASCADE");
    order(&world, 1);
    for machine in machines {
        assert_says(&machine.host.exits(3), &["store_damaged"]);
    }
    assert_says(&world.fails(2, "log"), &["there is no store"]);
}

#[test]
fn a_host_on_a_copy_of_the_store_leaves_the_holders_sender_alone() {
    let (mut world, server) = shared_shop("", "");
    let _holder = world.start_host();
    let sender = world.slot("active_pid");
    world.ok("backup drill.db");
    server.db.run("CREATE DATABASE drill OWNER keeper");
    world.set_env("STORE_DSN", dsn(server.server.port, "drill"));
    world.ok("store copy --to postgres --from drill.db");
    assert_says(&world.fails(2, "run"), &["is already in use"]);
    assert_eq!(world.slot("active_pid"), sender);
}

#[test]
fn a_host_that_stands_by_tells_of_a_login_or_a_store_that_would_fail_it() {
    let (mut world, server) = shared_shop("", "");
    let _holder = world.start_host();
    let wrong = world.dsn_of("nobody");
    let mut standby = Running::spawn(world.command("run").env("SHOP_WITNESS_DSN", wrong));
    standby.wait_for("could not take it over now");
    until("it is listed so", || {
        world.status()["hosts"].to_string().contains(r#""is_cut_off":true"#)
    });

    world.set_env("PGWITNESS_API_TOKEN", TOKEN);
    let api = Api::listening(world.spawn("run --listen 127.0.0.1:0"));
    let readiness = || api.send("GET", "/readyz", TOKEN, "").0;
    until("it is ready", || readiness() == 200);
    server.db.run("ALTER SYSTEM SET default_transaction_read_only = on");
    server.db.run("SELECT pg_reload_conf()");
    until("it is not", || readiness() == 503);
    assert_says(&world.check_line("store").to_string(), &["fail", "read-only"]);
}

/// Commits wait until it is rolled back. Reads and heartbeats do not.
const HOLD_COMMITS: &str = "BEGIN; LOCK pgwitness_store.blocks IN SHARE MODE";

#[test]
fn a_commit_that_gets_no_answer_is_sent_again_on_another_connection_and_stored_once() {
    let (world, server) = shared_shop("", "");
    let mut host = world.start_host();
    server.db.run(HOLD_COMMITS);
    order(&world, 1);
    host.wait_for("Trying again");
    until("a second connection waits behind the first", || server.db.lock_waiters() > 1);
    server.db.run("ROLLBACK");
    assert_ends_clean(&world, 1);
    host.stop();
    assert_eq!(world.transactions().len(), 1);
    world.ok("verify");
}

#[test]
fn a_run_that_would_not_try_again_waits_for_a_slow_commit() {
    let (world, server) = shared_shop("", "");
    order(&world, 1);
    server.db.run(HOLD_COMMITS);
    let run = world.spawn("run --until-lsn now");
    until("its commit waits", || server.db.lock_waiters() > 0);
    // Longer than a host would.
    std::thread::sleep(Duration::from_secs(6));
    server.db.run("ROLLBACK");
    run.exits(0);
    assert_eq!(world.transactions().len(), 1);
}

#[test]
fn a_host_that_is_long_in_reaching_the_database_still_waits_for_its_predecessors_sender_to_end() {
    let (world, server) = shared_shop("", "");
    let [first, mut second] = two_machines(&world, &server);
    let sender = world.slot("active_pid");
    second.to_databases[0].swallow();
    first.host.signal(Signal::SIGSTOP);
    second.host.wait_for("this host holds it");
    // Longer than it waits for a busy slot.
    std::thread::sleep(Duration::from_secs(11));
    assert_eq!(world.slot("active_pid"), sender);
    second.to_databases[0].heal();
    second.host.wait_for("streaming from");
    order(&world, 1);
    assert_ends_clean(&world, 1);
}

#[test]
fn a_holder_that_reaches_only_a_former_primary_gives_way() {
    let (mut world, server) = shared_shop("failover = true", "");
    let mut standby = Standby::of(&mut world);
    let ports = [world.server.port, standby.server.port];
    let mut first = Machine::start(&world, &server, &ports);
    first.host.wait_for("streaming from");
    standby.await_copies(&world, 1, || ());
    standby.hold_streams(&world);
    world.server.stop(Signal::SIGQUIT);
    standby.promote(&mut world);
    order(&world, 1);
    assert_ends_clean(&world, 1);
    standby.server.start(&[]).unwrap();
    let mut second = Machine::start(&world, &server, &ports);
    until("both are listed", || world.status()["hosts"].as_array().unwrap().len() == 2);
    assert_eq!(streaming_holder(&world, "shop"), Some(first.host.child.id()));

    first.to_databases[1].swallow();
    second.host.wait_for("streaming from");
    first.host.wait_for("this host cannot reach the database");
}
