//! Admins, agents and service roles as people really have them.

use super::{dump, warnings};
use crate::prelude::*;
use crate::support::sql::Sql;

on_every_version!(
    an_owner_who_inherits_nothing_sets_up_and_dumps,
    a_service_role_begins_actions_and_granting_that_raises_no_gap,
);

fn an_owner_who_inherits_nothing_sets_up_and_dumps(version: u32) {
    let mut world = World::bare(Setup { version, ..SHOP });
    world.hand_to_app("CREATEROLE NOINHERIT");
    world.configure("service_roles = ['app']\n[witness]\nwatched_tables = ['orders']");
    if version >= 16 {
        world.db.run("ALTER ROLE app SET createrole_self_grant = 'set, inherit'");
    }
    world.init();
    world.db.run("ALTER ROLE deedglass_witness REPLICATION");
    world.ok("check");
    dump(&world, &world.dsn_of("app"), &[]).exits(0);
    let app = Sql::connect(&world.dsn_of("app")).unwrap();
    app.run("SELECT deedglass.begin_action('a', 'o', 'app', '', '')");
    let unchanged = "SELECT rolinherit, pg_has_role(oid, 'deedglass_owner', 'USAGE') FROM pg_roles WHERE rolname = 'app'";
    assert_eq!(world.db.run(unchanged), [["f", "f"]]);
}

fn a_service_role_begins_actions_and_granting_that_raises_no_gap(version: u32) {
    let mut world = World::shop(version);
    let awkward = "a $grant$ 'b'";
    world.db.run(&format!(r#"CREATE ROLE app LOGIN PASSWORD 'app'; CREATE ROLE "{awkward}"; GRANT ALL ON refunds, elsewhere TO app"#));
    let app = Sql::connect(&world.dsn_of("app")).unwrap();
    let list = |world: &World, roles: &[&str]| {
        world.configure(&format!("service_roles = {roles:?}\n{}", SHOP.config))
    };
    list(&world, &["ap"]);
    assert_says(&world.fails(2, "init"), &["there is no role ap"]);
    list(&world, &["app"]);
    assert_eq!(world.check_line("service_roles")["status"], "fail");
    world.init();
    list(&world, &["app", awkward]);
    world.init();
    app.run(&format!("{}; INSERT INTO refunds VALUES (1)", begin_action("a")));
    world.ok("check");
    let host = world.start_host();
    list(&world, &[awkward]);
    world.init();
    assert!(app.try_rows(&begin_action("b")).is_err());
    world.settle();
    host.stop();
    let tx = world.last_transaction();
    assert_eq!([&tx["class"], &tx["verdict"], &tx["action"]["db_role"]], ["bound", "clean", "app"]);
    world.assert_gaps(&[]);

    let function = "ALTER FUNCTION deedglass.begin_action";
    world.db.run(&format!("{function} SECURITY INVOKER; {function} SECURITY DEFINER"));
    list(&world, &["app"]);
    world.init();
    world.catch_up();
    assert_eq!(each(&world.gaps(), "code"), ["ledger_function_changed"]);
}

#[test]
fn an_agent_gets_the_sequences_of_its_defaults_and_is_told_of_row_security() {
    let mut world = World::bare(SHOP);
    world.db.run(
        "CREATE SEQUENCE numbers; ALTER TABLE orders ALTER id SET DEFAULT nextval('numbers');
         ALTER TABLE orders ENABLE ROW LEVEL SECURITY",
    );
    assert_says(&warnings(&world, "init"), &["public.orders has row security"]);
    world.init();
    let insert = "INSERT INTO orders DEFAULT VALUES";
    assert!(format!("{:?}", world.agent().try_rows(insert)).contains("row-level security"));
    let line = world.check_line("agent_role");
    world.db.run(&line["fix"].as_str().unwrap()["Run ".len()..].replace('…', "true"));
    world.act("a", insert);
    assert_eq!(world.check_line("agent_role")["status"], "pass");
    world.db.run("REVOKE ALL ON numbers FROM deedglass_agent");
    assert_says(world.check_line("agent_role")["message"].as_str().unwrap(), &["public.numbers"]);
}
