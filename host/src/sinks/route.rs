//! Takes one sink's alerts from the outbox to the sink, in order, and sets aside those it refuses.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use anyhow::Result;

use super::grouping::Groups;
use super::undelivered::Remedy;
use super::{Alert, Sink, Undelivered};
use crate::config::sink::SinkConfig;
use crate::evidence::Time;
use crate::store::{Outbox, PendingAlert};
use crate::text::counted;

const SET_ASIDE_AT_ONCE: usize = 500;
const SUMMARY_TRIES: u32 = 5;

#[derive(PartialEq)]
pub(super) enum Advance {
    Idle,
    /// It moved on, and had nothing to send.
    Folded,
    Sent,
}

pub(super) struct Route {
    pub name: String,
    pub connector: String,
    pub sink: Box<dyn Sink>,
    pub outbox: Outbox,
    takes_records: bool,
    /// Zero if it sends each alert by itself.
    group_for: Duration,
    groups: Groups,
    /// Of the alerts at the front, in a row.
    refusals: u32,
}

impl Route {
    pub fn new(
        config: &SinkConfig,
        connector: String,
        sink: Box<dyn Sink>,
        outbox: Outbox,
    ) -> Self {
        let groups =
            outbox.groups().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let (name, group_for) = (config.name.clone(), config.group_for.unwrap_or_default());
        let takes_records = config.takes_records;
        Self { name, connector, sink, outbox, takes_records, group_for, groups, refusals: 0 }
    }

    /// A panic is one more failure.
    pub fn advance(&mut self, is_ending: bool) -> Result<Advance, Undelivered> {
        catch_unwind(AssertUnwindSafe(|| self.deliver_next(is_ending))).unwrap_or_else(|_| {
            Err("an internal error, which is in the log; please report it".to_owned().into())
        })
    }

    /// How long until a summary is due.
    pub fn until_summary(&self) -> Option<Duration> {
        let micros = self.groups.due(self.group_for)?.unix_micros() - Time::now().unix_micros();
        Some(Duration::from_micros(micros.try_into().unwrap_or(0)))
    }

    /// None is ever set aside, since the chain would then have a hole.
    fn deliver_records(&mut self) -> Result<Advance, Undelivered> {
        let entries = self.outbox.pending_records().map_err(unusable)?;
        let Some(last) = entries.last() else { return Ok(Advance::Idle) };
        self.sink.deliver_records(&entries)?;
        self.outbox.delivered(last.n);
        Ok(Advance::Sent)
    }

    fn deliver_next(&mut self, is_ending: bool) -> Result<Advance, Undelivered> {
        if self.takes_records {
            return self.deliver_records();
        }
        let front = self.outbox.pending(self.sink.capacity()).map_err(unusable)?;
        let now = Time::now();
        if self.send_summaries(now, is_ending && front.is_empty())? {
            return Ok(Advance::Sent);
        }
        let Some(last_n) = front.last().map(|alert| alert.entry.n) else {
            return Ok(Advance::Idle);
        };
        let advance = match self.send_or_fold(&front, now) {
            Ok(advance) => {
                self.outbox.delivered(last_n);
                advance
            }
            Err(failure) => self.get_past(front, failure).map(|()| Advance::Sent)?,
        };
        self.refusals = 0;
        Ok(advance)
    }

    /// Returns whether there were any.
    fn send_summaries(&mut self, now: Time, is_ending: bool) -> Result<bool, Undelivered> {
        let mut groups = self.groups.clone();
        let due = std::iter::from_fn(|| groups.next_summary(self.group_for, now, is_ending));
        let summaries: Vec<_> = due.take(self.sink.capacity()).collect();
        if !summaries.is_empty() {
            match self.sink.deliver(&summaries) {
                // It is no record, so it cannot be set aside. Those that it stood for are in the store.
                Err(failure) if failure.refusal.is_some() && self.refusals >= SUMMARY_TRIES => {
                    tracing::error!(
                        "{}: the sink {} refused a summary: {}",
                        self.connector,
                        self.name,
                        failure.cause
                    );
                }
                Err(failure) => {
                    self.refusals += u32::from(failure.refusal.is_some());
                    return Err(failure);
                }
                Ok(()) => {}
            }
            self.refusals = 0;
        }
        self.keep(groups);
        Ok(!summaries.is_empty())
    }

    fn send_or_fold(
        &mut self,
        pending: &[PendingAlert],
        now: Time,
    ) -> Result<Advance, Undelivered> {
        if self.group_for.is_zero() {
            return self.send(pending).map(|()| Advance::Sent);
        }
        let (mut groups, mut firsts) = (self.groups.clone(), Vec::new());
        for pending in pending {
            let alert = Alert::read(&self.connector, pending).map_err(unusable)?;
            firsts.extend(groups.take(alert, &pending.entry.record, now));
        }
        if !firsts.is_empty() {
            self.sink.deliver(&firsts)?;
        }
        self.keep(groups);
        Ok(if firsts.is_empty() { Advance::Folded } else { Advance::Sent })
    }

    fn keep(&mut self, groups: Groups) {
        let json = || serde_json::to_string(&groups).expect("groups have only string keys");
        self.outbox.set_groups((!groups.is_empty()).then(json));
        self.groups = groups;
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
