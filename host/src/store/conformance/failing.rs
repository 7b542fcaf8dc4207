//! A backend whose commits fail on demand, in each way that a network or a disk can make them.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::evidence::chain::Head;
use crate::evidence::signed::{Keyring, SigningKey};
use crate::store::backend::{Backend, Change, Commit, Holder, Snapshot};
use crate::store::error::{Result, StoreError};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub enum Failure {
    Refused,
    Full,
    RequestLost,
    ReplyLost,
}

/// What becomes of the next commits. `None`, or an empty script, lets one through.
pub type Script = Arc<Mutex<VecDeque<Option<Failure>>>>;

pub struct Failing {
    pub inner: Box<dyn Backend>,
    pub script: Script,
    /// Every commit that it was sent.
    pub sent: Arc<Mutex<Vec<Commit>>>,
}

impl Backend for Failing {
    fn commit(&mut self, commit: &Commit) -> Result<()> {
        self.sent.lock().unwrap().push(commit.clone());
        let unknown = || StoreError::OutcomeUnknown("the connection was lost".into());
        match self.script.lock().unwrap().pop_front().flatten() {
            None => self.inner.commit(commit),
            Some(Failure::Refused) => Err(StoreError::unavailable("it is down")),
            Some(Failure::Full) => {
                Err(StoreError::Unavailable { cause: "it is full".into(), is_full: true })
            }
            Some(Failure::RequestLost) => Err(unknown()),
            Some(Failure::ReplyLost) => self.inner.commit(commit).and(Err(unknown())),
        }
    }

    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>> {
        self.inner.snapshot()
    }

    fn take_lease(&mut self, holder: &Holder) -> Result<bool> {
        self.inner.take_lease(holder)
    }

    fn holder(&self) -> Option<Holder> {
        self.inner.holder()
    }

    fn announce(&mut self, holder: &Holder) {
        self.inner.announce(holder);
    }

    fn note_signed(&mut self, head: Head, key: &SigningKey) -> Result<()> {
        self.inner.note_signed(head, key)
    }

    fn last_signed(&self, keys: &Keyring) -> Option<Head> {
        self.inner.last_signed(keys)
    }

    fn post(&self, changes: &[Change]) -> Result<()> {
        self.inner.post(changes)
    }

    fn tidy(&mut self) -> Result<bool> {
        self.inner.tidy()
    }

    fn release_reserve(&self) {
        self.inner.release_reserve();
    }

    fn bytes(&self) -> u64 {
        self.inner.bytes()
    }

    fn back_up(&self, to: &Path) -> Result<()> {
        self.inner.back_up(to)
    }
}
