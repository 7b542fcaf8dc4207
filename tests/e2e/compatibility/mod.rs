//! What was made with each released version still works. Never regenerate these files.

mod version_1_1;

use sha2::{Digest, Sha256};

use crate::prelude::*;
use crate::store::open_file;

const RELEASES: [&str; 1] = ["1.0.0"];
const CURRENT_FORMAT: u32 = 5;

fn released(release: &str, name: &str) -> Vec<u8> {
    let bytes = std::fs::read(repository().join("tests/compat").join(release).join(name)).unwrap();
    if name.ends_with(".zst") { zstd::decode_all(&bytes[..]).unwrap() } else { bytes }
}

pub fn released_text(release: &str, name: &str) -> String {
    String::from_utf8(released(release, name)).unwrap()
}

/// Lays the release's files out as a user's folder.
pub fn unpack(release: &str, folder: &Folder) {
    folder.write("plugins/unruly.wasm", released(release, "unruly.wasm"));
    folder.write(".pgwitness/shop.db", released(release, "store.db.zst"));
    folder.write("export.jsonl", released(release, "export.jsonl"));
}

fn format_of(folder: &Folder) -> u32 {
    open_file(folder).pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

#[test]
fn a_released_store_opens_whole_and_can_be_searched() {
    for release in RELEASES {
        let folder = Folder::new();
        unpack(release, &folder);
        assert_eq!(folder.ok("log --json"), folder.read("export.jsonl"));
        assert_eq!(folder.json("verify"), folder.json("verify export.jsonl"));
        assert_eq!(folder.json("log --table orders --key 1")[0]["action"]["action_id"], "first");
        assert_eq!(folder.json("status")[0]["sinks"][0]["name"], "file");
    }
}

#[test]
fn a_released_store_goes_on_with_its_plugin_state_and_waiting_alerts() {
    for release in RELEASES {
        let mut world = World::bare(SHOP);
        world.init();
        unpack(release, &world);
        world.configure(&format!(
            "{}\n[[sinks]]\nkind = 'file'\npath = 'alerts.jsonl'",
            SHOP.config
        ));
        let calls = world.json("findings --code count").pop().unwrap()["message"]
            .as_str()
            .unwrap()
            .parse::<u32>()
            .unwrap();
        assert_eq!(format_of(&world), 1, "a reader leaves it to the release");
        world.halts("system_changed");
        assert_eq!(format_of(&world), CURRENT_FORMAT, "a writer keeps the release out");
        world.ok("rebaseline --yes");
        world.catch_up();
        world.db.run("INSERT INTO orders VALUES (1, NULL, 'count')");
        world.catch_up();

        assert_eq!(world.json("findings").pop().unwrap()["message"], (calls + 1).to_string());
        assert_eq!(json_lines(&world.read("alerts.jsonl"))[0]["data"], world.records("gap")[0]);
        world.ok("verify");
    }
}

#[test]
fn a_migration_that_is_killed_leaves_the_old_format_and_the_next_exports_the_same_bytes() {
    // It removes nothing, but takes the lease.
    const MIGRATE: &str = "prune --before 2000-01-01";
    for release in RELEASES {
        let folder = Folder::new();
        unpack(release, &folder);
        let export = folder.read("export.jsonl");
        let ballast =
            "WITH RECURSIVE keys (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM keys LIMIT 100000)
                       INSERT INTO plugin_state SELECT 'ballast', n, zeroblob(300) FROM keys";
        open_file(&folder).execute(ballast, []).unwrap();

        let migrating = folder.spawn(MIGRATE);
        let log = folder.path(".pgwitness/shop.db-wal");
        until("it is under way", || log.metadata().is_ok_and(|file| file.len() > 1 << 20));
        drop(migrating);
        assert_eq!(folder.ok("log --json"), export);
        assert_eq!(format_of(&folder), 1, "the kill came too late");

        folder.ok(MIGRATE);
        assert_eq!(format_of(&folder), CURRENT_FORMAT);
        assert_eq!(folder.ok("log --json"), export);
        assert_eq!(folder.json("verify"), folder.json("verify export.jsonl"));
        let count = "SELECT count(*) FROM plugin_state";
        assert_eq!(open_file(&folder).query_row(count, [], |row| row.get(0)), Ok(100_001));
    }
}

#[test]
fn damage_to_a_released_store_is_noticed_too() {
    for release in RELEASES {
        for sql in [
            "DELETE FROM gaps",
            "UPDATE gaps SET json = json_set(json, '$.to_lsn', json ->> 'from_lsn')",
            "UPDATE blocks SET terms = x''",
            "DELETE FROM blocks WHERE last_n > 2",
        ] {
            let folder = Folder::new();
            unpack(release, &folder);
            assert!(open_file(&folder).execute(sql, []).unwrap() > 0);
            assert_says(&folder.fails(1, "verify"), &["failed: record"]);
        }
    }
}

#[test]
fn a_released_plugin_finds_the_same_in_a_released_recording() {
    for release in RELEASES {
        for (plugin, recording, findings) in [
            ("unruly.wasm", "recording.jsonl.zst", "recording.findings.jsonl"),
            ("exhaustive.wasm", "exhaustive.jsonl.zst", "exhaustive.findings.jsonl.zst"),
        ] {
            let folder = Folder::new();
            folder.write(&format!("plugins/{plugin}"), released(release, plugin));
            let recording = repository().join("tests/compat").join(release).join(recording);
            let replayed = Ran::of(folder.command("replay --json").arg(recording)).exits(0).stdout;
            let expected = json_lines(&released_text(release, findings));
            assert!(!expected.is_empty());
            let mut found = json_lines(&replayed);
            // A field that the release did not have.
            found.iter_mut().for_each(|it| drop(it.as_object_mut().unwrap().remove("partial")));
            assert_eq!(found, expected);
        }
    }
}

#[test]
fn the_released_wit_is_unchanged_and_a_released_plugin_calls_all_of_it() {
    let wit = std::fs::read_to_string(repository().join("wit/plugin.wit")).unwrap();
    assert_eq!(hex::encode(Sha256::digest(&wit)), released_text("1.0.0", "wit.sha256").trim());

    let findings = json_lines(&released_text("1.0.0", "exhaustive.findings.jsonl.zst"));
    let (codes, messages) = (each(&findings, "code"), each(&findings, "message").concat());
    let functions = wit.lines().filter_map(|line| Some(line.split_once(": func(")?.0.trim()));
    let unreported: Vec<_> = functions.filter(|name| !codes.contains(name)).collect();
    // These answer nothing.
    let silent =
        ["report", "log", "explain-trap", "set", "describe", "configure", "on-transaction"];
    assert_eq!(unreported, silent);
    assert!(messages.contains("explain-trap"));
}

#[test]
fn a_later_wit_only_adds_to_the_released_one() {
    let declarations = |path: &str| {
        let wit = std::fs::read_to_string(repository().join(path)).unwrap();
        let is_declaration = |line: &&str| !line.starts_with("///") && !line.starts_with("package");
        wit.lines().map(str::trim).filter(is_declaration).map(str::to_owned).collect::<Vec<_>>()
    };
    let mut later = declarations("wit/1.1.0/plugin.wit").into_iter();
    for line in declarations("wit/plugin.wit") {
        assert!(later.any(|other| other == line), "`{line}` is gone, or has moved");
    }
}

#[test]
fn a_database_that_a_release_set_up_runs_with_no_new_init() {
    for release in RELEASES {
        let mut world = World::bare(SHOP);
        world.db.run(&released_text(release, "setup.sql"));
        for (role, variable) in [("witness", "SHOP_WITNESS_DSN"), ("agent", "SHOP_AGENT_DSN")] {
            world.db.run(&format!("ALTER ROLE deedglass_{role} PASSWORD 'p'"));
            let dsn = format!("{} user=deedglass_{role} password=p", world.admin_dsn());
            world.set_env(variable, dsn);
        }
        world.catch_up();
        world.ok("check --connector shop");
        world.act("first", "INSERT INTO orders VALUES (1)");
        world.catch_up();
        let tx = world.last_transaction();
        assert_eq!((&tx["class"], &tx["verdict"]), (&json!("bound"), &json!("clean")));
        world.assert_gaps(&[]);
    }
}
