//! A store in Postgres: what it adds to a backlog, how it grows, and how long a takeover takes.

use std::time::{Duration, Instant};

use crate::Options;
use crate::backlog::copy_slot;
use crate::measure::{Usage, percentile};
use crate::support::folder::Ran;
use crate::support::store_server::{Machine, SHARED, StoreServer, holder_among};
use crate::support::world::NEWEST;
use crate::support::{Signal, World, until};
use crate::workloads::{pgbench_world, run_pgbench};

pub fn durable_store(world: &mut World) -> StoreServer {
    StoreServer::of_version(world, NEWEST, &["fsync=on"])
}

pub fn cost(options: &Options) {
    let mut world = pgbench_world(1_000_000);
    let server = durable_store(&mut world);
    let (file, config) = (world.path(".pgwitness/shop.db"), world.read("connectors/shop.toml"));
    std::fs::copy(&file, world.path("baseline.db")).unwrap();
    copy_slot(&world, "pgwitness_shop", "baseline");
    run_pgbench(&world, 100_000);
    world.db.run("CHECKPOINT");

    let mut usages = [Vec::new(), Vec::new()];
    for run in 0..options.runs as usize {
        // Each goes first in turn, and Postgres goes last of all.
        let first = (options.runs as usize - 1 - run) % 2;
        for is_shared in [first, 1 - first] {
            copy_slot(&world, "baseline", "pgwitness_shop");
            std::fs::copy(world.path("baseline.db"), &file).unwrap();
            world.write("connectors/shop.toml", format!("{config}{}", ["", SHARED][is_shared]));
            if is_shared == 1 {
                server.db.run("DROP SCHEMA IF EXISTS pgwitness_store CASCADE");
                world.ok("store copy --to postgres");
            }
            usages[is_shared].push(Usage::of(&world.command("run --until-lsn now")));
            assert_eq!(world.json("verify")[0]["digests_recomputed"], 100_000);
        }
    }
    let ratios = usages[0].iter().zip(&usages[1]).map(|(file, shared)| shared.wall / file.wall);
    println!("SQLite    {}\nPostgres  {}", Usage::median(&usages[0]), Usage::median(&usages[1]));
    println!("Postgres over SQLite, pair by pair: {:.2}", percentile(ratios.collect(), 50));
    let verifying = Usage::of(&world.command("verify"));
    println!("its tables: {:.1} MB; verify: {verifying}", server.bytes() as f64 / 1e6);
    small_commits(&world, &server);
}

fn small_commits(world: &World, server: &StoreServer) {
    let _host = world.start_host();
    let stored = || world.status()["store_bytes"].as_f64().unwrap();
    for _ in 0..3 {
        let before = (server.bytes() as f64, stored());
        Ran::of(world.postgres_tool("pgbench").args(["-n", "--rate=300", "--time=30"])).exits(0);
        let [tables, held] =
            [server.bytes() as f64 - before.0, stored() - before.1].map(|it| it / 1e6);
        println!(
            "30 s at 300 transactions a second: the tables grew {tables:.2} MB, for {held:.2} MB held"
        );
    }
}

pub fn takeover(options: &Options) {
    let mut world = pgbench_world(100_000);
    let server = durable_store(&mut world);
    world.write("connectors/shop.toml", world.read("connectors/shop.toml") + SHARED);
    world.ok("store copy --to postgres");
    let mut load = world.postgres_tool("pgbench");
    let _load = crate::support::Running::spawn(load.args(["-n", "--rate=500", "--time=3600"]));
    type Fault = fn(&Machine);
    let faults: [(&str, Fault); 6] = [
        ("stopped", |it| it.host.signal(Signal::SIGTERM)),
        ("killed", |it| it.host.signal(Signal::SIGKILL)),
        ("frozen", |it| it.host.signal(Signal::SIGSTOP)),
        ("cut off from the store", |it| it.to_store.swallow()),
        ("cut off from the database", |it| it.to_databases[0].swallow()),
        ("cut off from both", |it| it.relays().for_each(|relay| relay.swallow())),
    ];
    for (name, fault) in faults {
        let time = |_| {
            let machines = [(); 2].map(|()| Machine::start(&world, &server, &[world.server.port]));
            holder_among(&world, &machines);
            std::thread::sleep(Duration::from_millis(fastrand::u64(2000..3000)));
            let holder = holder_among(&world, &machines);
            let starts = || machines[1 - holder].host.output().matches("streaming from").count();
            let (before, began) = (starts(), Instant::now());
            fault(&machines[holder]);
            until("the other streams", || starts() > before);
            began.elapsed().as_secs_f64()
        };
        let seconds: Vec<_> = (0..options.runs).map(time).collect();
        let [median, most] = [50, 100].map(|percent| percentile(seconds.clone(), percent));
        println!("{name:28} median {median:.1} s, at most {most:.1} s");
    }
    world.assert_gaps(&[]);
}
