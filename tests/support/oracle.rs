//! What really committed, read from a second slot by a decoder that shares no code with the host.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::sql::Sql;

#[derive(Debug)]
pub struct Committed {
    pub commit_lsn: u64,
    /// Each as `[op, table, old, new]`, with images in the record format.
    pub changes: Vec<Value>,
}

pub fn start(db: &Sql) {
    db.run("CREATE PUBLICATION oracle FOR ALL TABLES");
    db.run("SELECT pg_create_logical_replication_slot('oracle', 'pgoutput')");
}

/// A stored transaction's changes, in the form of [`Committed::changes`].
pub fn changes_of(transaction: &Value) -> Vec<Value> {
    let brief =
        |change: &Value| json!([change["op"], change["table"], change["old"], change["new"]]);
    transaction["changes"].as_array().unwrap().iter().map(brief).collect()
}

/// A query for a slot's pgoutput messages, which it leaves in place.
pub fn peek(column: &str, slot: &str, publication: &str) -> String {
    format!(
        "SELECT {column} FROM pg_logical_slot_peek_binary_changes(
             '{slot}', NULL, NULL, 'proto_version', '1', 'publication_names', '{publication}')"
    )
}

/// The transactions since [`start`] that changed any of `tables`, with those changes.
pub fn read(db: &Sql, tables: &[&str]) -> Vec<Committed> {
    decoded(db.run(&peek("encode(data, 'hex')", "oracle", "oracle")), tables)
}

/// The same, and moves the slot past them.
pub fn take(db: &Sql, tables: &[&str]) -> Vec<Committed> {
    decoded(
        db.run(&peek("encode(data, 'hex')", "oracle", "oracle").replace("_peek_", "_get_")),
        tables,
    )
}

fn decoded(rows: Vec<Vec<String>>, tables: &[&str]) -> Vec<Committed> {
    let (mut decoder, mut all) = (Decoder::default(), Vec::<Committed>::new());
    for row in rows {
        match decoder.decode(&hex::decode(&row[0]).unwrap()) {
            Decoded::Begin(commit_lsn) => all.push(Committed { commit_lsn, changes: Vec::new() }),
            Decoded::Changes(changes) => {
                let wanted = |change: &Value| tables.iter().any(|table| change[1] == *table);
                all.last_mut().unwrap().changes.extend(changes.into_iter().filter(wanted));
            }
        }
    }
    all.retain(|transaction| !transaction.changes.is_empty());
    all
}

pub enum Decoded {
    Begin(u64),
    Changes(Vec<Value>),
}

/// Holds each relation's name and columns.
#[derive(Default)]
pub struct Decoder(HashMap<u64, (String, Vec<String>)>);

impl Decoder {
    pub fn decode(&mut self, message: &[u8]) -> Decoded {
        let mut reader = Reader(&message[1..]);
        Decoded::Changes(match message[0] {
            b'B' => return Decoded::Begin(reader.number(8)),
            b'R' => {
                let (oid, name, _identity) =
                    (reader.number(4), reader.name() + "." + &reader.name(), reader.number(1));
                let columns = (0..reader.number(2))
                    .map(|_| (reader.number(1), reader.name(), reader.number(8)).1);
                self.0.insert(oid, (name, columns.collect()));
                Vec::new()
            }
            op @ (b'I' | b'U' | b'D') => {
                let (table, columns) = &self.0[&reader.number(4)];
                let mut change = json!([(op as char).to_string(), table, null, null]);
                while !reader.0.is_empty() {
                    let place = if reader.take(1) == b"N" { 3 } else { 2 };
                    change[place] = reader.image(columns);
                }
                vec![change]
            }
            b'T' => {
                let (count, _options) = (reader.number(4), reader.number(1));
                (0..count).map(|_| json!(["T", self.0[&reader.number(4)].0, null, null])).collect()
            }
            _ => Vec::new(),
        })
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, len: usize) -> &'a [u8] {
        self.0.split_off(..len).unwrap()
    }

    fn number(&mut self, len: usize) -> u64 {
        self.take(len).iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    fn name(&mut self) -> String {
        let len = self.0.iter().position(|&byte| byte == 0).unwrap();
        String::from_utf8(self.take(len + 1)[..len].to_vec()).unwrap()
    }

    fn image(&mut self, columns: &[String]) -> Value {
        assert_eq!(self.number(2), columns.len() as u64);
        let mut value = || match self.take(1) {
            b"n" => json!({"n": true}),
            b"u" => json!({"u": true}),
            _ => {
                let len = self.number(4) as usize;
                json!({"t": str::from_utf8(self.take(len)).unwrap()})
            }
        };
        columns.iter().map(|column| (column.clone(), value())).collect::<Map<_, _>>().into()
    }
}
