//! The backend that keeps a store in one SQLite file.

mod disturbance;
mod error;
mod format;
mod lease;
mod released;
mod signed_mark;
mod snapshot;
mod space;

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior, params};

use self::disturbance::Sizes;
use self::lease::Lease;
use self::snapshot::FileSnapshot;
use super::backend::{Backend, Block, Change, Commit, Holder, Snapshot};
use super::error::{Result, StoreError};
use crate::evidence::chain::Head;
use crate::evidence::signed::{Keyring, SigningKey};

pub const FILE_MAGIC: &[u8] = b"SQLite format 3\0";

const WRITER_SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA journal_size_limit = 8388608";

pub struct Sqlite {
    /// Before the lease, so that it is closed first.
    db: Connection,
    path: PathBuf,
    log: PathBuf,
    lease: Option<Lease>,
    /// After its last write, with the head then.
    left: (Sizes, Head),
    unfolded: space::Unfolded,
}

impl Sqlite {
    /// Reads nothing yet.
    pub fn open(path: &Path) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        // Absolute, because SQLite gives some relative names a meaning.
        let path = std::path::absolute(path).map_err(StoreError::unavailable)?;
        let mut db = Connection::open_with_flags(&path, flags)?;
        db.busy_handler(Some(wait_for_other_writer))?;
        db.set_prepared_statement_cache_capacity(64);
        // A store that is refused must not even have its log folded in.
        db.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        Ok(Self {
            db,
            log: log_of(&path),
            path,
            lease: None,
            left: Default::default(),
            unfolded: Default::default(),
        })
    }

    fn version(&self) -> Result<u32> {
        let version = format::version(&self.db)?;
        if self.db.db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)? {
            self.db.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        }
        Ok(version)
    }

    /// Runs a write of the lease's holder, unless the files are no longer as it left them.
    fn undisturbed<T>(&mut self, write: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.lease.as_ref().ok_or(StoreError::Fenced)?.check()?;
        let (sizes, last_head) = self.left;
        if !Sizes::of(&self.path, &self.log).could_follow(sizes) {
            disturbance::check_afresh(&self.path, last_head).inspect_err(|_| {
                // The log must not be folded into whatever is there now.
                let _ = self.db.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
            })?;
        }
        let written = write(self);
        self.left = (Sizes::of(&self.path, &self.log), head(&self.db).unwrap_or(last_head));
        written
    }

    fn compare_and_swap(&self, commit: &Commit) -> Result<()> {
        let tx = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        match head(&tx)? {
            stored if stored == commit.expected => write(&tx, commit)?,
            stored if stored == commit.head => {}
            stored => return Err(StoreError::not_as_left(stored)),
        }
        tx.commit().map_err(error::in_commit)
    }
}

/// Into a file that is empty, and that nobody else has open.
pub fn write_copy(snapshot: &dyn Snapshot, to: &Path) -> Result<()> {
    let Sqlite { db, .. } = &Sqlite::open(to)?;
    db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    format::migrate(db)?;
    let tx = db.unchecked_transaction()?;
    super::copy::as_commits(snapshot, |commit| write(&tx, commit))?;
    Ok(tx.commit()?)
}

/// SQLite keeps these beside the file itself, not beside a link to it.
fn beside(store: &Path, suffix: &str) -> PathBuf {
    let mut name = store.canonicalize().unwrap_or_else(|_| store.into()).into_os_string();
    name.push(suffix);
    name.into()
}

pub fn log_of(store: &Path) -> PathBuf {
    beside(store, "-wal")
}

pub fn files_of(store: &Path) -> [PathBuf; 6] {
    [
        store.into(),
        log_of(store),
        beside(store, "-shm"),
        lease::lock_of(store),
        space::reserve_of(store),
        signed_mark::path_of(store),
    ]
}

impl Backend for Sqlite {
    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>> {
        let tx = self.db.unchecked_transaction()?;
        Ok(Box::new(FileSnapshot { version: self.version()?, tx }))
    }

