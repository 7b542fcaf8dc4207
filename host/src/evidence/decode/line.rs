//! A transaction line as written, by the host or by hand, before anything is derived from it.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::json::{self, Entries, Str};
use crate::evidence::attribution::{Action, Attribution};
use crate::evidence::conceal::parse_sha256;
use crate::evidence::op::{Counts, Op};
use crate::evidence::table::Table;
use crate::evidence::transaction::LogicalMessage;
use crate::evidence::{Lsn, Time, Value};
use crate::text;

pub type Image<'a> = Entries<'a, &'a RawValue>;

#[derive(Deserialize)]
pub struct TransactionLine<'a> {
    pub v: Option<u64>,
    pub commit_lsn: Option<Lsn>,
    #[serde(default)]
    pub xid: u32,
    pub committed_at: Option<Time>,
    pub class: Option<Attribution>,
    #[serde(borrow)]
    pub action: Option<Entries<'a, &'a RawValue>>,
    pub total: Option<u64>,
    #[serde(default)]
    pub flags: Vec<String>,
    pub counts: Option<Entries<'a, Counts>>,
    pub changed_columns: Option<Entries<'a, Entries<'a, u64>>>,
    pub tables: Option<&'a RawValue>,
    pub changes: Vec<ChangeLine<'a>>,
    #[serde(default)]
    pub messages: Vec<MessageLine<'a>>,
    pub changes_digest: Option<Str<'a>>,
}

/// A `changes` record.
#[derive(Deserialize)]
pub struct PartLine<'a> {
    pub commit_lsn: Lsn,
    pub committed_at: Time,
    #[serde(borrow)]
    pub tables: &'a RawValue,
    pub changes: Vec<ChangeLine<'a>>,
    pub whole: bool,
}

#[derive(Deserialize)]
pub struct ChangeLine<'a> {
    pub seq: Option<u64>,
    #[serde(borrow)]
    op: Str<'a>,
    pub table: Str<'a>,
    pub key: Option<&'a RawValue>,
    pub old: Option<Image<'a>>,
    pub new: Option<Image<'a>>,
    pub repeat: Option<u64>,
}

#[derive(Deserialize)]
pub struct MessageLine<'a> {
    pub prefix: String,
    #[serde(borrow)]
    content: &'a RawValue,
    content_hex: Option<Str<'a>>,
    #[serde(default)]
    pub after_seq: u64,
}

impl TransactionLine<'_> {
    pub fn action(&self) -> Result<Option<Action>, String> {
        let field = |(column, raw): &(Cow<'_, str>, &RawValue)| match value(raw)? {
            Value::Text(text) => Ok((column.to_string(), Some(text.into_owned()))),
            Value::Null => Ok((column.to_string(), None)),
            _ => Err(format!("action.{column} must be a string")),
        };
        self.action.as_ref().map(|action| action.0.iter().map(field).collect()).transpose()
    }
}

impl ChangeLine<'_> {
    /// The operation, once the images are seen to fit it.
    pub fn op(&self) -> Result<Op, String> {
        let typed = &*self.op.0;
        let named = |op: &Op| typed == op.into_str() || typed.eq_ignore_ascii_case(op.word());
        let op = Op::ALL.into_iter().find(named).ok_or_else(|| {
            format!("op `{typed}` is not one of I, U, D, T, insert, update, delete, truncate")
        })?;
        check_images(op, self.old.is_some(), self.new.is_some()).map(|()| op)
    }
}

pub fn check_images(op: Op, has_old: bool, has_new: bool) -> Result<(), String> {
    match (op, has_old, has_new) {
        (Op::Insert, false, true) | (Op::Update, _, true) => Ok(()),
        (Op::Delete, true, false) | (Op::Truncate, false, false) => Ok(()),
        (Op::Insert, ..) => Err("an insert has `new` and no `old`".into()),
        (Op::Update, ..) => Err("an update has `old` and `new`".into()),
        (Op::Delete, ..) => Err("a delete has `old` and no `new`".into()),
        (Op::Truncate, ..) => Err("a truncate has neither `old` nor `new`".into()),
    }
}

