//! The command line: each command's flags, and what it prints.

mod ack;
mod alerts;
mod backup;
mod baseline;
mod check;
mod connector;
mod demo;
mod history;
mod init;
mod keygen;
mod ledger;
mod log;
mod output;
mod plan;
mod plugin;
mod prune;
mod rebaseline;
mod receipt;
mod record;
mod render;
mod replay;
mod run;
mod select;
mod serve;
mod show;
mod silence;
mod status;
mod store;
mod summary;
mod undo;
mod uninstall;
mod verify;
mod wait;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use self::output::Out;
use crate::evidence::record::Halt;
use crate::evidence::signed::SigningKey;
use crate::plugin::THREAD_STACK_BYTES;

const DEFAULT_PLUGINS_DIR: &str = "plugins";

/// Keeps what PostgreSQL really committed as evidence, and checks it with sandboxed plugins.
#[derive(Parser)]
#[command(
    name = "pgwitness",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  pgwitness demo                        the whole story on a throwaway Postgres
  pgwitness connector new orders        a starter config from your database's tables
  pgwitness init --connector orders     what it would set up there; --apply does it
  pgwitness run --connector orders      witness it
  pgwitness history orders 42           who changed order 42?

Exit status: 0 fine, 1 a check, test or verification failed, 2 bad usage or input, 3 halted."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
struct Common {
    /// Print JSON, or JSON Lines for a list
    #[arg(long, global = true)]
    json: bool,
    /// Where the stores are
    #[arg(long, global = true, value_name = "DIR", default_value = ".pgwitness")]
    data_dir: PathBuf,
    /// Where the plugins are [default: plugins]
    #[arg(long, global = true, value_name = "DIR")]
    plugins: Option<PathBuf>,
}

impl Common {
    fn plugins_dir(&self) -> PathBuf {
        self.plugins.clone().unwrap_or_else(|| DEFAULT_PLUGINS_DIR.into())
    }

