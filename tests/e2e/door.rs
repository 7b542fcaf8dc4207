//! What clients of the API, of the sinks and of the database can make the host do.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use crate::api::{Api, TOKEN};
use crate::prelude::*;
use crate::support::folder::BINARY;

fn connect(api: &Api) -> TcpStream {
    TcpStream::connect(api.base.split("//").nth(1).unwrap()).unwrap()
}

fn ask(api: &Api, path: &str, headers: &str) -> TcpStream {
    let mut socket = connect(api);
    write!(socket, "GET {path} HTTP/1.1\r\nhost: x\r\nconnection: close\r\n{headers}\r\n").unwrap();
    socket
}

fn ask_with_token(api: &Api, path: &str) -> TcpStream {
    ask(api, path, &format!("authorization: Bearer {TOKEN}\r\n"))
}

fn rest_of(mut socket: TcpStream) -> String {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn idle_strangers_take_few_files_and_lock_nobody_out() {
    let mut world = World::shop(NEWEST);
    world.set_env("PGWITNESS_API_TOKEN", TOKEN);
    let limited = ["-c", "ulimit -n 128; exec \"$0\" run --listen 127.0.0.1:0", BINARY];
    let api = Api::of(Running::spawn(world.program("sh").args(limited)));
    let mut strangers: Vec<_> = (0..300).map(|_| connect(&api)).collect();
    assert_eq!(api.get("/readyz")["ready"], true);

    world.db.run("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'deedglass_witness'");
    world.db.run("INSERT INTO orders VALUES (1)");
    world.settle();
    assert_eq!(rest_of(strangers.pop().unwrap()), "", "the last is closed for its silence");
    assert!(!api.host.stop().contains("Too many open files"));
}

#[test]
fn readiness_needs_no_token_and_then_names_nothing() {
    let mut world = World::shop(NEWEST);
    let api = Api::start(&mut world);
    assert_says(&rest_of(ask(&api, "/readyz", "")), &["200 OK", r#"{"ready":true}"#]);
    world.server.stop(Signal::SIGQUIT);
    until("it is not ready", || api.send("GET", "/readyz", TOKEN, "").1.contains("shop"));
    assert_says(&rest_of(ask(&api, "/readyz", "")), &["503", r#"{"ready":false}"#]);
}

#[test]
fn every_refusal_is_json() {
    let mut world = World::shop(NEWEST);
    let api = Api::start(&mut world);
    for (method, path, status) in [
        ("POST", "/v1/connectors", 405),
        ("DELETE", "/healthz", 405),
        ("GET", "/v1/connectors/%ff", 404),
        ("GET", "/v1/connectors/%ff/gaps", 404),
        ("GET", "/v1/connectors/shop/findings?%ff=%ff", 400),
        ("GET", "/nowhere", 404),
    ] {
        let (answered, body) = api.send(method, path, TOKEN, "");
        assert_eq!(answered, status, "{method} {path}");
        assert!(json_lines(&body)[0]["error"].is_string(), "{method} {path}: {body}");
    }
}

#[test]
fn pages_that_nobody_reads_are_bounded_and_so_is_one_of_escapes() {
    let mut world = World::shop(NEWEST);
    world.db.run(
        "INSERT INTO orders SELECT g, NULL, repeat('x', 1000000) FROM generate_series(1, 14) g",
    );
    world.db.run(
        "INSERT INTO orders SELECT g, NULL, repeat(chr(1), 1000000) FROM generate_series(21, 25) g",
    );
    let api = Api::start(&mut world);
    world.settle();
    let first = "/v1/connectors/shop/transactions?limit=1";
    let mut unread = Vec::new();
    let refusal = loop {
        let (mut socket, mut status) = (ask_with_token(&api, first), [0; 12]);
        socket.read_exact(&mut status).unwrap();
        if status.ends_with(b"503") {
            break rest_of(socket);
        }
        unread.push(socket);
    };
    assert_says(&refusal, &["retry-after", "yet to read"]);
    assert_eq!(unread.len(), 3, "48 MiB holds three of 14 MB");

    let page = api.get("/v1/connectors/shop/transactions?table=orders&key=21");
    let item = &page["items"][0];
    assert_eq!(
        [&item["total"], &item["changes"], &item["changes_omitted"]],
        [&json!(5), &json!([]), &json!(true)]
    );
    assert_says(page["warnings"][0].as_str().unwrap(), &["pgwitness show"]);
    drop(unread);
    until("there is room again", || {
        rest_of(ask_with_token(&api, first)).starts_with("HTTP/1.1 200")
    });
}

#[test]
fn the_api_can_be_served_over_tls_and_takes_a_renewed_certificate() {
    let mut world = World::shop(NEWEST);
    world.set_env("PGWITNESS_API_TOKEN", TOKEN);
    let issue = || {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        world.write("api.crt", issued.cert.pem());
        world.write("api.key", issued.signing_key.serialize_pem());
        ureq::tls::Certificate::from_pem(issued.cert.pem().as_bytes()).unwrap()
    };
    let old = issue();
    let serve = "run --listen 127.0.0.1:0 --tls-cert api.crt --tls-key";
    assert_says(
        &world.fails(2, &format!("{serve} api.crt")),
        &["api.crt holds no unencrypted key"],
    );
    let api = Api::of(world.spawn(&format!("{serve} api.key")));
    let answers_under = |root: &ureq::tls::Certificate<'static>| {
        let tls = ureq::tls::TlsConfig::builder().root_certs([root.clone()].into());
        let provider = rustls::crypto::aws_lc_rs::default_provider().into();
        let tls = tls.unversioned_rustls_crypto_provider(provider).build();
        let agent: ureq::Agent =
            ureq::Agent::config_builder().proxy(None).tls_config(tls).build().into();
        agent.get(format!("{}/healthz", api.base)).call().is_ok()
    };
    assert!(api.base.starts_with("https://") && answers_under(&old));
    let new = issue();
    assert!(answers_under(&new) && !answers_under(&old));
}

#[test]
fn a_huge_message_is_discarded_and_what_follows_is_read() {
    let world = World::shop(NEWEST);
    let emit = |transactional, prefix| {
        format!("SELECT pg_logical_emit_message({transactional}, {prefix}, repeat('x', 9000000))")
    };
    world.db.run(&emit(false, "'other'"));
    world.db.run(&format!("{}; INSERT INTO orders VALUES (1)", emit(true, "repeat('p', 5000000)")));
    world.db.run(&format!("{}; INSERT INTO orders VALUES (2)", emit(true, "'deedglass'")));
    world.db.run(&emit(false, "'deedglass'"));
    world.catch_up();
    let [plain, marked] = &world.transactions()[..] else { panic!("expected two transactions") };
    assert_eq!([&plain["class"], &plain["flags"]], [&json!("unattributed"), &json!([])]);
    assert_eq!(
        [&marked["class"], &marked["flags"]],
        [&json!("forged_marker"), &json!(["messages_truncated"])]
    );
    assert_eq!(each(&world.records("event"), "code"), ["forged_marker_nontx"]);
}

#[test]
fn a_stalled_reader_of_standard_output_does_not_keep_the_host_alive() {
    let world = World::shop(NEWEST);
    world.install("attribution", "tables = ['orders']");
    world.configure(&format!("{}\n[[sinks]]\nkind = 'stdout'", SHOP.config));
    let mut host =
        world.command("run").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    world.db.run("DO $$ BEGIN FOR id IN 1..400 LOOP INSERT INTO orders VALUES (id); COMMIT; END LOOP; END $$");
    world.settle();
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(host.id().cast_signed()), Signal::SIGTERM)
        .unwrap();
    until("it exits", || host.try_wait().unwrap().is_some());
    assert!(host.wait().unwrap().success());
    assert_ne!(world.status()["sinks"][0]["pending"], 0, "the pipe was full");
}
