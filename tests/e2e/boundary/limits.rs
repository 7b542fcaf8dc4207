//! What the docs say is not watched really leaves no record.

use crate::prelude::*;

/// Runs `sql` as one transaction, and asserts that nothing but a later write is in the evidence.
fn assert_unseen(world: &World, sql: &[&str]) {
    sql.iter().for_each(|sql| drop(world.db.run(sql)));
    world.db.run("INSERT INTO refunds DEFAULT VALUES");
    world.catch_up();
    let tables: Vec<_> =
        world.transactions().iter().map(|tx| tx["changes"][0]["table"].clone()).collect();
    assert_eq!(tables, ["public.refunds"]);
    world.assert_gaps(&[]);
}

#[test]
fn unpublished_unlogged_and_temporary_tables_are_not_watched() {
    let writes = [
        "INSERT INTO elsewhere VALUES (1)",
        "CREATE UNLOGGED TABLE scratch (id int); INSERT INTO scratch VALUES (1)",
        "CREATE TEMPORARY TABLE orders (id int); INSERT INTO orders VALUES (1)",
    ];
    assert_unseen(&World::shop(NEWEST), &writes);
}

#[test]
fn sequences_large_objects_ddl_notifications_and_reads_are_not_watched() {
    let acts = [
        "SELECT setval('refunds_id_seq', 100)",
        "SELECT lo_from_bytea(0, 'large')",
        "ALTER TABLE orders ADD CHECK (id > 0); COMMENT ON TABLE orders IS 'altered'; DROP TABLE elsewhere",
        "NOTIFY somebody, 'something'",
        "SELECT * FROM orders FOR UPDATE",
    ];
    assert_unseen(&World::shop(NEWEST), &acts);
}

#[test]
fn a_foreign_table_is_not_watched() {
    let world = World::shop(NEWEST);
    let link = format!(
        "CREATE EXTENSION postgres_fdw;
         CREATE SERVER next_door FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '{}', dbname 'postgres');
         CREATE USER MAPPING FOR postgres SERVER next_door OPTIONS (user 'postgres', password '{}');
         CREATE FOREIGN TABLE far (id int) SERVER next_door",
        world.server.port,
        cluster::PASSWORD
    );
    crate::support::sql::Sql::connect(&format!("{} dbname=postgres", world.admin_dsn()))
        .unwrap()
        .run("CREATE TABLE far (id int)");
    assert_unseen(&world, &[&link, "INSERT INTO far VALUES (1)"]);
    world.configure("[witness]\nwatched_tables = ['far']");
    assert_says(&world.fails(2, "init"), &["public.far is not a table"]);
}

#[test]
fn a_triggers_writes_are_seen_only_in_watched_tables() {
    let world = World::shop(NEWEST);
    world.install("writable-watched", "");
    world.db.run(
        "CREATE FUNCTION spread() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS
             'BEGIN INSERT INTO elsewhere VALUES (1); INSERT INTO refunds DEFAULT VALUES; RETURN NULL; END';
         CREATE TRIGGER spread AFTER INSERT ON orders EXECUTE FUNCTION spread()",
    );
    world.act("a", "INSERT INTO orders VALUES (1)");
    world.catch_up();

    let tx = world.last_transaction();
    assert_eq!(
        tx["counts"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["public.orders", "public.refunds"]
    );
    assert_says(
        world.json("findings --class violation")[0]["message"].as_str().unwrap(),
        &["public.refunds"],
    );
}

#[test]
fn a_child_that_comes_and_goes_between_two_looks_leaves_no_trace() {
    assert_unseen(
        &World::shop(NEWEST),
        &[
            "CREATE TABLE brief () INHERITS (orders); INSERT INTO brief VALUES (1)",
            "DROP TABLE brief",
        ],
    );
}
