//! What the log makes of each kind of DDL, with the host running and with it down.

use super::Expected::{Narrow, Routine, Wide};
use super::*;

on_every_version!(
    harmless_ddl_is_an_event_and_no_gap,
    ddl_that_changes_values_is_a_gap_of_one_transaction,
    partitions_come_and_go_with_no_init,
    hiding_is_never_routine,
);

const REWRITTEN: &str = "table_rewritten";
const PARTITIONS: &str = "partitions_changed";
const PUBLICATION: &str = "publication_changed";

/// Half of the versions take each way.
fn live_or_down(version: u32, test: impl Fn(&Migrating)) {
    test(&Migrating::new(version, version.is_multiple_of(2)));
}

fn harmless_ddl_is_an_event_and_no_gap(version: u32) {
    live_or_down(version, |db| {
        let secret = "ALTER TABLE orders ADD paid int NOT NULL DEFAULT 4242424; ALTER TABLE orders ALTER paid DROP DEFAULT";
        let news = db.step("dev", &[secret], &[]);
        let [event] = with_code(&news, "schema_changed")[..] else { panic!("{news:#?}") };
        assert_eq!(
            json!([event["role"], event["objects"], event["tables"], event["detail"]]),
            json!([
                "dev",
                ["public.orders"],
                ["public.orders"],
                "dev ran ALTER TABLE on public.orders"
            ])
        );
        assert_eq!(db.world.files_holding("4242424"), [""; 0]);
        assert_eq!(db.world.db.value("SELECT count(*) FROM deedglass.ddl_log"), "0");

        for (role, transactions) in [
            ("postgres", &["UPDATE orders SET paid = 1", "VACUUM FULL"][..]),
            (
                "dev",
                &[
                    "ALTER TABLE orders RENAME total TO amount",
                    "ALTER TABLE orders ALTER note TYPE text",
                ],
            ),
            (
                "dev",
                &[
                    "ALTER TABLE orders ADD more int DEFAULT 1",
                    "UPDATE orders SET more = 2",
                    "VACUUM FULL orders",
                ],
            ),
            (
                "dev",
                &[
                    "GRANT SELECT (note) ON orders TO PUBLIC",
                    "VACUUM FULL orders",
                    "TRUNCATE orders",
                ],
            ),
            (
                "dev",
                &[
                    "CREATE INDEX CONCURRENTLY by_note ON orders (note)",
                    "DROP INDEX CONCURRENTLY by_note",
                ],
            ),
            (
                "dev",
                &[
                    "ALTER TABLE orders DROP more; ALTER TYPE mood ADD VALUE 'glad'; GRANT USAGE ON SCHEMA public TO dev",
                ],
            ),
            (
                "dev",
                &[
                    "BEGIN; SAVEPOINT s; ALTER TABLE orders ALTER amount TYPE int USING 0; ROLLBACK TO s; CREATE TABLE other (); COMMIT",
                ],
            ),
            (
                "postgres",
                &[
                    "ALTER TABLE \"orders\" OWNER TO dev",
                    "ALTER PUBLICATION deedglass_pub OWNER TO postgres",
                ],
            ),
            (
                "postgres",
                &[
                    "VACUUM FULL pg_attribute",
                    "ALTER TABLE ORDERS OWNER TO migrator",
                    "VACUUM (FULL, FREEZE)",
                ],
            ),
        ] {
            let news = db.step(role, transactions, &[]);
            let has_ddl = !transactions[0].starts_with("UPDATE");
            assert_eq!(!with_code(&news, "schema_changed").is_empty(), has_ddl, "{transactions:?}");
        }
        let news = db.step("dev", &["CREATE TEMP TABLE t (a serial); ALTER TABLE t ALTER a TYPE text; CREATE INDEX ON t (a); DROP TABLE t"], &[]);
        assert_eq!(with_code(&news, "schema_changed"), [&Value::Null; 0]);
    });
}

