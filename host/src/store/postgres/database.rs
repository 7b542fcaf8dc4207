//! A database that holds stores, as one process sees it.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::error::{OWN_THE_SCHEMA, unless_no_schema};
use super::locked;
use super::pool::Pool;
use super::presence::Presence;
use crate::pg::{Dsn, Error};
use crate::store::error::{Result, StoreError};

/// Unless the DSN has its own. A lease would run out during a longer wait.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const REQUESTS_STAY_FRESH: Duration = Duration::from_millis(40);
/// The stream waits meanwhile.
const REQUESTS_PATIENCE: Duration = Duration::from_secs(3);
/// Autovacuum comes once a minute at best, by when small commits have left many dead rows.
const COMMITS_PER_VACUUM: u32 = 250;
const VACUUM_PATIENCE: Duration = Duration::from_secs(600);
const VACUUM_REST: Duration = Duration::from_secs(1);

pub struct SharedDatabase {
    pub(super) pool: Pool,
    pub(super) presence: Presence,
    /// The stores that had requests, and when.
    requested: Mutex<Option<(HashSet<String>, Instant)>>,
    vacuuming: Mutex<Vacuuming>,
    /// The stores that this process has known to exist.
    seen: Mutex<HashSet<String>>,
}

#[derive(Default)]
struct Vacuuming {
    commits: u32,
    is_running: bool,
}

impl SharedDatabase {
    /// The process's one for this DSN. It does not connect yet.
    pub fn at(dsn: &str) -> Result<Arc<Self>, Error> {
        static ALL: Mutex<BTreeMap<String, Arc<SharedDatabase>>> = Mutex::new(BTreeMap::new());
        let new = Self::new(dsn)?;
        Ok(locked(&ALL).entry(dsn.into()).or_insert(new).clone())
    }

    pub(in crate::store) fn new(dsn: &str) -> Result<Arc<Self>, Error> {
        let mut dsn = Dsn::parse(dsn)?;
        if dsn.get("connect_timeout").is_none() {
            dsn.connect_timeout = CONNECT_TIMEOUT;
        }
        Ok(Arc::new(Self {
            pool: Pool::new(dsn),
            presence: Presence::new()?,
            requested: Mutex::default(),
            vacuuming: Mutex::default(),
            seen: Mutex::default(),
        }))
    }

    /// Its cluster's system identifier.
    pub fn system_id(&self) -> Result<String, Error> {
        Ok(self.pool.borrow()?.system_id.clone())
    }

    /// The same from any host, and through a failover.
    pub(in crate::store) fn identity(&self) -> Result<String> {
        let connection = self.pool.borrow()?;
        Ok(format!("{} {}", connection.system_id, connection.database))
    }

    /// Makes the schema, unless it is there.
    pub fn prepare(&self) -> Result<()> {
        super::format::create(&*self.pool.borrow()?)
    }

    /// Whether a connection has broken, or been refused, since then.
    pub fn has_failed_since(&self, then: Instant) -> bool {
        self.pool.failed_at() >= Some(then)
    }

    pub fn has_store(&self, name: &str) -> Result<bool> {
        let found = self.pool.borrow()?.rows("SELECT FROM stores WHERE name = $1", &[&name]);
        Ok(!unless_no_schema(found)?.is_empty())
    }

    pub(super) fn note_seen<'a>(&self, names: impl IntoIterator<Item = &'a String>) {
        locked(&self.seen).extend(names.into_iter().cloned());
    }

    /// To make it again would start a second chain, and stand in the way of a restore.
    pub(super) fn require_not_removed(&self, name: &str) -> Result<()> {
        let was_seen = locked(&self.seen).contains(name);
        if was_seen && !self.has_store(name)? {
            return Err(StoreError::Damaged("it was removed while in use".into()));
        }
        Ok(())
    }

    /// Changes nothing.
    pub fn require_writable(&self) -> Result<()> {
        const ALLOWED: &str = "
            SELECT NOT current_setting('transaction_read_only')::bool, coalesce(
                (SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = 'pgwitness_store'),
                has_database_privilege(current_database(), 'CREATE'))";
        let row = self.pool.borrow()?.row(ALLOWED, &[])?;
        match (row.try_get(0)?, row.try_get(1)?) {
            (false, _) => Err(StoreError::unavailable("its database is read-only")),
            (_, false) => Err(StoreError::unavailable(OWN_THE_SCHEMA)),
            (true, true) => Ok(()),
        }
    }

    /// One query serves all of a host's connectors, each of which asks twenty times a second.
    pub(super) fn has_requests_for(&self, name: &str) -> Result<bool> {
        const REQUESTED: &str = "
            SELECT name FROM stores
            WHERE id = ANY (ARRAY(SELECT store FROM entries WHERE space = 'requests'))";
        let mut known = locked(&self.requested);
        if known.as_ref().is_none_or(|(_, at)| at.elapsed() > REQUESTS_STAY_FRESH) {
            // Even if it fails, so that those who wait their turn do not each fail as slowly.
            let rows =
                self.pool.borrow_with(REQUESTS_PATIENCE).and_then(|it| it.rows(REQUESTED, &[]));
            let names = rows.iter().flatten().filter_map(|row| row.try_get(0).ok());
            *known = Some((names.collect(), Instant::now()));
            rows?;
        }
        Ok(known.as_ref().is_some_and(|(names, _)| names.contains(name)))
    }

    pub(super) fn note_commit(self: &Arc<Self>) {
        let mut vacuuming = locked(&self.vacuuming);
        vacuuming.commits += 1;
        if vacuuming.commits >= COMMITS_PER_VACUUM {
            drop(vacuuming);
            self.start_vacuum();
        }
    }

    /// Lets the room of replaced rows be used again. Truncating would lock the writers out.
    pub(super) fn start_vacuum(self: &Arc<Self>) {
        const VACUUM: &str =
            "VACUUM (SKIP_LOCKED, TRUNCATE off) blocks, entries, stores, marks, hosts";
        let (mut vacuuming, database) = (locked(&self.vacuuming), self.clone());
        if vacuuming.is_running {
            return;
        }
        let thread = std::thread::Builder::new().name("vacuum".into()).spawn(move || {
            // Autovacuum does it otherwise.
            let _ = database.pool.borrow_with(VACUUM_PATIENCE).and_then(|it| it.script(VACUUM));
            std::thread::sleep(VACUUM_REST);
            locked(&database.vacuuming).is_running = false;
        });
        *vacuuming = Vacuuming { commits: 0, is_running: thread.is_ok() };
    }
}

/// With no password.
impl fmt::Display for SharedDatabase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Dsn { servers, database, .. } = &self.pool.dsn;
        let places: Vec<_> = servers.iter().map(|server| server.place()).collect();
        write!(f, "{}/{database}", places.join(","))
    }
}

impl fmt::Debug for SharedDatabase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
