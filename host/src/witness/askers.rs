//! Serves the `wait` commands of other processes, which ask through the store.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::prompts::Prompts;
use crate::store::{Request, RequestId, StoreError, Writer};

/// A command that was killed leaves its request behind. Past this, the timed looks serve a
/// request, and an answer is cleared away.
const ATTENTION: Duration = Duration::from_secs(10);

pub struct Askers {
    prompts: Prompts,
    /// When each request was first seen.
    waiting: HashMap<RequestId, Instant>,
    answered: HashMap<RequestId, Instant>,
}

impl Askers {
    pub fn new(prompts: Prompts) -> Self {
        Self { prompts, waiting: HashMap::new(), answered: HashMap::new() }
    }

    /// Takes all the requests that the store holds.
    pub fn see(
        &mut self,
        requests: &[(RequestId, Request)],
        writer: &mut Writer,
    ) -> Result<(), StoreError> {
        let (waiting, answered) =
            (std::mem::take(&mut self.waiting), std::mem::take(&mut self.answered));
        let first_seen =
            |known: &HashMap<_, _>, id| known.get(id).copied().unwrap_or(Instant::now());
        for (id, request) in requests {
            match request {
                Request::CatchUp => drop(self.waiting.insert(*id, first_seen(&waiting, id))),
                Request::CaughtUp if first_seen(&answered, id).elapsed() > ATTENTION => {
                    writer.discard_request(*id)?;
                }
                Request::CaughtUp => drop(self.answered.insert(*id, first_seen(&answered, id))),
                _ => {}
            }
        }
        let is_attended = |seen: &Instant| seen.elapsed() < ATTENTION;
        if self.waiting.values().any(is_attended) {
            self.prompts.give();
        }
        Ok(())
    }

    pub fn answer(&mut self, writer: &mut Writer) -> Result<(), StoreError> {
        let served = self.waiting.extract_if(|_, seen| self.prompts.has_accounted_for(*seen));
        served.into_iter().try_for_each(|(id, _)| writer.answer(id, &Request::CaughtUp))
    }
}
