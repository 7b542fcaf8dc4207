//! When a log goes on, and when a new one starts.

use std::collections::BTreeMap;
use std::time::Duration;

use super::*;
use crate::support::folder::BINARY;

const ALERTS: &str = "[[sinks]]\nkind = 'file'\npath = 'alerts.jsonl'";

fn insert(world: &World, id: u32) {
    world.act(&format!("a{id}"), &format!("INSERT INTO orders VALUES ({id})"));
    world.catch_up();
}

fn shell(world: &World, script: &str) {
    Ran::of(world.program("sh").args(["-ec", script])).exits(0);
}

#[test]
fn a_restored_store_starts_a_new_log_that_is_linked_and_fails_a_head_from_the_lost_time() {
    let ways = [
        ("\"$0\" backup copy.db", "rm .pgwitness/shop.db*; cp copy.db .pgwitness/shop.db"),
        ("cp -a .pgwitness copy", "rm -r .pgwitness; mv copy .pgwitness"),
        ("cp -a .pgwitness copy", "cp -a copy/. .pgwitness"),
    ];
    for (save, restore) in ways {
        let world = signed_shop(ALERTS);
        insert(&world, 1);
        shell(&world, &save.replace("$0", BINARY));
        let copied = save_head(&world, "copied.json");
        // The slot does not move for this, so only the store's own files can tell.
        world.ok("silence --for 1m --note lost");
        let lost = save_head(&world, "lost.json");
        assert_eq!(lost["origin"], copied["origin"]);
        shell(&world, restore);
        world.ok("verify --key shop.pub");
        assert_says(&world.fails(1, "verify --key shop.pub --head lost.json"), &["is missing"]);

        insert(&world, 2);
        world.assert_gaps(&[]);
        let (event, head) = (log_events(&world).pop().unwrap(), signed_head(&world));
        assert_eq!(event["code"], "log_restarted", "{restore}");
        assert_eq!(event["log"]["previous"], copied["checkpoint"]);
        assert!(event["log"]["origin"] == head["origin"] && head["origin"] != lost["origin"]);
        let alert = json_lines(&world.read("alerts.jsonl")).pop().unwrap();
        assert_eq!((&alert["data"], &alert["severity"]), (&event, &json!("warning")));
        assert_says(
            &world.ok("verify --key shop.pub --head copied.json"),
            &["new log began 1 time"],
        );
        assert_says(&world.fails(1, "verify --key shop.pub --head lost.json"), &["was restored"]);
    }
}

#[test]
fn a_copy_that_is_taken_at_once_does_not_sign_for_the_same_log() {
    let world = signed_shop("");
    let silence = format!("{BINARY} silence --for 1s --note");
    shell(
        &world,
        &format!("{silence} x; cp -a .pgwitness copy; {silence} a; {silence} b --data-dir copy"),
    );
    let of_copy = world.json("status --data-dir copy").remove(0);
    assert_ne!(of_copy["signed_head"]["origin"], signed_head(&world)["origin"]);
    assert_eq!(each(&log_events(&world), "code"), ["signing_started"]);
}

#[test]
fn the_heads_of_several_connectors_in_one_file_are_told_apart() {
    let world = signed_shop("");
    world.write("connectors/second.toml", world.read("connectors/shop.toml"));
    insert(&world, 1);
    world.ok("run --connector second --until-lsn now");
    world.write("all.json", world.ok("status --json"));
    insert(&world, 2);
    for connector in ["shop", "second"] {
        let verified = world.ok(&format!("verify -c {connector} --key shop.pub --head all.json"));
        assert_says(&verified, &["extends 1 saved head"]);
    }
    world.write("a1.json", world.ok("receipt -c shop a1 --head all.json"));
    world.ok("verify a1.json --key shop.pub --head all.json");
}

