//! Long readers, slow plugins and full disks.

use super::{insert_large_order, insert_order, open_file, server_time};
use crate::api::Api;
use crate::prelude::*;
use crate::support::folder::BINARY;

#[test]
fn a_prune_and_later_commits_do_not_wait_for_a_long_reader() {
    let world = World::shop(NEWEST);
    let host = world.start_host();
    (0..20).for_each(|id| insert_large_order(&world, id));
    world.settle();
    let reader = open_file(&world);
    let count = || reader.query_row("SELECT count(*) FROM blocks", [], |row| row.get::<_, u64>(0));
    reader.execute_batch("BEGIN").unwrap();
    let blocks = count().unwrap();

    let pruned = world.json(&format!("prune --before {}", server_time(&world))).remove(0);
    assert!(pruned["removed"].as_u64() >= Some(20));
    insert_order(&world, 99);
    world.settle();
    assert_eq!(world.transactions().len(), 1);
    assert_eq!(count().unwrap(), blocks, "the reader still holds its snapshot");
    assert!(!host.stop().contains("locked"));
}

#[test]
fn behind_slow_plugins_the_figures_are_fresh_and_a_reload_does_not_wait_its_turn() {
    let mut world = World::shop(NEWEST);
    let limits = "[limits]\nfuel = 9000000000000000000\ntimeout = '100ms'";
    world.install("unruly", limits);
    // Every other call runs into its time limit: minutes of work, and too few failures to suspend it.
    world.db.run(
        "DO $$ BEGIN FOR i IN 1..6000 LOOP
             INSERT INTO orders VALUES (i, repeat('x', 1000), CASE WHEN i % 2 = 0 THEN 'loop' END);
             COMMIT;
         END LOOP; END $$",
    );
    let api = Api::start(&mut world);
    let figure = |name: &str| api.get("/v1/connectors/shop")[name].as_u64().unwrap_or(0);
    until("it is at work on them", || figure("head_n") > 20);

    world.db.run("INSERT INTO elsewhere SELECT generate_series(1, 100000)");
    let retained: u64 = world.slot("pg_current_wal_lsn() - restart_lsn").parse().unwrap();
    until("the figure is fresh", || figure("retained_wal_bytes") + 1_000_000 >= retained);
    world.write("plugins/unruly.toml", format!("settings.label = 'new'\n{limits}"));
    until("the reload is recorded", || world.records("plugins").len() == 3);
    // The first batch alone holds several hundred.
    assert!(world.transactions().len() < 200);
}

#[test]
#[ignore = "it needs a mount namespace, which not every machine allows; `./dev chaos` runs it"]
fn on_a_full_disk_status_says_so_and_prune_makes_room() {
    let mut world = World::bare(SHOP);
    world.init();
    std::fs::create_dir(world.path("small")).unwrap();
    let mount = "mount -t tmpfs -o size=8m small small && echo mounted && exec sleep 600";
    let mut disk = Running::spawn(world.program("unshare").args(["-rm", "sh", "-c", mount]));
    disk.wait_for("mounted");
    let command = |arguments: &str| {
        let mut command = world.program("nsenter");
        command.args([
            "-U",
            "-m",
            "-w",
            "--preserve-credentials",
            "-t",
            &disk.child.id().to_string(),
            BINARY,
        ]);
        command.args(arguments.split(' ')).args(["--data-dir", "small"]);
        command
    };
    let json = |arguments: &str| json_lines(&Ran::of(&mut command(arguments)).stdout);
    let mut host = Running::spawn(&mut command("run"));
    host.wait_for("streaming from");

    let mut next_id = 0;
    for is_host_running in [true, false] {
        until("the disk is full", || {
            insert_large_order(&world, next_id);
            next_id += 1;
            json("status --json")[0]["state"] == "stalled"
        });
        assert_says(&json("status --json")[0]["notes"].to_string(), &["disk is full", "prune"]);
        if !is_host_running {
            host.signal(Signal::SIGKILL);
            host.child.wait().unwrap();
        }
        let pruned = Ran::of(&mut command("prune --json --before now")).exits(0).stdout;
        assert!(json_lines(&pruned)[0]["freed_bytes"].as_u64() > Some(2_000_000), "{pruned}");
        if !is_host_running {
            host = Running::spawn(&mut command("run"));
        }
        until("the last order is stored", || {
            !json(&format!("log --json --table orders --key {}", next_id - 1)).is_empty()
        });
        assert_eq!(json("verify --json")[0]["ok"], true);
    }
    assert!(json("log --json").iter().all(|record| record["type"] != "gap"));
    host.stop();
}
