//! Totals by agent, table and code.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::evidence::Evidence;
use super::listing::last_warnings;
use crate::evidence::attribution::Attribution;
use crate::evidence::op::{Counts, Op};
use crate::evidence::record::{Class, Severity};
use crate::evidence::table::Table;
use crate::evidence::transaction::Transaction;
use crate::evidence::verdict::Verdict;
use crate::store::filter::{Filter, Open};
use crate::store::{Entry, Scan};
use crate::text::counted;

/// Each list has its largest first.
#[derive(Serialize, ToSchema)]
pub struct Summary {
    #[serde(flatten)]
    pub totals: Totals,
    pub by_agent: Vec<OfAgent>,
    pub by_table: Vec<OfTable>,
    pub by_code: Vec<OfCode>,
    /// Why it may be incomplete; absent if it is not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Default, Serialize, ToSchema)]
pub struct Totals {
    pub transactions: u64,
    pub changes: u64,
    pub clean: u64,
    pub pending: u64,
    pub unverifiable: u64,
    pub violation: u64,
}

#[derive(Serialize, ToSchema)]
pub struct OfAgent {
    /// The `agent_id`, or else the role. Null for the transactions that are not `bound`.
    #[schema(required)]
    pub agent: Option<String>,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Default, Serialize, ToSchema)]
pub struct OfTable {
    /// Partitions count under their root.
    pub table: String,
    pub transactions: u64,
    #[schema(value_type = Object)]
    pub counts: Counts,
}

#[derive(Serialize, ToSchema)]
pub struct OfCode {
    /// `host` for gaps, halts and events.
    pub plugin: String,
    pub code: String,
    #[schema(value_type = String)]
    pub class: Class,
    /// The highest.
    #[schema(value_type = String)]
    pub severity: Severity,
    pub count: u64,
    /// The findings and gaps among them that nobody has acknowledged.
    pub open: u64,
}

#[derive(Default)]
struct Tallies {
    totals: Totals,
    agents: BTreeMap<Option<String>, Totals>,
    tables: BTreeMap<String, OfTable>,
    codes: BTreeMap<(String, String, Class), OfCode>,
    gaps: BTreeSet<u64>,
}

impl Totals {
    fn add(&mut self, changes: u64, verdict: Verdict) {
        self.transactions += 1;
        self.changes += changes;
        *match verdict {
            Verdict::Clean => &mut self.clean,
            Verdict::Pending => &mut self.pending,
            Verdict::Unverifiable => &mut self.unverifiable,
            Verdict::Violation => &mut self.violation,
        } += 1;
    }
}

impl Tallies {
    fn add_transaction(&mut self, tx: &Transaction, verdict: Verdict, filter: &Filter) {
        let is_asked_for =
            |table: &Table| filter.table.as_ref().is_none_or(|name| table.is_selected_by(name));
        let (mut changes, mut seen) = (0, BTreeSet::new());
        for activity in tx.tables.iter().filter(|activity| is_asked_for(&activity.table)) {
            let name = activity.table.layout.root.as_ref().unwrap_or(&activity.table.name);
            let of_table = self.tables.entry(name.clone()).or_default();
            of_table.transactions += u64::from(seen.insert(name));
            for op in Op::ALL {
                *of_table.counts.of_mut(op) += activity.counts.of(op);
            }
            changes += activity.counts.total();
        }
        let agent = tx.action_field("agent_id").or(tx.action_field("db_role"));
        let agent = agent.filter(|_| tx.class == Attribution::Bound).map(str::to_owned);
        self.agents.entry(agent).or_default().add(changes, verdict);
        self.totals.add(changes, verdict);
    }

    fn add_concern(&mut self, entry: &Entry, open: &Open) {
        let record = &entry.record;
        let Some(concern) = record.concern() else { return };
        if record.gap().is_some_and(|gap| !self.gaps.insert(gap.id)) {
            return;
        }
        let key = (concern.source().to_owned(), concern.code.to_owned(), concern.class);
        let of_code = self.codes.entry(key).or_insert_with_key(|(plugin, code, class)| OfCode {
            plugin: plugin.clone(),
            code: code.clone(),
            class: *class,
            severity: concern.severity,
            count: 0,
            open: 0,
        });
        of_code.severity = of_code.severity.max(concern.severity);
        of_code.count += 1;
        of_code.open += u64::from(open.includes(entry));
    }
}

pub(super) fn gap_warning(scan: &Scan<'_>) -> Option<String> {
    let gaps = counted(scan.gaps_in_reach, "gap");
    let warning = format!("this answer may be incomplete: {gaps} could hide more changes");
    (scan.gaps_in_reach > 0).then_some(warning)
}

fn largest_first<T>(items: impl Iterator<Item = T>, size: impl Fn(&T) -> u64) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort_by_key(|item| std::cmp::Reverse(size(item)));
    items
}

impl Evidence {
    /// It stops short once `abandoned` is cancelled.
    pub fn summary(&self, filter: &Filter, abandoned: &CancellationToken) -> Result<Summary> {
        let (open, mut tallies) = (self.open_ones()?, Tallies::default());
        let mut scan = Scan::new(&self.0, filter, 0)?;
        while let Some(group) = scan.next_unless(|| abandoned.is_cancelled())? {
            if let Some((tx, verdict)) = group.transaction().zip(group.verdict) {
                tallies.add_transaction(tx, verdict, filter);
            }
            for entry in group.entries().filter(|entry| filter.picks(entry)) {
                tallies.add_concern(entry, &open);
            }
        }
        ensure!(!abandoned.is_cancelled(), "the search was abandoned");
        let agents = tallies.agents.into_iter().map(|(agent, totals)| OfAgent { agent, totals });
        let tables = tallies.tables.into_iter().map(|(table, rest)| OfTable { table, ..rest });
        let mut warnings = last_warnings(&scan);
        warnings.extend(gap_warning(&scan).filter(|_| !filter.is_about_changes()));
        Ok(Summary {
            totals: tallies.totals,
            by_agent: largest_first(agents, |it| it.totals.transactions),
            by_table: largest_first(tables, |it| it.counts.total()),
            by_code: largest_first(tallies.codes.into_values(), |it| it.count),
            warnings,
        })
    }
}
