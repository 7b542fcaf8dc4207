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

#[test]
fn every_encoding_reads_as_postgres_reads_it_and_binds_actions() {
    for (encoding, bytes) in [
        ("KOI8U", "ae"),
        ("EUC_CN", "a1a4"),
        ("EUC_JIS_2004", "a4f7"),
        ("EUC_TW", "8ea2a1a1"),
        ("EUC_JP", "8fabb1"),
    ] {
        let database = format!("TEMPLATE template0 ENCODING '{encoding}'").leak();
        let mut world = World::bare(Setup { database, ..SHOP });
        let word = format!("convert_from('\\x{bytes}', '{encoding}')");
        let text = world.db.value(&format!("SELECT {word}"));
        world.db.run(&format!(r#"CREATE TABLE "t{text}" ("c{text}" text PRIMARY KEY)"#));
        world.configure(&format!("[witness]\nwatched_tables = ['\"t{text}\"']"));
        world.init();
        world.catch_up();
        world.db.run(&format!(r#"{}; INSERT INTO "t{text}" VALUES ({word})"#, begin_action(&text)));
        world.catch_up();
        let tx = world.last_transaction();
        assert_eq!(
            [&tx["class"], &tx["verdict"], &tx["action"]["action_id"]],
            ["bound", "clean", &text],
            "{encoding}"
        );
        assert_eq!(tx["changes"][0]["new"], json!({format!("c{text}"): {"t": text}}), "{encoding}");
    }
}

#[test]
fn an_action_id_that_is_not_text_still_binds() {
    let world = World::new(Setup { database: "TEMPLATE template0 ENCODING 'SQL_ASCII'", ..SHOP });
    world.db.run(r"SELECT FROM deedglass.begin_action(E'a\xff', '', '', '', ''); INSERT INTO orders VALUES (1)");
    world.catch_up();
    assert_eq!(world.last_transaction()["class"], "bound");
}

#[test]
fn a_domain_over_a_domain_has_one_name() {
    let schema = "CREATE DOMAIN amount AS int; CREATE DOMAIN price AS amount; CREATE TABLE t (id price PRIMARY KEY)";
    let world = World::new(Setup { schema, config: "[witness]\nwatched_tables = ['t']", ..SHOP });
    world.db.run("INSERT INTO t VALUES (1)");
    world.catch_up();
    for record in [world.records("boundary").pop().unwrap(), world.last_transaction()] {
        assert_eq!(record["tables"]["public.t"]["columns"][0]["type"], "int4", "{record}");
    }
}

#[test]
fn retention_does_not_trust_the_time_that_an_origin_chooses() {
    let world = World::shop(NEWEST);
    let before = world
        .db
        .value("SELECT replace((clock_timestamp() AT TIME ZONE 'UTC')::text, ' ', 'T') || 'Z'");
    let replica = world.session();
    replica.run("SELECT pg_replication_origin_create('up'); SELECT pg_replication_origin_session_setup('up')");
    replica.run("SELECT pg_replication_origin_xact_setup('0/1', '2001-01-01'); INSERT INTO orders VALUES (1)");
    world.catch_up();
    assert!(world.last_transaction()["committed_at"].as_str().unwrap().starts_with("2001"));
    world.ok(&format!("prune --before {before}"));
    assert_eq!(world.transactions().len(), 1);
    world.ok("prune --before 1ms");
    assert_eq!(world.transactions().len(), 0);
}
