//! The lease on a store file: a lock on a file beside it, which also says who holds it.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::error::gone;
use crate::store::backend::Holder;
use crate::store::error::{Result, StoreError};

/// Always written whole, so that rewriting it needs no new space.
const NOTICE_BYTES: usize = 4096;
const MAX_TROUBLE_CHARS: usize = 500;

pub struct Lease {
    file: File,
    lock: Identity,
    /// The store's files. Writes to one that has lost its name succeed, and are lost.
    guarded: Vec<Identity>,
}

#[derive(PartialEq)]
struct Identity {
    path: PathBuf,
    inode: Option<(u64, u64)>,
}

impl Identity {
    fn of(path: &Path) -> Self {
        let inode = fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
        Self { path: path.into(), inode }
    }

    fn is_unchanged(&self) -> bool {
        *self == Self::of(&self.path)
    }
}

pub fn lock_of(store: &Path) -> PathBuf {
    store.with_extension("lock")
}

impl Lease {
    /// `None` if it is held.
    pub fn take(store: &Path) -> Result<Option<Self>> {
        let path = lock_of(store);
        let cannot =
            |error| StoreError::unavailable(format!("cannot lock {}: {error}", path.display()));
        let file = File::options().write(true).create(true).truncate(false).mode(0o600).open(&path);
        let file = file.map_err(cannot)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { file, lock: Identity::of(&path), guarded: Vec::new() })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(cannot(error)),
        }
    }

    pub fn guard(&mut self, file: &Path) {
        self.guarded.push(Identity::of(file));
    }

    pub fn check(&self) -> Result<()> {
        if !self.guarded.iter().all(Identity::is_unchanged) {
            return Err(gone());
        }
        if self.lock.is_unchanged() { Ok(()) } else { Err(StoreError::Fenced) }
    }

    pub fn announce(&self, holder: &Holder) {
        let trouble = holder.trouble.as_ref();
        let trouble = trouble.map(|words| words.chars().take(MAX_TROUBLE_CHARS).collect());
        let mut notice = crate::store::values::to_json(&Holder { trouble, ..*holder });
        notice.resize(NOTICE_BYTES, b' ');
        // It only informs `status`.
        let _ = self.file.write_all_at(&notice, 0);
    }
}

pub fn holder(store: &Path) -> Option<Holder> {
    let file = File::open(lock_of(store)).ok().filter(|file| file.try_lock_shared().is_err())?;
    // An earlier release leaves the file empty.
    Some(serde_json::from_reader(std::io::BufReader::new(file)).unwrap_or_default())
}
