//! Policies follow tables, columns and types by what they are, not by what they are called.

use super::EVERYTHING;
use crate::prelude::*;
use crate::support::sql::Sql;

on_every_version!(
    a_policy_follows_its_column_through_renames,
    a_column_that_cannot_be_told_is_a_gap_finding,
    a_rule_on_any_ancestor_fires,
    a_partition_that_is_attached_only_within_a_transaction_is_a_gap,
    so_is_a_whole_branch_whose_leaf_is_written,
    a_swapped_schema_is_a_gap,
    a_table_gets_its_name_back_with_its_schema,
    redefining_a_type_is_a_gap_where_it_changes_stored_values,
    a_rewrite_names_the_column_that_was_retyped,
);

const GUARD: &str = "rules = [{ table = 'orders', immutable = ['note'] }]";

fn guarded(version: u32) -> World {
    let world = World::shop(version);
    world.db.run("INSERT INTO orders VALUES (1, 'new', 'first')");
    world.install("column-guard", GUARD);
    world.install("mirror", "table = 'orders'\ncolumn = 'note'");
    world.catch_up();
    world
}

fn rename(from: &str, to: &str) -> String {
    format!("ALTER TABLE orders RENAME {from} TO {to}")
}

fn update(column: &str) -> String {
    format!("UPDATE orders SET {column} = {column} || '!'")
}

/// Each as `plugin code`, for the last transaction.
fn objections(findings: &[Value], tx: &Value) -> Vec<String> {
    let objects = |it: &&Value| it["commit_lsn"] == tx["commit_lsn"] && it["class"] != "note";
    let brief =
        |it: &Value| format!("{} {}", it["plugin"].as_str().unwrap(), it["code"].as_str().unwrap());
    findings.iter().filter(objects).map(brief).collect()
}

#[track_caller]
fn assert_objections(world: &World, sql: &[String], expected: &[&str]) {
    world.db.run(&sql.join("; "));
    world.catch_up();
    assert_eq!(objections(&world.json("findings"), &world.last_transaction()), expected, "{sql:?}");
}

fn a_policy_follows_its_column_through_renames(version: u32) {
    let world = guarded(version);
    let both = ["column-guard guarded_column_changed", "mirror changed"];
    assert_objections(&world, &[rename("note", "x"), update("x"), rename("x", "note")], &both);
    assert_eq!(
        world.last_transaction()["tables"]["public.orders"]["columns"][2]["known_as"],
        "note"
    );
    let swap = [rename("note", "x"), rename("status", "note"), rename("x", "status")].join("; ");
    assert_objections(&world, &[swap.clone(), update("status"), swap.clone()], &both);
    assert_objections(&world, &[swap.clone(), update("note"), swap], &[]);
    assert_objections(&world, &[update("status"), rename("note", "memo"), update("memo")], &both);
    assert_objections(&world, &[update("memo")], &both);
    assert_objections(&world, &[update("status")], &[]);
    assert_eq!(world.last_transaction()["verdict"], "clean");
    world.assert_gaps(&[]);

    world.write("export.jsonl", world.ok("log --json"));
    let (replayed, live) = (world.json("replay export.jsonl"), world.json("findings"));
    for tx in &world.transactions() {
        assert_eq!(objections(&replayed, tx), objections(&live, tx));
    }
    // Settings that are edited but keep the old name still mean that column.
    world.install("column-guard", &GUARD.replace("'note'", "'note', 'id'"));
    assert_objections(&world, &[update("memo")], &both);
}

fn a_column_that_cannot_be_told_is_a_gap_finding(version: u32) {
    let world = guarded(version);
    let replace = "ALTER TABLE orders DROP x, ADD y text".to_owned();
    let doubts = ["column-guard column_uncertain", "mirror column_uncertain"];
    assert_objections(&world, &[rename("note", "x"), update("x"), replace], &doubts);
    assert_eq!(world.last_transaction()["verdict"], "unverifiable");
}

