//! The files that the docs offer for deploying, through their own tools.

use crate::api::Api;
use crate::prelude::*;
use crate::support::folder::BINARY;

/// The block of docs/operations.md that is in this language.
fn documented(language: &str) -> String {
    let page = std::fs::read_to_string(repository().join("docs/operations.md")).unwrap();
    code_blocks(&page, language)[0].into()
}

#[test]
fn the_prometheus_rules_are_valid_fire_and_name_real_metrics() {
    let mut world = World::shop(NEWEST);
    let rules = documented("yaml");
    world.write("rules.yml", &rules);
    world.write(
        "test.yml",
        "rule_files: [rules.yml]
tests:
  - interval: 1m
    input_series: [{series: 'pgwitness_halted{connector=\"shop\"}', values: '0 1'}]
    alert_rule_test:
      - {eval_time: 0m, alertname: WitnessHalted}
      - {eval_time: 1m, alertname: WitnessHalted, exp_alerts: [{exp_labels: {connector: shop}}]}",
    );
    for arguments in [["check", "rules", "rules.yml"], ["test", "rules", "test.yml"]] {
        Ran::of(world.program("promtool").args(arguments)).exits(0);
    }
    world.install("row-limit", "");
    world.configure(&format!("{}\n[[sinks]]\nkind = 'stdout'", SHOP.config));
    let metrics = Api::start(&mut world).get("/metrics");
    let words = rules.split(|c: char| !c.is_alphanumeric() && c != '_');
    let names: Vec<_> = words
        .filter(|word| word.starts_with("pgwitness_"))
        .map(|name| format!("\n{name}{{"))
        .collect();
    assert!(names.len() > 8);
    assert_says(metrics.as_str().unwrap(), &Vec::from_iter(names.iter().map(String::as_str)));
}

#[test]
fn the_systemd_unit_verifies() {
    let folder = Folder::new();
    let verify = |unit: &str| {
        folder.write("pgwitness.service", unit.replace("/usr/local/bin/pgwitness", BINARY));
        let ran =
            Ran::of(folder.program("systemd-analyze").args(["verify", "./pgwitness.service"]));
        // It only warns of a key that it does not know.
        ran.code == Some(0) && !ran.stderr.contains("pgwitness.service")
    };
    let unit = documented("ini");
    assert!(verify(&unit));
    assert!(!verify(&unit.replace("RestartSec", "RestartSecs")));
}

#[test]
fn the_kubernetes_examples_config_runs_and_its_probes_answer() {
    let manifest =
        std::fs::read_to_string(repository().join("examples/deploy/kubernetes.yaml")).unwrap();
    let mut world = World::bare(SHOP);
    let _store = crate::support::store_server::StoreServer::beside(&mut world);
    let config = manifest.split("orders.toml: |").nth(1).unwrap().split("---").next().unwrap();
    world.write("connectors/shop.toml", config.replace("ORDERS_", "SHOP_"));
    world.init();
    let api = Api::start(&mut world);
    let paths = manifest.lines().filter_map(|line| line.split_once("{path: ")?.1.split(',').next());
    let answers: Vec<_> =
        paths.map(|path| api.send("GET", path, crate::api::TOKEN, "").0).collect();
    assert_eq!(answers, [200; 3]);
}
