//! A rule's message, with placeholders in braces.

use pgwitness_sdk::{Change, Error, Result, TableName, Transaction};

use crate::reference::{Fact, Reference};

/// A longer value would push the rest of the message past the host's limit.
const MAX_VALUE_BYTES: usize = 200;

pub struct Template(Vec<Piece>);

enum Piece {
    Text(String),
    Table,
    Key,
    Reference(Reference),
}

impl Template {
    pub fn parse(mut rest: &str, table: &TableName) -> Result<Self> {
        let mut pieces = Vec::new();
        while let Some((text, after)) = rest.split_once('{') {
            pieces.push(Piece::Text(text.replace("}}", "}")));
            if let Some(after) = after.strip_prefix('{') {
                pieces.push(Piece::Text("{".to_owned()));
                rest = after;
                continue;
            }
            let (name, after) = after
                .split_once('}')
                .ok_or_else(|| Error::new("a `{` is not closed: write `{{` for a brace"))?;
            pieces.push(placeholder(name.trim(), table)?);
            rest = after;
        }
        pieces.push(Piece::Text(rest.replace("}}", "}")));
        Ok(Self(pieces))
    }

    pub fn render(&self, tx: &Transaction, change: &Change) -> String {
        let render = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Table => change.table().root().to_owned(),
            Piece::Key => {
                change.key().map_or_else(|| "<no key>".to_owned(), |key| shortened(key.to_string()))
            }
            Piece::Reference(reference) => reference.read(tx, change, |fact| match fact {
                Fact::Cell { value, .. } => shortened(value.to_string()),
                Fact::Operation(operation) => operation.to_string(),
                Fact::Columns(columns) => columns.join(", "),
                Fact::Time(at) => at.to_string(),
            }),
        };
        self.0.iter().map(render).collect()
    }
}

fn placeholder(name: &str, table: &TableName) -> Result<Piece> {
    match (name, name.split_once('.')) {
        ("table", _) => Ok(Piece::Table),
        ("key", _) => Ok(Piece::Key),
        (_, Some((row, field))) => Reference::field(row, field, table).map(Piece::Reference),
        (_, None) => Reference::bare(name).map(Piece::Reference).ok_or_else(|| {
            Error::new(format!(
                "`{{{name}}}` is unknown: use table, key, op, changed, committed_at, old.COLUMN, new.COLUMN or action.COLUMN"
            ))
        }),
    }
}

fn shortened(mut text: String) -> String {
    if text.len() > MAX_VALUE_BYTES {
        text.truncate(text.floor_char_boundary(MAX_VALUE_BYTES));
        text.push('…');
    }
    text
}
