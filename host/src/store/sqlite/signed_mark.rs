//! A small file beside the store, which tells the store that was last signed from a copy of it.
//!
//! It is a signed note. It names the last head that was signed, so an older store does not match it.
//! And it names its own inode and change time, which no copy of it has.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::evidence::Time;
use crate::evidence::chain::Head;
use crate::evidence::signed::{Keyring, SigningKey};
use crate::store::error::{Result, StoreError};

const TITLE: &str = "pgwitness mark 1";
/// Always written whole, so that rewriting it needs no new space.
const BYTES: usize = 1024;
/// How long after the time in it a file may have changed. The clock of files can be a tick behind.
const DELAY_MICROS: std::ops::Range<i64> = -50_000..5_000;
/// A thread can be held up between reading the clock and writing.
const TRIES: usize = 5;

#[derive(Serialize, Deserialize)]
struct Mark {
    head: Head,
    inode: u64,
    at: Time,
}

impl Mark {
    fn is_of(&self, file: &Metadata) -> bool {
        let changed = file.ctime().saturating_mul(1_000_000) + file.ctime_nsec() / 1000;
        self.inode == file.ino()
            && DELAY_MICROS.contains(&changed.saturating_sub(self.at.unix_micros()))
    }
}

pub fn path_of(store: &Path) -> PathBuf {
    store.with_extension("signed")
}

/// It is not synced: after a power cut it is at worst behind the store, and so matches nothing.
pub fn write(store: &Path, head: Head, key: &SigningKey) -> Result<()> {
    let path = path_of(store);
    // Having none is safe, and having an old one is not.
    match overwrite(&path, head, key).or_else(|_| fs::remove_file(&path)) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(StoreError::unavailable(format!("cannot write {}: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

fn overwrite(path: &Path, head: Head, key: &SigningKey) -> io::Result<()> {
    let file = File::options().write(true).create(true).truncate(false).mode(0o600).open(path)?;
    let inode = file.metadata()?.ino();
    for _ in 0..TRIES {
        let mark = Mark { head, inode, at: Time::now() };
        let mut note = key.sign_json(TITLE, &mark).into_bytes();
        note.resize(BYTES, b' ');
        file.write_all_at(&note, 0)?;
        if mark.is_of(&file.metadata()?) {
            break;
        }
    }
    Ok(())
}

pub fn read(store: &Path, keys: &Keyring) -> Option<Head> {
    let (file, mut note) = (File::open(path_of(store)).ok()?, String::new());
    (&file).take(BYTES as u64).read_to_string(&mut note).ok()?;
    let mark: Mark = keys.open_json(TITLE, note.trim_end_matches(' ')).ok()?;
    mark.is_of(&file.metadata().ok()?).then_some(mark.head)
}
