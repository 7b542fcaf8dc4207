//! What `signing_key` adds to a backlog, and how long a receipt takes.

use std::time::Instant;

use crate::Options;
use crate::backlog::{quiet_world, watch};
use crate::measure::{Usage, percentile};
use crate::support::folder::Ran;
use crate::support::{World, until};
use crate::workloads::{pgbench_world, run_pgbench};

const SIGNS: &str = "[store]\nsigning_key = '${KEY}'\n";
const ACTIONS: u32 = 10_000_000;

fn make_key(world: &mut World) {
    let verifier = world.ok("keygen bench -o bench.key");
    world.write("bench.pub", verifier);
    let key = world.read("bench.key");
    world.set_env("KEY", key);
}

pub fn cost(options: &Options) {
    let mut world = pgbench_world(1_000_000);
    make_key(&mut world);
    let copy_slot = |from: &str, to: &str| {
        until("the slot is free", || world.slot("active") != "t");
        world.db.run(&format!(
            "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '{to}'"
        ));
        world.db.run(&format!("SELECT pg_copy_logical_replication_slot('{from}', '{to}')"));
    };
    let (store, config) = (world.path(".pgwitness/shop.db"), world.read("connectors/shop.toml"));
    std::fs::copy(&store, world.path("baseline.db")).unwrap();
    copy_slot("pgwitness_shop", "baseline");
    run_pgbench(&world, 100_000);
    world.db.run("CHECKPOINT");

    let mut usages = [Vec::new(), Vec::new()];
    let mut megabytes = [0.0; 2];
    for run in 0..options.runs as usize {
        // Each goes first in turn.
        for signs in [run % 2, 1 - run % 2] {
            copy_slot("baseline", "pgwitness_shop");
            std::fs::copy(world.path("baseline.db"), &store).unwrap();
            world.write("connectors/shop.toml", format!("{config}{}", ["", SIGNS][signs]));
            usages[signs].push(Usage::of(&world.command("run --until-lsn now")));
            let verified = world.json(["verify", "verify --key bench.pub"][signs]);
            assert_eq!(verified[0]["digests_recomputed"], 100_000);
            megabytes[signs] = store.metadata().unwrap().len() as f64 / 1e6;
        }
    }
    let ratios = usages[0].iter().zip(&usages[1]).map(|(plain, signed)| signed.wall / plain.wall);
    let ratios: Vec<_> = ratios.collect();
    for (name, at) in [("unsigned", 0), ("signed", 1)] {
        println!("{name:10}{} {:7.2} MB stored", Usage::median(&usages[at]), megabytes[at]);
    }
    let [low, median, high] = [25, 50, 75].map(|percent| percentile(ratios.clone(), percent));
    println!(
        "signed over unsigned, pair by pair: {median:.3}, with quartiles {low:.3} and {high:.3}"
    );
}

pub fn receipts(options: &Options) {
    let mut world = quiet_world();
    world.db.run("CREATE TABLE orders (id int PRIMARY KEY, status text)");
    watch(&mut world, &["orders".into()], "id");
    make_key(&mut world);
    world.write("connectors/shop.toml", world.read("connectors/shop.toml") + SIGNS);
    world.catch_up();
    let script = "SELECT nextval('ids') AS id \\gset
        DO $$ BEGIN FOR i IN :id * 1000 .. :id * 1000 + 999 LOOP
          PERFORM deedglass.begin_action('action-' || i, 'org', 'bot', NULL, NULL);
          INSERT INTO orders VALUES (i, 'new');
          COMMIT;
        END LOOP; END $$";
    world.write("actions.sql", script);
    world.db.run("CREATE SEQUENCE ids MINVALUE 0; GRANT USAGE ON ids TO PUBLIC");
    let mut pgbench = world.postgres_tool("pgbench");
    pgbench.env("PGOPTIONS", "-c synchronous_commit=off").args(["-nc2", "-j2", "-factions.sql"]);
    pgbench.arg(format!("-t{}", ACTIONS / 2000)).arg(&world.env["SHOP_AGENT_DSN"]);
    Ran::of(&mut pgbench).exits(0);
    println!("{:28}{}", "storing them", Usage::of(&world.command("run --until-lsn now")));
    println!("{:28}{}", "verify --key", Usage::of(&world.command("verify --key bench.pub")));
    assert!(world.status()["signed_head"]["size"].as_u64() > Some(ACTIONS.into()));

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
