//! A store file's disk space: giving it back after a prune, and keeping some for the next.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::store::backend::{Change, Commit};
use crate::store::error::Result;

/// Enough to fold the log in, and then for a round of pruning.
const RESERVE_BYTES: usize = 2 << 20;
/// The fewer are for when the disk has no room to log the more.
const PAGES_PER_STEP: [u32; 2] = [256, 16];
/// A long reader keeps the log from being folded in, and moving more pages would only grow it.
const MAX_PINNED_PAGES: i64 = 4096;

/// What the log holds that is new to the main file. Small commits mostly rewrite the same few
/// pages, so counting the log's pages would fold it in, and sync, far more often than needed.
#[derive(Default)]
pub struct Unfolded(usize);

impl Unfolded {
    /// Folds the log in while the reserve is still room enough to do that on a full disk.
    pub fn add(&mut self, db: &Connection, commit: &Commit) {
        let of_change = |change: &Change| match change {
            Change::Put { key, value, .. } => key.len() + value.len(),
            Change::Remove { .. } => 0,
        };
        self.0 += commit.blocks.iter().map(|it| it.index.len() + it.body.len()).sum::<usize>();
        self.0 += commit.spooled.iter().map(|block| block.bytes()).sum::<usize>();
        self.0 += commit.changes.iter().map(of_change).sum::<usize>();
        // The commit stands whether or not this works.
        if self.0 >= RESERVE_BYTES / 2 && checkpoint(db, "PASSIVE").is_ok() {
            self.0 = 0;
        }
    }
}

pub fn reserve_of(store: &Path) -> PathBuf {
    store.with_extension("reserve")
}

/// A disk that has no room for the reserve goes without.
pub fn set_reserve_aside(store: &Path) {
    let path = reserve_of(store);
    if path.exists() {
        return;
    }
    let file = crate::files::append_private(&path).ok();
    if file.is_none_or(|mut file| file.write_all(&vec![0; RESERVE_BYTES]).is_err()) {
        release_reserve(store);
    }
}

pub fn release_reserve(store: &Path) {
    let _ = fs::remove_file(reserve_of(store));
}

/// Returns whether there is more to give back.
pub fn shrink(db: &mut Connection) -> Result<bool> {
    // On a full disk this fails until enough pages have gone from the file's end.
    let is_pinned = checkpoint(db, "PASSIVE").is_ok_and(|left| left > MAX_PINNED_PAGES);
    let free_pages = || db.pragma_query_value(None, "freelist_count", |row| row.get::<_, u64>(0));
    let before = free_pages()?;
    if before > 0 && !is_pinned {
        let [more, fewer] = PAGES_PER_STEP;
        vacuum(db, more).or_else(|_| vacuum(db, fewer))?;
        if free_pages()? < before {
            return Ok(true);
        }
    }
    db.busy_handler(Some(|_| false))?;
    let truncated = checkpoint(db, "TRUNCATE");
    db.busy_handler(Some(super::wait_for_other_writer))?;
    truncated.map(|_| false)
}

fn vacuum(db: &Connection, pages: u32) -> Result<()> {
    // It frees one page for each row that is stepped through.
    Ok(db.pragma(None, "incremental_vacuum", pages, |_| Ok(()))?)
}

/// Returns how many pages stay in the log.
fn checkpoint(db: &Connection, mode: &str) -> Result<i64> {
    let left = |row: &rusqlite::Row<'_>| Ok(row.get::<_, i64>(1)? - row.get::<_, i64>(2)?);
    Ok(db.query_row(&format!("PRAGMA wal_checkpoint({mode})"), [], left)?)
}
