use pgwitness_sdk::Finding;
use pgwitness_sdk::serde_json::Value as Json;
use pgwitness_sdk::testing::{Boundary, Harness, TransactionBuilder, codes, json, sensitive};

use super::*;

const BY_ENTRY: &str = "amount = 'amount'\ngroup_by = ['entry']";

fn balanced(settings: &str, rule: &str) -> Result<Harness<Balanced>> {
    let columns = [
        ("entry", "numeric"),
        ("amount", "numeric"),
        ("credit", "int8"),
        ("memo", "text"),
        ("salary", "numeric"),
    ];
    let boundary = Boundary::new()
        .table("lines", &columns)
        .partition("archive", "lines")
        .sensitive("lines", "salary");
    let settings = format!("{settings}\n[[settings.rules]]\ntable = 'lines'\n{rule}");
    Harness::with_boundary(&settings, boundary)
}

fn run(rule: &str, tx: TransactionBuilder) -> Vec<Finding> {
    balanced("", rule).unwrap().run(&tx).unwrap()
}

fn line(entry: impl Into<Json>, amount: impl Into<Json>) -> Json {
    json!({"entry": entry.into(), "amount": amount.into()})
}

fn inserts(lines: impl IntoIterator<Item = Json>) -> TransactionBuilder {
    lines.into_iter().fold(TransactionBuilder::new(), |tx, line| tx.insert("lines", line))
}

#[test]
fn each_group_must_come_to_exactly_zero() {
    let tx = inserts([line(1, "0.1"), line(2, "5"), line("1.00", "0.2"), line(1, Json::Null)])
        .insert("archive", line(1, "-0.30"))
        .insert("lines", line(2, "-4.99999999999999999999"));
    let findings = run(BY_ENTRY, tx);
    assert_eq!(codes(&findings), ["unbalanced"]);
    assert_eq!(
        findings[0].message(),
        "amount in public.lines is off by 0.00000000000000000001 for entry=2"
    );
    assert_eq!(findings[0].changes(), [2, 6]);
}

#[test]
fn deletes_subtract_and_updates_do_both() {
    let corrected = inserts([line(1, 3)]).update("lines", line(1, 5), line(1, 9));
    assert_eq!(run(BY_ENTRY, corrected.delete("lines", line(1, 7))), []);
    let moved = TransactionBuilder::new().update("lines", line(1, 5), line(2, 5));
    assert_eq!(codes(&run(BY_ENTRY, moved.clone())), ["unbalanced", "unbalanced"]);
    assert_eq!(run("amount = 'amount'", moved), []);
}

#[test]
fn credits_offset_debits() {
    let rule = "debit = 'amount'\ncredit = 'credit'";
    let tx = inserts([json!({"amount": 5, "credit": null}), json!({"amount": null, "credit": 5})]);
    assert_eq!(run(rule, tx.clone()), []);
    assert_eq!(
        run(rule, tx.repeat(2))[0].message(),
        "amount - credit in public.lines is off by -5"
    );
}

#[test]
fn null_and_sensitive_values_form_groups() {
    let tx = inserts([line(Json::Null, 1), line(sensitive("7"), 2), line(Json::Null, -1)]);
    assert_eq!(run(BY_ENTRY, tx.clone().insert("lines", line(sensitive("7"), -2))), []);
    assert!(run(BY_ENTRY, tx)[0].message().ends_with("by 2 for entry=<sensitive>"));
}

#[test]
fn part_of_the_rows_gives_a_gap_and_never_a_violation() {
    let large = inserts([line(1, 1)]).repeat(1500).insert("archive", line(1, -1500));
    assert_eq!(codes(&run(BY_ENTRY, large.clone())), ["images_truncated"]);
    assert_eq!(codes(&run(BY_ENTRY, large.clone().max_images(0))), ["images_truncated"]);
    assert_eq!(run(BY_ENTRY, large.keep_all_changes()), []);

    let half = inserts([line(1, 5)]);
    assert_eq!(codes(&run(BY_ENTRY, half.clone().truncate("archive"))), ["balance_unknown"]);
    let key_only = half.clone().update("lines", json!({"memo": "a"}), line(1, 0));
    assert_eq!(codes(&run(BY_ENTRY, key_only)), ["balance_unknown"]);
    let no_old_row = half.update("lines", Json::Null, line(1, 0));
    assert_eq!(codes(&run(BY_ENTRY, no_old_row)), ["balance_unknown", "old_image_missing"]);
}

#[test]
fn an_amount_that_is_no_number_clouds_only_its_group() {
    let findings = run(BY_ENTRY, inserts([line(1, 5), line(1, "NaN"), line(1, 5), line(2, 1)]));
    assert_eq!(codes(&findings), ["unbalanced", "balance_unknown"]);
    assert_eq!((findings[0].changes(), findings[1].changes()), (&[4][..], &[2][..]));
    let untouched = TransactionBuilder::new().update("lines", line(1, "NaN"), line(1, "NaN"));
    assert_eq!(run(BY_ENTRY, untouched), []);
}

#[test]
fn a_flood_is_summed_up() {
    let findings = run(BY_ENTRY, inserts((0..25).rev().map(|entry| line(entry, 1))).repeat(500));
    assert_eq!(findings.len(), 11);
    assert_eq!(findings[0].changes().len(), 100);
    assert_eq!(findings[10].message(), "further groups of public.lines that are off: 15");
}

#[test]
fn only_open_groups_count_toward_the_limit() -> Result<()> {
    let mut plugin = balanced("max_open_groups = 2", BY_ENTRY)?;
    let in_pairs = (0..9).flat_map(|entry| [line(entry, 1), line(entry, -1)]);
    assert_eq!(plugin.run(&inserts(in_pairs))?, []);
    let all_open = (0..3).map(|entry| line(entry, 1));
    assert_eq!(codes(&plugin.run(&inserts(all_open))?), ["balance_unknown"]);
    Ok(())
}

#[test]
fn a_rule_that_could_never_work_is_refused() {
    for (rule, cause) in [
        ("", "either `amount`"),
        ("debit = 'amount'", "either `amount`"),
        ("debit = 'amount'\ncredit = 'Amount'", "one column"),
        ("amount = 'amont'", "no column `amont`"),
        ("amount = 'memo'", "of type text"),
        ("amount = 'salary'", "is sensitive"),
        ("amount = 'amount'\ngroup_by = ['entri']", "no column `entri`"),
    ] {
        let refusal = balanced("", rule).err().unwrap().to_string();
        assert!(refusal.starts_with("settings.rules[0]") && refusal.contains(cause), "{refusal}");
    }
    assert!(Harness::<Balanced>::new(Balanced::SETTINGS).is_ok());
}

#[test]
fn values_that_postgres_holds_equal_are_one_group() {
    for (type_name, one, other, findings) in
        [("citext", "EUR", "eur", 0), ("float8", "-0", "0", 0), ("text", "EUR", "eur", 2)]
    {
        let boundary =
            Boundary::new().table("lines", &[("entry", type_name), ("amount", "numeric")]);
        let settings = format!("[[settings.rules]]\ntable = 'lines'\n{BY_ENTRY}");
        let tx = TransactionBuilder::new()
            .insert("lines", json!({"entry": one, "amount": "5"}))
            .insert("lines", json!({"entry": other, "amount": "-5"}));
        let mut harness = Harness::<Balanced>::with_boundary(&settings, boundary).unwrap();
        assert_eq!(harness.run(&tx).unwrap().len(), findings, "{type_name}");
    }
}
