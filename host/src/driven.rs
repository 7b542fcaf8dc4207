//! Lets a thread that blocks use an asynchronous client.

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// A runtime whose sockets and timers have a thread of their own, so that they are served between
/// calls too. Dropping it ends its tasks.
pub struct Driven {
    handle: Handle,
    _keeps_it_running: oneshot::Sender<()>,
}

impl Driven {
    pub fn start(name: &str) -> std::io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (handle, (sender, dropped)) = (runtime.handle().clone(), oneshot::channel());
        std::thread::Builder::new().name(name.into()).spawn(move || runtime.block_on(dropped))?;
        Ok(Self { handle, _keeps_it_running: sender })
    }

    /// Unlike Tokio's own, this works inside another runtime too.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let _inside = self.handle.enter();
        pollster::block_on(tokio::task::unconstrained(work))
    }
}
