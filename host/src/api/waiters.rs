//! Reads a store once for all who wait on it, each time that verdicts may have changed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::query::wait::Wait;
use crate::query::{Evidence, Location};
use crate::witness::Handle;
use crate::witness::prompts::Prompts;

/// The longest between two readings, since not all that settles a verdict is announced.
const TICK: Duration = Duration::from_millis(20);
const IDLE_BEFORE_CLOSING: Duration = Duration::from_secs(1);

/// A wait, and whether the host had caught up with it before the reading began.
type Read = (Wait, bool);
type Waiter = (Wait, oneshot::Sender<Result<Read>>);

pub struct Waiters(mpsc::UnboundedSender<Waiter>);

impl Waiters {
    pub fn start(handle: &Handle) -> Self {
        let (sender, queue) = mpsc::unbounded_channel();
        tokio::spawn(serve(queue, handle.location.clone(), handle.prompts.clone()));
        Self(sender)
    }

    /// Gives the wait back once the next reading has advanced its search.
    pub async fn next_reading(&self, wait: Wait) -> Result<Read> {
        let (sender, read) = oneshot::channel();
        let _ = self.0.send((wait, sender));
        read.await.context("the host is stopping")?
    }
}

async fn serve(mut queue: mpsc::UnboundedReceiver<Waiter>, location: Location, prompts: Prompts) {
    let (mut progress, mut evidence) = (prompts.progress(), None);
    loop {
        let first = match timeout(IDLE_BEFORE_CLOSING, queue.recv()).await {
            Ok(Some(first)) => first,
            Ok(None) => return,
            Err(_) => {
                evidence = None;
                continue;
            }
        };
        if !first.0.is_over() {
            let _ = timeout(TICK, progress.changed()).await;
        }
        let accounted = *progress.borrow_and_update();
        let waiters = [first].into_iter().chain(std::iter::from_fn(|| queue.try_recv().ok()));
        let (waiters, location, open) = (waiters.collect(), location.clone(), evidence.take());
        let reading =
            tokio::task::spawn_blocking(move || read(open, &location, waiters, accounted));
        evidence = reading.await.ok().flatten();
    }
}

/// Returns the store, unless it failed.
fn read(
    open: Option<Evidence>,
    location: &Location,
    mut waiters: Vec<Waiter>,
    accounted: Option<Instant>,
) -> Option<Evidence> {
    let mut searches: Vec<_> = waiters.iter_mut().map(|(wait, _)| &mut wait.search).collect();
    let evidence = open.map_or_else(|| Evidence::open(location), Ok).and_then(|evidence| {
        evidence.advance(&mut searches, &CancellationToken::new()).map(|()| evidence)
    });
    for (wait, sender) in waiters {
        let is_caught_up = accounted >= Some(wait.began);
        let outcome = evidence.as_ref().map_err(|error| anyhow!("{error:#}"));
        let _ = sender.send(outcome.map(|_| (wait, is_caught_up)));
    }
    evidence.ok()
}
