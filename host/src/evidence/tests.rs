//! Holds the canonical writer and the chain to an independent RFC 8785 implementation.

use std::sync::Arc;

use serde_json::{Map, Value as Json, json};
use sha2::{Digest, Sha256};

use super::builder::{Builder, Standing};
use super::chain::{self, Head, Unsealed};
use super::compact::{Compactor, Expander};
use super::decode::Decoder;
use super::encode;
use super::op::Op;
use super::record::{Gap, Record};
use super::table::{Column, Layout, Table};
use super::transaction::Transaction;
use super::value::Images;
use super::{Lsn, Time, Value};

pub fn gap(id: u64, from: u64, to: Option<u64>) -> Gap {
    let (from_lsn, to_lsn) = (Lsn(from), to.map(Lsn));
    let (code, detail) = ("boundary_changed".into(), "it changed".into());
    Gap {
        id,
        at: Time::default(),
        code,
        tables: Vec::new(),
        from_lsn,
        to_lsn,
        detail,
        severity: None,
    }
}

/// The lines of a store that holds these records.
pub fn chained(records: &[Record]) -> Vec<String> {
    let (mut head, mut draft, mut last) = (Head::default(), Vec::new(), None);
    let line = |record| {
        let (before, seams) = (head, encode::draft(&mut draft, record, Some("main")));
        let unsealed = Unsealed::new(&draft, seams, last.as_ref());
        head = last.insert(unsealed).seal(before);
        String::from_utf8(chain::line(&draft, seams, before, head.hash)).unwrap()
    };
    records.iter().map(line).collect()
}

/// Rich in what RFC 8785 escapes, and in characters that sort differently in UTF-16.
fn text(random: &mut fastrand::Rng, longest: usize) -> String {
    let character = |random: &mut fastrand::Rng| match random.u8(..12) {
        0 => random.char('\0'..='\u{1f}'),
        1 => *random.choice(&['"', '\\', '/', '\u{7f}', '\u{2028}']).unwrap(),
        2 => random.char('\u{e000}'..='\u{ffff}'),
        3 => random.char('\u{80}'..=char::MAX),
        _ => random.alphanumeric(),
    };
    (0..random.usize(..=longest)).map(|_| character(random)).collect()
}

fn value(random: &mut fastrand::Rng) -> (Value<'static>, Option<Json>) {
    let longest = if random.u8(..100) == 0 { 20_000 } else { 60 };
    let text = text(random, longest);
    match random.u8(..8) {
        0 => (Value::Null, Some(json!({"n": true}))),
        1 => (Value::NotSent, Some(json!({"u": true}))),
        2 => (Value::Absent, None),
        3 => (Value::Sensitive(text.clone().into()), Some(json!({"d": text}))),
        4 => (Value::Raw(text.clone().into_bytes().into()), Some(json!({"x": hex::encode(text)}))),
        _ => (Value::Text(text.clone().into()), Some(json!({"t": text}))),
    }
}

fn table(random: &mut fastrand::Rng, number: usize) -> Arc<Table> {
    let column = |index| Column::new(format!("{}{index}", text(random, 3)), "text".into());
    let columns: Vec<_> = (0..6).map(column).collect();
    let key = columns.iter().take(random.usize(..3)).map(|column| column.name.clone()).collect();
    Table::new(Layout {
        schema: format!("{}{number}", text(random, 3)),
        name: text(random, 5) + "t",
        root: None,
        key,
        columns,
        ..Layout::default()
    })
}

/// With the digest that an independent writer gives its changes.
pub fn random_transaction(seed: u64) -> (Transaction, [u8; 32]) {
    let random = &mut fastrand::Rng::with_seed(seed);
    let tables = [table(random, 0), table(random, 1), table(random, 2)];
    let (mut builder, mut expected) = (Builder::new(random.usize(..10), None), Sha256::new());
    for seq in 1..=random.u64(..10) {
        let (table, op) = (random.choice(&tables).unwrap(), random.choice(Op::ALL).unwrap());
        let mut change = json!({"op": op.to_string(), "seq": seq, "table": table.name});
        let mut image = |field: &str, ops: [Op; 2]| {
            ops.contains(&op).then(|| {
                let (row, cells): (Vec<_>, Vec<_>) =
                    table.layout.columns.iter().map(|_| value(random)).unzip();
                let named = table
                    .layout
                    .columns
                    .iter()
                    .zip(cells)
                    .filter_map(|(column, cell)| Some((column.name.clone(), cell?)));
                change[field] = named.collect::<Map<_, _>>().into();
                row
            })
        };
        let (old, new) =
            (image("old", [Op::Update, Op::Delete]), image("new", [Op::Insert, Op::Update]));
        builder.add(
            table,
            Standing::Watched,
            op,
            Images { old: old.as_deref(), new: new.as_deref() },
        );
        expected.update(serde_json_canonicalizer::to_string(&change).unwrap() + "\n");
    }
    builder.add_message(&text(random, 5), text(random, 20).as_bytes());
    let mut tx = builder.finish();
    tx.action = Some([(text(random, 3), Some(text(random, 9))), (text(random, 3), None)].into());
    (tx, expected.finalize().into())
}

fn line_of(tx: Transaction) -> String {
    encode::to_string(&Record::Transaction(tx.into()))
}

#[test]
fn digests_and_records_are_canonical_and_read_back() {
    for seed in 0..200 {
        let (tx, digest) = random_transaction(seed);
        assert_eq!(tx.digest(), digest, "seed {seed}");
        let line = line_of(tx);
        let parsed: Json = serde_json::from_str(&line).unwrap();
        assert_eq!(line, serde_json_canonicalizer::to_string(&parsed).unwrap(), "seed {seed}");
        let read = Decoder::default().decode(&line).unwrap();
        assert_eq!(encode::to_string(&read), line, "seed {seed}");
    }
}

#[test]
fn a_sealed_record_has_the_hash_of_its_canonical_form() {
    let transaction = |seed| Record::Transaction(random_transaction(seed).0.into());
    let mut records: Vec<_> = (0..50).map(transaction).collect();
    records.extend([Record::Boundary(Arc::default()), Record::Gap(gap(1, 2, None).into())]);
    let mut prev = json!(Head::default().hash);
    for (line, n) in chained(&records).iter().zip(1..) {
        let mut fields: Map<_, _> = serde_json::from_str(line).unwrap();
        assert_eq!((&fields["n"], &fields["prev"]), (&json!(n), &prev));
        prev = fields.remove("hash").unwrap();
        let hash = Sha256::digest(serde_json_canonicalizer::to_vec(&fields).unwrap());
        assert_eq!(prev, format!("sha256:{}", hex::encode(hash)), "record {n}");
    }
}

#[test]
fn the_compact_form_gives_each_line_back() {
    let (mut compactor, mut expander) = (Compactor::default(), Expander::default());
    let mut capped = 0;
    for seed in 0..200 {
        // Nothing has asked this one for its digest, as in a running host.
        let (tx, mut values) = (random_transaction(seed).0, Vec::new());
        let stored = postcard::to_stdvec(&compactor.compact(&tx, &mut values)).unwrap();
        let mut values = &values[..];
        let read = expander.expand(postcard::from_bytes(&stored).unwrap(), &mut values).unwrap();
        assert!(values.is_empty());
        capped += usize::from(!tx.is_whole());
        assert_eq!(line_of(read), line_of(tx), "seed {seed}");
    }
    assert!((20..180).contains(&capped), "{capped}");
}
