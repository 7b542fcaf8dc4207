//! The mirrored rows of a test, and the answers to lookups in them.

use std::collections::BTreeMap;

use super::assembled::{infer_table, pack_insert};
use super::builder::{TypedChange, TypedRow};
use super::cell::Cell;
use super::{Boundary, not_sent};
use crate::host::{Moment, PackedAnswer};
use crate::{Decimal, Operation, Table};

/// The tables whose rows are known.
#[derive(Clone, Default)]
pub(super) struct Mirror(BTreeMap<String, Rows>);

#[derive(Clone)]
struct Rows {
    /// The key's columns, each with its type.
    key: Vec<(String, String)>,
    by_key: BTreeMap<Vec<String>, TypedRow>,
}

impl Mirror {
    pub(super) fn list(&mut self, name: String, listed: Vec<TypedRow>, boundary: &Boundary) {
        boundary.check_mirrored(&name).unwrap_or_else(|cause| panic!("{cause}"));
        let key = match boundary.find(&name) {
            Some(table) => typed_key(table),
            None if listed.is_empty() => vec![("id".to_owned(), "text".to_owned())],
            None => typed_key(&infer_table(&name, listed.iter())),
        };
        assert!(!key.is_empty(), "{name} has no key: add an `id`, or use `Boundary::key`");
        let mut rows = Rows { key, by_key: BTreeMap::new() };
        for row in listed {
            let key = rows.key_of(&row).unwrap_or_else(|| panic!("a row of {name} lacks its key"));
            rows.by_key.insert(key, row);
        }
        self.0.insert(name, rows);
    }

    pub(super) fn apply(&mut self, change: &TypedChange, boundary: &Boundary) {
        let root = boundary.find(&change.table).map_or(change.table.as_str(), Table::root);
        let Some(rows) = self.0.get_mut(root) else { return };
        let is_followed = match change.operation {
            // Listed rows do not say which partition they are in.
            Operation::Truncate if root != change.table => false,
            Operation::Truncate => {
                rows.by_key.clear();
                true
            }
            _ => rows.apply(change).is_some(),
        };
        if !is_followed {
            self.0.remove(root);
        }
    }
}

impl Rows {
    /// `None` if an image lacks the key.
    fn apply(&mut self, change: &TypedChange) -> Option<()> {
        let key = self.key_of(change.old.as_ref().or(change.new.as_ref())?)?;
        let mut row = self.by_key.remove(&key).unwrap_or_default();
        if let Some(new) = &change.new {
            row.extend(new.clone().into_iter().filter(|(_, value)| *value != not_sent()));
            self.by_key.insert(self.key_of(&row)?, row);
        }
        Some(())
    }

    fn key_of(&self, row: &TypedRow) -> Option<Vec<String>> {
        let part = |(column, type_name): &(String, String)| {
            let text = String::from_utf8(Cell::new(row.get(column)?).bytes).ok()?;
            Some(comparable(&text, type_name))
        };
        self.key.iter().map(part).collect()
    }
}

fn typed_key(table: &Table) -> Vec<(String, String)> {
    let with_type = |name: &String| {
        let position = table.position(name).unwrap_or_else(|cause| panic!("{cause}"));
        (name.clone(), table.columns[position].type_name.clone())
    };
    table.key.iter().map(with_type).collect()
}

/// One text for all spellings of a value, for the types that the host matches by value.
fn comparable(text: &str, type_name: &str) -> String {
    match (type_name, text.parse::<Decimal>()) {
        ("int2" | "int4" | "int8" | "numeric", Ok(number)) => match number.to_string() {
            whole if !whole.contains('.') => whole,
            fraction => fraction.trim_end_matches('0').trim_end_matches('.').to_owned(),
        },
        ("uuid", _) => text.replace(['-', '{', '}'], "").to_lowercase(),
        ("bpchar", _) => text.trim_end_matches(' ').to_owned(),
        _ => text.to_owned(),
    }
}

/// The mirror on both sides of one transaction.
pub(super) struct Lookups {
    before: Mirror,
    after: Mirror,
    boundary: Boundary,
    layouts: BTreeMap<String, (u64, Table)>,
}

impl Lookups {
    pub(super) fn new(
        before: Mirror,
        after: Mirror,
        boundary: &Boundary,
        mut layout_id: impl FnMut(&Table) -> u64,
    ) -> Self {
        let mut layouts = BTreeMap::new();
        for name in before.0.keys() {
            let both = [&before, &after].into_iter().filter_map(|mirror| mirror.0.get(name));
            let rows = both.flat_map(|rows| rows.by_key.values());
            let table = boundary.find(name).cloned().unwrap_or_else(|| infer_table(name, rows));
            layouts.insert(name.clone(), (layout_id(&table), table));
        }
        Self { before, after, boundary: boundary.clone(), layouts }
    }

    pub(super) fn answer(
        &self,
        table: &str,
        key: &[String],
        moment: Moment,
    ) -> Result<PackedAnswer, String> {
        self.boundary.check_mirrored(table)?;
        let mirror = match moment {
            Moment::Before => &self.before,
            Moment::After => &self.after,
        };
        let Some(rows) = mirror.0.get(table) else {
            let reason = format!("a row of {table} is unknown, because its rows are not listed");
            return Ok(PackedAnswer::Unknown(reason));
        };
        if key.len() != rows.key.len() {
            let (columns, given) = (rows.key.len(), key.len());
            return Err(format!("the key of {table} has {columns} columns, not {given}"));
        }
        let parts = key.iter().zip(&rows.key);
        let key: Vec<_> = parts.map(|(text, (_, type_name))| comparable(text, type_name)).collect();
        let Some(row) = rows.by_key.get(&key) else { return Ok(PackedAnswer::Missing) };
        let (id, layout) = &self.layouts[table];
        Ok(PackedAnswer::Found((*id, pack_insert(row, layout, &self.boundary))))
    }

    pub(super) fn layout(&self, table: &str) -> Table {
        self.layouts[table].1.clone()
    }
}
