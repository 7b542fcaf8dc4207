//! How a command asks the writer, in another process, to add to the chain for it.

use std::ops::ControlFlow::Continue;

use serde::{Deserialize, Serialize};

use super::backend::{Change, Space};
use super::error::Result;
use super::handle::Store;
use super::prune::Cutoff;
use super::update::Update;
use super::values;
use super::values::key;
use super::view::View;
use super::writer::Writer;
use crate::evidence::Time;
use crate::evidence::orders::Acknowledgement;
use crate::evidence::record::Record;
use crate::evidence::silence::Order;
use crate::evidence::state_reset::StateReset;

/// Random, and chosen by whoever asks.
pub type RequestId = u64;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Prune(Cutoff),
    /// The note of a `PruneOrder`, which is the only way to ask a host that signs.
    SignedPrune(String),
    /// It gets no answer: the store's silences show when it has been followed.
    Silence(Order),
    /// Nor do these two: the store lists the requests of their kinds that were last followed.
    SetState(StateReset),
    Acknowledge(Acknowledgement),
    /// For a look now, and to be told once every action that has committed so far is accounted for.
    CatchUp,
    CaughtUp,
    /// The writer is at it.
    Taken,
    Pruned {
        removed: u64,
    },
    Failed(String),
}

impl Store {
    pub fn post_request(&mut self, id: RequestId, request: &Request) -> Result<()> {
        let change = [values::put_json(Space::Requests, values::number(id), request)];
        self.even_if_full(|store| store.backend.post(&change))
    }

    pub fn request(&self, id: RequestId) -> Result<Option<Request>> {
        self.view()?.json(Space::Requests, &values::number(id))
    }

    pub fn withdraw_request(&self, id: RequestId) -> Result<()> {
        let keys = values::only(&values::number(id));
        self.backend.post(&[Change::Remove { space: Space::Requests, keys }])
    }

    pub fn requests(&self) -> Result<Vec<(RequestId, Request)>> {
        let mut requests = Vec::new();
        if !self.backend.may_have_requests() {
            return Ok(requests);
        }
        self.view()?.values(Space::Requests, &values::all(), |key, json| {
            let id = key.try_into().map_err(|_| values::unreadable(Space::Requests))?;
            // One from a later release is not for this writer.
            if let Ok(request) = serde_json::from_slice(json) {
                requests.push((u64::from_be_bytes(id), request));
            }
            Ok(Continue(()))
        })?;
        Ok(requests)
    }
}

impl View<'_> {
    pub fn has_followed(&self, id: RequestId) -> Result<bool> {
        Ok(self.state::<Vec<RequestId>>(key::FOLLOWED)?.contains(&id))
    }

    pub fn note_followed(&self, id: RequestId, update: &mut Update) -> Result<()> {
        const REMEMBERED: usize = 100;
        let earlier: Vec<RequestId> = self.state(key::FOLLOWED)?;
        let latest: Vec<_> = [id].into_iter().chain(earlier).take(REMEMBERED).collect();
        update.set(key::FOLLOWED, &latest);
        Ok(())
    }

    /// Puts a plugin's new state in `update`, and returns the records that are to go with it.
    pub fn set_state(
        &self,
        id: RequestId,
        reset: &StateReset,
        update: &mut Update,
    ) -> Result<Vec<Record>> {
        self.note_followed(id, update)?;
        let old = self.plugin_state(&reset.plugin)?;
        for (key, _) in &old {
            update.set_plugin_state(&reset.plugin, key, None);
        }
        for (key, value) in reset.entries() {
            update.set_plugin_state(&reset.plugin, &key, Some(value));
        }
        Ok(reset.records(!old.is_empty(), Time::now()))
    }
}

impl Writer {
    pub fn answer(&mut self, id: RequestId, answer: &Request) -> Result<()> {
        self.store.post_request(id, answer)
    }

    pub fn discard_request(&mut self, id: RequestId) -> Result<()> {
        self.store.even_if_full(|store| store.withdraw_request(id))
    }
}
