//! The command that `record` runs while it records.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::witness::prompts::Prompts;
use crate::witness::stats::SharedStats;

const POLL: Duration = Duration::from_millis(25);
/// For a stream that has read all that the command wrote, and still cannot vouch for it.
const PATIENCE: Duration = Duration::from_secs(30);

/// Runs it to its end, and passes a request to stop on to it. Returns its status as a shell would.
pub async fn run(command: &[OsString], interrupted: &CancellationToken) -> Result<u8> {
    let (program, arguments) = command.split_first().context("there is no command after --")?;
    let child = Command::new(program).args(arguments).spawn();
    let mut child = child
        .with_context(|| format!("cannot run {}; check the command after --", program.display()))?;
    let mut was_told = false;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(shell_status(status));
        }
        if interrupted.is_cancelled() && !std::mem::replace(&mut was_told, true) {
            kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGTERM)?;
        }
        sleep(POLL).await;
    }
}

fn shell_status(status: ExitStatus) -> u8 {
    status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u8
}

/// Returns once all that has committed so far is in the recording, with its verdict.
pub async fn catch_up(
    prompts: &Prompts,
    stats: &SharedStats,
    stop: &CancellationToken,
) -> Result<()> {
    let asked = Instant::now();
    let (mut end, mut deadline) = (None, asked + PATIENCE);
    while !prompts.has_accounted_for(asked) {
        ensure!(
            !stop.is_cancelled(),
            "the recording was stopped before it had all that the command wrote"
        );
        prompts.give();
        sleep(POLL).await;
        let stats = stats.lock();
        if stats.server_clock.is_some_and(|(_, looked)| looked > asked) {
            end.get_or_insert(stats.wal_end);
        }
        if end.is_none_or(|end| stats.position < end) {
            deadline = Instant::now() + PATIENCE;
        } else if Instant::now() > deadline {
            let cause = stats.health.hindrance.as_ref().or(stats.health.note.as_ref());
            let cause = cause.map_or("see `pgwitness check`", String::as_str);
            bail!("the recording may lack some of what the command wrote: {cause}");
        }
    }
    Ok(())
}
