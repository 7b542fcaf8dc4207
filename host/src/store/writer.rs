//! The one writer of a store.

use std::ops::ControlFlow::Continue;
use std::time::{Duration, Instant};

use super::backend::{Commit, Holder, Space};
use super::block;
use super::error::{Result, StoreError};
use super::handle::Store;
use super::seal::{Base, Sealer};
use super::update::Packed;
use super::values::{self, Extent};
use super::view::View;

/// `status` takes the lease for an instant, to see whether it is held.
const LEASE_PATIENCE: Duration = Duration::from_secs(1);
const LEASE_POLL: Duration = Duration::from_millis(20);

/// A store whose lease is held, and whose format is the current one.
pub struct Leased {
    store: Store,
    holder: Holder,
}

impl Leased {
    /// For a host. It waits for a command that holds the lease, but not for another host.
    pub(super) fn wait_for(mut store: Store) -> Result<Option<Self>> {
        let holder = Holder::default();
        let mut deadline = Instant::now() + LEASE_PATIENCE;
        while !store.backend.take_lease(&holder)? {
            if store.holder().is_some_and(|other| other.is_brief) {
                deadline = Instant::now() + LEASE_PATIENCE;
            } else if Instant::now() > deadline {
                return Ok(None);
            }
            std::thread::sleep(LEASE_POLL);
        }
        Ok(Some(Self { store, holder }))
    }

    /// For a command. It gives the store back if the lease is held.
    pub fn briefly(mut store: Store) -> Result<Result<Self, Store>> {
        let holder = Holder { is_brief: true, trouble: None };
        let is_taken = store.even_if_full(|store| store.backend.take_lease(&holder))?;
        Ok(if is_taken { Ok(Self { store, holder }) } else { Err(store) })
    }
}

pub struct Writer {
    pub(super) store: Store,
    holder: Holder,
    /// As of the last commit that is known to be stored.
    sealer: Sealer,
    /// Not sealed until they are committed, so that a prune can pass them on a full disk.
    waiting: Vec<Packed>,
    in_doubt: Option<Attempt>,
}

struct Attempt {
    commit: Commit,
    /// As it leaves it.
    sealer: Sealer,
    /// How many of the waiting updates it holds.
    updates: usize,
}

impl Writer {
    /// Fails if the store does not end as it should.
    pub fn new(Leased { store, holder }: Leased) -> Result<Self> {
        let view = store.view()?;
        view.check_end()?;
        let mut history = 0;
        view.blocks_newest_first(|heading, _| {
            history = heading.history;
            Ok(std::ops::ControlFlow::Break(()))
        })?;
        let head = view.head()?;
        let extent = view.extent()?.unwrap_or(Extent { head, released_through: head.n });
        let sealer = Sealer::new(extent, history, last_base(&view)?);
        drop(view);
        Ok(Self { store, holder, sealer, waiting: Vec::new(), in_doubt: None })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Queues an update for the next commit.
    pub fn add(&mut self, update: Packed) {
        if !update.is_empty() {
            self.waiting.push(update);
        }
    }

    /// When this returns, all that was added survives a crash. After an error that may pass, call
    /// it again: nothing is lost, and nothing is stored twice.
    pub fn commit(&mut self) -> Result<()> {
        self.settle()?;
        if self.waiting.is_empty() {
            return Ok(());
        }
        let (mut commit, mut sealer) = (Commit::default(), self.sealer.clone());
        sealer.seal(&self.waiting, &mut commit);
        self.send(Attempt { commit, sealer, updates: self.waiting.len() })
    }

    /// Tells `status`, in any process, why nothing is being stored.
    pub fn announce_trouble(&mut self, trouble: Option<String>) {
        if self.holder.trouble != trouble {
            self.holder.trouble = trouble;
            self.store.backend.announce(&self.holder);
        }
    }

    pub(super) fn head_n(&self) -> u64 {
        self.sealer.head().n
    }

    /// Finds out what became of a commit whose reply was lost, by sending it again.
    pub(super) fn settle(&mut self) -> Result<()> {
        let Some(attempt) = &self.in_doubt else { return Ok(()) };
        self.store.backend.commit(&attempt.commit)?;
        if let Some(attempt) = self.in_doubt.take() {
            self.finish(attempt);
        }
        Ok(())
    }

    /// Commits a change to old blocks, with the update that records it, ahead of those that wait.
    pub(super) fn commit_rewrite(&mut self, mut commit: Commit, update: Packed) -> Result<()> {
        let mut sealer = self.sealer.clone();
        sealer.forget_tail();
        sealer.seal(&[update], &mut commit);
        self.send(Attempt { commit, sealer, updates: 0 })
    }

    fn send(&mut self, attempt: Attempt) -> Result<()> {
        let result = self.store.backend.commit(&attempt.commit);
        match result {
            Ok(()) => self.finish(attempt),
            Err(StoreError::OutcomeUnknown(_)) => self.in_doubt = Some(attempt),
            Err(_) => {}
        }
        result
    }

    fn finish(&mut self, attempt: Attempt) {
        self.sealer = attempt.sealer;
        self.waiting.drain(..attempt.updates);
    }
}

fn last_base(view: &View<'_>) -> Result<Option<Base>> {
    let mut last = None;
    view.values(Space::Bases, &values::all(), |key, frame| {
        last = Some((key.to_vec(), frame.to_vec()));
        Ok(Continue(()))
    })?;
    let Some((key, frame)) = last else { return Ok(None) };
    match (key.try_into(), block::decompress(&frame)) {
        (Ok(n), Some(bytes)) => Ok(Some(Base {
            n: u64::from_be_bytes(n),
            bytes: bytes.into(),
            stored_bytes: frame.len(),
        })),
        _ => Err(values::unreadable(Space::Bases)),
    }
}
