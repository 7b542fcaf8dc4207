//! The running witness.
//!
//! Each connector has two threads. The session reads the stream and watches the boundary, and
//! sends batches to the committer, which runs the plugins and commits. The session acknowledges
//! only what the committer has committed.

mod attach;
mod batch;
mod committer;
mod failure;
mod feedback;
mod goal;
pub mod host;
pub mod install;
mod ledger_audit;
pub mod misnamed;
mod overlap;
mod poller;
pub mod rebaseline;
pub mod recorder;
mod reload;
mod session;
pub mod signals;
pub mod status;
mod stream;
pub mod vitals;

pub use goal::Until;

/// A runtime for one thread's connections and timers.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A name look-up that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn panicked() -> anyhow::Error {
    anyhow::anyhow!(
        "an internal error, which is printed above; nothing was lost, but please report it"
    )
}
