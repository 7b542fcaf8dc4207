//! The backend that keeps stores in a Postgres database, which any number of hosts can share.

mod connection;
mod database;
mod error;
mod format;
mod pool;
mod presence;
mod signed_mark;
mod snapshot;
mod writing;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio_postgres::Row;

use self::connection::Connection;
pub use self::database::SharedDatabase;
use self::snapshot::{SharedSnapshot, head_in};
use super::backend::{Backend, Change, Commit, Holder, Snapshot, Term};
use super::error::{Result, StoreError};
use crate::evidence::chain::Head;
use crate::evidence::signed::{Keyring, SigningKey};

/// These three begin with the same columns, for [`Postgres::find_in`].
const TO_READ: &str = "
    SELECT head_n, head_hash, id, term, version FROM format LEFT JOIN stores ON name = $1";
const TO_POST: &str = "
    SELECT head_n, head_hash, id, term, version, set_config('synchronous_commit', 'off', true)
    FROM format, stores WHERE name = $1";
const TO_COMMIT: &str = "
    SELECT head_n, head_hash, id, term, version, pg_current_xact_id()::xid::text
    FROM format, stores WHERE name = $1 FOR NO KEY UPDATE OF stores";
const MAKE: &str = "
    INSERT INTO stores (name, head_n, head_hash)
    SELECT $1, 0, $2 WHERE NOT EXISTS (SELECT FROM stores WHERE name = $1) ON CONFLICT DO NOTHING";
/// Of two that race, the second finds that the term is no longer the one that it saw.
const TAKE: &str = "
    UPDATE stores SET term = $2
    WHERE name = $1 AND term = (
        SELECT term FROM stores seen
        WHERE name = $1 AND NOT EXISTS (SELECT FROM live_hosts WHERE about -> 'leases' ? seen.term::text))
    RETURNING true";

/// For each statement of a commit.
const COMMIT_PATIENCE: Duration = Duration::from_secs(60);
/// For one that would be sent again. It doubles with each that fails, in case the store is only slow.
const SHORT_PATIENCE: Duration = Duration::from_secs(4);
const LONGEST_COMMIT_PATIENCE: Duration = Duration::from_secs(128);

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Postgres {
    database: Arc<SharedDatabase>,
    name: String,
    /// Once the store names another, this can neither read nor write.
    term: Option<Term>,
    is_holder: bool,
    /// What `patience` goes back to once a commit is stored.
    first_patience: Duration,
    patience: Duration,
    /// It is written with the next commit.
    signed: Option<(Head, SigningKey)>,
}

impl Postgres {
    /// Reads nothing yet. With a term, it is for the helpers of that term's writer.
    pub fn open(database: Arc<SharedDatabase>, name: &str, term: Option<Term>) -> Self {
        Self {
            database,
            name: name.into(),
            term,
            is_holder: false,
            first_patience: COMMIT_PATIENCE,
            patience: COMMIT_PATIENCE,
            signed: None,
        }
    }

    /// The store's id and head, if it exists.
    fn find_in(&self, row: Option<&Row>) -> Result<Option<(i32, Head)>> {
        let mut term = None;
        if let Some(row) = row {
            format::check(row.try_get(4)?)?;
            term = row.try_get(3)?;
        }
        if self.term.is_some() && term != self.term {
            return Err(StoreError::Fenced);
        }
        row.filter(|_| term.is_some()).map(|row| Ok((row.try_get(2)?, head_in(row)?))).transpose()
    }

    /// Begins a transaction that no takeover can pass. Returns the store's id and head, and its mark to be.
    fn lock(&self, connection: &Connection) -> Result<(i32, Head, Option<String>)> {
        if !self.is_holder {
            return Err(StoreError::Fenced);
        }
        let row = connection.begin_writing(TO_COMMIT, &[&self.name])?.ok_or(StoreError::Fenced)?;
        let ((store, head), xid) =
            (self.find_in(Some(&row))?.ok_or(StoreError::Fenced)?, row.try_get(5)?);
        let mark =
            |(head, key): &(Head, SigningKey)| signed_mark::note(connection, xid, *head, key);
        Ok((store, head, self.signed.as_ref().map(mark)))
    }

    /// For a head whose commit failed, so that the next holder starts a new log.
    fn leave_mark(&self) -> Result<()> {
        let connection = self.database.pool.borrow_with(SHORT_PATIENCE)?;
        let (store, _, mark) = self.lock(&connection)?;
        Ok(connection.commit_after(&[(writing::SET_MARK, &[&store, &mark])])?)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let Some(term) = self.term.filter(|_| self.is_holder) else { return };
        if self.signed.is_some() {
            let _ = self.leave_mark();
        }
        self.database.release(term);
    }
}

