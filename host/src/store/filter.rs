//! What `log`, `findings` and the API can be asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use super::backend::Heading;
use super::block::index::Index;
use super::error::Result;
use super::group::Group;
use super::rest::InRest;
use super::terms::{self, Tag, term};
use crate::evidence::attribution::Attribution;
use crate::evidence::boundary::Renamed;
use crate::evidence::change::Change;
use crate::evidence::conceal::Concealer;
use crate::evidence::record::{Class, Kind, Record, Severity};
use crate::evidence::transaction::{Activity, Transaction};
use crate::evidence::verdict::Verdict;
use crate::evidence::{Lsn, Time};

/// Every part that is given must hold.
#[derive(Default)]
pub struct Filter {
    /// A record of this kind must be in the group.
    pub kind: Option<Kind>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub table: Option<String>,
    pub key: Vec<KeyPart>,
    /// The table once had another primary key, so a search by key can miss its changes from then.
    pub is_rekeyed: bool,
    pub action: Option<String>,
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
}

/// A transaction's class or a finding's: their words do not overlap.
#[derive(Debug, Clone, Copy)]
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
        if let Some((column, value)) = typed.split_once('=')
            && let Ok(column) = crate::evidence::name::column(column)
        {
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
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    No,
    /// It fits but for its verdict, which is still pending.
    NotYet,
    /// It fits but for the key, which may be among the changes that it does not show.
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
            (Tag::Action, self.action.as_deref()),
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
            && self.commit_lsn.is_none_or(|lsn| holds(term(Tag::CommitLsn, lsn.0.to_le_bytes())))
            && (self.key_may_be_in(index)
                || holds(term(Tag::Keyless, self.table.as_deref().unwrap_or_default())))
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
        let mut records = group.entries().map(|entry| &entry.record);
        let undecided = group.verdict == Some(Verdict::Pending)
            && matches!(self.verdict, Some(Verdict::Clean | Verdict::Unverifiable));
        let fits = self.since.is_none_or(|since| record.time() >= since)
            && self.until.is_none_or(|until| record.time() < until)
            && self.action.as_ref().is_none_or(|id| field_is("action_id", id))
            && self
                .agent
                .as_ref()
                .is_none_or(|id| field_is("agent_id", id) || field_is("db_role", id))
            && (undecided || self.verdict.is_none_or(|verdict| group.verdict == Some(verdict)))
            && self.commit_lsn.is_none_or(|lsn| tx.is_some_and(|tx| tx.commit_lsn == lsn))
            && !matches!(self.class, Some(AnyClass::Transaction(class)) if tx.is_none_or(|tx| tx.class != class))
            && records.any(|record| self.picks(record));
        Ok(match record {
            _ if !fits => Fit::No,
            Record::Changes(_) => Fit::No,
            Record::Rows(rows) if rows.label.part > 1 && !self.wants_all_rows => Fit::No,
            Record::Transaction(tx) => match self.fit_rows(tx, in_rest)? {
                Fit::Yes | Fit::Maybe if undecided => Fit::NotYet,
                fit => fit,
            },
            Record::Gap(gap)
                if self.table.as_ref().is_none_or(|table| gap.tables.contains(table)) =>
            {
                if self.key.is_empty() {
                    Fit::Yes
                } else if gap.to_lsn.is_none() {
                    Fit::Maybe
                } else {
                    Fit::No
                }
            }
            _ if self.table.is_none() && self.key.is_empty() => Fit::Yes,
            _ => Fit::No,
        })
    }

    /// Whether one record has the kind, class, plugin, code and severity asked for.
    pub fn picks(&self, record: &Record) -> bool {
        let concern = record.concern();
        self.kind.is_none_or(|kind| record.kind() == kind)
            && !matches!(self.class, Some(AnyClass::Finding(class)) if concern.is_none_or(|it| it.class != class))
            && self
                .plugin
                .as_deref()
                .is_none_or(|plugin| concern.is_some_and(|it| it.plugin == Some(plugin)))
            && self.code.as_deref().is_none_or(|code| concern.is_some_and(|it| it.code == code))
            && self.min_severity.is_none_or(|least| concern.is_some_and(|it| it.severity >= least))
    }

    /// Whether a change is to the table and row asked for.
    pub fn picks_change(&self, change: Change<'_>) -> bool {
        self.table.as_ref().is_none_or(|table| change.table.is_selected_by(table))
            && self.key.iter().all(|part| part.is_in(change))
    }

    fn fit_rows(&self, tx: &Transaction, in_rest: impl FnOnce() -> Result<InRest>) -> Result<Fit> {
        let mut tables = tx
            .tables
            .iter()
            .filter(|it| self.table.as_ref().is_none_or(|table| it.table.is_selected_by(table)));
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
