//! The filters of `log` and `findings`.

use std::io::Read;
use std::process::Stdio;

use crate::prelude::*;

#[test]
fn each_filter_picks_its_transactions() {
    let world = World::shop(NEWEST);
    world.install("attribution", "tables = ['orders']");
    world.act("first", "INSERT INTO orders VALUES (42), (7)");
    let between = world.db.value("SELECT to_json(clock_timestamp()) #>> '{}'");
    world.db.run("UPDATE orders SET id = 43 WHERE id = 42");
    world.db.run("INSERT INTO refunds VALUES (42)");
    world.catch_up();
    let all = world.transactions();

    for (filter, expected) in [
        ("--table orders", &[0, 1][..]),
        ("--table Public.REFUNDS", &[2]),
        ("--key 42", &[0, 1, 2]),
        ("--table orders --key id=42", &[0, 1]),
        ("--table orders --key 43", &[1]),
        ("--table orders --key 4", &[]),
        ("--action first", &[0]),
        ("--agent bot", &[0]),
        ("--agent deedglass_agent", &[0]),
        ("--class unattributed", &[1, 2]),
        ("--class violation", &[1]),
        ("--plugin attribution", &[1]),
        ("--verdict clean", &[0, 2]),
        ("--verdict violation --table refunds", &[]),
        (&format!("--since {between}"), &[1, 2]),
        (&format!("--since 1h --until {between}"), &[0]),
    ] {
        let found: Vec<_> = world
            .json(&format!("log {filter}"))
            .into_iter()
            .filter(|record| record["type"] == "transaction")
            .collect();
        assert_eq!(
            found,
            expected.iter().map(|&index| all[index].clone()).collect::<Vec<_>>(),
            "{filter}"
        );
        assert_eq!(
            world.json(&format!("findings {filter}")).len(),
            usize::from(expected.contains(&1)),
            "{filter}"
        );
    }
    assert_says(&world.ok("log --table orders --key 43"), &["id: 42 → 43"]);
    assert_says(&world.fails(2, "log --table ordres"), &["did you mean `public.orders`"]);
    assert_says(
        &world.fails(2, "log --table orders --key status=paid"),
        &["not in the primary key"],
    );
    assert_says(&world.fails(2, "log --table orders --key idd=42"), &["not in the primary key"]);
    assert_says(&world.fails(0, "findings --plugin atribution"), &["did you mean `attribution`"]);
    let shown = world.json(&format!("show {}", all[1]["commit_lsn"].as_str().unwrap())).remove(0);
    assert_eq!(
        (&shown["verdict"], &shown["findings"][0]["code"]),
        (&json!("violation"), &json!("unattributed_write"))
    );
}

#[test]
fn a_search_by_key_says_when_the_row_may_be_among_what_was_not_kept() {
    let world = World::shop(NEWEST);
    world.db.run("INSERT INTO orders SELECT generate_series(1, 1500)");
    world.catch_up();
    let ran = world.run("log --table orders --key 1400").exits(0);
    assert_eq!(ran.stdout, "");
    assert_says(&ran.stderr, &["may be incomplete"]);
}

#[test]
fn follow_prints_each_new_record_once() {
    let world = World::shop(NEWEST);
    let (host, follower) =
        (world.start_host(), world.spawn("log --follow --json --table orders --limit 30"));
    // Large enough for small blocks to be merged under the follower's feet.
    (0..30).for_each(|id| {
        drop(world.db.run(&format!(
            "INSERT INTO orders VALUES ({id}, repeat('x', 50000)); SELECT pg_sleep(0.02)"
        )))
    });
    let followed = json_lines(&follower.exits(0));
    host.stop();
    assert_eq!(each(&followed, "hash"), each(&world.transactions(), "hash"));

    let mut reader =
        world.command("log --json").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    reader.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let closed = reader.wait_with_output().unwrap();
    assert_eq!((closed.status.code(), &closed.stderr[..]), (Some(0), &b""[..]));
}
