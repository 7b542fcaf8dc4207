//! What the witness's threads have in common.

/// A runtime for one thread's connections and timers.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A name look-up that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

pub fn panicked() -> anyhow::Error {
    anyhow::anyhow!(
        "an internal error, which is printed above; nothing was lost, but please report it"
    )
}
