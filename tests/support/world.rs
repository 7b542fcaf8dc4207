//! A Postgres server of a test's own, and a folder set up to witness it.

use std::ops::{Deref, DerefMut};

use nix::sys::signal::Signal;
use serde_json::Value;

use super::cluster::{self, PASSWORD};
use super::proxy::Proxy;
use super::sql::Sql;
use super::throwaway::Throwaway;
use super::{Folder, Running, eventually, lsn};

pub const NEWEST: u32 = 18;

pub struct Setup {
    pub version: u32,
    /// It needs a system identifier that no other test's server has.
    pub is_own_cluster: bool,
    pub settings: &'static [&'static str],
    /// Options of `CREATE DATABASE`.
    pub database: &'static str,
    pub schema: &'static str,
    /// The config, after its DSN.
    pub config: &'static str,
}

pub const SHOP: Setup = Setup {
    version: NEWEST,
    is_own_cluster: false,
    settings: &[],
    database: "",
    schema: "CREATE TABLE orders (id int PRIMARY KEY, status text, note text);
             CREATE TABLE refunds (id serial PRIMARY KEY, memo text, iban text);
             CREATE TABLE elsewhere (id int PRIMARY KEY, note text)",
    config: r#"writable_tables = ["orders"]
               [witness]
               watched_tables = ["orders", "refunds"]
               sensitive_columns = ["refunds.iban"]
               look_interval = "100ms""#,
};

/// Derefs to its folder.
pub struct World {
    folder: Folder,
    /// The superuser, in the database `shop`.
    pub db: Sql,
    pub server: Throwaway,
    settings: &'static [&'static str],
}

fn dsn(port: u16, database: &str) -> String {
    format!("host=127.0.0.1 port={port} dbname={database} user=postgres password={PASSWORD}")
}

impl World {
    /// The schema and the config, before `init`.
    pub fn bare(setup: Setup) -> Self {
        let mut server = if setup.is_own_cluster {
            cluster::initialised(setup.version)
        } else {
            cluster::copied(setup.version)
        };
        server.start(setup.settings).unwrap();
        Sql::connect(&dsn(server.port, "postgres"))
            .unwrap()
            .run(&format!("CREATE DATABASE shop {}", setup.database));
        let db = Sql::connect(&dsn(server.port, "shop")).unwrap();
        db.run(setup.schema);
        let mut world = Self { folder: Folder::new(), db, server, settings: setup.settings };
        let admin = world.admin_dsn();
        world.set_env("PGWITNESS_ADMIN_DSN", admin);
        world.configure(setup.config);
        world
    }

    /// Set up, with its baseline taken.
    pub fn new(setup: Setup) -> Self {
        let mut world = Self::bare(setup);
        world.init();
        world.catch_up();
        world
    }

    pub fn shop(version: u32) -> Self {
        Self::new(Setup { version, ..SHOP })
    }

    pub fn admin_dsn(&self) -> String {
        dsn(self.server.port, "shop")
    }

    pub fn configure(&self, config: &str) {
        self.write(
            "connectors/shop.toml",
            format!("witness_dsn = \"${{SHOP_WITNESS_DSN}}\"\n{config}\n"),
        );
    }

    /// Applies the plan, and loads the logins that it made.
    pub fn init(&mut self) -> String {
        let printed = self.ok("init --connector shop --apply");
        for (name, value) in
            self.read(".pgwitness/shop.env").lines().filter_map(|line| line.split_once("='"))
        {
            self.set_env(name, value.trim_end_matches('\''));
        }
        printed
    }

    /// Sends the host's connections through a relay.
    pub fn proxied(&mut self) -> Proxy {
        let proxy = Proxy::to(self.server.port);
        let dsn = format!("{}?port={}", self.env["SHOP_WITNESS_DSN"], proxy.port);
        self.set_env("SHOP_WITNESS_DSN", dsn);
        proxy
    }

    /// Gives the database and its tables to a new login `app`, which becomes the admin.
    pub fn hand_to_app(&mut self, attributes: &str) {
        self.db.run(&format!(
            "CREATE ROLE app LOGIN PASSWORD 'app' {attributes}; ALTER DATABASE shop OWNER TO app"
        ));
        for table in self.db.run("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") {
            self.db.run(&format!("ALTER TABLE {} OWNER TO app", table[0]));
        }
        let dsn = self.dsn_of("app");
        self.set_env("PGWITNESS_ADMIN_DSN", dsn);
    }

    /// For a login whose password is its name.
    pub fn dsn_of(&self, role: &str) -> String {
        format!("{} user={role} password={role}", self.admin_dsn())
    }

    /// One line of `check`, whose exit status must agree with its lines.
    #[track_caller]
    pub fn check_line(&self, id: &str) -> Value {
        let ran = self.run("check --json");
        let lines = super::json_lines(&ran.stdout);
        assert_eq!(
            ran.code,
            Some(lines.iter().any(|line| line["status"] == "fail").into()),
            "{}",
            ran.stderr
        );
        lines
            .into_iter()
            .find(|line| line["id"] == id)
            .unwrap_or_else(|| panic!("no {id} in {}", ran.stdout))
    }

