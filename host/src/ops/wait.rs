//! Waiting for a verdict, from another process than the one that holds the connector.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::writing;
use crate::query::Evidence;
use crate::query::actions::Answer;
use crate::query::wait::{Standing, Wait};
use crate::store::{Location, Request, RequestId, Store, key};
use crate::witness::stats::{Phase, SavedHealth};

const POLL: Duration = Duration::from_millis(10);

pub fn wait(location: &Location, mut wait: Wait) -> Result<Answer> {
    let (evidence, never) = (Evidence::open(location)?, CancellationToken::new());
    let mut asker = Asker::new(location.open()?)?;
    loop {
        let standing = asker.standing()?;
        evidence.advance(&mut [&mut wait.search], &never)?;
        if wait.widens(standing) {
            continue;
        }
        if let Some(answer) = wait.answer(standing) {
            return Ok(answer);
        }
        if wait.takes_turn_to_prompt() {
            asker.prompt()?;
        }
        std::thread::sleep(POLL);
    }
}

/// Does for many waiters what [`wait`] does for one, with one request at a time.
pub struct Relay {
    asker: Asker,
    /// Before its request was made.
    asking_since: Instant,
    accounted: Option<Instant>,
}

impl Relay {
    pub fn new(location: &Location) -> Result<Self> {
        Ok(Self {
            asker: Asker::new(location.open()?)?,
            asking_since: Instant::now(),
            accounted: None,
        })
    }

    /// Whether a host is at work, and the moment before which it has accounted for every action.
    pub fn ask(&mut self, location: &Location) -> Result<(bool, Option<Instant>)> {
        let standing = self.asker.standing()?;
        if standing == Standing::CaughtUp {
            *self = Self { accounted: Some(self.asking_since), ..Self::new(location)? };
        }
        self.asker.prompt()?;
        Ok((standing != Standing::NotAtWork, self.accounted))
    }
}

/// Asks the host, through the store.
struct Asker {
    store: Store,
    id: RequestId,
    has_asked: bool,
    is_caught_up: bool,
}

impl Asker {
    fn new(store: Store) -> Result<Self> {
        Ok(Self { store, id: writing::new_id()?, has_asked: false, is_caught_up: false })
    }

    fn has_host(&self) -> bool {
        self.store.holder().is_some_and(|holder| !holder.is_brief && holder.trouble.is_none())
    }

    fn standing(&mut self) -> Result<Standing> {
        self.is_caught_up |= matches!(self.store.request(self.id)?, Some(Request::CaughtUp));
        let health: SavedHealth = self.store.view()?.state(key::CONDITION)?;
        Ok(if self.is_caught_up {
            Standing::CaughtUp
        } else if self.has_host() && health.phase == Phase::Streaming {
            Standing::Behind
        } else {
            Standing::NotAtWork
        })
    }

    fn prompt(&mut self) -> Result<()> {
        let is_unheard = match self.store.request(self.id)? {
            Some(Request::CaughtUp) => self.is_caught_up,
            request => request.is_none(),
        };
        // Without it, the timed looks still bring a verdict.
        if is_unheard && self.has_host() {
            self.has_asked |= self.store.post_request(self.id, &Request::CatchUp).is_ok();
        }
        Ok(())
    }
}

impl Drop for Asker {
    fn drop(&mut self) {
        if self.has_asked {
            // The host clears it otherwise.
            let _ = self.store.withdraw_request(self.id);
        }
    }
}
