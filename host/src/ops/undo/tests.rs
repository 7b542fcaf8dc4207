//! The planning and the writing, with no store and no server.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::later::LaterChanges;
use super::net::{NetBuilder, NetEffect};
use super::plan::Plan;
use super::script::{self, inert_json};
use super::{Options, Refusal, action_id};
use crate::evidence::boundary::Boundary;
use crate::evidence::builder::{Builder, Standing};
use crate::evidence::op::Op;
use crate::evidence::table::{Column, Layout, Table};
use crate::evidence::transaction::Transaction;
use crate::evidence::value::Images;
use crate::evidence::{Lsn, Value};

/// The columns `id` and `v`, before and after. An empty row stands for none.
type Edit<'a> = (&'a [&'a str], &'a [&'a str]);

fn table(key: &[&str]) -> Arc<Table> {
    Table::new(Layout {
        schema: "public".into(),
        name: "t".into(),
        key: key.iter().map(|name| name.to_string()).collect(),
        columns: ["id", "v"].map(|name| Column::new(name.into(), "text".into())).into(),
        ..Layout::default()
    })
}

fn value(text: &str) -> Value<'_> {
    match text {
        "toast" => Value::NotSent,
        _ if text.contains("sha256:") => Value::Sensitive(text.into()),
        _ => Value::Text(text.into()),
    }
}

fn transaction(table: &Arc<Table>, standing: Standing, edits: &[Edit<'_>]) -> Transaction {
    let mut builder = Builder::new(1000, None);
    for (old, new) in edits {
        let [old, new]: [Vec<_>; 2] =
            [old, new].map(|row| row.iter().map(|it| value(it)).collect());
        let (op, images) = match (&old[..], &new[..]) {
            ([], new) => (Op::Insert, Images { old: None, new: Some(new) }),
            (old, []) => (Op::Delete, Images { old: Some(old), new: None }),
            (old, new) => (Op::Update, Images { old: Some(old), new: Some(new) }),
        };
        builder.add(table, standing, op, images);
    }
    builder.finish()
}

fn keyed(edits: &[Edit<'_>]) -> Transaction {
    transaction(&table(&["id"]), Standing::Watched, edits)
}

fn net_of(tx: &Transaction) -> Result<NetEffect, Refusal> {
    let mut builder = NetBuilder::new(tx)?;
    builder.add_all(tx)?;
    builder.finish()
}

fn planned_rows(tx: &Transaction, options: Options) -> Result<Json, Refusal> {
    let (net, boundary) = (net_of(tx)?, Boundary::default());
    let (plan, _) = Plan::new(tx, &boundary, &net, &LaterChanges::to(&net, 1), options)?;
    Ok(json!(plan)["tables"][0]["rows"].take())
}

#[test]
fn a_row_is_followed_through_new_keys_and_unsent_values() {
    let tx = keyed(&[
        (&["1", "a"], &["2", "toast"]),
        (&[], &["1", "brief"]),
        (&["2", "a"], &["2", "b"]),
        (&["1", "brief"], &[]),
        (&["2", "b"], &["2", "b"]),
    ]);
    let steps = json!([
        {"seq": 1, "before": ["1", "a"], "now": ["2", "a"]},
        {"seq": 3, "before": ["2", "a"], "now": ["2", "b"]},
    ]);
    assert_eq!(
        planned_rows(&tx, Options::default()).unwrap(),
        json!([{"row": "id=2", "seq": 3, "before": ["1", "a"], "now": ["2", "b"], "steps": steps}])
    );
}

#[test]
fn a_replaced_row_goes_back_by_an_update_that_need_not_write_its_secret() {
    let same = keyed(&[(&["1", "sha256:aa"], &[]), (&[], &["1", "sha256:aa"])]);
    assert_eq!(planned_rows(&same, Options::default()), Err(Refusal::NothingToUndo));
    let other = keyed(&[(&["1", "a"], &[]), (&[], &["1", "sha256:aa"])]);
    let row = &planned_rows(&other, Options::default()).unwrap()[0];
    assert_eq!(
        (&row["before"], &row["now"]),
        (&json!(["1", "a"]), &json!(["1", {"sha256": "aa"}]))
    );
}

#[test]
fn no_flag_lets_a_keyed_value_be_destroyed_unchecked() {
    let secret = "hmac-sha256:id:aa";
    let tx = keyed(&[(&["1", secret], &["2", secret]), (&[], &["3", secret])]);
    for (allow_changed_back, expected) in
        [(false, json!(["unless_waived", "always"])), (true, json!([null, "always"]))]
    {
        let rows = planned_rows(&tx, Options { allow_changed_back, ..Options::default() }).unwrap();
        assert_eq!(json!([rows[0]["by_xmin"], rows[1]["by_xmin"]]), expected);
    }
}

#[test]
fn a_table_that_is_published_but_not_watched_is_refused() {
    let tx = transaction(&table(&["id"]), Standing::Unwatched, &[(&[], &["1", "a"])]);
    assert_eq!(net_of(&tx).err(), Some(Refusal::Unwatched("public.t".into())));
}

#[test]
fn reading_stops_at_what_a_script_can_carry() {
    let large = "x".repeat(1 << 20);
    let part = keyed(&[(&["1", &large], &["1", &large])]);
    let mut builder = NetBuilder::new(&part).unwrap();
    let refusal = (1..100).find_map(|parts| Some((parts, builder.add_all(&part).err()?)));
    assert_eq!(refusal, Some((64, Refusal::TooLarge)));
}

#[test]
fn only_a_large_script_warns_of_the_servers_memory() {
    assert_eq!(script::memory_warning(14 << 20), None);
    assert!(script::memory_warning(100 << 20).unwrap().contains("over 3 GiB"));
}

#[test]
fn the_net_effect_turns_the_rows_after_into_the_rows_before() {
    let mut merged = 0;
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut any_row =
            || vec![["1", "2", "3"][random.usize(..3)], ["a", "b"][random.usize(..2)]];
        let mut start: Vec<_> = (0..4).map(|_| any_row()).collect();
        let fresh: Vec<_> = (0..12).map(|_| any_row()).collect();
        let (mut rows, mut edits) = (start.clone(), Vec::new());
        for row in fresh {
            let takes_one = !rows.is_empty() && random.u8(..3) > 0;
            let old = if takes_one { rows.swap_remove(random.usize(..rows.len())) } else { vec![] };
            let new = if takes_one && random.bool() { vec![] } else { row };
            rows.extend(Some(new.clone()).filter(|new| !new.is_empty()));
            edits.push((old, new));
        }
        let edits: Vec<Edit<'_>> = edits.iter().map(|(old, new)| (&old[..], &new[..])).collect();
        // Its keys repeat, as a deferred one may.
        let key: &[&str] = if seed % 2 == 0 { &["id"] } else { &[] };
        let tx = transaction(&table(key), Standing::Watched, &edits);
        let options = Options { reinsert_keyless: true, ..Options::default() };
        let planned = planned_rows(&tx, options).unwrap_or(json!([]));
        let planned = planned.as_array().unwrap();
        for now in planned.iter().filter_map(|row| row.get("now")) {
            rows.swap_remove(rows.iter().position(|row| json!(row) == *now).unwrap());
        }
        for before in planned.iter().filter_map(|row| row["before"].as_array()) {
            rows.push(before.iter().map(|cell| cell.as_str().unwrap()).collect());
        }
        merged += planned.iter().filter(|row| row.get("steps").is_some()).count();
        rows.sort();
        start.sort();
        assert_eq!(rows, start, "seed {seed}");
    }
    assert!(merged > 100, "{merged}");
}

#[test]
fn a_later_writer_counts_until_its_own_undo() {
    let net = net_of(&keyed(&[(&["1", "a"], &["1", "b"])])).unwrap();
    let mut later = LaterChanges::to(&net, 1);
    for (lsn, undoes, id, expected) in [
        (10, None, "2", None),
        (20, None, "1", Some(20)),
        (30, None, "1", Some(30)),
        (40, Some(30), "1", Some(20)),
        (50, Some(20), "1", None),
        (60, Some(10), "1", Some(60)),
    ] {
        let mut tx = keyed(&[(&[id, "x"], &[id, "y"]), (&[id, "y"], &[id, "z"])]);
        tx.commit_lsn = Lsn(lsn);
        tx.action = undoes.map(|it| [("action_id".into(), Some(action_id(1, Lsn(it))))].into());
        assert_eq!(later.note_changes(&tx, &tx), 2);
        assert_eq!(later.writer_of(&net.tables[0].table, &net.rows[0]), expected.map(Lsn), "{lsn}");
    }
}

#[test]
fn any_text_stays_inside_its_string() {
    let hostile: String = ('\0'..='\u{2100}').chain("$plan$\\\"😀".chars()).collect();
    let json = inert_json(&hostile).unwrap();
    assert_eq!(serde_json::from_str::<String>(&json).unwrap(), hostile);
    assert_eq!(json.matches(['"', '$']).count(), 2);
    assert_eq!(crate::text::printable(&json), json);
}

#[test]
fn the_sql_is_the_same_whatever_the_rows_and_the_action() {
    let sql_around = |text: &str| {
        let mut tx = keyed(&[(&[text, text], &[])]);
        tx.action = Some(["action_id", "org_id"].map(|it| (it.into(), Some(text.into()))).into());
        let (net, boundary) = (net_of(&tx).unwrap(), Boundary::default());
        let later = LaterChanges::to(&net, 1);
        let (plan, summary) = Plan::new(&tx, &boundary, &net, &later, Options::default()).unwrap();
        let script = script::of(&tx, &plan, &summary).unwrap();
        let parts: Vec<_> = script.split("$plan$\n").flat_map(|it| it.split("\n$plan$")).collect();
        let [start, json, end] = parts[..] else { panic!("{script}") };
        let read: Json = serde_json::from_str(json).unwrap();
        assert_eq!(read["tables"][0]["rows"][0]["before"], json!([text, text]));
        let checksum = crate::evidence::conceal::sha256_of(json.as_bytes());
        let sql = [start, &end.replace(&checksum["sha256:".len()..], "")].concat();
        sql.lines().filter(|line| !line.starts_with("--")).collect::<Vec<_>>().join("\n")
    };
    assert_eq!(sql_around("x\n$plan$\n;\r\\! ls @plan @steps @checksum"), sql_around("x"));
}
