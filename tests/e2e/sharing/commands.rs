//! The commands and the API on a Postgres store, from a machine that has only the config.

use super::*;
use crate::api::{Api, TOKEN};
use crate::support::store_server::dsn;

on_every_version!(a_store_is_made_written_and_pruned);

fn a_store_is_made_written_and_pruned(version: u32) {
    let mut world = World::bare(SHOP);
    let _server = StoreServer::of_version(&mut world, version, &[]);
    configure(&world, "", "");
    world.init();
    assert_says(&world.fails(2, "log"), &["there is no store shop in 127.0.0.1:", "pgwitness run"]);
    assert_eq!(world.status()["state"], "stopped");
    world.catch_up();
    (1..=3).for_each(|id| order(&world, id));
    world.catch_up();
    assert_eq!(each(&world.transactions(), "verdict"), ["clean"; 3]);
    assert!(world.json("prune --before 1ms")[0]["removed"].as_u64() >= Some(3));
    world.ok("verify");
    assert!(world.transactions().is_empty() && !world.path(".pgwitness/shop.db").exists());
}

fn other_machine(world: &World) -> Folder {
    let mut other = Folder::new();
    other.env = world.env.clone();
    for file in ["connectors/shop.toml", "shop.pub"] {
        other.write(file, world.read(file));
    }
    other
}

#[test]
fn every_command_works_from_another_machine_with_a_host_and_without() {
    let (world, _server) = shared_shop("keep_all_changes = true\nmax_images = 10", SIGNED);
    world.install("row-limit", "max_rows = 100");
    let (other, mut host) = (other_machine(&world), Some(world.start_host()));
    for round in [1, 2] {
        order(&world, round);
        let many = format!(
            "INSERT INTO orders SELECT i, md5(i::text) FROM generate_series({round}0000, {round}5000) i"
        );
        world.act(&format!("many-{round}"), &many);
        if host.is_none() {
            world.catch_up();
        }
        other.ok(&format!("wait order-{round} --timeout 100s"));
        assert_says(&other.fails(1, &format!("wait many-{round} --timeout 100s")), &["violation"]);
        assert_eq!(other.json(&format!("history orders {round}4999")).len(), 1);
        assert_says(&other.ok(&format!("show order-{round}")), &["clean"]);
        assert_says(&other.ok(&format!("undo order-{round}")), &["DELETE"]);
        other.ok(&format!("ack {} --note seen", other.json("findings --open")[0]["n"]));
        assert!(other.json("findings --open").is_empty());
        other.ok("silence --for 1s --note upkeep");
        other.ok("summary");
        other.ok("alerts");
        other.write("receipt.json", other.ok(&format!("receipt many-{round}")));
        other.ok("verify receipt.json --key shop.pub");
        let backup = other.json("backup --force copy.db").remove(0);
        assert_eq!(other.json("verify copy.db --key shop.pub")[0]["head"]["hash"], backup["head"]);
        assert!(other.json("prune --before 1ms")[0]["removed"].as_u64() > Some(0));
        other.ok("verify --key shop.pub");
        assert_eq!(other.json("status")[0]["running"], host.is_some());
        host.take().map(Running::stop);
    }
    assert_eq!(world.check_line("store")["status"], "pass");
    assert!(events(&world, "log_restarted").is_empty());
    world.ok("rebaseline --yes");
    world.catch_up();
    assert_eq!(each(&world.gaps(), "code"), ["rebaseline"]);
}

