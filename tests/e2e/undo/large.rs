//! Transactions whose changes are kept past their own record.

use std::time::Instant;

use super::{PLAIN, Scene};
use crate::prelude::*;

fn scene(rows: u32) -> Scene {
    let scene = Scene::with(Setup {
        schema: "CREATE TABLE orders (id int PRIMARY KEY, status text, total numeric, at timestamptz, note text);
                 CREATE TABLE keyless (LIKE orders);
                 CREATE TABLE parted (LIKE orders INCLUDING ALL) PARTITION BY HASH (id);
                 DO $$BEGIN FOR n IN 0 .. 99 LOOP EXECUTE format(
                     'CREATE TABLE parted%s PARTITION OF parted FOR VALUES WITH (modulus 100, remainder %1$s)', n);
                 END LOOP; END$$;
                 CREATE TABLE seats (id int PRIMARY KEY, seat int UNIQUE); INSERT INTO seats VALUES (1, 1), (2, 2)",
        config: "keep_all_changes = true",
        ..PLAIN
    });
    scene.db.run(&format!(
        "INSERT INTO orders SELECT n, 'paid', n / 7.0, now(), md5(n::text) FROM generate_series(1, {rows}) n"
    ));
    scene
}

#[test]
fn fifty_thousand_rows_go_back() {
    let scene = scene(45_000);
    let mistake =
        "UPDATE orders SET status = 'void' WHERE id <= 30000; DELETE FROM orders WHERE id > 30000;
                   INSERT INTO keyless SELECT n % 100 FROM generate_series(1, 5000) n";
    scene.assert_restores(mistake, "");
    assert_says(&scene.read("undo.sql"), &["15000 to insert, 30000 to update, 5000 to delete"]);
}

/// Prints the times that docs/undo.md gives.
#[test]
#[ignore = "takes over a minute"]
fn fifty_thousand_rows_of_each_kind_go_back() {
    let scene = scene(50_000);
    scene
        .db
        .run("INSERT INTO keyless SELECT * FROM orders; INSERT INTO parted SELECT * FROM orders");
    for mistake in [
        "UPDATE orders SET status = 'void'",
        "DELETE FROM orders",
        "INSERT INTO orders SELECT -id, status, total, at, note FROM orders",
        "UPDATE keyless SET status = 'void'",
        "UPDATE parted SET status = 'void'",
        "UPDATE orders SET status = 'void'; UPDATE seats SET seat = 0 WHERE id = 1;
         UPDATE seats SET seat = 1 WHERE id = 2; UPDATE seats SET seat = 2 WHERE id = 1",
    ] {
        let before = scene.rows();
        let action = scene.did(mistake);
        let start = Instant::now();
        let bytes = scene.write_script(&action).len();
        let writing = start.elapsed();
        scene.run_script().exits(0);
        println!(
            "{mistake}: {bytes} bytes in {writing:.1?}, psql {:.1?}",
            start.elapsed() - writing
        );
        assert!(scene.rows() == before, "{mistake}");
    }
}
