//! The backlogs, and what is measured on each besides reading it.

use std::fs::File;

use crate::Options;
use crate::backlog::{Backlog, Reader, VERSIONS, WITH_PEERS, in_turns, quiet_world, watch};
use crate::measure::{Usage, percentile};
use crate::support::folder::Ran;
use crate::support::{World, assert_says, guests};

const ROWS_PER_SCALE: u32 = 100_000;
pub const PGBENCH_TABLES: [&str; 4] =
    ["pgbench_accounts", "pgbench_branches", "pgbench_tellers", "pgbench_history"];

pub fn fill_pgbench(world: &World, accounts: u32) {
    let scale = format!("--scale={}", accounts / ROWS_PER_SCALE);
    Ran::of(world.postgres_tool("pgbench").args(["--initialize", "--quiet", &scale])).exits(0);
}

pub fn pgbench_world(accounts: u32) -> World {
    let mut world = quiet_world();
    fill_pgbench(&world, accounts);
    watch(&mut world, &PGBENCH_TABLES.map(String::from), "aid");
    world
}

pub fn run_pgbench(world: &World, transactions: u32) {
    let mut pgbench = world.postgres_tool("pgbench");
    pgbench.env("PGOPTIONS", "-c synchronous_commit=off");
    pgbench.args(["-n", "-Mprepared", "-c4", "-j2", "--random-seed=1"]);
    Ran::of(pgbench.arg(format!("-t{}", transactions / 4))).exits(0);
}

fn pgbench_backlog(transactions: u32) -> Backlog {
    Backlog::fill(pgbench_world(1_000_000), |world| run_pgbench(world, transactions))
}

fn update_backlog(rows: u32) -> Backlog {
    Backlog::fill(pgbench_world(rows), |world| {
        drop(world.db.run("UPDATE pgbench_accounts SET abalance = abalance + 1"))
    })
}

/// Runs `statement` in a transaction of its own for each `i` below `count`.
fn repeat(world: &World, count: u32, statement: &str) {
    world.db.run("SET synchronous_commit = off");
    world.db.run(&format!(
        "DO $$ BEGIN FOR i IN 0..{count} - 1 LOOP {statement}; COMMIT; END LOOP; END $$"
    ));
    world.db.run("RESET synchronous_commit");
}

fn median_usage(world: &World, arguments: &str, runs: u32) -> Usage {
    Usage::median(&(0..runs).map(|_| Usage::of(&world.command(arguments))).collect::<Vec<_>>())
}

fn export(world: &World, filter: &str) {
    let file = File::create(world.path("export.jsonl")).unwrap();
    assert!(
        world.command(&format!("log --json {filter}")).stdout(file).status().unwrap().success()
    );
}

/// The median, over the runs, of the mean nanoseconds for a transaction of the export.
fn reader_plugin_nanos(world: &World, runs: u32) -> f64 {
    let bench = |_| {
        let ran = Ran::of(
            world
                .command("plugin bench --json")
                .arg(guests::component("reader"))
                .arg("export.jsonl"),
        )
        .exits(0);
        let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
        assert_eq!(report["findings"], 0);
        report["nanoseconds"]["mean"].as_f64().unwrap()
    };
    percentile((0..runs).map(bench).collect(), 50)
}

/// Reading the backlog, and then verifying and replaying it, each beside the release.
fn compare_in_full(backlog: &Backlog, name: &str, readers: &[Reader], options: &Options) {
    if options.capture {
        backlog.capture(&crate::stages::capture_path(name));
    }
    let world = &backlog.world;
    backlog.compare(readers, options.runs);
    export(world, "");
    for command in ["verify", "verify export.jsonl", "replay export.jsonl --fail-on gap"] {
        println!("{command}");
        in_turns(&VERSIONS, options.runs, |version| Usage::of(&version.command(world, command)));
    }
}

pub fn pgbench(options: &Options) {
    let backlog = pgbench_backlog(100_000);
    let readers: Vec<_> =
        WITH_PEERS.iter().copied().chain(options.debezium.then_some(Reader::Debezium)).collect();
    compare_in_full(&backlog, "pgbench", &readers, options);
    let world = &backlog.world;
    assert!(world.ok("replay export.jsonl").contains("100000 transactions: 100000 clean"));
    println!(
        "one more plugin: {:.2} µs for a pgbench transaction",
        reader_plugin_nanos(world, options.runs) / 1000.0
    );

    world.db.run("SELECT pg_replication_slot_advance('pgwitness_shop', pg_current_wal_lsn())");
    world.catch_up();
    let since = world.db.value("SELECT to_json(clock_timestamp()) #>> '{}'");
    repeat(
        world,
        200,
        "UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid BETWEEN i * 1000 + 1 AND i * 1000 + 1000",
    );
    world.catch_up();
    export(world, &format!("--since {since}"));
    println!(
        "one more plugin: {:.3} µs a change, in transactions of 1,000",
        reader_plugin_nanos(world, options.runs) / 1e6
    );
}

