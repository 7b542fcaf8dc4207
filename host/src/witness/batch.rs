//! What a session hands over to be stored.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::oneshot;

use crate::boundary::tracker::Item;
use crate::config::Config;
use crate::evidence::boundary::Boundary;

/// No more, since each can hold a transaction's worth of images.
pub const QUEUE_LENGTH: usize = 1;

/// To be taken in order. A store may always commit at its end.
pub type Batch = Vec<Step>;

pub enum Step {
    /// Starts the plugins on this boundary. It leads the first batch.
    Start(Arc<Boundary>),
    Item(Item),
    /// Its sinks count from here on.
    Config(Arc<Config>),
    /// Every action that committed before this has been handed over, or reported as missing.
    Accounted(Instant),
    /// To be told once all before it is durable.
    Confirm(oneshot::Sender<()>),
}
