//! Which tables can be mirrored.

use super::Scope;
use super::catalog::{Catalog, CatalogTable, TableKind};

/// The table and all below it, by rising oid.
pub fn with_descendants<'a>(catalog: &'a Catalog, table: &CatalogTable) -> Vec<&'a CatalogTable> {
    let is_below =
        |other: &CatalogTable| catalog.ancestors(other).iter().any(|it| it.oid == table.oid);
    catalog.tables.values().filter(|other| other.oid == table.oid || is_below(other)).collect()
}

/// Why its rows cannot be looked up by key. `is_sensitive` is asked of each column of the key.
pub fn obstacle(
    catalog: &Catalog,
    table: &CatalogTable,
    is_sensitive: impl Fn(&str) -> bool,
) -> Option<String> {
    let mut key = table.columns.iter().filter(|column| table.key.contains(&column.name));
    let why = if table.key.is_empty() {
        "it has no primary key"
    } else if table.key_is_deferrable {
        "its primary key is deferrable, so two rows can share it for a while"
    } else if key.clone().any(|column| !catalog.is_sent(column)) {
        "its primary key has a generated column, which the stream leaves out"
    } else if key.any(|column| is_sensitive(&column.name)) {
        "its primary key has a sensitive column"
    } else if table.kind == TableKind::Ordinary && with_descendants(catalog, table).len() > 1 {
        "it has inheritance children, whose keys can repeat its own"
    } else {
        return None;
    };
    Some(format!("{} cannot be mirrored: {why}", table.name.typed()))
}

/// The same for each mirrored table that exists, by what the config lists as sensitive.
pub fn obstacles(catalog: &Catalog, scope: &Scope) -> Vec<String> {
    let of = |table: &CatalogTable| {
        let family = [with_descendants(catalog, table), catalog.ancestors(table)].concat();
        let listed =
            scope.sensitive.iter().filter(|it| family.iter().any(|kin| kin.name == it.table));
        obstacle(catalog, table, |column| listed.clone().any(|it| it.column == column))
    };
    scope.mirrored.iter().filter_map(|name| of(catalog.table(name)?)).collect()
}
