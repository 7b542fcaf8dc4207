//! Cascades, triggers, rules and policies.

use super::Scene;
use crate::prelude::*;

#[test]
fn a_later_child_is_neither_deleted_nor_orphaned() {
    let scene = Scene::new(
        "CREATE TABLE parent (id int PRIMARY KEY);
         CREATE TABLE child (parent int PRIMARY KEY REFERENCES parent ON DELETE CASCADE);
         CREATE TABLE ward (parent int PRIMARY KEY REFERENCES parent)",
    );
    let action = scene.did("INSERT INTO parent VALUES (1)");
    scene.db.run("INSERT INTO child VALUES (1)");
    scene.assert_stopped(&action, &["1 rows of public.child, where it planned 0"]);
    scene.db.run("DELETE FROM child; INSERT INTO ward VALUES (1)");
    scene.assert_script_stops(&["violates foreign key constraint"]);

    let mut as_replica = scene.psql_as(&scene.admin_dsn());
    as_replica.env("PGOPTIONS", "-c session_replication_role=replica").args(["-f", "undo.sql"]);
    assert_says(&Ran::of(&mut as_replica).exits(3).stderr, &["turns foreign keys off"]);
    let mut uncounted = scene.psql_as(&scene.admin_dsn());
    uncounted.env("PGOPTIONS", "-c track_counts=off").args(["-f", "undo.sql"]);
    assert_says(&Ran::of(&mut uncounted).exits(3).stderr, &["track_counts is off"]);
}

#[test]
fn a_trigger_that_bends_the_undo_stops_it() {
    let scene = Scene::new(
        "CREATE TABLE stamped (id int PRIMARY KEY, v int, updated_at timestamptz);
         CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN NEW.updated_at = clock_timestamp(); RETURN NEW; END';
         CREATE TRIGGER stamp BEFORE UPDATE ON stamped FOR EACH ROW EXECUTE FUNCTION stamp();
         INSERT INTO stamped VALUES (1, 1, '2020-01-01');
         CREATE TABLE counter (id int PRIMARY KEY, n int); INSERT INTO counter VALUES (1, 0);
         CREATE TABLE counted (id int PRIMARY KEY);
         CREATE FUNCTION count_it() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN UPDATE public.counter SET n = n + 1; RETURN NULL; END';
         CREATE CONSTRAINT TRIGGER count_it AFTER INSERT OR DELETE ON counted INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION count_it()",
    );
    let before = scene.rows();
    let action = scene.did("UPDATE stamped SET v = 2");
    scene.assert_stopped(
        &action,
        &["a row of public.stamped did not come out as it was", "updated_at"],
    );
    scene.db.run("ALTER TABLE stamped DISABLE TRIGGER stamp");
    scene.run_script().exits(0);
    assert_eq!(scene.rows(), before);

    let action = scene.did("INSERT INTO counted VALUES (1)");
    scene.assert_stopped(&action, &["2 rows of public.counter, where it planned 1"]);
}

#[test]
fn what_may_have_reached_an_unwatched_table_is_refused() {
    let scene = Scene::new(
        "CREATE SCHEMA outside;
         CREATE TABLE parent (id int PRIMARY KEY, v int);
         CREATE TABLE outside.child (parent int REFERENCES parent ON DELETE CASCADE ON UPDATE SET NULL);
         INSERT INTO parent VALUES (1, 1), (2, 2); INSERT INTO outside.child VALUES (1), (2);
         CREATE TABLE audited (id int PRIMARY KEY); INSERT INTO audited VALUES (1), (2);
         CREATE TABLE outside.trail (id int);
         CREATE FUNCTION note(int) RETURNS void LANGUAGE sql BEGIN ATOMIC INSERT INTO outside.trail VALUES ($1); END;
         CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM note(OLD.id); RETURN NULL; END';
         CREATE TRIGGER audit AFTER DELETE ON audited FOR EACH ROW EXECUTE FUNCTION audit()",
    );
    scene.assert_restores("UPDATE parent SET v = 0; UPDATE audited SET id = id + 10", "");
    let cascade = ["child_parent_fkey may have cascaded from public.parent into outside.child"];
    scene.assert_stopped(&scene.did("UPDATE parent SET id = 20 WHERE id = 2"), &cascade);
    // The parent is as it was, but its children are not.
    let replaced = "DELETE FROM parent WHERE id = 1; INSERT INTO parent VALUES (1, 1); INSERT INTO audited VALUES (3)";
    scene.assert_stopped(&scene.did(replaced), &cascade);

    let action = scene.did("DELETE FROM audited WHERE id = 1");
    scene.assert_stopped(
        &action,
        &["trigger audit on public.audited may have written outside.trail"],
    );
    scene.db.run(
        "CREATE OR REPLACE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
         AS 'BEGIN EXECUTE TG_ARGV[0]; RETURN NULL; END'",
    );
    scene.assert_script_stops(&["runs audit, whose writes cannot be read", "--ignore-unwatched"]);
    assert_says(&scene.undo(&format!("{action} --ignore-unwatched")), &["1 inserted"]);
}

