//! pgoutput messages, through the assembler and into records that read back and verify.

#![no_main]

use std::sync::Arc;

use pgwitness_fuzz::evidence::assemble::{Assembler, Inconsistent, Options, Relation, TablePolicy};
use pgwitness_fuzz::evidence::builder::Standing;
use pgwitness_fuzz::evidence::chain::{self, Head, Unsealed};
use pgwitness_fuzz::evidence::charset::Charset;
use pgwitness_fuzz::evidence::conceal::Concealer;
use pgwitness_fuzz::evidence::record::Record;
use pgwitness_fuzz::evidence::transaction::Transaction;
use pgwitness_fuzz::evidence::verify::Verifier;
use pgwitness_fuzz::evidence::{Lsn, Time, Value, encode};
use pgwitness_fuzz::pgoutput::{Message, ParseError};
use pgwitness_fuzz::round_trip;

/// Columns whose names start so are sensitive.
const SENSITIVE: &str = "secret";

// A byte for the encoding and one for `max_images`, then messages back to back.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[encoding, max_images], mut rest)) = input.split_first_chunk() else { return };
    let mut assembler = Assembler::new(
        if encoding % 2 == 0 { Charset::Utf8 } else { other_charset() },
        Options {
            overflow: None,
            max_images: max_images.into(),
            message_prefixes: vec!["app".into()],
            concealer: Concealer::Plain,
        },
    );
    while let Some(message) = next_message(&mut rest) {
        match apply(&mut assembler, message) {
            Ok(Some(tx)) => check(tx, max_images.into()),
            Ok(None) => {}
            Err(_) => break,
        }
    }
    // So that an input need not end well for its changes to be checked.
    if let Some(tx) = assembler.in_progress().and_then(|lsn| assembler.commit(lsn).unwrap()) {
        check(tx, max_images.into());
    }
});

fn other_charset() -> Charset {
    Charset::of_characters([(vec![0xe9], "é".into()), (vec![0xc6, 0xfc], "日".into())])
}

/// Takes a message, checking that no part of it would have passed for one.
fn next_message<'a>(rest: &mut &'a [u8]) -> Option<Message<'a>> {
    let after = match Message::parse(rest) {
        Ok(_) => 0,
        Err(ParseError::Trailing(bytes)) => bytes,
        Err(_) => return None,
    };
    let bytes = rest.split_off(..rest.len() - after).unwrap();
    for end in 0..bytes.len() {
        assert_eq!(Message::parse(&bytes[..end]).err(), Some(ParseError::Truncated));
    }
    Some(Message::parse(bytes).unwrap())
}

fn apply(to: &mut Assembler, message: Message<'_>) -> Result<Option<Transaction>, Inconsistent> {
    match message {
        Message::Begin { commit_lsn, committed_at, xid } => {
            to.begin(Lsn(commit_lsn), Time::from_postgres_micros(committed_at), xid)?;
        }
        Message::Commit { commit_lsn, .. } => return to.commit(Lsn(commit_lsn)),
        Message::Origin { name } => to.origin(name)?,
        Message::Relation(sent) => {
            let relation = to.describe(&sent)?;
            to.prepare(&relation, policy(&relation));
        }
        Message::Type { oid, name } => to.name_type(oid, name),
        Message::Change(change) => to.change(&change)?,
        Message::Truncate { relations } => to.truncate(&relations)?,
        Message::Logical { transactional: true, prefix, content, .. } => {
            to.message(prefix, content)?;
        }
        Message::Logical { .. } | Message::StreamAbort => {}
    }
    Ok(None)
}

/// Stands in for the catalogs and the config, going by names.
fn policy(relation: &Relation) -> TablePolicy {
    let columns = relation.columns.iter().map(|column| &column.column.name);
    let table = &relation.name.name;
    let mut layout = relation.layout();
    layout.root = table.split_once('_').map(|(root, _)| format!("public.{root}"));
    layout.key = columns.clone().filter(|name| name.starts_with("id")).cloned().collect();
    TablePolicy {
        standing: if table.starts_with('u') { Standing::Unwatched } else { Standing::Watched },
        layout,
        sensitive: columns.map(|name| name.starts_with(SENSITIVE)).collect(),
    }
}

fn check(tx: Transaction, max_images: usize) {
    assert_eq!(tx.total, tx.tables.iter().map(|table| table.counts.total()).sum::<u64>());
    assert!(tx.changes().len() <= max_images);
    assert!(tx.recomputed_digest().is_none_or(|digest| digest == tx.digest()));
    for change in tx.changes() {
        for image in [change.packed.old_image(), change.packed.new_image()].into_iter().flatten() {
            for (position, column) in change.table.layout.columns.iter().enumerate() {
                let in_clear = matches!(image.get(position), Value::Text(_) | Value::Raw(_));
                assert!(!(in_clear && column.name.starts_with(SENSITIVE)));
            }
        }
    }

    let record = Record::Transaction(Arc::new(tx));
    round_trip::check(&record);

    let line = encode::to_string(&record);
    let value: serde_json::Value = serde_json::from_str(&line).unwrap();
    assert_eq!(line, serde_json_canonicalizer::to_string(&value).unwrap());

    let (mut draft, mut verifier) = (Vec::new(), Verifier::default());
    let seams = encode::draft(&mut draft, &record, Some("main"));
    let head = Unsealed::new(&draft, seams, None).seal(Head::default());
    let stored = chain::line(&draft, seams, Head::default(), head.hash);
    verifier.add_line(str::from_utf8(&stored).unwrap());
    let verified = verifier.finish();
    assert!(verified.fault.is_none() && verified.head == head, "{verified:?}");
}