fn ddl_that_changes_values_is_a_gap_of_one_transaction(version: u32) {
    live_or_down(version, |db| {
        let zero = "ALTER TABLE orders ALTER total TYPE int USING 0";
        let news = db.step(
            "dev",
            &[&format!("UPDATE orders SET note = 'b'; {zero}")],
            &[Narrow(REWRITTEN)],
        );
        assert_eq!(
            with_code(&news, REWRITTEN)[0]["detail"],
            "dev had the values of public.orders rewritten"
        );
        assert_eq!(news.iter().filter(|it| it["verdict"] == "unverifiable").count(), 1);
        // The login counts, not the role that it takes.
        db.step("dev", &[&format!("SET ROLE migrator; {zero}")], &[Narrow(REWRITTEN)]);
        for transactions in [
            &[zero][..],
            &["ALTER TABLE events ALTER size TYPE bigint"],
            &[
                "DO $$ BEGIN EXECUTE format('ALTER TABLE %I ALTER total TYPE bigint', 'ord' || 'ers'); EXCEPTION WHEN OTHERS THEN RAISE; END $$",
            ],
            &["ALTER TYPE mood RENAME VALUE 'calm' TO 'serene'"],
            &["ALTER TABLE orders DROP note", "ALTER TABLE orders ADD note text"],
            &[
                "ALTER TABLE orders ADD late int",
                "UPDATE orders SET late = 1",
                "ALTER TABLE orders ALTER late TYPE int USING 0",
            ],
        ] {
            db.step("migrator", transactions, &[Routine(REWRITTEN)]);
        }
    });
}

