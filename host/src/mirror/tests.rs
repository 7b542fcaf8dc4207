use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::*;
use crate::evidence::Value;
use crate::evidence::decode::Decoder;
use crate::evidence::packed::PackedChange;

#[derive(Default)]
struct Fed {
    mirror: Mirror,
    decoder: Decoder,
}

impl Fed {
    fn feed(&mut self, line: Json) {
        self.mirror.take(&self.decoder.decode(&line.to_string()).unwrap()).unwrap();
    }

    /// The row's `v`, `none`, or why it is unknown.
    fn ask(&mut self, id: u32, moment: Moment) -> String {
        match self.mirror.lookup("public.t", &[id.to_string()], moment).unwrap() {
            Answer::Found(table, packed) => {
                let row = PackedChange::first_in(&packed).new_image().unwrap();
                match row.get(table.layout.position("v").unwrap()) {
                    Value::Text(text) => text.into(),
                    other => format!("{other:?}"),
                }
            }
            Answer::Missing => "none".into(),
            Answer::Unknown(why) => format!("unknown: {why}"),
            Answer::KeyHas(_) => panic!("the key has one column"),
        }
    }
}

type Model = BTreeMap<u32, u32>;
const KEYS: u32 = 6;

fn random_change(random: &mut fastrand::Rng, table: &mut Model) -> Json {
    let (id, other, v) = (random.u32(..KEYS), random.u32(..KEYS), random.u32(..));
    if random.u8(..25) == 0 {
        table.clear();
        return json!({"op": "T", "table": "t"});
    }
    let Some(was) = table.remove(&id) else {
        table.insert(id, v);
        return json!({"op": "I", "table": "t", "new": {"id": id, "v": v}});
    };
    if random.u8(..3) == 0 {
        return json!({"op": "D", "table": "t", "old": {"id": id, "v": was}});
    }
    let to = if table.contains_key(&other) { id } else { other };
    table.insert(to, v);
    json!({"op": "U", "table": "t", "old": {"id": id, "v": was}, "new": {"id": to, "v": v}})
}

#[test]
fn a_snapshot_from_ahead_of_the_stream_is_exact_from_its_place_and_not_before() {
    for seed in 0..200 {
        let (mut random, mut table) = (fastrand::Rng::with_seed(seed), Model::new());
        let (mut states, mut transactions) = (vec![table.clone()], Vec::new());
        for lsn in 1..=20 {
            let changes: Vec<_> =
                (0..random.u8(1..6)).map(|_| random_change(&mut random, &mut table)).collect();
            let commit_lsn = format!("0/{lsn:X}");
            transactions
                .push(json!({"type": "transaction", "commit_lsn": commit_lsn, "changes": changes}));
            states.push(table.clone());
        }
        let (read, seen) = (random.usize(..8), random.usize(8..12));
        let rows: Vec<_> = states[seen].iter().map(|(id, v)| json!({"id": id, "v": v})).collect();
        let exact_from = format!("0/{:X}", seen + 1);
        let mut fed = Fed::default();
        fed.feed(json!({"type": "rows", "table": "t", "rows": rows, "exact_from": exact_from}));
        for (index, tx) in transactions.into_iter().enumerate().skip(read) {
            fed.feed(tx);
            for (moment, state) in [(Moment::After, index + 1), (Moment::Before, index)] {
                for id in 0..KEYS {
                    let expected = match states[state].get(&id) {
                        _ if index < seen => {
                            "unknown: the transaction committed before the snapshot".into()
                        }
                        Some(v) => v.to_string(),
                        None => "none".into(),
                    };
                    assert_eq!(fed.ask(id, moment), expected, "seed {seed}, transaction {index}");
                }
            }
        }
    }
}

