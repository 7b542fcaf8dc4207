//! Transactions that go back exactly.

use super::{PLAIN, Scene};
use crate::prelude::*;

on_every_version!(rows_go_back_whatever_their_tables_are_like);

const SHAPES: &str = "
    CREATE TABLE plain (id int PRIMARY KEY, v text, big text);
    ALTER TABLE plain ALTER big SET STORAGE EXTERNAL;
    INSERT INTO plain SELECT n, 'v' || n, repeat(md5(n::text), 300) FROM generate_series(1, 5) n;
    CREATE TABLE made (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, gone int, p int,
        twice int GENERATED ALWAYS AS (p * 2) STORED);
    ALTER TABLE made DROP gone;
    INSERT INTO made (p) VALUES (1), (2), (3);
    CREATE TABLE keyless (a int, b json);
    INSERT INTO keyless VALUES (1, '{}'), (1, '{}'), (1, '{}'), (2, NULL), (2, NULL);
    CREATE TABLE parted (id int, region text, v int, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
    CREATE TABLE parted_eu PARTITION OF parted FOR VALUES IN ('eu');
    CREATE TABLE parted_us (v int, region text NOT NULL, id int NOT NULL);
    ALTER TABLE parted ATTACH PARTITION parted_us FOR VALUES IN ('us');
    INSERT INTO parted VALUES (1, 'eu', 1), (2, 'us', 2), (3, 'us', 3);
    CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE, v text);
    INSERT INTO deferred VALUES (1, 'a'), (2, 'b');
    CREATE TABLE seats (id int PRIMARY KEY, seat int UNIQUE);
    INSERT INTO seats VALUES (1, 1), (2, 2), (3, 3);
    CREATE TABLE elder (id int PRIMARY KEY, v int);
    CREATE TABLE younger (extra int, PRIMARY KEY (id)) INHERITS (elder);
    INSERT INTO elder VALUES (1, 1); INSERT INTO younger VALUES (1, 1, 1);
    CREATE TABLE parent (id int PRIMARY KEY, v int);
    CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE friend (id int PRIMARY KEY, parent int REFERENCES parent ON DELETE SET NULL ON UPDATE CASCADE);
    CREATE TABLE couple (id int PRIMARY KEY, other int REFERENCES couple);
    INSERT INTO parent VALUES (1, 1), (2, 2), (3, 3);
    INSERT INTO child VALUES (1, 1), (2, 1), (3, 2); INSERT INTO friend VALUES (1, 1), (2, 2);
    INSERT INTO couple VALUES (1, 2), (2, 1)";

fn rows_go_back_whatever_their_tables_are_like(version: u32) {
    let scene = Scene::with(Setup { version, schema: SHAPES, ..PLAIN });
    scene.install("footprint", "");
    scene.assert_restores(
        "INSERT INTO plain VALUES (6, 'new'), (7, 'brief'); UPDATE plain SET v = v || '!';
         UPDATE plain SET v = NULL WHERE id = 1; DELETE FROM plain WHERE id IN (2, 7);
         UPDATE plain SET id = 30 WHERE id = 3;
         DELETE FROM plain WHERE id = 4; INSERT INTO plain VALUES (4, 'replaced');
         DELETE FROM made WHERE id = 1; UPDATE made SET p = 20 WHERE id = 2; INSERT INTO made (p) VALUES (4);
         UPDATE parted SET region = 'us' WHERE id = 1; UPDATE parted SET v = 0 WHERE id = 2;
         DELETE FROM parted WHERE id = 3;
         UPDATE deferred SET id = 3 - id; UPDATE elder SET v = 2",
        "",
    );
    scene.assert_restores(
        "UPDATE keyless SET a = 3 WHERE ctid IN (SELECT ctid FROM keyless WHERE a = 1 LIMIT 2);
         INSERT INTO keyless VALUES (1, '{}'), (1, '{}'); DELETE FROM keyless WHERE a = 2",
        "--reinsert-keyless",
    );
    // Stepping back would insert the children before their parent.
    scene.assert_restores(
        "DELETE FROM parent WHERE id = 1; UPDATE parent SET id = 20 WHERE id = 2; DELETE FROM couple",
        "",
    );
    scene.assert_restores(
        "DELETE FROM parent WHERE id = 1; INSERT INTO parent VALUES (1, 10), (4, 4);
         INSERT INTO child VALUES (9, 4)",
        "",
    );
    // No single statement can swap these.
    let swap = "UPDATE seats SET seat = 0 WHERE id = 1; UPDATE seats SET seat = 1 WHERE id = 2;
                UPDATE seats SET seat = 2 WHERE id = 1";
    scene.assert_restores(
        &format!(
            "{swap}; DELETE FROM seats WHERE id = 3; INSERT INTO seats VALUES (3, 4), (4, 3);
             UPDATE seats SET seat = seat; UPDATE parted SET region = 'eu', v = 9"
        ),
        "",
    );
    scene.catch_up();
    let findings = scene.json("findings");
    assert_eq!(each(&findings, "code"), ["footprint_missing"; 5], "the originals, and no undo");
    let needs_both = scene.did(&format!("{swap}; DELETE FROM parent WHERE id = 1"));
    scene.assert_stopped(&needs_both, &["foreign key"]);
}

