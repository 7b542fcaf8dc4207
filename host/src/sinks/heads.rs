//! Sends a sink the latest signed head now and then. A head says all that earlier ones did, so none
//! is queued, and one that fails holds alerts back for no longer than its own try.

use std::time::{Duration, Instant};

use super::route::Route;

/// For the first head, which a new store does not have yet.
const FIRST_POLL: Duration = Duration::from_millis(100);

pub(super) struct HeadSender {
    period: Duration,
    pub due: Instant,
    /// The stamp of the last that was sent.
    sent: Option<String>,
    is_failing: bool,
}

impl HeadSender {
    pub fn new(period: Duration) -> Self {
        Self { period, due: Instant::now(), sent: None, is_failing: false }
    }

    /// Returns whether the sink's health has changed.
    pub fn send(&mut self, route: &mut Route) -> bool {
        // A store that cannot be read shows in the commits.
        let head = route.outbox.signed_head().ok().flatten();
        let Some(head) = head.filter(|head| self.sent.as_ref() != Some(&head.stamp)) else {
            self.due = Instant::now() + FIRST_POLL.max(self.period / 10);
            return false;
        };
        let json = serde_json::to_string(&head).expect("a head has only string keys");
        let id = format!("head_{}_{}", head.head_n, head.signed_at.unix_micros());
        let delivered = route.sink.deliver_head(&id, &json);
        self.due = Instant::now() + self.period;
        let was_failing = std::mem::replace(&mut self.is_failing, delivered.is_err());
        let Err(failure) = delivered else {
            // Failures from an earlier run may have been of heads too.
            let is_first = self.sent.replace(head.stamp).is_none();
            return (was_failing || is_first) && route.outbox.recovered();
        };
        if !was_failing {
            let (connector, name) = (&route.connector, &route.name);
            tracing::warn!("{connector}: the sink {name} did not take a head: {}", failure.cause);
        }
        route.outbox.failed(failure.with_reason());
        true
    }
}
