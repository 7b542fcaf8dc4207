//! Look-alikes of the managed services, built from roles and a proxy; and poolers.

use super::warnings;
use crate::prelude::*;
use crate::support::pgbouncer::PgBouncer;
use crate::support::proxy::Proxy;

fn look_alike(roles: &str, attributes: &str, settings: &'static [&'static str]) -> World {
    let mut world = World::bare(Setup { settings, ..SHOP });
    world.db.run(roles);
    world.hand_to_app(attributes);
    world
}

#[test]
fn each_service_is_named_and_gets_advice_that_can_be_followed_there() {
    let mut world = look_alike("SELECT", "CREATEROLE", &["wal_level=replica"]);
    let aurora = "CREATE FUNCTION aurora_version() RETURNS text RETURN '1'";
    for (role, more, name, advice) in [
        ("cloudsqlsuperuser", "", "Cloud SQL", "cloudsql.logical_decoding"),
        ("azure_pg_admin", "", "Azure", "server parameter"),
        ("neon_superuser", "", "Neon", "project's settings"),
        ("rds_superuser", "", "Amazon RDS", "instance's parameter group"),
        ("rds_superuser", aurora, "Amazon Aurora", "cluster's parameter group"),
    ] {
        world.db.run(&format!("CREATE ROLE {role}; CREATE ROLE rds_replication; {more}"));
        let printed = world.init();
        assert_says(&printed, &[name, advice, &format!("Left to do, by a member of {role}")]);
        let checked = world.fails(1, "check");
        assert_says(&checked, &[name, advice]);
        assert!(
            !(printed + &checked).contains("ALTER SYSTEM") && !checked.contains("a superuser"),
            "{checked}"
        );
        world.db.run(&format!("DROP ROLE {role}, rds_replication"));
    }
}

#[test]
fn on_rds_the_witness_is_granted_the_replication_role() {
    let roles = "CREATE ROLE rds_replication; CREATE ROLE rds_superuser;
                 GRANT rds_replication TO rds_superuser WITH ADMIN OPTION";
    let mut world = look_alike(roles, "CREATEROLE IN ROLE rds_superuser", &[]);
    assert_says(&world.init(), &["GRANT rds_replication TO deedglass_witness"]);
    assert_eq!(
        world.db.value("SELECT pg_has_role('deedglass_witness', 'rds_replication', 'MEMBER')"),
        "t"
    );
    assert_says(&world.ok("init"), &["Nothing to change: "]);
}

#[test]
fn on_supabase_the_user_goes_by_its_name() {
    let mut world = look_alike("CREATE ROLE supabase_admin", "CREATEROLE REPLICATION", &[]);
    let printed = world.init() + &world.ok("uninstall");
    assert!(
        printed.contains(r#"GRANT deedglass_owner TO "app""#) && !printed.contains("CURRENT_USER")
    );
    assert_says(&world.ok("check"), &["on Supabase", "postgres-config"]);
    world.catch_up();
}

#[test]
fn on_neon_passwords_go_unhashed_and_settings_pass_its_proxy() {
    let settings = &["log_statement=ddl", "extra_float_digits=-10", "timezone=Asia/Tokyo"];
    let mut world = look_alike("CREATE ROLE neon_superuser", "CREATEROLE REPLICATION", settings);
    world.db.run("ALTER TABLE orders ADD ratio float8, ADD at timestamptz");
    assert!(!warnings(&world, "init").contains("wal_level"));
    world.init();
    let log = std::fs::read_to_string(world.server.dir().join("server.log")).unwrap();
    assert!(
        log.contains("CREATE ROLE deedglass_witness LOGIN PASSWORD")
            && !log.contains("SCRAM-SHA-256$")
    );
    let direct = world.env["SHOP_WITNESS_DSN"].clone();
    let mut through = |kept| {
        let proxy = Proxy::forwarding_only(world.server.port, kept);
        world.set_env("SHOP_WITNESS_DSN", format!("{direct}?port={}", proxy.port));
        world.run("run --until-lsn now")
    };
    for kept in [&["user", "database", "replication"][..], &["user", "database", "options"]] {
        assert_says(&through(kept).exits(2).stderr, &["pooler", "connect directly"]);
    }
    through(&["user", "database", "application_name", "replication", "options"]).exits(0);
    world.db.run("INSERT INTO orders (id, ratio, at) VALUES (1, 1234.56789, '2026-01-01 00:00Z')");
    world.catch_up();
    let new = &world.last_transaction()["changes"][0]["new"];
    assert_eq!([&new["ratio"]["t"], &new["at"]["t"]], ["1234.56789", "2026-01-01 00:00:00+00"]);
    assert_says(&world.ok("check"), &["40 hours"]);
}

#[test]
fn pgbouncer_is_named_and_refused_at_the_start() {
    let mut world = World::shop(NEWEST);
    let direct = world.env["SHOP_WITNESS_DSN"].clone();
    let password = direct.split([':', '@']).nth(2).unwrap();
    for settings in ["", "ignore_startup_parameters = options,replication"] {
        let pooler = PgBouncer::start(&world, &[("deedglass_witness", password)], settings);
        world.set_env("SHOP_WITNESS_DSN", format!("{direct}?port={}", pooler.port));
        assert_says(&world.fails(2, "run"), &["PgBouncer", "connect directly"]);
        assert_says(&world.fails(1, "check"), &["PgBouncer"]);
        assert_says(&world.ok("status"), &["stopped", "the last run ended because"]);
    }
}
