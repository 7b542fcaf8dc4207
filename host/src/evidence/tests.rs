//! Holds the hand-written canonical writer to an independent RFC 8785 implementation.

use serde_json::{Map, Value as Json, json};
use sha2::{Digest, Sha256};

use super::Value;
use super::builder::{Builder, Images, Standing};
use super::decode::Decoder;
use super::encode;
use super::record::Record;
use super::table::{Column, Layout, Table};
use super::transaction::Op;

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

fn table(random: &mut fastrand::Rng, number: usize) -> std::sync::Arc<Table> {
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

#[test]
fn digests_and_records_are_canonical_and_read_back() {
    for seed in 0..200 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let tables = [table(random, 0), table(random, 1), table(random, 2)];
        let (mut builder, mut expected) = (Builder::new(random.usize(..10)), Sha256::new());
        for seq in 1..=random.u64(..10) {
            let (table, op) = (random.choice(&tables).unwrap(), random.choice(Op::ALL).unwrap());
            let mut change = json!({"op": op, "seq": seq, "table": table.name});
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
        tx.action =
            Some([(text(random, 3), Some(text(random, 9))), (text(random, 3), None)].into());
        assert_eq!(tx.digest[..], expected.finalize()[..], "seed {seed}");

        let line = encode::to_string(&Record::Transaction(tx.into()));
        let parsed: Json = serde_json::from_str(&line).unwrap();
        assert_eq!(line, serde_json_canonicalizer::to_string(&parsed).unwrap(), "seed {seed}");
        // A space makes the quick reader give up, so this holds the two readers to each other.
        for text in [line.clone(), format!(" {line}")] {
            assert_eq!(
                encode::to_string(&Decoder::default().decode(&text).unwrap()),
                line,
                "seed {seed}"
            );
        }
    }
}
