//! What the checker hands the committer, and the threads that pack it on the way.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::oneshot;

use super::stats::Totals;
use crate::config::Config;
use crate::evidence::Position;
use crate::store::{Packed, Update};

/// The other stages could not keep more busy.
const MAX_PACKERS: usize = 8;
/// A small update is packed sooner than a thread wakes, and many huge ones would fill the memory.
const WEIGHTS_FOR_PACKERS: std::ops::Range<usize> = (32 << 10)..(4 << 20);

static PACKERS: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let builder = ThreadPoolBuilder::new().num_threads(packers()).thread_name(|_| "packer".into());
    // The committer finds out, by the update that never comes.
    builder.panic_handler(|_| {}).build().ok()
});

fn packers() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(MAX_PACKERS)
}

/// Enough parcels on their way to keep every packer busy.
pub fn queue_length() -> usize {
    packers()
}

/// The store may commit after any parcel.
pub struct Parcel {
    pub packed: oneshot::Receiver<Packed>,
    pub label: Label,
}

#[derive(Default)]
pub struct Label {
    pub weight: usize,
    pub totals: Totals,
    /// Where it leads, if it moves the cursor.
    pub progress: Option<Progress>,
    /// In force after it.
    pub config: Option<Arc<Config>>,
    pub has_checkpoint: bool,
    /// With it, the store has all the actions that committed before this.
    pub accounted: Option<Instant>,
    /// To be told once it is durable.
    pub waiting: Vec<oneshot::Sender<()>>,
}

#[derive(Clone, Copy)]
pub struct Progress {
    pub position: Position,
    pub open_gaps: usize,
}

impl Parcel {
    /// Starts packing the update.
    pub fn new(update: Update, connector: &str, label: Label) -> Self {
        let (sender, packed) = oneshot::channel();
        let connector = connector.to_owned();
        let pack = move || {
            // Nobody waits for it if the committer has failed.
            let _ = sender.send(update.pack(&connector));
        };
        match WEIGHTS_FOR_PACKERS.contains(&label.weight).then(|| PACKERS.as_ref()).flatten() {
            Some(packers) => packers.spawn(pack),
            None => pack(),
        }
        Self { packed, label }
    }

    /// An empty one, to learn when those before it are durable.
    pub fn confirming(waiting: oneshot::Sender<()>) -> Self {
        Self::new(Update::default(), "", Label { waiting: vec![waiting], ..Label::default() })
    }
}

impl Label {
    /// Makes this the label of the next parcel too.
    pub fn absorb(&mut self, next: Self) {
        self.weight += next.weight;
        self.totals.add(next.totals);
        self.progress = next.progress.or(self.progress);
        self.config = next.config.or(self.config.take());
        self.has_checkpoint |= next.has_checkpoint;
        self.accounted = next.accounted.or(self.accounted);
        self.waiting.extend(next.waiting);
    }
}
