//! Reads a transaction that is byte for byte as the host writes it, several times faster than
//! the general reader. On anything else it gives up, and leaves the judging to that one.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;

use super::json::Str;
use super::line::{self, MessageLine};
use super::link::Link;
use super::recorded::Keeper;
use super::tables::Tables;
use crate::evidence::Value;
use crate::evidence::canonical::plain_prefix;
use crate::evidence::conceal::parse_sha256;
use crate::evidence::op::{Counts, Op};
use crate::evidence::table::Table;
use crate::evidence::transaction::{Activity, Transaction};
use crate::evidence::value::Images;

/// Places to jump to. A quote inside a string is escaped, so none of these can be in one, and
/// the reading only succeeds if it arrives at each in turn.
struct Landmarks {
    digest: Finder<'static>,
    tables: Finder<'static>,
    total: Finder<'static>,
    op: Finder<'static>,
}

/// Each change's table is searched for one by one.
const MAX_TABLES: usize = 64;
const DIGEST: &str = r#"],"changes_digest":"#;

static LANDMARKS: LazyLock<Landmarks> = LazyLock::new(|| Landmarks {
    digest: Finder::new(DIGEST),
    tables: Finder::new(r#","tables":{"#),
    total: Finder::new(r#"},"total":"#),
    op: Finder::new(r#""op":""#),
});

pub fn read(
    line: &str,
    tables_of: impl FnOnce(&str) -> Option<Tables>,
) -> Option<(Transaction, Link<'_>)> {
    let (head, tail) =
        line.strip_prefix(r#"{"action":"#).and_then(|rest| split(rest, &LANDMARKS.digest))?;
    let (middle, end) = split(tail, &LANDMARKS.tables)?;
    let end = end.strip_prefix(r#","tables":"#)?;
    let (tables, end) = end.split_at(LANDMARKS.total.find(end.as_bytes())? + 1);
    let mut tx = Transaction::default();
    let mut link = Link::default();
    let tables = tables_of(tables).filter(|tables| tables.count() <= MAX_TABLES)?;
    Text(middle).middle(&mut tx, &mut link, &tables)?;
    Text(end).end(&mut tx, &mut link)?;
    Text(head).head(&mut tx)?;
    Some((tx, link))
}

fn split<'a>(text: &'a str, landmark: &Finder<'_>) -> Option<(&'a str, &'a str)> {
    Some(text.split_at(landmark.find(text.as_bytes())?))
}

/// What is left to read.
struct Text<'a>(&'a str);

impl<'a> Text<'a> {
    /// The action, the changed columns and the changes.
    fn head(mut self, tx: &mut Transaction) -> Option<()> {
        if self.take("null").is_none() {
            tx.action = Some(self.json()?);
        }
        self.take(r#","changed_columns":{"#)?;
        let mut first = true;
        for Activity { table, changed_columns, .. } in &mut tx.tables {
            if self.key(&table.name_json, &mut first) {
                changed_columns.resize(table.layout.columns.len(), 0);
                self.object(table, &table.sorted, |text, position| {
                    text.number().map(|count| changed_columns[position] = count)
                })?;
            }
        }
        self.take(r#"},"changes":["#)?;
        let (mut keeper, mut rows) = (Keeper::new(tx), [Vec::new(), Vec::new()]);
        while !self.0.is_empty() {
            self.take(if tx.kept.is_empty() { "{" } else { ",{" })?;
            self.change(tx, &mut keeper, &mut rows)?;
        }
        Some(())
    }

    fn change(
        &mut self,
        tx: &mut Transaction,
        keeper: &mut Keeper,
        [old, new]: &mut [Vec<Value<'a>>; 2],
    ) -> Option<()> {
        let (images, rest) = split(self.0, &LANDMARKS.op)?;
        self.0 = rest;
        let op: Op = self.field(r#""op":"#)?.parse().ok()?;
        self.take(r#","seq":"#)?;
        let seq = self.number()?;
        self.take(r#","table":"#)?;
        let activity =
            tx.tables.iter().position(|it| self.0.as_bytes().starts_with(&it.table.name_json))?;
        let table = &tx.tables[activity].table;
        self.0 = self.0[table.name_json.len()..].strip_prefix('}')?;

        // `changed` and the keys follow from the images, and are only passed over.
        let mut text = Text(images);
        if text.take(r#""changed":["#).is_some() {
            let mut separator = "";
            while text.take("],").is_none() {
                text.field(std::mem::replace(&mut separator, ","))?;
            }
        }
        text.image(r#""key":"#, table, &table.sorted_key, new)?;
        let has_new = text.image(r#""new":"#, table, &table.sorted, new)?;
        text.image(r#""new_key":"#, table, &table.sorted_key, old)?;
        let has_old = text.image(r#""old":"#, table, &table.sorted, old)?;
        text.take_end("")?;
        line::check_images(op, has_old, has_new).ok()?;
        let images = Images { old: has_old.then_some(old), new: has_new.then_some(new) };
        keeper.keep(tx, activity, op, Some(seq), images).ok()
    }

    /// From the digest up to `tables`.
    fn middle(mut self, tx: &mut Transaction, link: &mut Link<'a>, tables: &Tables) -> Option<()> {
        tx.digest = parse_sha256(&self.field(DIGEST)?).ok()?.into();
        tx.class = self.field(r#","class":"#)?.parse().ok()?;
        tx.commit_lsn = self.field(r#","commit_lsn":"#)?.parse().ok()?;
        tx.committed_at = self.field(r#","committed_at":"#)?.parse().ok()?;
        link.connector = self.optional_field(r#","connector":"#)?;
        self.take(r#","counts":{"#)?;
        let mut first = true;
        for table in tables.iter() {
            self.key(&table.name_json, &mut first).then_some(())?;
            let mut count = |label| self.take(label).and_then(|()| self.number());
            let (delete, insert) = (count(r#"{"delete":"#)?, count(r#","insert":"#)?);
            let counts = Counts {
                delete,
                insert,
                truncate: count(r#","truncate":"#)?,
                update: count(r#","update":"#)?,
            };
            self.take("}")?;
            tx.total = tx.total.checked_add(counts.total())?;
            tx.tables.push(Activity::new(table.clone(), counts));
        }
        self.take(r#"},"flags":"#)?;
        tx.flags = self.json()?;
        self.take(r#","messages":"#)?;
        tx.messages = self
            .json::<Vec<MessageLine<'_>>>()?
            .iter()
            .map(|it| it.read().ok())
            .collect::<Option<_>>()?;
        if self.take(r#","n":"#).is_some() {
            link.n = Some(self.number()?);
        }
        link.prev = self.optional_field(r#","prev":"#)?;
        tx.sort();
        self.take_end("")
    }

    fn end(mut self, tx: &mut Transaction, link: &mut Link<'a>) -> Option<()> {
        self.take(r#","total":"#)?;
        self.number().filter(|total| *total == tx.total)?;
        self.take(r#","type":"transaction","v":1,"xid":"#)?;
        tx.xid = self.number()?.try_into().ok()?;
        link.hash = self.optional_field(r#","hash":"#)?;
        link.verdict = self.optional_field(r#","verdict":"#)?;
        self.take_end("}")
    }

    /// Returns whether the field is there.
    fn image(
        &mut self,
        field: &str,
        table: &Table,
        positions: &[usize],
        row: &mut Vec<Value<'a>>,
    ) -> Option<bool> {
        if self.take(field).is_none() {
            return Some(false);
        }
        row.clear();
        row.resize(table.layout.columns.len(), Value::Absent);
        self.object(table, positions, |text, position| {
            text.value().map(|value| row[position] = value)
        })?;
        self.take(",").map(|()| true)
    }

    /// An object whose keys are some of these columns, in this order.
    fn object(
        &mut self,
        table: &Table,
        positions: &[usize],
        mut value: impl FnMut(&mut Self, usize) -> Option<()>,
    ) -> Option<()> {
        self.take("{")?;
        let mut first = true;
        for &position in positions {
            if self.key(&table.column_json[position], &mut first) {
                value(self, position)?;
            }
        }
        self.take("}")
    }

    /// Takes an object's next key if it is this one.
    #[inline]
    fn key(&mut self, json: &[u8], first: &mut bool) -> bool {
        let bytes = self.0.as_bytes();
        let after_comma = if *first { Some(bytes) } else { bytes.strip_prefix(b",") };
        let Some(rest) = after_comma.and_then(|bytes| bytes.strip_prefix(json)?.strip_prefix(b":"))
        else {
            return false;
        };
        self.0 = &self.0[bytes.len() - rest.len()..];
        *first = false;
        true
    }

    #[inline]
    fn value(&mut self) -> Option<Value<'a>> {
        if self.0.starts_with(r#"{"t":"#) {
            let text = self.field(r#"{"t":"#)?;
            self.take("}").map(|()| Value::Text(text))
        } else if self.take(r#"{"n":true}"#).is_some() {
            Some(Value::Null)
        } else if self.take(r#"{"u":true}"#).is_some() {
            Some(Value::NotSent)
        } else {
            line::value(self.json()?).ok()
        }
    }

    /// A string that follows `label`.
    #[inline]
    fn field(&mut self, label: &str) -> Option<Cow<'a, str>> {
        self.take(label)?;
        let inside = self.0.strip_prefix('"')?;
        let (plain, rest) = inside.split_at(plain_prefix(inside.as_bytes()));
        match rest.strip_prefix('"') {
            Some(rest) => self.0 = rest,
            None => return self.json::<Str<'a>>().map(|text| text.0),
        }
        Some(Cow::Borrowed(plain))
    }

    fn optional_field(&mut self, label: &str) -> Option<Option<Cow<'a, str>>> {
        if self.0.starts_with(label) { self.field(label).map(Some) } else { Some(None) }
    }

    fn number(&mut self) -> Option<u64> {
        let (digits, rest) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
        self.0 = rest;
        digits.parse().ok().filter(|_| digits.len() == 1 || !digits.starts_with('0'))
    }

    fn json<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let mut values = serde_json::Deserializer::from_str(self.0).into_iter();
        let value = values.next()?.ok()?;
        self.0 = &self.0[values.byte_offset()..];
        Some(value)
    }

    #[inline]
    fn take(&mut self, literal: &str) -> Option<()> {
        self.0.strip_prefix(literal).map(|rest| self.0 = rest)
    }

    fn take_end(self, literal: &str) -> Option<()> {
        (self.0 == literal).then_some(())
    }
}
