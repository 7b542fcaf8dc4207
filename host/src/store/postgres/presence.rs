//! A process's row among the hosts: the leases that it claims, and the connectors that it offers to run.
//!
//! A store names the term of its last lease. That lease is held while a live host claims the term, so
//! one heartbeat renews all of a host's, and only the database's clock counts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::connection::Connection;
use super::database::SharedDatabase;
use super::error::unless_no_schema;
use super::locked;
use crate::pg::Error;
use crate::store::backend::{Holder, Term};
use crate::store::error::{Result, StoreError};
use crate::store::hosts::{Host, Offer};

const HEARTBEAT: Duration = Duration::from_millis(500);
/// Short enough to connect again before the leases run out.
const HEARTBEAT_PATIENCE: Duration = Duration::from_secs(2);

const TOUCH: &str = "
    UPDATE hosts SET seen_at = clock_timestamp(), pid = pg_backend_pid()
    WHERE id = $1 AND revision = $2 RETURNING true";
const WRITE: &str = "
    INSERT INTO hosts VALUES ($1, $2, $3::text::jsonb, pg_backend_pid(), clock_timestamp())
    ON CONFLICT (id) DO UPDATE
    SET (revision, about, pid, seen_at) = (excluded.revision, excluded.about, excluded.pid, excluded.seen_at)";
const LEAVE: &str = "DELETE FROM hosts WHERE id = $1 OR seen_at < now() - interval '1 hour'";

pub struct Presence {
    id: i64,
    /// With a count of its changes.
    about: Mutex<(About, i64)>,
    line: Mutex<Line>,
    heartbeat: Once,
    /// Why the last heartbeat failed.
    trouble: Mutex<Option<String>>,
}

/// It is stored, and read by other releases.
#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct About {
    name: String,
    leases: BTreeMap<Term, Claim>,
    offers: BTreeMap<String, Offer>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Claim {
    store: String,
    holder: Holder,
}

/// A connection of its own, so that no commit holds a heartbeat up.
#[derive(Default)]
struct Line {
    connection: Option<Connection>,
    has_row: bool,
}

impl Presence {
    pub fn new() -> Result<Self, Error> {
        let machine = nix::unistd::gethostname().unwrap_or_default();
        let name = format!("{}:{}", machine.to_string_lossy(), std::process::id());
        Ok(Self {
            id: random().map_err(|error| Error::Refused(error.to_string()))?,
            about: Mutex::new((About { name, ..About::default() }, 0)),
            line: Mutex::default(),
            heartbeat: Once::new(),
            trouble: Mutex::default(),
        })
    }
}

fn random() -> Result<i64, getrandom::Error> {
    getrandom::u64().map(u64::cast_signed)
}

impl SharedDatabase {
    /// Says which connectors this process would run. Until it is called again, the heartbeat repeats it.
    pub fn offer(self: &Arc<Self>, offers: BTreeMap<String, Offer>) -> Result<()> {
        self.tell(|about| about.offers = offers)?;
        locked(&self.presence.trouble)
            .as_ref()
            .map_or(Ok(()), |it| Err(StoreError::unavailable(it)))
    }

    /// Lets go of a store's lease at once, though its writer may not have ended yet.
    pub fn forfeit(self: &Arc<Self>, store: &str) {
        // The heartbeat tells it otherwise.
        let _ = self.tell(|about| about.leases.retain(|_, claim| claim.store != store));
    }

    /// Those that are alive, in an order that all of them see alike.
    pub fn hosts(&self) -> Result<Vec<Host>> {
        const ALL: &str = "
            SELECT id, about::text, (SELECT json_object_agg(name, term)::text FROM stores)
            FROM live_hosts ORDER BY id";
        let mut hosts = Vec::new();
        for row in unless_no_schema(self.pool.borrow()?.rows(ALL, &[]))? {
            let About { name, leases, offers } = parsed(row.try_get(1)?)?;
            let terms: HashMap<String, Term> =
                parsed(row.try_get::<_, Option<_>>(2)?.unwrap_or("{}"))?;
            self.note_seen(terms.keys());
            let held = leases.into_iter().filter(|(term, it)| terms.get(&it.store) == Some(term));
            let holds: BTreeSet<_> = held.map(|(_, claim)| claim.store).collect();
            let is_this = row.try_get::<_, i64>(0)? == self.presence.id;
            hosts.push(Host { name, is_this, holds, offers });
        }
        Ok(hosts)
    }