#[test]
fn a_slot_that_is_ahead_starts_a_new_log_whatever_the_files_say() {
    let world = signed_shop("");
    let origin = signed_head(&world)["origin"].take();
    world.db.run("INSERT INTO orders VALUES (1)");
    until("the slot is free", || world.slot("active") == "f");
    world
        .db
        .run("SELECT pg_replication_slot_advance('pgwitness_shop', pg_current_wal_flush_lsn())");
    world.catch_up();
    assert_eq!(each(&world.gaps(), "code"), ["slot_advanced"]);
    assert_says(log_events(&world)[1]["detail"].as_str().unwrap(), &["the slot is ahead"]);
    assert_ne!(signed_head(&world)["origin"], origin);
}

#[test]
fn through_kills_every_head_is_of_the_one_tree() {
    let world = signed_shop(
        "heartbeat = '100ms'\n[[sinks]]\nkind = 'file'\npath = 'heads.jsonl'\nheads = true",
    );
    let (mut random, mut checkpoints, mut id) = (fastrand::Rng::with_seed(1), BTreeMap::new(), 0);
    for _ in 0..12 {
        let host = world.start_host();
        for _ in 0..random.u8(1..30) {
            id += 1;
            world.db.run(&format!("INSERT INTO orders VALUES ({id})"));
            let head = signed_head(&world);
            checkpoints.insert(head["checkpoint"].to_string(), head["checkpoint"].clone());
        }
        world.db.run("UPDATE orders SET note = random()::text");
        std::thread::sleep(Duration::from_micros(random.u64(..8000)));
        drop(host);
    }
    world.catch_up();
    assert!(checkpoints.len() > 30);
    let checkpoints = Vec::from_iter(checkpoints.into_values());
    ask_go(&world, json!({"leaves": leaves(&world), "checkpoints": checkpoints})).exits(0);
    world.ok("verify --key shop.pub --head heads.jsonl");
}

#[test]
fn a_store_of_the_release_starts_signing_and_its_records_are_covered_from_then() {
    let mut world = World::bare(SHOP);
    world.init();
    crate::compatibility::unpack("1.0.0", &world);
    use_new_key(&mut world, "shop");
    sign(&world, "");
    assert_says(&world.fails(2, "receipt first"), &["not signed", "pgwitness run"]);
    assert_says(&world.fails(1, "verify --key shop.pub"), &["no signed head"]);
    let found = world.status()["head_n"].clone();
    world.halts("system_changed");

    let signature = world.json("verify --key shop.pub").remove(0)["signature"].take();
    assert_eq!(
        (&signature["adopted"]["after"], &signature["adopted"]["through"]),
        (&json!(0), &found)
    );
    let receipt = receipt(&world, "first");
    world.write("first.json", receipt.to_string());
    assert_says(&world.ok("verify first.json --key shop.pub"), &["action first", "signed late"]);
    ask_go(&world, json!({"leaves": leaves(&world), "receipts": [receipt]})).exits(0);
}

#[test]
fn a_key_is_rotated_within_the_log_if_the_former_is_named_and_otherwise_starts_another() {
    let mut world = signed_shop("");
    insert(&world, 1);
    let first = save_head(&world, "first.json");
    world.write("old-receipt.json", world.ok("receipt a1"));

    use_new_key(&mut world, "second");
    assert_says(&world.fails(2, "prune --before 1ms"), &["export the right key"]);
    sign(&world, &format!("former_keys = ['{}']", world.read("shop.pub").trim()));
    insert(&world, 2);
    assert_eq!(signed_head(&world)["origin"], first["origin"]);
    world.ok("verify old-receipt.json --key shop.pub");
    assert_says(&world.fails(1, "verify --key shop.pub"), &["signed by second.example+"]);
    assert_says(&world.fails(2, "verify --key second.pub --head first.json"), &["shop.example+"]);
    let both = world.json("verify --key second.pub --key shop.pub --head first.json").remove(0);
    assert!(both["signature"]["adopted"].is_null());

    use_new_key(&mut world, "third");
    insert(&world, 3);
    let third = world.json("verify --key third.pub --key shop.pub --head first.json").remove(0);
    assert!(third["signature"]["origin"].as_str().unwrap().starts_with("third.example/"));
    assert_eq!(third["signature"]["adopted"]["after"], 0);
    let codes = ["signing_started", "signing_key_rotated", "log_restarted"];
    assert_eq!(each(&log_events(&world), "code"), codes);
}

