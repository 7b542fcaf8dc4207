//! A database with a subscriber, a standby, a pooler and a nightly dump, adopted and left again.

use super::dump;
use crate::prelude::*;
use crate::support::cluster::{self, PASSWORD};
use crate::support::pgbouncer::PgBouncer;
use crate::support::sql::Sql;
use crate::support::throwaway::Throwaway;

on_every_version!(all_four_work_throughout_or_are_warned_of_first);

struct Neighbours {
    subscriber: Sql,
    standby: Sql,
    application: Sql,
    orders: u32,
    _servers: [Throwaway; 2],
    _pooler: PgBouncer,
}

fn session(server: &Throwaway, database: &str) -> Sql {
    let port = server.port;
    Sql::connect(&format!(
        "host=127.0.0.1 port={port} dbname={database} user=postgres password={PASSWORD}"
    ))
    .unwrap()
}

impl Neighbours {
    fn of(world: &World, version: u32) -> Self {
        world.db.run("CREATE PUBLICATION everything FOR ALL TABLES");
        let mut downstream = cluster::copied(version);
        downstream.start(&["wal_retrieve_retry_interval=100ms"]).unwrap();
        let subscriber = session(&downstream, "postgres");
        subscriber.run(SHOP.schema);
        subscriber.run(&format!(
            "CREATE SUBSCRIPTION copy CONNECTION '{}' PUBLICATION everything",
            world.admin_dsn()
        ));

        let mut replica = Throwaway::without_data(&world.server.bin).unwrap();
        let mut backup = replica.program("pg_basebackup").unwrap();
        backup.args(["-R", "--checkpoint=fast", "--no-sync", "--dbname", &world.admin_dsn(), "-D"]);
        Ran::of(backup.arg(replica.dir().join("data"))).exits(0);
        replica.start(&[]).unwrap();

        let pooler = PgBouncer::start(world, &[("app", "app")], "");
        let application = Sql::connect(&format!(
            "host=127.0.0.1 port={} dbname=shop user=app password=app",
            pooler.port
        ))
        .unwrap();
        let standby = session(&replica, "shop");
        Self {
            subscriber,
            standby,
            application,
            orders: 0,
            _servers: [downstream, replica],
            _pooler: pooler,
        }
    }

    /// `first` leads the application's transaction.
    #[track_caller]
    fn assert_working(&mut self, world: &World, first: &str) {
        self.orders += 1;
        let id = self.orders;
        self.application.run(&format!(
            "{first}; INSERT INTO orders VALUES ({id}); UPDATE orders SET note = '{id}'"
        ));
        let count = format!("SELECT count(*) FROM orders WHERE note = '{id}'");
        until("the subscriber has it", || self.subscriber.value(&count) == id.to_string());
        until("the standby has it", || self.standby.value(&count) == id.to_string());
        assert_says(
            &dump(world, &world.dsn_of("app"), &[]).exits(0).stdout,
            &["COPY public.orders"],
        );
    }
}

fn all_four_work_throughout_or_are_warned_of_first(version: u32) {
    let mut world = World::bare(Setup { version, ..SHOP });
    world.hand_to_app("");
    let admin = world.admin_dsn();
    world.set_env("PGWITNESS_ADMIN_DSN", &admin);
    world.configure(&format!("service_roles = ['app']\n{}", SHOP.config));
    let mut neighbours = Neighbours::of(&world, version);
    neighbours.assert_working(&world, "SELECT");
    let before = dump(&world, &admin, &["--schema-only"]).exits(0).stdout;

    let plan = world.ok("init");
    assert!(plan.starts_with("-- Warning: the publication everything is FOR ALL TABLES"), "{plan}");
    neighbours
        .subscriber
        .run(plan.split("on each subscriber: ").nth(1).unwrap().split(".\n").next().unwrap());
    world.init();
    neighbours.assert_working(&world, "SELECT");
    assert_eq!(world.check_line("subscribers")["status"], "warn");
    world.ok("check");

    let host = world.start_host();
    neighbours.assert_working(&world, &begin_action("through the pooler"));
    world.settle();
    let tx = world.last_transaction();
    assert_eq!([&tx["class"], &tx["verdict"], &tx["action"]["db_role"]], ["bound", "clean", "app"]);
    assert_says(&world.fails(2, "uninstall --apply"), &["nothing was changed", "stop its host"]);
    host.stop();

    world.ok("uninstall --apply");
    neighbours.assert_working(&world, "SELECT");
    assert_eq!(dump(&world, &admin, &["--schema-only"]).exits(0).stdout, before);
    assert_eq!(world.db.run("SELECT slot_name FROM pg_replication_slots"), [["copy"]]);
    assert_eq!(
        world.db.value("SELECT count(*) FROM pg_roles WHERE rolname LIKE 'deedglass%'"),
        "0"
    );
}
