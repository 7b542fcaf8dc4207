//! Altering, replacing and partitioning watched tables.

use super::ORDERS;
use crate::prelude::*;

on_every_version!(
    a_missing_old_image_is_flagged_and_never_shown_as_nulls,
    a_changed_layout_is_flagged_once_across_restarts,
    rewriting_a_table_or_replacing_a_column_is_a_gap,
    replacing_a_table_is_a_gap,
    writing_a_table_under_another_name_is_a_gap,
    a_renamed_sensitive_column_stays_concealed,
    routine_maintenance_raises_nothing,
    generated_columns_never_stop_the_application,
    partitions_are_seen_through_their_root_and_their_changes_are_gaps,
    a_later_inheritance_child_is_a_gap_until_it_is_published,
    a_partition_that_is_unlogged_or_gone_before_a_look_is_a_gap,
    a_partition_conceals_what_any_ancestor_does,
);

fn a_missing_old_image_is_flagged_and_never_shown_as_nulls(version: u32) {
    let world = World::shop(version);
    world.db.run("INSERT INTO orders VALUES (1, 'paid', 'a'), (2, 'paid', 'b')");
    world.db.run(
        "ALTER TABLE orders REPLICA IDENTITY DEFAULT;
         UPDATE orders SET status = 'void' WHERE id = 1; DELETE FROM orders WHERE id = 2;
         ALTER TABLE orders REPLICA IDENTITY FULL",
    );
    world.catch_up();

    let tx = world.last_transaction();
    assert_eq!(tx["flags"], json!(["old_image_missing:public.orders"]));
    assert_eq!(
        (&tx["changes"][0]["old"], &tx["changes"][0]["key"]),
        (&Value::Null, &json!({"id": {"t": "1"}}))
    );
    assert_eq!(tx["changes"][1]["old"], json!({"id": {"t": "2"}}));
    world.ok("verify");
}

fn a_changed_layout_is_flagged_once_across_restarts(version: u32) {
    let world = World::shop(version);
    let alterations =
        ["ADD extra int", "RENAME extra TO more", "ALTER status TYPE varchar", "DROP more"];
    for (id, alteration) in alterations.iter().enumerate() {
        world.db.run(&format!("ALTER TABLE orders {alteration}"));
        world.catch_up();
        world.db.run(&format!("INSERT INTO orders VALUES ({id})"));
        world.catch_up();
    }
    world.db.run("INSERT INTO orders VALUES (7)");
    world.db.run("INSERT INTO orders VALUES (8, 's', 'n'); ALTER TABLE orders DROP status, ADD late int; INSERT INTO orders VALUES (9, 'n', 1)");
    world.catch_up();

    let flagged: Vec<_> = world
        .transactions()
        .iter()
        .map(|tx| tx["flags"] == json!(["relation_changed:public.orders"]))
        .collect();
    assert_eq!(flagged, [true, true, true, true, false, true]);
    assert_eq!(
        world.last_transaction()["changes"][1]["new"],
        json!({"id": {"t": "9"}, "note": {"t": "n"}, "late": {"t": "1"}})
    );
    assert_eq!(world.json("verify")[0]["digests_recomputed"], 6);
    world.assert_gaps(&[]);
}

fn rewriting_a_table_or_replacing_a_column_is_a_gap(version: u32) {
    let world = World::shop(version);
    world.db.run("INSERT INTO orders VALUES (1, 'paid', 'kept'); ALTER TABLE orders ALTER status SET DEFAULT 'new'");
    world.catch_up();
    for step in [
        "ALTER status TYPE text USING 'void'",
        "RENAME note TO memo; ALTER TABLE orders ALTER memo TYPE text USING ''",
        "RENAME memo TO note",
        "DROP note, ADD note text",
        "DROP note",
        "ADD note text",
    ] {
        world.db.run(&format!("ALTER TABLE orders {step}"));
        world.catch_up();
    }
    world.assert_gaps(&[("table_rewritten", ORDERS); 4]);
}

fn replacing_a_table_is_a_gap(version: u32) {
    let mut world = World::shop(version);
    world.db.run("DROP TABLE orders; CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)");
    world.halts("publication_invalid");
    world.init();
    let host = world.start_host();
    world.settle();
    assert_eq!(world.gaps()[0]["code"], "table_replaced");

    world.db.run("ALTER TABLE orders RENAME TO old_orders; ALTER TABLE elsewhere RENAME TO orders");
    let open = eventually("a gap is open", || world.status()["open_gaps"].get(0).cloned());
    assert_eq!((&open["code"], &open["tables"]), (&json!("table_replaced"), &json!(ORDERS)));
    world.init();
    world.settle();
    host.stop();
}

