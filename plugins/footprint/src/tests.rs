use pgwitness_sdk::serde_json::Value as Json;
use pgwitness_sdk::testing::{Boundary, Harness, TransactionBuilder, codes, json, sensitive};

use super::*;

fn action() -> TransactionBuilder {
    TransactionBuilder::new().action("a-1", "bot")
}

/// Adds a declaration of updates to `orders`, with these further fields.
fn declare(tx: TransactionBuilder, mut entry: Json) -> TransactionBuilder {
    (entry["table"], entry["operation"]) = ("Orders".into(), "update".into());
    tx.message(PREFIX, json!({"v": 1, "changes": [entry]}).to_string())
}

fn ship(tx: TransactionBuilder, id: impl Into<Json>) -> TransactionBuilder {
    let id = id.into();
    tx.update(
        "orders_a",
        json!({"id": id, "status": "paid"}),
        json!({"id": id, "status": "shipped"}),
    )
}

#[track_caller]
fn assert_codes(tx: TransactionBuilder, expected: &[&str]) {
    let boundary = Boundary::new()
        .table("orders", &[("id", "int4"), ("status", "text")])
        .partition("orders_a", "orders")
        .table("prices", &[("id", "int4")]);
    let mut plugin = Harness::<Footprint>::with_boundary(Footprint::SETTINGS, boundary).unwrap();
    assert_eq!(codes(&plugin.run(&tx).unwrap()), expected);
}

#[test]
fn an_ignored_column_needs_no_declaring() {
    let boundary = Boundary::new()
        .table("orders", &[("id", "int4"), ("status", "text")])
        .partition("orders_a", "orders")
        .table("prices", &[("id", "int4"), ("status", "text")]);
    for (ignored, expected) in [
        ("Status", &[][..]),
        ("orders.status", &[]),
        ("prices.status", &["undeclared_column"]),
        ("gone", &["undeclared_column"]),
    ] {
        let settings = format!("ignore_columns = ['{ignored}']");
        let mut plugin = Harness::<Footprint>::with_boundary(&settings, boundary.clone()).unwrap();
        let tx = ship(declare(action(), json!({"columns": []})), 1);
        assert_eq!(codes(&plugin.run(&tx).unwrap()), expected, "{ignored}");
    }
}

#[test]
fn an_ignored_column_that_does_not_exist_is_warned_of() -> Result<()> {
    let boundary =
        Boundary::new().table("orders", &[("status", "text")]).table("prices", &[("id", "int4")]);
    let settings = "ignore_columns = ['Status', 'public.orders.status', 'staus', 'prices.status']";
    let plugin = Harness::<Footprint>::with_boundary(settings, boundary)?;
    let [bare, qualified] = plugin.log() else { panic!("{:?}", plugin.log()) };
    assert!(bare.starts_with("warn: ignore_columns has `staus`"), "{bare}");
    assert!(qualified.contains("`prices.status`"), "{qualified}");
    assert!(Harness::<Footprint>::new(settings)?.log().is_empty());
    Ok(())
}

#[test]
fn an_action_that_keeps_its_word_is_clean() {
    let exact = json!({"rows": 1, "keys": [{"id": 42}], "columns": ["status"]});
    assert_codes(ship(declare(action(), exact), 42), &[]);
    let at_most = json!({"max_rows": 2, "keys": [{"id": "1"}, {"id": 2}]});
    assert_codes(ship(declare(action(), at_most), 1), &[]);
    assert_codes(
        ship(declare(action(), json!({"rows": 1500, "columns": ["status"]})), 1).repeat(1500),
        &[],
    );
}

#[test]
fn each_difference_is_reported() {
    let declared = declare(action(), json!({"rows": 1, "keys": [{"id": 1}], "columns": []}));
    assert_codes(
        ship(ship(declared, 2), 3).truncate("prices"),
        &[
            "undeclared_change",
            "row_count_differs",
            "undeclared_column",
            "undeclared_key",
            "declared_key_untouched",
        ],
    );
    assert_codes(declare(action(), json!({})), &["row_count_differs"]);
}

#[test]
fn keys_that_cannot_be_seen_are_a_gap() {
    let declared = declare(action(), json!({"keys": [{"id": 1}]}));
    assert_codes(ship(declared.clone(), sensitive("1")), &["keys_unverifiable"]);
    assert_codes(
        ship(ship(declared, 1).repeat(1000), 2),
        &["keys_unverifiable", "images_truncated"],
    );
}

#[test]
fn a_footprint_comes_once_and_first() -> Result<()> {
    assert_codes(declare(ship(action(), 1), json!({})), &["footprint_late"]);
    assert_codes(
        ship(declare(declare(action(), json!({})), json!({})), 1),
        &["footprint_repeated"],
    );
    assert_codes(ship(action(), 1), &["footprint_missing"]);
    assert_codes(ship(action(), 1).flag("messages_truncated"), &["messages_truncated"]);
    assert_codes(ship(TransactionBuilder::new(), 1), &[]);
    assert_eq!(Harness::<Footprint>::new("required = false")?.run(&ship(action(), 1))?, []);
    Ok(())
}

#[test]
fn a_bad_message_is_a_violation_and_not_a_failure() {
    for content in [&b"\xff"[..], b"[]", br#"{"v":2}"#, br#"{"v":1,"changes":[{"table":"x"}]}"#] {
        assert_codes(action().message(PREFIX, content), &["footprint_invalid"]);
    }
    for entry in [
        json!({"rows": 1, "max_rows": 1}),
        json!({"columns": ["staus"]}),
        json!({"keys": [{"id": 1.5}]}),
        json!({"row": 1}),
    ] {
        assert_codes(declare(action(), entry), &["footprint_invalid"]);
    }
}
