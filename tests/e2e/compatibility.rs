//! What was made with each released version still works. Never regenerate these files.

use crate::prelude::*;

const RELEASES: [&str; 1] = ["1.0.0"];

/// Lays the release's files out as a user's folder.
fn unpack(release: &str, folder: &Folder) {
    let read = |name: &str| {
        std::fs::read(repository().join("tests/compat").join(release).join(name)).unwrap()
    };
    folder.write("plugins/unruly.wasm", read("unruly.wasm"));
    folder.write(".pgwitness/shop.db", zstd::decode_all(&read("store.db.zst")[..]).unwrap());
    for name in ["export.jsonl", "recording.jsonl.zst", "recording.findings.jsonl"] {
        folder.write(name, read(name));
    }
}

#[test]
fn a_released_store_opens_whole_and_can_be_searched() {
    for release in RELEASES {
        let folder = Folder::new();
        unpack(release, &folder);
        assert_eq!(folder.json("log"), json_lines(&folder.read("export.jsonl")));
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
        let format = || {
            let store = rusqlite::Connection::open(world.path(".pgwitness/shop.db")).unwrap();
            store.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).unwrap()
        };
        assert_eq!(format(), 1, "a reader leaves it to the release");
        world.halts("system_changed");
        assert_eq!(format(), 2, "a writer keeps the release out");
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
fn a_released_plugin_finds_the_same_in_a_released_recording() {
    for release in RELEASES {
        let folder = Folder::new();
        unpack(release, &folder);
        let expected = json_lines(&folder.read("recording.findings.jsonl"));
        assert!(each(&expected, "code").contains(&"surroundings"));
        assert_eq!(folder.json("replay recording.jsonl.zst"), expected);
    }
}
