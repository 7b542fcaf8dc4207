//! The NATS sink, against a real server.

use async_nats::ConnectOptions;
use rcgen::KeyPair;

use crate::connections::{authority, parameters};
use crate::prelude::*;
use crate::sharing::hashes;
use crate::support::nats::Nats;

fn shop() -> World {
    let world = World::shop(NEWEST);
    world.install("row-limit", "max_rows = 1");
    world
}

fn violate(world: &World, id: u32) {
    world.db.run(&format!("INSERT INTO orders VALUES ({id}), (-{id})"));
}

fn sink(world: &World, name: &str) -> Value {
    let sinks = world.status()["sinks"].take();
    sinks.as_array().unwrap().iter().find(|sink| sink["name"] == name).unwrap().clone()
}

fn await_error(world: &World, name: &str, phrase: &str) {
    until(&format!("the sink says: {phrase}"), || {
        sink(world, name)["last_error"].to_string().contains(phrase)
    });
}

fn hashes_in(nats: &Nats) -> Vec<Value> {
    nats.json("witness.records").iter().map(|record| record["hash"].clone()).collect()
}

#[test]
fn alerts_and_the_whole_chain_arrive_in_order_and_once() {
    let world = shop();
    let mut nats = Nats::start(&world, "max_payload: 20000");
    let sinks = nats.sink("witness.records", "records = true\ntimeout = '2s'")
        + &nats.sink("witness.alerts", "timeout = '2s'")
        + &nats.sink("witness.pager", "timeout = '2s'");
    world.configure(&format!("{}\n{sinks}", SHOP.config));
    violate(&world, 1);
    let host = world.start_host();
    await_error(&world, "witness.records", "no JetStream stream takes the subject witness.records");
    nats.add_stream();
    (2..=300).for_each(|id| violate(&world, id));
    world.db.run("INSERT INTO orders VALUES (0, repeat('é', 30000))");
    world.settle();
    let is_sent = || {
        ["witness.records", "witness.alerts", "witness.pager"]
            .iter()
            .all(|it| sink(&world, it)["pending"] == 0)
    };
    until("all is sent", is_sent);
    host.stop();

    // A store that has lost its notes sends it all again.
    let store = rusqlite::Connection::open(world.path(".pgwitness/shop.db")).unwrap();
    store.execute("DELETE FROM sinks", []).unwrap();
    drop(store);
    assert_eq!(sink(&world, "witness.records")["pending"], hashes(&world).len());
    nats.kill();
    let host = world.start_host();
    violate(&world, 301);
    await_error(&world, "witness.alerts", "cannot connect to NATS");
    nats.resume(&world);
    world.settle();
    until("all is sent", is_sent);
    host.stop();

    assert_eq!(hashes_in(&nats), hashes(&world));
    assert!(
        nats.messages("witness.records").len() >= hashes(&world).len() + 3,
        "one came in parts"
    );
    let lines = nats.json("witness.records").into_iter().map(|record| format!("{record}\n"));
    world.write("from-nats.jsonl", lines.collect::<String>());
    assert_eq!(world.json("verify from-nats.jsonl")[0]["head"]["hash"], world.status()["head"]);
    let (alerts, findings) = (nats.json("witness.alerts"), world.json("findings"));
    assert_eq!((each(&alerts, "head"), alerts.len()), (each(&findings, "hash"), 301));
    let first = nats.messages("witness.alerts").remove(0).headers.unwrap();
    assert_eq!(
        format!("{}@witness.alerts", each(&alerts, "id")[0]),
        first.get("Nats-Msg-Id").unwrap().as_str()
    );
    assert_eq!(nats.json("witness.pager"), alerts, "a second sink on the same stream");
}

#[test]
fn a_prune_leaves_what_the_sink_has_not_taken() {
    let world = shop();
    let nats = Nats::start(&world, "");
    world.configure(&format!(
        "{}\n{}",
        SHOP.config,
        nats.sink("witness.records", "records = true")
    ));
    violate(&world, 1);
    world.catch_up();
    let before = hashes(&world);
    assert_says(
        &world.ok("prune --before 1ms"),
        &["Removed 0 records", "until the sink witness.records has them"],
    );
    std::fs::rename(world.path("connectors"), world.path("away")).unwrap();
    assert_eq!(world.json("prune --before 1ms")[0]["removed"], 0);
    std::fs::rename(world.path("away"), world.path("connectors")).unwrap();
    let host = world.start_host();
    assert_eq!(world.json("prune --before 1ms")[0]["removed"], 0);

    nats.add_stream();
    until("it is sent", || sink(&world, "witness.records")["pending"] == 0);
    let said = world.ok("prune --before 1ms");
    assert!(!said.contains("Removed 0") && !said.contains("stay until"), "{said}");
    host.stop();
    assert!(hashes_in(&nats).starts_with(&before));
    assert_eq!(hashes_in(&nats).last(), hashes(&world).last());
}

