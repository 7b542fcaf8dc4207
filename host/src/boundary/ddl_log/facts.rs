//! The catalog rows that the log accounts for. Its triggers and the looks read them with one query,
//! so any two readings compare.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_with::{DefaultOnNull, DeserializeFromStr, SerializeDisplay, serde_as};

use crate::boundary::catalog::Member;
use crate::evidence::name::TableName;

/// An expression for a [`Reading`], from expressions for four arrays of oids.
pub fn sql(tables: &str, types: &str, schemas: &str, publications: &str) -> String {
    (include_str!("facts.sql").trim_end())
        .replace("{tables}", tables)
        .replace("{types}", types)
        .replace("{schemas}", schemas)
        .replace("{publications}", publications)
}

/// By oid.
#[serde_as]
#[derive(Debug, Default, Clone, Deserialize)]
pub struct Reading {
    #[serde_as(as = "DefaultOnNull")]
    pub tables: BTreeMap<u32, TableFacts>,
    #[serde_as(as = "DefaultOnNull")]
    pub types: BTreeMap<u32, TypeFacts>,
    #[serde_as(as = "DefaultOnNull")]
    pub schemas: BTreeMap<u32, ObjectFacts>,
    #[serde_as(as = "DefaultOnNull")]
    pub publications: BTreeMap<u32, ObjectFacts>,
}

impl Reading {
    pub fn into_subjects(self) -> impl Iterator<Item = (Subject, Facts)> {
        let tables =
            self.tables.into_iter().map(|(oid, it)| (Subject::Table(oid), Facts::Table(it)));
        let types = self.types.into_iter().map(|(oid, it)| (Subject::Type(oid), Facts::Type(it)));
        let schemas =
            self.schemas.into_iter().map(|(oid, it)| (Subject::Schema(oid), Facts::Object(it)));
        let publications = (self.publications.into_iter())
            .map(|(oid, it)| (Subject::Publication(oid), Facts::Object(it)));
        tables.chain(types).chain(schemas).chain(publications)
    }
}

/// Something whose changes are accounted for apart from any other's, by oid.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Subject {
    Table(u32),
    /// A table's row in the publication.
    Member(u32),
    Type(u32),
    Schema(u32),
    Publication(u32),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Facts {
    Table(TableFacts),
    Member(Member),
    Type(TypeFacts),
    Object(ObjectFacts),
}

/// One version of a catalog row. An `xmin` alone would not tell two by one transaction apart.
#[derive(Debug, Clone, PartialEq, SerializeDisplay, DeserializeFromStr)]
pub struct Version {
    pub xmin: u32,
    cmin: u32,
    ctid: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableFacts {
    pub name: TableName,
    /// Ordinary or partitioned.
    pub is_table: bool,
    pub is_logged: bool,
    pub is_partition: bool,
    pub has_children: bool,
    filenode: u32,
    /// The oid of its TOAST table; 0 if it has none.
    toast: u32,
    /// Of its `pg_class` row, which also changes with no event.
    version: Version,
    row_type: Version,
    pub parents: Vec<(u32, Version)>,
    /// By number, from 1. Empty for a partition, whose columns take new types only with its parent's.
    pub columns: Vec<ColumnFacts>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnFacts {
    /// `None` once it is dropped.
    pub name: Option<String>,
    has_missing: bool,
    version: Version,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TypeFacts {
    pub name: String,
    labels: Vec<(u32, Version)>,
    attributes: Vec<u16>,
    last_attnum: Option<u16>,
}

/// Of a schema or a publication.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ObjectFacts {
    /// With whatever else of it must not change.
    pub name: String,
    pub is_whole: bool,
    version: Version,
}

impl Version {
    /// An update that is rolled back overwrites `cmin`, and `VACUUM FULL` of a catalog moves rows.
    pub fn is(&self, other: &Self) -> bool {
        self.xmin == other.xmin && (self.cmin == other.cmin || self.ctid == other.ctid)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.xmin, self.cmin, self.ctid)
    }
}

impl FromStr for Version {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = text.splitn(3, ' ');
        let mut number = || parts.next()?.parse().ok();
        let (xmin, cmin) = number().zip(number()).ok_or("not a row's version")?;
        Ok(Self { xmin, cmin, ctid: parts.next().unwrap_or_default().to_owned() })
    }
}

fn are_same(old: &[(u32, Version)], new: &[(u32, Version)]) -> bool {
    old.len() == new.len()
        && old.iter().zip(new).all(|(old, new)| old.0 == new.0 && old.1.is(&new.1))
}

impl Facts {
    pub fn table(&self) -> Option<&TableFacts> {
        if let Self::Table(table) = self { Some(table) } else { None }
    }

    /// Whether nothing that fires an event trigger can lie between these and the later ones.
    /// `may_move` says that a new file for a table proves nothing.
    pub fn carry_on_as(&self, later: &Self, may_move: bool) -> bool {
        match (self, later) {
            (Self::Table(old), Self::Table(new)) => old.carry_on_as(new, may_move),
            (Self::Member(old), Self::Member(new)) => old == new,
            (Self::Type(old), Self::Type(new)) => {
                are_same(&old.labels, &new.labels) && old.redefinition(new).is_none()
            }
            (Self::Object(old), Self::Object(new)) => old.version.is(&new.version),
            _ => false,
        }
    }

