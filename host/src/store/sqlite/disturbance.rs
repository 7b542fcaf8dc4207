//! Notices a store's files being written over in place, as by `cp`. SQLite would go on from its
//! cache, and its commits would succeed and be lost.

use std::path::Path;
use std::time::SystemTime;

use rusqlite::{Connection, OpenFlags};

use crate::evidence::chain::Head;
use crate::store::error::{Result, StoreError};

/// The files as the writer left them. Others add to the log, and seldom touch the main file.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    main: Option<(u64, SystemTime)>,
    log_bytes: u64,
}

impl Sizes {
    pub fn of(store: &Path, log: &Path) -> Self {
        let main = store.metadata().and_then(|file| Ok((file.len(), file.modified()?)));
        Self { main: main.ok(), log_bytes: log.metadata().map_or(0, |file| file.len()) }
    }

    pub fn could_follow(self, earlier: Self) -> bool {
        self.main == earlier.main && self.log_bytes >= earlier.log_bytes
    }
}

/// Reads the whole store with no cache, since another program's checkpoint looks the same.
pub fn check_afresh(store: &Path, head: Head) -> Result<()> {
    let db = Connection::open_with_flags(store, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let report = db.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0));
    if report.is_ok_and(|report| report == "ok") && super::head(&db).is_ok_and(|it| it == head) {
        return Ok(());
    }
    Err(StoreError::Damaged("its file was written over while in use".into()))
}
