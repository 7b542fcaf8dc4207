//! `ledger trim`.

use super::event_codes;
use crate::prelude::*;

on_every_version!(a_trim_is_a_note_and_any_other_change_a_violation);

fn ids(world: &World) -> String {
    world.db.value("SELECT string_agg(action_id, '' ORDER BY action_id) FROM deedglass.ledger")
}

fn act(world: &World, ids: &str) -> String {
    for id in ids.chars() {
        world.act(&id.to_string(), &format!("INSERT INTO orders VALUES ({})", id as u32));
    }
    world.db.value("SELECT replace((clock_timestamp() AT TIME ZONE 'UTC')::text, ' ', 'T') || 'Z'")
}

fn a_trim_is_a_note_and_any_other_change_a_violation(version: u32) {
    let mut world = World::bare(Setup { version, ..SHOP });
    world.hand_to_app("CREATEROLE");
    world.init();
    world.db.run("ALTER ROLE deedglass_witness REPLICATION");
    world.install("attribution", "");
    world.install("row-limit", "max_rows = 1");
    world.catch_up();
    let cutoff = act(&world, "ab");
    act(&world, "cde");
    let trim = format!("ledger trim --before {cutoff}");
    assert_says(&world.ok(&trim), &["Removed 0 rows", "yet to read"]);

    world.db.run("SELECT pg_copy_logical_replication_slot('pgwitness_shop', 'pgwitness_behind')");
    world.catch_up();
    assert_says(&world.ok(&trim), &["Removed 0 rows", "yet to read"]);
    world.db.run("SELECT pg_drop_replication_slot('pgwitness_behind')");
    assert_eq!(world.json(&trim)[0]["removed"], 2);
    assert_eq!(ids(&world), "cde");
    world.db.run("SELECT pg_copy_logical_replication_slot('pgwitness_shop', 'earlier')");
    world.catch_up();
    assert_eq!(
        (event_codes(&world), world.json("findings")),
        (vec!["ledger_trimmed".into()], vec![])
    );
    // As after a crash, the slot holds the trim again.
    until("the slot is free", || world.slot("active") == "f");
    world.db.run("SELECT pg_drop_replication_slot('pgwitness_shop')");
    world.db.run("SELECT pg_copy_logical_replication_slot('earlier', 'pgwitness_shop')");
    world.catch_up();
    world.assert_gaps(&[]);

    let message = "SELECT pg_logical_emit_message(true, 'pgwitness.trim', '')";
    for sql in [
        format!("{message}; DELETE FROM deedglass.ledger WHERE action_id = 'd'"),
        "DELETE FROM deedglass.ledger WHERE action_id = 'c'".into(),
        format!("{message}; DELETE FROM deedglass.ledger; DELETE FROM orders WHERE id = 97"),
    ] {
        world.db.run(&sql);
        world.catch_up();
        let tx = world.last_transaction();
        assert_eq!([&tx["flags"][0], &tx["verdict"]], ["ledger_modified", "violation"], "{sql}");
    }
    act(&world, "f");
    world.catch_up();
    let footprint = "SELECT pg_logical_emit_message(true, 'pgwitness.footprint', '{}')";
    world.db.run(&format!("{message}; DELETE FROM deedglass.ledger; {footprint}"));
    world.catch_up();
    assert_eq!(world.last_transaction()["verdict"], "violation");
    assert_eq!(event_codes(&world), ["ledger_trimmed"]);
}
