//! The file that holds a mirror's rows: one SQLite table for each copy, from key to row.
//!
//! It is always inside a transaction, which only a save commits. So after a kill it is as it was
//! at some head of the chain, and the records since bring it up to date.

use std::path::PathBuf;

use anyhow::{Context, Result};
use rusqlite::{Connection, ErrorCode, OptionalExtension, params};

const SETTINGS: &str = "
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA cache_size = -16384;
    PRAGMA journal_size_limit = 8388608;
    PRAGMA synchronous = NORMAL";
const SCHEMA: &str = "
    BEGIN;
    CREATE TABLE IF NOT EXISTS state_1 (id INTEGER PRIMARY KEY, json BLOB NOT NULL)";

/// Names a table of rows.
#[derive(Debug, Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Shelf(pub u64);

#[derive(Default)]
enum Place {
    #[default]
    Temporary,
    File(PathBuf),
    Nowhere,
}

#[derive(Default)]
pub struct RowStore {
    place: Place,
    /// Opened when first needed.
    db: Option<Connection>,
}

impl RowStore {
    pub fn at(path: PathBuf) -> Self {
        Self { place: Place::File(path), db: None }
    }

    /// Every write succeeds, and is forgotten.
    pub fn discarding() -> Self {
        Self { place: Place::Nowhere, db: None }
    }

    pub fn is_open(&self) -> bool {
        self.db.is_some()
    }

    /// Says what to do about an error. A damaged file is removed, so that it stops no later start.
    pub fn explain(&mut self, error: anyhow::Error) -> anyhow::Error {
        let Place::File(path) = &self.place else {
            return error
                .context("cannot keep the mirrored rows in a temporary file; make room in TMPDIR");
        };
        let path = path.display().to_string();
        let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
        let is_damaged = matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
            || error.is::<postcard::Error>();
        let advice = if is_damaged && self.remove().is_ok() {
            "it was damaged, and has been removed; run again, which makes it again from the store"
        } else {
            "free disk space, or delete that file, which is made again from the store"
        };
        error.context(format!("cannot keep the mirrored rows in {path}; nothing is lost; {advice}"))
    }

    fn db(&mut self) -> Result<Option<&Connection>> {
        let (path, journal) = match &self.place {
            _ if self.db.is_some() => return Ok(self.db.as_ref()),
            Place::Nowhere => return Ok(None),
            // SQLite makes a file of its own for the empty name, and removes it.
            Place::Temporary => (PathBuf::new(), "OFF"),
            Place::File(path) => {
                crate::files::append_private(path)?;
                (std::path::absolute(path)?, "WAL")
            }
        };
        let db = Connection::open(path)?;
        db.set_prepared_statement_cache_capacity(256);
        db.execute_batch(&format!("{SETTINGS}; PRAGMA journal_mode = {journal}; {SCHEMA}"))?;
        Ok(Some(self.db.insert(db)))
    }

    /// `None` if there is none, or the file cannot be read.
    pub fn saved_state(&mut self) -> Option<Vec<u8>> {
        matches!(&self.place, Place::File(path) if path.exists()).then_some(())?;
        self.db().ok()??.query_row("SELECT json FROM state_1", [], |row| row.get(0)).ok()
    }

    pub fn save(&mut self, state: &[u8]) -> Result<()> {
        self.write("REPLACE INTO state_1 VALUES (1, ?)", [state])?;
        self.write("COMMIT", [])?;
        self.write("BEGIN", []).map(drop)
    }

    pub fn remove(&mut self) -> Result<()> {
        self.db = None;
        let Place::File(path) = &self.place else { return Ok(()) };
        let mut log = path.clone().into_os_string();
        log.push("-wal");
        for file in [log.into(), path.clone()] {
            if file.exists() {
                std::fs::remove_file(&file)
                    .with_context(|| format!("cannot remove {}", file.display()))?;
            }
        }
        Ok(())
    }

    /// Returns whether a row was written.
    fn write(&mut self, sql: &str, values: impl rusqlite::Params) -> Result<bool> {
        let Some(db) = self.db()? else { return Ok(true) };
        Ok(db.prepare_cached(sql)?.execute(values)? > 0)
    }

    /// `made` counts all that there have been.
    pub fn new_shelf(&mut self, made: &mut u64) -> Result<Shelf> {
        *made += 1;
        self.write(
            &format!("CREATE TABLE rows_{made} (key BLOB PRIMARY KEY, row BLOB) WITHOUT ROWID"),
            [],
        )?;
        Ok(Shelf(*made))
    }

    pub fn drop_shelf(&mut self, Shelf(id): Shelf) -> Result<()> {
        self.write(&format!("DROP TABLE rows_{id}"), []).map(drop)
    }

    pub fn clear(&mut self, Shelf(id): Shelf) -> Result<()> {
        self.write(&format!("DELETE FROM rows_{id}"), []).map(drop)
    }

    /// Returns false, and changes nothing, if the key is there. No row means that there was none.
    pub fn insert(&mut self, Shelf(id): Shelf, key: &[u8], row: Option<&[u8]>) -> Result<bool> {
        self.write(&format!("INSERT OR IGNORE INTO rows_{id} VALUES (?, ?)"), params![key, row])
    }

    /// Returns false if the key is not there, as does [`Self::delete`].
    pub fn update(&mut self, Shelf(id): Shelf, key: &[u8], row: &[u8]) -> Result<bool> {
        self.write(&format!("UPDATE rows_{id} SET row = ? WHERE key = ?"), [row, key])
    }

    pub fn delete(&mut self, Shelf(id): Shelf, key: &[u8]) -> Result<bool> {
        self.write(&format!("DELETE FROM rows_{id} WHERE key = ?"), [key])
    }

    /// `None` if the key is not there.
    pub fn get(&mut self, Shelf(id): Shelf, key: &[u8]) -> Result<Option<Option<Vec<u8>>>> {
        let Some(db) = self.db()? else { return Ok(None) };
        let mut select = db.prepare_cached(&format!("SELECT row FROM rows_{id} WHERE key = ?"))?;
        Ok(select.query_row([key], |row| row.get(0)).optional()?)
    }
}
