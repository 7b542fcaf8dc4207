//! Writes records as RFC 8785 text, so that the bytes written are the bytes that the chain hashes.

use std::io::Write;

use serde::{Deserialize, Serialize};

use super::canonical::{self, Output, separated};
use super::change::Change;
use super::change_text::{self, ChangeWriter};
use super::digest::ChangesDigest;
use super::record::{FORMAT_VERSION, Kind, Record};
use super::rest::ENDS_WHOLE;
use super::rows::{Label, Rows};
use super::transaction::{Activity, LogicalMessage, Transaction};

/// Where a record's `n` and `prev` go in its text, once it has a place in the chain.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Seams {
    pub n: usize,
    pub prev: usize,
}

/// Replaces `out` with the record's canonical form, as far as it is known before it is chained.
/// A recording's has no `connector`.
pub fn draft(out: &mut Vec<u8>, record: &Record, connector: Option<&str>) -> Seams {
    out.clear();
    let kind = record.kind();
    match record {
        Record::Transaction(tx) => transaction(out, tx, connector),
        Record::Changes(part) => part_of_rest(out, part, connector),
        Record::Rows(body) => rows(out, body, connector),
        Record::Boundary(body) => other(out, kind, connector, body),
        Record::Gap(body) => other(out, kind, connector, body),
        Record::Checkpoint(body) => other(out, kind, connector, body),
        Record::Halt(body) => other(out, kind, connector, body),
        Record::Event(body) => other(out, kind, connector, body),
        Record::Finding(body) => other(out, kind, connector, body),
        Record::Plugins(body) => other(out, kind, connector, body),
    }
}

/// The record as it stands in a recording.
pub fn to_string(record: &Record) -> String {
    let mut line = Vec::new();
    draft(&mut line, record, None);
    String::from_utf8(line).expect("canonical JSON is UTF-8")
}

/// A change as a record has it.
pub fn change_to_string(change: Change<'_>) -> String {
    let mut text = Vec::new();
    ChangeWriter::default().write(&mut text, change);
    String::from_utf8(text).expect("canonical JSON is UTF-8")
}

/// What the kept values take in its line, without writing that.
pub fn values_bytes(tx: &Transaction) -> usize {
    struct Count(usize);
    impl Output for Count {
        fn put(&mut self, bytes: &[u8]) {
            self.0 += bytes.len();
        }
    }
    let mut count = Count(0);
    for Change { table, packed, .. } in tx.changes() {
        for image in [packed.old_image(), packed.new_image()].into_iter().flatten() {
            for position in 0..packed.width() {
                change_text::entry(&mut count, table, position, image.cell(position));
            }
        }
    }
    count.0
}

fn other(out: &mut Vec<u8>, kind: Kind, connector: Option<&str>, body: &impl Serialize) -> Seams {
    let Ok(serde_json::Value::Object(mut fields)) = serde_json::to_value(body) else {
        unreachable!("a record is an object with string keys")
    };
    fields.insert("v".into(), FORMAT_VERSION.into());
    fields.insert("type".into(), kind.into_str().into());
    if let Some(connector) = connector {
        fields.insert("connector".into(), connector.into());
    }
    // The names are ASCII, so this is the canonical order.
    fields.sort_keys();
    let mut seams = Seams { n: 0, prev: 0 };
    out.put(b"{");
    separated(out, &fields, |out, (name, value)| {
        canonical::string(out, name);
        out.put(b":");
        match value.as_str() {
            Some(text) => canonical::string(out, text),
            None => out.extend(canonical::of(value)),
        }
        if name.as_str() < "n" {
            seams.n = out.len();
        }
        if name.as_str() < "prev" {
            seams.prev = out.len();
        }
    });
    out.put(b"}");
    seams
}

