//! A small file beside the store, which tells the store that was last signed from a copy of it.
//!
//! It names the last head that was signed, so an older store does not match it. And it names the
//! time that it was written, which no copy of it has as its change time.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::evidence::Time;
use crate::evidence::chain::Head;
use crate::store::error::{Result, StoreError};

/// Always written whole, so that rewriting it needs no new space.
const BYTES: usize = 256;
const TOLERANCE_MICROS: u64 = 250_000;

#[derive(Serialize, Deserialize)]
struct Mark {
    head: Head,
    at: Time,
}

pub fn path_of(store: &Path) -> PathBuf {
    store.with_extension("signed")
}

/// It is not synced: after a power cut it is at worst behind the store, and so matches nothing.
pub fn write(store: &Path, head: Head) -> Result<()> {
    let path = path_of(store);
    let file = File::options().write(true).create(true).truncate(false).mode(0o600).open(&path);
    let written = file.and_then(|file| {
        let mut mark = crate::store::values::to_json(&Mark { head, at: Time::now() });
        mark.resize(BYTES, b' ');
        file.write_all_at(&mark, 0)
    });
    // Having none is safe, and having an old one is not.
    match written.or_else(|_| fs::remove_file(&path)) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(StoreError::unavailable(format!("cannot write {}: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

pub fn read(store: &Path) -> Option<Head> {
    let file = File::open(path_of(store)).ok()?;
    let metadata = file.metadata().ok()?;
    let mark: Mark = serde_json::from_reader(std::io::BufReader::new(file)).ok()?;
    let changed = metadata.ctime().saturating_mul(1_000_000) + metadata.ctime_nsec() / 1000;
    (changed.abs_diff(mark.at.unix_micros()) < TOLERANCE_MICROS).then_some(mark.head)
}
