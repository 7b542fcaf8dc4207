//! What `keep_all_changes` and `mirrored_tables` cost.

use crate::backlog::{install_plugins, quiet_world};
use crate::measure::Usage;
use crate::support::folder::Ran;
use crate::support::{World, each, until};

const KEEPS_ALL: &str = "keep_all_changes = true";
const MIRRORS: &str = "mirrored_tables = ['pgbench_accounts']";
const LOOKUPS: u32 = 1_000_000;

fn configure(world: &World, key: &str) {
    let tables =
        "'pgbench_accounts', 'pgbench_branches', 'pgbench_tellers', 'pgbench_history', 'lines'";
    world.configure(&format!(
        "writable_tables = [{tables}]\n[witness]\nwatched_tables = [{tables}]\n{key}"
    ));
}

fn bank(scale: u32) -> World {
    let mut world = quiet_world();
    Ran::of(world.postgres_tool("pgbench").args(["-iq", "-s", &scale.to_string()])).exits(0);
    world.db.run("CREATE TABLE lines (id int PRIMARY KEY, entry int, amount numeric)");
    configure(&world, MIRRORS);
    world.init();
    world
}

fn megabytes(world: &World, file: &str) -> f64 {
    world.path(&format!(".pgwitness/{file}")).metadata().map_or(0.0, |it| it.len() as f64 / 1e6)
}

/// From a new store, so that the size is that of this backlog and of any snapshot.
fn read_backlog(world: &World, key: &str, write: impl Fn()) {
    until("the slot is free", || {
        world.db.value("SELECT count(*) FROM pg_replication_slots WHERE active") == "0"
    });
    world.db.run("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    let _ = std::fs::remove_file(world.path(".pgwitness/shop.db"));
    configure(world, key);
    world.catch_up();
    let before = megabytes(world, "shop.db");
    write();
    world.db.run("CHECKPOINT");
    let usage = Usage::of(&world.command("run --until-lsn now"));
    let name = key.split(' ').next().filter(|name| !name.is_empty()).unwrap_or("neither key");
    println!("  {name:18}{usage} {:7.1} MB stored", megabytes(world, "shop.db") - before);
}

pub fn cost() {
    let world = bank(10);
    install_plugins(&world, "pgbench_accounts", "aid");
    println!("100,000 pgbench transactions");
    for key in ["", KEEPS_ALL, MIRRORS] {
        read_backlog(&world, key, || {
            let mut pgbench = world.postgres_tool("pgbench");
            Ran::of(pgbench.env("PGOPTIONS", "-c synchronous_commit=off").args([
                "-nt",
                "50000",
                "-c2",
                "-Mprepared",
            ]))
            .exits(0);
        });
    }
    println!("one update of 1,000,000 rows");
    for key in ["", KEEPS_ALL, MIRRORS] {
        read_backlog(&world, key, || {
            drop(world.db.run("UPDATE pgbench_accounts SET abalance = abalance + 1"))
        });
    }
    println!("1,000,000 journal lines in 500,000 entries, checked by balanced");
    world.install(
        "balanced",
        "rules = [{ table = 'lines', amount = 'amount', group_by = ['entry'] }]",
    );
    read_backlog(&world, KEEPS_ALL, || {
        world.db.run("INSERT INTO lines SELECT n, n / 2, n / 2 * (1 - n % 2 * 2) FROM generate_series(2, 1000001) n");
    });
    assert_eq!(world.json("findings").len(), 0);
    assert_eq!(world.json("verify")[0]["digests_recomputed"], 1);
    println!("  {:18}{}", "verify", Usage::of(&world.command("verify")));
}

pub fn mirror() {
    let world = bank(100);
    let usage = Usage::of(&world.command("run --until-lsn now"));
    let [store, mirror] = ["shop.db", "shop.mirror"].map(|file| megabytes(&world, file));
    println!(
        "the snapshot      {usage}; the store has {store:.0} MB, and the mirror {mirror:.0} MB"
    );
    let mut random = fastrand::Rng::with_seed(1);
    let keys: Vec<_> = (0..1000).map(|_| [random.u32(1..=10_000_000).to_string()]).collect();
    let [_, without, with] = [0, 0, LOOKUPS].map(|repeat| {
        world.install("looker", &format!("table = 'pgbench_accounts'\nkeys = {keys:?}\nrepeat = {repeat}\n[limits]\ntimeout = '5m'\nfuel = 1000000000000"));
        world.db.run("UPDATE pgbench_tellers SET tbalance = 1 WHERE tid = 1");
        Usage::of(&world.command("run --until-lsn now"))
    });
    let findings = world.json("findings");
    assert_eq!(each(&findings, "code"), ["row"; 3000]);
    assert!(each(&findings, "message").iter().all(|message| message.contains("abalance")));
    let micros = (with.wall - without.wall) * 1e6 / f64::from(LOOKUPS);
    println!(
        "a warm lookup from a Rust plugin takes {micros:.1} µs, in a host of {:.0} MB",
        with.megabytes
    );
}