#[test]
fn it_logs_in_by_password_token_or_nkey_and_over_tls() {
    let mut world = shop();
    let (ca, key) = (authority("ours"), KeyPair::generate().unwrap());
    world.write("ca.pem", ca.pem());
    world.write("other.pem", authority("theirs").pem());
    world.write("key.pem", key.serialize_pem());
    world.write(
        "cert.pem",
        parameters("localhost", &["localhost"]).signed_by(&key, &ca).unwrap().pem(),
    );
    let user = nkeys::KeyPair::new_user();
    world.write("user.nk", user.seed().unwrap() + "\n");
    world.write("other.nk", nkeys::KeyPair::new_user().seed().unwrap());
    let tls = "tls_cert = 'cert.pem'\ntls_key = 'key.pem'\ntls_ca =";
    let verified = ConnectOptions::new().add_root_certificates(world.path("ca.pem"));
    let cases = [
        (
            "authorization { user: witness, password: 'se/cr@t' }".to_owned(),
            ConnectOptions::with_user_and_password("witness".into(), "se/cr@t".into()),
            [
                ("nats://witness:hunter2@", String::new()),
                ("nats://witness:se%2Fcr%40t@", String::new()),
            ],
        ),
        (
            "authorization { token: sesame }".into(),
            ConnectOptions::with_token("sesame".into()),
            [("nats://hunter2@", String::new()), ("nats://sesame@", String::new())],
        ),
        (
            format!("authorization {{ users: [{{ nkey: {} }}] }}", user.public_key()),
            ConnectOptions::with_nkey(user.seed().unwrap()),
            [
                ("nats://", "credentials = 'other.nk'".into()),
                ("nats://", "credentials = 'user.nk'".into()),
            ],
        ),
        (
            "tls { cert_file: cert.pem, key_file: key.pem, ca_file: ca.pem, verify: true }".into(),
            verified.add_client_certificate(world.path("cert.pem"), world.path("key.pem")),
            [("tls://", format!("{tls} 'other.pem'")), ("tls://", format!("{tls} 'ca.pem'"))],
        ),
    ];
    for (id, (server_config, options, [wrong, right])) in (1..).zip(cases) {
        let mut nats = Nats::start(&world, &server_config);
        nats.options = options;
        nats.add_stream();
        violate(&world, id);
        let mut start = |(login, keys): (&str, String)| {
            world.set_env("NATS_URL", format!("{login}localhost:{}", nats.port));
            let sink = "[[sinks]]\nkind = 'nats'\nurl = '${NATS_URL}'\nsubject = 'witness.alerts'";
            world.configure(&format!("{}\n{sink}\n{keys}", SHOP.config));
            world.start_host()
        };
        let mut host = start(wrong);
        host.wait_for("cannot connect to NATS");
        host.signal(Signal::SIGKILL);
        assert!(!host.output().contains("hunter2") && nats.messages("witness.alerts").is_empty());
        drop(host);
        let host = start(right);
        until("the alert arrives", || nats.messages("witness.alerts").len() == 1);
        host.stop();
    }
}

#[test]
fn a_mistake_in_its_config_is_named() {
    let folder = Folder::new();
    folder.write("not.creds", "hunter2");
    let good = "kind = 'nats'\nurl = 'nats://127.0.0.1:1'\nsubject = 'a'";
    for (keys, phrase) in [
        ("kind = 'nats'\nurl = 'nats://127.0.0.1:1'".to_owned(), "takes `url` and `subject`"),
        (good.replace("'a'", "'a.*'"), "no space or wildcard"),
        (good.replace("'a'", "\"a\\r\\nPUB b\""), "no space or wildcard"),
        (good.replace("nats://", "https://hunter2@"), "nats:// or tls://"),
        (format!("{good}\nrecords = true\ncodes = ['x']"), "on a second sink"),
        (format!("{good}\ntls_cert = 'cert.pem'"), "go together"),
        (format!("{good}\ntls_ca = 'absent.pem'"), "there is no file absent.pem"),
        (format!("{good}\ncredentials = 'not.creds'"), "neither a user's credentials"),
        ("kind = 'stdout'\nrecords = true".into(), "only a nats sink"),
    ] {
        let config =
            format!("witness_dsn = 'host=127.0.0.1 port=1'\n{}\n[[sinks]]\n{keys}", SHOP.config);
        folder.write("connectors/shop.toml", config);
        let printed = folder.fails(2, "run --until-lsn now");
        assert!(printed.contains(phrase) && !printed.contains("hunter2"), "{printed}");
    }
}
