//! `init` and `connector new`.

use std::os::unix::fs::PermissionsExt;

use crate::prelude::*;
use crate::support::sql::Sql;

on_every_version!(
    a_plan_changes_nothing_and_applying_it_leaves_nothing_to_change,
    an_owner_who_creates_roles_does_all_but_replication,
    an_owner_with_no_attributes_is_told_what_is_left,
);

fn a_plan_changes_nothing_and_applying_it_leaves_nothing_to_change(version: u32) {
    let config = "writable_tables = ['refunds']\n[witness]\nwatched_tables = ['orders', 'refunds']";
    let mut world =
        World::bare(Setup { version, config, settings: &["log_statement=all"], ..SHOP });
    world.db.run("CREATE ROLE app; ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app");
    let plan = world.ok("connector postgres init --connector shop");
    assert_says(
        &plan,
        &[
            r#"ALTER TABLE ONLY "public"."orders" REPLICA IDENTITY FULL;"#,
            "Lock: ACCESS EXCLUSIVE on public.orders",
        ],
    );
    assert_eq!(
        world.db.value("SELECT count(*) FROM pg_roles WHERE rolname LIKE 'deedglass%'"),
        "0"
    );

    let printed = world.init();
    assert_says(&world.init(), &["Nothing to change"]);
    world.ok("connector postgres check --connector shop");
    assert_eq!(
        world.path(".pgwitness/shop.env").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    let password = world.env["SHOP_WITNESS_DSN"].split([':', '@']).nth(2).unwrap();
    let server_log = std::fs::read_to_string(world.server.dir().join("server.log")).unwrap();
    assert!(server_log.contains("SCRAM-SHA-256$") && !(server_log + &printed).contains(password));

    world.act("a", "INSERT INTO refunds (memo) VALUES ('uses the sequence')");
    for forbidden in [
        "INSERT INTO orders VALUES (1)",
        "DELETE FROM deedglass.ledger",
        "DROP PUBLICATION deedglass_pub",
    ] {
        assert_eq!(
            world.agent().try_rows(forbidden).unwrap_err().code().unwrap().code(),
            "42501",
            "{forbidden}"
        );
    }
}

fn owned_by_app(version: u32, attributes: &str) -> World {
    let mut world = World::bare(Setup { version, ..SHOP });
    world.hand_to_app(attributes);
    world
}

/// Applies the plan, has the superuser do what is left, and returns that.
fn apply_and_finish(world: &mut World) -> Vec<String> {
    world.init();
    let again = world.json("init").remove(0);
    assert_eq!(again["steps"], json!([]));
    let left: Vec<_> =
        each(again["left"].as_array().unwrap(), "sql").into_iter().map(str::to_owned).collect();
    Sql::connect(&world.env["PGWITNESS_ADMIN_DSN"])
        .unwrap()
        .run("UPDATE orders SET note = 'the application still writes'");
    left.iter().for_each(|sql| drop(world.db.run(sql)));
    left
}

fn an_owner_who_creates_roles_does_all_but_replication(version: u32) {
    let mut world = owned_by_app(version, "CREATEROLE");
    assert_eq!(apply_and_finish(&mut world), ["ALTER ROLE deedglass_witness LOGIN REPLICATION"]);
    world.ok("check");
    assert_eq!(world.db.value("SELECT pg_has_role('app', 'deedglass_owner', 'USAGE')"), "f");

    world.configure("[witness]\nwatched_tables = ['orders', 'elsewhere']");
    assert_eq!(apply_and_finish(&mut world), Vec::<String>::new());
    world.ok("check");
}

fn an_owner_with_no_attributes_is_told_what_is_left(version: u32) {
    let mut world = owned_by_app(version, "");
    assert_says(&world.ok("init"), &["Left to do, by a superuser"]);
    assert!(apply_and_finish(&mut world).contains(&"CREATE ROLE deedglass_witness LOGIN".into()));
    world.db.run("ALTER ROLE deedglass_witness PASSWORD 'theirs'");
    let dsn = format!("{} user=deedglass_witness password=theirs", world.admin_dsn());
    world.set_env("SHOP_WITNESS_DSN", dsn);
    world.ok("check");
    assert_says(&world.ok("init"), &["Nothing to change"]);
}

#[test]
fn an_existing_role_keeps_its_password() {
    let mut world = World::bare(SHOP);
    world.db.run("CREATE ROLE deedglass_witness LOGIN PASSWORD 'theirs'");
    let dsn = format!("{} user=deedglass_witness password=theirs", world.admin_dsn());
    world.set_env("SHOP_WITNESS_DSN", dsn);
    world.init();
    assert!(!world.read(".pgwitness/shop.env").contains("WITNESS"));
    world.catch_up();
}

#[test]
fn a_lock_that_is_not_granted_in_time_changes_nothing() {
    let world = World::bare(SHOP);
    let reader = world.session();
    reader.run("BEGIN; SELECT FROM refunds");
    assert_says(
        &world.fails(2, "init --apply --lock-timeout 100ms"),
        &["nothing was changed", "refunds", "--lock-timeout"],
    );
    assert_eq!(
        world.db.value("SELECT count(*) FROM pg_roles WHERE rolname LIKE 'deedglass%'"),
        "0"
    );
    assert!(!world.path(".pgwitness/shop.env").exists());
}

#[test]
fn what_would_stop_the_application_writing_is_refused() {
    let world = World::bare(SHOP);
    world.db.run(
        "CREATE PUBLICATION theirs FOR TABLE orders (id, status); ALTER TABLE refunds SET UNLOGGED",
    );
    assert_says(
        &world.fails(2, "init --apply"),
        &["publication theirs", "public.refunds is unlogged"],
    );
    world.db.run("UPDATE orders SET note = ''");
}

#[test]
fn a_writable_table_that_is_not_watched_is_refused_with_the_line_to_add() {
    let world = World::shop(NEWEST);
    world.configure("writable_tables = ['elsewhere']\n[witness]\nwatched_tables = ['orders']");
    for command in ["run", "init"] {
        assert_says(
            &world.fails(2, command),
            &[r#"watched_tables = ["public.orders", "public.elsewhere"]"#],
        );
    }
    assert_says(&world.fails(1, "check"), &["fail  writable_watched", "pass  wal_level"]);
}

#[test]
fn a_starter_config_works_as_written_whatever_the_names() {
    let schema = r#"CREATE SCHEMA "Sales.EU";
        CREATE TABLE "Sales.EU"."Order ""Items""" ("Id" int PRIMARY KEY, "E-mail; DROP" text, "Phone No." text);
        CREATE TABLE "заказы" (id int PRIMARY KEY);
        CREATE UNLOGGED TABLE scratch (id int)"#;
    let mut world = World::bare(Setup { schema, ..SHOP });
    assert_says(&world.fails(2, "connector new shop"), &["already exists"]);
    std::fs::remove_file(world.path("connectors/shop.toml")).unwrap();
    world.ok("connector new shop");
    let config = world.read("connectors/shop.toml");
    assert_says(&config, &[r#"# "public.scratch",  # unlogged"#]);
    let uncomment =
        |line: &str| if line.contains("Items") { line.replacen("# ", "", 1) } else { line.into() };
    world.write(
        "connectors/shop.toml",
        config.lines().map(uncomment).collect::<Vec<_>>().join("\n"),
    );
    world.init();
    world.catch_up();
    world.act("a", r#"INSERT INTO "Sales.EU"."Order ""Items""" VALUES (1, 'e', '555')"#);
    world.db.run("INSERT INTO заказы VALUES (1)");
    world.catch_up();

    let changes: Vec<_> = world.transactions().iter().map(|tx| tx["changes"][0].clone()).collect();
    assert_eq!(each(&changes, "table"), [r#"Sales.EU.Order "Items""#, "public.заказы"]);
    assert!(
        changes[0]["new"]["Phone No."]["d"].is_string()
            && changes[0]["new"]["E-mail; DROP"]["t"] == "e"
    );
    let found = Ran::of(
        world.command("log --json --key \"Id\"=1 --table").arg(r#""Sales.EU"."Order ""Items""""#),
    )
    .exits(0);
    assert_eq!(json_lines(&found.stdout).len(), 1);
}
