//! The examples, and `record -- COMMAND` as a gate.

use std::process::Command;

use crate::api::Api;
use crate::prelude::*;
use crate::tokens::VERDICT;

#[test]
fn each_example_declares_its_footprint_and_hears_the_verdict() {
    let mut world = World::shop(NEWEST);
    world.db.run(
        "INSERT INTO orders SELECT generate_series(1, 6); ALTER ROLE deedglass_agent PASSWORD 'agent';
         CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN new.note = 'x'; RETURN new; END $$;
         CREATE TRIGGER meddle BEFORE UPDATE ON orders FOR EACH ROW WHEN (new.id > 3) EXECUTE FUNCTION meddle()",
    );
    world.install("footprint", "");
    world.set_env("PGWITNESS_VERDICT_TOKEN", VERDICT);
    let api = Api::start(&mut world);
    let python = std::env::var("PGWITNESS_DJANGO_PYTHON").expect("run the tests with ./dev test");
    let examples = [
        (&*python, "python/with_django.py"),
        (&*python, "python/with_sqlalchemy.py"),
        ("node", "node-postgres/ship.js"),
    ];
    for (id, (program, example)) in (1..).zip(examples) {
        let ship = |id: u32| {
            let mut command = world.program(program);
            command.envs([
                ("PGHOST", "127.0.0.1"),
                ("PGPORT", &world.server.port.to_string()),
                ("PGDATABASE", "shop"),
                ("PGUSER", "deedglass_agent"),
                ("PGPASSWORD", "agent"),
                ("PGWITNESS_URL", &format!("{}/v1/connectors/shop", api.base)),
                ("PYTHONDONTWRITEBYTECODE", "1"),
            ]);
            Ran::of(command.arg(repository().join("examples").join(example)).arg(id.to_string()))
        };
        ship(id).exits(0);
        let shipped = world.last_transaction();
        assert_eq!(shipped["action"]["agent_id"], "shipping-bot", "{example}");
        assert_eq!(shipped["changes"][0]["key"]["id"]["t"], id.to_string(), "{example}");
        assert_says(&ship(id + 3).exits(1).stderr, &["is violation", "undeclared_column"]);
    }
}

/// `record` round a shell script, in which `$SQL` runs its argument as the agent.
fn record(world: &World, flags: &str, script: &str) -> Command {
    let mut command = world.command(&format!("record -o suite.jsonl {flags} -- sh -c"));
    let psql = world.server.bin.join("psql");
    command
        .arg(script)
        .env("SQL", format!("{} {} -qc", psql.display(), world.env["SHOP_AGENT_DSN"]));
    command
}

#[test]
fn a_recording_holds_all_that_its_command_wrote_with_its_verdicts() {
    let world = World::shop(NEWEST);
    world.configure(&SHOP.config.replace("100ms", "1h"));
    world.install("row-limit", "max_rows = 1000");
    world.db.run("INSERT INTO orders VALUES (-1)");
    let suite = "$SQL 'INSERT INTO orders VALUES (0)'; echo passed
                 $SQL 'SET synchronous_commit = off; INSERT INTO orders SELECT generate_series(1, 30000)'";
    assert_eq!(Ran::of(&mut record(&world, "--fail-if-empty", suite)).exits(0).stdout, "passed\n");
    let replayed = world.fails(1, "replay suite.jsonl --fail-on gap --fail-if-empty");
    assert_says(&replayed, &["2 transactions: 1 clean, 1 violation, 0 unverifiable, 0 pending"]);
    assert_eq!(world.db.value("SELECT count(*) FROM pg_replication_slots WHERE temporary"), "0");
}

#[test]
fn the_gate_fails_with_its_command_and_if_told_to_when_it_saw_nothing() {
    let world = World::shop(NEWEST);
    let rolled_back = "$SQL 'BEGIN; INSERT INTO orders VALUES (1); ROLLBACK'";
    Ran::of(&mut record(&world, "", rolled_back)).exits(0);
    let ran = Ran::of(&mut record(&world, "--fail-if-empty", rolled_back)).exits(1);
    assert_says(&ran.stderr, &["holds no change"]);
    world.ok("replay suite.jsonl --fail-on gap");
    assert_says(&world.fails(1, "replay suite.jsonl --fail-if-empty"), &["holds no change"]);

    let idle_action = format!("$SQL \"{}\"", begin_action("idle"));
    let ran = Ran::of(&mut record(&world, "--fail-if-empty", &idle_action)).exits(1);
    assert_says(&ran.stderr, &["recorded 1 transaction"]);
    world.fails(1, "replay suite.jsonl --fail-if-empty");

    Ran::of(&mut record(&world, "", "$SQL 'INSERT INTO orders VALUES (1)'; exit 7")).exits(7);
    assert_says(&world.ok("replay suite.jsonl"), &["1 transaction: 1 clean"]);
    Ran::of(&mut record(&world, "", "kill -9 $$")).exits(137);
    assert_says(
        &world.fails(2, "record -o x.jsonl -- no-such-suite"),
        &["cannot run no-such-suite"],
    );
    assert_says(&world.fails(2, "record -o - -- true"), &["give -o a file"]);

    let mut stopped = Running::spawn(&mut record(&world, "", "echo started; exec sleep 600"));
    stopped.wait_for("started");
    stopped.signal(Signal::SIGTERM);
    assert_says(&stopped.exits(2), &["stopped before it had all"]);
}

#[test]
fn a_recording_that_breaks_fails_the_gate_and_one_that_cannot_start_runs_nothing() {
    let mut world = World::shop(NEWEST);
    let mut gate = Running::spawn(&mut record(
        &world,
        "",
        "echo started; until [ -e done ]; do sleep 0.05; done",
    ));
    gate.wait_for("started");
    world.server.stop(Signal::SIGQUIT);
    world.write("done", "");
    gate.exits(2);

    Ran::of(&mut record(&world, "", "touch ran")).exits(2);
    assert!(!world.path("ran").exists());
}
