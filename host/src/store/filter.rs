//! What `log`, `findings` and the API can be asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use super::backend::Heading;
use super::block::Entry;
use super::block::index::Index;
use super::error::Result;
use super::group::Group;
use super::rest::InRest;
use super::terms::{self, Tag, term};
use crate::evidence::attribution::Attribution;
use crate::evidence::boundary::Renamed;
use crate::evidence::change::Change;
use crate::evidence::conceal::Concealer;
use crate::evidence::handled::Handled;
use crate::evidence::record::{Class, Gap, Kind, Record, Severity};
use crate::evidence::table::Column;
use crate::evidence::transaction::{Activity, Transaction, flag};
use crate::evidence::verdict::Verdict;
use crate::evidence::{Lsn, Time};

/// Every part that is given must hold.
#[derive(Default)]
pub struct Filter {
    /// A record of this kind must be in the group.
    pub kind: Option<Kind>,
    /// Unless it is empty, a record of one of these kinds.
    pub any_kind: Vec<Kind>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub table: Option<String>,
    /// The tables above `table`, whose gaps are its own too.
    pub ancestors: Vec<String>,
    pub key: Vec<KeyPart>,
    /// The table once had another primary key, so a search by key can miss its changes from then.
    pub is_rekeyed: bool,
    /// With a key, also the transactions that could have changed the row unseen.
    pub wants_maybes: bool,
    /// An update changed a column with one of these names, which are a column's present and former.
    pub changed: Vec<String>,
    /// Any one of these, also as the inner action of a transaction.
    pub actions: Vec<String>,
    /// With `actions`, also the transactions that could hold any.
    pub wants_unnamed_actions: bool,
    /// An `agent_id` or a `db_role`.
    pub agent: Option<String>,
    pub class: Option<AnyClass>,
    pub plugin: Option<String>,
    pub code: Option<String>,
    pub min_severity: Option<Severity>,
    pub verdict: Option<Verdict>,
    pub commit_lsn: Option<Lsn>,
    /// Otherwise a snapshot is given by its first part alone.
    pub wants_all_rows: bool,
    pub open: Option<Open>,
    /// What was found amiss as the filter was made.
    pub warnings: Vec<String>,
}

/// Picks the findings and gaps that nobody has acknowledged.
pub struct Open {
    pub handled: Handled,
    /// The ids of the gaps that have closed, so that each gap is given once, in its latest form.
    pub closed_gaps: BTreeSet<u64>,
}

impl Open {
    fn picks(&self, Entry { n, record, .. }: &Entry) -> bool {
        self.lists(record) && self.handled.of(*n, record).is_none()
    }

    /// Whether it is a finding, or a gap in its latest form.
    pub fn lists(&self, record: &Record) -> bool {
        match record {
            Record::Gap(gap) => gap.to_lsn.is_some() || !self.closed_gaps.contains(&gap.id),
            other => other.kind() == Kind::Finding,
        }
    }

    /// Of a finding, or of a gap by either of its records.
    pub fn includes(&self, entry: &Entry) -> bool {
        match entry.record.gap().filter(|gap| self.closed_gaps.contains(&gap.id)) {
            Some(gap) => self.handled.of_gap(gap.id).is_none(),
            None => self.picks(entry),
        }
    }
}

/// A transaction's class or a finding's: their words do not overlap.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum AnyClass {
    Transaction(Attribution),
    Finding(Class),
}

impl FromStr for AnyClass {
    type Err = String;

    fn from_str(word: &str) -> std::result::Result<Self, String> {
        match (word.parse(), word.parse()) {
            (Ok(class), _) => Ok(Self::Transaction(class)),
            (_, Ok(class)) => Ok(Self::Finding(class)),
            (Err(first), Err(_)) => Err(format!("{first}, violation, gap, note")),
        }
    }
}

