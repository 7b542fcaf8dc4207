//! The page on an incident, followed as it is written.

use crate::prelude::*;
use crate::support::folder::BINARY;

#[test]
fn the_page_leads_from_an_alert_to_restored_rows() {
    let page = std::fs::read_to_string(repository().join("docs/incident.md")).unwrap();
    let mut world = World::shop(NEWEST);
    world.configure(&format!("{}\n[[sinks]]\nkind = 'file'\npath = 'alerts.jsonl'", SHOP.config));
    world.install("footprint", "");
    world.db.run("INSERT INTO orders SELECT generate_series(1, 50), 'paid'");
    let folders = [std::path::Path::new(BINARY).parent().unwrap(), &world.server.bin];
    let [ours, postgres] = folders.map(|folder| folder.display().to_string());
    world.set_env("PATH", format!("{ours}:{postgres}:{}", std::env::var("PATH").unwrap()));
    let host = world.start_host();
    let follow = |script: &str| {
        let ran = Ran::of(world.program("sh").args(["-ec", script])).exits(0);
        ran.stdout + &ran.stderr
    };

    let script = code_blocks(&page, "sh").concat();
    let (accident, response) = script.split_at(script.find("tail -n").unwrap());
    assert_says(&follow(accident), &["violation", "stops the agent"]);
    until("the alert has come", || {
        std::fs::read_to_string(world.path("alerts.jsonl")).is_ok_and(|it| it.ends_with('\n'))
    });
    world.settle();
    assert_eq!(world.db.value("SELECT count(*) FROM orders WHERE status = 'cancelled'"), "43");
    let printed = follow(response);
    host.stop();

    assert_says(&printed, &Vec::from_iter(code_blocks(&page, "text").concat().lines().skip(1)));
    assert_says(&printed, &["'cancelled' → 'shipped'", "refused, with the reason", "43 updated"]);
    let statuses = world.db.run("SELECT status, count(*) FROM orders GROUP BY 1 ORDER BY 1");
    assert_eq!(statuses, [["paid", "49"], ["shipped", "1"]]);
    assert_eq!(each(&world.transactions(), "verdict")[1..], ["violation", "clean", "clean"]);
    assert_eq!(world.json("findings --open"), [Value::Null; 0]);
    let alert = json_lines(&world.read("alerts.jsonl")).remove(0);
    assert_eq!(alert["head_n"], world.json("findings")[0]["n"]);
}
