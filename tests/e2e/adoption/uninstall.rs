//! `uninstall`.

use super::{dump, warnings};
use crate::prelude::*;

on_every_version!(an_owner_gets_the_database_back_as_it_was);

const IDENTITIES: &str = "
    CREATE TABLE plain (id serial PRIMARY KEY);
    CREATE TABLE whole (id int); ALTER TABLE whole REPLICA IDENTITY FULL;
    CREATE TABLE bare (id int PRIMARY KEY); ALTER TABLE bare REPLICA IDENTITY NOTHING;
    CREATE TABLE coded (code int NOT NULL); CREATE UNIQUE INDEX \"by 'code'\" ON coded (code);
    ALTER TABLE coded REPLICA IDENTITY USING INDEX \"by 'code'\";
    CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE part PARTITION OF parts DEFAULT";
const ALL: &str = "writable_tables = ['plain']\n[witness]\nwatched_tables = ['plain', 'whole', 'bare', 'coded', 'parts']";

fn identities(world: &World) -> String {
    world.db.value(
        "SELECT string_agg(relreplident::text, '' ORDER BY oid) FROM pg_class
         WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'",
    )
}

fn an_owner_gets_the_database_back_as_it_was(version: u32) {
    let mut world = World::bare(Setup { version, schema: IDENTITIES, config: ALL, ..SHOP });
    world.hand_to_app("CREATEROLE");
    let schema =
        |world: &World| dump(world, &world.admin_dsn(), &["--schema-only"]).exits(0).stdout;
    let before = schema(&world);
    world.init();
    world.db.run("ALTER ROLE deedglass_witness REPLICATION");
    world.catch_up();
    world.db.run("ALTER TABLE bare RENAME TO renamed");
    assert_says(&world.ok("uninstall"), &["pg_drop_replication_slot", "Nothing was changed"]);
    assert_eq!(identities(&world), "fffff");

    assert_eq!(world.json("uninstall --apply")[0]["left"], json!([]));
    world.db.run("ALTER TABLE renamed RENAME TO bare");
    assert_eq!(identities(&world), "dfnid");
    assert_eq!(schema(&world), before);
    let left = "SELECT rolname FROM pg_roles WHERE rolname LIKE 'deedglass%' UNION SELECT slot_name FROM pg_replication_slots";
    assert_eq!(world.db.run(left), [[""; 0]; 0]);
    assert_says(&world.ok("uninstall --apply"), &["Nothing to remove"]);
    world.ok("verify");
}

#[test]
fn what_another_connector_database_or_publication_needs_stays() {
    let mut world = World::new(Setup { schema: IDENTITIES, config: ALL, ..SHOP });
    let config = "witness_dsn = '${SHOP_WITNESS_DSN}'\n[witness]\npublication = 'second'\nwatched_tables = ['bare']";
    world.write("connectors/second.toml", config);
    world.ok("init -c second --apply");
    world.db.run("CREATE PUBLICATION theirs FOR TABLE coded WHERE (code > 1)");
    assert_says(
        &warnings(&world, "uninstall -c shop --apply"),
        &["reads second", "public.coded for the publication theirs"],
    );
    assert_eq!(identities(&world), "dfffd");
    world.ok("run -c second --until-lsn now");

    world.db.run("GRANT CONNECT ON DATABASE postgres TO deedglass_witness");
    assert_says(
        &warnings(&world, "uninstall -c second --apply"),
        &["the role deedglass_witness stays"],
    );
    assert_eq!(identities(&world), "dfnfd");
    assert_eq!(
        world.db.run("SELECT rolname FROM pg_roles WHERE rolname LIKE 'deedglass%'"),
        [["deedglass_witness"]]
    );
    assert_says(&world.init(), &["deedglass_witness exists already"]);
}

#[test]
fn a_table_that_is_no_longer_watched_gets_its_identity_back() {
    let mut world = World::new(Setup { schema: IDENTITIES, config: ALL, ..SHOP });
    world.configure("[witness]\nwatched_tables = ['parts']");
    world.init();
    assert_eq!(identities(&world), "dfnif");
}

