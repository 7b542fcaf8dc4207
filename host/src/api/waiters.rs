//! Reads a store once for all who wait on it, each time that verdicts may have changed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::state::Source;
use crate::ops::wait::Relay;
use crate::query::wait::{Standing, Wait};
use crate::query::{Evidence, Location};
use crate::witness::Handle;

/// The longest between two readings, since not all that settles a verdict is announced.
const TICK: Duration = Duration::from_millis(20);
const IDLE_BEFORE_CLOSING: Duration = Duration::from_secs(1);

/// A wait, and how the host stood with it before the reading began.
type Read = (Wait, Standing);
type Waiter = (Wait, oneshot::Sender<Result<Read>>);

pub struct Waiters(mpsc::UnboundedSender<Waiter>);

impl Waiters {
    pub fn start(handle: &Handle, source: Source) -> Self {
        let (sender, queue) = mpsc::unbounded_channel();
        tokio::spawn(serve(queue, handle.clone(), source));
        Self(sender)
    }

    /// Gives the wait back once the next reading has advanced its search.
    pub async fn next_reading(&self, wait: Wait) -> Result<Read> {
        let (sender, read) = oneshot::channel();
        let _ = self.0.send((wait, sender));
        read.await.context("the host is stopping")?
    }
}

/// What stays open while there are waiters.
struct Open {
    evidence: Evidence,
    /// While the connector is another process's.
    relay: Option<Relay>,
}

async fn serve(mut queue: mpsc::UnboundedReceiver<Waiter>, handle: Handle, source: Source) {
    let (mut progress, mut open) = (handle.prompts.progress(), None);
    loop {
        let first = match timeout(IDLE_BEFORE_CLOSING, queue.recv()).await {
            Ok(Some(first)) => first,
            Ok(None) => return,
            Err(_) => {
                let closing = open.take();
                tokio::task::spawn_blocking(move || drop(closing));
                continue;
            }
        };
        if !first.0.is_over() {
            let _ = timeout(TICK, progress.changed()).await;
        }
        let accounted = *progress.borrow_and_update();
        let here = {
            let stats = handle.stats.lock();
            let is_elsewhere = source == Source::Stores || stats.is_standing_by;
            (!is_elsewhere).then_some((stats.is_at_work(), accounted))
        };
        let waiters = [first].into_iter().chain(std::iter::from_fn(|| queue.try_recv().ok()));
        let (waiters, location, kept) = (waiters.collect(), handle.location.clone(), open.take());
        let reading = tokio::task::spawn_blocking(move || read(kept, &location, waiters, here));
        open = reading.await.ok().flatten();
    }
}

/// `here` is what [`Relay::ask`] would say, of a connector in this process. Returns what is open,
/// unless it failed.
fn read(
    kept: Option<Open>,
    location: &Location,
    mut waiters: Vec<Waiter>,
    here: Option<(bool, Option<Instant>)>,
) -> Option<Open> {
    let mut searches: Vec<_> = waiters.iter_mut().map(|(wait, _)| &mut wait.search).collect();
    let advance = || {
        let mut open = match kept {
            Some(open) => open,
            None => Open { evidence: Evidence::open(location)?, relay: None },
        };
        let host = match (here, &mut open.relay) {
            (Some(host), _) => host,
            (None, Some(relay)) => relay.ask(location)?,
            (None, relay) => relay.insert(Relay::new(location)?).ask(location)?,
        };
        open.evidence.advance(&mut searches, &CancellationToken::new())?;
        anyhow::Ok((open, host))
    };
    let read = advance();
    for (wait, sender) in waiters {
        let _ = sender.send(match read {
            Ok((_, (_, accounted))) if accounted >= Some(wait.began) => {
                Ok((wait, Standing::CaughtUp))
            }
            Ok((_, (true, _))) => Ok((wait, Standing::Behind)),
            Ok(_) => Ok((wait, Standing::NotAtWork)),
            Err(ref error) => Err(anyhow!("{error:#}")),
        });
    }
    read.ok().map(|(open, _)| open)
}
