//! The benchmarks behind docs/performance.md.

mod actions;
mod backlog;
mod database;
mod ddl;
mod debezium;
mod fleet;
mod keeping;
mod measure;
mod release;
mod responsiveness;
mod shared_store;
mod signing;
mod stages;
#[path = "../support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;
mod waiting;
mod workloads;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
#[command(name = "./dev bench", bin_name = "./dev bench")]
pub struct Options {
    /// [default: all]
    benchmarks: Vec<Benchmark>,
    /// How often each reader reads each backlog
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Add Debezium's embedded engine as a peer on the pgbench backlog. Needs Java 17 and pip
    #[arg(long)]
    debezium: bool,
    /// Save the start of the pgbench, wide and jsonb backlogs for the benchmark of each stage
    #[arg(long)]
    capture: bool,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Benchmark {
    /// 100,000 pgbench transactions, and the cost of one more plugin
    Pgbench,
    /// 30,000 updates of 100 text columns
    Wide,
    /// 8,000 inserts of 21 kB of jsonb
    Jsonb,
    /// Each stage by itself, on captured messages and with no server
    Stages,
    /// What witnessing costs the database
    Database,
    /// What the DDL log adds to a statement
    Ddl,
    /// What keep_all_changes and mirrored_tables add to a backlog
    Keeping,
    /// A mirror of 10,000,000 rows, and lookups in it
    Mirror,
    /// One update of 1,000,000 rows
    Update,
    /// Commit to durable finding, at 1,000 transactions a second
    Latency,
    /// Commit to final verdict over HTTP, with 100 agents
    Wait,
    /// Start with ten cached plugins, and an idle host
    Idle,
    /// Two inserts of 10,000 wide rows, without and with ANALYZE between them
    Analyze,
    /// Values of 256 KiB
    Toast,
    /// 500 watched tables
    Tables,
    /// Finding one row among ten million changes
    Search,
    /// What signing adds to 100,000 pgbench transactions
    Signing,
    /// Receipts and the console, among ten million actions
    Actions,
    /// A store in Postgres: 100,000 pgbench transactions, then steady small commits
    Store,
    /// From a holder's trouble until another host streams
    Takeover,
    /// Fifty connectors on three hosts
    Fleet,
    /// 1,000,000 pgbench transactions
    Pgbench10,
    /// One update of 10,000,000 rows
    Update10,
}

fn main() {
    measure::serve_as_wrapper();
    let options = Options::parse();
    let chosen = if options.benchmarks.is_empty() {
        Benchmark::value_variants()
    } else {
        &options.benchmarks
    };
    for benchmark in chosen {
        let help = benchmark.to_possible_value().and_then(|value| value.get_help().cloned());
        println!("\n## {}\n", help.unwrap_or_default());
        match benchmark {
            Benchmark::Pgbench => workloads::pgbench(&options),
            Benchmark::Update => workloads::update(&options),
            Benchmark::Latency => responsiveness::latency(&options),
            Benchmark::Wait => waiting::latency(&options),
            Benchmark::Idle => responsiveness::start_and_idle(),
            Benchmark::Wide => workloads::wide_rows(&options),
            Benchmark::Jsonb => workloads::jsonb(&options),
            Benchmark::Stages => stages::time(&options),
            Benchmark::Database => database::cost(&options),
            Benchmark::Ddl => ddl::cost(),
            Benchmark::Keeping => keeping::cost(),
            Benchmark::Mirror => keeping::mirror(),
            Benchmark::Analyze => workloads::analyze(&options),
            Benchmark::Toast => workloads::large_values(&options),
            Benchmark::Tables => workloads::many_tables(&options),
            Benchmark::Search => workloads::search(&options),
            Benchmark::Signing => signing::cost(&options),
            Benchmark::Actions => actions::measure(&options),
            Benchmark::Store => shared_store::cost(&options),
            Benchmark::Takeover => shared_store::takeover(&options),
            Benchmark::Fleet => fleet::measure(),
            Benchmark::Pgbench10 => workloads::pgbench_tenfold(&options),
            Benchmark::Update10 => workloads::update_tenfold(&options),
        }
    }
}
