//! What the DDL log adds to a statement, and whether that grows with the boundary.

use std::time::Instant;

use crate::measure::percentile;
use crate::support::world::SHOP;
use crate::support::{Setup, World, lsn};

const ROUNDS: u32 = 200;

/// `#` stands for the round.
const STATEMENTS: [(&str, &str); 5] = [
    ("ALTER TABLE", "ALTER TABLE t1 ALTER a SET STATISTICS #"),
    ("a temporary table, made and dropped", "CREATE TEMP TABLE brief (a int); DROP TABLE brief"),
    ("a new partition", "CREATE TABLE extra_# PARTITION OF events FOR VALUES IN (-#)"),
    ("DETACH PARTITION", "ALTER TABLE events DETACH PARTITION extra_#"),
    ("DROP TABLE", "DROP TABLE extra_#"),
];

fn world(partitions: u32, has_log: bool) -> World {
    let columns =
        "(id int PRIMARY KEY, a text, b text, c text, d int, e int, f int, at timestamptz)";
    let mut world = World::bare(Setup { schema: "", settings: &["fsync=off"], ..SHOP });
    let mut tables: Vec<_> = (1..=11).map(|n| format!("t{n}")).collect();
    tables.iter().for_each(|name| drop(world.db.run(&format!("CREATE TABLE {name} {columns}"))));
    world.db.run(&format!("CREATE TABLE events {columns} PARTITION BY LIST (id)"));
    for n in 0..partitions {
        world.db.run(&format!("CREATE TABLE events_{n} PARTITION OF events FOR VALUES IN ({n})"));
    }
    tables.push("events".into());
    world.configure(&format!("[witness]\nwatched_tables = {tables:?}\nddl_log = {has_log}"));
    world.init();
    world.catch_up();
    world
}

/// The median milliseconds of each statement.
fn measure(partitions: u32, has_log: bool) -> [f64; STATEMENTS.len()] {
    let world = world(partitions, has_log);
    let round = |round: u32| {
        STATEMENTS.map(|(_, sql)| {
            let began = Instant::now();
            world.db.run(&sql.replace('#', &round.to_string()));
            began.elapsed().as_secs_f64() * 1000.0
        })
    };
    let rounds: Vec<_> = (1..=ROUNDS).map(round).collect();
    if has_log {
        world.catch_up();
        let widths =
            world.gaps().into_iter().map(|gap| lsn(&gap["to_lsn"]) - lsn(&gap["from_lsn"]));
        assert_eq!(widths.collect::<Vec<_>>(), [1; ROUNDS as usize], "only the detaches are gaps");
    }
    std::array::from_fn(|index| percentile(rounds.iter().map(|it| it[index]).collect(), 50))
}

/// The seconds that 900 commands take in one string, as a migration tool may send them.
fn long_script(has_log: bool) -> f64 {
    let world = world(1, has_log);
    let step = |n| {
        format!(
            "CREATE TABLE made_{n} (id int); ALTER TABLE t1 ADD c{n} int; ALTER TABLE t1 DROP c{n};"
        )
    };
    let script: String = (0..300).map(step).collect();
    let began = Instant::now();
    world.db.run(&script);
    began.elapsed().as_secs_f64()
}

pub fn cost() {
    let (off, on) = (long_script(false), long_script(true));
    println!("900 commands in one string: {off:.2} s, and {on:.2} with the log");
    for partitions in [1, 500] {
        let (off, on) = (measure(partitions, false), measure(partitions, true));
        println!("12 tables, one of which has {partitions} partitions");
        for (index, (name, _)) in STATEMENTS.iter().enumerate() {
            println!("  {name:38}{:5.2} ms, and {:5.2} with the log", off[index], on[index]);
        }
    }
}
