//! Sensitive text under config edits, DDL, lag and restarts.

use crate::prelude::*;

const LISTED: &str = "'refunds.iban'";

fn config(sensitive: &str) -> String {
    format!(
        "writable_tables = ['orders']
         [witness]
         watched_tables = ['orders', 'refunds']
         sensitive_columns = [{sensitive}]
         look_interval = '100ms'
         [[sinks]]
         kind = 'file'
         path = 'alerts.jsonl'"
    )
}

#[track_caller]
fn assert_concealed(world: &World) {
    for text in [world.ok("log --json"), world.read("alerts.jsonl")] {
        assert!(!text.contains("SECRET"), "{text}");
    }
}

#[test]
fn a_column_is_concealed_from_the_moment_that_any_config_lists_it() {
    let world = World::shop(NEWEST);
    let mut host = world.start_host();
    world.configure(&config("'orders.ssn'"));
    host.wait_for("keeping the old boundary");
    world.db.run("INSERT INTO orders VALUES (1, 'plain')");
    world.db.run("ALTER TABLE orders ADD ssn text; UPDATE orders SET ssn = 'SECRET'");
    world.settle();
    // This one is refused, and the write does not wait for that.
    world.configure(
        &config("'orders.ssn', 'orders.note'").replace("look_interval", "look_intreval"),
    );
    world.db.run("UPDATE orders SET note = 'SECRET'");
    world.settle();
    host.stop();

    assert_eq!(world.transactions().len(), 3);
    assert_eq!(world.last_transaction()["changes"][0]["new"]["status"], json!({"t": "plain"}));
    assert_concealed(&world);
}

#[test]
fn a_key_counts_from_the_same_moment_as_the_column_listed_with_it() {
    let key = "a key of well over thirty-two characters";
    for setting in [key, "${NOT_SET_UNTIL_A_RESTART}"] {
        let world = World::shop(NEWEST);
        let host = world.start_host();
        let keyed = format!("sensitive_key = '{setting}'\nlook_interval");
        world.configure(&config("'orders.ssn'").replace("look_interval", &keyed));
        world
            .db
            .run("ALTER TABLE orders ADD ssn text; INSERT INTO orders (id, ssn) VALUES (1, 'a')");
        world.settle();
        host.stop();
        world.configure(&config(""));
        let digest = world.last_transaction()["changes"][0]["new"]["ssn"]["d"].to_string();
        assert!(digest.starts_with("\"hmac-sha256:"), "{digest}");
    }
}

#[test]
fn a_renamed_column_stays_concealed_when_it_or_its_table_is_rebuilt() {
    let rename = "ALTER TABLE refunds RENAME iban TO account";
    let retire = "ALTER TABLE refunds RENAME account TO x; ALTER TABLE refunds RENAME TO old";
    let create = "CREATE TABLE refunds (id int PRIMARY KEY, memo text, account text);
                  ALTER TABLE refunds REPLICA IDENTITY FULL;
                  ALTER PUBLICATION deedglass_pub ADD TABLE refunds";
    let swap_column = "ALTER TABLE refunds ADD x text; ALTER TABLE refunds DROP account;
                       ALTER TABLE refunds RENAME x TO account";
    let swap_table = &format!("DROP TABLE refunds; {create}");
    for migrations in [
        &[rename, swap_table][..],
        &[swap_table],
        &[rename, swap_column],
        &[rename, retire, create],
    ] {
        let world = World::shop(NEWEST);
        let host = world.start_host();
        for sql in migrations {
            world.db.run(sql);
            world.await_look();
        }
        world.db.run("INSERT INTO refunds VALUES (1, 'plain', 'SECRET')");
        world.settle();
        host.stop();
        assert_eq!(world.last_transaction()["changes"][0]["new"]["memo"], json!({"t": "plain"}));
        assert_concealed(&world);
    }
}

#[test]
fn a_new_name_reaches_a_partition_that_was_detached_before_the_rename() {
    let schema =
        "CREATE TABLE orders (id int PRIMARY KEY, memo text, ssn text) PARTITION BY LIST (id);
                  CREATE TABLE part PARTITION OF orders DEFAULT; CREATE TABLE refunds (iban text)";
    let world = World::new(Setup { schema, ..SHOP });
    world.db.run("INSERT INTO orders VALUES (1, 'plain', 'SECRET')");
    world.db.run("ALTER TABLE orders DETACH PARTITION part; ALTER TABLE orders RENAME ssn TO tax");
    world.configure(&config("'orders.tax'"));
    world.catch_up();
    assert_eq!(world.last_transaction()["changes"][0]["new"]["memo"], json!({"t": "plain"}));
    assert_concealed(&world);
}

