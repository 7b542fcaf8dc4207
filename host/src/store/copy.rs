//! Copies a store from one backend to another, byte for byte.

use std::ops::ControlFlow::Continue;

use strum::VariantArray;

use super::backend::{Block, Change, Commit, Snapshot, Space};
use super::error::Result;
use super::handle::Store;
use super::values;
use super::writer::Leased;
use crate::evidence::chain::Head;
use crate::evidence::signed::{Keyring, SigningKey};

const BYTES_PER_COMMIT: usize = 8 << 20;

/// Gives all of a snapshot as commits for a store with no head. Only the last sets the head, so a copy
/// that is cut short never passes for a store, and the first clears what such a copy left.
pub(super) fn as_commits(
    snapshot: &dyn Snapshot,
    mut send: impl FnMut(&Commit) -> Result<()>,
) -> Result<()> {
    let clear = |&space| Change::Remove { space, keys: values::all() };
    let changes = Space::VARIANTS.iter().map(clear).collect();
    let mut commit = Commit { removed: vec![0..=i64::MAX as u64], changes, ..Commit::default() };
    let mut bytes = 0;
    let mut send_if_full = |commit: &mut Commit, added: usize| {
        bytes += added;
        if bytes >= BYTES_PER_COMMIT {
            bytes = 0;
            send(&std::mem::take(commit))?;
        }
        Ok(Continue(()))
    };
    snapshot.blocks_after(0, &mut |heading, index| {
        let body = snapshot.body(heading.last.n)?;
        let added = index.len() + body.len();
        commit.blocks.push(Block { heading: *heading, index: index.into(), body });
        send_if_full(&mut commit, added)
    })?;
    for &space in Space::VARIANTS {
        snapshot.values(space, &values::all(), &mut |key, value| {
            commit.changes.push(Change::Put { space, key: key.into(), value: value.into() });
            send_if_full(&mut commit, key.len() + value.len())
        })?;
    }
    send(&Commit { head: snapshot.head()?, ..commit })
}

impl Leased {
    /// It must have no head yet.
    pub fn fill_from(&mut self, source: &Store) -> Result<()> {
        as_commits(&*source.backend.snapshot()?, |commit| self.store.backend.commit(commit))
    }

    /// Lets a copy go on with this store's signed log, which this store then no longer can.
    pub fn hand_log_to(&mut self, copy: &mut Self, keys: &Keyring, key: &SigningKey) -> Result<()> {
        let head = self.store.view()?.head()?;
        if self.store.backend.last_signed(keys) != Some(head) {
            return Ok(());
        }
        let nothing = Commit { expected: head, head, ..Commit::default() };
        [(self, Head::default()), (copy, head)].into_iter().try_for_each(|(leased, signed)| {
            leased.store.backend.note_signed(signed, key)?;
            leased.store.backend.commit(&nothing)
        })
    }
}
