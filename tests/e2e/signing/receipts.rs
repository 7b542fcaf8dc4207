//! What a receipt holds and says.

use super::*;
use crate::api::{Api, TOKEN};
use crate::support::folder::BINARY;

fn types(receipt: &Value) -> Vec<&str> {
    let records = receipt["records"].as_array().unwrap().iter();
    records.map(|it| it["record"]["type"].as_str().unwrap()).collect()
}

/// What `verify` says of it in a folder that has nothing else.
fn verified_elsewhere(world: &World, receipt: &Value) -> String {
    let auditor = Folder::new();
    auditor.write("receipt.json", receipt.to_string());
    auditor.ok(&format!("verify receipt.json --key {}", world.read("shop.pub")))
}

#[test]
fn a_receipt_tells_who_did_what_under_which_policies_and_nothing_of_any_other() {
    let world = signed_shop("");
    world.install("row-limit", "max_rows = 2");
    world.act("neighbour", "INSERT INTO orders VALUES (1, 'new', 'NEIGHBOURS-NOTE')");
    world.act(
        "bulk",
        "INSERT INTO orders SELECT g, 'new', E'\\x1b[2J' FROM generate_series(2, 4) g",
    );
    world.act("ship", "UPDATE orders SET status = 'shipped' WHERE id = 2");
    world.catch_up();
    world.install("row-limit", "max_rows = 777");
    world.catch_up();

    let bulk = receipt(&world, "bulk");
    assert_eq!(types(&bulk), ["plugins", "transaction", "finding"]);
    assert!(bulk.to_string().len() < 6000 && !bulk.to_string().contains("eighbour"));
    let words = verified_elsewhere(&world, &bulk);
    assert_says(
        &words,
        &[
            "violation  action bulk by bot",
            "3 inserts",
            "row-limit",
            "max_rows = 2",
            "signer's word",
        ],
    );
    assert!(!words.contains('\x1b') && !words.contains("777") && !words.contains("signed late"));

    let ship = receipt(&world, "ship");
    assert_says(&verified_elsewhere(&world, &ship), &["clean  action ship", "'new' → 'shipped'"]);
    let tx = &ship["records"][1]["record"];
    for name in [tx["n"].to_string(), tx["commit_lsn"].as_str().unwrap().into()] {
        assert_eq!(receipt(&world, &name), ship);
    }
    for nothing in ["unknown", "1", "0", "0/1"] {
        assert_says(&world.fails(2, &format!("receipt {nothing}")), &["no stored transaction"]);
    }
}

#[test]
fn a_receipt_and_a_saved_head_read_however_they_were_saved() {
    let world = signed_shop("");
    let head = save_head(&world, "status.json");
    world.act("first", "INSERT INTO orders VALUES (1, 'é', '\u{2028}')");
    world.catch_up();
    let receipt = receipt(&world, "first --head status.json");
    let forms = |text: String| {
        let crlf = text.replace('\n', "\r\n");
        let utf16 = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        [format!("\u{feff}{crlf}\r\n").into_bytes(), utf16, text.into_bytes()]
    };
    let heads = [
        format!("{:#}", json_lines(&world.read("status.json"))[0]),
        head.to_string(),
        head["checkpoint"].as_str().unwrap().into(),
    ];
    let receipts = [receipt.to_string(), format!("{receipt:#}")].map(forms).concat();
    for (head, receipt) in heads.map(forms).concat().iter().zip(receipts.iter().cycle()) {
        world.write("head", head);
        let ran = world.run_with_input("verify - --key shop.pub --head head --json", receipt);
        let verified = json_lines(&ran.exits(0).stdout).remove(0);
        assert_eq!(verified["verdict"], "clean");
        assert_eq!(verified["signature"]["heads_extended"], 1);
    }

    world.write("plain.json", world.ok("receipt first"));
    assert_says(&world.fails(2, "verify plain.json"), &["pass --key"]);
    let unproved = world.fails(1, "verify plain.json --key shop.pub --head status.json");
    assert_says(&unproved, &["no proof", "receipt --head"]);
    assert_says(&world.fails(2, "verify --key shop.pub --head shop.pub"), &["no signed head"]);
}

