//! The ways in which the catalogs, as they stand, fall short of the boundary.

use std::collections::HashSet;
use std::fmt;

use super::Scope;
use super::catalog::{Catalog, CatalogTable, TableKind, Watched};
use super::gap_code as code;
use crate::evidence::name::TableName;
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    NoPublication,
    AllTables,
    OperationsLeftOut,
    ViaRoot,
    NoTable,
    NotATable,
    Unlogged,
    Unpublished,
    /// Its changes arrive, through its published root.
    PartitionNotNamed,
    Narrowed,
    IdentityNotFull,
}

#[derive(Debug, Clone)]
pub struct Defect {
    pub flaw: Flaw,
    /// The publication's name, or the table's.
    subject: String,
    /// The table and its root, as records name them. Empty when all are affected.
    pub tables: Vec<String>,
    /// About a partition or child that the config does not name.
    inherited: bool,
}

impl Defect {
    /// The code of the gap that stays open while it lasts, if it hides changes from the stream.
    pub fn gap_code(&self) -> Option<&'static str> {
        match self.flaw {
            Flaw::PartitionNotNamed | Flaw::IdentityNotFull => None,
            Flaw::NoPublication => Some(code::PUBLICATION_GAP),
            Flaw::NoTable => Some(code::TABLE_REPLACED),
            _ if self.inherited => Some(code::PARTITIONS_CHANGED),
            _ => Some(code::PUBLICATION_CHANGED),
        }
    }

    /// Partitions come and go as the application runs, so theirs do not stop a host from resuming.
    pub fn blocks_restart(&self) -> bool {
        !self.inherited
    }

    /// Whether it is that this table does not exist.
    pub fn is_absence_of(&self, table: &TableName) -> bool {
        self.flaw == Flaw::NoTable && self.tables.iter().any(|name| table.is(name))
    }

    pub fn is_about_publication(&self) -> bool {
        !matches!(
            self.flaw,
            Flaw::NoTable | Flaw::NotATable | Flaw::Unlogged | Flaw::IdentityNotFull
        )
    }

    pub fn fix(&self) -> String {
        let subject = &self.subject;
        match self.flaw {
            Flaw::AllTables => "Drop it, or name another in witness.publication, then run `pgwitness init --apply`".into(),
            Flaw::NoTable if subject != crate::evidence::name::LEDGER => {
                "Create the table, or correct its name in witness.watched_tables, with double quotes to keep capitals".into()
            }
            Flaw::NotATable => "Watch only ordinary and partitioned tables".into(),
            Flaw::Unlogged => format!("Run ALTER TABLE {subject} SET LOGGED"),
            _ => super::RUN_INIT.into(),
        }
    }
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = &self.subject;
        match self.flaw {
            Flaw::NoPublication => write!(f, "the publication {subject} does not exist"),
            Flaw::AllTables => write!(
                f,
                "the publication {subject} is FOR ALL TABLES, which a table can leave by SET UNLOGGED"
            ),
            Flaw::OperationsLeftOut => write!(
                f,
                "the publication {subject} does not publish all of insert, update, delete and truncate"
            ),
            Flaw::ViaRoot => write!(
                f,
                "the publication {subject} publishes via the partition root, which loses truncates"
            ),
            Flaw::NoTable => write!(f, "the table {subject} does not exist"),
            Flaw::NotATable => {
                write!(f, "{subject} is not a table, so its changes are not in the WAL")
            }
            Flaw::Unlogged => write!(f, "{subject} is unlogged, so its changes are not in the WAL"),
            Flaw::Unpublished => write!(f, "{subject} is not in the publication"),
            Flaw::PartitionNotNamed => {
                write!(f, "the partition {subject} is not in the publication by name")
            }
            Flaw::Narrowed => {
                write!(f, "{subject} is published with a row filter or a column list")
            }
            Flaw::IdentityNotFull => write!(f, "{subject} does not have REPLICA IDENTITY FULL"),
        }
    }
}

