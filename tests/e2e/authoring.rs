//! The plugin author's loop.

use crate::prelude::*;
use crate::support::folder::BINARY;

#[test]
fn the_tutorial_works_as_typed_outside_the_repository() {
    let page = std::fs::read_to_string(repository().join("docs/writing-plugins.md")).unwrap();
    let tutorial = page.split("\n## ").find(|section| section.starts_with("Tutorial")).unwrap();
    let script = code_blocks(tutorial, "sh").concat();
    let mut folder = Folder::new();
    let bin = std::path::Path::new(BINARY).parent().unwrap().display().to_string();
    folder.set_env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap()));
    // Only so that the next run of this test need not build the dependencies again.
    folder.set_env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/tutorial"));

    let printed = Ran::of(folder.program("sh").args(["-ec", &script])).exits(0).stdout;
    assert_says(
        &printed,
        &[
            "test result: ok. 1 passed",
            "not caught yet",
            "2 passed, 0 failed",
            "pgwitness:plugin@1.1.0",
            "peak memory",
            "1 violation",
        ],
    );
}

#[test]
fn each_bundled_plugin_passes_its_fixtures_freshly_built_and_as_embedded() {
    let folder = Folder::new();
    for plugin in guests::BUNDLED {
        folder.ok(&format!("plugin add {plugin}"));
        for component in [guests::component(plugin), folder.path(&format!("plugins/{plugin}.wasm"))]
        {
            let ran = Ran::of(
                folder
                    .command("plugin test")
                    .arg(guests::source(plugin))
                    .arg("--wasm")
                    .arg(component),
            )
            .exits(0);
            assert_says(&ran.stdout, &["passed, 0 failed"]);
        }
    }
    // The settings that `plugin add` wrote load as they are.
    folder.write("in.jsonl", r#"{"type":"boundary","watched_tables":["t"]}"#);
    assert_says(&folder.ok("replay in.jsonl"), &guests::BUNDLED);
    assert!(
        folder
            .json("plugin list")
            .iter()
            .all(|plugin| plugin["installed"] == true && plugin["bundled"] == true)
    );
}

#[test]
fn plugin_test_shows_a_diff_updates_and_reports_to_junit() {
    let folder = Folder::new();
    folder.write("limit/limit.toml", "settings.max_rows = 1");
    std::fs::copy(guests::component("row-limit"), folder.path("limit/limit.wasm")).unwrap();
    folder.write("limit/fixtures/two <&>.jsonl", r#"{"type":"transaction","changes":[{"op":"delete","table":"t","old":{"id":1},"repeat":2}]}"#);
    folder.write("limit/fixtures/two <&>.expected.jsonl", "");

    assert_says(
        &folder.fails(1, "plugin test limit --junit report.xml"),
        &[r#"+{"code":"row_limit_exceeded""#, "--update"],
    );
    assert_says(&folder.read("report.xml"), &[r#"failures="1""#, "two &lt;&amp;&gt;"]);
    folder.ok("plugin test limit --update");
    assert_says(&folder.ok("plugin test limit"), &["1 passed, 0 failed"]);

    folder.write(
        "limit/fixtures/wrong.jsonl",
        "\n{\"type\":\"transaction\",\"changes\":[{\"op\":\"upsert\",\"table\":\"t\"}]}",
    );
    assert_says(&folder.fails(2, "plugin test limit"), &["wrong.jsonl:2: change 1: op `upsert`"]);
}

#[test]
fn a_typed_number_stays_exact() {
    let folder = Folder::new();
    folder.install("alert", "[[settings.rules]]\ntable = 't'\ncode = 'big'\ncondition = 'new.id > 9007199254740992'\nmessage = '{new.id} {new.amount}'");
    let line = |id| {
        format!(
            r#"{{"type":"transaction","changes":[{{"op":"I","table":"t","new":{{"id":{id},"amount":12345678901234567890.10}}}}]}}"#
        )
    };
    folder.write(
        "in.jsonl",
        [line(9_007_199_254_740_992_u64), line(9_007_199_254_740_993)].join("\n"),
    );
    assert_eq!(
        each(&folder.json("replay in.jsonl"), "message"),
        ["9007199254740993 12345678901234567890.10"]
    );
}

#[test]
fn building_without_the_target_names_the_fix() {
    let mut folder = Folder::new();
    folder.ok("plugin new fresh");
    assert_says(&folder.fails(2, "plugin new fresh"), &["already exists"]);
    // A compiler whose standard library for the target is not there.
    folder.write("bare/bin/rustc", "#!/bin/sh\necho /nowhere/lib\n");
    std::fs::set_permissions(
        folder.path("bare/bin/rustc"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    folder.set_env("PGWITNESS_GUEST_TOOLCHAIN", "bare");
    assert_says(
        &folder.fails(2, "plugin build fresh"),
        &["rustup target add wasm32-unknown-unknown"],
    );
}
