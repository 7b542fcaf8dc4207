//! Runs steps against a real server and host, and keeps a diary of what really happened.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use super::grammar::{Lists, WATCHABLE};
use super::script::{Policies, Step};
use super::snapshot::Snapshot;
use crate::prelude::*;
use crate::support::folder::BINARY;
use crate::support::proxy::Proxy;
use crate::support::sql::Sql;

/// Marks, in the evidence, where each write's changes start.
pub const MESSAGE_PREFIX: &str = "model";

pub struct Statement {
    pub sql: String,
    pub is_write: bool,
    pub before: Rc<Snapshot>,
    pub after: Rc<Snapshot>,
}

pub struct Committed {
    pub xid: u64,
    /// Its commit record lies within this stretch of the WAL.
    pub wal: (u64, u64),
    pub statements: Vec<Statement>,
}

pub enum Entry {
    Committed(Committed),
    /// The host has certainly looked at this state, and read all before it.
    Looked {
        state: Rc<Snapshot>,
        wal: u64,
    },
    Watched(Vec<String>),
    Concealed(Vec<String>, Rc<Snapshot>),
    Loaded(Policies),
    /// The plugin refused the boundary, and was taken out.
    Unloaded(&'static str),
}

/// Whether `witness.ddl_log` is on.
#[derive(Clone, Copy, PartialEq)]
pub enum Log {
    On,
    Off,
}

/// One server, with a database that is set up for each scenario to copy.
pub struct Theatre {
    world: World,
    proxy: Proxy,
    binary: PathBuf,
    log: Log,
    /// Of the scenario in hand.
    pub seed: u64,
}

impl Log {
    fn setting(self) -> &'static str {
        if self == Self::On { "ddl_log = true" } else { "" }
    }
}

impl Theatre {
    pub fn new(version: u32, log: Log) -> Self {
        let schema = include_str!("schema.sql");
        let mut world =
            World::bare(Setup { version, schema, settings: &["autovacuum=off"], ..SHOP });
        world.configure(&format!(
            "[witness]\nwatched_tables = {:?}\n{}",
            &WATCHABLE[..6],
            log.setting()
        ));
        world.init();
        world.db = Sql::connect(&format!("{} dbname=postgres", world.admin_dsn())).unwrap();
        world.db.run("ALTER DATABASE shop RENAME TO start");
        let binary = std::env::var_os("PGWITNESS_MODEL_BINARY").unwrap_or(BINARY.into()).into();
        Self { proxy: world.proxied(), world, binary, log, seed: 0 }
    }
}

struct Session {
    sql: Sql,
    /// Of the open transaction.
    statements: Vec<Statement>,
}

pub struct Stage<'a> {
    theatre: &'a mut Theatre,
    pub folder: Folder,
    main: Session,
    held: Session,
    /// As the main session sees it. `None` once something else may have changed it.
    state: Option<Rc<Snapshot>>,
    host: Option<Running>,
    /// Prompts looks, and the early checkpoints that come with them.
    waiter: Option<Running>,
    is_lagging: bool,
    watched: Vec<String>,
    sensitive: Vec<String>,
    is_mistyped: bool,
    pub diary: Vec<Entry>,
    /// All that any pgwitness process printed.
    pub logs: String,
}

impl Session {
    fn open(world: &World) -> Self {
        let sql = world.session();
        sql.run("SET lock_timeout = '20ms'");
        Self { sql, statements: Vec::new() }
    }

    /// Returns the state after it.
    fn run(&mut self, sql: &str, is_write: bool, before: Rc<Snapshot>) -> Rc<Snapshot> {
        let (start, undo) = if self.statements.is_empty() {
            ("BEGIN", "ROLLBACK")
        } else {
            ("SAVEPOINT s", "ROLLBACK TO s")
        };
        let index = self.statements.len();
        let mark = format!("SELECT pg_logical_emit_message(true, '{MESSAGE_PREFIX}', '{index}');");
        // Apart, since a syntax error keeps all of a query from running.
        self.sql.run(start);
        if self.sql.try_rows(&format!("{} {sql}", if is_write { &mark } else { "" })).is_err() {
            self.sql.run(undo);
            return before;
        }
        let after = Rc::new(Snapshot::take(&self.sql));
        self.statements.push(Statement { sql: sql.into(), is_write, before, after: after.clone() });
        after
    }

