//! The key, and the heads that a host signs and sends.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::api::Api;
use crate::support::receiver::{Answer, Receiver};

#[test]
fn keygen_prints_only_the_verifier_key_and_replaces_no_file() {
    let folder = Folder::new();
    let ran = folder.run("keygen example.com/orders -o orders.key").exits(0);
    let key = folder.read("orders.key");
    assert!(key.starts_with("PRIVATE+KEY+example.com/orders+"));
    assert!(ran.stdout.starts_with("example.com/orders+") && ran.stdout.lines().count() == 1);
    assert_eq!(ran.stderr, "");
    assert_eq!(folder.path("orders.key").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    assert_says(&folder.fails(2, "keygen other -o orders.key"), &["already exists"]);
    assert_eq!(folder.read("orders.key"), key);
    assert_says(&folder.fails(2, "keygen a+b -o other.key"), &["no space or `+`"]);
    assert_says(&folder.fails(2, "keygen other -o -"), &["never printed"]);
    for mistake in ["--key orders.key".into(), format!("--head {key}"), key] {
        let refusal = folder.fails(2, &format!("verify {mistake}"));
        assert!(refusal.contains("must stay secret") && !refusal.contains("PRIVATE"), "{refusal}");
    }
}

#[test]
fn a_key_that_is_written_out_or_wrong_is_refused_without_being_quoted() {
    let mut world = signed_shop("");
    let (key, secret) = (world.read("shop.key"), secret_of(&world).to_owned());
    for (config, cause) in [
        (format!("[store]\nsigning_key = '{}'", key.trim()), "must come from the environment"),
        (format!("{SIGNS}\nformer_keys = ['{}']", key.trim()), "must stay secret"),
        ("[[sinks]]\nkind = 'stdout'\nheads = true".into(), "needs a `signing_key`"),
    ] {
        world.configure(&format!("{}\n{config}", SHOP.config));
        let refusal = world.fails(2, "run --until-lsn now");
        assert!(refusal.contains(cause) && !refusal.contains(&secret), "{refusal}");
    }
    sign(&world, "");
    world.set_env("SHOP_SIGNING_KEY", &key[..key.len() - 3]);
    let refusal = world.fails(2, "run --until-lsn now");
    assert!(refusal.contains("does not hold a signing key") && !refusal.contains(&secret[..20]));
}

#[test]
fn each_commit_is_signed_and_an_idle_host_signs_again_and_tells_its_sinks() {
    let receiver = Receiver::start(|| Answer::Accept);
    let webhook = crate::alerts::webhook(&receiver);
    let mut world = signed_shop(&format!(
        "heartbeat = '200ms'\n{webhook}\nheads = true\n\
         [[sinks]]\nkind = 'file'\npath = 'heads.jsonl'\nheads = true\n\
         [[sinks]]\nkind = 'file'\nname = 'plain'\npath = 'alerts.jsonl'"
    ));
    world.set_env("PGWITNESS_LOG", "trace");
    let api = Api::start(&mut world);
    for id in 0..20 {
        world.act(&format!("a{id}"), &format!("INSERT INTO orders VALUES ({id})"));
        let status = world.status();
        assert_eq!(status["signed_head"]["head_n"], status["head_n"]);
    }
    world.settle();
    let mut before = signed_head(&world);
    until("an unchanged head is signed again", || {
        let now = api.get("/v1/connectors/shop/head");
        let is_again = now["checkpoint"] == before["checkpoint"] && now["stamp"] != before["stamp"];
        assert!(now["signed_at"].as_str() >= before["signed_at"].as_str());
        before = now;
        is_again
    });
    world.ok("verify --key shop.pub --max-age 1m");
    let log = api.host.stop();

    let last = signed_head(&world);
    for sent in [json_lines(&world.read("heads.jsonl")), receiver.accepted()] {
        assert_eq!(sent[0]["code"], "signing_started");
        assert!(sent.len() > 3);
        assert_eq!(sent.last(), Some(&last), "a host that ends sends its last head");
    }
    assert_eq!(each(&json_lines(&world.read("alerts.jsonl")), "type"), ["event"]);
    let verified = world.json("verify --key shop.pub --head heads.jsonl").remove(0);
    assert!(verified["signature"]["heads_extended"].as_u64() > Some(1));
    assert_says(&world.ok("verify"), &["not checked: its signature"]);
    assert_says(&world.fails(1, "verify --key shop.pub --max-age 1ms"), &["too long ago"]);
    assert!(!log.contains(secret_of(&world)));
    assert_eq!(world.files_holding(secret_of(&world)), ["shop.key"]);
}

#[test]
fn a_sink_that_refuses_heads_says_so_and_still_gets_its_alerts() {
    let receiver = Receiver::judging(|body| match body.starts_with(r#"{"type":"head""#) {
        true => Answer::Refuse("400 Bad Request"),
        false => Answer::Accept,
    });
    let sink = crate::alerts::webhook(&receiver);
    let world = signed_shop(&format!("heartbeat = '100ms'\n{sink}\nheads = true"));
    world.install("unruly", "");
    let host = world.start_host();
    until("status says so", || world.status()["sinks"][0]["failures"].as_u64() > Some(1));
    world.db.run("INSERT INTO orders VALUES (1, NULL, 'count')");
    until("the alert arrives", || receiver.accepted().iter().any(|it| it["code"] == "count"));
    assert_eq!(host.stop().matches("did not take a head").count(), 1);
}

#[test]
fn go_accepts_the_key_the_heads_and_the_proofs_and_refuses_a_changed_one() {
    let world = signed_shop("");
    world.install("unruly", "");
    let mut checkpoints = Vec::new();
    for round in 0..3 {
        checkpoints.push(save_head(&world, "saved.json")["checkpoint"].take());
        world.db.run(&format!(
            "DO $$ BEGIN FOR i IN 1..200 LOOP
               INSERT INTO orders VALUES ({round} * 1000 + i, NULL, CASE WHEN i % 7 = 0 THEN 'count' END);
               COMMIT;
             END LOOP; END $$"
        ));
        world.catch_up();
    }
    let (leaves, transactions) = (leaves(&world), world.transactions());
    assert!(leaves.len() > 600);
    let of = |tx: &Value| receipt(&world, &format!("{} --head saved.json", tx["n"]));
    let mut receipts: Vec<_> = transactions.iter().step_by(48).map(of).collect();
    world.ok(&format!("prune --before {}", transactions[550]["committed_at"].as_str().unwrap()));
    receipts.push(of(&transactions[599]));
    assert!(receipts.iter().all(|it| it["extends"][0]["path"][0].is_string()));

    let pruned = world.json("log").pop().unwrap();
    assert!(pruned["pruned"]["through"].as_u64() > Some(512));
    let question = json!({
        "signing_key": world.read("shop.key").trim(),
        "leaves": ([leaves, vec![pruned["hash"].clone()]].concat()),
        "checkpoints": checkpoints,
        "receipts": receipts,
    });
    assert_eq!(
        ask_go(&world, question.clone()).exits(0).stdout,
        "accepted 3 heads and 14 receipts\n"
    );
    for (place, other) in [
        ("/leaves/3", "/leaves/4"),
        ("/receipts/1/records/0/path/0", "/receipts/1/records/0/path/1"),
        ("/receipts/1/extends/0/path/0", "/receipts/1/extends/0/path/1"),
    ] {
        let mut changed = question.clone();
        *changed.pointer_mut(place).unwrap() = question.pointer(other).unwrap().clone();
        ask_go(&world, changed).exits(1);
    }
}

#[test]
fn heads_that_get_through_do_not_hide_that_alerts_fail() {
    let receiver = Receiver::judging(|body| match body.starts_with(r#"{"type":"head""#) {
        true => Answer::Accept,
        false => Answer::Refuse("503 Service Unavailable"),
    });
    let (sink, world) = (crate::alerts::webhook(&receiver), signed_shop(""));
    sign(&world, &format!("heartbeat = '100ms'\n{sink}\nheads = true"));
    world.install("unruly", "");
    let host = world.start_host();
    world.db.run("INSERT INTO orders VALUES (1, NULL, 'count')");
    until("the failures add up", || world.status()["sinks"][0]["failures"].as_u64() > Some(3));
    assert!(receiver.accepted().len() > 1);
    host.signal(Signal::SIGKILL);
}
