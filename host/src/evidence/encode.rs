//! Writes records as RFC 8785 text, so that the bytes written are the bytes that the chain hashes.

use std::io::Write;

use serde::Serialize;

use super::Value;
use super::canonical::{self, Sink, separated};
use super::packed::PackedImage;
use super::record::{FORMAT_VERSION, Kind, Record};
use super::transaction::{Activity, Change, LogicalMessage, Op, Transaction};

/// The fields that place a record in a store's chain.
#[derive(Serialize)]
pub struct Link<'a> {
    pub connector: &'a str,
    pub n: u64,
    pub prev: &'a str,
}

#[derive(Serialize)]
struct Envelope<'a, T> {
    v: u64,
    r#type: Kind,
    #[serde(flatten)]
    link: Option<&'a Link<'a>>,
    #[serde(flatten)]
    body: &'a T,
}

/// Appends the record's canonical form, with no newline.
pub fn record(out: &mut Vec<u8>, record: &Record, link: Option<&Link<'_>>) {
    fn small(r#type: Kind, link: Option<&Link<'_>>, body: &impl Serialize) -> Vec<u8> {
        canonical::of(&Envelope { v: FORMAT_VERSION, r#type, link, body })
    }
    let kind = record.kind();
    out.extend(match record {
        Record::Transaction(tx) => return transaction(out, tx, link),
        Record::Boundary(body) => small(kind, link, body),
        Record::Gap(body) => small(kind, link, body),
        Record::Checkpoint(body) => small(kind, link, body),
        Record::Halt(body) => small(kind, link, body),
        Record::Event(body) => small(kind, link, body),
        Record::Finding(body) => small(kind, link, body),
        Record::Plugins(body) => small(kind, link, body),
    });
}

/// The record as it stands in a recording.
pub fn to_string(unlinked: &Record) -> String {
    let mut line = Vec::new();
    record(&mut line, unlinked, None);
    String::from_utf8(line).expect("canonical JSON is UTF-8")
}

/// Fields are written in sorted order.
fn transaction(out: &mut Vec<u8>, tx: &Transaction, link: Option<&Link<'_>>) {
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
    separated(out, tx.changes(), change);
    out.put(br#"],"changes_digest":"sha256:"#);
    canonical::hex(out, &tx.digest);
    let Transaction { class, commit_lsn, committed_at, .. } = tx;
    write!(
        out,
        r#"","class":"{class}","commit_lsn":"{commit_lsn}","committed_at":"{committed_at}""#
    )
    .expect("a Vec takes every write");
    if let Some(link) = link {
        out.put(br#","connector":"#);
        canonical::string(out, link.connector);
    }
    out.put(br#","counts":{"#);
    separated(out, &tx.tables, counts);
    out.put(br#"},"flags":["#);
    separated(out, &tx.flags, |out, flag| canonical::string(out, flag));
    out.put(br#"],"messages":["#);
    separated(out, &tx.messages, message);
    out.put(b"]");
    if let Some(link) = link {
        out.put(br#","n":"#);
        canonical::integer(out, link.n);
        out.put(br#","prev":"#);
        canonical::string(out, link.prev);
    }
    out.put(br#","tables":{"#);
    separated(out, &tx.tables, |out, Activity { table, .. }| {
        out.put(&table.name_json);
        out.put(b":");
        out.put(&table.layout_json);
    });
    out.put(br#"},"total":"#);
    canonical::integer(out, tx.total);
    out.put(br#","type":"transaction","v":1,"xid":"#);
    canonical::integer(out, tx.xid.into());
    out.put(b"}");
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

fn change(out: &mut Vec<u8>, change: Change<'_>) {
    let Change { table, packed, .. } = change;
    out.put(b"{");
    if packed.op() == Op::Update {
        out.put(br#""changed":["#);
        separated(out, packed.changed(), |out, position| out.put(&table.column_json[position]));
        out.put(b"],");
    }
    let has_key = !table.sorted_key.is_empty();
    let mut field = |name: &[u8], image: Option<PackedImage<'_>>, positions: &[usize]| {
        if let Some(image) = image {
            out.put(name);
            canonical::image::<Value<'_>>(out, table, positions.iter().map(|&i| (i, image.get(i))));
            out.put(b",");
        }
    };
    field(br#""key":"#, change.key_image().filter(|_| has_key), &table.sorted_key);
    field(br#""new":"#, packed.new_image(), &table.sorted);
    field(br#""new_key":"#, change.new_key_image(), &table.sorted_key);
    field(br#""old":"#, packed.old_image(), &table.sorted);
    canonical::change_tail(out, table, packed.op(), packed.seq());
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
