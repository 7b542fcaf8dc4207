//! The recipes for a staging copy and for a major upgrade.

use super::warnings;
use crate::prelude::*;
use crate::support::cluster;

#[test]
fn a_dump_restores_into_a_fresh_cluster_with_or_without_the_witness() {
    let production = World::shop(NEWEST);
    production.act("a", "INSERT INTO orders VALUES (1)");
    let file = production.path("shop.dump");
    Ran::of(production.postgres_tool("pg_dump").arg("-Fc").arg("-f").arg(&file)).exits(0);
    let restore = |into: &World, options: &[&str]| {
        Ran::of(
            into.postgres_tool("pg_restore")
                .args(["--exit-on-error", "-d", "shop"])
                .args(options)
                .arg(&file),
        )
    };
    let mut staging = World::bare(Setup { schema: "SELECT", ..SHOP });
    restore(&staging, &["--single-transaction"]).exits(1);
    restore(&staging, &["--no-owner", "--no-privileges"]).exits(0);
    staging.init();
    staging.ok("check");
    staging.catch_up();
    staging.act("b", "INSERT INTO orders VALUES (2)");
    staging.catch_up();
    assert_eq!(staging.last_transaction()["verdict"], "clean");

    let unwitnessed = World::bare(Setup { schema: "SELECT", ..SHOP });
    restore(&unwitnessed, &["--no-owner", "--no-privileges"]).exits(0);
    unwitnessed.ok("uninstall --apply");
    assert_eq!(
        unwitnessed.db.value("SELECT relreplident FROM pg_class WHERE relname = 'orders'"),
        "d"
    );
    assert!(!unwitnessed.fails(2, "run").contains("shop.env"), "no such file was written");
}

#[test]
fn a_slot_that_came_through_an_upgrade_is_kept_and_read() {
    let mut world = World::bare(Setup { version: 17, ..SHOP });
    world.db.run("ALTER TABLE orders ADD twice int GENERATED ALWAYS AS (id * 2) STORED");
    assert_says(&warnings(&world, "init"), &["after an upgrade to Postgres 18", "twice"]);
    world.init();
    assert_eq!(world.check_line("future_writes")["status"], "warn");
    let host = world.start_host();
    world.act("before", "INSERT INTO orders VALUES (1)");
    world.settle();
    world.server.stop(Signal::SIGINT);
    host.stop();

    let mut new = cluster::initialised(NEWEST);
    let (old_data, new_data) = (world.server.dir().join("data"), new.dir().join("data"));
    Ran::of(new.program("pg_checksums").unwrap().args(["--disable", "--no-sync"]).arg(&new_data))
        .exits(0);
    let mut upgrade = new.program("pg_upgrade").unwrap();
    upgrade
        .current_dir(new.dir())
        .env("PGPASSWORD", cluster::PASSWORD)
        .args(["-Upostgres", "--no-sync"]);
    upgrade.args(["-O", "-c wal_level=logical", "-o", "-c wal_level=logical"]);
    Ran::of(
        upgrade.arg("-b").arg(&world.server.bin).arg("-d").arg(old_data).arg("-D").arg(new_data),
    )
    .exits(0);
    new.port = world.server.port;
    world.server = new;
    world.start_server();
    assert!(world.db.try_rows("UPDATE orders SET note = ''").is_err(), "as it warned");
    world.init();
    world.act("after", "UPDATE orders SET note = ''");

    world.halts("system_changed");
    assert_eq!(world.json("rebaseline --yes")[0]["kept_slot"], true);
    world.catch_up();
    let tx = world.last_transaction();
    assert_eq!([&tx["action"]["action_id"], &tx["verdict"]], ["after", "unverifiable"]);
    world.act("later", "UPDATE orders SET note = 'x'");
    world.catch_up();
    assert_eq!(world.last_transaction()["verdict"], "clean");
    assert!(!super::event_codes(&world).contains(&"missing".into()));
}
