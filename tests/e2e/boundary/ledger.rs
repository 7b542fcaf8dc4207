//! Who can write the ledger, and who can hide it.

use crate::prelude::*;
use crate::support::sql::Sql;

on_every_version!(a_role_that_may_write_every_table_cannot_forge_an_action);

fn a_role_that_may_write_every_table_cannot_forge_an_action(version: u32) {
    let mut world = World::shop(version);
    world.db.run("CREATE ROLE etl LOGIN PASSWORD 'etl' IN ROLE pg_write_all_data");
    world.db.run("GRANT SET ON PARAMETER session_replication_role TO etl");
    let etl = Sql::connect(&format!("{} user=etl password=etl", world.admin_dsn())).unwrap();
    let forge = "SET session_replication_role = replica;
                 INSERT INTO deedglass.ledger (action_id, xid8) VALUES (random(), pg_current_xact_id())";
    assert_says(
        &format!("{:?}", etl.try_rows(forge).unwrap_err()),
        &["only deedglass.begin_action"],
    );
    for sql in ["DELETE FROM deedglass.ledger", "UPDATE deedglass.ledger SET agent_id = 'x'"] {
        assert_says(
            &format!("{:?}", etl.try_rows(sql).unwrap_err()),
            &["only deedglass.begin_action"],
        );
    }
    world.ok("check");

    // As release 1.0.0 set it up.
    world.db.run("DROP FUNCTION deedglass.guard_ledger CASCADE");
    etl.run(forge);
    assert_says(&world.fails(1, "check"), &["etl can forge ledger rows", "init --apply"]);
    world.db.run("REVOKE pg_write_all_data FROM etl");
    world.ok("check");
    world.db.run("GRANT pg_write_all_data TO etl");
    world.init();
    assert!(etl.try_rows(forge).is_err());
    world.catch_up();
    world.assert_gaps(&[]);
}

#[test]
fn row_security_on_the_ledger_fails_check_and_only_delays_a_missing_action() {
    let mut world = World::shop(NEWEST);
    world.db.run("ALTER TABLE deedglass.ledger ENABLE ROW LEVEL SECURITY");
    world.act("lost", "INSERT INTO orders VALUES (1)");
    world.db.run("SELECT pg_replication_slot_advance('pgwitness_shop', pg_current_wal_lsn())");
    assert_says(&world.run("run --until-lsn now").exits(0).stderr, &["cannot compare the ledger"]);
    assert_says(&world.fails(1, "check"), &["the ledger has row security"]);

    world.init();
    world.catch_up();
    assert_eq!(world.records("event")[0]["action"]["action_id"], "lost");
}