pub fn find(catalog: &Catalog, scope: &Scope) -> Vec<Defect> {
    let publication_flaws = match &catalog.publication {
        None => vec![Flaw::NoPublication],
        Some(publication) => [
            publication.all_tables.then_some(Flaw::AllTables),
            (!publication.all_operations).then_some(Flaw::OperationsLeftOut),
            publication.via_root.then_some(Flaw::ViaRoot),
        ]
        .into_iter()
        .flatten()
        .collect(),
    };
    let overall = |flaw| Defect {
        flaw,
        subject: scope.publication.clone(),
        tables: Vec::new(),
        inherited: false,
    };
    let mut defects: Vec<_> = publication_flaws.into_iter().map(overall).collect();

    let named: HashSet<_> = scope.watched.iter().collect();
    let about = |flaw, name: &TableName, root: Option<&CatalogTable>| Defect {
        flaw,
        subject: name.typed(),
        tables: root
            .map(|root| &root.name)
            .into_iter()
            .chain([name])
            .map(TableName::to_string)
            .collect(),
        inherited: root.is_some() && !named.contains(name),
    };
    let watched = catalog.watched(scope);
    let present: HashSet<_> = watched.values().map(|watched| &watched.table.name).collect();
    let missing = scope.watched_and_ledger().filter(|name| !present.contains(name));
    defects.extend(missing.map(|name| about(Flaw::NoTable, &name, None)));
    for &Watched { table, root } in watched.values() {
        // Naming a partition stops SET UNLOGGED, which the DDL log reports instead.
        let is_needless = |flaw: &Flaw| {
            *flaw == Flaw::PartitionNotNamed && scope.ddl_log && !named.contains(&table.name)
        };
        let flaws = table_flaws(catalog, table).filter(|flaw| !is_needless(flaw));
        defects.extend(flaws.map(|flaw| about(flaw, &table.name, root)));
    }
    defects
}

fn table_flaws(catalog: &Catalog, table: &CatalogTable) -> impl Iterator<Item = Flaw> + use<> {
    let named_tables =
        catalog.publication.as_ref().is_some_and(|publication| !publication.all_tables);
    let membership = match &table.member {
        _ if table.kind == TableKind::Other => Some(Flaw::NotATable),
        _ if !table.logged => Some(Flaw::Unlogged),
        _ if !named_tables => None,
        Some(member) => member.narrowed.then_some(Flaw::Narrowed),
        None if published_through_parent(catalog, table) => Some(Flaw::PartitionNotNamed),
        None => Some(Flaw::Unpublished),
    };
    let identity = (table.kind == TableKind::Ordinary && !table.full_identity)
        .then_some(Flaw::IdentityNotFull);
    membership.into_iter().chain(identity)
}

fn published_through_parent(catalog: &Catalog, table: &CatalogTable) -> bool {
    let published = |parent: &CatalogTable| {
        parent.member.is_some() || published_through_parent(catalog, parent)
    };
    table.is_partition && catalog.parents(table).any(published)
}

/// Sensitive columns that the catalogs do not have: a misspelt one would leave the real one bare.
/// `was_seen` excuses one that has been renamed or dropped since.
pub fn unknown_sensitive_column(
    catalog: &Catalog,
    scope: &Scope,
    was_seen: impl Fn(&crate::evidence::name::ColumnName) -> bool,
) -> Option<String> {
    let tables = catalog.by_name();
    scope.sensitive.iter().filter(|name| !was_seen(name)).find_map(|name| {
        let problem = match tables.get(&name.table) {
            None if scope.watched.contains(&name.table) => return None,
            None => format!("there is no table {}", name.table.typed()),
            Some(table) if table.columns.iter().any(|column| column.name == name.column) => return None,
            Some(table) => {
                let nearest = text::suggestion(&name.column, table.columns.iter().map(|c| &*c.name));
                format!("that table has no such column{nearest}")
            }
        };
        Some(format!(
            "witness.sensitive_columns names {}, but {problem}; correct it, with double quotes to keep capitals",
            name.typed()
        ))
    })
}
