//! Fifty connectors on three hosts that share a Postgres store.

use std::time::{Duration, Instant};

use crate::backlog::{install_plugins, quiet_world_with};
use crate::shared_store::durable_store;
use crate::support::folder::Ran;
use crate::support::sql::Sql;
use crate::support::store_server::{SHARED, StoreServer};
use crate::support::{Running, Signal, World, until};

const CONNECTORS: usize = 50;
const PERIOD: Duration = Duration::from_secs(20);
/// Linux gives CPU time in these, whatever its own tick.
const TICKS_PER_SECOND: f64 = 100.0;

pub fn measure() {
    let mut world = quiet_world_with(&[
        "max_replication_slots=60",
        "max_wal_senders=60",
        "max_connections=300",
    ]);
    let store = durable_store(&mut world);
    let sessions = set_up(&mut world);
    let began = Instant::now();
    let mut hosts = Vec::from(["run"; 3].map(|it| world.spawn(it)));
    let await_spread = |hosts: usize| {
        let held = "SELECT count(*) FROM pgwitness_store.live_hosts h, pgwitness_store.stores
                    WHERE about -> 'leases' ? term::text GROUP BY h.id";
        until("they are spread, and streaming", || {
            let held = store.db.try_rows(held).unwrap_or_default();
            let held: Vec<usize> = held.iter().map(|row| row[0].parse().unwrap()).collect();
            let senders = "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'";
            held.iter().sum::<usize>() == CONNECTORS
                && held.iter().all(|it| *it <= CONNECTORS.div_ceil(hosts))
                && world.db.value(senders) == CONNECTORS.to_string()
        });
    };
    await_spread(3);
    println!("all streaming and spread after {:.1} s", began.elapsed().as_secs_f64());
    std::thread::sleep(Duration::from_secs(10));

    let mut written = 0;
    for each_second in [0, 1, 10] {
        let (before, began) = (Reading::of(&hosts, &store), Instant::now());
        let transactions = each_second * CONNECTORS * PERIOD.as_secs() as usize;
        for step in 0..transactions {
            let due = PERIOD.mul_f64(step as f64 / transactions as f64);
            std::thread::sleep(due.saturating_sub(began.elapsed()));
            sessions[step % CONNECTORS]
                .run("INSERT INTO orders (note) VALUES (md5(random()::text))");
        }
        std::thread::sleep(PERIOD.saturating_sub(began.elapsed()));
        written += transactions;
        println!("{each_second} transactions a second in each database:");
        Reading::of(&hosts, &store).print_since(&before, began.elapsed().as_secs_f64());
    }

    let began = Instant::now();
    hosts[0].signal(Signal::SIGKILL);
    std::thread::sleep(Duration::from_millis(500));
    await_spread(2);
    println!(
        "a killed host's connectors were all streaming after {:.1} s",
        began.elapsed().as_secs_f64()
    );
    hosts.drain(1..).for_each(|host| drop(host.stop()));
    let verified = |index| {
        world.json(&format!("verify --connector db{index}"))[0]["digests_recomputed"].as_u64()
    };
    assert_eq!((0..CONNECTORS).filter_map(verified).sum::<u64>(), written as u64);
    println!("verified: {written} transactions");
}

/// Returns a session in each database.
fn set_up(world: &mut World) -> Vec<Sql> {
    let config =
        format!("writable_tables = ['orders']\n[witness]\nwatched_tables = ['orders']\n{SHARED}");
    let table = "CREATE TABLE orders (id serial PRIMARY KEY, note text)";
    world.db.run(table);
    world.configure(&config);
    world.init();
    std::fs::remove_file(world.path("connectors/shop.toml")).unwrap();
    install_plugins(world, "orders", "id");
    let database = |index| {
        world.db.run(&format!("CREATE DATABASE db{index}"));
        let admin = format!("{} dbname=db{index}", world.admin_dsn());
        let session = Sql::connect(&admin).unwrap();
        session.run(table);
        let dsn = world.env["SHOP_WITNESS_DSN"].replace("/shop", &format!("/db{index}"));
        world.write(
            &format!("connectors/db{index}.toml"),
            format!("witness_dsn = '{dsn}'\n{config}"),
        );
        let mut init = world.command(&format!("init --apply --connector db{index}"));
        Ran::of(init.env("PGWITNESS_ADMIN_DSN", admin)).exits(0);
        session
    };
    (0..CONNECTORS).map(database).collect()
}

struct Reading {
    host_cpu: f64,
    host_megabytes: f64,
    host_threads: f64,
    store_cpu: f64,
    store_connections: f64,
    store_transactions: f64,
    store_wal_bytes: f64,
}

impl Reading {
    fn of(hosts: &[Running], store: &StoreServer) -> Self {
        let of_hosts = |field| hosts.iter().map(|host| stat(host.child.id(), field)).sum::<f64>();
        let number = |sql: &str| store.db.value(sql).parse::<f64>().unwrap();
        let pid_file =
            std::fs::read_to_string(store.server.dir().join("data/postmaster.pid")).unwrap();
        let postmaster = pid_file.lines().next().unwrap().parse().unwrap();
        let backends = store.db.run("SELECT pid FROM pg_stat_activity");
        let living = backends
            .iter()
            .map(|row| row[0].parse().unwrap())
            .map(|pid| stat(pid, 14) + stat(pid, 15));
        let ended = (14..=17).map(|field| stat(postmaster, field));
        Self {
            host_cpu: (of_hosts(14) + of_hosts(15)) / TICKS_PER_SECOND,
            host_megabytes: of_hosts(24) * 4096.0 / 1e6,
            host_threads: of_hosts(20),
            store_cpu: living.chain(ended).sum::<f64>() / TICKS_PER_SECOND,
            store_connections: number(
                "SELECT count(*) FROM pg_stat_activity WHERE usename = 'keeper'",
            ),
            store_transactions: number("SELECT pg_snapshot_xmax(pg_current_snapshot())"),
            store_wal_bytes: number("SELECT pg_current_wal_insert_lsn() - '0/0'"),
        }
    }

    fn print_since(&self, before: &Self, seconds: f64) {
        let rate = |part: fn(&Self) -> f64| (part(self) - part(before)) / seconds;
        println!(
            "  hosts together: {:.3} cores, {:.0} MB, {} threads",
            rate(|it| it.host_cpu),
            self.host_megabytes,
            self.host_threads
        );
        println!(
            "  store: {:.3} cores, {} connections, {:.0} writing transactions and {:.0} kB of WAL a second",
            rate(|it| it.store_cpu),
            self.store_connections,
            rate(|it| it.store_transactions),
            rate(|it| it.store_wal_bytes) / 1e3
        );
    }
}

/// A field of the process's `stat`, numbered as in proc(5). Zero if it has ended.
fn stat(pid: u32, field: usize) -> f64 {
    let text = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let after_name = text.rsplit(") ").next().unwrap_or_default();
    after_name.split(' ').nth(field - 3).and_then(|it| it.parse().ok()).unwrap_or(0.0)
}
