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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::record::Event;

    const MINUTE: Duration = Duration::from_secs(60);

    fn take(groups: &mut Groups, code: &str, seconds: u64) -> bool {
        let json = serde_json::json!({
            "id": format!("msg_{seconds}"), "type": "event", "timestamp": at(0), "connector": "shop",
            "class": "gap", "severity": "error", "plugin": null, "code": code, "message": "m",
            "action": null, "head": format!("sha256:{:064}", 0), "head_n": 1, "data": {},
        });
        let record = Record::Event(Box::new(Event::new(at(0), code, String::new())));
        groups
            .take(serde_json::from_str(&json.to_string()).unwrap(), &record, at(seconds))
            .is_some()
    }

    fn at(seconds: u64) -> Time {
        Time::default().plus(Duration::from_secs(seconds))
    }

    #[test]
    fn a_window_folds_only_its_own_kind_and_only_while_it_lasts() {
        let mut groups = Groups::default();
        let sent = [("a", 10), ("a", 11), ("b", 12), ("a", 13)]
            .map(|(code, time)| take(&mut groups, code, time));
        assert_eq!(sent, [true, false, true, false]);
        assert_eq!(groups.due(MINUTE), Some(at(70)));
        assert!(groups.next_summary(MINUTE, at(69), false).is_none());
        let alert = groups.next_summary(MINUTE, at(80), false).unwrap();
        assert_eq!((&*alert.id, alert.summary.unwrap().repeats), ("msg_13_summary", 2));
        assert!(groups.next_summary(MINUTE, at(80), false).is_none() && groups.is_empty());
    }

    #[test]
    fn a_clock_that_is_set_back_ends_it_and_weakened_policy_is_never_folded() {
        let mut groups = Groups::default();
        assert!((0..3).all(|time| take(&mut groups, Event::POLICY_WEAKENED, time)));
        assert!(take(&mut groups, "a", 100) && !take(&mut groups, "a", 101));
        assert!(groups.next_summary(MINUTE, at(5), false).is_some());
    }
}