    pub(super) fn holder_of(&self, store: &str) -> Result<Option<Holder>> {
        const HOLDER: &str = "
            SELECT (about -> 'leases' -> term::text -> 'holder')::text FROM stores, live_hosts
            WHERE name = $1 AND about -> 'leases' ? term::text";
        let rows = unless_no_schema(self.pool.borrow()?.rows(HOLDER, &[&store]))?;
        rows.first().map(|row| parsed(row.try_get(0)?)).transpose()
    }

    /// A new term, which counts once the store names it.
    pub(super) fn claim(self: &Arc<Self>, store: &str, holder: &Holder) -> Result<Term> {
        let term = random().map_err(StoreError::unavailable)?;
        let claim = Claim { store: store.into(), holder: holder.clone() };
        let told = self.tell(|about| drop(about.leases.insert(term, claim)));
        told.inspect_err(|_| self.release(term)).map(|()| term)
    }

    pub(super) fn announce(self: &Arc<Self>, term: Term, holder: &Holder) {
        // `jsonb` has no way to hold this character.
        let trouble = holder.trouble.as_ref().map(|words| words.replace('\0', ""));
        let _ = self.tell(|about| {
            if let Some(claim) = about.leases.get_mut(&term) {
                claim.holder = Holder { trouble, ..*holder };
            }
        });
    }

    pub(super) fn release(self: &Arc<Self>, term: Term) {
        let _ = self.tell(|about| drop(about.leases.remove(&term)));
    }

    /// If it fails, a later heartbeat still carries the change.
    fn tell(self: &Arc<Self>, change: impl FnOnce(&mut About)) -> Result<()> {
        let mut guard = locked(&self.presence.about);
        let (about, revision) = &mut *guard;
        let before = about.clone();
        change(about);
        if *about == before {
            return Ok(());
        }
        *revision += 1;
        drop(guard);
        let mut started = Ok(());
        self.presence.heartbeat.call_once(|| {
            let (thread, database) = (std::thread::Builder::new(), Arc::downgrade(self));
            started =
                thread.name("heartbeat".into()).spawn(move || keep_beating(&database)).map(drop);
        });
        started.map_err(StoreError::unavailable)?;
        Ok(self.beat()?)
    }

    fn beat(&self) -> Result<(), Error> {
        let (mut line, id) = (locked(&self.presence.line), self.presence.id);
        let (about, revision) = locked(&self.presence.about).clone();
        let is_idle = about.leases.is_empty() && about.offers.is_empty();
        if is_idle && !line.has_row {
            return Ok(());
        }
        let connection = match line.connection.take().filter(Connection::is_usable) {
            Some(connection) => connection,
            None => self.open_line()?,
        };
        let send = || {
            if is_idle {
                connection.rows(LEAVE, &[&id])?;
            } else if connection.rows(TOUCH, &[&id, &revision])?.is_empty() {
                let json = serde_json::to_string(&about).expect("its keys are text and numbers");
                connection.rows(WRITE, &[&id, &revision, &json])?;
            }
            Ok(())
        };
        let sent = send().inspect_err(|error: &Error| {
            if error.code().is_none() {
                self.pool.give_up_all();
            }
        });
        *line = Line { connection: Some(connection), has_row: !is_idle || sent.is_err() };
        sent
    }

    fn open_line(&self) -> Result<Connection, Error> {
        let connection = self.pool.open()?;
        connection.patience.set(HEARTBEAT_PATIENCE);
        // A slow disk must not cost the leases, and a lost heartbeat is only sent again.
        connection.script("SET synchronous_commit = off")?;
        // It also clears away the hosts that were killed.
        unless_no_schema(connection.rows(LEAVE, &[&0_i64]))?;
        Ok(connection)
    }
}

fn keep_beating(database: &Weak<SharedDatabase>) {
    loop {
        std::thread::sleep(HEARTBEAT);
        let Some(database) = database.upgrade() else { return };
        let trouble = unless_no_schema(database.beat()).err().map(|error| error.to_string());
        *locked(&database.presence.trouble) = trouble;
    }
}

fn parsed<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json)
        .map_err(|_| StoreError::unavailable("a row of `hosts` cannot be read"))
}
