//! Writes, hiding tricks and restarts in a seeded random order.

use std::collections::HashMap;

use crate::prelude::*;

on_every_version!(every_committed_change_is_in_the_evidence_or_inside_a_gap);

const TABLES: [&str; 2] = ["public.orders", "public.elsewhere"];
const STEPS: u32 = 160;

/// A way to hide changes to `table`, and the way back.
fn trick(random: &mut fastrand::Rng, table: &str) -> (String, String) {
    let alter = |what: &str| format!("ALTER PUBLICATION deedglass_pub {what}");
    let (drop, add) = (alter(&format!("DROP TABLE {table}")), alter(&format!("ADD TABLE {table}")));
    match random.u8(..3) {
        0 => (drop, add),
        1 => (
            alter("SET (publish = 'delete')"),
            alter("SET (publish = 'insert, update, delete, truncate')"),
        ),
        _ => (format!("{drop}; {add} WHERE (id < 0)"), format!("{drop}; {add}")),
    }
}

fn write(random: &mut fastrand::Rng, table: &str, step: u32) -> String {
    match random.u8(..4) {
        0 => format!("UPDATE {table} SET note = '{step}' WHERE id = (SELECT max(id) FROM {table})"),
        1 => format!("DELETE FROM {table} WHERE id = (SELECT min(id) FROM {table})"),
        _ => format!("INSERT INTO {table} (id) VALUES ({step})"),
    }
}

fn every_committed_change_is_in_the_evidence_or_inside_a_gap(version: u32) {
    let config = "[witness]\nwatched_tables = ['orders', 'elsewhere']\nlook_interval = '20ms'";
    let mut world = World::new(Setup { version, config, ..SHOP });
    oracle::start(&world.db);
    let seed = std::env::var("PGWITNESS_SEED").map_or(version.into(), |seed| seed.parse().unwrap());
    let (random, mut host) = (&mut fastrand::Rng::with_seed(seed), Some(world.start_host()));
    for step in 0..STEPS {
        let table = *random.choice(&TABLES).unwrap();
        let ((hide, restore), write) = (trick(random, table), write(random, table, step));
        match random.u8(..20) {
            0 => drop(world.db.run(&format!("{hide}; {write}; {restore}"))),
            1 => [hide, write, restore].iter().for_each(|sql| drop(world.db.run(sql))),
            2 => {
                let late = world.session();
                world.db.run(&hide);
                late.run(&format!("BEGIN; {write}"));
                world.db.run(&restore);
                std::thread::sleep(std::time::Duration::from_millis(random.u64(..80)));
                late.run("COMMIT");
            }
            3 => host = None,
            4 | 5 => host = Some(host.unwrap_or_else(|| world.start_host())),
            6 if host.is_none() => {
                world.db.run(&write);
                until("the slot is free", || world.slot("active") == "f");
                world.db.run(
                    "SELECT pg_replication_slot_advance('pgwitness_shop', pg_current_wal_lsn())",
                );
            }
            7 if step % 2 == 0 => {
                world.restart_server(*random.choice(&[Signal::SIGINT, Signal::SIGQUIT]).unwrap())
            }
            8..12 if host.is_some() => world.settle(),
            _ => drop(world.db.run(&write)),
        }
    }
    drop(host);
    world.catch_up();

    let stored: HashMap<_, _> =
        world.transactions().into_iter().map(|tx| (lsn(&tx["commit_lsn"]), tx)).collect();
    let (gaps, mut hidden, mut clean) = (world.gaps(), 0, 0);
    for committed in oracle::read(&world.db, &TABLES) {
        let tx = stored.get(&committed.commit_lsn);
        let seen = tx.map(oracle::changes_of).unwrap_or_default();
        for change in committed.changes.iter().filter(|change| !seen.contains(change)) {
            let covers = |gap: &Value| {
                (lsn(&gap["from_lsn"]) + 1..=lsn(&gap["to_lsn"])).contains(&committed.commit_lsn)
                    && gap["tables"].as_array().unwrap().contains(&change[1])
            };
            assert!(
                gaps.iter().any(covers),
                "seed {seed}: {committed:?} is in no gap of {gaps:#?}"
            );
            hidden += 1;
        }
        if tx.is_some_and(|tx| tx["verdict"] == "clean") {
            assert_eq!(seen, committed.changes, "seed {seed}");
            clean += 1;
        }
    }
    assert!(hidden >= 5 && clean >= 5, "seed {seed} proves little: {hidden} hidden, {clean} clean");
    world.ok("verify");
}
