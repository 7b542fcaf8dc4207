//! `verify` and `prune`.

use sha2::{Digest, Sha256};

use crate::prelude::*;

fn world_with_orders(count: u32) -> World {
    let world = World::shop(NEWEST);
    (0..count).for_each(|id| {
        drop(world.db.run(&format!("INSERT INTO orders VALUES ({id}, 'paid', E'é\\n😀')")))
    });
    world.catch_up();
    world
}

/// A record's hash, by the documented rule.
fn hash(record: &Value) -> String {
    let mut fields = record.as_object().unwrap().clone();
    fields.retain(|field, _| field != "hash" && field != "verdict");
    format!(
        "sha256:{}",
        hex::encode(Sha256::digest(serde_json_canonicalizer::to_vec(&fields).unwrap()))
    )
}

fn chain_again(records: &mut [Value], from: usize) {
    for index in from..records.len() {
        records[index]["prev"] = records[index - 1]["hash"].clone();
        records[index]["hash"] = hash(&records[index]).into();
    }
}

/// The number of the first bad record, if there is one.
fn first_fault(world: &World, records: &[Value], arguments: &str) -> Option<u64> {
    let export: String = records.iter().map(|record| format!("{record}\n")).collect();
    let ran = world.run_with_input(&format!("verify - --json {arguments}"), export.as_bytes());
    let fault = json_lines(&ran.stdout)[0]["fault"]["n"].as_u64();
    ran.exits(fault.is_some().into());
    fault
}

#[test]
fn verify_names_the_first_record_changed_removed_or_reordered() {
    let world = world_with_orders(5);
    let records = world.json("log");
    assert!(records.iter().all(|record| record["hash"] == hash(record)));
    let head = format!("--head {}", world.status()["head"].as_str().unwrap());
    let tampered = |tamper: &dyn Fn(&mut Vec<Value>), arguments: &str| {
        let mut copy = records.clone();
        tamper(&mut copy);
        first_fault(&world, &copy, arguments)
    };
    let forge =
        |records: &mut Vec<Value>| records[3]["changes"][0]["new"]["status"] = json!({"t": "void"});
    let rewrite_tail = |records: &mut Vec<Value>| {
        records[3]["xid"] = 1.into();
        chain_again(records, 3);
    };

    assert_eq!(tampered(&|_| {}, &head), None);
    assert_eq!(tampered(&forge, ""), Some(4));
    assert_eq!(tampered(&|records| drop(records.remove(3)), ""), Some(4));
    assert_eq!(tampered(&|records| drop(records.remove(0)), ""), Some(1));
    assert_eq!(tampered(&|records| records.swap(3, 4), ""), Some(4));
    assert_eq!(tampered(&rewrite_tail, ""), None);
    assert!(tampered(&rewrite_tail, &head).is_some());
    assert_eq!(tampered(&|records| records.truncate(5), ""), None);
    assert_eq!(tampered(&|records| records.truncate(5), &head), Some(6));
    let forge_and_chain = |records: &mut Vec<Value>| {
        forge(records);
        chain_again(records, 3);
    };
    assert_eq!(tampered(&forge_and_chain, ""), Some(4));
}

#[test]
fn verify_notices_a_damaged_store() {
    let world = world_with_orders(3);
    assert_says(&world.ok("verify"), &["3 digests recomputed"]);
    let store = rusqlite::Connection::open(world.path(".pgwitness/shop.db")).unwrap();
    store.execute("UPDATE blocks SET lines = substr(lines, 1, 40) WHERE first_n = 3", []).unwrap();
    assert_says(&world.fails(1, "verify"), &["record 3 cannot be read"]);
    assert_says(&world.fails(2, "log"), &["damaged"]);
}

#[test]
fn pruning_frees_disk_and_leaves_a_chain_that_verifies_and_replays() {
    let world = world_with_orders(1);
    world.install("attribution", "tables = ['orders']");
    let host = world.start_host();
    for id in 100..130 {
        world.db.run(&format!("INSERT INTO orders SELECT {id}, string_agg(md5(random()::text), '') FROM generate_series(1, 5000)"));
    }
    world.settle();
    let cut = world.db.value("SELECT to_json(clock_timestamp()) #>> '{}'");
    world.db.run("INSERT INTO orders VALUES (-1)");
    world.settle();

    let pruned = world.json(&format!("prune --before {cut}")).remove(0);
    assert!(
        pruned["removed"].as_u64() > Some(60) && pruned["freed_bytes"].as_u64() > Some(2_000_000),
        "{pruned}"
    );
    assert_eq!(world.json(&format!("prune --before {cut}"))[0]["removed"], 0);
    world.db.run("INSERT INTO orders VALUES (-2)");
    world.settle();
    host.stop();

    let records = world.json("log");
    assert_eq!(each(&records[..3], "type"), ["boundary", "plugins", "transaction"]);
    world.ok("verify");
    assert_eq!(first_fault(&world, &records, ""), None);
    for removed in 0..3 {
        let without = [&records[..removed], &records[removed + 1..]].concat();
        assert!(
            first_fault(&world, &without, "").is_some(),
            "removing line {removed} passed for pruning"
        );
    }
    assert_says(
        &world.run_with_input("replay -", world.ok("log --json").as_bytes()).exits(0).stdout,
        &["2 violation"],
    );
}

#[test]
fn retention_prunes_while_the_host_runs_and_keeps_an_open_gap() {
    let world = world_with_orders(2);
    assert_says(&world.fails(2, "prune"), &["--before", "retention"]);
    world.configure(&format!("{}\n[store]\nretention = '1s'", SHOP.config));
    let host = world.start_host();
    world.db.run("ALTER PUBLICATION deedglass_pub DROP TABLE refunds");
    until("the gap opens", || world.json("log").iter().any(|record| record["type"] == "gap"));
    // Something to remove after the gap, so that pruning must pass it.
    world.db.run("INSERT INTO orders VALUES (9)");
    until("only what is in force is left", || {
        let records = world.json("log");
        each(&records, "type") == ["boundary", "plugins", "gap", "event"]
            && records[2]["n"].as_u64() <= records[3]["pruned"]["through"].as_u64()
    });
    host.stop();
    world.ok("verify");
}
