//! The connections that a process's stores share. Each is borrowed for one snapshot or commit.

use std::ops::Deref;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::connection::{Connection, USUAL_PATIENCE};
use super::locked;
use crate::pg::{Dsn, Error};

const USUAL_SIZE: usize = 8;
/// After this, one more is opened: those in use may be held by long readers, or by the very waiter.
const WAIT_FOR_ONE: Duration = Duration::from_millis(250);
const LONGEST_IDLE: Duration = Duration::from_secs(10);

pub struct Pool {
    pub dsn: Dsn,
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
struct State {
    /// With when each came back, latest last.
    idle: Vec<(Connection, Instant)>,
    borrowed: usize,
    given_up: CancellationToken,
    failed_at: Option<Instant>,
}

pub struct Borrowed<'a> {
    pool: &'a Pool,
    /// `None` only while it is being opened or given back.
    connection: Option<Connection>,
}

impl Pool {
    pub fn new(dsn: Dsn) -> Self {
        Self { dsn, state: Mutex::default(), returned: Condvar::new() }
    }

    pub fn borrow(&self) -> Result<Borrowed<'_>, Error> {
        self.borrow_with(USUAL_PATIENCE)
    }

    /// `patience` is for each statement.
    pub fn borrow_with(&self, patience: Duration) -> Result<Borrowed<'_>, Error> {
        let is_busy = |state: &mut State| state.idle.is_empty() && state.borrowed >= USUAL_SIZE;
        let waited = self.returned.wait_timeout_while(locked(&self.state), WAIT_FOR_ONE, is_busy);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.idle.retain(|(it, since)| it.is_usable() && since.elapsed() < LONGEST_IDLE);
        state.borrowed += 1;
        let connection = state.idle.pop().map(|(connection, _)| connection);
        drop(state);
        let mut borrowed = Borrowed { pool: self, connection };
        if borrowed.connection.is_none() {
            borrowed.connection = Some(self.open()?);
        }
        borrowed.patience.set(patience);
        Ok(borrowed)
    }

    /// One that is not shared.
    pub fn open(&self) -> Result<Connection, Error> {
        let given_up = locked(&self.state).given_up.clone();
        Connection::open(&self.dsn, given_up)
    }

    /// When one connection has gone silent, so most likely have the others. This ends their waits.
    pub fn give_up_all(&self) {
        std::mem::take(&mut locked(&self.state).given_up).cancel();
    }

    /// When a connection last broke, or could not be made.
    pub fn failed_at(&self) -> Option<Instant> {
        locked(&self.state).failed_at
    }
}

impl Deref for Borrowed<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection.as_ref().expect("it is lent only once it is open")
    }
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        let mut state = locked(&self.pool.state);
        state.borrowed -= 1;
        match self.connection.take().filter(Connection::is_usable) {
            Some(connection) => {
                connection.roll_back();
                state.idle.push((connection, Instant::now()));
            }
            None => {
                // They may be as dead, and would each take as long to show it.
                state.idle.clear();
                state.failed_at = Some(Instant::now());
            }
        }
        self.pool.returned.notify_one();
    }
}
