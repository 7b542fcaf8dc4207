//! The DDL log, and all else that keeps ordinary migrations quiet.

mod application;
mod explained;
mod paging;
mod policies;
mod races;
mod setup;
mod tampering;

use std::cell::Cell;

use crate::prelude::*;
use crate::support::sql::Sql;

const LOGGED: Setup = Setup {
    schema: "CREATE ROLE migrator LOGIN PASSWORD 'migrator'; CREATE ROLE dev LOGIN PASSWORD 'dev' IN ROLE migrator;
             GRANT CREATE ON DATABASE shop TO migrator; ALTER SCHEMA public OWNER TO migrator;
             SET ROLE migrator;
             CREATE TYPE mood AS ENUM ('calm', 'cross');
             CREATE TABLE steady (id int PRIMARY KEY);
             CREATE TABLE orders (id int PRIMARY KEY, total int, note varchar(10), mood mood);
             CREATE TABLE events (id int PRIMARY KEY, size int) PARTITION BY RANGE (id);
             CREATE TABLE events_0 PARTITION OF events FOR VALUES FROM (0) TO (10);
             INSERT INTO orders VALUES (1, 5, 'a', 'calm'); INSERT INTO events VALUES (1, 1);
             RESET ROLE",
    config: CONFIG,
    settings: &["autovacuum=off"],
    ..SHOP
};

const CONFIG: &str = "writable_tables = ['steady', 'orders', 'events']
    [witness]
    watched_tables = ['steady', 'orders', 'events']
    look_interval = '50ms'
    ddl_log = true
    maintenance_roles = ['migrator']";

/// What a step should leave in the record. Each has a gap's code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Expected<'a> {
    /// One transaction wide, of severity `info`.
    Routine(&'a str),
    /// One transaction wide.
    Narrow(&'a str),
    Wide(&'a str),
}

/// A world in which each step is judged apart, between two innocent actions.
struct Migrating {
    host: Option<Running>,
    world: World,
    actions: Cell<u32>,
    last_n: Cell<u64>,
}

impl Migrating {
    fn new(version: u32, is_live: bool) -> Self {
        Self::of(World::new(Setup { version, ..LOGGED }), is_live)
    }

    fn of(world: World, is_live: bool) -> Self {
        let host = is_live.then(|| world.start_host());
        Self { world, host, actions: Cell::new(0), last_n: Cell::new(0) }
    }

    fn login(&self, role: &str) -> Sql {
        match role {
            "postgres" => self.world.session(),
            _ => Sql::connect(&self.world.dsn_of(role)).unwrap(),
        }
    }

    fn innocent(&self) {
        let id = self.actions.replace(self.actions.get() + 1);
        self.world.act(&format!("innocent-{id}"), &format!("INSERT INTO steady VALUES ({id})"));
    }

    /// The records since this was last asked, once the host has read and looked past everything.
    fn news(&self) -> Vec<Value> {
        match self.host {
            Some(_) => {
                self.world.settle();
                until("a checkpoint follows", || {
                    !each(&self.world.transactions(), "verdict").contains(&"pending")
                });
            }
            None => self.world.catch_up(),
        }
        let mut records = self.world.json("log");
        let before = self.last_n.replace(records.last().unwrap()["n"].as_u64().unwrap());
        records.retain(|record| record["n"].as_u64().unwrap() > before);
        records
    }

    /// Runs each of `transactions` as `role`, and returns the records that they bring.
    #[track_caller]
    fn step(&self, role: &str, transactions: &[&str], expected: &[Expected<'_>]) -> Vec<Value> {
        let session = self.login(role);
        let run = || transactions.iter().for_each(|sql| drop(session.run(sql)));
        self.judge(&transactions.join(" | "), run, expected)
    }

    #[track_caller]
    fn judge(&self, what: &str, act: impl FnOnce(), expected: &[Expected<'_>]) -> Vec<Value> {
        self.innocent();
        act();
        self.innocent();
        let news = self.news();
        let closed = news.iter().filter(|it| it["type"] == "gap" && it["to_lsn"].is_string());
        let mut found: Vec<_> = closed.clone().map(kind_of).collect();
        found.sort();
        found.dedup();
        assert_eq!(found, expected, "{what}: {:#?}", closed.collect::<Vec<_>>());
        assert_eq!(self.world.status()["open_gaps"], json!([]), "{what}");
        if !expected.iter().any(|it| matches!(it, Expected::Wide(_))) {
            let innocent = news
                .iter()
                .filter(|it| it["action"].is_object() && it["counts"]["public.steady"].is_object());
            assert_eq!(
                each(&innocent.cloned().collect::<Vec<_>>(), "verdict"),
                ["clean"; 2],
                "{what}"
            );
        }
        news
    }
}

fn kind_of(gap: &Value) -> Expected<'_> {
    let code = gap["code"].as_str().unwrap();
    match (lsn(&gap["to_lsn"]) - lsn(&gap["from_lsn"]), gap["severity"].as_str()) {
        (1, Some("info")) => Expected::Routine(code),
        (1, None) => Expected::Narrow(code),
        (_, None) => Expected::Wide(code),
        _ => panic!("only a gap of one transaction can be routine: {gap}"),
    }
}

fn with_code<'a>(records: &'a [Value], code: &str) -> Vec<&'a Value> {
    records.iter().filter(|record| record["code"] == code).collect()
}