impl MessageLine<'_> {
    pub fn read(&self) -> Result<LogicalMessage, String> {
        Ok(LogicalMessage {
            prefix: self.prefix.clone(),
            content: self.content()?,
            after_seq: self.after_seq,
        })
    }

    /// Content typed as JSON rather than as a string stands for its own text.
    pub fn content(&self) -> Result<Vec<u8>, String> {
        match (&self.content_hex, self.content.get()) {
            (Some(digits), _) => {
                hex::decode(&*digits.0).map_err(|_| "content_hex is not hex".into())
            }
            (None, raw) if raw.starts_with('"') => {
                json::parse::<String>(raw).map(String::into_bytes)
            }
            (None, raw) => Ok(raw.into()),
        }
    }
}

/// Fills `row` with an image's values in the order of the table's columns.
pub fn read_row<'a>(
    table: &Table,
    image: &Image<'a>,
    row: &mut Vec<Value<'a>>,
) -> Result<(), String> {
    let columns = &table.layout.columns;
    row.clear();
    row.resize(columns.len(), Value::Absent);
    for (name, raw) in &image.0 {
        let position = table.position(name).ok_or_else(|| {
            let nearest = text::suggestion(name, columns.iter().map(|column| &*column.name));
            format!("{} has no column `{name}`{nearest}", table.name)
        })?;
        if !matches!(row[position], Value::Absent) {
            return Err(format!("column `{name}` is given twice"));
        }
        row[position] = value(raw).map_err(|cause| format!("column `{name}`: {cause}"))?;
    }
    Ok(())
}

/// Reads a tagged value or a plain one. A number keeps its digits as typed.
pub fn value(raw: &RawValue) -> Result<Value<'_>, String> {
    let raw = raw.get();
    match raw.as_bytes().first() {
        Some(b'{') => tagged(raw),
        Some(b'[') => Err(ARRAY_OR_JSON.into()),
        Some(b'"') => json::parse::<Str<'_>>(raw).map(|text| Value::Text(text.0)),
        Some(b'n') => Ok(Value::Null),
        Some(b't' | b'f') => Ok(Value::Text(Cow::Borrowed(&raw[..1]))),
        _ => Ok(Value::Text(Cow::Borrowed(raw))),
    }
}

const ARRAY_OR_JSON: &str = "write an array or a JSON value as a string, in Postgres's text form";

fn tagged(raw: &str) -> Result<Value<'_>, String> {
    #[derive(Deserialize)]
    struct Cut {
        bytes: u64,
        sha256: String,
    }
    let entries = json::parse::<Entries<'_, &RawValue>>(raw)?.0;
    let [(tag, inner)] = &entries[..] else {
        return Err(format!("a tagged value has exactly one tag; {ARRAY_OR_JSON}"));
    };
    let text = || json::parse::<Str<'_>>(inner.get()).map(|text| text.0);
    match (&**tag, inner.get()) {
        ("t", _) => text().map(Value::Text),
        ("d", _) => text().map(Value::Sensitive),
        ("n", "true") => Ok(Value::Null),
        ("u", "true") => Ok(Value::NotSent),
        ("n" | "u", _) => Err(format!("the value tag `{tag}` takes `true`")),
        ("x", _) => match hex::decode(&*text()?) {
            Ok(bytes) => Ok(Value::Raw(bytes.into())),
            Err(_) => Err("the value tag `x` takes hex digits".into()),
        },
        ("c", inner) => {
            let Cut { bytes, sha256 } = json::parse(inner)?;
            Ok(Value::Cut { bytes, sha256: parse_sha256(&sha256)? })
        }
        _ => Err(format!(
            "unknown value tag `{tag}` (the tags are t, n, u, d, x and c); {ARRAY_OR_JSON}"
        )),
    }
}
