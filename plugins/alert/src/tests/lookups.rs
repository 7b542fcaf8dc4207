//! Conditions that read other rows.

use pgwitness_sdk::serde_json::Value as Json;
use pgwitness_sdk::testing::{Boundary, Harness, TransactionBuilder, codes, json};
use pgwitness_sdk::{Finding, Result};

use crate::Alert;

const OVER_REFUND: &str = r#"new.amount > lookup("orders", new.order_id).total"#;

/// The rows of `stock` are unknown.
fn alert(condition: &str) -> Result<Harness<Alert>> {
    let boundary = Boundary::new()
        .table("refunds", &[("order_id", "int8"), ("amount", "numeric"), ("skus", "jsonb")])
        .table("orders", &[("id", "int8"), ("total", "numeric"), ("card", "text")])
        .table("lines", &[("order_id", "int8"), ("sku", "text"), ("Parent", "int8")])
        .key(&["order_id", "sku"])
        .table("stock", &[("id", "int8")])
        .sensitive("orders", "card")
        .mirrored("orders")
        .mirrored("lines")
        .mirrored("stock");
    let settings = format!("[[settings.rules]]\ntable = 'refunds'\ncondition = '{condition}'");
    let mut plugin = Harness::with_boundary(&settings, boundary)?;
    plugin.rows("orders", [json!({"id": 1, "total": "10.00", "card": "4111"})]);
    plugin.rows("lines", ["a", "b"].map(|sku| json!({"order_id": 1, "sku": sku, "Parent": 1})));
    Ok(plugin)
}

fn refund(order_id: impl Into<Json>, amount: &str) -> TransactionBuilder {
    let row = json!({"order_id": order_id.into(), "amount": amount, "skus": ["a", "b"]});
    TransactionBuilder::new().insert("refunds", row)
}

fn run(condition: &str, tx: TransactionBuilder) -> Vec<Finding> {
    let outcome = alert(condition).and_then(|mut plugin| plugin.run(&tx));
    outcome.unwrap_or_else(|error| panic!("{condition}: {error}"))
}

#[test]
fn a_refund_may_not_exceed_its_order() {
    assert_eq!(run(OVER_REFUND, refund(1, "10")), []);
    assert_eq!(codes(&run(OVER_REFUND, refund(1, "10.01"))), ["alert"]);
    assert_eq!(codes(&run(OVER_REFUND, refund(2, "1"))), ["condition_undecided"]);
}

#[test]
fn lookups_compose() {
    let raised = json!({"id": 1, "total": "20.00"});
    let tx = refund(1, "5").update("orders", json!({"id": 1}), raised);
    for condition in [
        r#"lookup("orders", 1).total - lookup_before("orders", 1.0).total == 10"#,
        r#"lookup("orders", new.order_id) != null && null == lookup("orders", 2)"#,
        r#"lookup("orders", null) == null && lookup("orders", 2).total == null"#,
        r#"lookup("orders", lookup("lines", new.order_id, "a")["Parent"]).total == 20"#,
        r#"new.skus.all(sku, lookup("lines", new.order_id, sku).sku.matches("^[ab]$"))"#,
        r#"new.skus.map(sku, lookup("lines", 1, sku).sku) == new.skus"#,
        r#"!["a", "c"].all(sku, lookup("lines", 1, sku) != null)"#,
    ] {
        assert_eq!(codes(&run(condition, tx.clone())), ["alert"], "{condition}");
        assert_eq!(run(&format!("!({condition})"), tx.clone()), [], "{condition}");
    }
}

#[test]
fn an_unknown_row_neither_passes_nor_violates() {
    for condition in [
        r#"lookup("stock", 1) == null"#,
        r#"lookup("stock", 1) != null"#,
        r#"[1].exists(id, lookup("stock", id).id == 1)"#,
        r#"[1].exists_one(id, lookup("stock", id) == null)"#,
        r#"size([1].filter(id, lookup("stock", id) == null)) == 0"#,
        r#"lookup("stock", 1) == null ? true : false"#,
        r#"[1].all(id, lookup("stock", id).id == 1)"#,
    ] {
        let findings = run(condition, refund(1, "5"));
        assert_eq!(codes(&findings), ["condition_undecided", "row_unknown"], "{condition}");
        assert!(findings[0].message().contains("public.stock is unknown"), "{condition}");
    }
    let findings = run(r#"lookup("orders", 1).card == "4111""#, refund(1, "5"));
    assert!(findings[0].message().contains("public.orders.card: it is sensitive"));
}

#[test]
fn a_lookup_that_the_outcome_does_not_need_is_not_made() {
    assert_eq!(run(r#"lookup("stock", 1) == null && new.amount > 5"#, refund(1, "5")), []);
    assert_eq!(run(&format!(r#"{OVER_REFUND} && lookup("stock", 1) == null"#), refund(1, "5")), []);
}

#[test]
fn a_lookup_that_could_never_work_is_refused() {
    for (condition, cause) in [
        (r#"lookup("refunds", 1) == null"#, "not mirrored"),
        (r#"lookup("orders", 1).totl > 1"#, "no column `totl`"),
        (r#"lookup("orders", new.ordr).total > 1"#, "no column `ordr`"),
        (r#"lookup("lines", 1) == null"#, "is (order_id, sku)"),
        (r#"lookup("orders") == null"#, "a table in quotes and its key"),
        (r#"lookup(op, 1) == null"#, "a table in quotes"),
        (r#"lookup("orders", 1) == 1"#, "compare it with null"),
        (r#"has(lookup("orders", 1).total)"#, "!= null"),
    ] {
        let refusal = alert(condition).err().unwrap().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