    fn commit(&mut self) -> Option<Entry> {
        if self.statements.is_empty() {
            return None;
        }
        let xid = self.sql.value("SELECT pg_current_xact_id()").parse().unwrap();
        let before = wal_end(&self.sql);
        self.sql.run("COMMIT");
        let (wal, statements) =
            ((before, wal_end(&self.sql)), std::mem::take(&mut self.statements));
        Some(Entry::Committed(Committed { xid, wal, statements }))
    }
}

fn pause() {
    std::thread::sleep(Duration::from_millis(40));
}

fn wal_end(session: &Sql) -> u64 {
    lsn(&session.value("SELECT pg_current_wal_insert_lsn()").into())
}

impl<'a> Stage<'a> {
    pub fn new(theatre: &'a mut Theatre) -> Self {
        theatre.proxy.cut();
        let admin = &theatre.world.db;
        until("the last scenario's slot is free", || {
            admin.try_rows("DROP DATABASE IF EXISTS shop (FORCE)").is_ok()
        });
        admin.run("CREATE DATABASE shop TEMPLATE start STRATEGY file_copy");
        let mut folder = Folder::new();
        folder.env = theatre.world.env.clone();
        let (main, held) = (Session::open(&theatre.world), Session::open(&theatre.world));
        let stage = Self {
            theatre,
            folder,
            main,
            held,
            state: None,
            host: None,
            waiter: None,
            is_lagging: false,
            watched: vec![WATCHABLE[0].into()],
            sensitive: Vec::new(),
            is_mistyped: false,
            diary: vec![Entry::Watched(vec![WATCHABLE[0].into()])],
            logs: String::new(),
        };
        stage.write_config();
        stage
    }

    pub fn state(&mut self) -> Rc<Snapshot> {
        self.state.get_or_insert_with(|| Rc::new(Snapshot::take(&self.main.sql))).clone()
    }

    pub fn log(&self) -> Log {
        self.theatre.log
    }