fn writing_a_table_under_another_name_is_a_gap(version: u32) {
    let world = World::shop(version);
    world.db.run("ALTER TABLE orders RENAME TO aside; INSERT INTO aside VALUES (1); ALTER TABLE aside RENAME TO orders");
    world.catch_up();
    assert!(world.gaps().iter().all(|gap| gap["code"] == "table_replaced"));
    assert_eq!(world.last_transaction()["verdict"], "unverifiable");

    let swap = "ALTER TABLE orders RENAME TO aside; ALTER TABLE elsewhere RENAME TO orders; ALTER TABLE aside RENAME TO elsewhere";
    world.db.run(&format!("{swap}; INSERT INTO orders VALUES (2); {swap}"));
    world.catch_up();
    world.assert_gaps(&[("table_replaced", ORDERS); 2]);
}

fn a_renamed_sensitive_column_stays_concealed(version: u32) {
    let world = World::shop(version);
    let rename = |from: &str, to: &str| format!("ALTER TABLE refunds RENAME {from} TO {to}");
    let write = |column: &str| format!("INSERT INTO refunds ({column}) VALUES ('SECRET')");
    let swap = [rename("iban", "x"), rename("memo", "iban"), rename("x", "memo")].join("; ");
    let host = world.start_host();
    world.db.run(&format!(
        "{}; INSERT INTO refunds (remark, iban) VALUES ('plain', 'SECRET')",
        rename("memo", "remark")
    ));
    world.settle();
    world.db.run(&rename("remark", "memo"));
    world
        .db
        .run(&[rename("iban", "briefly"), write("briefly"), rename("briefly", "iban")].join("; "));
    world.db.run(&[swap.clone(), write("memo"), swap].join("; "));
    world.db.run(&[rename("iban", "account"), write("account")].join("; "));
    world.settle();
    host.stop();
    world.db.run(
        &[
            "ALTER TABLE refunds DROP memo".into(),
            rename("account", "memo"),
            "ALTER TABLE refunds ADD iban text".into(),
            write("memo"),
        ]
        .join("; "),
    );
    world.catch_up();

    assert_eq!(world.transactions().len(), 5);
    assert_eq!(world.transactions()[0]["changes"][0]["new"]["remark"], json!({"t": "plain"}));
    assert!(!world.ok("log --json").contains("SECRET"));
}

fn routine_maintenance_raises_nothing(version: u32) {
    let schema = "CREATE TABLE orders (id int PRIMARY KEY); CREATE TABLE refunds (iban text);
                  INSERT INTO orders VALUES (0); ALTER TABLE orders ADD status text DEFAULT 'new'";
    let world = World::new(Setup { version, schema, ..SHOP });
    let routine = [
        "VACUUM (FULL, FREEZE)",
        "ANALYZE",
        "CREATE INDEX CONCURRENTLY ON orders (status)",
        "REINDEX TABLE orders",
        "CLUSTER orders USING orders_pkey",
        "GRANT SELECT ON ALL TABLES IN SCHEMA public, deedglass TO PUBLIC",
        "BEGIN; ALTER PUBLICATION deedglass_pub DROP TABLE orders; ALTER TABLE orders ALTER id TYPE bigint; ROLLBACK",
        "TRUNCATE orders",
    ];
    for (id, sql) in routine.iter().enumerate() {
        world.db.run(sql);
        world.db.run(&format!("INSERT INTO orders VALUES ({id} + 1)"));
    }
    world.catch_up();

    world.assert_gaps(&[]);
    let transactions = world.transactions();
    assert_eq!(each(&transactions, "verdict"), ["clean"; 9]);
    let flags: Vec<_> =
        transactions.iter().flat_map(|tx| tx["flags"].as_array().unwrap()).collect();
    assert_eq!(flags, ["truncate:public.orders"]);
}

fn generated_columns_never_stop_the_application(version: u32) {
    let schema = "CREATE TABLE orders (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED); CREATE TABLE refunds (iban text)";
    let world = World::new(Setup { version, schema, ..SHOP });
    world.db.run("INSERT INTO orders VALUES (1); UPDATE orders SET id = 2");
    world.catch_up();

    let tx = world.last_transaction();
    assert_eq!(tx["flags"], json!([]));
    if version < 18 {
        assert_eq!(tx["changes"][1]["new"], json!({"id": {"t": "2"}}));
        return assert_says(
            &world.ok("check"),
            &["generated twice of public.orders is in neither image"],
        );
    }
    assert_eq!(tx["changes"][1]["new"]["twice"], json!({"t": "4"}));
    world.db.run(
        "CREATE TABLE lines (id int PRIMARY KEY, half int GENERATED ALWAYS AS (id / 2) VIRTUAL)",
    );
    world.configure("[witness]\nwatched_tables = ['orders', 'lines']");
    assert_says(
        &world.fails(2, "init --apply"),
        &["virtual generated column half", "nothing was changed"],
    );
    world.db.run("UPDATE lines SET id = 1");
}