#[test]
fn a_dropped_and_unlisted_column_is_concealed_until_the_stream_passes_the_drop() {
    let world = World::shop(NEWEST);
    world.db.run("INSERT INTO refunds (memo, iban) VALUES ('plain', 'SECRET')");
    world.db.run("ALTER TABLE refunds DROP iban");
    world.configure(&config(""));
    world.catch_up();
    assert_eq!(world.last_transaction()["changes"][0]["new"]["memo"], json!({"t": "plain"}));
    assert_concealed(&world);

    world.db.run("ALTER TABLE refunds ADD iban text; INSERT INTO refunds (iban) VALUES ('plain')");
    world.catch_up();
    assert_eq!(world.last_transaction()["changes"][0]["new"]["iban"], json!({"t": "plain"}));
}

#[test]
fn a_partitions_column_is_concealed_in_rows_that_arrive_under_its_root() {
    let schema = "CREATE TABLE top (id int PRIMARY KEY, ssn text) PARTITION BY LIST (id);
                  CREATE TABLE leaf PARTITION OF top DEFAULT";
    let config = "[witness]\nwatched_tables = ['top']\nsensitive_columns = ['leaf.ssn']";
    let world = World::new(Setup { schema, config, ..SHOP });
    world.db.run("ALTER PUBLICATION deedglass_pub SET (publish_via_partition_root = true)");
    world.db.run("INSERT INTO leaf VALUES (1, 'SECRET')");
    // `init` must undo this too, though Postgres allows it in only one order.
    world.db.run("ALTER PUBLICATION deedglass_pub SET TABLE top (id), deedglass.ledger");
    world.ok("init --apply");
    world.catch_up();
    assert_eq!(world.last_transaction()["changes"][0]["table"], "public.top");
    assert!(!world.ok("log --json").contains("SECRET"));
}

#[test]
fn sensitive_ledger_columns_are_concealed_in_markers_and_missing_actions() {
    let world = World::shop(NEWEST);
    let ledger =
        ["org_id", "action_id", "xid8"].map(|column| format!("'deedglass.ledger.{column}'"));
    world.configure(&config(&ledger.join(", ")));
    let act = |id| {
        world.agent().run(&format!(
            "SELECT deedglass.begin_action('SECRET {id}', 'SECRET', 'bot', NULL, NULL)"
        ))
    };
    act(1);
    world.db.run("SELECT pg_replication_slot_advance('pgwitness_shop', pg_current_wal_lsn())");
    act(2);
    world.db.run("SELECT pg_logical_emit_message(false, 'deedglass', 'SECRET 3')");
    world.catch_up();

    assert_eq!(world.last_transaction()["class"], "bound");
    assert_says(
        &world.read("alerts.jsonl"),
        &["\"missing\"", "\"forged_marker_nontx\"", "\"bot\""],
    );
    assert_concealed(&world);
}

#[test]
fn removing_a_plugin_a_table_or_a_sensitive_column_raises_an_alert() {
    let world = World::shop(NEWEST);
    world.configure(&config(LISTED));
    world.install("row-limit", "");
    world.install("attribution", "");
    world.catch_up();
    // Following a rename weakens nothing.
    world.db.run("ALTER TABLE refunds RENAME iban TO account");
    world.configure(&config("'refunds.account'"));
    world.write("plugins/row-limit.toml", "connectors = []");
    let host = world.start_host();
    let alerts = || json_lines(&world.read("alerts.jsonl"));
    world.configure(&config("").replace(", 'refunds']", "]"));
    until("the config is taken", || alerts().len() == 2);
    for file in ["attribution.wasm", "attribution.toml"] {
        std::fs::remove_file(world.path(&format!("plugins/{file}"))).unwrap();
    }
    until("the plugin is gone", || alerts().len() == 3);
    host.stop();

    assert_eq!(each(&alerts(), "code"), ["policy_weakened"; 3]);
    assert_eq!(
        each(&alerts(), "message"),
        [
            "the plugin row-limit is no longer in force",
            "public.refunds is no longer watched; public.refunds.account is no longer sensitive",
            "the plugin attribution is no longer in force",
        ]
    );
}