    pub fn lists(&self) -> Lists<'_> {
        Lists { watched: &self.watched, sensitive: &self.sensitive }
    }

    pub fn perform(&mut self, step: &Step) {
        self.keep_waiting();
        match step {
            Step::Write(sql) => return self.sql(sql, true),
            Step::Ddl(sql) => return self.sql(sql, false),
            Step::Commit if !self.is_lagging => return self.diary.extend(self.main.commit()),
            Step::Rollback if !self.main.statements.is_empty() => {
                self.main.sql.run("ROLLBACK");
                self.main.statements.clear();
            }
            _ => self.diary.extend(self.main.commit()),
        }
        match step {
            Step::Hold(sql) => {
                self.release();
                let before = self.state();
                self.held.run(sql, true, before);
            }
            Step::Release => self.release(),
            Step::Concurrently(sql) => self.concurrently(sql),
            Step::Mistype => self.set_mistyped(true),
            Step::Start => self.start(),
            Step::Stop => self.end_host(Signal::SIGTERM),
            Step::Kill => self.end_host(Signal::SIGKILL),
            Step::RestartServer => self.restart_server(),
            Step::Lag => self.lag(),
            Step::Pause | Step::Commit => pause(),
            Step::Look => self.look(),
            Step::Init => self.init(),
            Step::Watch(tables) => self.watch(tables),
            Step::Conceal(columns) => self.conceal(columns.clone()),
            Step::Load(policies) => self.load(policies),
            Step::Write(_) | Step::Ddl(_) | Step::Rollback => {}
        }
        self.state = None;
    }

    fn sql(&mut self, sql: &str, is_write: bool) {
        let before = self.state();
        self.state = Some(self.main.run(sql, is_write, before));
    }

    fn concurrently(&mut self, sql: &str) {
        self.release();
        let (before, start) = (self.state(), wal_end(&self.main.sql));
        let sql = format!("{sql} CONCURRENTLY");
        if self.main.sql.try_rows(&sql).is_ok() {
            let after = Rc::new(Snapshot::take(&self.main.sql));
            let statements = vec![Statement { sql, is_write: false, before, after }];
            let wal = (start, wal_end(&self.main.sql));
            self.diary.push(Entry::Committed(Committed { xid: 0, wal, statements }));
        }
    }

    fn release(&mut self) {
        self.diary.extend(self.held.commit());
        self.state = None;
    }

    fn lag(&mut self) {
        self.start();
        self.theatre.proxy.hold_streams(true);
        self.is_lagging = true;
    }

    fn end_lag(&mut self) {
        if std::mem::take(&mut self.is_lagging) {
            self.theatre.proxy.hold_streams(false);
            pause();
        }
    }

    fn restart_server(&mut self) {
        self.end_lag();
        self.release();
        let world = &mut self.theatre.world;
        world.restart_server(Signal::SIGQUIT);
        world.db = Sql::connect(&format!("{} dbname=postgres", world.admin_dsn())).unwrap();
        self.main = Session::open(world);
        self.held = Session::open(world);
    }

    fn write_config(&self) {
        let Self { watched, sensitive, .. } = self;
        let log = self.log().setting();
        let interval = if self.is_mistyped { "15ms" } else { "'15ms'" };
        let config = format!(
            "witness_dsn = '${{SHOP_WITNESS_DSN}}'
             [witness]
             watched_tables = {watched:?}
             sensitive_columns = {sensitive:?}
             message_prefixes = ['{MESSAGE_PREFIX}']
             look_interval = {interval}
             {log}
             [[sinks]]
             kind = 'file'
             path = 'alerts.jsonl'"
        );
        self.folder.write("connectors/shop.toml", config);
    }

    fn set_mistyped(&mut self, is_mistyped: bool) {
        self.is_mistyped = is_mistyped;
        self.write_config();
    }

    fn watch(&mut self, tables: &[String]) {
        self.release();
        self.watched = tables.to_vec();
        self.write_config();
        self.diary.push(Entry::Watched(tables.to_vec()));
    }

    fn conceal(&mut self, columns: Vec<String>) {
        self.release();
        self.sensitive = columns.clone();
        self.write_config();
        let state = self.state();
        self.diary.push(Entry::Concealed(columns, state));
    }

    fn load(&mut self, policies: &Policies) {
        self.look();
        let (table, column) = policies.guarded.rsplit_once('.').unwrap();
        let rule = format!("rules = [{{ table = '{table}', immutable = ['{column}'] }}]");
        self.folder.install("column-guard", &rule);
        self.folder.install("append-only", &format!("tables = {:?}", policies.append_only));
        // Its settings must differ each time, or it would keep the names that it knew.
        let settings =
            format!("table = '{table}'\ncolumn = '{column}'\nedition = {}", self.diary.len());
        self.folder.install("mirror", &settings);
        self.diary.push(Entry::Loaded(policies.clone()));
        self.look();
    }

    fn command(&self, arguments: &str) -> std::process::Command {
        let mut command = self.folder.program(&self.theatre.binary);
        command.args(arguments.split(' '));
        command
    }

    /// Fails with all that it printed.
    pub fn pgwitness(&mut self, arguments: &str) -> Result<String, String> {
        let Ran { code, stdout, stderr } = Ran::of(&mut self.command(arguments));
        self.logs += &stderr;
        if code == Some(0) { Ok(stdout) } else { Err(stdout + &stderr) }
    }

    fn init(&mut self) {
        self.release();
        // It may refuse, as it may refuse a user.
        let _ = self.pgwitness("init --apply");
    }

    /// For every other seed.
    fn keep_waiting(&mut self) {
        let has_ended = |waiter: &mut Running| waiter.child.try_wait().unwrap().is_some();
        let is_wanted = self.theatre.seed % 2 == 1 && self.host.is_some();
        if is_wanted && self.waiter.as_mut().is_none_or(has_ended) {
            self.waiter = Some(Running::spawn(&mut self.command("wait nobody --timeout 60s")));
        }
    }

    fn end_host(&mut self, signal: Signal) {
        let Some(mut host) = self.host.take() else { return };
        if signal != Signal::SIGKILL {
            self.end_lag();
        }
        if host.child.try_wait().unwrap().is_none() {
            host.signal(signal);
        }
        host.child.wait().unwrap();
        self.end_lag();
        self.logs += &host.output();
    }

    fn start(&mut self) {
        if self.host.as_mut().is_some_and(|host| host.child.try_wait().unwrap().is_none()) {
            return;
        }
        self.end_host(Signal::SIGKILL);
        self.insist(|stage| {
            let mut host = Running::spawn(&mut stage.command("run"));
            until("the host starts or fails", || {
                host.output().contains("streaming from") || host.child.try_wait().unwrap().is_some()
            });
            let printed = host.output();
            stage.host = Some(host);
            if printed.contains("streaming from") {
                return Ok(());
            }
            stage.end_host(Signal::SIGKILL);
            Err(printed)
        });
    }

    pub fn look(&mut self) {
        self.diary.extend(self.main.commit());
        self.release();
        self.end_host(Signal::SIGTERM);
        self.insist(|stage| stage.pgwitness("run --until-lsn now").map(drop));
        self.state = None;
        let (state, wal) = (self.state(), wal_end(&self.main.sql));
        self.diary.push(Entry::Looked { state, wal });
    }

    /// Does what an operator would about each refusal, until the host runs.
    fn insist(&mut self, attempt: impl Fn(&mut Self) -> Result<(), String>) {
        let mut tries = 0;
        while let Err(refusal) = attempt(self) {
            tries += 1;
            assert!(
                tries < 10,
                "seed {}: the host will not run:\n{}",
                self.theatre.seed,
                self.logs
            );
            self.release();
            let plugins = ["column-guard", "append-only", "mirror"];
            let refuses =
                |plugin: &&str| refusal.contains(&format!("plugin {plugin} cannot start"));
            if self.is_mistyped {
                self.set_mistyped(false);
            } else if let Some(plugin) = plugins.into_iter().find(refuses) {
                for extension in ["wasm", "toml"] {
                    std::fs::remove_file(
                        self.folder.path(&format!("plugins/{plugin}.{extension}")),
                    )
                    .unwrap();
                }
                self.diary.push(Entry::Unloaded(plugin));
            } else if refusal.contains("the server says") {
                self.mend();
                let _ = self.pgwitness("rebaseline --yes");
            } else {
                self.mend();
            }
        }
    }

    fn mend(&mut self) {
        let state = self.state();
        let mut sensitive = self.sensitive.clone();
        sensitive.retain(|column| state.column_named(column).is_some());
        if sensitive != self.sensitive {
            self.conceal(sensitive);
        }
        for name in self.watched.clone().iter().filter(|name| state.named(name).is_none()) {
            let (schema, _) = name.split_once('.').unwrap();
            self.sql(&format!("CREATE SCHEMA IF NOT EXISTS {schema}"), false);
            self.sql(
                &format!("CREATE TABLE {name} (id bigint PRIMARY KEY, a text, ssn text)"),
                false,
            );
        }
        for table in state.tables.values().filter(|table| !table.logged) {
            self.sql(&format!("ALTER TABLE {} SET LOGGED", table.name), false);
            // Before 18 a partitioned table can be unlogged, and stays so.
            if table.partitioned {
                self.sql(&format!("DROP TABLE {}", table.name), false);
            }
        }
        for table in state.tables.values().filter(|table| table.partitioned) {
            self.sql(
                &format!("ALTER TABLE {} ADD PRIMARY KEY ({})", table.name, table.key()),
                false,
            );
        }
        self.sql("DROP PUBLICATION away", false);
        self.diary.extend(self.main.commit());
        self.init();
        self.state = None;
    }
}
