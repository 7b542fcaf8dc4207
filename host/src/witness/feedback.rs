//! Sends status messages on a timer of its own, so that slow plugins or a slow disk do not make
//! the server give the connection up.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_util::sync::CancellationToken;

use crate::evidence::Position;
use crate::pg::Error;
use crate::source::replication::Outgoing;

const LONGEST_PERIOD: Duration = Duration::from_secs(1);
/// Acknowledging each of a thousand commits a second would only keep the server busy.
const SHORTEST_PERIOD: Duration = Duration::from_millis(20);

pub struct Feedback {
    asked: Arc<Notify>,
    closing: CancellationToken,
    task: JoinSet<Result<(), Error>>,
}

impl Feedback {
    /// `stored` is the durable position, and the only one ever acknowledged.
    pub fn start(
        mut outgoing: Outgoing,
        mut stored: watch::Receiver<Position>,
        sender_timeout: Duration,
    ) -> Self {
        let period = if sender_timeout.is_zero() {
            LONGEST_PERIOD
        } else {
            (sender_timeout / 4).clamp(SHORTEST_PERIOD, LONGEST_PERIOD)
        };
        let (asked, closing) = (Arc::new(Notify::new()), CancellationToken::new());
        let (server_asks, closed) = (asked.clone(), closing.clone());
        let task = async move {
            let mut ticks = interval(period);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            loop {
                let reply_wanted = tokio::select! {
                    _ = ticks.tick() => true,
                    Ok(()) = stored.changed() => false,
                    () = server_asks.notified() => false,
                    () = closed.cancelled() => false,
                };
                let (closing, position) = (closed.is_cancelled(), *stored.borrow_and_update());
                outgoing.status(position, reply_wanted).await?;
                if closing {
                    return outgoing.terminate().await;
                }
                closed.run_until_cancelled(sleep(SHORTEST_PERIOD)).await;
            }
        };
        Self { asked, closing, task: JoinSet::from_iter([task]) }
    }

    pub fn reply(&self) {
        self.asked.notify_one();
    }

    /// Sends a last status, and ends the session.
    pub async fn close(&mut self) {
        self.closing.cancel();
        self.task.join_next().await;
    }
}
