//! What is known through the log. It is stored with the rest of what the looks have shown.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_with::{Seq, serde_as};

use super::lineage::{Lineage, Trails};
use super::trail::Trail;
use crate::boundary::catalog::{Catalog, Look, Snapshot};
use crate::boundary::ddl_log::facts::{Facts, Subject};
use crate::boundary::tracker::differences::Happening;
use crate::boundary::tracker::known::Named;
use crate::boundary::tracker::table::KnownTable;
use crate::evidence::Position;

#[serde_as]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LogState {
    /// Of the log's own objects. All this holds only while they stay as they are.
    pub(super) versions: String,
    pub(super) publication: u32,
    /// The first look's. The log explains nothing that it already saw.
    pub(super) first_snapshot: Snapshot,
    #[serde_as(as = "Seq<(_, _)>")]
    pub(super) trails: Trails,
    /// What looks have found and the stream has yet to explain, each with the end of the last to find it.
    #[serde_as(as = "Seq<(_, _)>")]
    pub(super) doubts: BTreeMap<Happening, Position>,
}

fn subjects(catalog: &Catalog) -> BTreeMap<Subject, Facts> {
    let members = (catalog.tables.values())
        .filter_map(|table| Some((Subject::Member(table.oid), Facts::Member(table.member?))));
    catalog.facts.clone().unwrap_or_default().into_subjects().chain(members).collect()
}

impl LogState {
    /// `tables` say which names columns have had so far.
    pub(super) fn starting_at(
        look: &Look,
        versions: String,
        publication: u32,
        tables: &BTreeMap<u32, KnownTable>,
    ) -> Self {
        let mut trails = Trails::new();
        for (subject, facts) in subjects(&look.catalog) {
            let mut trail = Trail::starting_at(facts);
            if let (Subject::Table(oid), Some(Facts::Table(table))) = (subject, trail.head())
                && let Some(known) = tables.get(&oid).filter(|_| !table.is_partition)
            {
                let mut names = known.names.clone();
                for (name, _) in table.column_names() {
                    names.remove(name);
                }
                trail.former_names = names;
            }
            trails.insert(subject, trail);
        }
        let first_snapshot = Snapshot::read(&look.snapshot);
        Self { versions, publication, first_snapshot, trails, doubts: BTreeMap::new() }
    }

    /// Whether a look must be held against the trails before it can vouch.
    pub(super) fn is_in_motion(&self) -> bool {
        !self.doubts.is_empty() || self.trails.values().any(Trail::has_steps)
    }

    /// Whether a look found everything just as the last one that was accounted for did.
    pub(super) fn rests_on(&self, catalog: &Catalog) -> bool {
        let heads = || self.trails.iter().map(|(subject, trail)| (subject, trail.head()));
        !self.is_in_motion()
            && heads().eq(subjects(catalog).iter().map(|(subject, facts)| (subject, Some(facts))))
    }

    /// Whether the publication itself, or this table's row in it, may have changed unexplained.
    pub fn doubts_publication(&self, table: Option<u32>) -> bool {
        let subjects = self.doubts.keys().flat_map(|doubt| &doubt.subjects);
        subjects.into_iter().any(|subject| match *subject {
            Subject::Publication(_) => true,
            Subject::Member(oid) => Some(oid) == table,
            _ => false,
        })
    }

    /// Takes a look whose commits the stream has all brought. Returns what stays unexplained.
    pub(super) fn settle(&mut self, look: &Look, named: &Named) -> Vec<Happening> {
        let snapshot = Snapshot::read(&look.snapshot);
        let sees = |xid| snapshot.sees(xid);
        let mut found = subjects(&look.catalog);
        let lineage = Lineage { trails: &self.trails, named, sees: &sees };
        let is_due = |subject: &&Subject| match **subject {
            Subject::Table(oid) => {
                lineage.member(oid).is_some() || !lineage.named_line(oid).is_empty()
            }
            Subject::Member(_) | Subject::Publication(_) => true,
            Subject::Type(_) | Subject::Schema(_) => false,
        };
        let missed: BTreeSet<_> = self
            .trails
            .keys()
            .filter(|it| !found.contains_key(it))
            .filter(is_due)
            .copied()
            .collect();
        for subject in found.keys() {
            self.trails.entry(*subject).or_default();
        }

        let (mut broken, mut unexplained) = (BTreeSet::new(), Vec::new());
        for (subject, trail) in &mut self.trails {
            let is_named = matches!(subject, Subject::Table(oid)
                if look.catalog.tables.get(oid).is_some_and(|table| table.member.is_some()));
            let account =
                trail.settle(found.remove(subject), sees, is_named, !missed.contains(subject));
            if account.is_broken {
                broken.insert(*subject);
                unexplained.extend(account.doubts);
            }
        }
        self.trails.retain(|_, trail| !trail.is_empty());
        self.doubts.retain(|doubt, found_by| {
            let stands = doubt.subjects.iter().any(|subject| broken.contains(subject));
            unexplained.extend(stands.then(|| doubt.clone()));
            !stands && *found_by > look.wal_after
        });
        unexplained
    }

    /// All that is still to be explained, for when the log can no longer do that.
    pub(super) fn into_doubts(mut self) -> Vec<Happening> {
        let accounts =
            self.trails.values_mut().map(|trail| trail.settle(None, |_| true, false, true));
        accounts.flat_map(|account| account.doubts).chain(self.doubts.into_keys()).collect()
    }
}