    /// Those that only DDL replaces.
    pub fn versions(&self) -> Vec<&Version> {
        match self {
            Self::Table(table) => {
                let columns = table.columns.iter().map(|column| &column.version);
                table
                    .parents
                    .iter()
                    .map(|(_, link)| link)
                    .chain(columns)
                    .chain([&table.row_type])
                    .collect()
            }
            Self::Member(_) => Vec::new(),
            Self::Type(it) => it.labels.iter().map(|(_, version)| version).collect(),
            Self::Object(it) => vec![&it.version],
        }
    }

    /// Whether one of these transactions wrote any of its rows.
    pub fn is_written_by(&self, xids: &[u32]) -> bool {
        let class = self.table().map(|table| &table.version);
        self.versions().into_iter().chain(class).any(|version| xids.contains(&version.xmin))
    }
}

impl TableFacts {
    fn carry_on_as(&self, new: &Self, may_move: bool) -> bool {
        let is_vacuumed = self.was_vacuumed_into(new);
        // `VACUUM FULL` writes a column's default into the rows that lacked it.
        let is_filled_in = |old: &ColumnFacts, now: &ColumnFacts| {
            (old.has_missing, now.has_missing, &old.name) == (true, false, &now.name)
                && (new.toast != 0 || now.version.xmin == new.version.xmin)
        };
        let is_kept = |(old, now): (&ColumnFacts, &ColumnFacts)| {
            old.version.is(&now.version) || is_vacuumed && is_filled_in(old, now)
        };
        (&self.name, self.is_logged) == (&new.name, new.is_logged)
            && self.row_type.is(&new.row_type)
            && are_same(&self.parents, &new.parents)
            && self.columns.len() == new.columns.len()
            && self.columns.iter().zip(&new.columns).all(is_kept)
            // Otherwise it may have been unlogged for a while.
            && (self.filenode == new.filenode || may_move || is_vacuumed)
    }

    /// Whether it has a new file by `VACUUM FULL`, which fires no trigger. `ALTER TABLE`'s rewrite
    /// makes a new TOAST table. Where there is none, only the command's number tells the two apart.
    fn was_vacuumed_into(&self, new: &Self) -> bool {
        const VACUUM_SWAPS_FILES_AT: u32 = 2;
        self.filenode != new.filenode
            && self.toast == new.toast
            && (new.toast != 0 || new.version.cmin == VACUUM_SWAPS_FILES_AT)
    }

    /// Those that a detach leaves as they were, and that a partition's facts leave out.
    pub fn dropped_versions(&self) -> impl Iterator<Item = &Version> {
        self.columns.iter().filter(|column| column.name.is_none()).map(|column| &column.version)
    }

    /// Each column's name, with its number.
    pub fn column_names(&self) -> impl Iterator<Item = (&str, u16)> {
        let numbered = self.columns.iter().zip(1..);
        numbered.filter_map(|(column, attnum)| Some((column.name.as_deref()?, attnum)))
    }
}

impl TypeFacts {
    /// How the text of its stored values may have changed.
    pub fn redefinition(&self, new: &Self) -> Option<&'static str> {
        let is_kept = |(oid, version): &(u32, Version)| {
            let found = new.labels.binary_search_by_key(oid, |(oid, _)| *oid);
            found.is_ok_and(|index| new.labels[index].1.is(version))
        };
        if !self.labels.iter().all(is_kept) {
            Some("had a label renamed")
        } else if (&self.attributes, self.last_attnum) != (&new.attributes, new.last_attnum) {
            Some("had an attribute added or dropped")
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A table of one column, by its file, its own version and its column's.
    fn table(filenode: u32, class: &str, column: &str, has_missing: bool) -> Facts {
        let json = serde_json::json!({"Table": {
            "name": {"schema": "s", "name": "t"}, "is_table": true, "is_logged": true,
            "is_partition": false, "has_children": false, "filenode": filenode, "toast": 0,
            "version": class, "row_type": "1 0 (0,1)", "parents": [],
            "columns": [{"name": "a", "has_missing": has_missing, "version": column}],
        }});
        serde_json::from_value(json).unwrap()
    }

    #[test]
    fn only_maintenance_may_lie_between_two_readings() {
        let before = table(1, "5 0 (0,1)", "5 2 (0,7)", true);
        for (what, after, carries_on) in [
            ("a grant", table(1, "9 0 (0,2)", "5 2 (0,7)", true), true),
            ("a rolled-back change", table(1, "5 0 (0,1)", "5 0 (0,7)", true), true),
            ("VACUUM FULL of the catalog", table(1, "5 0 (0,1)", "5 2 (3,1)", true), true),
            ("a later command of its transaction", table(1, "5 0 (0,1)", "5 6 (0,8)", true), false),
            ("VACUUM FULL", table(2, "9 2 (0,2)", "9 8 (0,8)", false), true),
            ("a new type", table(2, "9 7 (0,2)", "9 3 (0,8)", false), false),
            ("a new type, then NOT NULL", table(2, "9 5 (0,2)", "9 11 (0,8)", false), false),
            ("a new type, then a grant", table(2, "10 0 (0,2)", "9 3 (0,8)", false), false),
        ] {
            assert_eq!(before.carry_on_as(&after, false), carries_on, "{what}");
        }
    }
}
