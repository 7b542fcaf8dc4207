//! A plugin for the host's tests. It counts its calls in durable state, and then does whatever
//! the `note` of an inserted order says.

use std::hint::black_box;

use pgwitness_sdk::{Notice, Plugin, Report, Result, Transaction, log, state};
use serde::Deserialize;
use wasip2::clocks::{monotonic_clock, wall_clock};
use wasip2::sockets::network::IpAddressFamily;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unruly {
    #[serde(default)]
    label: String,
}

impl Plugin for Unruly {
    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        let calls = state::load::<u64>("calls")?.unwrap_or(0) + 1;
        state::save("calls", &calls)?;
        for order in tx.inserts("public.orders") {
            match order.get::<Option<&str>>("note")?.unwrap_or_default() {
                "count" => _ = report.note("count", format!("{}{calls}", self.label)),
                "surroundings" => _ = report.note("surroundings", surroundings()),
                "error" => _ = order.get::<i32>("note")?,
                order => misbehave(order, report),
            }
        }
        Ok(())
    }

    fn on_notice(&self, notice: &Notice, report: &mut Report) -> Result<()> {
        if !notice.code().is_empty() {
            report.note("heard", format!("{} {}", notice.code(), notice.tables().join(",")));
        }
        Ok(())
    }
}

fn misbehave(how: &str, report: &mut Report) {
    let forever = 0..black_box(u64::MAX);
    match how {
        "panic" => panic!("the ledger is on fire"),
        "loop" => forever.for_each(|step| _ = black_box(step)),
        "memory" => {
            forever.for_each(|_| std::mem::forget(black_box(Vec::<u8>::with_capacity(8 << 20))))
        }
        "stack" => _ = recurse(0),
        "findings" => (0..5000).for_each(|_| _ = report.note("flood", "again")),
        "log" => forever.for_each(|_| log::debug("again")),
        "print" => forever.for_each(|_| {
            _ = wasip2::cli::stdout::get_stdout().blocking_write_and_flush(&[b'\n'; 100])
        }),
        "state" => forever.for_each(|step| state::set(&step.to_string(), &[0; 1 << 16])),
        "code" => _ = report.note("not a code", ""),
        "exit" => wasip2::cli::exit::exit(Err(())),
        "escape" => _ = report.note("escape", "\x1b[2J"),
        _ => {}
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth == u64::MAX) { 0 } else { black_box(recurse(depth + 1)) ^ depth }
}

fn surroundings() -> String {
    monotonic_clock::subscribe_duration(3_600_000_000_000).block();
    format!(
        "clock={} folders={} variables={} socket={} random={}",
        wall_clock::now().seconds,
        wasip2::filesystem::preopens::get_directories().len(),
        wasip2::cli::environment::get_environment().len(),
        wasip2::sockets::tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4).is_ok(),
        wasip2::random::random::get_random_u64(),
    )
}

pgwitness_sdk::export!(Unruly);
