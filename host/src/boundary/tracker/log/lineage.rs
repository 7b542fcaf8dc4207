//! Where a table stands in the boundary, going by the log alone.

use std::collections::{BTreeMap, BTreeSet};

use super::trail::Trail;
use crate::boundary::catalog::Member;
use crate::boundary::ddl_log::facts::{Facts, Subject, TableFacts};
use crate::boundary::tracker::known::Named;

pub type Trails = BTreeMap<Subject, Trail>;

/// The catalogs, as some of the logged transactions leave them.
pub struct Lineage<'a> {
    pub trails: &'a Trails,
    pub named: &'a Named,
    /// Which transactions count.
    pub sees: &'a dyn Fn(u64) -> bool,
}

impl<'a> Lineage<'a> {
    /// As of the stream's position.
    pub fn now(trails: &'a Trails, named: &'a Named) -> Self {
        Self { trails, named, sees: &|_| true }
    }

    pub fn table(&self, oid: u32) -> Option<&'a TableFacts> {
        self.trails.get(&Subject::Table(oid))?.as_seen(self.sees)?.table()
    }

    pub fn member(&self, oid: u32) -> Option<&'a Member> {
        match self.trails.get(&Subject::Member(oid))?.as_seen(self.sees)? {
            Facts::Member(member) => Some(member),
            _ => None,
        }
    }

    /// The table and its ancestors, nearest first.
    pub fn line(&self, oid: u32) -> Vec<(u32, &'a TableFacts)> {
        let mut line = Vec::from_iter(self.table(oid).map(|table| (oid, table)));
        let mut next = 0;
        while let Some(&(_, table)) = line.get(next) {
            for (parent, _) in &table.parents {
                if !line.iter().any(|(known, _)| known == parent) {
                    line.extend(self.table(*parent).map(|table| (*parent, table)));
                }
            }
            next += 1;
        }
        line
    }

    /// Those of its line that the config names, nearest first.
    pub fn named_line(&self, oid: u32) -> Vec<(u32, &'a TableFacts)> {
        let mut line = self.line(oid);
        line.retain(|(_, table)| self.named.contains(&table.name));
        line
    }

    /// Its ancestors inside the boundary.
    pub fn watched_ancestors(&self, oid: u32) -> BTreeSet<u32> {
        let ancestors = self.line(oid).into_iter().skip(1).map(|(oid, _)| oid);
        ancestors.filter(|oid| !self.named_line(*oid).is_empty()).collect()
    }

    /// The table and the watched ones above it, as a gap names them.
    pub fn names_for_gap(&self, oid: u32) -> Vec<String> {
        let named = self.named_line(oid).into_iter().map(|(_, table)| table);
        let names: BTreeSet<_> =
            named.chain(self.table(oid)).map(|it| it.name.to_string()).collect();
        names.into_iter().collect()
    }

    /// Why some of its changes would not be in the stream.
    pub fn bend(&self, oid: u32) -> Option<&'static str> {
        let table = self.table(oid)?;
        let is_published_above = || {
            table.is_partition && self.line(oid).iter().any(|(oid, _)| self.member(*oid).is_some())
        };
        match self.member(oid) {
            _ if !table.is_table => Some("not a table"),
            _ if !table.is_logged => Some("unlogged"),
            Some(member) => {
                member.narrowed.then_some("published with a row filter or a column list")
            }
            None => (!is_published_above()).then_some("not in the publication"),
        }
    }
}
