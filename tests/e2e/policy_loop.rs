//! Changing a policy: comparing it with the last, its state, and adding and removing plugins.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::pki_types::PrivatePkcs8KeyDer;
use sha2::{Digest, Sha256};

use crate::prelude::*;

#[test]
fn a_baseline_shows_the_findings_and_verdicts_that_a_policy_adds_and_removes() {
    let folder = Folder::new();
    let rule = |condition: &str| {
        format!("rules = [{{ table = 't', code = 'odd', condition = '{condition}' }}]")
    };
    folder.install("alert", &rule("new.id in [1, 2]"));
    std::fs::rename(folder.path("plugins"), folder.path("old")).unwrap();
    folder.install("alert", &rule("new.id in [2, 3, 5]"));
    let tx = |id| {
        format!(
            r#"{{"type":"transaction","changes":[{{"op":"I","table":"t","new":{{"id":{id}}}}}]}}"#
        )
    };
    let gap = r#"{"type":"gap","code":"c","from_lsn":"0/4","to_lsn":"0/5"}"#.to_owned();
    folder.write("in.jsonl", (1..=5).map(tx).chain([gap]).collect::<Vec<_>>().join("\n"));

    let lines = folder.json("replay in.jsonl --baseline old");
    let brief = |it: &Value| {
        json!([it["commit_lsn"], it["diff"], it["plugin"], it["baseline"], it["verdict"]])
    };
    assert_eq!(
        json!(lines.iter().map(brief).collect::<Vec<_>>()),
        json!([
            ["0/1", "removed", "alert", null, null],
            ["0/3", "added", "alert", null, null],
            ["0/5", "added", "alert", null, null],
            ["0/1", null, null, "violation", "clean"],
            ["0/3", null, null, "clean", "violation"],
            ["0/5", null, null, "unverifiable", "violation"],
        ])
    );
    assert_says(
        &folder.fails(1, "replay in.jsonl --baseline old --fail-on violation"),
        &[
            "  - violation alert odd",
            "0/3  clean → violation",
            "3 verdicts changed; 2 findings added, 1 removed",
        ],
    );
    assert_says(
        &folder.ok("replay in.jsonl --baseline plugins --fail-on gap"),
        &["0 verdicts changed"],
    );
    assert_says(&folder.fails(2, "replay in.jsonl --baseline nowhere"), &["nowhere"]);
}

#[test]
fn state_is_shown_reset_and_seeded_live_or_not_and_a_replay_agrees() {
    let world = World::shop(NEWEST);
    world.install("unruly", "");
    let count = || world.db.run("INSERT INTO orders SELECT count(*), NULL, 'count' FROM orders");
    (0..3).for_each(|_| drop(count()));
    world.catch_up();
    assert_eq!(
        world.json("plugin state unruly"),
        [json!({"key": "calls", "text": "3", "hex": "33"})]
    );
    world.write("three.jsonl", world.ok("log --json"));

    world.ok("plugin state unruly --reset --by ops");
    assert_says(&world.ok("plugin state unruly"), &["no state"]);
    let host = world.start_host();
    for change in ["--seed three.jsonl", "--reset"] {
        count();
        world.settle();
        world.ok(&format!("plugin state unruly {change}"));
    }
    count();
    world.settle();
    host.stop();
    count();
    world.catch_up();

    world.write("all.jsonl", world.ok("log --json"));
    for command in ["findings", "replay all.jsonl"] {
        let counts: Vec<_> =
            world.json(command).into_iter().filter(|it| it["code"] == "count").collect();
        assert_eq!(each(&counts, "message"), ["1", "2", "3", "1", "4", "1", "2"], "{command}");
    }
    let events = world.records("event");
    assert_eq!(each(&events, "code"), ["plugin_state_set", "policy_weakened"].repeat(3));
    assert_eq!(events[1]["detail"], "the state of the plugin unruly was reset by ops");
    world.ok("verify all.jsonl");
    assert_says(&world.fails(2, "plugin state unrully"), &["unruly"]);
}

/// Serves the component at `/p.wasm`, a redirect to it at `/moved/p.wasm`, and one to HTTP at `/plain/p.wasm`.
fn serve_over_tls(folder: &mut Folder, component: Vec<u8>) -> String {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    folder.write("root.pem", issued.cert.pem());
    let key = PrivatePkcs8KeyDer::from(issued.signing_key.serialize_der());
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    )
    .with_safe_default_protocol_versions()
    .unwrap()
    .with_no_client_auth();
    let config =
        Arc::new(config.with_single_cert(vec![issued.cert.der().clone()], key.into()).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut tls = rustls::StreamOwned::new(
                rustls::ServerConnection::new(config.clone()).unwrap(),
                socket,
            );
            let lines = BufReader::new(&mut tls).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let (status, body) =
                match request.first().and_then(|line| line.split([' ', '?']).nth(1)) {
                    Some("/p.wasm") => ("200 OK".into(), &component[..]),
                    Some("/moved/p.wasm") => ("302 Found\r\nLocation: /p.wasm".into(), &[][..]),
                    Some("/plain/p.wasm") => {
                        (format!("302 Found\r\nLocation: http://{address}/p.wasm"), &[][..])
                    }
                    _ => ("404 Not Found".into(), &[][..]),
                };
            let head = format!(
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            let _ = tls.write_all(&[head.as_bytes(), body].concat()).and_then(|()| tls.flush());
        }
    });
    format!("https://{address}")
}

#[test]
fn a_plugin_is_added_from_a_url_by_its_hash_and_removed() {
    let (mut folder, component) =
        (Folder::new(), std::fs::read(guests::component("row-limit")).unwrap());
    let (url, hash) =
        (serve_over_tls(&mut folder, component.clone()), hex::encode(Sha256::digest(&component)));
    assert_says(
        &folder.fails(2, &format!("plugin add {url}/p.wasm --sha256 {hash}")),
        &["certificate"],
    );
    folder.set_env("SSL_CERT_FILE", "root.pem");
    for (arguments, phrase) in [
        (format!("{url}/p.wasm"), "needs --sha256"),
        (format!("{url}/p.wasm --sha256 {}", "0".repeat(64)), "nothing was installed"),
        (format!("{url}/gone/p.wasm?token=s3cret --sha256 {hash}"), "404"),
        (format!("{url}/plain/p.wasm --sha256 {hash}"), "not https"),
        (format!("{url}/..wasm --sha256 {hash}"), "NAME.wasm"),
        (format!("{}/p.wasm --sha256 {hash}", url.replace("https", "http")), "https://"),
    ] {
        let printed = folder.fails(2, &format!("plugin add {arguments}"));
        assert!(printed.contains(phrase) && !printed.contains("s3cret"), "{printed}");
    }
    assert!(!folder.path("plugins").exists());
    folder.ok(&format!("plugin add {url}/moved/p.wasm --sha256 {hash}"));
    assert_eq!(std::fs::read(folder.path("plugins/p.wasm")).unwrap(), component);

    folder.write("plugins/twin.toml", "wasm = './p.wasm'");
    let settings = folder.read("plugins/p.toml");
    assert_says(&folder.fails(2, "plugin remove p"), &["twin uses"]);
    folder.ok("plugin remove twin");
    let kept = folder.json("plugin remove p").remove(0);
    assert_eq!(folder.read(kept["settings"].as_str().unwrap()), settings);
    assert!(folder.json("plugin list").iter().all(|plugin| plugin["installed"] == false));
    assert_says(&folder.fails(2, "plugin remove ../p"), &["there is no plugin"]);
}