pub fn pgbench_tenfold(options: &Options) {
    pgbench_backlog(1_000_000).compare(&[Reader::Witness], options.runs);
}

pub fn update(options: &Options) {
    update_backlog(1_000_000).compare(WITH_PEERS, options.runs);
}

pub fn update_tenfold(options: &Options) {
    update_backlog(10_000_000).compare(&[Reader::Witness], options.runs);
}

/// A backlog of `count` transactions over tables that all have the key `id`.
fn custom(schema: &str, tables: &[String], count: u32, statement: &str) -> Backlog {
    let mut world = quiet_world();
    world.db.run(schema);
    watch(&mut world, tables, "id");
    Backlog::fill(world, |world| repeat(world, count, statement))
}

/// 30,000 rows of 100 columns, each of 32 hex digits.
pub fn wide_schema() -> String {
    let columns: String =
        (1..=100).map(|n| format!(", c{n} text DEFAULT md5(random()::text)")).collect();
    format!(
        "CREATE TABLE wide (id int PRIMARY KEY{columns}); INSERT INTO wide SELECT generate_series(0, 29999)"
    )
}

pub fn wide_rows(options: &Options) {
    let update = "UPDATE wide SET c1 = md5(i::text) WHERE id = i";
    let backlog = custom(&wide_schema(), &["wide".into()], 30_000, update);
    compare_in_full(&backlog, "wide", WITH_PEERS, options);
}

pub fn jsonb(options: &Options) {
    let schema = "CREATE TABLE documents (id int PRIMARY KEY, body jsonb)";
    let insert = "INSERT INTO documents SELECT i, jsonb_object_agg('key' || g, md5(random()::text))
                  FROM generate_series(1, 460) g";
    let backlog = custom(schema, &["documents".into()], 8000, insert);
    compare_in_full(&backlog, "jsonb", WITH_PEERS, options);
}

/// The server describes the table again in mid-transaction, which should cost nothing.
pub fn analyze(options: &Options) {
    let insert = |from| format!("INSERT INTO wide SELECT generate_series({from}, {from} + 9999)");
    for (name, between) in [("without", "NULL"), ("with", "ANALYZE wide")] {
        println!("{name} ANALYZE");
        let statements = format!("{}; {between}; {}", insert(30_000), insert(40_000));
        custom(&wide_schema(), &["wide".into()], 1, &statements).compare(&VERSIONS, options.runs);
    }
}

pub fn large_values(options: &Options) {
    let schema = "CREATE TABLE documents (id int PRIMARY KEY, body text STORAGE EXTERNAL);
                  CREATE TABLE noise AS SELECT string_agg(md5(g::text), '') AS body FROM generate_series(1, 262144) g;
                  CREATE TABLE bodies AS SELECT g AS id, substr(body, g * 262144 + 1, 262144) AS body FROM noise, generate_series(0, 31) g";
    let insert = "INSERT INTO documents SELECT i, body FROM bodies WHERE id = i % 32";
    custom(schema, &["documents".into()], 2000, insert).compare(WITH_PEERS, options.runs);
}

pub fn many_tables(options: &Options) {
    let tables: Vec<_> = (0..500).map(|n| format!("t{n}")).collect();
    let schema: String = tables
        .iter()
        .map(|name| format!("CREATE TABLE {name} (id int PRIMARY KEY, status text, note text);"))
        .collect();
    let insert = "EXECUTE format('INSERT INTO t%s VALUES (%s, ''new'', NULL)', i % 500, i)";
    custom(&schema, &tables, 100_000, insert).compare(WITH_PEERS, options.runs);
}

pub fn search(options: &Options) {
    let mut world = quiet_world();
    world.db.run("CREATE TABLE orders (id int PRIMARY KEY, status text)");
    watch(&mut world, &["orders".into()], "id");
    repeat(
        &world,
        10_000,
        "INSERT INTO orders SELECT g, 'new' FROM generate_series(i * 1000, i * 1000 + 999) g",
    );
    world.db.run("UPDATE orders SET status = 'paid' WHERE id = 42");
    world.catch_up();
    let question = "log --table orders --key 42";
    assert_eq!(world.json(question).len(), 2);
    assert_eq!(world.json("history orders 42").len(), 2);
    let newest = "log --newest-first --short --limit 100";
    for question in [question, "history orders 42", newest, "findings --open", "summary"] {
        println!("{question}: {}", median_usage(&world, question, options.runs));
    }
    let host = world.start_host();
    let began = std::time::Instant::now();
    assert_says(&world.fails(1, "wait unknown"), &["absent"]);
    println!("wait, for an action that is absent: {:.2?}", began.elapsed());
    host.stop();
}