    pub fn session(&self) -> Sql {
        Sql::connect(&self.admin_dsn()).unwrap()
    }

    pub fn agent(&self) -> Sql {
        Sql::connect(&self.env["SHOP_AGENT_DSN"]).unwrap()
    }

    /// Runs `sql` as the agent, in a transaction that begins the action `id`.
    #[track_caller]
    pub fn act(&self, id: &str, sql: &str) {
        self.agent().run(&format!("{}; {sql}", begin_action(id)));
    }

    pub fn restart_server(&mut self, signal: Signal) {
        self.server.stop(signal);
        self.start_server();
    }

    pub fn start_server(&mut self) {
        self.server.start(self.settings).unwrap();
        self.db = self.session();
    }

    /// One of the server's own programs, pointed at the database.
    pub fn postgres_tool(&self, name: &str) -> std::process::Command {
        let mut command = self.program(self.server.bin.join(name));
        command.env("PGHOST", "127.0.0.1").env("PGPORT", self.server.port.to_string());
        command.env("PGUSER", "postgres").env("PGPASSWORD", PASSWORD).env("PGDATABASE", "shop");
        command
    }

    #[track_caller]
    pub fn catch_up(&self) {
        self.ok("run --connector shop --until-lsn now");
    }

    /// Returns the message of the halt that a run ends with.
    #[track_caller]
    pub fn halts(&self, code: &str) -> String {
        let printed = self.fails(3, "run --connector shop --until-lsn now");
        assert!(printed.contains(&format!("halted ({code})")), "{printed}");
        assert_eq!(self.records("halt").last().unwrap()["code"], code);
        printed
    }

    #[track_caller]
    pub fn start_host(&self) -> Running {
        let mut host = self.spawn("run --connector shop");
        host.wait_for("streaming from");
        host
    }

    pub fn status(&self) -> Value {
        self.json("status --connector shop").remove(0)
    }

    /// Waits until a running host has taken a whole look, whatever it found and wherever its stream is.
    pub fn await_look(&self) {
        self.await_look_at(&self.db);
    }

    pub fn await_look_at(&self, server: &Sql) {
        let mut starts = std::collections::HashSet::new();
        eventually("the host has run the queries of several looks", || {
            starts.insert(server.value(
                "SELECT max(query_start) FROM pg_stat_activity
                 WHERE usename = 'deedglass_witness' AND backend_type = 'client backend'",
            ));
            (starts.len() > 10).then_some(())
        });
    }

    /// Waits until a running host has stored, and looked past, all that has committed.
    pub fn settle(&self) {
        let end = lsn(&self.db.value("SELECT pg_current_wal_flush_lsn()").into());
        eventually("the evidence is complete", || {
            Some(self.status()["complete_through"].clone())
                .filter(|through| through.is_string() && lsn(through) >= end)
        });
    }

    pub fn records(&self, kind: &str) -> Vec<Value> {
        self.json("log --connector shop")
            .into_iter()
            .filter(|record| record["type"] == kind)
            .collect()
    }

    pub fn transactions(&self) -> Vec<Value> {
        self.records("transaction")
    }

    #[track_caller]
    pub fn last_transaction(&self) -> Value {
        self.transactions().pop().expect("a transaction")
    }

    /// Each gap in its latest form, oldest first.
    pub fn gaps(&self) -> Vec<Value> {
        let by_id: std::collections::BTreeMap<_, _> =
            self.records("gap").into_iter().map(|gap| (gap["id"].as_u64(), gap)).collect();
        by_id.into_values().collect()
    }

    /// Asserts that the gaps have closed, and have these codes and tables.
    #[track_caller]
    pub fn assert_gaps(&self, expected: &[(&str, &[&str])]) {
        let gaps = self.gaps();
        let found: Vec<_> =
            gaps.iter().map(|gap| serde_json::json!([gap["code"], gap["tables"]])).collect();
        assert_eq!(serde_json::json!(found), serde_json::json!(expected), "{gaps:#?}");
        assert!(gaps.iter().all(|gap| gap["to_lsn"].is_string()), "a gap is still open: {gaps:#?}");
    }

    pub fn slot(&self, column: &str) -> String {
        self.db.value(&format!(
            "SELECT {column} FROM pg_replication_slots WHERE slot_name = 'pgwitness_shop'"
        ))
    }
}

pub fn begin_action(id: &str) -> String {
    format!("SELECT deedglass.begin_action('{id}', 'org', 'bot', NULL, NULL)")
}

impl Deref for World {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

impl DerefMut for World {
    fn deref_mut(&mut self) -> &mut Folder {
        &mut self.folder
    }
}
