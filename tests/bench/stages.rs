//! Each stage by itself, on messages captured from the three main backlogs. It needs no server.

use std::path::PathBuf;

use crate::Options;
use crate::backlog::install_plugins;
use crate::measure::percentile;
use crate::support::folder::Ran;
use crate::support::{Folder, Value, json_lines, repository};

/// The name of each capture, and the table and column that `column-guard` watches in it.
const CAPTURES: [(&str, &str, &str); 3] =
    [("pgbench", "pgbench_accounts", "aid"), ("wide", "wide", "id"), ("jsonb", "documents", "id")];

pub fn capture_path(name: &str) -> PathBuf {
    repository().join(format!("tests/bench/captures/{name}.pgoutput.zst"))
}

pub fn time(options: &Options) {
    println!("µs of CPU for each transaction, with wall time in brackets");
    for (name, table, immutable) in CAPTURES {
        let folder = Folder::new();
        install_plugins(&folder, table, immutable);
        let run = |_| {
            let ran = Ran::of(folder.command("time-stages").arg(capture_path(name))).exits(0);
            json_lines(&ran.stdout)
        };
        let runs: Vec<Vec<Value>> = (0..options.runs).map(run).collect();
        println!("{name}");
        for (index, timing) in runs[0].iter().enumerate() {
            let median = |field: &str| {
                percentile(runs.iter().map(|run| run[index][field].as_f64().unwrap()).collect(), 50)
            };
            let stage = timing["stage"].as_str().unwrap();
            println!("  {stage:16}{:8.2} ({:.2})", median("cpu"), median("wall"));
        }
    }
}
