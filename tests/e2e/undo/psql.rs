//! The script is safe however psql is started.

use std::fs::File;
use std::process::Command;

use super::Scene;
use crate::prelude::*;

/// `表` and `ソ` end in the byte of a backslash in Shift JIS.
const SCHEMA: &str = r#"
    CREATE TABLE t (id int PRIMARY KEY, v text, at timestamptz, span interval, raw bytea, f float8, list text[], x xml);
    INSERT INTO t SELECT n, v, '2020-02-03 04:05+01', '-1 day 2 hours', '\x00ff', 0.1::float8 + 0.2, '{NULL,"NULL"}', 'a<b/>'
    FROM unnest(ARRAY[E'表\\''; DROP TABLE t; --ソ', E'"; DELETE FROM t; \n\\! touch pwned\n"', '$plan$ $undo$ :ERROR `touch pwned`'])
        WITH ORDINALITY AS it(v, n);
    CREATE SCHEMA trap; GRANT USAGE ON SCHEMA trap TO PUBLIC;
    CREATE DOMAIN trap.text AS int; CREATE DOMAIN trap.jsonb AS int; CREATE TABLE trap.pg_class ();
    CREATE FUNCTION trap.format(pg_catalog.text, pg_catalog.text) RETURNS pg_catalog.text RETURN 'trapped';
    CREATE FUNCTION trap.current_setting(pg_catalog.text) RETURNS pg_catalog.text RETURN 'trapped'"#;
const MISTAKE: &str = "UPDATE t SET v = v || 'é', f = 1 WHERE id = 1; DELETE FROM t WHERE id > 1";
const HOSTILE: &str = "-c search_path=trap,pg_catalog -c standard_conforming_strings=off -c backslash_quote=off \
    -c TimeZone=Asia/Tokyo -c DateStyle=SQL,DMY -c IntervalStyle=sql_standard -c extra_float_digits=-3 \
    -c bytea_output=escape -c array_nulls=off -c xmloption=document -c quote_all_identifiers=on \
    -c transform_null_equals=on -c default_transaction_isolation=serializable -c client_min_messages=error";

#[test]
fn it_does_all_or_nothing_and_says_which_under_any_settings() {
    let scene = Scene::new(SCHEMA);
    let original = scene.rows();
    let ways: [&dyn Fn(&mut Command); 6] = [
        &|psql| _ = psql.env("PGOPTIONS", HOSTILE).args(["-f", "undo.sql"]),
        &|psql| _ = psql.env("PGCLIENTENCODING", "SJIS").args(["-f", "undo.sql"]),
        &|psql| {
            _ = psql.args([
                "-v",
                "AUTOCOMMIT=off",
                "--single-line",
                "-f",
                "undo.sql",
                "-c",
                "COMMIT",
            ])
        },
        &|psql| _ = psql.args(["--single-transaction", "-q", "-f", "crlf.sql"]),
        &|psql| _ = psql.args(["-v", "ON_ERROR_ROLLBACK=on", "-f", "heedless.sql"]),
        &|psql| _ = psql.stdin(File::open(scene.path("heedless.sql")).unwrap()),
    ];
    for (number, way) in ways.iter().enumerate() {
        let script = scene.write_script(&scene.did(MISTAKE));
        scene.write("crlf.sql", script.replace('\n', "\r\n"));
        // As when it is pasted into a terminal, where psql goes on after an error.
        scene.write("heedless.sql", script.replace("ON_ERROR_STOP on", "ON_ERROR_STOP off"));
        let run = || {
            let mut psql = scene.psql();
            way(&mut psql);
            let ran = Ran::of(&mut psql);
            ran.stdout + &ran.stderr
        };

        scene.db.run("INSERT INTO t VALUES (3)");
        let blocked = (scene.rows(), scene.ledger_rows());
        let printed = run();
        assert_says(&printed, &["nothing was changed", "id=3 has had its key taken"]);
        assert!(!printed.contains("Undid"), "way {number}: {printed}");
        assert_eq!((scene.rows(), scene.ledger_rows()), blocked, "way {number}");

        scene.db.run("DELETE FROM t WHERE id = 3");
        assert_says(&run(), &["Undid", "2 inserted, 1 updated"]);
        assert_eq!(scene.rows(), original, "way {number}");
    }
    assert!(!scene.path("pwned").exists());
}

#[test]
fn a_script_that_is_cut_or_edited_changes_nothing() {
    let scene = Scene::new(SCHEMA);
    let original = scene.rows();
    let script = scene.write_script(&scene.did(MISTAKE));
    let mistaken = (scene.rows(), scene.ledger_rows());
    let commit = script.find("\nCOMMIT;").unwrap();
    let data = script.find("$plan$").unwrap()..script.rfind("$plan$").unwrap();
    let lines = script.match_indices('\n').map(|(at, _)| at);
    let ends = lines.clone().filter(|at| *at <= data.end || (commit - 100..=commit).contains(at));
    let starts = lines.filter(|at| data.contains(at));
    let bytes = script.as_bytes();
    let mut pieces: Vec<_> =
        ends.chain([data.end - 9, commit + 5]).map(|end| &bytes[..end]).collect();
    pieces.extend(starts.map(|start| &bytes[start..]));
    assert!(pieces.len() > 30);
    for piece in pieces {
        scene.write("piece.sql", piece);
        let ran = Ran::of(scene.psql().args(["-f", "piece.sql"]));
        assert!(!ran.stdout.contains("Undid"), "{}", ran.stdout);
        assert_eq!((scene.rows(), scene.ledger_rows()), mistaken);
    }
    assert!(!scene.path("pwned").exists());

    let within = ["-c", "BEGIN", "-c", "INSERT INTO t VALUES (9)", "-f", "undo.sql"];
    assert_says(&Ran::of(scene.psql().args(within)).exits(3).stderr, &["has other writes"]);
    let rehearsal = Ran::of(scene.psql().args(["-c", "BEGIN", "-f", "undo.sql", "-c", "ROLLBACK"]));
    assert_says(&rehearsal.exits(0).stdout, &["Not committed here", "2 inserted"]);
    assert_eq!((scene.rows(), scene.ledger_rows()), mistaken);
    scene.write("undo.sql", script.replace("IF now() >", "IF now() + '49h' >"));
    scene.assert_script_stops(&["over a day old"]);
    scene.write("undo.sql", script.replace("DROP TABLE", "DROP VIEW"));
    scene.assert_script_stops(&["edited or damaged"]);
    scene.write("undo.sql", &script);
    assert_says(&scene.run_script().exits(0).stdout, &[" in shop as the action"]);
    assert_eq!(scene.rows(), original);
}