/// `42` or `id=42`: a value that one of a row's key columns has.
pub struct KeyPart {
    /// Each way to read it: a column, if one is named, and the value as it would be stored.
    readings: Vec<(Option<String>, String)>,
}

impl KeyPart {
    /// A sensitive key is stored as its digest under one of the `concealers`.
    /// `renamed` has the renamed columns of each table that is searched.
    pub fn new(
        typed: &str,
        concealers: &[Concealer],
        renamed: &[&BTreeMap<String, Renamed>],
    ) -> Self {
        let mut parts = vec![(None, typed)];
        if let Some((column, value)) = crate::evidence::name::column_and_value(typed) {
            let renamed = renamed.iter().filter_map(|table| table.get(&column));
            let former: BTreeSet<_> =
                renamed.flat_map(|it| &it.former).map(|it| &it.name).collect();
            parts.extend(former.into_iter().map(|name| (Some(name.clone()), value)));
            parts.push((Some(column), value));
        }
        let mut readings = Vec::new();
        for (column, value) in parts {
            let stored = concealers
                .iter()
                .map(|concealer| concealer.digest(value.as_bytes()))
                .chain([value.to_owned()]);
            readings.extend(stored.map(|value| (column.clone(), value)));
        }
        Self { readings }
    }

    fn is_in(&self, change: Change<'_>) -> bool {
        change.key_values().any(|(column, value)| {
            let names = [&*column.name, column.name_in_boundary()];
            let fits = |(wanted_column, wanted): &(Option<String>, String)| {
                terms::searchable(&value) == Some(wanted)
                    && wanted_column.as_deref().is_none_or(|wanted| names.contains(&wanted))
            };
            self.readings.iter().any(fits)
        })
    }
}

/// How a group stands to a filter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// It fits but for its verdict, which is still pending.
    NotYet,
    /// It fits but for the key or column, which may be among the changes that it does not show.
    Maybe,
    Yes,
}

impl Filter {
    /// False only if no record in the block can fit.
    pub(super) fn may_be_in(&self, block: &Heading, index: Index<'_>) -> bool {
        let holds = |term| index.holds(term);
        let class = self.class.map(|class| match class {
            AnyClass::Transaction(class) => class.into_str(),
            AnyClass::Finding(class) => class.into_str(),
        });
        let violation =
            (self.verdict == Some(Verdict::Violation)).then_some(Class::Violation.into_str());
        let words = [
            (Tag::Kind, self.kind.map(Into::into)),
            (Tag::Table, self.table.as_deref()),
            (Tag::Agent, self.agent.as_deref()),
            (Tag::Class, class),
            (Tag::Class, violation),
            (Tag::Plugin, self.plugin.as_deref()),
            (Tag::Code, self.code.as_deref()),
        ];
        let is_later_rows = index.holds_only(Kind::Rows) && !holds(term(Tag::Snapshot, ""));
        if index.holds_only(Kind::Changes) || is_later_rows && !self.wants_all_rows {
            return false;
        }
        self.since.is_none_or(|since| block.latest >= since.unix_micros())
            && self.until.is_none_or(|until| block.earliest < until.unix_micros())
            && words.into_iter().all(|(tag, word)| word.is_none_or(|word| holds(term(tag, word))))
            && self.action_may_be_in(index)
            && (self.any_kind.is_empty() || self.any_kind.iter().any(|it| index.holds_kind(*it)))
            && (self.open.is_none()
                || index.holds_kind(Kind::Finding)
                || index.holds_kind(Kind::Gap))
            && self.commit_lsn.is_none_or(|lsn| holds(term(Tag::CommitLsn, lsn.0.to_le_bytes())))
            && (self.key_may_be_in(index)
                || holds(term(Tag::Keyless, self.table.as_deref().unwrap_or_default())))
    }

    fn action_may_be_in(&self, index: Index<'_>) -> bool {
        let own = self.actions.iter().map(|id| term(Tag::Action, id));
        let inner = Attribution::WITH_INNER_ACTIONS.map(|class| term(Tag::Class, class.into_str()));
        self.actions.is_empty() || own.chain(inner).any(|term| index.holds(term))
    }

