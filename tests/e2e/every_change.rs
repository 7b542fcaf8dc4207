//! `keep_all_changes`: the changes past a transaction's own record.

use crate::prelude::*;

const JOURNAL: Setup = Setup {
    schema: "CREATE TABLE lines (id int PRIMARY KEY, entry int, amount numeric, memo text) PARTITION BY HASH (id);
             CREATE TABLE lines_b PARTITION OF lines FOR VALUES WITH (modulus 2, remainder 0);
             CREATE TABLE lines_a PARTITION OF lines FOR VALUES WITH (modulus 2, remainder 1)",
    config: "[witness]\nwatched_tables = ['lines']\nkeep_all_changes = true",
    ..SHOP
};

fn journal(config: &'static str) -> World {
    let world = World::new(Setup { config, ..JOURNAL });
    world.install(
        "balanced",
        "rules = [{ table = 'lines', amount = 'amount', group_by = ['entry'] }]",
    );
    world
}

/// Lines in pairs that cancel, so an odd one at the end does not.
fn post(world: &World, first: u32, last: u32) {
    world.db.run(&format!(
        "INSERT INTO lines SELECT n, n / 2, 0.01 * (n / 2) * (1 - n % 2 * 2) FROM generate_series({first}, {last}) n"
    ));
}

fn seqs(changes: &Value) -> impl Iterator<Item = u64> {
    changes.as_array().unwrap().iter().map(|change| change["seq"].as_u64().unwrap())
}

#[test]
fn a_million_lines_are_all_checked() {
    let world = journal(JOURNAL.config);
    post(&world, 2, 1_000_002);
    world.catch_up();
    let findings = world.json("findings");
    assert_eq!(each(&findings, "code"), ["unbalanced"], "only the last of 500,001 entries is");
    assert_says(findings[0]["message"].as_str().unwrap(), &["500001", "5000.01"]);
    assert_eq!(findings[0]["partial"], Value::Null);
    assert_says(&world.ok("log --table lines --key 999999"), &["#999998 insert"]);
}

