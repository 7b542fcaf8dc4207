//! `group_for`: the first alert of a kind goes at once, and those that follow become one summary.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::alert::{Alert, Summary};
use crate::evidence::Time;
use crate::evidence::record::{Record, Severity};
use crate::text::counted;

/// A plugin can make up any number of codes. Past this, alerts of a new kind go one by one.
const MAX_WINDOWS: usize = 200;

/// The open windows of one sink. They are stored with its deliveries, so a crash loses no repeat.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Groups(Vec<Window>);

#[derive(Clone, Serialize, Deserialize)]
struct Window {
    kind: (Option<String>, String, Severity),
    summary: Summary,
    /// The last that was folded, and is still to be told of.
    last: Option<Alert>,
}

impl Groups {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the alert, if it is to be sent now.
    pub fn take(&mut self, alert: Alert, record: &Record, now: Time) -> Option<Alert> {
        if record.is_pressing() {
            return Some(alert);
        }
        let kind = (alert.plugin.clone(), alert.code.clone(), alert.severity);
        let is_closing = record.gap().is_some_and(|gap| gap.to_lsn.is_some());
        let Some(window) = self.0.iter_mut().find(|window| window.kind == kind) else {
            if !is_closing && self.0.len() < MAX_WINDOWS {
                let summary =
                    Summary { first_id: alert.id.clone(), since: now, repeats: 0, gaps_closed: 0 };
                self.0.push(Window { kind, summary, last: None });
            }
            return Some(alert);
        };
        window.summary.gaps_closed += u64::from(is_closing);
        window.summary.repeats += u64::from(!is_closing);
        window.last = Some(alert);
        None
    }

    /// Closes the windows whose time is up, as far as the first that has something to tell. If
    /// the host `is_ending`, the others tell what they have, and stay open.
    pub fn next_summary(&mut self, length: Duration, now: Time, is_ending: bool) -> Option<Alert> {
        // A clock that was set back must not keep one open.
        let is_over = |window: &Window| {
            !(window.summary.since..window.summary.since.plus(length)).contains(&now)
        };
        self.0.retain(|window| window.last.is_some() || !is_over(window));
        let window =
            self.0.iter_mut().find(|it| it.last.is_some() && (is_ending || is_over(it)))?;
        let (last, summary) = (window.last.take()?, window.summary.clone());
        window.summary = Summary { repeats: 0, gaps_closed: 0, ..summary.clone() };
        let mut counts =
            Vec::from_iter((summary.repeats > 0).then(|| counted(summary.repeats, "repeat")));
        counts.extend(
            (summary.gaps_closed > 0)
                .then(|| format!("{} closed", counted(summary.gaps_closed, "gap"))),
        );
        Some(Alert {
            id: format!("{}_summary", last.id),
            message: format!(
                "{} since {} UTC. The last: {}",
                counts.join(" and "),
                summary.since.brief(),
                last.message
            ),
            summary: Some(summary),
            ..last
        })
    }

    /// When [`Self::next_summary`] will next have one.
    pub fn due(&self, length: Duration) -> Option<Time> {
        self.0.iter().filter(|it| it.last.is_some()).map(|it| it.summary.since.plus(length)).min()
    }
}