fn partitions_are_seen_through_their_root_and_their_changes_are_gaps(version: u32) {
    let schema = "CREATE TABLE refunds (id int, iban text) PARTITION BY RANGE (id);
                  CREATE TABLE low PARTITION OF refunds FOR VALUES FROM (0) TO (10)";
    let config = "writable_tables = ['refunds']\n[witness]\nwatched_tables = ['refunds']\nsensitive_columns = ['refunds.iban']";
    let mut world = World::bare(Setup { version, schema, config, ..SHOP });
    assert_says(&world.fails(2, "init --apply"), &["primary key"]);
    world.db.run("ALTER TABLE refunds ADD PRIMARY KEY (id)");
    world.init();
    assert_says(&world.ok("check"), &["leaves no trace"]);
    world.install("append-only", "tables = ['refunds']");
    world.install("writable-watched", "");
    world.catch_up();
    world.act("a", "INSERT INTO refunds VALUES (1, 'SECRET')");
    world.db.run("TRUNCATE low");
    world.catch_up();
    assert_eq!(world.transactions()[0]["tables"]["public.low"]["root"], "public.refunds");
    assert_eq!(each(&world.transactions(), "verdict"), ["clean", "violation"]);

    world.db.run("CREATE TABLE high PARTITION OF refunds FOR VALUES FROM (10) TO (20)");
    world.db.run("INSERT INTO refunds VALUES (11, 'SECRET'); UPDATE refunds SET iban = 'SECRET 2'");
    world.catch_up();
    assert_eq!(world.last_transaction()["flags"], json!(["old_image_missing:public.high"]));
    world.db.run("INSERT INTO refunds VALUES (2, 'SECRET')");
    world.db.run("ALTER TABLE refunds DETACH PARTITION low");
    world.catch_up();
    assert_eq!(world.last_transaction()["changes"][0]["table"], "public.low");
    world.db.run("DROP TABLE high");
    world.catch_up();

    let gap = |leaf| ("partitions_changed", leaf);
    let (high, low): (&[_], &[_]) =
        (&["public.high", "public.refunds"], &["public.low", "public.refunds"]);
    world.assert_gaps(&[gap(high), gap(low), gap(high)]);
    assert!(!world.ok("log --json").contains("SECRET"));
}

fn a_later_inheritance_child_is_a_gap_until_it_is_published(version: u32) {
    let mut world = World::shop(version);
    world.db.run("CREATE TABLE archived () INHERITS (orders); INSERT INTO archived VALUES (1)");
    world.catch_up();
    assert_eq!(world.status()["open_gaps"][0]["code"], "partitions_changed");

    world.init();
    world.catch_up();
    world.db.run("DELETE FROM orders");
    world.catch_up();
    let tx = world.last_transaction();
    assert_eq!(
        (&tx["verdict"], &tx["tables"]["public.archived"]["root"]),
        (&json!("clean"), &json!("public.orders"))
    );
}

const NESTED: &str = "CREATE TABLE top (id int PRIMARY KEY, iban text) PARTITION BY LIST (id);
                      CREATE TABLE middle PARTITION OF top DEFAULT PARTITION BY LIST (id);
                      CREATE TABLE leaf PARTITION OF middle FOR VALUES IN (1)";

fn a_partition_that_is_unlogged_or_gone_before_a_look_is_a_gap(version: u32) {
    let world = World::new(Setup {
        version,
        schema: NESTED,
        config: "[witness]\nwatched_tables = ['top']",
        ..SHOP
    });
    let create = "CREATE TABLE brief PARTITION OF middle FOR VALUES IN (2)";
    world.db.run(&format!("{create}; INSERT INTO top VALUES (2); DROP TABLE brief"));
    world.catch_up();
    world.assert_gaps(&[("partitions_changed", &["public.top"])]);
    assert_eq!(world.last_transaction()["verdict"], "unverifiable");

    world.db.run(create);
    world.catch_up();
    world.db.run(
        "ALTER TABLE brief SET UNLOGGED; INSERT INTO top VALUES (2); ALTER TABLE brief SET LOGGED",
    );
    world.catch_up();
    assert_says(world.gaps()[2]["detail"].as_str().unwrap(), &["may have been unlogged"]);
}

fn a_partition_conceals_what_any_ancestor_does(version: u32) {
    for config in [
        "[witness]\nwatched_tables = ['top']\nsensitive_columns = ['middle.iban']",
        "[witness]\nwatched_tables = ['middle']\nsensitive_columns = ['top.iban']",
    ] {
        let world = World::new(Setup { version, schema: NESTED, config, ..SHOP });
        world.db.run("INSERT INTO top VALUES (1, 'SECRET')");
        world.db.run("ALTER TABLE top RENAME iban TO old_iban; ALTER TABLE top ADD iban text");
        world.db.run("CREATE TABLE later PARTITION OF middle FOR VALUES IN (2); INSERT INTO top VALUES (2, 'SECRET', 'SECRET')");
        world.catch_up();
        assert_eq!(world.transactions().len(), 2);
        assert!(!world.ok("log --json").contains("SECRET"), "{config}");
    }
}
