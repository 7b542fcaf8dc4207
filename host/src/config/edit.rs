//! Changes a config's table and column lists, leaving its comments and the rest as they are.

use anyhow::{Context, Result};
use serde::{Deserialize, Deserializer};
use toml_edit::{Array, DocumentMut, Item, TableLike, Value};

/// Each list that is given replaces the config's.
#[derive(Debug, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ListChanges {
    #[serde(default, deserialize_with = "given")]
    #[schema(nullable = false)]
    watched_tables: Option<Vec<String>>,
    #[serde(default, deserialize_with = "given")]
    #[schema(nullable = false)]
    writable_tables: Option<Vec<String>>,
    #[serde(default, deserialize_with = "given")]
    #[schema(nullable = false)]
    sensitive_columns: Option<Vec<String>>,
}

/// `null` is refused, since it could as well be meant to empty a list as to leave it.
fn given<'de, D: Deserializer<'de>>(list: D) -> Result<Option<Vec<String>>, D::Error> {
    Vec::deserialize(list).map(Some)
}

impl ListChanges {
    pub fn applied_to(&self, text: &str) -> Result<String> {
        // The parser's own error quotes the line, which may hold a secret.
        let mut document: DocumentMut =
            text.parse().ok().context("the config file is not valid TOML")?;
        replace(document.as_table_mut(), "writable_tables", self.writable_tables.as_deref());
        let witness = document.get_mut("witness").and_then(Item::as_table_like_mut);
        let witness = witness.context("the config file has no [witness] table")?;
        replace(witness, "watched_tables", self.watched_tables.as_deref());
        replace(witness, "sensitive_columns", self.sensitive_columns.as_deref());
        Ok(document.to_string())
    }
}

fn replace(table: &mut dyn TableLike, key: &str, names: Option<&[String]>) {
    let Some(names) = names else { return };
    let item = table.entry(key).or_insert(Item::Value(Array::new().into()));
    let Some(array) = item.as_array_mut() else {
        *item = Item::Value(names.iter().collect::<Value>());
        return;
    };
    // Entries that stay are left in place, with the comments around them.
    for index in (0..array.len()).rev() {
        let entry = array.get(index).and_then(Value::as_str);
        if !entry.is_some_and(|entry| names.iter().any(|name| name == entry)) {
            remove_keeping_comments(array, index);
        }
    }
    for name in names {
        if !array.iter().any(|entry| entry.as_str() == Some(name)) {
            push_after_comments(array, name);
        }
    }
}

/// A comment that ends a line is stored before the next entry, or as the array's trailing text.
fn remove_keeping_comments(array: &mut Array, index: usize) {
    let removed = array.remove(index);
    let before = prefix(&removed);
    let Some((comments, _)) = before.rsplit_once('\n').filter(|_| before.contains('#')) else {
        return;
    };
    match array.get_mut(index) {
        Some(next) => {
            let joined = format!("{comments}\n{}", prefix(next).trim_start_matches(['\r', '\n']));
            next.decor_mut().set_prefix(joined);
        }
        None => {
            let trailing = array.trailing().as_str().unwrap_or_default();
            array
                .set_trailing(format!("{comments}\n{}", trailing.trim_start_matches(['\r', '\n'])));
        }
    }
}

fn push_after_comments(array: &mut Array, name: &str) {
    let trailing = array.trailing().as_str().unwrap_or_default().to_owned();
    if trailing.contains('\n') {
        array.push_formatted(Value::from(name).decorated(format!("{trailing}    "), ""));
        array.set_trailing("\n");
        array.set_trailing_comma(true);
    } else {
        array.push(name);
    }
}

fn prefix(entry: &Value) -> &str {
    entry.decor().prefix().and_then(|text| text.as_str()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_survive_adding_and_removing() {
        let before = "[witness]\nwatched_tables = [\n    \"a\", # first\n    \"b\",\n    \"c\", # third\n] # end\n";
        let changes: ListChanges =
            serde_json::from_str(r#"{"watched_tables":["a","c","d"]}"#).unwrap();
        let after = "[witness]\nwatched_tables = [\n    \"a\", # first\n    \"c\", # third\n    \"d\",\n] # end\n";
        assert_eq!(changes.applied_to(before).unwrap(), after);
    }
}
