//! `undo`: its scripts, run by real psql as the agent.

mod changed;
mod large;
mod psql;
mod reach;
mod refusals;
mod restores;
mod seeded;

use std::cell::Cell;
use std::ops::Deref;
use std::process::Command;

use crate::prelude::*;

/// A world in which the agent may write every table of `public`, and all of them are watched.
struct Scene {
    world: World,
    actions: Cell<u32>,
}

const PLAIN: Setup = Setup { config: "", ..SHOP };

impl Scene {
    fn new(schema: &'static str) -> Self {
        Self::with(Setup { schema, ..PLAIN })
    }

    /// `setup.config` has only further keys of `[witness]`.
    fn with(setup: Setup) -> Self {
        let witness_keys = setup.config;
        let mut world = World::bare(setup);
        let tables = world.db.value(
            "SELECT coalesce(json_agg(quote_ident(relname)), '[]') FROM pg_class
             WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition",
        );
        world.configure(&format!(
            "writable_tables = {tables}\n[witness]\nwatched_tables = {tables}\n\
             look_interval = '100ms'\n{witness_keys}"
        ));
        world.set_env("KEY", "0123456789abcdef0123456789abcdef");
        world.init();
        world.catch_up();
        Self { world, actions: Cell::new(0) }
    }

    /// Commits it as a new action, lets the host store it, and returns the action's id.
    #[track_caller]
    fn did(&self, sql: &str) -> String {
        self.actions.set(self.actions.get() + 1);
        let id = format!("act-{}", self.actions.get());
        self.db.run(&format!("{}; {sql}", begin_action(&id)));
        self.catch_up();
        id
    }

    /// Every row of every table but the ledger, as text.
    fn rows(&self) -> Vec<String> {
        let query = self.db.value(
            "SELECT string_agg(format('SELECT %L || ROW(t.*)::text FROM ONLY %s t', relname, oid::regclass), ' UNION ALL ')
             FROM pg_class WHERE relkind = 'r' AND oid > 16000 AND relnamespace <> 'deedglass'::regnamespace",
        );
        let mut rows: Vec<_> = self.db.run(&query).into_iter().flatten().collect();
        rows.sort();
        rows
    }

    #[track_caller]
    fn write_script(&self, arguments: &str) -> String {
        let script = self.ok(&format!("undo {arguments}"));
        self.write("undo.sql", &script);
        script
    }

    fn psql_as(&self, dsn: &str) -> Command {
        let mut command = self.program(self.server.bin.join("psql"));
        command.args(["-X", dsn]);
        command
    }

    fn psql(&self) -> Command {
        self.psql_as(&self.env["SHOP_AGENT_DSN"])
    }

    fn run_script(&self) -> Ran {
        Ran::of(self.psql().args(["-f", "undo.sql"]))
    }

    /// Returns all that psql printed.
    #[track_caller]
    fn undo(&self, arguments: &str) -> String {
        self.write_script(arguments);
        let ran = self.run_script().exits(0);
        assert!(ran.stdout.lines().last().unwrap().starts_with("Undid "), "{}", ran.stdout);
        ran.stdout + &ran.stderr
    }

    #[track_caller]
    fn assert_restores(&self, sql: &str, flags: &str) {
        let before = self.rows();
        let action = self.did(sql);
        assert!(self.rows() != before, "{sql} changed nothing");
        self.undo(&format!("{action} {flags}"));
        assert_eq!(self.rows(), before, "{sql}");
    }

    /// The command refuses.
    #[track_caller]
    fn assert_refused(&self, arguments: &str, phrases: &[&str]) {
        let ran = self.run(&format!("undo {arguments}")).exits(1);
        assert_eq!(ran.stdout, "");
        assert_says(&ran.stderr, phrases);
    }

    /// The command writes a script, which then refuses.
    #[track_caller]
    fn assert_stopped(&self, arguments: &str, phrases: &[&str]) {
        self.write_script(arguments);
        self.assert_script_stops(phrases);
    }

    #[track_caller]
    fn assert_script_stops(&self, phrases: &[&str]) {
        let before = (self.rows(), self.ledger_rows());
        let ran = self.run_script().exits(3);
        assert_says(&ran.stderr, &["nothing was changed"]);
        assert_says(&ran.stderr, phrases);
        assert_eq!((self.rows(), self.ledger_rows()), before);
    }

    fn ledger_rows(&self) -> String {
        self.db.value("SELECT count(*) FROM deedglass.ledger")
    }
}

impl Deref for Scene {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}
