//! Spools in files that have no name, so that even a kill leaves nothing behind.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::evidence::spool::{Spool, Spools};

#[derive(Debug)]
struct SpoolFile {
    file: File,
    end: AtomicU64,
    dir: PathBuf,
}

pub fn in_dir(dir: PathBuf) -> Spools {
    Arc::new(move || {
        let file = tempfile::tempfile_in(&dir).map_err(|error| explained(&dir, &error))?;
        Ok(Arc::new(SpoolFile { file, end: AtomicU64::new(0), dir: dir.clone() }))
    })
}

/// For a command that has no data folder.
pub fn temporary() -> Spools {
    in_dir(std::env::temp_dir())
}

fn explained(dir: &Path, error: &io::Error) -> io::Error {
    io::Error::other(format!(
        "cannot spool a large transaction in {}: {error}; nothing is lost; make room there, and run again",
        dir.display()
    ))
}

impl Spool for SpoolFile {
    fn append(&self, bytes: &[u8]) -> io::Result<u64> {
        let start = self.end.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.file.write_all_at(bytes, start).map_err(|error| explained(&self.dir, &error))?;
        Ok(start)
    }

    fn read(&self, start: u64, into: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(into, start).map_err(|error| explained(&self.dir, &error))
    }
}
