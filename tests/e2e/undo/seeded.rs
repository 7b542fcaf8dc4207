//! Random transactions on random tables with awkward names, types and values. Each undo restores
//! every table exactly, or changes nothing.

use fastrand::Rng;

use super::{PLAIN, Scene};
use crate::prelude::*;

const TEXTS: &[&str] = &[
    "",
    " padded ",
    "NULL",
    "'); DROP TABLE bystander; --",
    "\"; DELETE FROM bystander; --",
    "\n\\! touch pwned\n",
    "\n\\.\n\\q\n",
    "$plan$; $undo$; $sql$ $$ $1",
    ":ERROR :'USER' `touch pwned`",
    "%s %1$I %L @plan @checksum @steps",
    "\\",
    "\\u0041 \\x41 /* \r\n",
    "\u{1b}[2J\u{202e}\u{85}\u{7f}\t",
    "表ソ é 😀",
];

const NAMES: &[&str] = &[
    "t",
    "r",
    "at",
    "image",
    "now",
    "before",
    "seq",
    "select",
    "Mixed Case",
    "a.b",
    "q\"; --",
    "it's",
    "%s %1$I",
    "$plan$ $sql$",
    ":v \\! ls",
    "表\\",
    "line\nbreak",
];

const PRELUDE: &str = "
    CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree;
    CREATE TYPE mood AS ENUM ('it''s', '\\q', '');
    CREATE TYPE pair AS (a int, b text);
    CREATE DOMAIN feeling AS mood; CREATE DOMAIN short AS varchar(5); CREATE DOMAIN shorter AS short;
    CREATE TABLE bystander (id int PRIMARY KEY); INSERT INTO bystander VALUES (1);";

const TYPES: &[(&str, &[&str])] = &[
    ("text", TEXTS),
    ("text", TEXTS),
    ("varchar(60)", TEXTS),
    ("citext", &["A", "a"]),
    ("char(4)", &["a", "ab ", ""]),
    ("\"char\"", &["a", "\\377", ""]),
    ("name", &["x", "it's"]),
    ("bool", &["t", "f"]),
    ("numeric", &["1.0", "1.00", "NaN", "-Infinity", "1e-30"]),
    ("numeric(6, 2)", &["1", "-0.01"]),
    ("float8", &["0", "-0", "0.1", "NaN", "5e-324"]),
    ("float4", &["3.4e38", "0.3"]),
    ("money", &["-1.5", "1000000"]),
    ("interval", &["1 day", "24 hours", "-1 mon 2 days -3 seconds"]),
    ("timestamptz", &["2020-02-03 04:05:06.789+05", "infinity", "0044-03-15 BC"]),
    ("timetz", &["04:05+03", "24:00-12"]),
    ("date", &["2020-02-03", "-infinity"]),
    ("bytea", &["\\x", "\\x00ff5c27"]),
    ("bit(3)", &["101", "000"]),
    ("varbit", &["", "10101"]),
    ("inet", &["10.0.0.1", "10.0.0.1/8", "::1"]),
    ("json", &["{\"a\": 1,  \"a\": 2}", "null", "\"\\u0000\"", " [] "]),
    ("jsonb", &["{\"sha256\": \"x\"}", "null", "\"$plan$\"", "1.50"]),
    ("xml", &["<a>&amp;</a>", "text<b/>"]),
    ("point", &["(0.1,-0)", "(1,2)"]),
    ("box", &["(1,1),(0,0)", "(2,2),(1,1)"]),
    ("int4[]", &["{}", "{NULL}", "[0:1]={1,2}", "{{1},{2}}"]),
    ("char(2)[]", &["{a}", "{\"\\\"\",\"\"}"]),
    ("tstzrange", &["empty", "[2020-01-01,)"]),
    ("tsvector", &["'it''s':1A b", ""]),
    ("regclass", &["bystander", "pg_class"]),
    ("hstore", &["a=>NULL", "\"\\\"\"=>b"]),
    ("mood", &["it's", "\\q", ""]),
    ("feeling", &["it's", ""]),
    ("shorter", &["abcde", ""]),
    ("pair", &["(,)", "(1,\"\")", "(,\"a,b\")"]),
    ("pair[]", &["{\"(,)\",NULL}", "{}"]),
];