impl Backend for Postgres {
    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>> {
        let connection = self.database.pool.borrow()?;
        let row = error::unless_no_schema(connection.begin_reading(TO_READ, &[&self.name]))?;
        let (store, head) = self.find_in(row.as_ref())?.unzip();
        Ok(Box::new(SharedSnapshot { connection, store, head: head.unwrap_or_default() }))
    }

    fn take_lease(&mut self, holder: &Holder) -> Result<bool> {
        if self.database.holder_of(&self.name)?.is_some() {
            return Ok(false);
        }
        self.database.require_not_removed(&self.name)?;
        self.database.prepare()?;
        drop(self.snapshot()?);
        let term = self.database.claim(&self.name, holder)?;
        let take = || {
            let connection = self.database.pool.borrow()?;
            connection.rows(MAKE, &[&self.name, &&Head::default().hash.0[..]])?;
            Ok(!connection.rows(TAKE, &[&self.name, &term])?.is_empty())
        };
        let taken = take();
        if let Ok(true) = taken {
            (self.term, self.is_holder) = (Some(term), true);
            self.database.note_seen([&self.name]);
        } else {
            self.database.release(term);
        }
        taken
    }

    fn term(&self) -> Option<Term> {
        self.term
    }

    fn holder(&self) -> Option<Holder> {
        self.database.holder_of(&self.name).ok().flatten()
    }

    fn announce(&mut self, holder: &Holder) {
        if let Some(term) = self.term {
            self.database.announce(term, holder);
        }
    }

    fn expect_retries(&mut self) {
        (self.first_patience, self.patience) = (SHORT_PATIENCE, SHORT_PATIENCE);
    }

    fn commit(&mut self, commit: &Commit) -> Result<()> {
        let connection = self.database.pool.borrow_with(self.patience)?;
        self.patience = LONGEST_COMMIT_PATIENCE.min(2 * self.patience);
        match self.lock(&connection)? {
            (store, head, mark) if head == commit.expected => {
                writing::commit(&connection, store, commit, mark.as_deref())?;
            }
            (_, head, _) if head == commit.head => {}
            (_, head, _) => return Err(StoreError::not_as_left(head)),
        }
        (self.signed, self.patience) = (None, self.first_patience);
        self.database.note_commit();
        Ok(())
    }

    fn note_signed(&mut self, head: Head, key: &SigningKey) -> Result<()> {
        if !self.is_holder {
            return Err(StoreError::Fenced);
        }
        self.signed = Some((head, key.clone()));
        Ok(())
    }

    fn last_signed(&self, keys: &Keyring) -> Option<Head> {
        signed_mark::read(&*self.database.pool.borrow().ok()?, &self.name, keys)
    }

    fn post(&self, changes: &[Change]) -> Result<()> {
        let connection = self.database.pool.borrow()?;
        let row = connection.begin_writing(TO_POST, &[&self.name])?;
        let found = self.find_in(row.as_ref())?;
        let (store, _) = found.ok_or_else(|| StoreError::unavailable("it has been removed"))?;
        writing::post(&connection, store, changes)
    }

    fn may_have_requests(&self) -> bool {
        self.database.has_requests_for(&self.name).unwrap_or(false)
    }

    fn tidy(&mut self) -> Result<bool> {
        self.database.start_vacuum();
        Ok(false)
    }

    fn release_reserve(&self) {}

    fn bytes(&self) -> u64 {
        const BYTES: &str = "
            SELECT block_bytes + (
                SELECT coalesce(sum(length(key) + length(value)), 0) FROM entries
                WHERE space = ANY ($2) AND store = stores.id)
            FROM stores WHERE name = $1";
        let spaces = <super::backend::Space as strum::VariantArray>::VARIANTS;
        let spaces: Vec<_> = spaces.iter().map(|space| space.into_str()).collect();
        let row = self.database.pool.borrow().and_then(|it| it.row(BYTES, &[&self.name, &spaces]));
        row.ok().and_then(|row| row.try_get::<_, i64>(0).ok()).unwrap_or(0).cast_unsigned()
    }

    fn back_up(&self, to: &Path) -> Result<()> {
        super::sqlite::write_copy(&*self.snapshot()?, to)
    }
}
