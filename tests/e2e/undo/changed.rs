//! Rows that have changed since the transaction.

use super::Scene;
use crate::prelude::*;

const ORDERS: &str = "CREATE TABLE orders (id int PRIMARY KEY, status text);
    INSERT INTO orders SELECT n, 'paid' FROM generate_series(1, 5) n";

#[test]
fn changed_rows_stop_it_or_are_left_out_by_name() {
    let scene = Scene::new(ORDERS);
    let action = scene.did("UPDATE orders SET status = 'void'; DELETE FROM orders WHERE id > 3");
    scene.write_script(&action);
    scene.db.run("UPDATE orders SET status = 'stored' WHERE id = 1");
    scene.assert_script_stops(&["public.orders id=1 was changed or deleted", "--skip-changed"]);
    scene.catch_up();
    scene.assert_refused(&action, &["1 row changed since: public.orders id=1", "--skip-changed"]);

    // The store has not seen these.
    scene.db.run("DELETE FROM orders WHERE id = 2; INSERT INTO orders VALUES (4, 'taken')");
    let ran = scene.run(&format!("undo {action} --skip-changed")).exits(0);
    assert_says(&ran.stderr, &["left out: public.orders id=1"]);
    assert_says(
        &scene.undo(&format!("{action} --skip-changed")),
        &[
            "left out: public.orders id=1 was written at",
            "left out: public.orders id=2 was changed or deleted",
            "left out: public.orders id=4 has had its key taken",
            "1 inserted, 1 updated, 0 deleted, 3 left out",
        ],
    );
    assert_eq!(
        scene.rows(),
        ["orders(1,stored)", "orders(3,paid)", "orders(4,taken)", "orders(5,paid)"]
    );

    let action = scene.did("UPDATE orders SET status = 'one' WHERE id = 1") + " --skip-changed";
    scene.db.run("UPDATE orders SET status = 'two' WHERE id = 1");
    scene.assert_stopped(&action, &["every row has changed"]);
    scene.catch_up();
    scene.assert_refused(&action, &["every row has changed"]);
}

#[test]
fn the_store_shows_a_change_that_was_changed_back_unless_by_an_undo() {
    let scene = Scene::new(ORDERS);
    let before = scene.rows();
    let first = scene.did("UPDATE orders SET status = 'one' WHERE id < 3");
    let second = scene.did("UPDATE orders SET status = 'two' WHERE id < 4");
    scene.assert_refused(&first, &["2 rows changed since"]);
    scene.undo(&second);
    scene.did("UPDATE orders SET status = status");
    scene.undo(&first);
    assert_eq!(scene.rows(), before);

    let action = scene.did("UPDATE orders SET status = 'void' WHERE id = 1");
    scene.did("UPDATE orders SET status = 'paid' WHERE id = 1");
    scene.did("UPDATE orders SET status = 'void' WHERE id = 1");
    scene.assert_refused(&action, &["id=1 was written at", "--allow-changed-back"]);
    scene.undo(&format!("{action} --allow-changed-back"));
    assert_eq!(scene.rows(), before);

    let action = scene.did("DELETE FROM orders WHERE id = 1");
    scene.did("INSERT INTO orders SELECT generate_series(10, 1100)");
    let ran = scene.run(&format!("undo {action}")).exits(0);
    assert_says(&ran.stderr, &["could be hidden in the transaction"]);
    scene.did("TRUNCATE orders");
    scene.assert_refused(&action, &["id=1 was written at"]);
}

#[test]
fn values_that_are_equal_but_not_the_same_count_as_changed() {
    let scene = Scene::new(
        "CREATE EXTENSION citext; CREATE TYPE pair AS (a int, b int);
         CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
         CREATE TABLE t (id int PRIMARY KEY, n numeric, f float8, i interval, c citext, b box, p pair,
             l text COLLATE loose, e text)",
    );
    let action = scene.did(
        "INSERT INTO t SELECT n, 1.0, 0, '1 day', 'a', '(1,1),(0,0)', NULL, 'a', NULL FROM generate_series(0, 8) n",
    );
    let twins = [
        "n = 1.00",
        "f = '-0'",
        "i = '24 hours'",
        "c = 'A'",
        "b = '(2,2),(1,1)'",
        "p = '(,)'",
        "l = 'A'",
        "e = ''",
    ];
    for (twin, id) in twins.iter().zip(1..) {
        scene.db.run(&format!("UPDATE t SET {twin} WHERE id = {id}"));
    }
    assert_says(&scene.undo(&format!("{action} --skip-changed")), &["1 deleted, 8 left out"]);
}

#[test]
fn a_writer_that_commits_during_the_undo_stops_it() {
    let scene = Scene::new(ORDERS);
    scene.write_script(&scene.did("UPDATE orders SET status = 'void'"));
    let writer = scene.session();
    writer.run("BEGIN; UPDATE orders SET status = 'raced' WHERE id = 3");
    let psql = Running::spawn(scene.psql().args(["-f", "undo.sql"]));
    until("the undo waits", || scene.db.lock_waiters() == 1);
    writer.run("COMMIT");
    assert_says(&psql.exits(3), &["id=3 was changed"]);
    assert_eq!(scene.db.value("SELECT count(*) FROM orders WHERE status = 'void'"), "4");
}

#[test]
fn a_row_that_moved_between_partitions_is_left_out_whole() {
    let scene = Scene::new(
        "CREATE TABLE t (id int, side int, v int, PRIMARY KEY (id, side)) PARTITION BY LIST (side);
         CREATE TABLE t0 PARTITION OF t FOR VALUES IN (0); CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
         INSERT INTO t VALUES (1, 0, 0), (2, 0, 0), (3, 0, 0)",
    );
    let action = scene.did("UPDATE t SET side = 1");
    scene.did("UPDATE t SET v = 1 WHERE id = 1");
    scene.db.run("UPDATE t SET v = 2 WHERE id = 2");
    assert_says(
        &scene.undo(&format!("{action} --skip-changed")),
        &["t0 id=2, side=0 goes with", "4 left out"],
    );
    assert_eq!(scene.rows(), ["t0(3,0,0)", "t1(1,1,1)", "t1(2,1,2)"]);
}

#[test]
fn a_deleted_row_with_no_key_goes_back_only_when_asked() {
    let scene = Scene::new("CREATE TABLE notes (v text); INSERT INTO notes VALUES ('a')");
    let action = scene.did("DELETE FROM notes");
    scene.assert_refused(&action, &["public.notes has no primary key", "--reinsert-keyless"]);
    scene.did("INSERT INTO notes VALUES ('a')");
    scene.assert_refused(&format!("{action} --reinsert-keyless"), &["1 row changed since"]);
}
