//! Plugins in Python and JavaScript. Installing a toolchain is slow, so each language has one
//! project, which goes through the tutorial, then builds that fail, then the library's probe.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::prelude::*;
use crate::support::folder::BINARY;

const PROJECT: &str = "no-big-refunds";

struct Language {
    name: &'static str,
    extension: &'static str,
    /// Sources that do not build, and what the user is told of each.
    broken: [(&'static str, &'static [&'static str]); 3],
    /// How the probe's exception reads in a finding.
    exception: &'static str,
}

#[test]
fn python_works_from_the_tutorial_to_the_whole_library() {
    works(&Language {
        name: "python",
        extension: "py",
        broken: [
            ("\ndef check(:\n", &["File \"plugin.py\", line 2", "SyntaxError"]),
            ("\n\nraise KeyError('at import')\n", &["File \"plugin.py\", line 3", "at import"]),
            ("import pgwitness\npgwitness.TableName('orders')\n", &["top level calls the host"]),
        ],
        exception: "ValueError: the probe gave up (plugin.py:",
    });
}

#[test]
fn javascript_works_from_the_tutorial_to_the_whole_library() {
    works(&Language {
        name: "javascript",
        extension: "js",
        broken: [
            ("\nconst limit = ;\n", &["plugin.js:2", "SyntaxError"]),
            ("\n\nthrow new Error('at import');\n", &["plugin.js:3", "at import"]),
            (
                "import { TableName } from './sdk/index.js';\nnew TableName('orders');\n",
                &["top level calls the host"],
            ),
        ],
        exception: "RangeError: the probe gave up (plugin.js:",
    });
}

fn works(language: &Language) {
    let mut folder = Folder::new();
    follows_the_tutorial(&mut folder, language);

    let source = format!("{PROJECT}/plugin.{}", language.extension);
    for (text, told) in language.broken {
        folder.write(&source, text);
        let said = folder.fails(2, &format!("plugin build {PROJECT}"));
        assert_says(&said, told);
        assert!(!said.contains("componentize"), "the tool's own stack is noise:\n{said}");
    }

    // Under another name, as a project must still build once it has been moved.
    fs::rename(folder.path(PROJECT), folder.path("probe")).unwrap();
    let probes = repository().join("tests/languages");
    let probe = fs::read(probes.join(format!("probe.{}", language.extension))).unwrap();
    folder.write(&format!("probe/plugin.{}", language.extension), probe);
    let built = folder.run("plugin build probe").exits(0);
    assert!(!built.stderr.contains("installing"), "{}", built.stderr);

    passes_the_shared_fixtures(&folder, &probes);
    refuses_bad_settings(&folder);
    reports_exceptions_and_unknown_rows(&folder, language);
}

fn follows_the_tutorial(folder: &mut Folder, language: &Language) {
    let page = fs::read_to_string(repository().join("docs/python-and-javascript.md")).unwrap();
    let tutorial = page.split("\n## ").find(|section| section.starts_with("Tutorial")).unwrap();
    let is_ours = |block: &&str| !block.contains("--lang") || block.contains(language.name);
    let script: String = code_blocks(tutorial, "sh").into_iter().filter(is_ours).collect();
    let bin = Path::new(BINARY).parent().unwrap().display().to_string();
    folder.set_env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap()));

    let printed = Ran::of(folder.program("sh").args(["-ec", &script])).exits(0).stdout;

    assert_says(
        &printed,
        &[
            "1 passed, 0 failed",
            "not caught yet",
            "2 passed, 0 failed",
            "no-big-refunds 0.1.0: Reports refunds above a limit.",
            "pgwitness:plugin@1.1.0",
            "peak memory",
            "1 violation",
        ],
    );
    let starter = folder.read(&format!("{PROJECT}/plugin.{}.bak", language.extension));
    assert_says(&starter, &[code_blocks(tutorial, language.name)[0]]);
}

fn passes_the_shared_fixtures(folder: &Folder, probes: &Path) {
    let ran = Ran::of(folder.command("plugin test --wasm probe/probe.wasm").arg(probes)).exits(0);
    assert_says(&ran.stdout, &["7 passed, 0 failed"]);
    assert_says(&ran.stderr, &["logged by the probe", "printed by the probe"]);
}

fn refuses_bad_settings(folder: &Folder) {
    let cases = [
        ("", "settings: missing key `part`"),
        ("prat = 'sum'", "settings: unknown key `prat`; "),
        ("part = 'sums'", "settings.part: unknown value `sums`; "),
        (
            "strict = 1\npart = 'sum'",
            "settings.strict: expected true or false, but it is an integer",
        ),
        ("part = 'sum'\ncaps.a = 1.5", "settings.caps.a: expected an integer, but it is a number"),
        ("part = 'sum'\ntable = 'ordres'", "settings.table: "),
        ("part = 'sum'\norders = 'orders'", "settings.orders: "),
        ("part = 'sum'\nrules = [{ column = 'id', limit = 1 }]", "does not name a column"),
        (
            "part = 'sum'\nrules = [{ column = 'orders.id', limit = 'many' }]",
            "settings.rules[0].limit: expected a number, but it is a string",
        ),
    ];
    for (number, (settings, _)) in cases.iter().enumerate() {
        let boundary = r#"{"type":"boundary","watched_tables":["public.orders"]}"#;
        folder.write(&format!("refused/fixtures/{number}.jsonl"), boundary);
        folder.write(&format!("refused/fixtures/{number}.toml"), format!("[settings]\n{settings}"));
    }
    let ran = folder.run("plugin test refused --wasm probe/probe.wasm --json").exits(2);
    let results = json_lines(&ran.stdout);
    for (number, (_, refusal)) in cases.iter().enumerate() {
        assert_says(results[number]["detail"].as_str().unwrap(), &[refusal]);
    }
}

fn reports_exceptions_and_unknown_rows(folder: &Folder, language: &Language) {
    folder.write("plugins/failing.toml", "wasm = '../probe/probe.wasm'\nsettings.part = 'failure'");
    folder.write("plugins/lazy.toml", "wasm = '../probe/probe.wasm'\nsettings.part = 'unfinished'");
    folder.write("plugins/asking.toml", "wasm = '../probe/probe.wasm'\nsettings.part = 'lookups'");
    let refund = r#"{"type":"transaction","changes":[{"op":"I","table":"refunds","new":{"source":"orders","order_id":1}}]}"#;
    folder.write("refunds.jsonl", [refund; 6].join("\n"));

    let ran = folder.run("replay refunds.jsonl --json").exits(0);

    let findings = json_lines(&ran.stdout);
    let of = |plugin: &str| -> Vec<_> {
        findings.iter().filter(|finding| finding["plugin"] == plugin).cloned().collect()
    };
    assert_eq!(each(&of("asking"), "code"), ["row_unknown"; 6]);
    assert_says(of("lazy")[0]["message"].as_str().unwrap(), &["must finish before it returns"]);
    let failing = of("failing");
    assert_eq!(each(&failing[..2], "code"), ["first", "plugin_failed"]);
    assert_says(failing[1]["message"].as_str().unwrap(), &[language.exception]);
    assert!(!ran.stderr.contains("gave up"), "an exception may quote a row:\n{}", ran.stderr);
}

#[test]
fn a_missing_or_unfit_toolchain_names_the_fix() {
    let mut folder = Folder::new();
    folder.ok("plugin new snake --lang python");
    folder.ok("plugin new script --lang javascript");
    folder.set_env("PATH", folder.path("bin").display().to_string());
    let stand_in = |program: &str, script: &str| {
        let path = format!("bin/{program}");
        folder.write(&path, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(folder.path(&path), fs::Permissions::from_mode(0o755)).unwrap();
    };
    let build_says = |project: &str, words: &str| {
        assert_says(&folder.fails(2, &format!("plugin build {project}")), &[words]);
    };

    build_says("snake", "python3 is not on the path; install Python 3.11");
    stand_in("python3", "exit 1");
    build_says("snake", "install python3-venv");

    build_says("script", "node is not on the path; install Node.js 20.19");
    stand_in("node", "echo v18.20.0");
    build_says("script", "node is v18.20.0, which is too old");
    stand_in("node", "echo v22.1.0");
    build_says("script", "needs npm");
    stand_in("npm", "exit 1");
    build_says("script", "npm cannot install package-lock.json");

    build_says("bin", "has no Cargo.toml, plugin.py or plugin.js");
    assert_says(&folder.fails(2, "plugin inspect snake"), &["run `pgwitness plugin build`"]);
    assert_says(&folder.fails(2, "plugin new pyproject --lang python"), &["choose another name"]);
}
