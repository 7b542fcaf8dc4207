//! What witnessing costs the database: its throughput, and the WAL that it writes.

use crate::Options;
use crate::backlog::{quiet_world_with, watch};
use crate::measure::percentile;
use crate::support::folder::Ran;
use crate::support::{World, lsn};
use crate::workloads::{PGBENCH_TABLES, fill_pgbench, wide_schema};

const SECONDS: u32 = 5;

/// Each adds to the one before.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
enum Witnessing {
    Nothing,
    LogicalWal,
    FullIdentity,
    BeginAction,
    Stream,
}

const STEPS: [(Witnessing, &str); 5] = [
    (Witnessing::Nothing, "wal_level = replica"),
    (Witnessing::LogicalWal, "wal_level = logical"),
    (Witnessing::FullIdentity, "+ full replica identity"),
    (Witnessing::BeginAction, "+ begin_action"),
    (Witnessing::Stream, "+ the stream and the host"),
];

/// pgbench's own transaction.
const TRANSFER: &str = r"
    \set aid random(1, 1000000)
    \set bid random(1, 10)
    \set tid random(1, 100)
    \set delta random(-5000, 5000)
    UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
    SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
    UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;
    UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = :bid;
    INSERT INTO pgbench_history VALUES (:tid, :bid, :aid, :delta, CURRENT_TIMESTAMP);";
const WIDE_UPDATE: &str = r"
    \set id random(0, 29999)
    UPDATE wide SET c1 = md5(random()::text) WHERE id = :id;";
const BEGIN_ACTION: &str =
    "SELECT deedglass.begin_action(gen_random_uuid()::text, 'org', 'bot', NULL, NULL);";

/// Whole pages are left out of the WAL, since how many there are depends on the checkpoints.
fn filled_world(wal_level: &'static str) -> World {
    let world = quiet_world_with(&[wal_level, "full_page_writes=off"]);
    fill_pgbench(&world, 1_000_000);
    world.db.run(&wide_schema());
    world
}

/// Transactions a second, and bytes of WAL for each.
fn measure(world: &World, step: Witnessing, script: &str) -> [f64; 2] {
    let action = if step >= Witnessing::BeginAction { BEGIN_ACTION } else { "" };
    world.write("script.sql", format!("BEGIN;\n{action}\n{script}\nCOMMIT;"));
    world.db.run("VACUUM");
    world.db.run("CHECKPOINT");
    world.db.run(
        "SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) FROM pg_replication_slots",
    );
    let host = (step == Witnessing::Stream).then(|| {
        world.catch_up();
        world.start_host()
    });
    let wal_end = || lsn(&world.db.value("SELECT pg_current_wal_insert_lsn()").into());
    let before = wal_end();
    let mut pgbench = world.postgres_tool("pgbench");
    pgbench.args(["-n", "-Mprepared", "-c4", "-j2", "-fscript.sql", &format!("-T{SECONDS}")]);
    let report = Ran::of(&mut pgbench).exits(0).stdout;
    let number_after = |words: &str| -> f64 {
        report.split(words).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let bytes = (wal_end() - before) as f64;
    if let Some(host) = host {
        world.settle();
        host.stop();
    }
    [number_after("tps = "), bytes / number_after("actually processed: ")]
}

pub fn cost(options: &Options) {
    let (replica, logical) = (filled_world("wal_level=replica"), filled_world("wal_level=logical"));
    let mut watched = filled_world("wal_level=logical");
    let tables: Vec<_> = PGBENCH_TABLES.into_iter().chain(["wide"]).map(String::from).collect();
    watch(&mut watched, &tables, "aid");
    let world_for = |step| match step {
        Witnessing::Nothing => &replica,
        Witnessing::LogicalWal => &logical,
        _ => &watched,
    };
    for (name, script) in [("pgbench", TRANSFER), ("one column of 100", WIDE_UPDATE)] {
        let round = |_| STEPS.map(|(step, _)| measure(world_for(step), step, script));
        let rounds: Vec<_> = (0..options.runs).map(round).collect();
        println!("{name}");
        for (index, (_, step)) in STEPS.iter().enumerate() {
            let [rate, bytes] = [0, 1]
                .map(|part| percentile(rounds.iter().map(|it| it[index][part]).collect(), 50));
            println!("  {step:28}{rate:7.0} a second {bytes:7.0} bytes of WAL each");
        }
    }
}
