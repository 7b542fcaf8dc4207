//! Finds what a store says of actions, reading only what is new each time it is asked again.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::evidence::Evidence;
use super::schemas;
use super::search::spellings;
use crate::boundary::gap_code::SECOND_PRIMARY;
use crate::config::Config;
use crate::evidence::attribution::Attribution;
use crate::evidence::record::Gap;
use crate::evidence::verdict::Verdict;
use crate::evidence::{Lsn, Time};
use crate::store::filter::Filter;
use crate::store::{Group, Scan};

/// A search starts this far before the head, where an action that has just committed will be.
const RECENT_RECORDS: u64 = 500;

/// Of several transactions that name one action, the greatest counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Absent,
    Clean,
    Pending,
    Missing,
    Unverifiable,
    Violation,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct Answer {
    pub action: String,
    pub state: State,
    /// Of its transaction, or of the event `missing`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub n: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub commit_lsn: Option<Lsn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub committed_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub class: Option<Attribution>,
    #[schema(value_type = Vec<schemas::Finding>)]
    pub findings: Vec<Value>,
    /// Those that cover its transaction.
    #[schema(required = false, value_type = Vec<schemas::Gap>)]
    pub gaps: Vec<Gap>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Answer {
    pub(super) fn bare(action: &str, state: State) -> Self {
        Self {
            action: action.into(),
            state,
            n: None,
            commit_lsn: None,
            committed_at: None,
            class: None,
            findings: Vec::new(),
            gaps: Vec::new(),
            warnings: Vec::new(),
        }
    }

    fn of(action: &str, group: &Group) -> Result<Self> {
        let tx = group.transaction();
        let state = match group.verdict {
            None => State::Missing,
            Some(Verdict::Clean) => State::Clean,
            Some(Verdict::Pending) => State::Pending,
            Some(Verdict::Unverifiable) => State::Unverifiable,
            Some(Verdict::Violation) => State::Violation,
        };
        let findings = group.findings.iter().map(|entry| serde_json::from_str(&entry.line()));
        Ok(Self {
            n: Some(group.first.n),
            commit_lsn: tx.map(|tx| tx.commit_lsn),
            committed_at: tx.map(|tx| tx.committed_at),
            class: tx.map(|tx| tx.class),
            findings: findings.collect::<Result<_, _>>()?,
            gaps: group.gaps.iter().map(|gap| (**gap).clone()).collect(),
            ..Self::bare(action, state)
        })
    }

    /// What a holder of the verdict token may know: no message, since one can quote a row.
    pub fn without_evidence(&self) -> Value {
        let codes = self.findings.iter().map(|it| serde_json::json!({"code": it["code"]}));
        serde_json::json!({"action": self.action, "state": self.state, "findings": Vec::from_iter(codes)})
    }
}

pub struct ActionSearch {
    pub(super) id: String,
    /// The id, and the digests that stand for it if it is sensitive.
    spellings: Vec<String>,
    /// The latest record with its ledger row. Only a trimmed ledger allows a second.
    pub(super) proven: Option<Answer>,
    /// By number, the transactions whose marker for it may be forged.
    pub(super) doubtful: BTreeMap<u64, Answer>,
    /// A transaction that it could be in without being named.
    pub(super) hiding_place: Option<u64>,
    /// All up to here is settled. `None` before the first reading.
    after: Option<u64>,
    /// It goes back to the start of the store.
    pub(super) is_whole: bool,
    pub(super) pruned_through: u64,
    /// It may have committed on a server that is not being read.
    pub(super) has_second_primary: bool,
}

impl ActionSearch {
    pub fn new(id: &str, config: Option<&Config>) -> Self {
        Self {
            id: id.into(),
            spellings: spellings(id, config),
            proven: None,
            doubtful: BTreeMap::new(),
            hiding_place: None,
            after: None,
            is_whole: false,
            pruned_through: 0,
            has_second_primary: false,
        }
    }

    pub(super) fn widen(&mut self) {
        (self.after, self.is_whole) = (Some(0), true);
    }

    fn take(&mut self, group: &Group) -> Result<()> {
        let (own, n) = (group.first.record.action_field("action_id"), group.first.n);
        if self.spellings.iter().any(|id| own == Some(id)) {
            self.proven = Some(Answer::of(&self.id, group)?);
            return Ok(());
        }
        let Some(tx) = group.transaction() else { return Ok(()) };
        match self.spellings.iter().any(|id| tx.has_inner_action(id)) {
            true if tx.has_true_markers() => self.proven = Some(Answer::of(&self.id, group)?),
            true => drop(self.doubtful.insert(n, Answer::of(&self.id, group)?)),
            false if tx.has_unnamed_actions() => self.hiding_place = Some(n),
            false => {}
        }
        Ok(())
    }

    fn first_pending(&self) -> Option<u64> {
        let found = self.proven.iter().chain(self.doubtful.values());
        found.filter(|it| it.state == State::Pending).filter_map(|it| it.n).min()
    }
}

impl Evidence {
    /// Brings all the searches up to the head, in one pass over the store.
    pub fn advance(
        &self,
        searches: &mut [&mut ActionSearch],
        abandoned: &CancellationToken,
    ) -> Result<()> {
        let recent = self.head()?.saturating_sub(RECENT_RECORDS);
        let Some(after) = searches.iter().map(|it| it.after.unwrap_or(recent)).min() else {
            return Ok(());
        };
        let actions = searches.iter().flat_map(|it| &it.spellings).cloned().collect();
        let filter = Filter { actions, wants_unnamed_actions: true, ..Filter::default() };
        let mut scan = Scan::new(&self.0, &filter, after)?;
        while let Some(group) = scan.next_unless(|| abandoned.is_cancelled())? {
            searches.iter_mut().try_for_each(|search| search.take(&group))?;
        }
        anyhow::ensure!(!abandoned.is_cancelled(), "the search was abandoned");
        let pruned_through = if after == 0 { self.0.view()?.pruned_through()? } else { 0 };
        let is_unfound = searches.iter().any(|it| it.proven.is_none());
        let cursor = is_unfound.then(|| self.0.view()?.cursor()).transpose()?.unwrap_or_default();
        let has_second_primary = cursor.open_gaps().any(|gap| gap.code == SECOND_PRIMARY);
        for search in searches {
            search.has_second_primary = has_second_primary;
            search.after = Some(search.first_pending().map_or(scan.head.n, |n| n - 1));
            search.is_whole |= after == 0;
            search.pruned_through = search.pruned_through.max(pruned_through);
        }
        Ok(())
    }
}
