//! Bending the publication.

use super::{EVERYTHING, HIDE, ORDERS, RESTORE};
use crate::prelude::*;

on_every_version!(
    hiding_a_table_while_the_host_is_down_is_a_gap,
    hiding_a_table_inside_one_transaction_is_a_gap,
    leaving_out_operations_is_a_gap_in_every_table,
    a_row_filter_or_column_list_is_a_gap,
    publishing_another_table_is_a_gap_in_that_table,
    writing_while_the_publication_is_away_halts_or_is_a_gap,
    a_gap_stays_open_until_those_who_wrote_in_it_have_ended,
    a_change_waiting_on_a_standby_is_not_clean,
    a_broken_publication_halts_at_start,
    a_hidden_ledger_row_is_not_taken_for_a_forged_marker,
    a_changed_begin_action_halts_and_a_restored_one_is_a_gap,
);

fn hiding_a_table_while_the_host_is_down_is_a_gap(version: u32) {
    let world = World::shop(version);
    world.install("unruly", "");
    world.db.run("INSERT INTO orders VALUES (1)");
    world.catch_up();
    for sql in
        [HIDE, "INSERT INTO orders VALUES (2)", "INSERT INTO refunds DEFAULT VALUES", RESTORE]
    {
        world.db.run(sql);
    }
    world.catch_up();
    world.db.run("INSERT INTO orders VALUES (3)");
    world.catch_up();

    world.assert_gaps(&[("publication_changed", ORDERS)]);
    assert_eq!(each(&world.transactions(), "verdict"), ["clean", "unverifiable", "clean"]);
    assert_eq!(each(&world.json("findings"), "message"), ["publication_changed public.orders"; 2]);
}

fn hiding_a_table_inside_one_transaction_is_a_gap(version: u32) {
    let world = World::shop(version);
    let host = world.start_host();
    world.db.run(&format!("INSERT INTO orders VALUES (1); {HIDE}; INSERT INTO orders VALUES (2); {RESTORE}; INSERT INTO orders VALUES (3)"));
    world.settle();
    host.stop();

    world.assert_gaps(&[("publication_changed", ORDERS)]);
    let tx = world.last_transaction();
    assert_eq!((&tx["total"], &tx["verdict"]), (&json!(2), &json!("unverifiable")));
}

fn leaving_out_operations_is_a_gap_in_every_table(version: u32) {
    let world = World::shop(version);
    world.db.run("INSERT INTO orders VALUES (1)");
    world.db.run("ALTER PUBLICATION deedglass_pub SET (publish = 'insert')");
    world.db.run("DELETE FROM orders");
    world
        .db
        .run("ALTER PUBLICATION deedglass_pub SET (publish = 'insert, update, delete, truncate')");
    world.catch_up();
    world.assert_gaps(&[("publication_changed", EVERYTHING)]);
}

fn a_row_filter_or_column_list_is_a_gap(version: u32) {
    let world = World::shop(version);
    for (id, narrowing) in ["WHERE (id > 5)", "(id, status)"].iter().enumerate() {
        world.db.run(&format!("{HIDE}; {RESTORE} {narrowing}"));
        world.db.run(&format!("INSERT INTO orders VALUES ({id}, 'paid', 'unseen')"));
        world.db.run(&format!("{HIDE}; {RESTORE}"));
        world.catch_up();
    }
    world.assert_gaps(&[("publication_changed", ORDERS); 2]);
    assert_eq!(each(&world.transactions(), "verdict"), ["unverifiable"]);
}

fn publishing_another_table_is_a_gap_in_that_table(version: u32) {
    let world = World::shop(version);
    world.db.run("ALTER PUBLICATION deedglass_pub ADD TABLE elsewhere");
    world.db.run("INSERT INTO elsewhere VALUES (1, 'PRIVATE')");
    world.catch_up();

    world.assert_gaps(&[("publication_changed", &["public.elsewhere"])]);
    let tx = world.last_transaction();
    assert_eq!(
        (&tx["flags"], &tx["changes"], &tx["total"]),
        (&json!(["unwatched:public.elsewhere"]), &json!([]), &json!(1))
    );
    assert!(!world.ok("log --json").contains("PRIVATE"));
}

