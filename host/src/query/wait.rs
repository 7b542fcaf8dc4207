//! When a wait for an action's verdict is over, and with what answer.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::actions::{ActionSearch, Answer, State};
use crate::config::Config;
use crate::config::period::Period;

/// As `begin_action` takes.
const MAX_ID_BYTES: usize = 1024;
/// An action that has not turned up by now may be an old one, which costs more to search for.
const RECENT_PATIENCE: Duration = Duration::from_millis(250);
const SHORTEST_PROMPT_PERIOD: Duration = Duration::from_millis(20);
const LONGEST_PROMPT_PERIOD: Duration = Duration::from_millis(500);

/// How the host stood just before the store was read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// It has accounted for every action that committed before the wait began.
    CaughtUp,
    Behind,
    NotAtWork,
}

pub struct Wait {
    pub search: ActionSearch,
    pub began: Instant,
    timeout: Duration,
    next_prompt: Instant,
}

/// A length of time, which may be none.
pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    match text {
        "0" | "0s" | "0ms" => Ok(Duration::ZERO),
        _ => text.parse().map(|Period(timeout)| timeout),
    }
}

impl Wait {
    pub fn new(id: &str, timeout: Duration, config: Option<&Config>) -> Result<Self> {
        ensure!(
            (1..=MAX_ID_BYTES).contains(&id.len()),
            "an action id has 1 to {MAX_ID_BYTES} bytes; give the one that begin_action was given"
        );
        let began = Instant::now();
        Ok(Self { search: ActionSearch::new(id, config), began, timeout, next_prompt: began })
    }

    pub fn is_over(&self) -> bool {
        self.began.elapsed() >= self.timeout
    }

    /// Whether to ask for a look now. The longer a wait has gone on, the less often it does.
    pub fn takes_turn_to_prompt(&mut self) -> bool {
        let is_due = self.next_prompt <= Instant::now() && !self.timeout.is_zero();
        if is_due {
            let period = self.began.elapsed() / 4;
            self.next_prompt =
                Instant::now() + period.clamp(SHORTEST_PROMPT_PERIOD, LONGEST_PROMPT_PERIOD);
        }
        is_due
    }

    /// If so, the search must be advanced again before there can be an answer.
    pub fn widens(&mut self, standing: Standing) -> bool {
        let is_unlikely = standing != Standing::Behind
            || self.began.elapsed() > RECENT_PATIENCE
            || self.is_over();
        let is_due = is_unlikely && self.search.proven.is_none() && !self.search.is_whole;
        if is_due {
            self.search.widen();
        }
        is_due
    }

    /// `None` if it is to go on.
    pub fn answer(&self, standing: Standing) -> Option<Answer> {
        let mut answer = match &self.search.proven {
            Some(proven) => proven.clone(),
            None if self.search.is_whole => self.without_ledger_row(standing),
            None => return None,
        };
        if answer.state == State::Pending {
            let cause = match (standing, answer.n) {
                (Standing::NotAtWork, _) => "no host is streaming",
                (_, Some(_)) => "the host has yet to vouch for it",
                _ if self.search.has_second_primary => "it may have committed on a second primary",
                (_, None) => "the host has yet to read as far as the time of asking",
            };
            answer.warnings.push(format!("{cause}; ask again, or see `pgwitness status`"));
        }
        (answer.state != State::Pending || self.is_over()).then_some(answer)
    }

    fn without_ledger_row(&self, standing: Standing) -> Answer {
        let ActionSearch { id, doubtful, hiding_place, pruned_through, .. } = &self.search;
        // The real action may still be on its way.
        if standing != Standing::CaughtUp || self.search.has_second_primary {
            return Answer::bare(id, State::Pending);
        }
        let (mut answer, warning) =
            match (doubtful.values().max_by_key(|it| it.state), hiding_place) {
                (Some(worst), _) => (
                    Answer { state: worst.state.max(State::Unverifiable), ..worst.clone() },
                    Some("only a marker names this action, and anyone can emit one".into()),
                ),
                (None, Some(n)) => (
                    Answer::bare(id, State::Unverifiable),
                    Some(format!(
                        "it was not found, but record {n} has more markers than were kept"
                    )),
                ),
                (None, None) => (
                    Answer::bare(id, State::Absent),
                    (*pruned_through > 0).then(|| {
                        format!("it may be among the pruned records, those up to {pruned_through}")
                    }),
                ),
            };
        answer.warnings.extend(warning);
        answer
    }
}
