//! What the log does not account for gets the gap that the looks alone would give.

use super::Expected::{Routine, Wide};
use super::*;

on_every_version!(
    tampering_with_the_log_is_a_gap_even_once_it_is_undone,
    what_an_owner_can_do_unlogged_is_a_wide_gap,
);

const ZERO: &str = "ALTER TABLE orders ALTER total TYPE int USING 0";
const TOUCH: &str = "ALTER TABLE orders ALTER total SET STATISTICS 5";
const LOG_CHANGED: &str = "ddl_log_changed";
const REWRITTEN: &str = "table_rewritten";
const PARTITIONS: &str = "partitions_changed";

#[test]
fn ddl_with_event_triggers_off_is_not_laundered_by_logged_ddl() {
    for (version, is_live) in [(17, false), (18, true)] {
        let db = Migrating::new(version, is_live);
        let retype = "SET event_triggers = off; ALTER TABLE events ALTER size TYPE int USING 0";
        db.step(
            "postgres",
            &[retype, "RESET ALL; ALTER TABLE events ALTER size SET STATISTICS 5"],
            &[Wide(REWRITTEN)],
        );
        db.step(
            "migrator",
            &["CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (10) TO (20)"],
            &[],
        );
        let reattach = |name: &str, bounds: &str| {
            format!(
                "ALTER TABLE events DETACH PARTITION {name}; ALTER TABLE events ATTACH PARTITION {name} FOR VALUES {bounds}"
            )
        };
        let republish = "ALTER PUBLICATION deedglass_pub DROP TABLE orders; ALTER PUBLICATION deedglass_pub ADD TABLE orders";
        let flip = "ALTER PUBLICATION deedglass_pub SET (publish = ''); ALTER PUBLICATION deedglass_pub SET (publish = 'insert, update, delete, truncate')";
        let touch_partition = "ALTER TABLE events_1 SET (fillfactor = 90)";
        for (hidden, harmless, code) in [
            (ZERO, TOUCH, REWRITTEN),
            (
                "ALTER TYPE mood RENAME VALUE 'calm' TO 'x'; ALTER TYPE mood RENAME VALUE 'x' TO 'calm'",
                "ALTER TYPE mood OWNER TO migrator",
                REWRITTEN,
            ),
            (&reattach("events_1", "FROM (10) TO (20)"), touch_partition, PARTITIONS),
            (
                "ALTER TABLE events_1 SET UNLOGGED; ALTER TABLE events_1 SET LOGGED",
                touch_partition,
                PARTITIONS,
            ),
            (republish, TOUCH, "publication_changed"),
            (
                flip,
                "ALTER PUBLICATION deedglass_pub OWNER TO postgres; ALTER PUBLICATION deedglass_pub OWNER TO deedglass_owner",
                "publication_changed",
            ),
        ] {
            let hidden = format!("SET event_triggers = off; {hidden}; RESET event_triggers");
            let (before, after) =
                (format!("{harmless}; {hidden}"), format!("{hidden}; {harmless}"));
            for transactions in [&[&*hidden, harmless][..], &[&before], &[&after]] {
                db.step("postgres", transactions, &[Wide(code)]);
            }
        }
        let new = format!(
            "CREATE TABLE events_2 PARTITION OF events FOR VALUES FROM (20) TO (30); SET event_triggers = off; {}",
            reattach("events_2", "FROM (20) TO (30)")
        );
        db.step("postgres", &[&new], &[Wide(PARTITIONS)]);
        // Only `VACUUM FULL` is excused for filling a default in.
        db.step("migrator", &["ALTER TABLE orders ADD paid int DEFAULT 1; ALTER TABLE orders ALTER paid DROP DEFAULT"], &[]);
        db.step(
            "postgres",
            &[
                "SET event_triggers = off; ALTER TABLE orders ALTER paid TYPE int USING 0",
                "ANALYZE",
            ],
            &[Wide(REWRITTEN)],
        );
        db.step(
            "postgres",
            &["SET event_triggers = off; ALTER TABLE orders ADD unlogged int"],
            &[],
        );
    }
}