#[test]
fn a_host_that_stands_by_and_a_bare_server_answer_as_the_holder_does() {
    let (mut world, _server) = shared_shop("", "");
    let holder = Api::start(&mut world);
    let other = other_machine(&world);
    let standby = Api::listening(world.spawn("run --listen 127.0.0.1:0"));
    let server = other.spawn("serve --listen 127.0.0.1:0");
    until("it serves", || server.output().contains("Ctrl-C"));
    let base =
        server.output().split("is at ").nth(1).unwrap().split("/console").next().unwrap().into();
    let server = Api { base, host: server };
    until("both hosts are listed", || world.status()["hosts"].as_array().unwrap().len() == 2);
    order(&world, 1);
    for api in [&standby, &server, &holder] {
        let state = |action| {
            api.get(&format!("/v1/connectors/shop/actions/{action}?wait=60s"))["state"].take()
        };
        assert_eq!([state("order-1"), state("never")], ["clean", "absent"]);
        assert_eq!(api.get("/v1/connectors/shop")["state"], "streaming");
        assert_eq!(api.all("transactions?").len(), 1);
        assert_eq!(api.send("GET", "/readyz", TOKEN, "").0, 200);
    }
    for (api, value) in [(&holder, 0), (&standby, 1)] {
        let metric = format!("pgwitness_standing_by{{connector=\"shop\"}} {value}");
        assert_says(api.get("/metrics").as_str().unwrap(), &[&metric]);
    }
}

#[test]
fn a_store_that_cannot_be_used_is_named_without_its_password_and_one_that_is_down_is_waited_for() {
    let (mut world, mut server) = shared_shop("", "");
    let (good, port) = (world.env["STORE_DSN"].clone(), server.server.port);
    for (dsn, phrase) in [
        (good.replace("the-keepers", "not-the-keepers"), "check the password"),
        (dsn(port, "absent"), "check the database's name"),
        (dsn(port, "postgres"), "must own the schema pgwitness_store"),
        ("the-keepers-password".into(), "store.url"),
        (String::new(), "STORE_DSN, which is not set"),
    ] {
        world.set_env("STORE_DSN", dsn);
        let printed = world.fails(2, "run") + &world.fails(2, "run --until-lsn now");
        assert!(
            printed.matches(phrase).count() == 2 && !printed.contains("keepers-password"),
            "{printed}"
        );
    }
    world.set_env("STORE_DSN", good);
    server.db.run("UPDATE pgwitness_store.format SET version = 2");
    assert_says(&world.fails(2, "log"), &["format version 2", "upgrade pgwitness"]);
    server.db.run("UPDATE pgwitness_store.format SET version = 1");

    server.server.stop(Signal::SIGINT);
    assert_eq!(world.check_line("store")["status"], "fail");
    world.set_env("PGWITNESS_API_TOKEN", TOKEN);
    let mut api = Api::listening(world.spawn("run --listen 127.0.0.1:0"));
    api.host.wait_for("trying again");
    assert_eq!(api.send("GET", "/readyz", TOKEN, "").0, 503);
    order(&world, 1);
    server.start();
    assert_ends_clean(&world, 1);
}

#[test]
fn an_edit_in_the_stores_tables_is_found() {
    let (world, server) = shared_shop("", "");
    order(&world, 1);
    world.catch_up();
    world.ok("verify");
    server.db.run(
        "UPDATE pgwitness_store.blocks SET body = set_byte(body, 60, get_byte(body, 60) # 1)
         WHERE last_n = (SELECT max(last_n) FROM pgwitness_store.blocks)",
    );
    world.fails(1, "verify");
    assert_says(&world.fails(3, "run"), &["store_damaged"]);
}

#[test]
fn small_commits_leave_no_pile_of_dead_rows() {
    let mut world = World::bare(SHOP);
    let server = StoreServer::of_version(&mut world, NEWEST, &["autovacuum=off"]);
    configure(&world, "", "");
    world.init();
    let _host = world.start_host();
    let figure = |column: &str| -> u64 {
        let sql = format!("SELECT {column} FROM pg_stat_user_tables WHERE relname = 'blocks'");
        server.db.value(&sql).parse().unwrap()
    };
    let mut ids = 1..;
    until("the host has replaced many blocks, and vacuumed", || {
        for id in ids.by_ref().take(100) {
            world.db.run(&format!(
                "INSERT INTO orders VALUES ({id}, repeat('x', 1000)); SELECT pg_sleep(0.003)"
            ));
        }
        figure("n_tup_del") > 2000 && figure("n_dead_tup") < figure("n_tup_del") / 4
    });
    assert!(server.bytes() < 4 << 20, "{}", server.bytes());
}
