//! Writing files so that no reader sees half of one, and noticing when files change.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Replaces a file's content at one stroke, through a symbolic link, keeping its permissions.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let mut builder = tempfile::Builder::new();
        let existing = fs::metadata(&path).map(|metadata| metadata.permissions());
        builder
            .prefix(".")
            .permissions(fs::Permissions::from_mode(existing.as_ref().map_or(0o666, |p| p.mode())));
        let mut file = builder.tempfile_in(path.parent().unwrap_or(&path))?;
        file.write_all(content)?;
        existing.map_or(Ok(()), |permissions| file.as_file().set_permissions(permissions))?;
        file.as_file().sync_all()?;
        file.persist(&path).map_err(|error| error.error)
    };
    write().map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// Opens a file for appending. If it is new, only its owner can read it or any new folder above it.
pub fn append_private(path: &Path) -> Result<File> {
    let folders = path
        .parent()
        .map_or(Ok(()), |dir| fs::DirBuilder::new().recursive(true).mode(0o700).create(dir));
    folders
        .and_then(|()| {
            OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)
        })
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Notices changes to a file, or to the files in a folder, by comparing their metadata.
///
/// Unlike the kernel's notifications, this sees through swapped symbolic links and network
/// mounts, which is how containers are given their configs.
pub struct Changes {
    path: PathBuf,
    reported: Vec<(PathBuf, Stamp)>,
    latest: Vec<(PathBuf, Stamp)>,
}

/// Differs once a file has been written or replaced.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(u64, u64, i64, i64);

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        Some(Self(file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
    }
}

impl Changes {
    /// Call it before first reading the files.
    pub fn of(path: &Path) -> Self {
        Self { path: path.to_owned(), reported: stamps(path), latest: stamps(path) }
    }

    /// True once after a change, when two polls in a row see the same: the writer is likely done.
    pub fn poll(&mut self) -> bool {
        let previous = std::mem::replace(&mut self.latest, stamps(&self.path));
        let settled_change = self.latest == previous && self.latest != self.reported;
        if settled_change {
            self.reported = previous;
        }
        settled_change
    }
}

fn stamps(path: &Path) -> Vec<(PathBuf, Stamp)> {
    let paths = match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![path.to_owned()],
    };
    let stamp = |path: PathBuf| Stamp::of(&path).map(|stamp| (path, stamp));
    let mut stamps: Vec<_> = paths.into_iter().filter_map(stamp).collect();
    stamps.sort();
    stamps
}
