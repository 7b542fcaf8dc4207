//! Signals as requests: SIGINT and SIGTERM to stop, SIGHUP to reload.

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// What a second request to stop does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    /// Ends the process at once, which like any crash loses nothing that was stored.
    Exits,
    /// For when there is something to clean up.
    Ignored,
}

/// Cancelled by the first signal.
pub fn stop_on_signal(repeat: Repeat) -> Result<CancellationToken> {
    const INTERRUPTED: i32 = 130;
    let stop = CancellationToken::new();
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stopping = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if stopping.is_cancelled() && repeat == Repeat::Exits {
                std::process::exit(INTERRUPTED);
            }
            stopping.cancel();
        }
    });
    Ok(stop)
}

/// Makes a limit on file size show as a failed write, like a full disk. Call it before any thread
/// starts: each takes the mask of the one that starts it.
pub fn survive_file_size_limit() {
    // It fails only on an invalid argument.
    let _ = nix::sys::signal::SigSet::from(nix::sys::signal::Signal::SIGXFSZ).thread_block();
}

pub fn hangups() -> Result<Signal> {
    Ok(signal(SignalKind::hangup())?)
}