#[test]
fn a_cascade_between_partitioned_tables_is_seen() {
    let scene = Scene::new(
        "CREATE SCHEMA outside;
         CREATE TABLE parent (id int PRIMARY KEY) PARTITION BY LIST (id);
         CREATE TABLE parents PARTITION OF parent DEFAULT;
         CREATE TABLE outside.child (parent int REFERENCES parent ON DELETE CASCADE) PARTITION BY LIST (parent);
         CREATE TABLE outside.children PARTITION OF outside.child DEFAULT;
         INSERT INTO parent VALUES (1); INSERT INTO outside.child VALUES (1)",
    );
    scene.assert_stopped(&scene.did("DELETE FROM parent"), &["into outside.children"]);
}

#[test]
fn rules_policies_and_missing_privileges_stop_it() {
    let scene = Scene::new("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    scene.write_script(&scene.did("DELETE FROM t"));
    for (change, revert, phrase) in [
        ("CREATE RULE r AS ON INSERT TO t DO INSTEAD NOTHING", "DROP RULE r ON t", "the rule r"),
        (
            "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
            "ALTER TABLE t DISABLE ROW LEVEL SECURITY",
            "row-level",
        ),
        (
            "REVOKE INSERT ON t FROM deedglass_agent",
            "GRANT INSERT ON t TO deedglass_agent",
            "permission",
        ),
    ] {
        scene.db.run(change);
        scene.assert_script_stops(&[phrase]);
        scene.db.run(revert);
    }
    scene.db.run("CREATE ROLE stranger LOGIN PASSWORD 'stranger'");
    let ran = Ran::of(scene.psql_as(&scene.dsn_of("stranger")).args(["-f", "undo.sql"])).exits(3);
    assert_says(&ran.stderr, &["stranger may not begin actions", "service_roles"]);
    scene.run_script().exits(0);
}

#[test]
fn a_sensitive_value_is_neither_changed_unseen_nor_quoted() {
    let scene = Scene::with(Setup {
        schema: "CREATE TABLE people (id int PRIMARY KEY, n int, email text);
                 INSERT INTO people VALUES (1, 1, 'secret@example.com');
                 CREATE FUNCTION reset() RETURNS trigger LANGUAGE plpgsql
                     AS 'BEGIN NEW.email = ''reset''; RETURN NEW; END';
                 CREATE TRIGGER reset BEFORE UPDATE ON people FOR EACH ROW WHEN (NEW.n < OLD.n)
                     EXECUTE FUNCTION reset()",
        config: "sensitive_columns = ['people.email']\nsensitive_key = '${KEY}'",
        ..SHOP
    });
    let action = scene.did("UPDATE people SET n = 2, id = 2");
    scene.assert_stopped(&action, &["a sensitive value in public.people was changed"]);
    scene
        .db
        .run("DROP TRIGGER reset ON people; ALTER TABLE people ADD CONSTRAINT big CHECK (n > 1)");
    let stopped = scene.run_script().exits(3).stderr;
    assert!(stopped.contains("check constraint") && !stopped.contains("secret@"), "{stopped}");
    scene.db.run("ALTER TABLE people DROP CONSTRAINT big");
    scene.run_script().exits(0);
    assert_eq!(scene.rows(), ["people(1,1,secret@example.com)"]);
}

#[test]
fn a_harmless_trigger_is_let_through_or_its_way_out_is_named() {
    let scene = Scene::new(
        "CREATE TABLE t (id int PRIMARY KEY);
         CREATE FUNCTION channel() RETURNS text RETURN 'changes';
         CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
             -- Listeners execute the rest.
             PERFORM pg_notify(channel(), NULL); RETURN NULL; END';
         CREATE TRIGGER tell AFTER INSERT OR DELETE ON t EXECUTE FUNCTION tell()",
    );
    scene.assert_stopped(&scene.did("INSERT INTO t VALUES (1)"), &["channel()", "SET search_path"]);
    scene.db.run("ALTER FUNCTION tell SET search_path = public");
    scene.run_script().exits(0);
}

#[test]
fn a_transaction_that_dropped_a_column_is_not_called_undone() {
    let scene = Scene::with(Setup {
        schema: "CREATE TABLE t (id int PRIMARY KEY, a int, b int)",
        config: "",
        ..SHOP
    });
    scene.did("INSERT INTO t VALUES (1, 1, 1)");
    let action = scene.did("ALTER TABLE t DROP b; UPDATE t SET a = 5");
    assert_says(&scene.run(&format!("undo {action}")).exits(0).stderr, &["that is not undone"]);
    scene.assert_stopped(&action, &["also altered the columns of public.t"]);
}
