//! Latency under load, time to start, and the cost of doing nothing.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::Options;
use crate::backlog::{Reader, VERSIONS};
use crate::measure::percentile;
use crate::support::{Running, Value, World, guests};
use crate::workloads::pgbench_world;

const TRANSACTIONS: usize = 20_000;
const IDLE: Duration = Duration::from_secs(20);

/// Returns once the host says that it is streaming.
fn start_host(world: &World, version: Reader) -> Child {
    let mut command = version.command(world, "run");
    let mut host = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(
        BufReader::new(host.stderr.as_mut().unwrap())
            .lines()
            .any(|line| line.unwrap().contains("streaming from"))
    );
    host
}

fn stop(mut host: Child) {
    kill(Pid::from_raw(host.id().cast_signed()), Signal::SIGTERM).unwrap();
    assert!(host.wait().unwrap().success());
}

/// Each figure is the median over the runs.
pub fn print_spread(what: &str, runs: &[Vec<f64>]) {
    let [median, p99] = [50, 99].map(|percent| {
        percentile(runs.iter().map(|run| percentile(run.clone(), percent)).collect(), 50)
    });
    println!("{what}: median {median:.2} ms, p99 {p99:.2} ms");
}

/// From the commit's timestamp to the alert's arrival, which follows the finding's commit.
fn delays(world: &World, version: Reader) -> Vec<f64> {
    let _ = std::fs::remove_dir_all(world.path(version.data_dir()));
    world.db.run("SELECT pg_drop_replication_slot('pgwitness_shop')");
    world.db.run("CHECKPOINT");
    let mut host = start_host(world, version);
    let load = Running::spawn(world.postgres_tool("pgbench").args([
        "-n",
        "-Mprepared",
        "-c8",
        "--rate=1000",
        &format!("-t{}", TRANSACTIONS / 8),
    ]));
    let delay = |line: std::io::Result<String>| {
        let (now, alert) =
            (jiff::Timestamp::now(), serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        assert_eq!(alert["code"], "unattributed_write");
        now.duration_since(alert["timestamp"].as_str().unwrap().parse().unwrap()).as_secs_f64()
            * 1e3
    };
    let delays: Vec<_> = BufReader::new(host.stdout.as_mut().unwrap())
        .lines()
        .take(TRANSACTIONS)
        .map(delay)
        .collect();
    assert_eq!(delays.len(), TRANSACTIONS);
    stop(host);
    load.exits(0);
    delays
}

pub fn latency(options: &Options) {
    let world = pgbench_world(1_000_000);
    world.install("attribution", "tables = ['pgbench_history']");
    world.write(
        "connectors/shop.toml",
        world.read("connectors/shop.toml") + "[[sinks]]\nkind = 'stdout'",
    );
    let rounds: Vec<_> =
        (0..options.runs).map(|_| VERSIONS.map(|version| delays(&world, version))).collect();
    for (index, version) in VERSIONS.into_iter().enumerate() {
        let runs: Vec<_> = rounds.iter().map(|round| round[index].clone()).collect();
        print_spread(version.name(), &runs);
    }

    let mut file = std::fs::File::create(world.path("fsync")).unwrap();
    let sync = |_| {
        let started = Instant::now();
        file.write_all(&[1; 4096]).and_then(|()| file.sync_data()).unwrap();
        started.elapsed().as_secs_f64() * 1e3
    };
    print_spread("the disk's own append and fsync", &[(0..2000).map(sync).collect()]);
}

pub fn start_and_idle() {
    let world = pgbench_world(100_000);
    for plugin in guests::BUNDLED.into_iter().chain(["reader", "unruly"]) {
        if !world.path(&format!("plugins/{plugin}.wasm")).exists() {
            world.install(plugin, "");
        }
    }
    world.catch_up();
    assert_eq!(world.status()["plugins"].as_array().unwrap().len(), 10);
    let start = |_| {
        let started = Instant::now();
        let host = start_host(&world, Reader::Witness);
        let elapsed = started.elapsed();
        stop(host);
        elapsed.as_secs_f64() * 1e3
    };
    println!("start to streaming: median {:.0} ms", percentile((0..11).map(start).collect(), 50));

    let host = start_host(&world, Reader::Witness);
    let nanoseconds_on_cpu = || -> f64 {
        let threads = std::fs::read_dir(format!("/proc/{}/task", host.id())).unwrap().flatten();
        let spent = |thread: std::fs::DirEntry| {
            std::fs::read_to_string(thread.path().join("schedstat"))
                .ok()?
                .split(' ')
                .next()?
                .parse::<f64>()
                .ok()
        };
        threads.filter_map(spent).sum()
    };
    // Past the point where the threads that only started it have ended.
    std::thread::sleep(Duration::from_secs(12));
    let before = nanoseconds_on_cpu();
    std::thread::sleep(IDLE);
    println!(
        "idle: {:.2}% of a core",
        (nanoseconds_on_cpu() - before) / IDLE.as_nanos() as f64 * 100.0
    );
    stop(host);
}
