//! A real standby of a world's server, set up for failover slots.

use super::cluster::PASSWORD;
use super::folder::Ran;
use super::sql::Sql;
use super::throwaway::Throwaway;
use super::{Signal, World, until};

pub const SLOT: &str = "standby";

pub struct Standby {
    pub server: Throwaway,
}

impl Standby {
    /// It joins the witness's and the agent's DSNs, after the primary.
    pub fn of(world: &mut World) -> Self {
        let mut standby = Self { server: Throwaway::without_data(&world.server.bin).unwrap() };
        let [first, second] =
            [world.server.port, standby.server.port].map(|it| format!("127.0.0.1:{it}"));
        for name in ["SHOP_WITNESS_DSN", "SHOP_AGENT_DSN"] {
            let both = world.env[name].replace(&first, &format!("{first},{second}"));
            world.set_env(name, both);
        }
        standby.rebuild(world);
        standby
    }

    pub fn rebuild(&mut self, world: &World) {
        self.server.stop(Signal::SIGQUIT);
        let data = self.server.dir().join("data");
        let _ = std::fs::remove_dir_all(&data);
        let mut backup = self.server.program("pg_basebackup").unwrap();
        backup.args(["--checkpoint=fast", "--no-sync", "--create-slot", "--slot", SLOT]);
        Ran::of(backup.arg("--dbname").arg(world.admin_dsn()).arg("--pgdata").arg(&data)).exits(0);
        self.server.write("data/standby.signal", "").unwrap();
        self.start(world, &[]);
    }

    /// `settings` outrank those that a failover needs.
    pub fn start(&mut self, world: &World, settings: &[&str]) {
        let (primary, slot) = (
            format!("primary_conninfo={}", world.admin_dsn()),
            format!("primary_slot_name={SLOT}"),
        );
        let needed = [&primary, &slot, "hot_standby_feedback=on", "sync_replication_slots=on"];
        self.server.start(&[&needed, settings].concat()).unwrap();
    }

    /// Has the primary hold its streams back for it.
    pub fn hold_streams(&self, world: &World) {
        world.db.run(&format!("ALTER SYSTEM SET synchronized_standby_slots = '{SLOT}'"));
        world.db.run("SELECT pg_reload_conf()");
    }

    pub fn session(&self) -> Sql {
        let port = self.server.port;
        Sql::connect(&format!(
            "host=127.0.0.1 port={port} dbname=shop user=postgres password={PASSWORD}"
        ))
        .unwrap()
    }

    /// Waits until it has a lasting copy of each slot. `nudge` has their readers move on.
    pub fn await_copies(&self, world: &World, slots: usize, mut nudge: impl FnMut()) {
        let session = self.session();
        until("the standby has copied the slots", || {
            world.db.run("SELECT pg_current_xact_id(), pg_log_standby_snapshot()");
            nudge();
            let sql = "SELECT count(*) FROM pg_replication_slots WHERE synced AND NOT temporary";
            session.value(sql) == slots.to_string()
        });
    }

    /// Makes it the world's server. This is then the old primary, as it was left.
    pub fn promote(&mut self, world: &mut World) {
        assert_eq!(self.session().value("SELECT pg_promote()"), "t");
        std::mem::swap(&mut self.server, &mut world.server);
        world.db = world.session();
    }
}