    fn take_lease(&mut self, holder: &Holder) -> Result<bool> {
        let Some(mut lease) = Lease::take(&self.path)? else { return Ok(false) };
        lease.announce(holder);
        lease.guard(&self.path);
        if self.version()? == 0 {
            self.db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        self.db.execute_batch(WRITER_SETTINGS)?;
        format::migrate(&self.db)?;
        lease.guard(&self.log);
        if !holder.is_brief {
            space::set_reserve_aside(&self.path);
        }
        self.lease = Some(lease);
        self.left = (Sizes::of(&self.path, &self.log), head(&self.db)?);
        Ok(true)
    }

    fn holder(&self) -> Option<Holder> {
        lease::holder(&self.path)
    }

    fn announce(&mut self, holder: &Holder) {
        if let Some(lease) = &self.lease {
            lease.announce(holder);
        }
    }

    fn commit(&mut self, commit: &Commit) -> Result<()> {
        self.undisturbed(|store| {
            store.compare_and_swap(commit)?;
            store.unfolded.add(&store.db, commit);
            Ok(())
        })?;
        // Again, because only now is it known that the commit went to files that can be found.
        self.lease.as_ref().ok_or(StoreError::Fenced)?.check()
    }

    fn note_signed(&mut self, head: Head, key: &SigningKey) -> Result<()> {
        self.lease.as_ref().ok_or(StoreError::Fenced)?.check()?;
        signed_mark::write(&self.path, head, key)
    }

    fn last_signed(&self, keys: &Keyring) -> Option<Head> {
        signed_mark::read(&self.path, keys)
    }

    fn post(&self, changes: &[Change]) -> Result<()> {
        if self.lease.is_none() {
            // Only the writer folds the log in, and so knows when the main file should change.
            self.db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0")?;
        }
        let tx = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        if self.version()? < format::CURRENT {
            return Err(StoreError::unavailable(
                "an earlier release of pgwitness is running on it; stop that, or upgrade it, first",
            ));
        }
        apply(&tx, changes)?;
        Ok(tx.commit()?)
    }

    fn tidy(&mut self) -> Result<bool> {
        let has_more = self.undisturbed(|store| space::shrink(&mut store.db))?;
        if !has_more {
            space::set_reserve_aside(&self.path);
        }
        Ok(has_more)
    }

    fn release_reserve(&self) {
        space::release_reserve(&self.path);
    }

    fn bytes(&self) -> u64 {
        let files = [&self.path, &self.log];
        files.iter().filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
    }

    fn back_up(&self, to: &Path) -> Result<()> {
        let to = std::path::absolute(to).map_err(StoreError::unavailable)?;
        // Unlike SQLite's backup interface, this does not start again at each commit.
        self.db.execute("VACUUM INTO CAST(? AS TEXT)", [to.as_os_str().as_encoded_bytes()])?;
        Ok(())
    }
}

/// The sinks hold the file for microseconds, which SQLite's own waiting would stretch to many
/// milliseconds. Gives up after about 30 seconds.
fn wait_for_other_writer(attempts: i32) -> bool {
    std::thread::sleep(Duration::from_micros(if attempts < 500 { 50 } else { 5000 }));
    attempts < 6500
}

fn head(db: &Connection) -> Result<Head> {
    let mut select = db.prepare_cached("SELECT n, hash FROM head")?;
    select.query_row([], |row| Ok(snapshot::head_in(row)))?
}

fn set_head(db: &Connection, head: Head) -> Result<()> {
    let mut update = db.prepare_cached("UPDATE head SET n = ?, hash = ?")?;
    update.execute(params![head.n, head.hash.to_string()])?;
    Ok(())
}

fn write(db: &Connection, commit: &Commit) -> Result<()> {
    if commit.head != commit.expected {
        set_head(db, commit.head)?;
    }
    for range in &commit.removed {
        let mut delete = db.prepare_cached("DELETE FROM blocks WHERE last_n BETWEEN ? AND ?")?;
        delete.execute([range.start(), range.end()])?;
    }
    for block in &commit.blocks {
        insert(db, block)?;
    }
    for block in &commit.spooled {
        insert(db, &block.load().map_err(StoreError::unavailable)?)?;
    }
    apply(db, &commit.changes)
}

fn insert(db: &Connection, Block { heading, index, body }: &Block) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
    insert.execute(params![
        heading.last.n,
        heading.first_n,
        heading.last.hash.to_string(),
        heading.history,
        heading.earliest,
        heading.latest,
        index,
        body,
    ])?;
    Ok(())
}

fn apply(db: &Connection, changes: &[Change]) -> Result<()> {
    for change in changes {
        let (sql, values) = match change {
            Change::Put { space, key, value } => {
                let or_update = "ON CONFLICT DO UPDATE SET value = excluded.value";
                (format!("INSERT INTO {space} VALUES (?, ?) {or_update}"), [key, value])
            }
            Change::Remove { space, keys } => (
                format!("DELETE FROM {space} WHERE key >= ? AND key < ?"),
                [&keys.start, &keys.end],
            ),
        };
        db.prepare_cached(&sql)?.execute(values)?;
    }
    Ok(())
}