#[test]
fn a_running_host_takes_up_a_key_changes_it_and_says_when_it_is_removed() {
    let mut world = World::shop(NEWEST);
    use_new_key(&mut world, "next");
    let next = world.read("next.key");
    world.set_env("NEXT", next);
    use_new_key(&mut world, "shop");
    let host = world.start_host();
    for (config, key) in [(SIGNS, "shop.pub"), ("[store]\nsigning_key = '${NEXT}'", "next.pub")] {
        world.configure(&format!("{}\n{config}", SHOP.config));
        until("it signs", || signed_head(&world)["key"] == world.read(key).trim());
        world.ok(&format!("verify --key {key}"));
    }
    assert_eq!(each(&log_events(&world), "code"), ["signing_started", "signing_key_rotated"]);

    world.configure(&format!("{}\n{ALERTS}", SHOP.config));
    until("it says so", || !world.json("log --code policy_weakened").is_empty());
    host.stop();
    assert_says(&world.read("alerts.jsonl"), &["no longer signed"]);
    assert_says(&world.fails(1, "verify --key next.pub"), &["are not signed"]);
    assert_says(&world.ok("status"), &["no longer; it was up to record"]);
    world.ok("verify");
}

#[test]
fn a_prune_and_whatever_else_adds_to_a_signed_chain_needs_the_key() {
    let mut world = signed_shop("");
    (1..=3).for_each(|id| insert(&world, id));
    save_head(&world, "saved.json");
    insert(&world, 4);
    let (host, key) = (world.start_host(), world.env.remove("SHOP_SIGNING_KEY").unwrap());
    assert_says(&world.fails(2, "prune --before 1ms"), &["it is signed", "SHOP_SIGNING_KEY"]);
    use_new_key(&mut world, "other");
    assert_says(&world.fails(2, "prune --before 1ms"), &["not signed with the key"]);
    host.stop();
    world.env.remove("SHOP_SIGNING_KEY");
    for command in ["prune --before 1ms", "silence --for 1m --note why"] {
        assert_says(&world.fails(2, command), &["it is signed", "SHOP_SIGNING_KEY"]);
    }
    world.configure(SHOP.config);
    assert_says(&world.fails(2, "prune --before 1ms"), &["it is signed", "store.signing_key"]);
    assert_eq!(world.transactions().len(), 4);

    sign(&world, "");
    world.set_env("SHOP_SIGNING_KEY", key);
    let host = world.start_host();
    assert!(world.json("prune --before 1ms")[0]["removed"].as_u64() > Some(4));
    host.stop();
    world.ok("silence --for 1m --note why");
    assert_says(&world.ok("verify --key shop.pub --head saved.json"), &["extends 1 saved head"]);
    world.write("export.jsonl", world.ok("log --json"));
    world.ok("verify export.jsonl --key shop.pub");
    let against_saved = "verify export.jsonl --key shop.pub --head saved.json";
    assert_says(&world.fails(1, against_saved), &["was pruned", "--head"]);
    world.write("export.jsonl", world.ok("log --json --head saved.json"));
    world.ok(against_saved);
}

#[test]
fn a_replay_finds_what_the_host_did_though_signing_starts_and_stops() {
    let mut world = World::shop(NEWEST);
    world.install("unruly", "");
    world.catch_up();
    use_new_key(&mut world, "shop");
    sign(&world, "");
    world.catch_up();
    world.configure(SHOP.config);
    world.db.run("INSERT INTO orders VALUES (1, NULL, 'count')");
    world.catch_up();
    assert_eq!(each(&world.records("event"), "code"), ["signing_started", "policy_weakened"]);
    world.write("export.jsonl", world.ok("log --json"));
    assert_eq!(world.json("replay export.jsonl"), crate::replay::unlinked(world.json("findings")));
}