/// Each can be made of a number's text.
const KEY_TYPES: &[&str] = &["int4", "numeric", "text", "citext", "ltree", "char(3)", "shorter"];
const KEYS: u32 = 12;

struct Table {
    name: String,
    key_type: &'static str,
    has_key: bool,
    columns: Vec<(String, &'static [&'static str])>,
}

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn pick<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())]
}

fn value(random: &mut Rng, values: &[&str]) -> String {
    if random.u8(..6) == 0 {
        return "NULL".into();
    }
    literal(pick(random, values))
}

impl Table {
    /// Every table has a key `k`, which may not be declared, and `u`, which may be unique.
    fn create(random: &mut Rng, number: usize, earlier: &[Table], schema: &mut String) -> Self {
        let stem = pick(random, NAMES);
        let name = identifier(&format!("{stem}{number}"));
        let mut names = NAMES.to_vec();
        random.shuffle(&mut names);
        let (mut columns, mut declared) = (Vec::new(), String::new());
        for column in names.iter().take(random.usize(4..12)).map(|name| identifier(name)) {
            let (type_name, values) = pick(random, TYPES);
            declared += &format!(", {column} {type_name}");
            columns.push((column, values));
        }
        let mut key_type = pick(random, KEY_TYPES);
        let shape = match number {
            0 => ", PRIMARY KEY (k), UNIQUE (u))".into(),
            1 => {
                key_type = earlier[0].key_type;
                let parent = &earlier[0].name;
                format!(
                    ", PRIMARY KEY (k), FOREIGN KEY (k) REFERENCES {parent} ON DELETE CASCADE ON UPDATE CASCADE)"
                )
            }
            2 => ")".into(),
            3 => ", g int GENERATED ALWAYS AS (u + 1) STORED, PRIMARY KEY (k) DEFERRABLE)".into(),
            _ => {
                key_type = "int4";
                let part = |n| {
                    let partition = identifier(&format!("{stem}{number}_{n}"));
                    format!(
                        "CREATE TABLE {partition} PARTITION OF {name} FOR VALUES WITH (modulus 2, remainder {n})"
                    )
                };
                format!(", PRIMARY KEY (k)) PARTITION BY HASH (k); {}; {}", part(0), part(1))
            }
        };
        *schema += &format!("CREATE TABLE {name} (k {key_type}, u int{declared}{shape};");
        Self { name, key_type, has_key: shape.contains("PRIMARY KEY"), columns }
    }

    fn insert(&self, random: &mut Rng) -> String {
        let values: Vec<_> = self.columns.iter().map(|(_, values)| value(random, values)).collect();
        let (key, unique) = (random.u32(..KEYS), random.u32(..40));
        format!("INSERT INTO {} VALUES ('{key}', {unique}, {})", self.name, values.join(", "))
    }

    fn statement(&self, random: &mut Rng) -> String {
        let name = &self.name;
        let (a, b) = (random.u32(..KEYS), random.u32(..KEYS));
        let (column, values) = &self.columns[random.usize(..self.columns.len())];
        match random.u8(..8) {
            0 | 1 => self.insert(random),
            2 => format!("DELETE FROM {name} WHERE k = '{a}'"),
            3 => format!("UPDATE {name} SET k = '{b}' WHERE k = '{a}'"),
            4 => format!("DELETE FROM {name} WHERE k = '{a}'; {}", self.insert(random)),
            5 => format!(
                "UPDATE {name} SET u = -1 - u WHERE k IN ('{a}', '{b}');
                 UPDATE {name} SET u = (SELECT -2 - min(u) - max(u) FROM {name} WHERE u < 0) + 1 + u WHERE u < 0"
            ),
            _ => format!("UPDATE {name} SET {column} = {} WHERE u % 3 = {}", value(random, values), a % 3),
        }
    }
}

/// Commits those of the statements that break no constraint.
fn commit(scene: &Scene, action: &str, statements: impl Iterator<Item = String>) {
    scene.db.run(&format!("BEGIN; {}", begin_action(action)));
    for statement in statements {
        if let Err(error) = scene.db.try_rows(&format!("SAVEPOINT s; {statement}")) {
            assert!(error.code().unwrap().code().starts_with("23"), "{statement}: {error:?}");
            scene.db.run("ROLLBACK TO s");
        }
    }
    scene.db.run("COMMIT");
}

