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
    /// Its name in the boundary in force, if that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known_as: Option<String>,
    /// The host cannot tell which of the boundary's columns this is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
}

impl Column {
    pub fn new(name: String, type_name: String) -> Self {
        Self { name, type_name, known_as: None, uncertain: false }
    }

    pub fn name_in_boundary(&self) -> &str {
        self.known_as.as_deref().unwrap_or(&self.name)
    }
}

/// An entry of a record's `tables`.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layout {
    pub schema: String,
    pub name: String,
    /// Its name in the boundary in force, if that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_as: Option<String>,
    /// The highest watched table that this is a partition or child of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<String>,
    /// The other tables of the boundary that it is a partition or child of, at any depth.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_under: Vec<String>,
    pub key: Vec<String>,
    /// The stream leaves out part of its primary key, or the key changed about the time of the write.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub key_unknown: bool,
    pub columns: Vec<Column>,
}

impl Layout {
    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|known| known.name == column)
    }

    /// The root, then the others.
    pub fn ancestors(&self) -> impl Iterator<Item = &str> + Clone {
        self.root.iter().chain(&self.also_under).map(String::as_str)
    }
}

#[derive(Debug)]
pub struct Table {
    /// Unique in this process, so that a plugin can cache the layout.
    pub id: u64,
    /// `schema.name`, unquoted.
    pub name: String,
    pub layout: Layout,
    as_in_boundary: bool,
    pub(super) name_json: Vec<u8>,
    pub(super) layout_json: Vec<u8>,
    /// Each column's name as a JSON string.
    pub(super) column_json: Vec<Vec<u8>>,
    /// For each column, what comes before a text value of it in an image.
    pub(super) before_text: Vec<Vec<u8>>,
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
        let column_json: Vec<_> = layout.columns.iter().map(|it| canonical::of(&it.name)).collect();
        Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            as_in_boundary: layout.known_as.is_none()
                && layout.columns.iter().all(|it| it.known_as.is_none() && !it.uncertain),
            name_json: canonical::of(&name),
            layout_json: canonical::of(&layout),
            before_text: (column_json.iter())
                .map(|name| [b",", &name[..], br#":{"t":""#].concat())
                .collect(),
            column_json,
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

    /// Whether it and its columns are surely those of the same names in the boundary.
    pub fn is_as_in_boundary(&self) -> bool {
        self.as_in_boundary
    }

    pub fn name_in_boundary(&self) -> &str {
        self.layout.known_as.as_deref().unwrap_or(&self.name)
    }

    /// Every name that selects this table: in a policy, a search or an index alike.
    pub fn selecting_names(&self) -> impl Iterator<Item = &str> + Clone {
        let own = std::iter::once(&self.name).chain(&self.layout.known_as);
        own.map(String::as_str).chain(self.layout.ancestors())
    }

    pub fn is_selected_by(&self, name: &str) -> bool {
        self.selecting_names().any(|selecting| selecting == name)
    }

    pub fn key_positions(&self) -> &[usize] {
        &self.sorted_key
    }
}