    pub(super) fn key_may_be_in(&self, index: Index<'_>) -> bool {
        let table = self.table.as_ref().map(|table| term(Tag::Table, table));
        self.key.iter().all(|part| {
            let mut keys = part.readings.iter().map(|(_, value)| term(Tag::Key, value));
            keys.any(|key| index.holds(table.map_or(key, |table| terms::key_in(table, key))))
        })
    }

    /// `in_rest` searches a transaction's rest for the key, if that is needed.
    pub(super) fn fit(
        &self,
        group: &Group,
        in_rest: impl FnOnce() -> Result<InRest>,
    ) -> Result<Fit> {
        let record = &group.first.record;
        let tx = group.transaction();
        let field_is = |column, wanted: &str| record.action_field(column) == Some(wanted);
        let is_of_action =
            |id: &String| field_is("action_id", id) || tx.is_some_and(|tx| tx.has_inner_action(id));
        let undecided = group.verdict == Some(Verdict::Pending)
            && matches!(self.verdict, Some(Verdict::Clean | Verdict::Unverifiable));
        let fits = self.since.is_none_or(|since| record.time() >= since)
            && self.until.is_none_or(|until| record.time() < until)
            && (self.actions.is_empty()
                || self.actions.iter().any(is_of_action)
                || self.wants_unnamed_actions && tx.is_some_and(Transaction::has_unnamed_actions))
            && self
                .agent
                .as_ref()
                .is_none_or(|id| field_is("agent_id", id) || field_is("db_role", id))
            && (undecided || self.verdict.is_none_or(|verdict| group.verdict == Some(verdict)))
            && self.commit_lsn.is_none_or(|lsn| tx.is_some_and(|tx| tx.commit_lsn == lsn))
            && !matches!(self.class, Some(AnyClass::Transaction(class)) if tx.is_none_or(|tx| tx.class != class))
            && group.entries().any(|entry| self.picks(entry));
        Ok(match record {
            _ if !fits => Fit::No,
            Record::Changes(_) => Fit::No,
            Record::Rows(rows) if rows.label.part > 1 && !self.wants_all_rows => Fit::No,
            Record::Transaction(tx) => match self.fit_rows(tx, in_rest)? {
                Fit::Yes | Fit::Maybe if undecided => Fit::NotYet,
                fit => fit,
            },
            Record::Gap(gap)
                if !self.is_about_changes()
                    && self.table.as_ref().is_none_or(|table| gap.tables.contains(table)) =>
            {
                Fit::Yes
            }
            _ if self.table.is_none() && !self.is_about_changes() => Fit::Yes,
            _ => Fit::No,
        })
    }

    /// Whether one record has the kind, class, plugin, code and severity asked for.
    pub fn picks(&self, entry: &Entry) -> bool {
        let record = &entry.record;
        let concern = record.concern();
        self.kind.is_none_or(|kind| record.kind() == kind)
            && (self.any_kind.is_empty() || self.any_kind.contains(&record.kind()))
            && !matches!(self.class, Some(AnyClass::Finding(class)) if concern.is_none_or(|it| it.class != class))
            && self
                .plugin
                .as_deref()
                .is_none_or(|plugin| concern.is_some_and(|it| it.plugin == Some(plugin)))
            && self.code.as_deref().is_none_or(|code| record.code() == Some(code))
            && self.open.as_ref().is_none_or(|open| open.picks(entry))
            && self.min_severity.is_none_or(|least| concern.is_some_and(|it| it.severity >= least))
    }