#[test]
fn an_undo_is_a_bound_action_that_mirrors_the_original_and_runs_once() {
    let scene = Scene::new(
        "CREATE TABLE orders (id int PRIMARY KEY, status text); INSERT INTO orders VALUES (1, 'paid')",
    );
    let _host = scene.start_host();
    scene.act("refund-7", "UPDATE orders SET status = 'refunded'");
    // It is asked for at once, and so waits for the checkpoint.
    let original = eventually("it is stored", || scene.transactions().pop());
    let (lsn, n) = (original["commit_lsn"].as_str().unwrap(), &original["n"]);
    let script = scene.write_script("refund-7");
    assert_eq!(scene.ok(&format!("undo {lsn}")), script);
    assert_eq!(scene.ok(&format!("undo {n}")), script);
    let described = scene.json("undo refund-7").remove(0);
    assert_eq!(
        described,
        json!({"commit_lsn": lsn, "action_id": format!("undo:1:{lsn}"), "insert": 0, "update": 1,
               "delete": 0, "left_out": [], "warnings": [], "sql": script})
    );

    let rows = scene.rows();
    scene.write_script("refund-7 --dry-run");
    assert_says(&scene.run_script().exits(0).stdout, &["dry run passed", "1 updated"]);
    assert_eq!((scene.rows(), &*scene.ledger_rows()), (rows, "1"));

    assert_says(&scene.undo("refund-7"), &[lsn, "0 inserted, 1 updated, 0 deleted"]);
    scene.settle();
    let undo = scene.last_transaction();
    assert_eq!((&undo["class"], &undo["verdict"]), (&json!("bound"), &json!("clean")));
    assert_eq!(undo["action"]["action_id"], described["action_id"]);
    assert_eq!(undo["action"]["intent_hash"], original["changes_digest"]);
    assert_eq!(undo["changes"][0]["old"], original["changes"][0]["new"]);
    assert_eq!(undo["changes"][0]["new"], original["changes"][0]["old"]);

    // Even with the row as the transaction left it.
    scene.db.run("UPDATE orders SET status = 'refunded'");
    scene.assert_script_stops(&["already undone"]);
    scene.assert_refused("refund-7 --allow-changed-back", &["already undone"]);
}

#[test]
fn a_value_that_was_not_kept_is_compared_but_never_written() {
    let scene = Scene::with(Setup {
        schema: "CREATE TABLE people (id int PRIMARY KEY, name text, iban text, scan text);
                 INSERT INTO people VALUES (1, 'a', 'DE-secret', repeat('é', 600000)), (2, 'b', NULL, 'small')",
        config: "sensitive_columns = ['people.iban']",
        ..PLAIN
    });
    scene.assert_restores(
        "UPDATE people SET name = 'x'; UPDATE people SET iban = 'FR-secret' WHERE id = 2;
         INSERT INTO people VALUES (3, 'c', 'IT-secret', repeat('y', 1100000))",
        "",
    );
    assert!(!scene.read("undo.sql").contains("-secret"));

    for (id, column) in [(4, "iban"), (5, "scan")] {
        let action =
            scene.did(&format!("INSERT INTO people VALUES ({id}, 'd', 'x', repeat('y', 1100000))"));
        scene.db.run(&format!("UPDATE people SET {column} = {column} || '!' WHERE id = {id}"));
        scene.assert_stopped(&action, &[&format!("id={id} was changed")]);
    }
    let action = scene.did("UPDATE people SET iban = 'other' WHERE id = 1");
    scene.assert_refused(&action, &["iban in public.people id=1 is sensitive"]);
    let action = scene.did("UPDATE people SET scan = '' WHERE id = 1");
    scene.assert_refused(&action, &["scan in public.people id=1 is over 1 MiB"]);
}

