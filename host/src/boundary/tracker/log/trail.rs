//! The states that one subject has been through since the last look that was accounted for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::boundary::ddl_log::facts::{Facts, TableFacts};
use crate::boundary::tracker::differences::Happening;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Trail {
    /// As that look saw it.
    base: Option<Facts>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps: Vec<Step>,
    /// What came before the base. A command that waited for a lock may have started from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    superseded: Option<Facts>,
    /// Of a table: each name that a column has lost, with that column's number.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub former_names: BTreeMap<String, u16>,
}

/// How one transaction left it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    xid: u64,
    pub facts: Option<Facts>,
    /// The table has a new file, which `facts` may not show.
    pub may_move: bool,
    /// Something happened that the log does not account for.
    pub is_broken: bool,
    /// What a look would have suspected, had one fallen here.
    pub doubt: Option<Happening>,
}

/// How a trail bears on one look.
pub struct Account {
    pub is_broken: bool,
    pub doubts: Vec<Happening>,
}

impl Trail {
    pub fn starting_at(facts: Facts) -> Self {
        Self { base: Some(facts), ..Self::default() }
    }

    /// As of the stream's position.
    pub fn head(&self) -> Option<&Facts> {
        self.as_seen(|_| true)
    }

    /// As of the last transaction that `sees` accepts.
    pub fn as_seen(&self, sees: impl Fn(u64) -> bool) -> Option<&Facts> {
        self.steps
            .iter()
            .rfind(|step| sees(step.xid))
            .map_or(&self.base, |step| &step.facts)
            .as_ref()
    }

    pub fn is_empty(&self) -> bool {
        self.base.is_none() && self.steps.is_empty()
    }

    pub fn is_moved_by(&self, xid: u64) -> bool {
        self.steps.last().is_some_and(|last| last.xid == xid)
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// That of this transaction, begun from the head if it has none yet.
    pub fn step(&mut self, xid: u64) -> &mut Step {
        if self.steps.last().is_none_or(|last| last.xid != xid) {
            let (facts, may_move) =
                (self.head().cloned(), self.steps.last().is_some_and(|it| it.may_move));
            self.steps.push(Step { xid, facts, may_move, is_broken: false, doubt: None });
        }
        self.steps.last_mut().expect("a step was just ensured")
    }

    /// Whether a command that found it so found it as the log or a look left it.
    pub fn leads_to(&self, found: &Facts, is_published_by_name: bool) -> bool {
        let steps = self.steps.iter().map(|step| (&step.facts, step.may_move));
        let mut states = steps.chain([(&self.base, false), (&self.superseded, false)]);
        states.any(|(facts, may_move)| {
            facts.as_ref().is_some_and(|it| it.carry_on_as(found, may_move || is_published_by_name))
        })
    }

    /// Notes the names that the columns lose. Returns one that passes to another column, if any does.
    pub fn follow_names(&mut self, old: &TableFacts, new: &TableFacts) -> Option<String> {
        let (before, now): (BTreeMap<_, _>, BTreeMap<_, _>) =
            (old.column_names().collect(), new.column_names().collect());
        let lost = before.iter().filter(|(name, attnum)| now.get(*name) != Some(attnum));
        self.former_names.extend(lost.map(|(name, attnum)| ((*name).to_owned(), *attnum)));
        let mut reused = None;
        for (name, attnum) in now {
            if self.former_names.remove(name).is_some_and(|last| last != attnum) {
                reused = Some(name.to_owned());
            }
        }
        reused
    }

    /// Holds the steps that a look sees against what it found, and starts again from there.
    /// `may_be_missed` says that the look had no cause to describe it.
    pub fn settle(
        &mut self,
        found: Option<Facts>,
        sees: impl Fn(u64) -> bool,
        is_published_by_name: bool,
        may_be_missed: bool,
    ) -> Account {
        let seen = self.steps.iter().rposition(|step| sees(step.xid)).map_or(0, |last| last + 1);
        let steps: Vec<_> = self.steps.drain(..seen).collect();
        let may_move = is_published_by_name || steps.last().is_some_and(|last| last.may_move);
        let expected = steps.last().map_or(&self.base, |last| &last.facts).clone();
        let arrives = match (&expected, &found) {
            (Some(expected), Some(found)) => expected.carry_on_as(found, may_move),
            (Some(_), None) => may_be_missed,
            (None, found) => found.is_none(),
        };
        if let (Some(Facts::Table(old)), Some(Facts::Table(new))) = (&expected, &found)
            && !arrives
        {
            self.follow_names(old, new);
        }
        if let Some(before_last) = steps.len().checked_sub(1) {
            let earlier = before_last.checked_sub(1).map(|index| steps[index].facts.clone());
            self.superseded = earlier.unwrap_or_else(|| self.base.take());
        }
        self.base = found;
        Account {
            is_broken: !arrives || steps.iter().any(|step| step.is_broken),
            doubts: steps.into_iter().filter_map(|step| step.doubt).collect(),
        }
    }
}