/// Changes again, behind the store's back, the keyed rows that are not among `before`. Returns
/// whether there were any.
fn disturb(scene: &Scene, tables: &[Table], before: &[String], round: u32) -> bool {
    let before: Vec<_> = before.iter().map(|row| literal(row)).collect();
    let before = before.join(", ");
    let mut disturbed = 0;
    for Table { name, .. } in tables.iter().filter(|table| table.has_key) {
        let update = format!(
            "UPDATE {name} AS it SET u = u + 1000 * ({round} + 1) FROM pg_class c
             WHERE c.oid = it.tableoid AND relname || ROW(it.*)::text <> ALL (ARRAY[{before}]) RETURNING 1"
        );
        disturbed += scene.db.run(&update).len();
    }
    disturbed > 0
}

#[derive(Debug, Default)]
struct Outcomes {
    restored: u32,
    changed_since: u32,
    without_effect: u32,
    /// Unique values or keys were traded under a cascading foreign key.
    tangled: u32,
}

fn run(seed: u64, rounds: u32, outcomes: &mut Outcomes) {
    let random = &mut Rng::with_seed(seed);
    let (mut schema, mut tables) = (PRELUDE.to_owned(), Vec::new());
    for number in 0..5 {
        tables.push(Table::create(random, number, &tables, &mut schema));
    }
    let version = 15 + (seed % 4) as u32;
    let scene = Scene::with(Setup { version, schema: schema.leak(), ..PLAIN });
    commit(&scene, "fill", (0..75).map(|n| tables[n / 15].insert(random)));

    for round in 0..rounds {
        let context = format!("seed {seed}, round {round}");
        let before = scene.rows();
        let action = format!("{round}\n\\! touch pwned\n{}", pick(random, TEXTS));
        let statements =
            (0..random.usize(3..16)).map(|_| tables[random.usize(..5)].statement(random));
        commit(&scene, &action.replace('\'', "''"), statements);
        let has_effect = scene.rows() != before;
        scene.catch_up();
        let written = Ran::of(scene.command("undo --reinsert-keyless").arg(&action));
        scene.write("undo.sql", &written.stdout);
        assert!(!written.stdout.contains(['\u{1b}', '\r', '\u{202e}', '\u{85}']), "{context}");

        let is_disturbed = random.u8(..4) == 0 && disturb(&scene, &tables, &before, round);
        let found = (scene.rows(), scene.ledger_rows());
        let ran = scene.run_script();
        if ran.stdout.contains("Undid") {
            assert!(!is_disturbed, "{context}: it overlooked a change");
            assert_eq!(scene.rows(), before, "{context}");
            outcomes.restored += 1;
            continue;
        }
        assert_eq!((scene.rows(), scene.ledger_rows()), found, "{context}");
        let (count, reasons): (_, &[_]) = if is_disturbed {
            (&mut outcomes.changed_since, &["changed since"])
        } else if has_effect {
            (
                &mut outcomes.tangled,
                &["violates foreign key", "did not come out", "where it planned"],
            )
        } else {
            (&mut outcomes.without_effect, &["nothing to undo"])
        };
        let said = written.stderr + &ran.stderr;
        assert!(reasons.iter().any(|reason| said.contains(reason)), "{context}: {said}");
        *count += 1;
    }
    assert!(!scene.path("pwned").exists());
}

fn run_all(seeds: std::ops::Range<u64>, rounds: u32) {
    let mut outcomes = Outcomes::default();
    seeds.for_each(|seed| run(seed, rounds, &mut outcomes));
    println!("{outcomes:?}");
    assert!(outcomes.changed_since > 0, "{outcomes:?}");
    assert!(outcomes.restored > 10 * outcomes.tangled.max(1), "{outcomes:?}");
}

#[test]
fn each_undo_restores_exactly_or_changes_nothing() {
    run_all(0..4, 10);
}

#[test]
#[ignore = "takes minutes"]
fn each_undo_restores_exactly_or_changes_nothing_on_many_seeds() {
    run_all(4..28, 20);
}