const FAMILIES: &str = "
    CREATE TABLE top (id int PRIMARY KEY) PARTITION BY LIST (id);
    CREATE TABLE middle PARTITION OF top DEFAULT PARTITION BY LIST (id);
    CREATE TABLE leaf PARTITION OF middle FOR VALUES IN (1);
    CREATE TABLE mother (id int); CREATE TABLE father (id int PRIMARY KEY);
    CREATE TABLE kid (PRIMARY KEY (id)) INHERITS (mother, father);
    INSERT INTO top VALUES (1); INSERT INTO kid VALUES (1)";

fn families(version: u32) -> World {
    let config = "[witness]\nwatched_tables = ['top', 'middle', 'mother', 'father']";
    World::new(Setup { version, schema: FAMILIES, config, ..SHOP })
}

fn a_rule_on_any_ancestor_fires(version: u32) {
    let world = families(version);
    world.install("append-only", "tables = ['middle', 'father']");
    for table in ["middle", "father"] {
        assert_objections(
            &world,
            &[format!("DELETE FROM {table}")],
            &["append-only not_append_only"],
        );
        assert_eq!(
            world.json(&format!("log --table {table} --key 1"))[0],
            world.last_transaction()
        );
    }
    assert_objections(&world, &["INSERT INTO top VALUES (1)".into()], &[]);

    world.install("append-only", "tables = ['mother', 'father']");
    assert_objections(
        &world,
        &["INSERT INTO kid VALUES (1)".into()],
        &["append-only table_ambiguous"],
    );
}

fn a_partition_that_is_attached_only_within_a_transaction_is_a_gap(version: u32) {
    let world = families(version);
    let detach = "ALTER TABLE middle DETACH PARTITION leaf";
    world.db.run(detach);
    world.catch_up();
    world.db.run("UPDATE leaf SET id = 1");
    world.catch_up();
    assert_eq!(world.last_transaction()["verdict"], "clean");

    world.db.run(&format!(
        "ALTER TABLE middle ATTACH PARTITION leaf DEFAULT; DELETE FROM top; {detach}"
    ));
    world.catch_up();
    assert_eq!(world.last_transaction()["verdict"], "unverifiable");
    assert_eq!(each(&world.gaps(), "code"), ["partitions_changed"; 2]);
}

/// Attaching a branch leaves no mark on the leaf that the stream names.
fn so_is_a_whole_branch_whose_leaf_is_written(version: u32) {
    let partition = [
        "ALTER TABLE top ATTACH PARTITION middle DEFAULT",
        "ALTER TABLE top DETACH PARTITION middle",
    ];
    let child = ["ALTER TABLE father INHERIT mother", "ALTER TABLE father NO INHERIT mother"];
    for (watched, root, [attach, detach]) in [
        ("'top'", "top", partition),
        ("'top', 'middle'", "top", partition),
        ("'mother'", "mother", child),
        ("'mother', 'father'", "mother", child),
    ] {
        let schema = format!("{FAMILIES}; ALTER TABLE kid NO INHERIT mother; {}", child[0]).leak();
        let config = format!("[witness]\nwatched_tables = [{watched}]").leak();
        let world = World::new(Setup { version, schema, config, ..SHOP });
        world.install("append-only", &format!("tables = ['{root}']"));
        world.db.run(detach);
        world.catch_up();
        let gaps = world.gaps().len();

        world.db.run(&format!("{attach}; DELETE FROM {root}; {detach}"));
        world.catch_up();
        assert_eq!(world.last_transaction()["verdict"], "unverifiable", "{watched}");
        assert_eq!(each(&world.gaps()[gaps..], "code"), ["partitions_changed"], "{watched}");
    }
}

#[test]
fn a_plugin_may_name_another_ancestor_in_each_transaction() {
    let world = families(NEWEST);
    world.install("footprint", "");
    for table in ["top", "middle", "top", "top"] {
        let footprint = json!({"v": 1, "changes": [{"table": table, "operation": "update"}]});
        world.db.run(&format!(
            "SELECT pg_logical_emit_message(true, 'pgwitness.footprint', '{footprint}');
             UPDATE {table} SET id = 1"
        ));
    }
    world.catch_up();
    assert_eq!(each(&world.transactions(), "verdict"), ["clean"; 4]);
}

