//! No plugin can crash or stall the host, or pass unnoticed when it did not check.

use crate::prelude::*;

fn orders(notes: &[&str]) -> String {
    let line = |note| json!({"type": "transaction", "changes": [{"op": "I", "table": "orders", "new": {"id": 1, "note": note}}]});
    notes.iter().map(|note| format!("{}\n", line(note))).collect()
}

fn replay(settings: &str, recording: &str) -> Vec<Value> {
    let folder = Folder::new();
    folder.install("unruly", settings);
    folder.write("in.jsonl", recording);
    folder.json("replay in.jsonl")
}

#[test]
fn each_misbehaviour_is_a_gap_finding_and_drops_the_calls_state() {
    for (how, cause) in [
        ("panic", "the ledger is on fire"),
        ("error", "returned an error"),
        ("loop", "ran out of fuel"),
        ("memory", "memory limit of 256 MiB"),
        ("stack", "overflowed its stack"),
        ("findings", "limit of 2000 findings"),
        ("log", "log limit of 64 KiB"),
        ("print", "log limit of 64 KiB"),
        ("state", "state limit of 16 MiB"),
        ("code", "code"),
        ("exit", "Exited"),
    ] {
        let mut findings = replay("", &orders(&["count", how, "count"]));
        findings.retain(|finding| finding["code"] != "flood");
        assert_eq!(each(&findings, "code"), ["count", "plugin_failed", "count"], "{how}");
        assert_eq!(
            (&findings[1]["class"], &findings[2]["message"]),
            (&json!("gap"), &json!("2")),
            "{how}"
        );
        assert_says(findings[1]["message"].as_str().unwrap(), &[cause]);
    }
}

#[test]
fn the_time_limit_stops_a_plugin_that_has_fuel_left() {
    let findings =
        replay("[limits]\nfuel = 9000000000000000000\ntimeout = '200ms'", &orders(&["loop"]));
    assert_says(findings[0]["message"].as_str().unwrap(), &["time limit of 200ms"]);
}

#[test]
fn five_failures_in_a_row_suspend_a_plugin() {
    let findings = replay(
        "",
        &orders(&[
            "panic", "panic", "panic", "panic", "", "panic", "panic", "panic", "panic", "panic",
            "count",
        ]),
    );
    assert_eq!(
        each(&findings, "code"),
        [&["plugin_failed"; 9][..], &["plugin_suspended"; 2]].concat()
    );
    assert_eq!(
        (&findings[10]["class"], &findings[10]["commit_lsn"]),
        (&json!("gap"), &json!("0/B"))
    );
}

#[test]
fn wasi_offers_nothing_real_and_the_same_each_time() {
    let recording = orders(&["surroundings"; 2])
        .replace(r#""type""#, r#""committed_at":"2001-09-09T01:46:40Z","type""#);
    let (first, again) = (replay("", &recording), replay("", &recording));
    let messages = each(&first, "message");
    assert_says(messages[0], &["clock=1000000000 folders=0 variables=0 socket=false"]);
    assert_ne!(messages[0], messages[1]);
    assert_eq!(first, again);
}

#[test]
fn reading_what_was_cut_is_a_gap_and_counting_it_is_not() {
    let folder = Folder::new();
    folder.install("unruly", "");
    folder.install("row-limit", "max_rows = 5000");
    let inserts = |repeat| orders(&[""]).replace(r#""op""#, &format!(r#""repeat":{repeat},"op""#));
    let update = r#"{"type":"transaction","changes":[{"op":"I","table":"orders","new":{"id":1,"note":""}},{"op":"U","table":"orders","new":{"id":1}}]}"#;
    let crowded_out = r#"{"type":"transaction","changes":[{"op":"I","table":"other","new":{"id":1},"repeat":1000},{"op":"I","table":"orders","new":{"id":1,"note":""}}]}"#;
    folder.write("in.jsonl", format!("{}{}{update}\n{crowded_out}", inserts(1000), inserts(1001)));

    let findings = folder.json("replay in.jsonl");
    assert_eq!(
        each(&findings, "code"),
        ["images_truncated", "old_image_missing", "images_truncated"]
    );
    assert_eq!(each(&findings, "plugin"), ["unruly"; 3]);
    assert_says(
        &folder.fails(1, "replay in.jsonl --fail-on gap"),
        &["1 clean, 0 violation, 3 unverifiable"],
    );
    folder.ok("replay in.jsonl --fail-on violation");
}

#[test]
fn a_failing_plugin_leaves_the_others_and_the_stream_going() {
    let world = World::shop(NEWEST);
    world.install("unruly", "");
    world.install("attribution", "tables = ['orders']");
    world.act("a", "INSERT INTO orders VALUES (1, NULL, 'panic')");
    world.db.run("INSERT INTO orders VALUES (2, NULL, 'loop')");
    world.act("b", "INSERT INTO orders VALUES (3, NULL, 'escape')");
    let log = world.fails(0, "run --until-lsn now");

    assert_eq!(each(&world.transactions(), "verdict"), ["unverifiable", "violation", "clean"]);
    assert_eq!(
        each(&world.json("findings"), "code"),
        ["plugin_failed", "unattributed_write", "plugin_failed", "escape"]
    );
    assert!(!log.contains("on fire"), "a panic's words may quote a row: {log}");
    assert_says(&world.ok("findings"), &[r"\u{1b}[2J"]);
}

#[test]
fn a_file_that_is_no_plugin_is_named_in_plain_words() {
    let folder = Folder::new();
    folder.write("in.jsonl", orders(&[""]));
    let real = std::fs::read(guests::component("row-limit")).unwrap();
    let hooks = |version| {
        wat::parse_str(format!(
            r#"(component (instance $i) (export "pgwitness:plugin/hooks@{version}" (instance $i)))"#
        ))
        .unwrap()
    };
    for (bytes, words) in [
        (b"hello".to_vec(), "not a WebAssembly component"),
        (Vec::new(), "not a WebAssembly component"),
        (wat::parse_str("(module)").unwrap(), "core WebAssembly module"),
        (wat::parse_str("(component)").unwrap(), "another world"),
        (hooks("1.2.0"), "upgrade pgwitness"),
        (hooks("1.0.0"), "does not match"),
        (real[..real.len() / 2].to_vec(), "partly written"),
    ] {
        folder.write("plugins/odd.wasm", bytes);
        assert_says(&folder.fails(2, "replay in.jsonl"), &["odd.wasm", words]);
    }
}

#[test]
fn a_pin_is_enforced_and_a_component_can_be_loaded_twice() {
    let folder = Folder::new();
    folder.install("unruly", "label = 'first '");
    folder.write("in.jsonl", orders(&["count"]));
    let digest = folder.json("plugin inspect unruly")[0]["digest"].clone();
    folder.write(
        "plugins/again.toml",
        format!("wasm = 'unruly.wasm'\nsha256 = {digest}\nsettings.label = 'second '"),
    );
    assert_eq!(each(&folder.json("replay in.jsonl"), "message"), ["second 1", "first 1"]);

    folder.write(
        "plugins/again.toml",
        format!("wasm = 'unruly.wasm'\nsha256 = '{}'", "0".repeat(64)),
    );
    assert_says(&folder.fails(2, "replay in.jsonl"), &["again.toml:2", "sha256 pin"]);
}
