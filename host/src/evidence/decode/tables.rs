//! The tables that one line may name.

use std::sync::Arc;

use super::json::check_distinct;
use crate::evidence::table::{Layout, Table};

/// Sorted by name. No two share a name, and neither do two columns of one.
#[derive(Default, Clone)]
pub struct Tables(Arc<[Arc<Table>]>);

impl Tables {
    pub fn new(mut tables: Vec<Arc<Table>>) -> Result<Self, String> {
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        check_distinct("tables", tables.iter().map(|table| &*table.name))?;
        Ok(Self(tables.into()))
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Table>> {
        let found = self.0.binary_search_by(|table| table.name.as_str().cmp(name));
        found.ok().map(|index| &self.0[index])
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.0.iter()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

/// A table's name as records write it. No schema means `public`.
pub fn qualified(name: &str) -> String {
    if name.contains('.') { name.to_owned() } else { format!("public.{name}") }
}

/// Checks a `tables` entry, and fills in the names that a typed one may leave out.
pub fn named(name: &str, mut layout: Layout) -> Result<Layout, String> {
    check_distinct("columns", layout.columns.iter().map(|column| &*column.name))?;
    if layout.schema.is_empty() || layout.name.is_empty() {
        let (schema, name) = name.split_once('.').unwrap_or(("public", name));
        layout.schema = schema.to_owned();
        layout.name = name.to_owned();
    }
    layout.root = layout.root.as_deref().map(qualified);
    layout.known_as = layout.known_as.as_deref().map(qualified);
    layout.also_under = layout.also_under.iter().map(|name| qualified(name)).collect();
    Ok(layout)
}
