//! A table's layout, with the text that every change of it needs prepared once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use super::canonical::{self, key_order};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type", default)]
    pub type_name: String,
}

/// An entry of a record's `tables`.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layout {
    pub schema: String,
    pub name: String,
    /// The watched table that this is a partition or child of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<String>,
    pub key: Vec<String>,
    pub columns: Vec<Column>,
}

impl Layout {
    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|known| known.name == column)
    }
}

#[derive(Debug)]
pub struct Table {
    /// Unique in this process, so that a plugin can cache the layout.
    pub id: u64,
    /// `schema.name`, unquoted.
    pub name: String,
    pub layout: Layout,
    pub(super) name_json: Vec<u8>,
    pub(super) layout_json: Vec<u8>,
    /// Each column's name as a JSON string.
    pub(super) column_json: Vec<Vec<u8>>,
    /// Column positions in the order of RFC 8785.
    pub(super) sorted: Vec<usize>,
    /// The same, for the key's columns only.
    pub(super) sorted_key: Vec<usize>,
}

impl Table {
    pub fn new(layout: Layout) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let name = format!("{}.{}", layout.schema, layout.name);
        let column = |position: usize| &layout.columns[position].name;
        let mut sorted: Vec<usize> = (0..layout.columns.len()).collect();
        sorted.sort_by(|&a, &b| key_order(column(a), column(b)));
        let mut key: Vec<_> = layout.key.iter().collect();
        key.sort();
        Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            name_json: canonical::of(&name),
            layout_json: canonical::of(&layout),
            column_json: layout.columns.iter().map(|column| canonical::of(&column.name)).collect(),
            sorted_key: sorted
                .iter()
                .copied()
                .filter(|&i| key.binary_search(&column(i)).is_ok())
                .collect(),
            sorted,
            name,
            layout,
        })
    }

    /// As [`Layout::position`], but quick however wide the table is.
    pub(super) fn position(&self, column: &str) -> Option<usize> {
        let order = |&i: &usize| key_order(&self.layout.columns[i].name, column);
        self.sorted.binary_search_by(order).ok().map(|found| self.sorted[found])
    }

    /// The name that policies and lists use: a partition's root, or the table's own.
    pub fn policy_name(&self) -> &str {
        self.layout.root.as_deref().unwrap_or(&self.name)
    }

    /// Whether a filter on `name` selects this table.
    pub fn matches(&self, name: &str) -> bool {
        self.name == name || self.layout.root.as_deref() == Some(name)
    }

    pub fn key_positions(&self) -> &[usize] {
        &self.sorted_key
    }
}
