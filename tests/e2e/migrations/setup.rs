//! Turning the log on and off.

use super::Expected::{Routine, Wide};
use super::*;

const ZERO: &str = "ALTER TABLE orders ALTER total TYPE int USING 0";

fn triggers(world: &World) -> String {
    world.db.value("SELECT count(*) FROM pg_event_trigger")
}

#[test]
fn it_is_turned_on_and_off_under_a_running_host_with_no_gap() {
    let without = CONFIG.replace("ddl_log = true", "").leak();
    let world = World::new(Setup { config: without, ..LOGGED });
    assert_says(
        world.check_line("ddl_log")["message"].as_str().unwrap(),
        &["maintenance_roles does nothing"],
    );
    let db = Migrating {
        host: Some(world.start_host()),
        world,
        actions: Cell::new(0),
        last_n: Cell::new(0),
    };
    let take = |config: &str, is_on: bool| {
        db.world.configure(config);
        until("the config is taken", || {
            db.world.records("boundary").pop().unwrap()["ddl_log"].is_boolean() == is_on
        });
    };
    let turn_on = || {
        take(CONFIG, true);
        db.world.ok("init --apply");
    };
    db.judge("on", turn_on, &[]);
    assert_eq!(db.world.json("init")[0]["steps"], json!([]));
    db.step("migrator", &[ZERO], &[Routine("table_rewritten")]);

    let news = db.judge("off", || take(without, false), &[]);
    assert_eq!(with_code(&news, "policy_weakened")[0]["detail"], "the DDL log is no longer read");
    let news = db.step("migrator", &[ZERO], &[Wide("table_rewritten")]);
    assert_eq!(
        news.iter().filter(|it| it["type"] == "transaction").count(),
        2,
        "the log's rows are no evidence"
    );
    db.judge("removal", || drop(db.world.ok("init --apply")), &[]);
    assert_eq!(triggers(&db.world), "0");
}

#[test]
fn a_new_config_has_it_on_only_if_the_admin_may_create_event_triggers() {
    let mut world = World::bare(SHOP);
    world.ok("connector new first");
    world.hand_to_app("CREATEROLE REPLICATION");
    world.ok("connector new second");
    let is_on =
        |name: &str| world.read(&format!("connectors/{name}.toml")).contains("\nddl_log = true");
    assert_eq!((is_on("first"), is_on("second")), (true, false));

    world.configure("[witness]\nwatched_tables = ['orders']\nddl_log = true");
    let plan = json_lines(&world.run("init --connector shop --json").stdout).remove(0);
    assert_says(plan["left"][0]["sql"].as_str().unwrap(), &["CREATE EVENT TRIGGER"]);
}

on_every_version!(a_dump_works_and_uninstall_leaves_nothing);
fn a_dump_works_and_uninstall_leaves_nothing(version: u32) {
    let mut world = World::bare(Setup { version, ..LOGGED });
    world.db.run("ALTER DATABASE shop OWNER TO migrator");
    world.init();
    world.catch_up();
    let create = "CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (10) TO (20)";
    Sql::connect(&world.dsn_of("migrator")).unwrap().run(create);
    let full = "SELECT count(*) FROM pg_class WHERE relname LIKE 'events__' AND relreplident = 'f'";
    assert_eq!((world.db.value(full), triggers(&world)), ("2".into(), "5".into()));
    Ran::of(world.postgres_tool("pg_dump").arg(world.dsn_of("migrator"))).exits(0);

    world.ok("uninstall --apply");
    assert_eq!((world.db.value(full), triggers(&world)), ("0".into(), "0".into()));
    assert_eq!(
        world.db.value("SELECT count(*) FROM pg_roles WHERE rolname LIKE 'deedglass%'"),
        "0"
    );
}

#[test]
fn a_partition_keeps_its_identity_if_more_would_break_its_updates() {
    let db = Migrating::new(NEWEST, false);
    db.world.db.run(
        "CREATE TABLE events_1 (LIKE events INCLUDING ALL); CREATE PUBLICATION narrow FOR TABLE events_1 (id);
         ALTER TABLE events ATTACH PARTITION events_1 FOR VALUES FROM (10) TO (20);
         INSERT INTO events VALUES (10); UPDATE events SET size = 1 WHERE id = 10",
    );
    db.world.catch_up();
    assert_eq!(db.world.last_transaction()["flags"], json!(["old_image_missing:public.events_1"]));
}

#[test]
fn two_connectors_share_it() {
    let db = Migrating::new(NEWEST, false);
    let other = "witness_dsn = '${SHOP_WITNESS_DSN}'\nwritable_tables = ['steady', 'orders', 'events']\n[witness]\npublication = 'other'";
    db.world.write(
        "connectors/other.toml",
        CONFIG.replacen(CONFIG.split("\n    watched").next().unwrap(), other, 1),
    );
    db.world.ok("init --connector other --apply");
    db.world.ok("run --connector other --until-lsn now");
    db.login("migrator").run(ZERO);
    db.world.ok("run --connector other --until-lsn now");
    assert_eq!(
        with_code(&db.world.json("log --connector other"), "table_rewritten")[0]["severity"],
        "info"
    );
    db.world.ok("uninstall --connector other --apply");
    db.world.catch_up();
    assert_eq!(
        db.world.gaps().iter().map(kind_of).collect::<Vec<_>>(),
        [Routine("table_rewritten")]
    );
    assert_eq!(triggers(&db.world), "5");
}
