//! What `signing_key` adds to a backlog.

use crate::Options;
use crate::backlog::copy_slot;
use crate::measure::{Usage, percentile};
use crate::support::World;
use crate::workloads::{pgbench_world, run_pgbench};

pub const SIGNS: &str = "[store]\nsigning_key = '${KEY}'\n";

pub fn make_key(world: &mut World) {
    let verifier = world.ok("keygen bench -o bench.key");
    world.write("bench.pub", verifier);
    let key = world.read("bench.key");
    world.set_env("KEY", key);
}

pub fn cost(options: &Options) {
    let mut world = pgbench_world(1_000_000);
    make_key(&mut world);
    let (store, config) = (world.path(".pgwitness/shop.db"), world.read("connectors/shop.toml"));
    std::fs::copy(&store, world.path("baseline.db")).unwrap();
    copy_slot(&world, "pgwitness_shop", "baseline");
    run_pgbench(&world, 100_000);
    world.db.run("CHECKPOINT");

    let mut usages = [Vec::new(), Vec::new()];
    let mut megabytes = [0.0; 2];
    for run in 0..options.runs as usize {
        // Each goes first in turn.
        for signs in [run % 2, 1 - run % 2] {
            copy_slot(&world, "baseline", "pgwitness_shop");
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
