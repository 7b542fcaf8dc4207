//! What `init` remembers in the database, as JSON in the comment on its schema. A table would reach
//! other publications' subscribers; a comment does not, and survives a dump and an upgrade.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::catalog::{Catalog, CatalogTable};
use crate::evidence::name::TableName;

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// It has kept notes from the start, so a table that has none had the default identity.
    pub is_complete: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub identities: Vec<Original>,
    /// Those that it has let call `begin_action`, by the publication of the connector that asked.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub service_roles: BTreeMap<String, Vec<String>>,
    /// Those that it has let the witness read, likewise.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub mirrored_tables: BTreeMap<String, Vec<TableName>>,
}

/// A table's replica identity from before it was watched.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Original {
    pub table: TableName,
    /// The database's and the table's. They outlast a rename, and the name outlasts a restore.
    pub oids: (u32, u32),
    pub identity: Identity,
    /// Of the index that `identity` names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index_oid: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Identity {
    Default,
    Nothing,
    Full,
    Index(String),
}

impl Notes {
    pub fn read(comment: Option<&str>) -> Self {
        comment.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    /// By oid in this database, for the tables given.
    pub fn identities_of<'a>(
        &self,
        catalog: &Catalog,
        tables: impl Iterator<Item = &'a CatalogTable>,
    ) -> BTreeMap<u32, &Original> {
        let (mut by_oid, mut by_name) = (BTreeMap::new(), BTreeMap::new());
        for original in &self.identities {
            let (database, table) = original.oids;
            if database == catalog.database.0 && catalog.tables.contains_key(&table) {
                by_oid.insert(table, original);
            } else {
                by_name.insert(&original.table, original);
            }
        }
        let find = |table: &CatalogTable| {
            Some((table.oid, *by_oid.get(&table.oid).or(by_name.get(&table.name))?))
        };
        tables.filter_map(find).collect()
    }
}
