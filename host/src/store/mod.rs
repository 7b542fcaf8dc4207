//! A connector's store: one SQLite file. Only this module knows SQLite.
//!
//! Records are kept as the very lines that an export prints, in compressed blocks. Each block
//! carries hashes of what it can be searched by, so that a search opens only likely blocks.

mod block;
mod commit;
mod commits;
pub mod filter;
mod follow;
mod outbox;
mod prune;
mod read;
mod terms;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, OpenFlags, OptionalExtension, TransactionBehavior};
use serde::de::DeserializeOwned;

pub use commit::{Alert, Commit};
pub use follow::Follower;
pub use outbox::{PendingAlert, SinkHealth};
pub use read::{Entry, Group};

use crate::boundary::tracker::{Cursor, KnownCatalog};
use crate::plugin::State;

/// Each entry takes a store from the version that is its index to the next.
/// Version 2 has the same tables. It keeps out a host that would not understand the saved catalog,
/// and so would miss what happened since. Readers take version 1 as it is.
const MIGRATIONS: [&str; 2] = [include_str!("schema_1.sql"), ""];
/// "pgwt", in the file's header.
const APPLICATION_ID: i32 = 0x7067_7774;

/// The keys of the `state` table.
pub mod key {
    pub const CURSOR: &str = "progress";
    pub const CATALOG: &str = "knowledge";
    pub const PLUGINS: &str = "plugins";
    pub const CONDITION: &str = "condition";
}

/// Where a connector's store is.
#[derive(Debug, Clone)]
pub struct Location {
    pub connector: String,
    path: PathBuf,
}

/// Held by the one process that may move a connector's position.
pub struct Lock(#[expect(dead_code, reason = "closing the file releases the lock")] File);

impl Location {
    pub fn new(data_dir: &Path, connector: &str) -> Self {
        Self { connector: connector.to_owned(), path: data_dir.join(format!("{connector}.db")) }
    }

    /// The connectors that have a store in this folder.
    pub fn connectors_in(data_dir: &Path) -> Vec<String> {
        let files = std::fs::read_dir(data_dir).into_iter().flatten().flatten();
        files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".db")?.to_owned()))
            .collect()
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn lock(&self) -> Result<Lock> {
        let file = crate::files::append_private(&self.path.with_extension("lock"))?;
        // `status` takes the lock for an instant, to see whether it is held.
        let deadline = Instant::now() + Duration::from_secs(1);
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Lock(file)),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(20))
                }
                Err(TryLockError::WouldBlock) => {
                    bail!(
                        "another pgwitness is already running on the store {}; stop it first",
                        self.path.display()
                    )
                }
                Err(TryLockError::Error(error)) => {
                    return Err(error).context(format!("cannot lock {}", self.path.display()));
                }
            }
        }
    }

    pub fn is_locked(&self) -> bool {
        File::open(self.path.with_extension("lock"))
            .is_ok_and(|file| file.try_lock_shared().is_err())
    }

    pub fn open(&self) -> Result<Store> {
        if !self.exists() {
            bail!(
                "there is no store {}; `pgwitness run --connector {}` makes it, or pass --data-dir",
                self.path.display(),
                self.connector
            );
        }
        Store::open(self).with_context(|| format!("cannot open the store {}", self.path.display()))
    }

    pub fn open_or_create(&self, _: &Lock) -> Result<Store> {
        // SQLite gives its other files the permissions of this one. It is not opened if it exists:
        // closing it would drop the locks of this process's connections.
        if !self.exists() {
            crate::files::append_private(&self.path)?;
        }
        self.open()
    }
}

pub struct Store {
    db: Connection,
    location: Location,
    tail: block::Tail,
}

impl Store {
    fn open(location: &Location) -> Result<Self> {
        let mut db = Connection::open_with_flags(
            &location.path,
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?;
        db.busy_handler(Some(wait_for_other_writer))?;
        // A store that is refused must not even have its log folded in.
        db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        if version(&db)? == 0 {
            db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")?;
            migrate(&mut db)?;
        }
        db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 8388608")?;
        Ok(Self { db, location: location.clone(), tail: block::Tail::new()? })
    }

    /// For the process that holds the [`Lock`], before it writes.
    pub fn migrate(&mut self) -> Result<()> {
        if version(&self.db)? == MIGRATIONS.len() {
            return Ok(());
        }
        let path = self.location.path.display();
        migrate(&mut self.db).with_context(|| format!("cannot upgrade the store {path}"))
    }

    /// The value last saved under one of the [`key`]s.
    pub fn state<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T> {
        let mut select = self.db.prepare_cached("SELECT json FROM state WHERE key = ?")?;
        let json: Option<String> = select.query_row([key], |row| row.get(0)).optional()?;
        let read = json.map(|json| serde_json::from_str(&json)).transpose();
        Ok(read
            .with_context(|| {
                format!("the store's {key} is damaged; restore the store from a backup")
            })?
            .unwrap_or_default())
    }

    pub fn cursor(&self) -> Result<Cursor> {
        self.state(key::CURSOR)
    }

    pub fn known_catalog(&self) -> Result<KnownCatalog> {
        self.state(key::CATALOG)
    }

    pub fn plugin_state(&self, plugin: &str) -> Result<State> {
        let mut select =
            self.db.prepare_cached("SELECT key, value FROM plugin_state WHERE plugin = ?")?;
        Ok(select
            .query_map([plugin], |row| Ok((row.get(0)?, row.get(1)?)))?
            .collect::<Result<_, _>>()?)
    }

    /// Whether the action of this transaction id has evidence, or has been reported missing.
    pub fn accounts_for(&self, xid: u64) -> Result<bool> {
        Ok(self.db.prepare_cached("SELECT 1 FROM accounted_xids WHERE xid = ?")?.exists([xid])?)
    }

    pub fn bytes_on_disk(&self) -> u64 {
        let files = [self.location.path.clone(), self.location.path.with_extension("db-wal")];
        files.iter().filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
    }
}

/// The sinks hold the file for microseconds, which SQLite's own waiting would stretch to many
/// milliseconds; `prune` holds it for longer. Gives up after about 30 seconds.
fn wait_for_other_writer(attempts: i32) -> bool {
    std::thread::sleep(Duration::from_micros(if attempts < 500 { 50 } else { 5000 }));
    attempts < 6500
}

fn migrate(db: &mut Connection) -> Result<()> {
    let tx = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    MIGRATIONS[version(&tx)?..].iter().try_for_each(|migration| tx.execute_batch(migration))?;
    tx.pragma_update(None, "application_id", APPLICATION_ID)?;
    tx.pragma_update(None, "user_version", MIGRATIONS.len())?;
    Ok(tx.commit()?)
}

fn version(db: &Connection) -> Result<usize> {
    let (version, application): (usize, i32) =
        db.query_row("SELECT * FROM pragma_user_version, pragma_application_id", [], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })?;
    if version > MIGRATIONS.len() {
        bail!(
            "it has format version {version}, from a newer pgwitness than this one, which reads up to {}; upgrade pgwitness",
            MIGRATIONS.len()
        );
    }
    if application != APPLICATION_ID && db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])? {
        bail!("it is another program's database; pass another --data-dir");
    }
    Ok(version)
}
