//! Takes one sink's alerts from the outbox to the sink, in order, and sets aside those it refuses.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::Result;

use super::undelivered::Remedy;
use super::{Alert, Sink, Undelivered};
use crate::store::{Outbox, PendingAlert};
use crate::text::counted;

const SET_ASIDE_AT_ONCE: usize = 500;

pub(super) struct Route {
    pub name: String,
    pub connector: String,
    pub sink: Box<dyn Sink>,
    pub outbox: Outbox,
    /// Of the alerts at the front, in a row.
    refusals: u32,
}

impl Route {
    pub fn new(name: String, connector: String, sink: Box<dyn Sink>, outbox: Outbox) -> Self {
        Self { name, connector, sink, outbox, refusals: 0 }
    }

    /// Returns whether there was anything to deliver. A panic is one more failure.
    pub fn advance(&mut self) -> Result<bool, Undelivered> {
        catch_unwind(AssertUnwindSafe(|| self.deliver_next())).unwrap_or_else(|_| {
            Err("an internal error, which is in the log; please report it".to_owned().into())
        })
    }

    fn deliver_next(&mut self) -> Result<bool, Undelivered> {
        let front = self.outbox.pending(self.sink.capacity()).map_err(unusable)?;
        let Some(last_n) = front.last().map(|alert| alert.entry.n) else { return Ok(false) };
        match self.send(&front) {
            Ok(()) => self.outbox.delivered(last_n),
            Err(failure) => self.get_past(front, failure)?,
        }
        self.refusals = 0;
        Ok(true)
    }

    fn send(&mut self, pending: &[PendingAlert]) -> Result<(), Undelivered> {
        let alerts = pending.iter().map(|pending| Alert::read(&self.connector, pending));
        self.sink.deliver(&alerts.collect::<Result<Vec<_>>>().map_err(unusable)?)
    }

    /// Gives the failure back, unless the front of the queue has moved.
    fn get_past(
        &mut self,
        front: Vec<PendingAlert>,
        failure: Undelivered,
    ) -> Result<(), Undelivered> {
        self.refusals = if failure.refusal.is_some() { self.refusals + 1 } else { 0 };
        match failure.remedy(self.refusals) {
            Remedy::TryAgain => Err(failure),
            Remedy::SetAside => self.set_aside(&front, &failure),
            Remedy::SetAllAside => {
                let all = self.outbox.pending(SET_ASIDE_AT_ONCE.max(front.len()));
                self.set_aside(&all.map_err(unusable)?, &failure)
            }
            Remedy::TryTheNext => self.try_a_later_one(front, failure),
        }
    }

    /// Each time a further one, since its neighbours may be refused too.
    fn try_a_later_one(
        &mut self,
        front: Vec<PendingAlert>,
        failure: Undelivered,
    ) -> Result<(), Undelivered> {
        let window = self.outbox.pending(front.len() + SET_ASIDE_AT_ONCE).map_err(unusable)?;
        let later = window.get(front.len()..).unwrap_or_default();
        let Some(index) = (self.refusals as usize).checked_rem(later.len()) else {
            return Err(failure);
        };
        if self.send(&later[index..=index]).is_err() {
            return Err(failure);
        }
        // That one comes again in its turn.
        match self.send(&front) {
            Ok(()) => self.outbox.delivered(front[front.len() - 1].entry.n),
            Err(again) if again.refusal.is_some() => self.set_aside(&front, &again)?,
            Err(again) => return Err(again),
        }
        Ok(())
    }

    fn set_aside(
        &mut self,
        alerts: &[PendingAlert],
        failure: &Undelivered,
    ) -> Result<(), Undelivered> {
        self.outbox.set_aside(alerts, failure.with_reason()).map_err(unusable)?;
        tracing::error!(
            "{}: {} of the sink {} set aside, because {}; see `pgwitness alerts`",
            self.connector,
            counted(alerts.len() as u64, "alert"),
            self.name,
            failure.cause
        );
        Ok(())
    }
}

fn unusable(error: impl Into<anyhow::Error>) -> Undelivered {
    format!("the outbox cannot be used: {:#}", error.into()).into()
}
