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
        await_look(&world);
    }
    assert_eq!(world.transactions().len(), 0);
    proxy.hold_streams(false);
    world.settle();
    host.stop();
    world.last_transaction()["verdict"].clone()
}

/// A look is four queries, so after ten a whole one has been taken.
fn await_look(world: &World) {
    let mut starts = std::collections::HashSet::new();
    until("the host has looked", || {
        starts.insert(world.db.value(
            "SELECT max(query_start) FROM pg_stat_activity
             WHERE usename = 'deedglass_witness' AND backend_type = 'client backend'",
        ));
        starts.len() > 10
    });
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
fn a_later_partition_does_not_taint_what_a_look_had_vouched_for() {
    let later = ["CREATE TABLE later PARTITION OF live DEFAULT", "DROP TABLE next"];
    assert_eq!(verdict_after("append-only", "tables = ['archive']", DELETE, &later), "clean");
}
