//! What a block can be searched by. The hashes are stored, so neither they nor the tags may change.

use crate::evidence::Value;
use crate::evidence::record::Record;
use crate::evidence::transaction::Transaction;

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
}

pub fn term(tag: Tag, text: impl AsRef<[u8]>) -> u32 {
    xxhash_rust::xxh3::xxh3_64_with_seed(text.as_ref(), tag as u64) as u32
}

/// A key value in the table with this term.
pub fn key_in(table: u32, key: u32) -> u32 {
    key.rotate_left(16) ^ table
}

/// The text that a key value is searched by.
pub fn searchable<'a>(value: &'a Value<'_>) -> Option<&'a str> {
    match value {
        Value::Text(text) | Value::Sensitive(text) => Some(text),
        _ => None,
    }
}

pub fn collect(record: &Record, terms: &mut Vec<u32>) {
    terms.push(term(Tag::Kind, record.kind().as_str()));
    if let Some(concern) = record.concern() {
        terms.extend([term(Tag::Class, concern.class.as_str()), term(Tag::Code, concern.code)]);
        terms.extend(concern.plugin.map(|plugin| term(Tag::Plugin, plugin)));
    }
    for (tag, column) in
        [(Tag::Action, "action_id"), (Tag::Agent, "agent_id"), (Tag::Agent, "db_role")]
    {
        terms.extend(record.action_field(column).map(|value| term(tag, value)));
    }
    match record {
        Record::Transaction(tx) => transaction(tx, terms),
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
        term(Tag::Class, tx.class.as_str()),
        term(Tag::CommitLsn, tx.commit_lsn.0.to_le_bytes()),
    ]);
    let mut tables = smallvec::SmallVec::<[_; 8]>::new();
    for activity in &tx.tables {
        let table = &activity.table;
        let (own, root) = (
            term(Tag::Table, &table.name),
            table.layout.root.as_ref().map(|root| term(Tag::Table, root)),
        );
        tables.push((own, root));
        terms.push(own);
        terms.extend(root);
        if activity.hides_keys() {
            terms.extend(
                [&table.name, table.policy_name(), ""].map(|name| term(Tag::Keyless, name)),
            );
        }
    }
    for change in tx.changes() {
        let (own, root) = tables[change.activity];
        for (_, value) in change.key_values() {
            let Some(key) = searchable(&value).map(|text| term(Tag::Key, text)) else { continue };
            terms.extend([key, key_in(own, key)]);
            terms.extend(root.map(|root| key_in(root, key)));
        }
    }
}

pub fn pack(terms: &[u32]) -> Vec<u8> {
    let mut terms = terms.to_vec();
    terms.sort_unstable();
    terms.dedup();
    terms.into_iter().flat_map(u32::to_be_bytes).collect()
}

pub fn holds(packed: &[u8], term: u32) -> bool {
    packed.as_chunks().0.binary_search(&term.to_be_bytes()).is_ok()
}
