//! The one writer of a store.

use std::ops::ControlFlow::Continue;
use std::time::{Duration, Instant};

use super::backend::{Commit, Holder, Space};
use super::block;
use super::error::{Result, StoreError};
use super::handle::Store;
use super::log::{Occasion, Signed, Signer, Tree};
use super::seal::{Base, Sealer};
use super::update::Packed;
use super::values::{self, Extent};
use super::view::View;
use crate::evidence::record::{Record, Severity};

const LEASE_POLL: Duration = Duration::from_millis(20);

/// A store whose lease is held, and whose format is the current one.
pub struct Leased {
    pub(super) store: Store,
    holder: Holder,
}

impl Leased {
    /// For a host. It waits for a command that holds the lease, but not for another host.
    pub(super) fn wait_for(mut store: Store, patience: Duration) -> Result<Option<Self>> {
        let holder = Holder::default();
        let mut deadline = Instant::now() + patience;
        while !store.backend.take_lease(&holder)? {
            if store.holder().is_some_and(|other| other.is_brief) {
                deadline = Instant::now() + patience;
            } else if Instant::now() >= deadline {
                return Ok(None);
            }
            std::thread::sleep(LEASE_POLL);
        }
        Ok(Some(Self { store, holder }))
    }

    pub fn store(&self) -> &Store {
        &self.store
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
    pub(super) sealer: Sealer,
    pub(super) signer: Option<Signer>,
    /// It has added some by itself, since this was last asked.
    pub(super) has_new_alerts: bool,
    /// The sinks that take the whole chain.
    pub(super) record_sinks: Vec<String>,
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
    signed: Option<Signed>,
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
        let sealer = Sealer::new(extent, history, last_base(&view)?, Tree::resume(&view)?);
        let record_sinks = view.state(values::key::RECORD_SINKS)?;
        drop(view);
        Ok(Self {
            store,
            holder,
            sealer,
            signer: None,
            has_new_alerts: false,
            record_sinks,
            waiting: Vec::new(),
            in_doubt: None,
        })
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
        let is_signing_due = self.head_n() > 0 && self.signer.as_ref().is_some_and(Signer::is_due);
        if self.waiting.is_empty() && !is_signing_due {
            return Ok(());
        }
        let updates = (&self.waiting[..], Occasion::Append);
        let attempt = self.seal(self.sealer.clone(), updates, Commit::default())?;
        self.send(Attempt { updates: self.waiting.len(), ..attempt })
    }

    /// Whether it has added alerts by itself, since the last call.
    pub fn take_new_alerts(&mut self) -> bool {
        std::mem::take(&mut self.has_new_alerts)
    }

    /// For one who commits again after a failure that may pass.
    pub fn expect_retries(&mut self) {
        self.store.backend.expect_retries();
    }

    /// Tells `status`, in any process, why nothing is being stored.
    pub fn announce_trouble(&mut self, trouble: Option<String>) {
        if self.holder.trouble != trouble {
            self.holder.trouble = trouble;
            self.store.backend.announce(&self.holder);
        }
    }

    pub fn head_n(&self) -> u64 {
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
    /// `tree` is as the change leaves it.
    pub(super) fn commit_rewrite(
        &mut self,
        commit: Commit,
        update: Packed,
        tree: Option<Tree>,
    ) -> Result<()> {
        let mut sealer = self.sealer.clone();
        sealer.forget_sealed();
        sealer.tree = tree;
        let attempt = self.seal(sealer, (&[update], Occasion::Prune), commit)?;
        self.send(attempt)
    }

    fn seal(
        &self,
        mut sealer: Sealer,
        updates: (&[Packed], Occasion),
        mut commit: Commit,
    ) -> Result<Attempt> {
        let mut signed = None;
        match &self.signer {
            Some(signer) => signed = signer.seal(&self.store, &mut sealer, updates, &mut commit)?,
            None => sealer.seal(updates.0, &mut commit),
        }
        if signed.is_some() || commit.head != commit.expected {
            commit.changes.extend(sealer.tree.as_ref().map(Tree::saved));
        }
        Ok(Attempt { commit, sealer, updates: 0, signed })
    }

    fn send(&mut self, attempt: Attempt) -> Result<()> {
        let backend = &mut self.store.backend;
        let noted = match (&self.signer, &attempt.signed) {
            (Some(signer), Some(signed)) if signed.is_of_new_head => {
                backend.note_signed(attempt.commit.head, &signer.key)
            }
            _ => Ok(()),
        };
        let result = noted.and_then(|()| backend.commit(&attempt.commit));
        match (&result, &mut self.signer, &attempt.signed) {
            (Ok(()), ..) => self.finish(attempt),
            (Err(StoreError::OutcomeUnknown(_)), ..) => self.in_doubt = Some(attempt),
            (Err(_), Some(signer), Some(signed)) => signer.note_refused(signed),
            (Err(_), ..) => {}
        }
        result
    }

    fn finish(&mut self, attempt: Attempt) {
        self.sealer = attempt.sealer;
        self.waiting.drain(..attempt.updates);
        let (Some(signer), Some(signed)) = (&mut self.signer, attempt.signed) else { return };
        signer.note_stored(&signed);
        let Some(notice) = signed.notice.map(|it| Record::Event(Box::new(it))) else { return };
        self.has_new_alerts = true;
        match notice.concern() {
            Some(it) if it.severity == Severity::Info => {
                tracing::info!("{}: {}", self.store.connector, it.message);
            }
            Some(it) => tracing::warn!("{}: {}", self.store.connector, it.message),
            None => {}
        }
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
