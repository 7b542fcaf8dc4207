//! Receipts and the console, on a signed store of ten million actions.

use std::time::Instant;

use crate::Options;
use crate::backlog::{quiet_world, watch};
use crate::measure::{Usage, percentile};
use crate::signing::{SIGNS, make_key};
use crate::support::folder::Ran;
use crate::support::{World, console};

const ACTIONS: u32 = 10_000_000;

pub fn measure(options: &Options) {
    let world = store_them();
    time_receipts(&world, options);
    assert!(console::npm(&world, "bench").status().unwrap().success());
}

/// One in a thousand breaks a policy, and the last has 50,000 changes.
fn store_them() -> World {
    let mut world = quiet_world();
    world.db.run("CREATE TABLE orders (id int PRIMARY KEY, status text)");
    watch(&mut world, &["orders".into()], "id");
    make_key(&mut world);
    world.write(
        "connectors/shop.toml",
        world.read("connectors/shop.toml") + "keep_all_changes = true\n" + SIGNS,
    );
    world.install("row-limit", "max_rows = 1");
    world.catch_up();
    let script = "SELECT nextval('ids') AS id \\gset
        DO $$ BEGIN FOR i IN :id * 1000 .. :id * 1000 + 999 LOOP
          PERFORM deedglass.begin_action('action-' || i, 'org', 'bot', NULL, NULL);
          INSERT INTO orders VALUES (i, 'new');
          IF i % 1000 = 1 THEN UPDATE orders SET status = 'paid' WHERE id = i; END IF;
          COMMIT;
        END LOOP; END $$";
    world.write("actions.sql", script);
    world.db.run("CREATE SEQUENCE ids MINVALUE 0; GRANT USAGE ON ids TO PUBLIC");
    let mut pgbench = world.postgres_tool("pgbench");
    pgbench.env("PGOPTIONS", "-c synchronous_commit=off").args(["-nc2", "-j2", "-factions.sql"]);
    pgbench.arg(format!("-t{}", ACTIONS / 2000)).arg(&world.env["SHOP_AGENT_DSN"]);
    Ran::of(&mut pgbench).exits(0);
    world.act("large", "UPDATE orders SET status = 'late' WHERE id < 50000");
    println!("{:28}{}", "storing them", Usage::of(&world.command("run --until-lsn now")));
    println!("{:28}{}", "verify --key", Usage::of(&world.command("verify --key bench.pub")));
    assert!(world.status()["signed_head"]["size"].as_u64() > Some(ACTIONS.into()));
    world
}

fn time_receipts(world: &World, options: &Options) {
    for action in [0, ACTIONS / 2, ACTIONS - 1].map(|id| format!("action-{id}")) {
        let tx = world.json(&format!("show {action}")).remove(0);
        for name in [action, tx["commit_lsn"].as_str().unwrap().into(), tx["n"].to_string()] {
            let time = |_| {
                let began = Instant::now();
                let receipt = Ran::of(&mut world.command(&format!("receipt {name}"))).exits(0);
                let milliseconds = began.elapsed().as_secs_f64() * 1000.0;
                world.write("receipt.json", receipt.stdout);
                milliseconds
            };
            let median = percentile((0..options.runs).map(time).collect(), 50);
            assert_eq!(world.json("verify receipt.json --key bench.pub")[0]["n"], tx["n"]);
            let bytes = world.read("receipt.json").len();
            println!("receipt {name:20}{median:6.1} ms, {bytes} bytes");
        }
    }
}
