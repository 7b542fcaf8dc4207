//! A change's key is the row's primary key at the write, or nothing; and a search says what it may miss.

use crate::prelude::*;

#[test]
fn a_key_that_postgres_sends_only_part_of_is_no_key() {
    let schema = "CREATE TABLE orders (id int, n int, twice int GENERATED ALWAYS AS (n * 2) STORED, PRIMARY KEY (id, twice));
                  CREATE TABLE refunds (iban text)";
    let world = World::new(Setup { version: 17, schema, ..SHOP });
    world.db.run("INSERT INTO orders VALUES (1, 1), (1, 2)");
    world.catch_up();
    let tx = world.last_transaction();
    assert_eq!((&tx["total"], &tx["changes"][0]["key"]), (&json!(2), &Value::Null));
    for search in ["log --table orders --key id=1 --key twice=2", "log --key 1"] {
        assert_says(&world.run(search).exits(0).stderr, &["may be incomplete"]);
    }
}

#[test]
fn a_key_is_never_taken_from_a_later_primary_key() {
    let world = World::shop(NEWEST);
    world.db.run("INSERT INTO orders VALUES (1, 'a'), (2, 'a'); DELETE FROM orders WHERE id = 2");
    world.db.run("ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (status)");
    world.catch_up();
    assert_eq!(world.last_transaction()["changes"][0]["key"], Value::Null);
    assert_says(&world.run("log --table orders --key 1").exits(0).stderr, &["may be incomplete"]);

    world.db.run("UPDATE orders SET note = 'b'");
    world.catch_up();
    assert_eq!(world.last_transaction()["changes"][0]["key"], json!({"status": {"t": "a"}}));
}

#[test]
fn a_search_by_key_warns_of_the_time_when_the_table_had_none() {
    let world = World::shop(NEWEST);
    for sql in [
        "ALTER TABLE orders DROP CONSTRAINT orders_pkey",
        "INSERT INTO orders VALUES (1)",
        "ALTER TABLE orders ADD PRIMARY KEY (id)",
    ] {
        world.db.run(sql);
        world.catch_up();
    }
    assert_says(&world.run("log --table orders --key 1").exits(0).stderr, &["may be incomplete"]);
}

#[test]
fn a_search_by_key_follows_a_renamed_column() {
    let world = World::shop(NEWEST);
    for sql in [
        "INSERT INTO orders VALUES (1)",
        "ALTER TABLE orders RENAME id TO x; UPDATE orders SET note = 'a';
         ALTER TABLE orders RENAME x TO id",
        "ALTER TABLE orders RENAME id TO number; UPDATE orders SET note = 'b'",
    ] {
        world.db.run(sql);
        world.catch_up();
    }
    assert_eq!(world.json("log --table orders --key number=1"), world.transactions());
    assert_eq!(world.transactions().len(), 3);
    assert_eq!(world.run("log --table orders --key number=1").exits(0).stderr, "");
}

#[test]
fn a_search_by_key_warns_that_the_table_had_another_and_takes_that_too() {
    let world = World::shop(NEWEST);
    for sql in [
        "INSERT INTO orders VALUES (1, 'a')",
        "ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (status)",
    ] {
        world.db.run(sql);
        world.catch_up();
    }
    let by_new_key = world.run("log --table orders --key status=a").exits(0);
    assert_says(&by_new_key.stderr, &["had another primary key"]);
    assert_eq!(world.json("log --table orders --key id=1"), [world.last_transaction()]);
}
