//! A write that the stream brings only after the looks have seen later DDL.

use crate::prelude::*;

const SCHEMA: &str = "
    CREATE TABLE live (id int PRIMARY KEY, status text, total text) PARTITION BY LIST (id);
    CREATE TABLE archive (LIKE live INCLUDING INDEXES) PARTITION BY LIST (id);
    CREATE TABLE this PARTITION OF live FOR VALUES IN (1);
    CREATE TABLE next PARTITION OF live FOR VALUES IN (2);
    INSERT INTO live VALUES (1, 'new', '10')";

const DELETE: &str = "DELETE FROM live";

/// The verdict on a write, with a look after it and after each later statement.
fn verdict_after(plugin: &str, settings: &str, write: &str, later: &[&str]) -> Value {
    let config = "[witness]\nwatched_tables = ['live', 'archive']\nlook_interval = '20ms'";
    let mut world = World::new(Setup { schema: SCHEMA, config, ..SHOP });
    world.install(plugin, settings);
    let proxy = world.proxied();
    let host = world.start_host();
    proxy.hold_streams(true);
    for sql in [write].iter().chain(later) {
        world.db.run(sql);
        world.await_look();
    }
    assert_eq!(world.transactions().len(), 0);
    proxy.hold_streams(false);
    world.settle();
    host.stop();
    world.last_transaction()["verdict"].clone()
}

#[test]
fn a_delete_is_not_judged_by_where_its_table_went_afterwards() {
    let moved = "ALTER TABLE live DETACH PARTITION this;
                 ALTER TABLE archive ATTACH PARTITION this DEFAULT";
    let swapped = "ALTER TABLE live RENAME TO x; ALTER TABLE archive RENAME TO live;
                   ALTER TABLE x RENAME TO archive";
    let rolled = ["ALTER TABLE this RENAME TO last", "ALTER TABLE next RENAME TO this"];
    for (table, later) in [("live", &[moved][..]), ("live", &[swapped]), ("this", &rolled)] {
        let verdict = verdict_after("append-only", &format!("tables = ['{table}']"), DELETE, later);
        assert_eq!(verdict, "unverifiable", "{later:?}");
    }
}

#[test]
fn an_update_is_not_judged_by_the_name_that_its_column_took_afterwards() {
    let rule = "rules = [{ table = 'live', mutable = ['status'] }]";
    let later = ["ALTER TABLE live DROP status; ALTER TABLE live RENAME total TO status"];
    let verdict = verdict_after("column-guard", rule, "UPDATE live SET total = '999'", &later);
    assert_eq!(verdict, "unverifiable");
}

#[test]
fn an_update_is_not_judged_by_the_rules_of_the_table_that_replaced_its_own() {
    let rule = "rules = [{ table = 'live', immutable = ['total'] }]";
    let later = [
        "ALTER TABLE live RENAME total TO amount",
        "ALTER TABLE live RENAME TO old; CREATE TABLE live (id int PRIMARY KEY, total text);
         ALTER TABLE live REPLICA IDENTITY FULL; ALTER PUBLICATION deedglass_pub ADD TABLE live",
    ];
    let verdict = verdict_after("column-guard", rule, "UPDATE live SET total = '999'", &later);
    assert!(["violation", "unverifiable"].contains(&verdict.as_str().unwrap()), "{verdict}");
}

#[test]
fn later_ddl_that_raises_no_gap_leaves_the_backlog_clean() {
    let later = ["ALTER TABLE live ADD note text", "ALTER TABLE live RENAME total TO amount"];
    assert_eq!(verdict_after("append-only", "tables = ['archive']", DELETE, &later), "clean");
}
