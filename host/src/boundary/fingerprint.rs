//! The versions of the catalog rows that make up the boundary, as of the last look.
//!
//! It is kept in the store, so that what happens while the host is down still shows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Scope;
use super::catalog::{Catalog, CatalogTable, RowVersion, TableKind};
use crate::evidence::Lsn;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub publication: Option<RowVersion>,
    pub begin_action: Option<RowVersion>,
    pub begin_action_owner: Option<String>,
    /// Every table that a look describes, by oid.
    pub tables: BTreeMap<u32, KnownTable>,
    /// Tables that left the boundary at a look that the stream has not reached yet.
    pub former: BTreeMap<u32, FormerTable>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KnownTable {
    pub name: String,
    pub watched: bool,
    pub root: Option<String>,
    pub partitioned: bool,
    pub filenode: u32,
    pub row_type_xmin: u32,
    pub member: Option<RowVersion>,
    pub parents: Vec<RowVersion>,
    pub key: Vec<String>,
    /// Every name that a column was seen under, dropped and renamed ones included.
    pub columns: BTreeMap<String, KnownColumn>,
    /// The columns that were ever seen under a sensitive name, with that name.
    pub sensitive: BTreeMap<u16, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct KnownColumn {
    pub attnum: u16,
    pub xmin: u32,
    pub default_oid: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FormerTable {
    pub table: KnownTable,
    pub until: Lsn,
}

impl KnownTable {
    pub fn policy_name(&self) -> &str {
        self.root.as_deref().unwrap_or(&self.name)
    }

    fn of(
        table: &CatalogTable,
        root: Option<&CatalogTable>,
        before: Option<&Self>,
        scope: &Scope,
    ) -> Self {
        let (name, root) = (table.name.to_string(), root.map(|root| root.name.to_string()));
        let mut columns = before.map(|known| known.columns.clone()).unwrap_or_default();
        let mut sensitive = before.map(|known| known.sensitive.clone()).unwrap_or_default();
        let configured: Vec<_> = scope.sensitive_in(&name, root.as_deref()).collect();
        // A table that is renamed for a while keeps its secrets; only the config can lift them.
        sensitive.retain(|_, known| scope.sensitive.iter().any(|name| name.column == *known));
        for column in &table.columns {
            let known = KnownColumn {
                attnum: column.attnum,
                xmin: column.xmin,
                default_oid: column.default_oid,
            };
            columns
                .values_mut()
                .filter(|alias| alias.attnum == known.attnum)
                .for_each(|alias| *alias = known);
            columns.insert(column.name.clone(), known);
        }
        for (name, column) in columns.iter().filter(|(name, _)| configured.contains(&name.as_str()))
        {
            sensitive.insert(column.attnum, name.clone());
        }
        Self {
            watched: root.is_some() || scope.watches(&name),
            name,
            root,
            partitioned: table.kind == TableKind::Partitioned,
            filenode: table.filenode,
            row_type_xmin: table.row_type_xmin,
            member: table.member.as_ref().map(|member| member.version),
            parents: table.parents.clone(),
            key: table.key.clone(),
            columns,
            sensitive,
        }
    }
}

impl Fingerprint {
    /// Takes a fingerprint at a look that ended at `now`, carrying over what `before` knew.
    pub fn take(catalog: &Catalog, scope: &Scope, before: Option<&Self>, now: Lsn) -> Self {
        let watched = catalog.watched(scope);
        let mut tables: BTreeMap<_, _> = (catalog.tables.values())
            .map(|table| {
                let root = watched.get(&table.oid).and_then(|watched| watched.root);
                let earlier = before
                    .and_then(|before| before.tables.get(&table.oid).or(before.table(table.oid)));
                (table.oid, KnownTable::of(table, root, earlier, scope))
            })
            .collect();
        for table in catalog.tables.values() {
            inherit_secrets(catalog, table, &mut tables);
        }
        let mut former = before.map(|before| before.former.clone()).unwrap_or_default();
        for (oid, table) in before.iter().flat_map(|before| &before.tables) {
            if table.watched && !tables.get(oid).is_some_and(|now| now.watched) {
                former.insert(*oid, FormerTable { table: table.clone(), until: now });
            }
        }
        former.retain(|oid, former| {
            scope.watches(former.table.policy_name())
                && !tables.get(oid).is_some_and(|now| now.watched)
        });
        Self {
            publication: catalog.publication.as_ref().map(|publication| publication.version),
            begin_action: catalog.begin_action.as_ref().map(|function| function.version),
            begin_action_owner: catalog
                .begin_action
                .as_ref()
                .map(|function| function.owner.clone()),
            tables,
            former,
        }
    }

    /// What is known of a table as of the stream's position.
    pub fn table(&self, oid: u32) -> Option<&KnownTable> {
        self.former.get(&oid).map(|former| &former.table).or(self.tables.get(&oid))
    }
}

/// A column is sensitive if it is in any ancestor, watched or not, under the name it has now.
fn inherit_secrets(catalog: &Catalog, table: &CatalogTable, known: &mut BTreeMap<u32, KnownTable>) {
    let mut ancestors: Vec<_> = catalog.parents(table).collect();
    let mut inherited = Vec::new();
    while let Some(ancestor) = ancestors.pop() {
        ancestors.extend(catalog.parents(ancestor));
        for column in &ancestor.columns {
            let configured =
                known.get(&ancestor.oid).and_then(|it| it.sensitive.get(&column.attnum));
            let own = || table.columns.iter().find(|own| own.name == column.name);
            inherited.extend(configured.and_then(|name| Some((own()?.attnum, name.clone()))));
        }
    }
    known.entry(table.oid).and_modify(|table| table.sensitive.extend(inherited));
}

/// A hash of the names and types that a Relation message carries. It is stored, so it must not change.
pub fn shape<'a>(columns: impl Iterator<Item = (&'a str, u32, i32)>) -> u64 {
    let mut bytes = Vec::new();
    for (name, type_oid, type_modifier) in columns {
        bytes.extend(
            name.bytes()
                .chain([0])
                .chain(type_oid.to_le_bytes())
                .chain(type_modifier.to_le_bytes()),
        );
    }
    xxhash_rust::xxh3::xxh3_64(&bytes)
}
