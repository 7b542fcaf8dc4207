//! Lines that are ambiguous or cost far more than their size, and the two readers against each other.

use serde_json::{Value, json};

use super::*;
use crate::evidence::encode;
use crate::evidence::tests::{chained, random_transaction};
use crate::evidence::verify::Verifier;

fn decode(line: impl ToString) -> Result<Record, String> {
    Decoder::default().decode(&line.to_string())
}

fn transaction(fields: &str) -> Result<Record, String> {
    decode(format!(r#"{{"type":"transaction","changes":[],{fields}}}"#))
}

fn table_of(width: usize) -> Value {
    let columns: Vec<_> = (0..width).map(|i| json!({"name": format!("c{i}")})).collect();
    json!({"t": {"columns": columns}})
}

#[test]
fn a_name_given_twice_is_refused() {
    let counted = r#""counts":{"a.t":{}},"tables":{"a.t":{"columns":[{"name":"c"}]}}"#;
    for (fields, refusal) in [
        (r#""counts":{"a.t":{},"a.u":{},"a.t":{}}"#, "`counts` names `a.t` twice"),
        (r#""tables":{"t":{},"public.t":{}}"#, "`tables` names `public.t` twice"),
        (r#""tables":{"t":{"columns":[{"name":"c"},{"name":"c"}]}}"#, "`columns` names `c` twice"),
        (
            &format!(r#"{counted},"changed_columns":{{"a.t":{{"c":1,"c":2}}}}"#),
            "`changed_columns` names `c` twice",
        ),
    ] {
        assert_eq!(transaction(fields).unwrap_err(), refusal);
    }
}

#[test]
fn an_entry_that_the_hash_does_not_cover_fails_verification() {
    let update = json!({"op": "U", "table": "t", "old": {"a": 1, "b": 1}, "new": {"a": 2, "b": 1}});
    let record = decode(json!({"type": "transaction", "changes": [update]})).unwrap();
    let forged = chained(&[record])
        .remove(0)
        .replace(r#""changed_columns":{"#, r#""changed_columns":{"public.t":{"b":9},"#);
    let mut verifier = Verifier::default();
    verifier.add_line(&forged);
    assert_eq!(
        verifier.finish().fault.unwrap().problem,
        "is not valid: `changed_columns` names `public.t` twice"
    );
}

#[test]
fn a_number_is_written_back_exactly_or_refused() {
    for line in [
        r#"{"type":"gap","code":"c","id":N}"#,
        r#"{"type":"event","code":"c","pruned":{"through":N,"through_hash":"","kept":[]}}"#,
        r#"{"type":"finding","plugin":"p","code":"c","class":"note","severity":"info","message":"","changes":[N]}"#,
    ] {
        let largest = decode(line.replace('N', "9007199254740991")).unwrap();
        assert!(encode::to_string(&largest).contains("9007199254740991"));
        let refusal = decode(line.replace('N', "9007199254740992")).unwrap_err();
        assert!(refusal.ends_with("is above the limit of 9007199254740991"), "{refusal}");
    }
}

#[test]
fn columns_left_out_count_towards_the_limit_on_repeat() {
    let line = |repeat| {
        let change = json!({"op": "I", "table": "t", "new": {}, "repeat": repeat});
        json!({"type": "transaction", "tables": table_of(1600), "changes": [change]})
    };
    assert_eq!(decode(line(1500)).unwrap().transaction().unwrap().total, 1500);
    assert!(decode(line(1_000_000)).unwrap_err().ends_with("lower `repeat`"));
}

#[test]
fn a_typed_line_lists_a_bounded_number_of_tables_and_flags() {
    let line = |tables, flags| {
        let truncate = |i| json!({"op": "T", "table": format!("t{i}"), "repeat": 2});
        let changes: Vec<_> = (0..tables).map(truncate).collect();
        let flags: Vec<_> = (0..flags).map(|i| format!("f{i}")).collect();
        json!({"type": "transaction", "changes": changes, "flags": flags})
    };
    let record = decode(line(1000, 1000)).unwrap();
    let flags = &record.transaction().unwrap().flags;
    assert_eq!(flags.iter().filter(|flag| flag.starts_with("truncate:")).count(), 1000);
    for line in [line(1001, 0), line(0, 1001)] {
        assert_eq!(
            decode(line).unwrap_err(),
            "a typed transaction may have 1000 tables and 1000 flags"
        );
    }
}

#[test]
fn a_table_is_prepared_once_for_each_boundary() {
    let mut decoder = Decoder::default();
    let boundary = |width| json!({"type": "boundary", "tables": table_of(width)}).to_string();
    for width in [1600, 1] {
        decoder.decode(&boundary(width)).unwrap();
        let [first, second] = [(); 2].map(|()| {
            let record =
                decoder.decode(r#"{"type":"transaction","changes":[{"op":"T","table":"t"}]}"#);
            record.unwrap().transaction().unwrap().tables[0].table.clone()
        });
        assert_eq!((first.id, first.layout.columns.len()), (second.id, width));
    }
    assert_eq!(decoder.decode(&boundary(1601)).unwrap_err(), "a table has at most 1600 columns");
}

#[test]
fn tables_and_columns_are_found_in_whatever_order_they_come() {
    // UTF-8 and UTF-16 sort these two differently.
    let (low, high) = ("\u{ffff}", "\u{10000}");
    let layout =
        json!({"key": [low, high], "columns": [{"name": low}, {"name": "z"}, {"name": high}]});
    let [a, b] = [low, high].map(|name| format!("s.{name}"));
    let insert = |table, column: &str| json!({"op": "I", "table": table, "new": {column: 1}});
    let record = decode(json!({
        "type": "transaction",
        "tables": {&a: layout, &b: layout},
        "counts": {&a: {"insert": 1}, &b: {"insert": 1}},
        "changes": [insert(&a, low), insert(&b, high)],
    }))
    .unwrap();
    let found: Vec<_> = (record.transaction().unwrap().changes())
        .map(|change| {
            let mut given =
                change.key_values().filter(|(_, value)| *value != crate::evidence::Value::Absent);
            (&change.table.name, &*given.next().unwrap().0.name)
        })
        .collect();
    assert_eq!(found, [(&a, low), (&b, high)]);
}

#[test]
fn whatever_the_quick_reader_takes_the_general_one_reads_alike() {
    let (mut random, mut altered_and_taken) = (fastrand::Rng::with_seed(0), 0);
    let is_taken_alike = |line: &str| {
        let mut decoder = Decoder::default();
        let quick = verbatim::read(line, |tables| decoder.declared_tables(tables).ok());
        let Some((tx, link)) = quick else { return false };
        let general = decoder.decode_any(line).unwrap_or_else(|cause| panic!("{cause}: {line}"));
        let quick = encode::to_string(&Record::Transaction(tx.into()));
        assert_eq!((quick, link), (encode::to_string(&general.0), general.1), "{line}");
        true
    };
    let mut taken = 0;
    for seed in 0..150 {
        let record = Record::Transaction(random_transaction(seed).0.into());
        let mut exported = chained(std::slice::from_ref(&record)).remove(0);
        exported.insert_str(exported.len() - 1, r#","verdict":"clean""#);
        for line in [encode::to_string(&record), exported] {
            taken += usize::from(is_taken_alike(&line));
            let places: Vec<_> = line.match_indices(|c: char| c.is_ascii()).collect();
            for _ in 0..30 {
                let (at, old) = *random.choice(&places).unwrap();
                let new =
                    random.choice(["", "0", "9", "a", "\"", "\\", ",", " ", "\n", "-"]).unwrap();
                let end = if random.bool() { at } else { at + old.len() };
                let altered = [&line[..at], new, &line[end..]].concat();
                altered_and_taken += usize::from(altered != line && is_taken_alike(&altered));
            }
        }
    }
    assert!(taken > 250 && altered_and_taken > 1000, "{taken}, {altered_and_taken}");
}
