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
    // Caught, so that a limit on file size shows as a failed write, like a full disk.
    drop(signal(SignalKind::from_raw(nix::sys::signal::Signal::SIGXFSZ as i32))?);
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

pub fn hangups() -> Result<Signal> {
    Ok(signal(SignalKind::hangup())?)
}