#[test]
fn a_receipt_is_refused_while_pending_and_then_holds_the_gap_over_it() {
    let mut world = signed_shop("");
    world.configure(&format!("{}\n{SIGNS}", SHOP.config.replace("100ms", "1h")));
    let api = Api::start(&mut world);
    // A connection's first change to a table can bring a look of its own.
    world.act("earlier", "INSERT INTO orders VALUES (0)");
    world.ok("wait earlier --timeout 60s");
    world.act("first", "INSERT INTO orders VALUES (1)");
    until("it is stored", || world.transactions().len() == 2);
    assert_eq!(world.last_transaction()["verdict"], "pending");
    let refused = world.run("receipt first").exits(1);
    assert!(refused.stdout.is_empty() && refused.stderr.contains("still pending"));
    let route = "/v1/connectors/shop/transactions/first/receipt";
    assert_eq!(api.send("GET", route, TOKEN, "").0, 409);
    assert_eq!(api.send("GET", &route.replace("first", "other"), TOKEN, "").0, 404);
    assert_eq!(api.send("GET", &format!("{route}?long=1"), TOKEN, "").0, 400);

    world.db.run("ALTER PUBLICATION deedglass_pub DROP TABLE refunds");
    assert_says(&world.fails(1, "wait first --timeout 60s"), &["unverifiable"]);
    let receipt = api.get(&format!("{route}?extends=1"));
    assert_eq!(types(&receipt).last(), Some(&"gap"));
    assert_eq!(receipt["extends"][0]["size"], 1);
    assert_eq!(api.send("GET", &format!("{route}?extends=9999"), TOKEN, "").0, 409);
    assert_says(
        &verified_elsewhere(&world, &receipt),
        &["unverifiable  action first", "inside gap"],
    );
    api.host.stop();
}

#[test]
fn a_receipt_has_every_kept_change_and_the_plugins_from_before_a_prune() {
    let world = signed_shop("");
    world.install("row-limit", "max_rows = 5000");
    world.act("early", "INSERT INTO orders VALUES (0)");
    world.catch_up();
    world.ok("prune --before 1ms");
    world.act(
        "large",
        "INSERT INTO orders SELECT g, 'new', repeat('n', 300) FROM generate_series(1, 6000) g",
    );
    world.act("next", "DELETE FROM orders WHERE id = 0");
    world.catch_up();
    assert_says(&world.fails(2, "receipt early"), &["no stored transaction"]);

    let whole = receipt(&world, "large");
    assert_eq!(types(&whole)[..5], ["plugins", "transaction", "finding", "changes", "changes"]);
    assert_says(&verified_elsewhere(&world, &whole), &["#6000 insert", "max_rows = 5000"]);
    world.write("whole.json", whole.to_string());
    assert_eq!(world.json("verify whole.json --key shop.pub")[0]["digests_recomputed"], 1);

    let short = receipt(&world, "large --short");
    assert_eq!(types(&short), ["plugins", "transaction", "finding"]);
    assert_says(&verified_elsewhere(&world, &short), &["5000 more changes, counted but not in"]);
    world.write("export.jsonl", world.ok("log --json"));
    assert_eq!(
        each(&world.json("replay export.jsonl"), "code"),
        each(&world.json("findings"), "code")
    );
}

#[test]
fn the_page_is_followed_as_it_is_written() {
    let page = std::fs::read_to_string(repository().join("docs/receipts.md")).unwrap();
    let (scripts, configs) = (code_blocks(&page, "sh"), code_blocks(&page, "toml"));
    let mut world = World::shop(NEWEST);
    world.install("row-limit", "max_rows = 1");
    world.db.run("INSERT INTO orders VALUES (7, 'paid'), (8, 'paid')");
    world.agent().run(
        "SELECT deedglass.begin_action('refund-7', 'org', 'support-bot', NULL, NULL);
         UPDATE orders SET status = 'refunded'",
    );
    world.configure(&format!("{}\n{}", SHOP.config, configs[0]));
    let ours = std::path::Path::new(BINARY).parent().unwrap().display();
    world.set_env("PATH", format!("{ours}:{}", std::env::var("PATH").unwrap()));
    let script = format!("{}pgwitness run --until-lsn now\n{}", scripts[0], scripts[1..].concat());
    let printed = Ran::of(world.program("sh").args(["-ec", &script])).exits(0).stdout;
    assert_says(&printed, &Vec::from_iter(code_blocks(&page, "text")[0].lines()));
    assert_eq!(printed.matches("it extends 1 saved head").count(), 3);
}
