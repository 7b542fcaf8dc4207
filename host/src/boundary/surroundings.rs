//! What else uses the database, and could be hurt by its being witnessed.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::catalog::{Catalog, CatalogTable};
use super::service::Service;
use crate::evidence::name::TableName;

#[derive(Debug, Default, PartialEq, Deserialize)]
pub struct Surroundings {
    pub service: Service,
    pub synchronous_standby_names: String,
    /// `None` when an idle slot is kept for ever.
    pub idle_slot_timeout: Option<String>,
    /// The database's owner, if the ledger exists and that role cannot read it.
    pub owner_without_ledger: Option<String>,
    pub other_publications: Vec<OtherPublication>,
    /// Made since the publication was, and not in it. Partitions and children go by their root.
    pub new_tables: Vec<TableName>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
pub struct OtherPublication {
    pub name: String,
    /// It is another connector's.
    pub is_witnessed: bool,
    pub all_tables: bool,
    pub has_inserts: bool,
    /// Updates or deletes, for which Postgres wants a replica identity that it can publish.
    pub has_updates: bool,
    pub omits_generated_columns: bool,
    pub schemas: Vec<String>,
    pub tables: BTreeMap<u32, Listing>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Deserialize)]
pub struct Listing {
    pub has_column_list: bool,
    pub has_row_filter: bool,
}

/// Another connector's, in the same database.
#[derive(Debug, Deserialize)]
pub struct OtherSlot {
    pub name: String,
    /// Its reader is done with every transaction below this.
    pub oldest_xid: u64,
}

impl OtherPublication {
    pub fn takes_schema(&self, schema: &str) -> bool {
        self.all_tables || self.schemas.iter().any(|name| name == schema)
    }

    /// `None` if it does not publish the table.
    pub fn listing(&self, table: &CatalogTable, catalog: &Catalog) -> Option<Listing> {
        let own = |table: &CatalogTable| {
            let by_schema = self.takes_schema(&table.name.schema).then(Listing::default);
            self.tables.get(&table.oid).copied().or(by_schema)
        };
        let above = || catalog.ancestors(table).into_iter().find_map(own);
        own(table).or_else(|| table.is_partition.then(above).flatten())
    }
}

impl Surroundings {
    /// Whether a WAL sender with this `application_name` counts towards synchronous commits.
    pub fn takes_for_standby(&self, application_name: &str) -> bool {
        let mut is_quoted = false;
        let words = self.synchronous_standby_names.split(move |c: char| {
            is_quoted ^= c == '"';
            !is_quoted && (c.is_whitespace() || ",()".contains(c))
        });
        let mut names = words.filter(|word| !word.is_empty()).map(|word| {
            let inside = word.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            inside.unwrap_or(word).replace("\"\"", "\"")
        });
        names.any(|name| name == "*" || name.eq_ignore_ascii_case(application_name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_or_the_very_name_makes_the_witness_a_standby() {
        let takes = |setting: &str| {
            let synchronous_standby_names = setting.into();
            Surroundings { synchronous_standby_names, ..Default::default() }
                .takes_for_standby("pgwitness")
        };
        for setting in ["*", "ANY 2(a,*)", "FIRST 1 (\"a, b\", PGWITNESS)", "\"*\""] {
            assert!(takes(setting), "{setting}");
        }
        for setting in ["", "a, b", "\"a, *\"", "pgwitness2", "\"\"\"pgwitness\""] {
            assert!(!takes(setting), "{setting}");
        }
    }
}