#[test]
fn the_rest_follows_its_transaction_and_every_command_covers_it() {
    let world = journal(JOURNAL.config);
    world.install("pager", "");
    oracle::start(&world.db);
    world.catch_up();
    let mut recorder = world.spawn("record -o live.jsonl.zst --count 2");
    recorder.wait_for("streaming from");
    post(&world, 2, 24_001);
    world.db.run("UPDATE lines SET memo = 'checked' WHERE id <= 1502");
    recorder.exits(0);
    world.catch_up();

    let export = world.ok("log --json");
    let (mut stored, mut parts) = (Vec::<Vec<Value>>::new(), Vec::new());
    for record in json_lines(&export) {
        if record["type"] == "transaction" {
            assert_eq!(
                json!([seqs(&record["changes"]).count(), record["flags"], record["verdict"]]),
                json!([1000, ["images_truncated"], "clean"])
            );
            stored.push(oracle::changes_of(&record));
        } else if record["type"] == "changes" {
            stored.last_mut().unwrap().extend(oracle::changes_of(&record));
            parts.push(record["whole"] == true);
        }
    }
    assert_eq!(parts, [false, false, true, true], "the first is spooled, and the second is not");
    let committed = oracle::read(&world.db, &["public.lines_a", "public.lines_b"]);
    assert!(committed.iter().map(|tx| &tx.changes).eq(&stored));

    // A plugin built for WIT 1.0.0 pages through it all, in both of its ways.
    let paged = [24_000_u64, 1501].map(|n| format!("{n} {0} {n} {0}", n * (n + 1) / 2));
    world.write("export.jsonl", &export);
    for command in ["findings", "replay export.jsonl", "replay live.jsonl.zst"] {
        assert_eq!(each(&world.json(command), "message"), paged, "{command}");
    }
    assert_eq!(world.json("verify")[0]["digests_recomputed"], 2);
    assert_eq!(world.json("verify export.jsonl"), world.json("verify"));

    let shown = world.json("show").remove(0);
    assert!(seqs(&shown["changes"]).chain(seqs(&shown["more_changes"])).eq(1..=1501));
    assert!(!world.ok("log").contains("images_truncated"));
    assert_says(&world.ok("show"), &["#1501 update"]);
    let found = world.run("log --json --table lines --key 20000").exits(0);
    assert_eq!(each(&json_lines(&found.stdout), "type"), ["transaction", "finding", "changes"]);
    let absent = world.run("log --table lines --key 77777").exits(0);
    assert_eq!([found.stderr, absent.stdout, absent.stderr], [""; 3], "nothing may be hidden");

    // An export that lacks a part neither verifies nor passes.
    let mut lines: Vec<_> = export.lines().collect();
    lines.remove(lines.iter().position(|line| line.contains(r#""type":"changes""#)).unwrap());
    world.write("short.jsonl", lines.join("\n"));
    world.fails(1, "verify short.jsonl");
    let short = world.json("replay short.jsonl");
    assert_eq!(
        (&short[0]["plugin"], &short[0]["code"]),
        (&json!("balanced"), &json!("images_truncated"))
    );

    let second = world.last_transaction()["committed_at"].as_str().unwrap().to_owned();
    world.ok(&format!("prune --before {second}"));
    assert_eq!((world.transactions().len(), world.records("changes").len()), (1, 1));
    assert_eq!(world.json("verify")[0]["digests_recomputed"], 1);
}

#[test]
fn past_the_size_or_with_the_key_off_the_cap_is_told() {
    let limited = format!("{}\nmax_kept_mib = 1", JOURNAL.config).leak();
    for (config, has_rest) in [(&*limited, true), ("[witness]\nwatched_tables = ['lines']", false)]
    {
        let world = journal(config);
        world.install(
            "alert",
            "rules = [{ table = 'lines', code = 'first', condition = 'new.id == 2' }]",
        );
        post(&world, 2, 30_001);
        world.catch_up();
        let findings = world.json("findings");
        assert_eq!(each(&findings, "code"), ["first", "images_truncated"]);
        assert_says(
            findings[0]["partial"].as_str().unwrap(),
            &["changes to public.lines_a were kept"],
        );
        assert_says(&world.ok("findings"), &["reached on part of the rows"]);
        assert_says(&world.ok("log"), &["[images_truncated]"]);
        let parts = world.records("changes");
        assert_eq!(!parts.is_empty(), has_rest);
        assert!(parts.iter().all(|part| part["whole"] == false));
        assert_says(&world.run("log --table lines --key 30001").stderr, &["may be incomplete"]);
        assert_eq!(world.json("verify")[0]["digests_recomputed"], 0);
    }
}

#[test]
fn findings_past_the_limit_become_one_and_alerts_after_a_rest_are_the_right_records() {
    let world = journal(
        format!("{}\n[[sinks]]\nkind = 'file'\npath = 'alerts.jsonl'", JOURNAL.config).leak(),
    );
    world.write(
        "plugins/balanced.toml",
        world.read("plugins/balanced.toml") + "\n[limits]\nfindings = 2",
    );
    world.db.run("INSERT INTO lines SELECT n, n % 5, 1 FROM generate_series(1, 1500) n");
    world.db.run("INSERT INTO lines VALUES (0, 9, 1)");
    world.catch_up();
    let findings = world.json("findings");
    assert_eq!(
        each(&findings, "code"),
        ["unbalanced", "unbalanced", "more_findings", "unbalanced"]
    );
    assert_eq!(each(&findings, "class"), ["violation"; 4]);
    let alerts = json_lines(&world.read("alerts.jsonl"));
    assert!(alerts.iter().map(|alert| &alert["data"]).eq(&findings));
}

#[test]
fn a_table_that_is_altered_past_the_cap_is_read_under_one_name() {
    let world = journal(JOURNAL.config);
    world.catch_up();
    world.db.run(
        "INSERT INTO lines SELECT n, 1, 1 FROM generate_series(1, 1200) n;
         ALTER TABLE lines RENAME amount TO value; ALTER TABLE lines ADD late int;
         INSERT INTO lines SELECT n, 1, -1, NULL, 7 FROM generate_series(1201, 2399) n",
    );
    world.catch_up();
    world.write("export.jsonl", world.ok("log --json"));
    let findings = world.json("findings");
    assert_eq!(each(&findings, "message"), each(&world.json("replay export.jsonl"), "message"));
    assert_ne!(world.last_transaction()["verdict"], "clean");
    assert_eq!(world.json("verify export.jsonl")[0]["digests_recomputed"], 1);
}

#[test]
fn a_kill_leaves_a_transaction_with_all_of_its_rest_or_leaves_nothing() {
    let world = journal(JOURNAL.config);
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..5 {
        post(&world, 2 + round * 20_000, 1 + (round + 1) * 20_000);
        let host = world.start_host();
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..1500)));
        drop(host);
        let stored =
            world.json("log --limit 99").iter().filter(|it| it["type"] == "transaction").count();
        assert_eq!(world.json("verify")[0]["digests_recomputed"], stored);
    }
    world.catch_up();
    assert_eq!(each(&world.transactions(), "verdict"), ["clean"; 5]);
    let files = std::fs::read_dir(world.path(".pgwitness")).unwrap().flatten();
    assert!(
        files.map(|file| file.file_name()).all(|name| name.to_string_lossy().starts_with("shop."))
    );
}
