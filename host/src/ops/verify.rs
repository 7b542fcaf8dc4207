//! `verify`: of a store, a backup or an export.

use std::path::Path;

use anyhow::{Result, bail};

use crate::evidence::chain::Hash;
use crate::evidence::verify::{Verified, Verifier};
use crate::pipeline::recording::Lines;
use crate::store::{self, Location, StoreError};

/// `wanted_head` is a hash noted earlier, which the chain must hold.
pub fn store(location: &Location, wanted_head: Option<Hash>) -> Result<Verified> {
    let error = match location.open() {
        Ok(store) => return require_records(store::verify(&store, wanted_head)?),
        Err(error) => error,
    };
    let Some(StoreError::Damaged(damage)) = error.downcast_ref() else { return Err(error) };
    let mut verifier = Verifier::default();
    verifier.fail_next(format!("cannot be read: {damage}"));
    Ok(verifier.finish())
}

pub fn file(path: &Path, wanted_head: Option<Hash>) -> Result<Verified> {
    if let Some(backup) = Location::of_file(path) {
        return store(&backup, wanted_head);
    }
    let (mut lines, mut verifier) = (Lines::open(path)?, Verifier::new(wanted_head));
    loop {
        match lines.next() {
            Ok(Some((_, line))) => verifier.add_line(line),
            Ok(None) => break,
            Err(error) => break verifier.fail_next(format!("cannot be read: {error}")),
        }
    }
    require_records(verifier.finish())
}

fn require_records(verified: Verified) -> Result<Verified> {
    if verified.records == 0 && verified.fault.is_none() {
        bail!(
            "there are no records to verify; `pgwitness run` stores them, and `pgwitness log --json` \
             exports them"
        );
    }
    Ok(verified)
}