fn a_swapped_schema_is_a_gap(version: u32) {
    let schema = "CREATE SCHEMA app; CREATE TABLE app.orders (id int PRIMARY KEY)";
    let config = "[witness]\nwatched_tables = ['app.orders']";
    let world = World::new(Setup { version, schema, config, ..SHOP });
    world.db.run(&format!(
        "ALTER SCHEMA app RENAME TO away; {schema}; INSERT INTO app.orders VALUES (1);
         ALTER SCHEMA app RENAME TO gone; ALTER SCHEMA away RENAME TO app"
    ));
    world.catch_up();
    world.assert_gaps(&[("table_replaced", &["app.orders"])]);
}

fn a_table_gets_its_name_back_with_its_schema(version: u32) {
    let world = World::shop(version);
    world.db.run(
        "ALTER SCHEMA public RENAME TO away; INSERT INTO away.orders VALUES (1);
         ALTER SCHEMA away RENAME TO public",
    );
    let host = world.start_host();
    world.settle();
    world.db.run("INSERT INTO orders VALUES (2)");
    world.settle();
    host.stop();
    let tables: Vec<_> = world.transactions().iter().map(|tx| tx["changes"][0].clone()).collect();
    assert_eq!(each(&tables, "table"), ["away.orders", "public.orders"]);
}

fn redefining_a_type_is_a_gap_where_it_changes_stored_values(version: u32) {
    let schema = "CREATE TYPE answer AS ENUM ('denied'); CREATE TYPE unused AS ENUM ('a');
                  CREATE DOMAIN answers AS answer[]; CREATE TYPE review AS (given answers);
                  CREATE TYPE stretch AS RANGE (subtype = answer);
                  CREATE TABLE orders (id int PRIMARY KEY, review review);
                  CREATE TABLE refunds (iban text, stretches stretch_multirange)";
    let world = World::new(Setup { version, schema, ..SHOP });
    world.db.run("ALTER TYPE answer ADD VALUE 'unsure'; ALTER TYPE unused RENAME VALUE 'a' TO 'b'");
    world.catch_up();
    world.assert_gaps(&[]);
    for change in ["answer RENAME VALUE 'denied' TO 'granted'", "review DROP ATTRIBUTE given"] {
        world.db.run(&format!("ALTER TYPE {change}"));
        world.catch_up();
    }
    let both = &["public.orders", "public.refunds"];
    world.assert_gaps(&[("table_rewritten", both), ("table_rewritten", super::ORDERS)]);
}

fn a_rewrite_names_the_column_that_was_retyped(version: u32) {
    let world = World::shop(version);
    world.db.run(
        "ALTER TABLE orders ADD added int DEFAULT 1; ALTER TABLE orders ALTER added DROP DEFAULT",
    );
    world.catch_up();
    world.db.run("ALTER TABLE orders ALTER status TYPE text USING 'void'");
    world.catch_up();
    assert_eq!(
        world.gaps()[0]["detail"],
        "public.orders was rewritten, and its column status altered"
    );
}

#[test]
fn a_database_that_was_swapped_for_another_is_a_gap() {
    let mut world = World::shop(NEWEST);
    let host = world.start_host();
    world.db.run("GRANT CONNECT ON DATABASE shop TO deedglass_agent");
    world.settle();
    host.stop();
    world.catch_up();
    world.assert_gaps(&[]);

    world.db = Sql::connect(&format!("{} dbname=postgres", world.admin_dsn())).unwrap();
    world.db.run("ALTER DATABASE shop RENAME TO away; ALTER DATABASE away RENAME TO shop");
    world.catch_up();
    world.assert_gaps(&[("table_replaced", EVERYTHING)]);
}