#[test]
fn an_identity_follows_its_table_and_index_through_renames() {
    let mut world = World::new(Setup { schema: IDENTITIES, config: ALL, ..SHOP });
    world.db.run(
        "ALTER TABLE coded RENAME TO old; ALTER INDEX \"by 'code'\" RENAME TO by_code;
         CREATE TABLE coded (id int PRIMARY KEY)",
    );
    world.configure(&ALL.replace("'coded'", "'coded', 'old'"));
    world.init();
    world.db.run("CREATE VIEW recent AS SELECT action_id FROM deedglass.ledger");
    assert_says(&warnings(&world, "uninstall"), &["view public.recent"]);
    world.db.run("DROP VIEW recent");
    assert!(!warnings(&world, "uninstall --apply").contains("cannot be dropped"));
    assert_eq!(identities(&world), "dfnidd");

    world.init();
    world.db.run("DROP INDEX by_code");
    assert_says(&warnings(&world, "uninstall"), &["the index by_code", "is gone"]);
}

#[test]
fn a_publication_that_another_connector_reads_stays() {
    let world = World::new(SHOP);
    world.write("connectors/twin.toml", world.read("connectors/shop.toml"));
    world.ok("run --until-lsn now");
    assert_says(&warnings(&world, "uninstall -c shop --apply"), &["read through pgwitness_twin"]);
    assert_eq!(world.db.run("SELECT slot_name FROM pg_replication_slots"), [["pgwitness_twin"]]);
    world.ok("run -c twin --until-lsn now");
    world.ok("uninstall -c twin --apply");
    assert_eq!(identities(&world), "ddd");
}

#[test]
fn the_slot_of_another_server_is_never_dropped() {
    let production = World::new(SHOP);
    let mut staging = World::bare(SHOP);
    staging.hand_to_app("CREATEROLE");
    staging.init();
    staging.db.run("ALTER ROLE deedglass_witness REPLICATION");
    production.catch_up();
    staging.catch_up();
    staging.set_env("SHOP_WITNESS_DSN", production.admin_dsn());
    assert_says(&staging.run("uninstall --apply").exits(2).stderr, &["different databases"]);
    assert_eq!([production.slot("plugin"), staging.slot("plugin")], ["pgoutput"; 2]);
}

#[test]
fn a_released_set_up_is_removed_on_a_stated_guess() {
    let world = World::bare(SHOP);
    Ran::of(
        world
            .postgres_tool("psql")
            .args(["-v", "ON_ERROR_STOP=1", "-f"])
            .arg(repository().join("tests/compat/1.0.0/setup.sql")),
    )
    .exits(0);
    assert_eq!(identities(&world), "ffd");
    assert_says(
        &warnings(&world, "uninstall --apply"),
        &["public.orders, public.refunds", "default is assumed"],
    );
    assert_eq!(identities(&world), "ddd");
}

#[test]
fn more_tables_than_one_transaction_can_lock_are_set_up_and_released() {
    let settings = &["max_locks_per_transaction=64", "max_connections=10"];
    let mut world = World::bare(Setup { settings, schema: "SELECT", ..SHOP });
    let tables: Vec<_> = (0..3000).map(|n| format!("t{n}")).collect();
    world.db.run("DO $$ BEGIN FOR n IN 0..2999 LOOP EXECUTE format('CREATE TABLE t%s (id serial)', n); COMMIT; END LOOP; END $$");
    world.configure(&format!(
        "writable_tables = {tables:?}\n[witness]\nwatched_tables = {tables:?}"
    ));
    world.install("writable-watched", "");
    assert_says(&world.init(), &["statements in 7 transactions"]);
    world.ok("check");
    world.catch_up();
    world.act("a", "INSERT INTO t2999 VALUES (1)");
    world.catch_up();
    assert_eq!(world.last_transaction()["verdict"], "clean");
    // A lock that cannot be had cuts it short, with part of the publication gone.
    let holder = world.session();
    holder.run("BEGIN; LOCK t2999");
    assert_says(&world.fails(2, "uninstall --apply --lock-timeout 100ms"), &["only part"]);
    holder.run("COMMIT");
    world.ok("uninstall --apply");
    assert_eq!(identities(&world), "d".repeat(3000));
}
