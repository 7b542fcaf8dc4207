//! `verify`: of a store, a backup, an export or a receipt.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::evidence::signed::{self, Proved, Receipt};
use crate::evidence::verify::{Against, Verified, Verifier};
use crate::pipeline::recording::Lines;
use crate::store::{self, Location, StoreError};

pub enum Checked {
    Chain(Verified),
    /// The error says why it is refused.
    Receipt(Result<Proved, String>),
}

pub fn store(location: &Location, against: Against<'_>) -> Result<Verified> {
    let error = match location.open() {
        Ok(store) => return require_records(store::verify(&store, against)?),
        Err(error) => error,
    };
    let Some(StoreError::Damaged(damage)) = error.downcast_ref() else { return Err(error) };
    let mut verifier = Verifier::default();
    verifier.fail_next(format!("cannot be read: {damage}"));
    Ok(verifier.finish())
}

pub fn file(path: &Path, against: Against<'_>) -> Result<Checked> {
    if let Some(backup) = Location::of_file(path) {
        return store(&backup, against).map(Checked::Chain);
    }
    let (mut lines, mut verifier) = (Lines::open(path)?, Verifier::new(against));
    let mut is_first = true;
    loop {
        match lines.next() {
            Ok(Some((_, line))) if std::mem::take(&mut is_first) && starts_receipt(line) => {
                let start = line.to_owned();
                return receipt(&(start + &lines.rest()?), against);
            }
            Ok(Some((_, line))) => verifier.add_line(line),
            Ok(None) => break,
            Err(error) => break verifier.fail_next(format!("cannot be read: {error}")),
        }
    }
    require_records(verifier.finish()).map(Checked::Chain)
}

/// One that was formatted starts with a lone brace, as no export does.
fn starts_receipt(line: &str) -> bool {
    line == "{"
        || line.starts_with(r#"{"v":1,"type":"receipt""#)
        || signed::type_of(line).is_some_and(|it| it == signed::RECEIPT)
}

fn receipt(json: &str, against: Against<'_>) -> Result<Checked> {
    if against.trust.is_none() && signed::type_of(json).is_none_or(|it| it != signed::RECEIPT) {
        let mut verifier = Verifier::default();
        verifier.fail_next("is not valid: an export holds one record on each line");
        return Ok(Checked::Chain(verifier.finish()));
    }
    let trust = against.trust.context("a receipt is checked against a key; pass --key VERIFIER")?;
    ensure!(
        against.head.is_none(),
        "a receipt holds no chain; give --head a file with a signed head"
    );
    Ok(Checked::Receipt(Receipt::check_text(json, trust)))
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
