//! The text of values: session settings and encodings.

use crate::prelude::*;

on_every_version!(
    values_read_the_same_whatever_the_settings,
    text_is_converted_here_and_bad_bytes_are_kept,
    xids_are_matched_past_32_bits
);

fn values_read_the_same_whatever_the_settings(version: u32) {
    let schema = "CREATE TABLE kinds (at timestamptz, span interval, ratio float8, raw bytea, class regclass, cost money)";
    let world = World::new(Setup {
        version,
        schema,
        config: "[witness]\nwatched_tables = ['kinds']",
        ..SHOP
    });
    let settings = [
        "TimeZone = 'Asia/Tokyo'",
        "DateStyle = 'German'",
        "IntervalStyle = iso_8601",
        "extra_float_digits = -5",
        "bytea_output = escape",
        "search_path = public",
        "quote_all_identifiers = on",
    ];
    settings[..4].iter().for_each(|setting| {
        drop(world.db.run(&format!("ALTER ROLE deedglass_witness SET {setting}")))
    });
    let host = world.start_host();
    settings.iter().for_each(|setting| drop(world.db.run(&format!("ALTER SYSTEM SET {setting}"))));
    world.db.run("SELECT pg_reload_conf()");
    until("the reload is through", || world.db.value("SHOW bytea_output") == "escape");
    world.db.run(r"INSERT INTO kinds VALUES ('2026-01-02 03:04:05+02', '26 hours', 0.1::float8 + 0.2, '\xdead', 'kinds', 1.5)");
    world.settle();
    host.stop();

    let text = |text: &str| json!({"t": text});
    let expected = json!({
        "at": text("2026-01-02 01:04:05+00"), "span": text("26:00:00"), "ratio": text("0.30000000000000004"),
        "raw": text(r"\xdead"), "class": text("public.kinds"), "cost": text("$1.50"),
    });
    assert_eq!(world.last_transaction()["changes"][0]["new"], expected);
}

fn text_is_converted_here_and_bad_bytes_are_kept(version: u32) {
    for (database, good, bad) in [
        ("TEMPLATE template0 ENCODING 'LATIN1'", r"caf\xe9", json!({"t": "\u{81}"})),
        ("TEMPLATE template0 ENCODING 'WIN1252'", r"caf\xe9", json!({"x": "81"})),
        ("TEMPLATE template0 ENCODING 'SQL_ASCII'", r"caf\xc3\xa9", json!({"x": "81"})),
    ] {
        let schema = r#"CREATE TABLE "thé" (id int PRIMARY KEY, "café" text, note text)"#;
        let world = World::new(Setup {
            version,
            database,
            schema,
            config: "[witness]\nwatched_tables = ['thé']",
            ..SHOP
        });
        world.db.run(&format!(r#"INSERT INTO "thé" VALUES (1, E'{good}', E'\x81')"#));
        world.catch_up();
        assert_eq!(
            world.last_transaction()["changes"][0]["new"],
            json!({"id": {"t": "1"}, "café": {"t": "café"}, "note": bad}),
            "{database}"
        );
    }
}

fn xids_are_matched_past_32_bits(version: u32) {
    let mut world = World::bare(Setup { version, ..SHOP });
    world.server.stop(Signal::SIGINT);
    Ran::of(
        world
            .server
            .program("pg_resetwal")
            .unwrap()
            .args(["--epoch", "3"])
            .arg(world.server.dir().join("data")),
    )
    .exits(0);
    world.start_server();
    world.init();
    world.catch_up();
    world.act("a", "INSERT INTO orders VALUES (1)");
    world.db.run(&format!("{}; {}", super::HIDE, super::RESTORE));
    world.catch_up();

    let tx = world.last_transaction();
    assert_eq!(
        (&tx["class"], &tx["action"]["xid8"]),
        (&json!("bound"), &json!(((3 << 32) + tx["xid"].as_u64().unwrap()).to_string()))
    );
    world.assert_gaps(&[("publication_changed", super::ORDERS)]);
    assert_eq!(world.records("event"), Vec::<Value>::new());
}