    /// The default directory may be absent. One that is named and absent is a typo, which would
    /// leave everything unchecked.
    fn plugins_to_load(&self) -> Result<PathBuf> {
        match &self.plugins {
            Some(dir) if !dir.is_dir() => {
                anyhow::bail!("there is no plugin directory {}; check --plugins", dir.display())
            }
            _ => Ok(self.plugins_dir()),
        }
    }
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    #[command(subcommand)]
    Connector(connector::Command),
    Init(init::Args),
    Check(check::Args),
    Run(run::Args),
    Serve(serve::Args),
    Status(status::Args),
    /// Print the stored records, oldest first
    #[command(after_help = "Examples:
  pgwitness log --newest-first --limit 20
  pgwitness log --table orders --changed status
  pgwitness log --agent support-bot --since 2h
  pgwitness log --json > history.jsonl           an export, which is also a recording")]
    Log(log::Args),
    Show(show::Args),
    Wait(wait::Args),
    History(history::Args),
    Summary(summary::Args),
    Undo(undo::Args),
    /// Print what the plugins found, oldest first
    #[command(after_help = "Examples:
  pgwitness findings --open                      findings and gaps that nobody has handled
  pgwitness findings --class violation --since 1d
  pgwitness findings --plugin row-limit --follow --json")]
    Findings(log::Args),
    Ack(ack::Args),
    Alerts(alerts::Args),
    Silence(silence::Args),
    Keygen(keygen::Args),
    Receipt(receipt::Args),
    Verify(verify::Args),
    Backup(backup::Args),
    #[command(subcommand)]
    Store(store::Command),
    Prune(prune::Args),
    Rebaseline(rebaseline::Args),
    #[command(subcommand)]
    Ledger(ledger::Command),
    Uninstall(uninstall::Args),
    Record(record::Args),
    Replay(replay::Args),
    #[command(subcommand)]
    Plugin(plugin::Command),
    #[cfg(feature = "stage-benchmark")]
    #[command(hide = true)]
    TimeStages {
        capture: PathBuf,
    },
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(pgwitness completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// How a command that ran to its end came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Fine,
    /// A check, test or verification failed.
    Failed,
    /// A command that it ran failed, with this status.
    AsCommand(u8),
}

impl Outcome {
    fn failed_if(failed: bool) -> Self {
        if failed { Self::Failed } else { Self::Fine }
    }
}

pub fn main() -> ExitCode {
    // An error would quote it.
    if std::env::args_os().any(|it| SigningKey::is_in(&it.to_string_lossy())) {
        output::print_error(&anyhow::anyhow!(
            "an argument holds a signing key, which must stay secret; commands take the verifier key"
        ));
        return ExitCode::from(2);
    }
    let Cli { command, common } = Cli::parse();
    crate::witness::signals::survive_file_size_limit();
    output::start_logging(if matches!(command, Command::Demo(_)) {
        tracing::Level::ERROR
    } else {
        tracing::Level::INFO
    });
    let run = move || {
        let mut out = Out::new();
        let outcome = dispatch(command, &common, &mut out);
        let flushed = out.flush();
        outcome.and_then(|outcome| Ok(flushed.map(|()| outcome)?))
    };
    // Plugins need a stack of known size, and the main thread's is whatever `ulimit` says.
    let thread = std::thread::Builder::new()
        .name("command".into())
        .stack_size(THREAD_STACK_BYTES)
        .spawn(run);
    let result = thread
        .map_err(Into::into)
        .and_then(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    ExitCode::from(match result {
        Ok(Outcome::Fine) => 0,
        Ok(Outcome::Failed) => 1,
        Ok(Outcome::AsCommand(status)) => status,
        Err(error) if output::is_closed_pipe(&error) => 0,
        Err(error) => {
            output::print_error(&error);
            if error.is::<Halt>() { 3 } else { 2 }
        }
    })
}

fn dispatch(command: Command, common: &Common, out: &mut Out) -> Result<Outcome> {
    match command {
        Command::Demo(args) => demo::run(&args, common, out),
        Command::Connector(command) => connector::run(command, common, out),
        Command::Init(args) => init::run(&args, common, out),
        Command::Check(args) => check::run(&args, common, out),
        Command::Run(args) => run::run(args, common),
        Command::Serve(args) => serve::run(args, common, out),
        Command::Status(args) => status::run(&args, common, out),
        Command::Log(args) => log::run(args, log::Printed::Records, common, out),
        Command::Show(args) => show::run(&args, common, out),
        Command::Findings(args) => log::run(args, log::Printed::Findings, common, out),
        Command::Wait(args) => wait::run(&args, common, out),
        Command::History(args) => history::run(args, common, out),
        Command::Summary(args) => summary::run(args, common, out),
        Command::Ack(args) => ack::run(args, common, out),
        Command::Alerts(args) => alerts::run(&args, common, out),
        Command::Silence(args) => silence::run(args, common, out),
        Command::Keygen(args) => keygen::run(&args, common, out),
        Command::Receipt(args) => receipt::run(&args, common, out),
        Command::Verify(args) => verify::run(&args, common, out),
        Command::Backup(args) => backup::run(&args, common, out),
        Command::Store(command) => store::run(&command, common, out),
        Command::Prune(args) => prune::run(&args, common, out),
        Command::Rebaseline(args) => rebaseline::run(&args, common, out),
        Command::Ledger(command) => ledger::run(&command, common, out),
        Command::Undo(args) => undo::run(&args, common, out),
        Command::Uninstall(args) => uninstall::run(&args, common, out),
        Command::Record(args) => record::run(&args, common, out),
        Command::Replay(args) => replay::run(&args, common, out),
        Command::Plugin(command) => plugin::run(command, common, out),
        #[cfg(feature = "stage-benchmark")]
        Command::TimeStages { capture } => {
            for timing in crate::ops::stages::time(&capture, &common.plugins_dir())? {
                out.json(&timing)?;
            }
            Ok(Outcome::Fine)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "pgwitness", &mut script);
            out.raw(&String::from_utf8_lossy(&script))?;
            Ok(Outcome::Fine)
        }
    }
}
