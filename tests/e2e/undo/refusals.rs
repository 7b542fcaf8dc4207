//! What the evidence, or the tables as they are now, cannot give back.

use super::{PLAIN, Scene};
use crate::prelude::*;

const TABLE: &str =
    "CREATE TABLE t (id int PRIMARY KEY, a text, b text); INSERT INTO t VALUES (1, 'a', 'b')";

#[test]
fn evidence_that_falls_short_gives_no_sql() {
    let scene = Scene::new(TABLE);
    assert_says(&scene.fails(2, "undo nothing"), &["no stored transaction nothing"]);
    assert_says(&scene.fails(2, "undo 1"), &["no stored transaction 1"]);
    scene.assert_restores("INSERT INTO t SELECT generate_series(2, 1001)", "");
    for (sql, code, phrase) in [
        ("SELECT 1", "nothing_to_undo", "nothing to undo"),
        ("UPDATE t SET a = a", "nothing_to_undo", "nothing to undo"),
        (
            "INSERT INTO t SELECT generate_series(2, 1002)",
            "not_all_kept",
            "1000 of the transaction's 1001",
        ),
        ("TRUNCATE t", "truncated", "truncated public.t"),
        ("DELETE FROM deedglass.ledger WHERE action_id = 'act-1'", "ledger_modified", "the ledger"),
        (
            "INSERT INTO t VALUES (1); ALTER TABLE t ADD c int; INSERT INTO t VALUES (2)",
            "columns_changed",
            "changed during the transaction",
        ),
        (
            "ALTER TABLE t REPLICA IDENTITY DEFAULT; DELETE FROM t WHERE id = 1; ALTER TABLE t REPLICA IDENTITY FULL",
            "old_image_missing",
            "no old rows",
        ),
        (
            "ALTER PUBLICATION deedglass_pub DROP TABLE t; INSERT INTO t VALUES (3);
             ALTER PUBLICATION deedglass_pub ADD TABLE t; INSERT INTO t VALUES (4)",
            "in_gap",
            "the gap publication_changed covers",
        ),
    ] {
        let action = scene.did(sql);
        scene.assert_refused(&action, &[phrase]);
        let refusal = json_lines(&scene.run(&format!("undo {action} --json")).exits(1).stdout);
        assert_eq!(each(&refusal, "refused"), [code]);
    }
}

#[test]
fn a_transaction_that_no_checkpoint_covers_is_refused() {
    let scene = Scene::new(TABLE);
    let mut host = scene.start_host();
    let migration = scene.session();
    migration.run("BEGIN; ALTER TABLE t ALTER a SET STATISTICS 5");
    scene.await_look();
    scene.act("early", "UPDATE t SET a = 'x'");
    let stored = eventually("it is stored", || scene.transactions().pop());
    assert_eq!(stored["verdict"], "pending");
    host.child.kill().unwrap();
    host.child.wait().unwrap();
    scene.assert_refused("early", &["no checkpoint covers"]);
}

#[test]
fn a_table_that_is_not_as_recorded_stops_it() {
    let scene = Scene::new(TABLE);
    scene.write_script(&scene.did("DELETE FROM t; INSERT INTO t VALUES (2, 'x', 'x')"));
    let swap =
        "ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME c TO b";
    for (change, revert, phrase) in [
        (
            "ALTER TABLE t ADD c int DEFAULT 1",
            "ALTER TABLE t DROP c",
            "c int4 where the record has no column",
        ),
        (
            "ALTER TABLE t ALTER b TYPE varchar",
            "ALTER TABLE t ALTER b TYPE text",
            "b varchar where",
        ),
        (swap, swap, "b text where the record has a text"),
        ("ALTER TABLE t RENAME TO u", "ALTER TABLE u RENAME TO t", "public.t is gone"),
        (
            "ALTER TABLE t DROP CONSTRAINT t_pkey",
            "ALTER TABLE t ADD PRIMARY KEY (id)",
            "lost its primary key",
        ),
    ] {
        scene.db.run(change);
        scene.assert_script_stops(&[phrase]);
        scene.db.run(revert);
    }
    scene.run_script().exits(0);
    assert_eq!(scene.rows(), ["t(1,a,b)"]);
}

#[test]
fn an_updated_identity_and_bytes_that_are_not_text_are_refused() {
    let scene = Scene::with(Setup {
        database: "ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0",
        schema: "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v text);
                 INSERT INTO t DEFAULT VALUES",
        ..PLAIN
    });
    scene.assert_stopped(
        &scene.did("UPDATE t SET id = DEFAULT"),
        &["id of public.t is GENERATED ALWAYS"],
    );
    scene
        .assert_refused(&scene.did(r"UPDATE t SET v = E'\xff'"), &["bytes in v that are not text"]);
}

#[test]
fn a_pruned_store_still_undoes_what_it_has() {
    let scene = Scene::new(TABLE);
    let old = scene.did("UPDATE t SET a = 'old'");
    scene.ok("prune --before now");
    assert_says(&scene.fails(2, &format!("undo {old}")), &["no stored transaction"]);
    scene.did("UPDATE t SET a = 'older'");
    let cutoff = scene.db.value("SELECT to_json(clock_timestamp()) #>> '{}'");
    let action = scene.did("UPDATE t SET a = 'new'");
    // So the boundary that was in force is no longer the last.
    scene.did("ALTER TABLE t ADD c int");
    scene.did("ALTER TABLE t DROP c");
    scene.ok(&format!("prune --before {cutoff}"));
    scene.undo(&action);
    assert_eq!(scene.rows(), ["t(1,older,b)"]);
}