fn partitions_come_and_go_with_no_init(version: u32) {
    live_or_down(version, |db| {
        let news = db.step(
            "dev",
            &["CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (10) TO (20);
               INSERT INTO events VALUES (10, 1); UPDATE events SET size = 2 WHERE id = 10"],
            &[],
        );
        let tx = news.iter().find(|it| it["counts"]["public.events_1"].is_object()).unwrap();
        assert_eq!(
            json!([tx["verdict"], tx["flags"], tx["changes"][1]["old"]["size"]]),
            json!(["clean", [], {"t": "1"}])
        );
        assert_eq!(tx["tables"]["public.events_1"]["root"], "public.events");

        db.step(
            "dev",
            &[
                "CREATE TABLE events_2 (LIKE events) PARTITION BY RANGE (id)",
                "CREATE TABLE events_2a PARTITION OF events_2 DEFAULT; ALTER TABLE events_2a REPLICA IDENTITY NOTHING",
                "ALTER TABLE events ATTACH PARTITION events_2 FOR VALUES FROM (20) TO (30)",
                "INSERT INTO events VALUES (20, 1); UPDATE events SET size = 2",
                "VACUUM FULL events_1",
                "TRUNCATE events_2a",
            ],
            &[],
        );
        for id in ["watched_tables", "publication", "ddl_log"] {
            assert_eq!(db.world.check_line(id)["status"], "pass");
        }
        let filled = [
            "CREATE TABLE events_3 (LIKE events); INSERT INTO events_3 VALUES (30, 1)",
            "ALTER TABLE events ATTACH PARTITION events_3 FOR VALUES FROM (30) TO (40)",
        ];
        db.step("dev", &filled, &[Narrow(PARTITIONS)]);
        for sql in [
            "DROP TABLE events_0",
            "DROP TABLE events_2",
            "ALTER TABLE events DETACH PARTITION events_1",
            "ALTER TABLE events DETACH PARTITION events_3 CONCURRENTLY",
        ] {
            db.step("migrator", &[sql], &[Routine(PARTITIONS)]);
        }
        db.step("migrator", &["DROP TABLE events_1, events_3"], &[]);
        let whole_life = [
            "CREATE TABLE brief PARTITION OF events DEFAULT",
            "ALTER TABLE events DETACH PARTITION brief",
            "DROP TABLE brief",
        ];
        db.step("migrator", &whole_life, &[Routine(PARTITIONS)]);
    });
}

fn hiding_is_never_routine(version: u32) {
    live_or_down(version, |db| {
        db.world.db.run("GRANT deedglass_owner TO migrator");
        db.step(
            "migrator",
            &["CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (10) TO (20)"],
            &[],
        );
        let (drop, add) = (
            "ALTER PUBLICATION deedglass_pub DROP TABLE orders",
            "ALTER PUBLICATION deedglass_pub ADD TABLE orders",
        );
        for (transactions, code) in [
            (&[drop, "UPDATE orders SET total = 1", add][..], PUBLICATION),
            (&[drop, &format!("{add} WHERE (id > 1)"), drop, add], PUBLICATION),
            (
                &[
                    "CREATE TABLE kid () INHERITS (orders)",
                    "INSERT INTO kid VALUES (9)",
                    "DROP TABLE kid",
                ],
                PARTITIONS,
            ),
            (
                &[
                    "ALTER TABLE events_1 SET UNLOGGED",
                    "INSERT INTO events VALUES (11); DELETE FROM events_1",
                    "ALTER TABLE events_1 SET LOGGED",
                ],
                PARTITIONS,
            ),
            (
                &[
                    "CREATE UNLOGGED TABLE brief PARTITION OF events DEFAULT",
                    "INSERT INTO events VALUES (99)",
                    "DROP TABLE brief",
                ],
                PARTITIONS,
            ),
        ] {
            let dropping = transactions[2].starts_with("DROP TABLE").then_some(Routine(code));
            let expected = |gap| dropping.into_iter().chain([gap]).collect::<Vec<_>>();
            db.step("migrator", &[&transactions.join("; ")], &expected(Narrow(code)));
            db.step("migrator", transactions, &expected(Wide(code)));
        }
        let flip = "ALTER PUBLICATION deedglass_pub SET (publish = ''); DELETE FROM orders;
                    ALTER PUBLICATION deedglass_pub SET (publish = 'insert, update, delete, truncate')";
        db.step("migrator", &[flip], &[Wide(PUBLICATION)]);
        let swap = "ALTER TABLE orders RENAME TO aside; ALTER TABLE aside RENAME TO orders";
        db.step("migrator", &[swap], &[Wide("table_replaced")]);
        db.step(
            "migrator",
            &["CREATE TABLE other (); ALTER PUBLICATION deedglass_pub ADD TABLE other"],
            &[Wide(PUBLICATION)],
        );
    });
}

#[test]
fn a_write_to_a_partition_that_no_look_saw_is_the_only_one_in_doubt() {
    let db = Migrating::new(NEWEST, false);
    let brief = [
        "CREATE TABLE brief PARTITION OF events DEFAULT",
        "INSERT INTO events VALUES (99)",
        "DROP TABLE brief",
    ];
    let news = db.step("migrator", &brief, &[Routine(PARTITIONS), Narrow(PARTITIONS)]);
    let write = news.iter().find(|it| it["counts"]["public.brief"].is_object()).unwrap();
    assert_eq!(write["verdict"], "unverifiable");
}

#[test]
fn a_dropped_table_taints_nothing_until_another_takes_its_name() {
    for is_live in [true, false] {
        let db = Migrating::new(NEWEST, is_live);
        db.step("migrator", &["DROP TABLE orders, events"], &[Routine("table_replaced")]);
        db.step("migrator", &[], &[]);
        let brief =
            ["CREATE TABLE orders (id int)", "INSERT INTO orders VALUES (1)", "DROP TABLE orders"];
        db.step(
            "migrator",
            &brief,
            &[Routine("table_replaced"), Wide(PUBLICATION), Wide("table_replaced")],
        );
        db.step("migrator", &[], &[]);

        db.world.configure("[witness]\nwatched_tables = ['steady']\nddl_log = true\nmaintenance_roles = ['migrator']");
        until("the config is taken", || {
            db.host.is_none() || db.world.status()["watched_tables"] == json!(["public.steady"])
        });
        assert_eq!(with_code(&db.news(), "policy_weakened"), [&Value::Null; 0]);
    }
}

#[test]
fn a_renamed_table_holds_a_gap_open() {
    let db = Migrating::new(NEWEST, true);
    db.login("migrator").run("ALTER TABLE orders RENAME TO purchases");
    until("a gap is open", || db.world.status()["open_gaps"][0]["code"] == "table_replaced");
    db.innocent();
    db.world.await_look();
    until("the action is in it", || {
        db.world.transactions().last().is_some_and(|tx| tx["verdict"] == "unverifiable")
    });
}

#[test]
fn init_adding_a_table_is_routine_and_its_first_write_is_watched() {
    for is_live in [true, false] {
        let db = Migrating::new(NEWEST, is_live);
        let add = || {
            db.login("dev").run("CREATE TABLE more (id int PRIMARY KEY) PARTITION BY HASH (id);
                 CREATE TABLE more_0 PARTITION OF more FOR VALUES WITH (modulus 1, remainder 0); INSERT INTO more VALUES (1)");
            db.world.configure(&CONFIG.replace("'events']", "'events', 'more']"));
            db.world.ok("init --apply");
            db.world.act("first", "INSERT INTO more VALUES (2)");
        };
        let news = db.judge("init", add, &[Routine(PUBLICATION)]);
        let first = news.iter().find(|it| it["action"]["action_id"] == "first").unwrap();
        assert_eq!(
            json!([first["verdict"], first["flags"], first["changes"][0]["new"]]),
            json!(["clean", [], {"id": {"t": "2"}}])
        );
    }
}

#[test]
fn a_partition_that_is_watched_alone_loses_values_with_its_parent() {
    let config = CONFIG.replace("'events']", "'events_0']").leak();
    let db = Migrating::of(World::new(Setup { config, ..LOGGED }), false);
    let again = "ALTER TABLE events DROP size; ALTER TABLE events ADD size int DEFAULT 0";
    db.step("dev", &[again], &[Narrow(REWRITTEN)]);
}

#[test]
fn rows_that_are_attached_are_a_gap_whatever_else_the_transaction_touched() {
    let db = Migrating::new(NEWEST, false);
    let attach = "BEGIN;
        CREATE TABLE filled (LIKE events); INSERT INTO filled VALUES (20, 1);
        SAVEPOINT s; CREATE TABLE a (); CREATE TABLE b (); ALTER TABLE a ADD c int; RELEASE s;
        CREATE TABLE bare PARTITION OF events FOR VALUES FROM (10) TO (20);
        SAVEPOINT s; DROP TABLE bare; ROLLBACK TO s;
        ALTER TABLE events ATTACH PARTITION filled FOR VALUES FROM (20) TO (30);
        COMMIT";
    db.step("dev", &[attach], &[Narrow(PARTITIONS)]);
}

#[test]
fn a_schema_cannot_bring_a_table_to_a_dropped_ones_name_unseen() {
    let db = Migrating::new(NEWEST, false);
    db.step("migrator", &["DROP TABLE orders"], &[Routine("table_replaced")]);
    let swap = [
        "CREATE SCHEMA other; CREATE TABLE other.orders (id int)",
        "ALTER SCHEMA public RENAME TO aside; ALTER SCHEMA other RENAME TO public",
        "INSERT INTO public.orders VALUES (1)",
        "ALTER SCHEMA public RENAME TO other; ALTER SCHEMA aside RENAME TO public",
    ];
    let news = db.step("migrator", &swap, &[Wide("table_replaced")]);
    let tables = with_code(&news, "table_replaced").into_iter().map(|gap| &gap["tables"]);
    assert!(tables.flat_map(|it| it.as_array().unwrap()).any(|it| it == "public.orders"));
}

#[test]
fn each_command_of_a_long_script_is_explained() {
    let db = Migrating::new(NEWEST, false);
    let step = |n| {
        format!(
            "CREATE TABLE \"é.{n}\" (id int); -- then alter table steady
             alter  table orders ADD \"c {n}\" int DEFAULT {n}; ALTER TABLE orders ALTER \"c {n}\" DROP DEFAULT;"
        )
    };
    let script: String = (0..60).map(step).collect();
    assert!(script.len() > 4 * 2048, "it is longer than what one command reads");
    let retype = "ALTER TABLE events ALTER size TYPE bigint";
    db.step("migrator", &[&format!("{script} {retype}")], &[Routine(REWRITTEN)]);
}
