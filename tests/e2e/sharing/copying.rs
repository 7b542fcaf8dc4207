//! `store copy`.

use super::*;
use crate::support::store_server::dsn;

#[test]
fn a_signed_store_moves_either_way_with_its_head_its_state_its_alerts_and_its_log() {
    let mut world = crate::signing::signed_shop("");
    let _server = StoreServer::beside(&mut world);
    let on_file = format!("{}\n[store]\n{SIGNED}", SHOP.config);
    let sink = "[[sinks]]\nkind = 'file'\npath = 'closed/alerts.jsonl'";
    world.write("closed", "not a folder");
    world.configure(&format!("{on_file}\n{sink}"));
    world.install("rate-limit", "max_rows = 1\nwindow_seconds = 3600");
    (1..=2).for_each(|id| order(&world, id));
    world.catch_up();
    let (before, state) = (world.status(), world.ok("plugin state rate-limit"));
    assert!(before["sinks"][0]["pending"].as_u64() > Some(0));
    assert_says(&world.fails(2, "store copy --to postgres"), &["names no Postgres store"]);

    let host = world.start_host();
    configure(&world, "", &format!("{SIGNED}\n{sink}"));
    until("the host refuses", || {
        host.output().contains("store.url and witness.failover cannot change")
    });
    assert_says(&world.fails(2, "store copy --to postgres"), &["already running"]);
    host.stop();
    assert_says(&world.fails(2, "run"), &["is empty, but the file", "store copy"]);
    assert_eq!(world.json("store copy --to postgres")[0]["head"], before["head"]);
    let after = world.status();
    assert_eq!(
        [&after["head"], &after["sinks"][0]["pending"]],
        [&before["head"], &before["sinks"][0]["pending"]]
    );
    assert_eq!(world.ok("plugin state rate-limit"), state);
    for kind in ["postgres", "sqlite"] {
        assert_says(&world.fails(2, &format!("store copy --to {kind}")), &["already has records"]);
    }

    let config = world.read("connectors/shop.toml");
    world.write("connectors/shop.toml", format!("{config}oops = '"));
    assert_says(&world.fails(2, "verify"), &["connectors/shop.toml:"]);
    world.write("connectors/shop.toml", config);

    order(&world, 3);
    world.catch_up();
    std::fs::remove_file(world.path(".pgwitness/shop.db")).unwrap();
    let records = hashes(&world);
    world.ok("store copy --to sqlite");
    world.configure(&on_file);
    assert_eq!(hashes(&world), records);
    order(&world, 4);
    world.catch_up();
    world.write("head.json", before.to_string());
    world.ok("verify --key shop.pub --head head.json");
    world.assert_gaps(&[]);
    assert_eq!(world.status()["signed_head"]["origin"], before["signed_head"]["origin"]);
    assert_eq!(world.transactions().len(), 4);
}

#[test]
fn a_restored_backup_or_dump_starts_a_new_log() {
    let (mut world, server) = shared_shop("", SIGNED);
    order(&world, 1);
    world.catch_up();
    let origin = world.status()["signed_head"]["origin"].take();
    world.ok("backup monday.db");
    for database in ["from_backup", "from_dump"] {
        server.db.run(&format!("CREATE DATABASE {database} OWNER keeper"));
    }
    let [from, to] = ["evidence", "from_dump"].map(|it| dsn(server.server.port, it));
    Ran::of(world.postgres_tool("pg_dump").args([&from, "--file=dump.sql"])).exits(0);
    Ran::of(world.postgres_tool("psql").args([&to, "-vON_ERROR_STOP=1", "--file=dump.sql"]))
        .exits(0);
    world.set_env("STORE_DSN", dsn(server.server.port, "from_backup"));
    assert_says(&world.fails(2, "store copy --to postgres --from shop.pub"), &["is not a store"]);
    world.ok("store copy --to postgres --from monday.db");
    for database in ["from_backup", "from_dump"] {
        world.set_env("STORE_DSN", dsn(server.server.port, database));
        assert_eq!(world.status()["signed_head"]["origin"], origin);
        world.catch_up();
        assert_eq!(events(&world, "log_restarted").len(), 1, "{database}");
        world.ok("verify --key shop.pub");
    }
}