fn tampering_with_the_log_is_a_gap_even_once_it_is_undone(version: u32) {
    let db = Migrating::new(version, false);
    let child = "CREATE TABLE kid () INHERITS (orders); INSERT INTO kid VALUES (7); DROP TABLE kid";
    let all = |how: &str| {
        ["end", "drop"].map(|it| format!("ALTER EVENT TRIGGER deedglass_{it} {how}")).join("; ")
    };
    for (bend, mend) in [
        (all("DISABLE"), all("ENABLE ALWAYS")),
        (
            "ALTER PUBLICATION deedglass_pub DROP TABLE deedglass.ddl_log".into(),
            "ALTER PUBLICATION deedglass_pub ADD TABLE deedglass.ddl_log".into(),
        ),
        (
            "ALTER TABLE deedglass.ddl_log RENAME TO away".into(),
            "ALTER TABLE deedglass.away RENAME TO ddl_log".into(),
        ),
    ] {
        db.step("postgres", &[&bend, child, &mend], &[Wide(LOG_CHANGED)]);
        db.step("migrator", &[ZERO], &[Routine(REWRITTEN)]);
    }
    db.step("postgres", &[&format!("SET session_replication_role = replica; {TOUCH}")], &[]);

    // While it stays broken, the looks go on alone.
    let news =
        db.step("postgres", &["DROP FUNCTION deedglass.log_ddl() CASCADE"], &[Wide(LOG_CHANGED)]);
    assert_says(
        with_code(&news, "ddl_log_unusable")[0]["detail"].as_str().unwrap(),
        &["is gone", "init --apply"],
    );
    assert_eq!(db.world.check_line("ddl_log")["status"], "fail");
    db.step("migrator", &[ZERO], &[Wide(REWRITTEN)]);
    db.judge("init", || drop(db.world.ok("init --apply")), &[]);
    db.step("migrator", &[ZERO], &[Routine(REWRITTEN)]);
}

fn what_an_owner_can_do_unlogged_is_a_wide_gap(version: u32) {
    let db = Migrating::new(version, false);
    let (owner, other) = (db.login("migrator"), db.login("migrator"));
    let from_an_old_snapshot = || {
        owner.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
        other.run("CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (10) TO (20); INSERT INTO events VALUES (10)");
        owner.run(
            "ALTER TABLE events DETACH PARTITION events_1; TRUNCATE events_1;
             ALTER TABLE events ATTACH PARTITION events_1 FOR VALUES FROM (10) TO (20); COMMIT",
        );
    };
    db.judge("repeatable read", from_an_old_snapshot, &[Wide(LOG_CHANGED), Wide(PARTITIONS)]);
    let cancelled = || {
        other.run("BEGIN; SELECT FROM events");
        owner.run("SET statement_timeout = '500ms'");
        owner.try_rows("ALTER TABLE events DETACH PARTITION events_0 CONCURRENTLY").unwrap_err();
        other.run("COMMIT");
    };
    db.judge("a cancelled detach", cancelled, &[Wide(PARTITIONS)]);
    // The words of a statement only ever help to explain it.
    db.step(
        "migrator",
        &[r#"ALTER TABLE U&"\006frders" ALTER total TYPE int USING 0"#],
        &[Routine(REWRITTEN), Wide(REWRITTEN)],
    );
}

#[test]
fn nobody_else_can_write_the_log_or_hold_ddl_up_with_it() {
    let mut world = World::bare(LOGGED);
    world.db.run("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO dev; CREATE ROLE loader LOGIN PASSWORD 'loader' IN ROLE pg_write_all_data, pg_read_all_data");
    world.init();
    world.catch_up();
    let db = Migrating::of(world, false);
    let (loader, insert) =
        (db.login("loader"), "INSERT INTO deedglass.ddl_log (entry) VALUES ('{}')");
    for (session, code) in
        [(&loader, "23514"), (&db.world.agent(), "42501"), (&db.login("dev"), "42501")]
    {
        assert_eq!(session.try_rows(insert).unwrap_err().code().unwrap().code(), code);
    }
    assert_eq!(
        db.world.db.value("SELECT has_table_privilege('dev', 'deedglass.ddl_log', 'TRIGGER')"),
        "f"
    );

    let under_a_lock = || {
        loader.run("BEGIN; LOCK deedglass.ddl_log");
        db.login("migrator").run("CREATE TABLE kid () INHERITS (orders); DROP TABLE kid");
        loader.run("COMMIT");
    };
    db.judge("a lock", under_a_lock, &[Wide(LOG_CHANGED)]);
    db.step("postgres", &[insert], &[Wide(LOG_CHANGED)]);
}

#[test]
fn unlogged_ddl_does_not_pass_for_vacuum_full() {
    let db = Migrating::new(NEWEST, false);
    let partition = "CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (10) TO (20);
                     INSERT INTO events VALUES (10, 1)";
    let columns =
        "ALTER TABLE orders ADD paid int DEFAULT 1; ALTER TABLE orders ALTER paid DROP DEFAULT;
                   ALTER TABLE events ADD twice int GENERATED ALWAYS AS (size * 2) STORED";
    db.step("migrator", &[partition, columns], &[Routine(REWRITTEN)]);
    for (hidden, code) in [
        ("ALTER TABLE events_1 SET UNLOGGED; ALTER TABLE events_1 SET LOGGED", PARTITIONS),
        ("ALTER TABLE orders ALTER paid TYPE int USING 0, ALTER paid SET NOT NULL", REWRITTEN),
        ("ALTER TABLE events_0 ALTER twice SET EXPRESSION AS (0)", REWRITTEN),
    ] {
        db.step("postgres", &[&format!("SET event_triggers = off; {hidden}")], &[Wide(code)]);
    }
}
