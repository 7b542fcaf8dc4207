//! A second Postgres server, for stores, and hosts that reach their servers through relays.

use super::cluster::{self, PASSWORD};
use super::proxy::Proxy;
use super::sql::Sql;
use super::throwaway::Throwaway;
use super::world::NEWEST;
use super::{Running, Signal, World, eventually};

/// For a config, after its `[witness]` keys.
pub const SHARED: &str = "[store]\nurl = '${STORE_DSN}'";

pub struct StoreServer {
    pub server: Throwaway,
    /// The superuser, in the database `evidence`.
    pub db: Sql,
    settings: &'static [&'static str],
}

impl StoreServer {
    /// Sets `STORE_DSN`, to a login that owns its database and has no other power.
    pub fn beside(world: &mut World) -> Self {
        Self::of_version(world, NEWEST, &[])
    }

    pub fn of_version(world: &mut World, version: u32, settings: &'static [&'static str]) -> Self {
        let mut server = cluster::initialised(version);
        server.start(settings).unwrap();
        let db = admin(server.port, "postgres");
        db.run("CREATE ROLE keeper LOGIN PASSWORD 'the-keepers-password'");
        db.run("CREATE DATABASE evidence OWNER keeper");
        world.set_env("STORE_DSN", dsn(server.port, "evidence"));
        Self { db: admin(server.port, "evidence"), server, settings }
    }

    pub fn restart(&mut self, signal: Signal) {
        self.server.stop(signal);
        self.start();
    }

    pub fn start(&mut self) {
        self.server.start(self.settings).unwrap();
        self.db = admin(self.server.port, "evidence");
    }

    /// Of its tables, with their indexes.
    pub fn bytes(&self) -> u64 {
        let sql = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class
                   WHERE relkind = 'r' AND relnamespace = 'pgwitness_store'::regnamespace";
        self.db.value(sql).parse().unwrap()
    }
}

pub fn dsn(port: u16, database: &str) -> String {
    format!("postgresql://keeper:the-keepers-password@127.0.0.1:{port}/{database}")
}

fn admin(port: u16, database: &str) -> Sql {
    let dsn =
        format!("host=127.0.0.1 port={port} dbname={database} user=postgres password={PASSWORD}");
    Sql::connect(&dsn).unwrap()
}

/// A host with a network of its own, in the world's folder.
pub struct Machine {
    pub host: Running,
    pub to_store: Proxy,
    pub to_databases: Vec<Proxy>,
    env: Vec<(&'static str, String)>,
}

impl Machine {
    /// `ports` are those in `SHOP_WITNESS_DSN`.
    pub fn start(world: &World, store: &StoreServer, ports: &[u16]) -> Self {
        let to_store = Proxy::to(store.server.port);
        let to_databases: Vec<_> = ports.iter().copied().map(Proxy::to).collect();
        let mut witness = world.env["SHOP_WITNESS_DSN"].clone();
        for (port, proxy) in ports.iter().zip(&to_databases) {
            witness =
                witness.replace(&format!("127.0.0.1:{port}"), &format!("127.0.0.1:{}", proxy.port));
        }
        let env =
            vec![("STORE_DSN", dsn(to_store.port, "evidence")), ("SHOP_WITNESS_DSN", witness)];
        Self {
            host: Running::spawn(world.command("run").envs(env.clone())),
            to_store,
            to_databases,
            env,
        }
    }

    /// Kills its host, and starts another.
    pub fn reboot(&mut self, world: &World) {
        self.host.signal(Signal::SIGKILL);
        self.host = Running::spawn(world.command("run").envs(self.env.clone()));
    }

    pub fn relays(&self) -> impl Iterator<Item = &Proxy> {
        self.to_databases.iter().chain([&self.to_store])
    }
}

/// The process id of the host that holds the connector, if it is streaming.
pub fn streaming_holder(world: &World, connector: &str) -> Option<u32> {
    let ran = world.run(&format!("status --json --connector {connector}"));
    let status = super::json_lines(&ran.stdout).pop().filter(|it| it["state"] == "streaming")?;
    let holder = status["hosts"].as_array()?.iter().find(|host| host["is_holder"] == true)?;
    holder["name"].as_str()?.rsplit(':').next()?.parse().ok()
}

/// Waits until one of them streams the shop.
pub fn holder_among(world: &World, machines: &[Machine]) -> usize {
    eventually("a host streams", || {
        let pid = streaming_holder(world, "shop")?;
        machines
            .iter()
            .position(|it| it.host.child.id() == pid && it.host.output().contains("streaming from"))
    })
}
