//! Files as people save them, files that are wrong, and files past the limits.

use std::io::Write;

use crate::prelude::*;
use crate::support::folder::BINARY;

const RECORDING: &str = r#"{"type":"boundary","watched_tables":["café"]}
{"type":"transaction","changes":[{"op":"insert","table":"café","new":{"id":1},"repeat":2}]}
"#;

fn as_saved(text: &str) -> [(&'static str, Vec<u8>); 6] {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(bytes).collect()
    };
    [
        ("a byte-order mark", format!("\u{feff}{text}").into()),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("blank lines", format!("\n{}", text.replace('\n', "\n \n\n")).into()),
        ("no final newline", text.trim_end().into()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
    ]
}

#[test]
fn recordings_settings_and_expected_findings_read_the_same_however_saved() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("limit")).unwrap();
    std::fs::copy(guests::component("row-limit"), folder.path("limit/limit.wasm")).unwrap();
    let settings = "[[settings.rules]]\ntable = 'café'\nmax_rows = 1\n";
    folder.write("limit/limit.toml", settings);
    folder.write("limit/fixtures/a.jsonl", RECORDING);
    folder.ok("plugin test limit --update");
    let expected = folder.read("limit/fixtures/a.expected.jsonl");
    assert_says(&expected, &["public.café"]);

    for (file, text) in [
        ("limit.toml", settings),
        ("fixtures/a.jsonl", RECORDING),
        ("fixtures/a.expected.jsonl", &expected),
    ] {
        for (how, bytes) in as_saved(text) {
            folder.write(&format!("limit/{file}"), bytes);
            assert_eq!(folder.run("plugin test limit").code, Some(0), "{file} with {how}");
        }
    }
}

#[test]
fn a_config_and_an_export_read_the_same_however_saved() {
    let world = World::shop(NEWEST);
    let export = world.ok("log --json");
    for (how, bytes) in as_saved(&world.read("connectors/shop.toml")) {
        world.write("connectors/shop.toml", bytes);
        assert!(world.ok("init").contains("Nothing to change"), "{how}");
    }
    for (how, bytes) in as_saved(&export) {
        assert_eq!(world.run_with_input("verify -", &bytes).code, Some(0), "{how}");
    }
}

