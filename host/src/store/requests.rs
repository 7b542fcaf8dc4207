//! How a command asks the writer, in another process, to add to the chain for it.

use std::ops::ControlFlow::Continue;

use serde::{Deserialize, Serialize};

use super::backend::{Change, Space};
use super::error::Result;
use super::handle::Store;
use super::prune::Cutoff;
use super::values;
use super::writer::Writer;
use crate::evidence::silence::Order;

/// Random, and chosen by whoever asks.
pub type RequestId = u64;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Prune(Cutoff),
    /// It gets no answer: the store's silences show when it has been followed.
    Silence(Order),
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

impl Writer {
    pub fn answer(&mut self, id: RequestId, answer: &Request) -> Result<()> {
        self.store.post_request(id, answer)
    }

    pub fn discard_request(&mut self, id: RequestId) -> Result<()> {
        self.store.even_if_full(|store| store.withdraw_request(id))
    }
}
