//! `check`.

use crate::prelude::*;

#[test]
fn a_ready_database_gets_every_line_and_no_failure() {
    let world = World::new(Setup { settings: &["max_slot_wal_keep_size=1GB"], ..SHOP });
    let lines = world.json("check");
    let ids = "connection version wal_level slot_capacity wal_keep_cap schema begin_action agent_role witness_role \
               watched_tables triggers writable_watched publication slot tls backups subscribers \
               synchronous future_writes new_tables plugins";
    assert_eq!(each(&lines, "id"), ids.split_whitespace().collect::<Vec<_>>());
    let unusual: Vec<_> = lines.iter().filter(|line| line["status"] != "pass").cloned().collect();
    assert_eq!(
        (each(&unusual, "id"), each(&unusual, "status")),
        (vec!["witness_role", "tls", "future_writes", "plugins"], vec!["note"; 4])
    );
    assert_says(unusual[0]["message"].as_str().unwrap(), &["read-everything"]);
}

#[test]
fn each_fault_shows_on_its_line_with_a_fix() {
    let world = World::shop(NEWEST);
    let function = "deedglass.begin_action(text, text, text, text, text)";
    world.db.run("CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'; CREATE ROLE crew");
    // Each is undone by the SQL after it or, where there is none, by `init`.
    let cases = [
        (
            "agent_role",
            "fail",
            "public.elsewhere",
            "GRANT UPDATE (note) ON elsewhere TO PUBLIC",
            "REVOKE ALL ON elsewhere FROM PUBLIC",
        ),
        (
            "agent_role",
            "fail",
            "through crew",
            "GRANT DELETE ON elsewhere TO crew; GRANT crew TO deedglass_agent WITH INHERIT FALSE",
            "REVOKE crew FROM deedglass_agent",
        ),
        (
            "agent_role",
            "fail",
            "deedglass.ledger",
            "GRANT pg_write_all_data TO deedglass_agent",
            "REVOKE pg_write_all_data FROM deedglass_agent",
        ),
        ("agent_role", "fail", "public.refunds", "GRANT INSERT ON refunds TO deedglass_agent", ""),
        (
            "schema",
            "fail",
            "crew can write the ledger",
            "GRANT INSERT ON deedglass.ledger TO crew",
            "",
        ),
        (
            "begin_action",
            "fail",
            "settings",
            &format!("ALTER FUNCTION {function} RESET search_path"),
            "",
        ),
        (
            "begin_action",
            "fail",
            "belongs to crew",
            &format!("ALTER FUNCTION {function} OWNER TO crew"),
            "",
        ),
        ("witness_role", "fail", "cannot stream", "ALTER ROLE deedglass_witness NOREPLICATION", ""),
        (
            "watched_tables",
            "fail",
            "REPLICA IDENTITY FULL",
            "ALTER TABLE orders REPLICA IDENTITY DEFAULT",
            "",
        ),
        (
            "watched_tables",
            "warn",
            "no primary key",
            "ALTER TABLE orders DROP CONSTRAINT orders_pkey",
            "ALTER TABLE orders ADD PRIMARY KEY (id)",
        ),
        (
            "triggers",
            "warn",
            "the trigger audit",
            "CREATE TRIGGER audit AFTER INSERT ON orders EXECUTE FUNCTION nothing()",
            "DROP TRIGGER audit ON orders",
        ),
        (
            "triggers",
            "warn",
            "the rule echo",
            "CREATE RULE echo AS ON DELETE TO orders DO ALSO NOTIFY x",
            "DROP RULE echo ON orders",
        ),
        (
            "triggers",
            "warn",
            "foreign key up",
            "ALTER TABLE elsewhere ADD CONSTRAINT up FOREIGN KEY (id) REFERENCES orders ON DELETE CASCADE",
            "DROP TABLE elsewhere",
        ),
        (
            "publication",
            "fail",
            "does not publish all",
            "ALTER PUBLICATION deedglass_pub SET (publish = 'insert')",
            "",
        ),
        (
            "publication",
            "fail",
            "row filter",
            "ALTER PUBLICATION deedglass_pub SET TABLE deedglass.ledger, refunds, orders WHERE (id > 1)",
            "",
        ),
        ("publication", "fail", "does not exist", "DROP PUBLICATION deedglass_pub", ""),
    ];
    for (id, status, words, fault, undo) in cases {
        world.db.run(fault);
        let found = world.check_line(id);
        assert!(found["status"] == status && found["fix"].is_string(), "{fault}: {found}");
        assert_says(found["message"].as_str().unwrap(), &[words]);
        if undo.is_empty() {
            drop(world.ok("init --apply"))
        } else {
            drop(world.db.run(undo))
        }
        assert!(world.check_line(id)["fix"].is_null(), "{fault} is not undone");
    }
    world.db.run("SELECT pg_drop_replication_slot('pgwitness_shop')");
    assert_says(world.check_line("slot")["fix"].as_str().unwrap(), &["rebaseline"]);
}

#[test]
fn a_server_that_cannot_decode_or_be_reached_fails() {
    let mut world =
        World::bare(Setup { settings: &["wal_level=replica", "max_replication_slots=0"], ..SHOP });
    assert_says(&world.init(), &["ALTER SYSTEM SET wal_level = logical"]);
    for (id, status) in [
        ("wal_level", "fail"),
        ("slot_capacity", "fail"),
        ("wal_keep_cap", "warn"),
        ("slot", "note"),
    ] {
        assert_eq!(world.check_line(id)["status"], status, "{id}");
    }
    assert_says(&world.fails(2, "run"), &["pgwitness check"]);
    world.server.stop(Signal::SIGINT);
    assert_eq!(world.check_line("connection")["status"], "fail");
}

#[test]
fn a_filter_that_names_nothing_is_named_with_the_nearest_word() {
    let world = World::shop(NEWEST);
    world.install("row-limit", "");
    world.write("plugins/row-limit.toml", "connectors = ['shpo']");
    world.configure(&format!(
        "{}\n[[sinks]]\nkind = 'stdout'\nplugins = ['row_limit']",
        SHOP.config
    ));
    for command in ["check", "status"] {
        let words = ["shpo", "did you mean `shop`", "row_limit", "did you mean `row-limit`"];
        assert_says(&world.ok(command), &words);
    }
}

#[test]
fn plugins_are_started_on_the_live_boundary() {
    let world = World::shop(NEWEST);
    world.install("column-guard", "[[settings.rules]]\ntable = 'orders'\nimmutable = ['total']");
    world.write("plugins/broken.wasm", "not a component");
    let line = world.check_line("plugins");
    assert_eq!(line["status"], "fail");
    assert_says(line["message"].as_str().unwrap(), &["column-guard", "total", "broken"]);

    world.db.run("ALTER TABLE orders ADD total int");
    std::fs::remove_file(world.path("plugins/broken.wasm")).unwrap();
    assert_eq!(world.check_line("plugins")["status"], "pass");
}

#[test]
fn a_table_made_since_init_is_named_until_it_is_watched() {
    let mut world = World::shop(NEWEST);
    assert_eq!(world.check_line("new_tables")["status"], "pass");
    world.db.run("CREATE TABLE coupons (id int PRIMARY KEY); CREATE TEMPORARY TABLE scratch ()");
    assert_says(&world.ok("check"), &["not watched: public.coupons."]);
    assert_eq!(world.status()["unwatched_tables"], json!(["public.coupons"]));
    world.configure("[witness]\nwatched_tables = ['orders', 'refunds', 'coupons']");
    world.init();
    assert_eq!(world.status()["unwatched_tables"], json!([]));
}