/// Fields are written in sorted order.
fn transaction(out: &mut Vec<u8>, tx: &Transaction, connector: Option<&str>) -> Seams {
    out.put(br#"{"action":"#);
    match &tx.action {
        None => out.put(b"null"),
        Some(action) if action.keys().all(|column| column.is_ascii()) => {
            serde_json::to_writer(&mut *out, action).expect("a Vec takes every write");
        }
        Some(action) => out.extend(canonical::of(action)),
    }
    out.put(br#","changed_columns":{"#);
    let updated = tx.tables.iter().filter(|activity| activity.changed_by_name().next().is_some());
    separated(out, updated, changed_columns);
    out.put(br#"},"changes":["#);
    changes(out, tx);
    out.put(br#"],"changes_digest":"sha256:"#);
    canonical::hex(out, &tx.digest());
    let Transaction { class, commit_lsn, committed_at, .. } = tx;
    write!(
        out,
        r#"","class":"{class}","commit_lsn":"{commit_lsn}","committed_at":"{committed_at}""#
    )
    .expect("a Vec takes every write");
    connector_field(out, connector);
    out.put(br#","counts":{"#);
    separated(out, &tx.tables, counts);
    out.put(br#"},"flags":["#);
    separated(out, &tx.flags, |out, flag| canonical::string(out, flag));
    out.put(br#"],"messages":["#);
    separated(out, &tx.messages, message);
    out.put(b"]");
    let seams = Seams { n: out.len(), prev: out.len() };
    tables_field(out, tx);
    out.put(br#","total":"#);
    canonical::integer(out, tx.total);
    out.put(br#","type":"transaction","v":1,"xid":"#);
    canonical::integer(out, tx.xid.into());
    out.put(b"}");
    seams
}

fn part_of_rest(out: &mut Vec<u8>, part: &Transaction, connector: Option<&str>) -> Seams {
    let Transaction { commit_lsn, committed_at, .. } = part;
    let mut writer = ChangeWriter::default();
    out.put(br#"{"changes":["#);
    separated(out, part.changes(), |out, change| {
        writer.write(out, change);
    });
    write!(out, r#"],"commit_lsn":"{commit_lsn}","committed_at":"{committed_at}""#)
        .expect("a Vec takes every write");
    connector_field(out, connector);
    let seams = Seams { n: out.len(), prev: out.len() };
    tables_field(out, part);
    write!(out, r#","type":"changes","v":1,"whole":{}}}"#, part.has_flag(ENDS_WHOLE))
        .expect("a Vec takes every write");
    seams
}

fn rows(out: &mut Vec<u8>, rows: &Rows, connector: Option<&str>) -> Seams {
    let (Label { snapshot, part, is_last }, table) = (&rows.label, rows.table());
    write!(out, r#"{{"at":"{}","concealed":"#, snapshot.at).expect("a Vec takes every write");
    out.extend(canonical::of(&snapshot.concealed));
    connector_field(out, connector);
    write!(out, r#","exact_from":"{}","key_id":"#, snapshot.exact_from)
        .expect("a Vec takes every write");
    out.extend(canonical::of(&snapshot.key_id));
    write!(out, r#","last":{is_last},"layout":"#).expect("a Vec takes every write");
    out.put(&table.layout_json);
    let n = out.len();
    out.put(br#","part":"#);
    canonical::integer(out, *part);
    let seams = Seams { n, prev: out.len() };
    out.put(br#","rows":["#);
    separated(out, rows.images(), |out, image| change_text::image(out, table, image));
    out.put(br#"],"table":"#);
    out.put(&table.name_json);
    out.put(br#","type":"rows","v":1}"#);
    seams
}

fn connector_field(out: &mut Vec<u8>, connector: Option<&str>) {
    if let Some(connector) = connector {
        out.put(br#","connector":"#);
        canonical::string(out, connector);
    }
}

fn tables_field(out: &mut Vec<u8>, tx: &Transaction) {
    out.put(br#","tables":{"#);
    separated(out, &tx.tables, |out, Activity { table, .. }| {
        out.put(&table.name_json);
        out.put(b":");
        out.put(&table.layout_json);
    });
    out.put(b"}");
}

/// If the digest is still to be worked out, it is taken from the same text.
fn changes(out: &mut Vec<u8>, tx: &Transaction) {
    let mut digest = tx.digest.get().is_none().then(ChangesDigest::default);
    let mut writer = ChangeWriter::default();
    separated(out, tx.changes(), |out, change| {
        let digested = writer.write(out, change);
        if let Some(digest) = &mut digest {
            digest.add_written(out, digested);
        }
    });
    if let Some(digest) = digest {
        tx.digest.get_or_init(|| digest.finish());
    }
}

fn changed_columns(out: &mut Vec<u8>, Activity { table, changed_columns, .. }: &Activity) {
    out.put(&table.name_json);
    out.put(b":{");
    let counts = table.sorted.iter().filter_map(|&i| Some((i, *changed_columns.get(i)?)));
    separated(out, counts.filter(|(_, count)| *count > 0), |out, (position, count)| {
        out.put(&table.column_json[position]);
        out.put(b":");
        canonical::integer(out, count);
    });
    out.put(b"}");
}

fn counts(out: &mut Vec<u8>, Activity { table, counts, .. }: &Activity) {
    out.put(&table.name_json);
    out.put(br#":{"delete":"#);
    canonical::integer(out, counts.delete);
    out.put(br#","insert":"#);
    canonical::integer(out, counts.insert);
    out.put(br#","truncate":"#);
    canonical::integer(out, counts.truncate);
    out.put(br#","update":"#);
    canonical::integer(out, counts.update);
    out.put(b"}");
}

fn message(out: &mut Vec<u8>, message: &LogicalMessage) {
    out.put(br#"{"after_seq":"#);
    canonical::integer(out, message.after_seq);
    out.put(br#","content":"#);
    let content = String::from_utf8_lossy(&message.content);
    canonical::string(out, &content);
    if content.as_bytes() != message.content {
        out.put(br#","content_hex":""#);
        canonical::hex(out, &message.content);
        out.put(b"\"");
    }
    out.put(br#","prefix":"#);
    canonical::string(out, &message.prefix);
    out.put(b"}");
}
