//! What a block can be searched by. The hashes are stored, so neither they nor the tags may change.

use smallvec::SmallVec;

use crate::evidence::record::Record;
use crate::evidence::rest::ENDS_WHOLE;
use crate::evidence::transaction::Transaction;
use crate::evidence::{Time, Value};

#[derive(Clone, Copy)]
pub enum Tag {
    Kind = 1,
    Table = 2,
    /// A key value in any table.
    Key = 3,
    Action = 4,
    Agent = 5,
    /// A transaction's class, or a finding's.
    Class = 6,
    Plugin = 7,
    Code = 8,
    CommitLsn = 9,
    /// A table that was changed in ways that the kept keys do not show.
    Keyless = 10,
    /// The first part of a snapshot: of any, or of one table at one time.
    Snapshot = 11,
    /// The commit whose rest ends whole here.
    Whole = 12,
}

pub fn term(tag: Tag, text: impl AsRef<[u8]>) -> u32 {
    xxhash_rust::xxh3::xxh3_64_with_seed(text.as_ref(), tag as u64) as u32
}

/// A key value in the table with this term.
pub fn key_in(table: u32, key: u32) -> u32 {
    key.rotate_left(16) ^ table
}

pub fn snapshot(table: &str, at: Time) -> u32 {
    term(Tag::Snapshot, format!("{table} {at}"))
}

/// The text that a key value is searched by.
pub fn searchable<'a>(value: &'a Value<'_>) -> Option<&'a str> {
    match value {
        Value::Text(text) | Value::Sensitive(text) => Some(text),
        _ => None,
    }
}

pub fn collect(record: &Record, terms: &mut Vec<u32>) {
    terms.push(term(Tag::Kind, record.kind().into_str()));
    terms.extend(record.code().map(|code| term(Tag::Code, code)));
    if let Some(concern) = record.concern() {
        terms.push(term(Tag::Class, concern.class.into_str()));
        terms.extend(concern.plugin.map(|plugin| term(Tag::Plugin, plugin)));
    }
    for (tag, column) in
        [(Tag::Action, "action_id"), (Tag::Agent, "agent_id"), (Tag::Agent, "db_role")]
    {
        terms.extend(record.action_field(column).map(|value| term(tag, value)));
    }
    match record {
        Record::Transaction(tx) => {
            transaction(tx, terms);
            collect_added_since_release(record, terms);
        }
        Record::Changes(part) => {
            keys(part, terms);
            let whole = term(Tag::Whole, part.commit_lsn.0.to_le_bytes());
            terms.extend(part.has_flag(ENDS_WHOLE).then_some(whole));
        }
        Record::Rows(rows) if rows.label.part == 1 => {
            let own = snapshot(&rows.table().name, rows.label.snapshot.at);
            terms.extend([term(Tag::Snapshot, ""), own]);
        }
        Record::Gap(gap) => {
            terms.extend(
                gap.tables
                    .iter()
                    .flat_map(|table| [term(Tag::Table, table), term(Tag::Keyless, table)]),
            );
            terms.push(term(Tag::Keyless, ""));
        }
        _ => {}
    }
}

fn transaction(tx: &Transaction, terms: &mut Vec<u32>) {
    terms.extend([
        term(Tag::Class, tx.class.into_str()),
        term(Tag::CommitLsn, tx.commit_lsn.0.to_le_bytes()),
    ]);
    keys(tx, terms);
}

fn keys(tx: &Transaction, terms: &mut Vec<u32>) {
    let mut tables = SmallVec::<[_; 8]>::new();
    for activity in &tx.tables {
        let names = activity.table.selecting_names();
        let named: SmallVec<[_; 2]> = names.clone().map(|name| term(Tag::Table, name)).collect();
        terms.extend(&named);
        tables.push(named);
        if activity.hides_keys() {
            terms.extend(names.chain([""]).map(|name| term(Tag::Keyless, name)));
        }
    }
    for change in tx.changes() {
        for (_, value) in change.key_values() {
            let Some(key) = searchable(&value).map(|text| term(Tag::Key, text)) else { continue };
            terms.push(key);
            terms.extend(tables[change.activity].iter().map(|table| key_in(*table, key)));
        }
    }
}

/// Those that an index of format 1 may lack: a table may get a key later, and be searched by it.
pub fn collect_added_since_release(record: &Record, terms: &mut Vec<u32>) {
    let tables = record.transaction().into_iter().flat_map(|tx| &tx.tables);
    for activity in tables.filter(|activity| activity.table.layout.key.is_empty()) {
        terms.extend(activity.table.selecting_names().map(|name| term(Tag::Keyless, name)));
    }
}