#[test]
fn a_wrong_config_names_the_file_the_line_and_the_cause() {
    let folder = Folder::new();
    let witness = |rest: &str| {
        format!(
            "witness_dsn = 'password=hunter2 port=x'\n[witness]\nwatched_tables = ['t']\n{rest}"
        )
    };
    for (config, words) in [
        (
            format!("sinks = 'hunter2'\n{}", witness("")),
            "c.toml:1: expected a sequence, not a string",
        ),
        (
            witness("max_image = 5"),
            "c.toml:4: unknown key `max_image` (did you mean `max_images`?)",
        ),
        (witness("max_images = 1000000"), "c.toml:4: max_images can be 100000 at most"),
        (witness("slot = 'A; DROP'"), "c.toml:4: slot takes"),
        (witness("look_interval = 'often'"), "c.toml:4: `often` is not a length of time"),
        (witness("sensitive_columns = ['iban']"), "c.toml:4: `iban` is not a column name"),
        (
            witness("sensitive_key = 'hunter2'"),
            "c.toml:4: sensitive_key must come from the environment",
        ),
        (
            witness("[[sinks]]\nkind = 'webhook'"),
            "c.toml:4: a webhook sink takes `url` and `secret`",
        ),
        (witness("").replace("'t'", r#"'"a.b".c', 'a."b.c"'"#), "would both be recorded as a.b.c"),
        (
            witness("").replace("'t'", "'order items'"),
            "c.toml:3: `order items` is not a valid name",
        ),
        (witness("").replace("x'", "x"), "c.toml:1: "),
        (witness(""), "a port is not a number"),
        (witness("").replace("port=x", "${UNSET_HERE}"), "UNSET_HERE, which is not set"),
        ("# ".repeat(600_000), "limit of 1 MiB"),
        (format!("a = {}", "[".repeat(100_000)), "c.toml:1: "),
    ] {
        folder.write("c.toml", config);
        let printed = folder.fails(2, "run --connector c.toml");
        assert_says(&printed, &[words]);
        assert!(!printed.contains("hunter2"), "{printed}");
    }
    folder.write("c.toml", b"# caf\xe9");
    assert_says(&folder.fails(2, "run --connector c.toml"), &["save it as UTF-8"]);
}

#[test]
fn a_wrong_recording_names_the_line_and_the_cause() {
    let folder = Folder::new();
    let with_value =
        |value: &str| RECORDING.replace(r#""id":1"#, &format!(r#""id":{value}"#)).into_bytes();
    let compressed = zstd::encode_all(RECORDING.as_bytes(), 0).unwrap();
    for (bytes, words) in [
        (RECORDING.as_bytes()[..100].to_vec(), "in:2: the line is cut off after 53 bytes"),
        (compressed[..compressed.len() - 5].to_vec(), "cut off or damaged"),
        (with_value(r#"{"q":1}"#), "in:2: change 1: column `id`: unknown value tag `q`"),
        (with_value("[1]"), "as a string"),
        (with_value(&"[".repeat(100_000)), "in:2: the JSON nests deeper than the limit of 64"),
        (RECORDING.replace("repeat\":2", "repeat\":99999999999").into(), "lower `repeat`"),
        (RECORDING.replacen("café", "tea", 1).into(), "not in the boundary's watched_tables"),
        (br#"{"v":2,"type":"gap"}"#.to_vec(), "in:1: the record has format version 2"),
        (br#"{"type":"rumour"}"#.to_vec(), "in:1: unknown type"),
        (b"[\n{}\n]".to_vec(), "one record on each line"),
        (b"{\"type\":\"caf\xe9\"}".to_vec(), "not UTF-8"),
        (Vec::new(), "holds no records"),
    ] {
        folder.write("in", bytes);
        assert_says(&folder.fails(2, "replay in"), &[words]);
    }
    folder.write("in", RECORDING.replace(r#"{"type""#, r#"{"later":{"field":[1]},"type""#));
    folder.ok("replay in");
}

#[test]
fn input_past_a_limit_is_refused_within_a_cap_on_memory_and_time() {
    let folder = Folder::new();
    folder.install("row-limit", "");
    let capped = |arguments: &str| {
        let script = format!("ulimit -v 1500000; ulimit -t 60; exec \"$0\" {arguments}");
        Ran::of(folder.program("sh").args(["-c", &script, BINARY]))
    };
    folder.write("fine.jsonl", RECORDING);
    capped("replay fine.jsonl").exits(0);

    for (byte, words) in [(b'x', "limit of 128 MiB"), (b'\n', "decompresses past the limit")] {
        let frame = zstd::encode_all(&vec![byte; 16 << 20][..], 1).unwrap();
        let mut bomb = std::fs::File::create(folder.path("bomb.zst")).unwrap();
        (0..4096).for_each(|_| bomb.write_all(&frame).unwrap());
        assert_says(&capped("replay bomb.zst").exits(2).stderr, &[words]);
    }
    std::fs::File::create(folder.path("plugins/huge.wasm")).unwrap().set_len(8 << 30).unwrap();
    assert_says(&capped("replay fine.jsonl").exits(2).stderr, &["limit of 64 MiB"]);
}

#[test]
fn help_has_examples_completions_exist_and_colour_obeys_the_environment() {
    let mut folder = Folder::new();
    for command in [
        "",
        "init",
        "check",
        "run",
        "status",
        "log",
        "show",
        "findings",
        "verify",
        "prune",
        "rebaseline",
        "record",
        "replay",
        "plugin",
    ] {
        assert_says(&folder.ok(&format!("{command} --help")), &["Example"]);
    }
    for shell in ["bash", "zsh", "fish"] {
        assert_says(&folder.ok(&format!("completions {shell}")), &["until-lsn"]);
    }
    assert!(!folder.ok("plugin list").contains('\x1b'));
    folder.set_env("CLICOLOR_FORCE", "1");
    assert!(folder.ok("plugin list").contains('\x1b'));
    folder.set_env("NO_COLOR", "1");
    assert!(!folder.ok("plugin list").contains('\x1b'));
}
