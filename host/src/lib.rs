//! Keeps what PostgreSQL really committed as evidence, and checks it with sandboxed WebAssembly
//! plugins.
//!
//! The interfaces to build on are the commands, the record format, the HTTP API and the plugin
//! WIT. This library exposes only the program itself.

#![forbid(unsafe_code)]

mod api;
mod boundary;
mod cli;
mod config;
mod driven;
mod evidence;
mod files;
mod mirror;
mod ops;
mod pg;
mod pgoutput;
mod pipeline;
mod plugin;
mod query;
mod sinks;
mod source;
mod spool;
mod store;
mod text;
mod witness;

/// Runs the `pgwitness` command on the process's arguments.
///
/// The status is 0 when all is well, 1 when a check, test or verification failed, 2 on bad usage
/// or input, and 3 when the witness halted.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
