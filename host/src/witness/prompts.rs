//! How those who wait for a verdict hurry a connector, and hear how far it has come.

use std::time::Instant;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Prompts {
    /// When the latest was given.
    given: watch::Sender<Option<Instant>>,
    /// Every action that committed before this is stored, or recorded as missing.
    accounted: watch::Sender<Option<Instant>>,
}

impl Prompts {
    /// Asks for a look. One that begins later serves all who asked before it.
    pub fn give(&self) {
        self.given.send_replace(Some(Instant::now()));
    }

    /// Returns once there is a prompt that a look which began then did not serve.
    pub(super) async fn given_since(&self, began: Instant) {
        let _ = self.given.subscribe().wait_for(|given| *given > Some(began)).await;
    }

    /// Whether anyone may still be waiting to hear of progress.
    pub(super) fn is_unanswered(&self) -> bool {
        *self.given.borrow() > *self.accounted.borrow()
    }

    /// Tells that verdicts may have changed in the store.
    pub fn announce(&self, accounted: Option<Instant>) {
        self.accounted.send_modify(|known| *known = accounted.max(*known));
    }

    /// It changes with each announcement.
    pub fn progress(&self) -> watch::Receiver<Option<Instant>> {
        self.accounted.subscribe()
    }

    pub fn has_accounted_for(&self, asked: Instant) -> bool {
        *self.accounted.borrow() >= Some(asked)
    }
}