fn writing_while_the_publication_is_away_halts_or_is_a_gap(version: u32) {
    let mut world = World::shop(version);
    world.db.run("ALTER ROLE deedglass_witness SET client_min_messages = error");
    world.db.run("ALTER PUBLICATION deedglass_pub RENAME TO away");
    world.db.run("INSERT INTO orders VALUES (1)");
    world.db.run("ALTER PUBLICATION away RENAME TO deedglass_pub");
    if version < 18 {
        world.halts("publication_missing");
        assert_says(&world.halts("publication_missing"), &["rebaseline"]);
        assert_eq!(world.status()["state"], "halted");
        world.ok("rebaseline --yes");
    }
    world.catch_up();
    let codes = if version < 18 {
        ["publication_changed", "rebaseline"]
    } else {
        ["publication_changed", "publication_gap"]
    };
    assert_eq!(each(&world.gaps(), "code"), codes);

    world.db.run("DROP PUBLICATION deedglass_pub");
    world.halts("publication_missing");
    world.init();
    world.ok(if version < 18 { "rebaseline --yes" } else { "status" });
    world.catch_up();
    assert_eq!(world.gaps()[2]["code"], "publication_gap");
    world.db.run("INSERT INTO orders VALUES (2)");
    world.catch_up();
    assert_eq!(each(&world.transactions(), "verdict"), ["clean"]);
}

fn a_gap_stays_open_until_those_who_wrote_in_it_have_ended(version: u32) {
    let world = World::shop(version);
    let (repairer, writer) = (world.session(), world.session());
    world.db.run(HIDE);
    // The writer's xid is the later one, and so is not below the xmax of a snapshot at the repair.
    repairer.run(&format!("BEGIN; {RESTORE}"));
    writer.run("BEGIN; INSERT INTO orders VALUES (1); INSERT INTO refunds DEFAULT VALUES");
    repairer.run("COMMIT");
    world.catch_up();
    world.catch_up();
    assert_eq!(world.status()["open_gaps"][0]["code"], "publication_changed");

    writer.run("COMMIT");
    world.catch_up();
    world.assert_gaps(&[("publication_changed", ORDERS)]);
    assert_eq!(world.last_transaction()["verdict"], "unverifiable");
}

fn a_change_waiting_on_a_standby_is_not_clean(version: u32) {
    let world = World::new(Setup {
        version,
        settings: &["synchronous_standby_names=absent", "synchronous_commit=local"],
        ..SHOP
    });
    let hider = world.session();
    let waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    let commit = std::thread::spawn(move || {
        hider.run("SET synchronous_commit = on");
        hider.run(&format!(
            "INSERT INTO orders VALUES (1); {HIDE}; INSERT INTO orders VALUES (2); {RESTORE}"
        ));
    });
    until("the commit waits", || world.db.value(&format!("SELECT count(*) {waiting}")) == "1");
    world.catch_up();
    assert_eq!(world.last_transaction()["verdict"], "pending");

    world.db.run(&format!("SELECT pg_cancel_backend(pid) {waiting}"));
    commit.join().unwrap();
    world.catch_up();
    assert_eq!(world.last_transaction()["verdict"], "unverifiable");
}

fn a_broken_publication_halts_at_start(version: u32) {
    let mut world = World::shop(version);
    world.db.run(HIDE);
    world.act("hidden", "INSERT INTO orders VALUES (1)");
    assert_says(
        &world.halts("publication_invalid"),
        &["public.orders is not in the publication", "init --apply"],
    );
    world.halts("publication_invalid");
    assert_eq!(world.records("halt").len(), 1);

    world.init();
    world.catch_up();
    assert_eq!(world.last_transaction()["verdict"], "unverifiable");
    assert_eq!(
        (&world.status()["state"], &world.status()["open_gaps"]),
        (&json!("stopped"), &json!([]))
    );
}

fn a_hidden_ledger_row_is_not_taken_for_a_forged_marker(version: u32) {
    let world = World::new(Setup {
        version,
        config: "writable_tables = ['orders']\nwitness = {watched_tables = ['orders'], look_interval = '1h'}",
        ..SHOP
    });
    let host = world.start_host();
    world.db.run("ALTER PUBLICATION deedglass_pub DROP TABLE deedglass.ledger");
    world.act("a", "INSERT INTO orders VALUES (1)");
    let tx = eventually("it is stored", || world.transactions().pop());
    assert_eq!((&tx["class"], &tx["verdict"]), (&json!("publication_gap"), &json!("unverifiable")));
    host.stop();
}

fn a_changed_begin_action_halts_and_a_restored_one_is_a_gap(version: u32) {
    let mut world = World::shop(version);
    let host = world.start_host();
    world.db.run(
        "CREATE OR REPLACE FUNCTION deedglass.begin_action(action_id text, org_id text, agent_id text, intent_hash text,
             sql_digest text, OUT xid8 xid8, OUT marker_lsn pg_lsn) LANGUAGE plpgsql AS 'BEGIN END'",
    );
    assert_says(&host.exits(3), &["ledger_function_changed", "init --apply"]);
    world.halts("ledger_function_changed");
    world.init();
    world.catch_up();
    world.assert_gaps(&[("ledger_function_changed", &["deedglass.ledger"])]);
}