#[test]
fn a_keyed_digest_is_vouched_for_by_the_rows_version() {
    let scene = Scene::with(Setup {
        schema: "CREATE TABLE people (id int PRIMARY KEY, name text, iban text);
                 CREATE TABLE cards (pan text PRIMARY KEY);
                 INSERT INTO people VALUES (1, 'a', 'DE-secret')",
        config: "sensitive_columns = ['people.iban', 'cards.pan']\nsensitive_key = '${KEY}'",
        ..PLAIN
    });
    scene.assert_restores(
        "UPDATE people SET name = 'x'; INSERT INTO people VALUES (2, 'b', 'FR')",
        "",
    );
    let script = scene.read("undo.sql");
    assert!(script.contains("hmac-sha256") && !script.contains(&scene.env["KEY"]));

    let in_savepoint = "SAVEPOINT s; UPDATE people SET name = 'y'; RELEASE s";
    scene.db.run(&format!("BEGIN; {}; {in_savepoint}; COMMIT", begin_action("nested")));
    scene.catch_up();
    let doubt = ["id=1 has a sensitive value that cannot be compared", "--allow-changed-back"];
    scene.assert_stopped("nested", &doubt);
    scene.assert_stopped("nested --skip-changed", &doubt);
    scene.undo("nested --allow-changed-back");
    assert_eq!(scene.rows(), ["people(1,a,DE-secret)"]);

    let action = scene.did("INSERT INTO people VALUES (3, 'c', 'IT')");
    scene.db.run("UPDATE people SET iban = 'newer' WHERE id = 3");
    scene
        .assert_stopped(&format!("{action} --allow-changed-back"), &["id=3 has a sensitive value"]);
    scene.assert_refused(&scene.did("INSERT INTO cards VALUES ('4111')"), &["sensitive_key"]);
}

#[test]
fn a_service_role_can_run_it_and_undo_that_in_turn() {
    let mut world = World::bare(Setup {
        config: "service_roles = ['app']\n[witness]\nwatched_tables = ['orders']",
        ..SHOP
    });
    world.db.run(
        "CREATE ROLE app LOGIN PASSWORD 'app'; GRANT SELECT, INSERT, UPDATE, DELETE ON orders TO app;
         REVOKE TEMPORARY ON DATABASE shop FROM PUBLIC",
    );
    world.init();
    world.catch_up();
    let scene = Scene { world, actions: 0.into() };
    let mut wanted = scene.did("INSERT INTO orders VALUES (1)");
    for rows in [0, 1] {
        scene.write_script(&wanted);
        Ran::of(scene.psql_as(&scene.dsn_of("app")).args(["-f", "undo.sql"])).exits(0);
        scene.catch_up();
        let undo = scene.last_transaction();
        assert_eq!((&undo["class"], &undo["action"]["db_role"]), (&json!("bound"), &json!("app")));
        assert_eq!(scene.rows().len(), rows);
        wanted = undo["action"]["action_id"].as_str().unwrap().into();
    }
}

#[test]
fn text_goes_back_in_other_encodings() {
    for database in [
        "ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0",
        "ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0",
    ] {
        let schema = r#"CREATE TABLE "café" ("clé" text PRIMARY KEY, v text);
                        INSERT INTO "café" VALUES ('é', 'ÿ'), ('ü', 'ß')"#;
        let scene = Scene::with(Setup { database, schema, ..PLAIN });
        scene.assert_restores(
            r#"UPDATE "café" SET v = 'ñ'; DELETE FROM "café" WHERE "clé" = 'ü'"#,
            "",
        );
    }
}
