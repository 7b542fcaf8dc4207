//! `record` and `replay`.

use crate::prelude::*;

/// Findings without the fields that place them in a store.
pub fn unlinked(mut findings: Vec<Value>) -> Vec<Value> {
    for finding in &mut findings {
        finding
            .as_object_mut()
            .unwrap()
            .retain(|field, _| !["connector", "n", "prev", "hash"].contains(&&**field));
    }
    findings
}

#[test]
fn a_live_run_and_a_replay_of_its_export_find_the_same() {
    let world = World::shop(NEWEST);
    world.install("unruly", "");
    world.install("rate-limit", "max_rows = 3");
    world.install("footprint", "");
    world.write("plugins/theirs.toml", "wasm = 'unruly.wasm'\nconnectors = ['another']");
    for id in 0..6 {
        world.act(
            &format!("a{id}"),
            &format!(
                "INSERT INTO orders VALUES ({id}, NULL, '{}')",
                ["count", "surroundings", "panic"][id % 3]
            ),
        );
        if id == 2 {
            world.db.run("ALTER PUBLICATION deedglass_pub DROP TABLE refunds");
            world.halts("publication_invalid");
            world.db.run("ALTER PUBLICATION deedglass_pub ADD TABLE refunds; ALTER TABLE orders ADD extra int");
        }
        world.catch_up();
    }
    world.db.run("INSERT INTO orders SELECT generate_series(10, 1500); SELECT pg_logical_emit_message(false, 'deedglass', 'x')");
    world.catch_up();

    let live = unlinked(world.json("findings"));
    for code in [
        "count",
        "surroundings",
        "plugin_failed",
        "heard",
        "rate_limit_exceeded",
        "images_truncated",
    ] {
        assert!(each(&live, "code").contains(&code), "no {code} in {live:#?}");
    }
    let replayed =
        world.run_with_input("replay - --json", world.ok("log --json").as_bytes()).exits(0);
    assert_eq!(json_lines(&replayed.stdout), live);
    assert!(!replayed.stderr.contains("mid-history"));
    let verdicts = |word| {
        each(&world.transactions(), "verdict").iter().filter(|verdict| **verdict == word).count()
    };
    assert_says(
        &replayed.stderr,
        &[&format!(
            "{} clean, {} violation, {} unverifiable",
            verdicts("clean"),
            verdicts("violation"),
            verdicts("unverifiable")
        )],
    );
}

#[test]
fn recording_ends_on_a_count_a_time_or_an_interrupt_and_disturbs_nothing() {
    let world = World::shop(NEWEST);
    world.install("unruly", "");
    let position = world.slot("confirmed_flush_lsn");
    for (arguments, file) in
        [("--count 2", "a.jsonl.zst"), ("--duration 3s", "b.jsonl"), ("", "c.jsonl")]
    {
        let mut recorder = world.spawn(&format!("record -o {file} {arguments}"));
        recorder.wait_for("streaming from");
        (0..2).for_each(|_| drop(world.db.run("INSERT INTO refunds (iban) VALUES ('SECRET')")));
        if arguments.is_empty() {
            until("both are written", || {
                world.read(file).matches(r#""type":"transaction""#).count() == 2
            });
            recorder.signal(Signal::SIGINT);
        }
        recorder.exits(0);
        assert_eq!(world.db.value("SELECT count(*) FROM pg_replication_slots"), "1");
        assert_says(
            &world.fails(0, &format!("replay {file} --fail-on gap")),
            &["2 transactions: 2 clean", "unruly keeps state"],
        );
    }
    assert_eq!(std::fs::read(world.path("a.jsonl.zst")).unwrap()[..4], [0x28, 0xb5, 0x2f, 0xfd]);
    assert!(!world.read("b.jsonl").contains("SECRET"));
    assert_eq!(world.slot("confirmed_flush_lsn"), position);
}

#[test]
fn fail_on_gap_counts_the_hosts_own_records() {
    let folder = Folder::new();
    for record in [
        r#"{"type":"gap","code":"slot_advanced"}"#,
        r#"{"type":"halt","code":"slot_missing"}"#,
        r#"{"type":"event","code":"missing"}"#,
    ] {
        folder.write("in.jsonl", record);
        folder.fails(1, "replay in.jsonl --fail-on gap");
        folder.ok("replay in.jsonl --fail-on violation");
    }
    assert!(!folder.path(".pgwitness").exists());
}

#[test]
fn a_failing_status_survives_a_reader_that_leaves() {
    let folder = Folder::new();
    folder.install("append-only", "tables = ['orders']");
    let delete = r#"{"type":"transaction","changes":[{"op":"D","table":"orders","old":{"id":1}}]}"#;
    folder.write("deletes.jsonl", format!("{delete}\n").repeat(5000));
    for (arguments, status) in
        [("replay deletes.jsonl --fail-on violation", 1), ("replay deletes.jsonl", 0)]
    {
        let mut child =
            folder.command(arguments).stdout(std::process::Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        assert_eq!(child.wait().unwrap().code(), Some(status), "{arguments}");
    }
}