    pub fn picked_in<'g>(&self, group: &'g Group, newest_first: bool) -> Vec<&'g Entry> {
        let mut picked: Vec<_> = group.entries().filter(|entry| self.picks(entry)).collect();
        if newest_first {
            picked.reverse();
        }
        picked
    }

    /// The list of what is open has gaps in it too.
    pub fn for_findings(self) -> Self {
        Self { kind: self.open.is_none().then_some(Kind::Finding), ..self }
    }

    /// Whether changes that it would pick could be missing in a gap, given in its latest form.
    pub(super) fn could_lose_changes_in(&self, gap: &Gap) -> bool {
        let mut names = self.table.iter().chain(&self.ancestors);
        (self.table.is_none() || names.any(|name| gap.tables.contains(name)))
            && (gap.to_lsn.is_none() || self.since.is_none_or(|since| gap.at >= since))
    }

    /// Whether it asks for a row or a column.
    pub fn is_about_changes(&self) -> bool {
        !self.key.is_empty() || !self.changed.is_empty()
    }

    fn is_changed_column(&self, column: &Column) -> bool {
        self.changed
            .iter()
            .any(|name| [&*column.name, column.name_in_boundary()].contains(&&**name))
    }

    /// Whether a change is to the table, row and column asked for.
    pub fn picks_change(&self, change: Change<'_>) -> bool {
        let mut changed = change.packed.changed().map(|at| &change.table.layout.columns[at]);
        self.table.as_ref().is_none_or(|table| change.table.is_selected_by(table))
            && self.key.iter().all(|part| part.is_in(change))
            && (self.changed.is_empty() || changed.any(|column| self.is_changed_column(column)))
    }

    /// By the exact counts, so past the image cap too.
    fn fit_column(&self, tx: &Transaction, activity: &Activity) -> Fit {
        let Activity { table, counts, changed_columns, .. } = activity;
        let mut columns = table.layout.columns.iter().enumerate();
        let Some((at, _)) = columns.find(|(_, column)| self.is_changed_column(column)) else {
            return Fit::No;
        };
        let lacks_old_rows = tx.has_flag_about(flag::OLD_IMAGE_MISSING, &table.name);
        // An update that moves a row to another partition arrives as a delete and an insert.
        let takes_moved_rows = |other: &Activity| {
            let is_sibling =
                table.layout.root.is_some() && other.table.layout.root == table.layout.root;
            is_sibling && other.table.name != table.name && other.counts.insert > 0
        };
        match changed_columns.get(at) {
            Some(1..) => Fit::Yes,
            _ if counts.update > 0 && lacks_old_rows => Fit::Maybe,
            _ if counts.delete > 0 && tx.tables.iter().any(takes_moved_rows) => Fit::Maybe,
            _ => Fit::No,
        }
    }

    fn fit_rows(&self, tx: &Transaction, in_rest: impl FnOnce() -> Result<InRest>) -> Result<Fit> {
        let mut tables = tx
            .tables
            .iter()
            .filter(|it| self.table.as_ref().is_none_or(|table| it.table.is_selected_by(table)));
        if !self.changed.is_empty() {
            let fit = tables.clone().map(|it| self.fit_column(tx, it)).max().unwrap_or(Fit::No);
            if fit != Fit::Yes || self.key.is_empty() {
                return Ok(fit);
            }
        }
        if self.key.is_empty() {
            return Ok(if self.table.is_none() || tables.next().is_some() {
                Fit::Yes
            } else {
                Fit::No
            });
        } else if tx.changes().any(|change| self.picks_change(change)) {
            return Ok(Fit::Yes);
        }
        let is_capped = tables.clone().any(|it| it.kept < it.counts.total());
        let in_rest = if is_capped { in_rest()? } else { InRest::Nowhere };
        let hides_keys = |it: &Activity| {
            it.hides_keys_if_all_are_kept()
                || self.table.is_some() && it.table.layout.key.is_empty()
                || tx.is_unwatched(&it.table.name)
        };
        Ok(match in_rest {
            InRest::Found => Fit::Yes,
            InRest::Nowhere if !tables.any(hides_keys) => Fit::No,
            _ => Fit::Maybe,
        })
    }
}