#[test]
fn whatever_leaves_a_row_in_doubt_makes_it_unknown_until_the_next_snapshot() {
    let boundary = |key: &str, sensitive: &[&str]| {
        let columns = [json!({"name": "id", "type": "int4"}), json!({"name": "v", "type": "text"})];
        json!({"type": "boundary", "watched": ["t", "u"], "mirrored_tables": ["t"], "sensitive": sensitive,
               "tables": {"t": {"key": [key], "columns": columns}, "t1": {"root": "t", "key": [key], "columns": columns}}})
    };
    let tx = |change: Json| json!({"type": "transaction", "changes": [change]});
    let rows = json!({"type": "rows", "table": "t", "rows": [{"id": 1, "v": "a"}]});
    let other = tx(json!({"op": "I", "table": "u", "new": {"id": 1}}));
    for (line, why) in [
        (json!({"type": "gap", "code": "c", "tables": ["public.t1"]}), "gap 2 (c)"),
        (tx(json!({"op": "T", "table": "t1"})), "partitions was truncated"),
        (tx(json!({"op": "U", "table": "t", "new": {"id": 1, "v": "b"}})), "all of its old row"),
        (tx(json!({"op": "I", "table": "t", "new": {"id": 1, "v": "b"}})), "did not fit"),
        (tx(json!({"op": "D", "table": "t", "old": {"id": 2, "v": "b"}})), "did not fit"),
        (
            json!({"type": "event", "code": "mirror_discarded", "detail": "d", "tables": ["public.t"]}),
            "unknown: d",
        ),
        (
            serde_json::from_str(&boundary("id", &[]).to_string().replace("text", "xml")).unwrap(),
            "new type",
        ),
        (boundary("v", &[]), "primary key has changed"),
        (boundary("id", &["t1.v"]), "become sensitive"),
    ] {
        let mut fed = Fed::default();
        let elsewhere = json!({"type": "gap", "code": "c", "tables": ["public.u"]});
        [boundary("id", &[]), rows.clone(), elsewhere, other.clone()]
            .into_iter()
            .for_each(|it| fed.feed(it));
        assert_eq!(fed.ask(1, Moment::After), "a");
        fed.feed(line);
        let answer = fed.ask(1, Moment::Before);
        assert!(answer.starts_with("unknown") && answer.contains(why), "{why}: {answer}");
        [boundary("id", &[]), rows.clone(), other.clone()].into_iter().for_each(|it| fed.feed(it));
        assert_eq!(fed.ask(1, Moment::After), "a");
    }
}

#[test]
fn a_snapshot_that_lacks_a_part_never_answers() {
    let part = |part: u64, last: bool| json!({"type": "rows", "table": "t", "part": part, "last": last, "rows": [{"id": part, "v": "a"}]});
    for (parts, is_whole) in [
        (vec![part(1, false), part(2, true)], true),
        (vec![part(1, false)], false),
        (vec![part(2, true)], false),
        (vec![part(1, false), part(3, true)], false),
    ] {
        let mut fed = Fed::default();
        parts.into_iter().for_each(|line| fed.feed(line));
        fed.feed(json!({"type": "transaction", "changes": [{"op": "T", "table": "u"}]}));
        assert_eq!(fed.ask(2, Moment::After) == "a", is_whole);
        assert_eq!(fed.ask(2, Moment::After).starts_with("unknown"), !is_whole);
    }
}

#[test]
fn a_column_that_comes_back_does_not_have_its_old_values() {
    let boundary = |names: &[&str]| {
        let columns: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
        json!({"type": "boundary", "watched": ["t", "u"], "mirrored_tables": ["t"],
               "tables": {"t": {"key": ["id"], "columns": columns}}})
    };
    let mut fed = Fed::default();
    fed.feed(boundary(&["id", "v"]));
    fed.feed(json!({"type": "rows", "table": "t", "rows": [{"id": 1, "v": "a"}]}));
    fed.feed(json!({"type": "transaction", "changes": [{"op": "T", "table": "u"}]}));
    assert_eq!(fed.ask(1, Moment::After), "a");
    fed.feed(boundary(&["id"]));
    fed.feed(boundary(&["id", "v"]));
    assert_eq!(fed.ask(1, Moment::After), "Absent");
}
