//! Changing plugins while the host runs.

use crate::prelude::*;

#[test]
fn plugins_are_added_replaced_and_removed_between_transactions() {
    let world = World::shop(NEWEST);
    let component = std::fs::read(guests::component("unruly")).unwrap();
    let mut host = world.start_host();
    let count = || {
        world.db.run("INSERT INTO orders SELECT count(*), NULL, 'count' FROM orders");
        world.settle();
    };
    let records =
        |expected| until("the change is recorded", || world.records("plugins").len() == expected);

    world.write("plugins/counter.wasm", &component);
    records(2);
    count();
    world.write("plugins/counter.toml", "settings.label = 'again '");
    records(3);
    count();
    world.write("plugins/counter.toml", "settings.lable = 'typo '");
    host.wait_for("did you mean `label`");
    count();
    world.write("plugins/counter.wasm", &component[..1000]);
    host.wait_for("partly written");
    count();
    assert_says(&world.ok("status"), &["counter did not load"]);
    assert_says(&world.fails(2, "run --data-dir other"), &["counter.wasm", "partly written"]);

    ["toml", "wasm"].iter().for_each(|ending| {
        std::fs::remove_file(world.path(&format!("plugins/counter.{ending}"))).unwrap()
    });
    records(4);
    count();
    host.stop();
    assert_eq!(each(&world.json("findings"), "message"), ["1", "again 2", "again 3", "again 4"]);
    let in_force: Vec<_> =
        world.records("plugins").iter().map(|record| record["plugins"].clone()).collect();
    assert_eq!((&in_force[1][0]["name"], &in_force[3]), (&json!("unruly"), &json!([])));
    assert_ne!(in_force[1][0]["settings_digest"], in_force[2][0]["settings_digest"]);
}

#[test]
fn a_policy_that_names_what_does_not_exist_stops_the_first_start() {
    let mut world = World::bare(SHOP);
    world.init();
    for (rule, words) in [
        ("table = 'ordres'\nimmutable = ['id']", "did you mean `public.orders`"),
        ("table = 'orders'\nimmutable = ['staus']", "did you mean `status`"),
    ] {
        world.install("column-guard", &format!("[[settings.rules]]\n{rule}"));
        assert_says(&world.fails(2, "run"), &["column-guard", words]);
    }
    assert_eq!(world.db.value("SELECT count(*) FROM pg_replication_slots"), "0");
}
