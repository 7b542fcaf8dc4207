//! Lookups in mirrored tables, as a plugin sees them.
#![cfg(not(target_arch = "wasm32"))]

use std::cell::Cell;

use pgwitness_sdk::testing::{Boundary, Harness, TransactionBuilder, codes, json, not_sent};
use pgwitness_sdk::{
    Decimal, Finding, MirroredRow, MirroredTable, Plugin, Report, Result, Transaction, Value,
    boundary,
};

type Check = fn(&Transaction) -> Result<()>;

thread_local! {
    static CHECK: Cell<Option<Check>> = const { Cell::new(None) };
}

#[derive(serde::Deserialize)]
struct Probe {
    table: MirroredTable,
}

impl Plugin for Probe {
    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        report.note("ran", self.table.to_string());
        CHECK.get().expect("`run` sets it")(tx)
    }
}

fn shop(settings: &str) -> Result<Harness<Probe>> {
    let boundary = Boundary::new()
        .table("orders", &[("id", "int8"), ("total", "numeric"), ("card", "text")])
        .table("lines", &[("sku", "text"), ("order_id", "int8")])
        .key(&["order_id", "sku"])
        .table("stock", &[("id", "int8")])
        .table("visits", &[("id", "int8")])
        .sensitive("orders", "card")
        .mirrored("orders")
        .mirrored("lines")
        .mirrored("stock");
    let mut plugin = Harness::with_boundary(settings, boundary)?;
    plugin.rows("orders", [json!({"id": 1, "total": "10.00", "card": "4111"})]);
    plugin.rows("lines", [json!({"order_id": 1, "sku": "a"})]);
    Ok(plugin)
}

fn run(plugin: &mut Harness<Probe>, tx: TransactionBuilder, check: Check) -> Result<Vec<Finding>> {
    CHECK.set(Some(check));
    plugin.run(&tx)
}

fn total(row: Option<MirroredRow>) -> Option<String> {
    row.map(|row| row.get("total").unwrap())
}

#[test]
fn rows_follow_the_transactions_that_are_run() -> Result<()> {
    let mut plugin = shop("table = 'orders'")?;
    let new = json!({"id": 2, "total": "7.50", "card": not_sent()});
    run(&mut plugin, TransactionBuilder::new().update("orders", json!({"id": 1}), new), |tx| {
        assert_eq!(total(tx.lookup_before("orders", 1)?).unwrap(), "10.00");
        assert_eq!(total(tx.lookup_before("orders", 2)?), None);
        assert_eq!(total(tx.lookup("orders", 1)?), None);
        let order = tx.lookup("orders", 2)?.unwrap();
        assert_eq!(order.get::<&str>("total")?, "7.50");
        assert!(matches!(order.get("card")?, Value::Sensitive(_)));
        Ok(())
    })?;
    let findings = run(&mut plugin, TransactionBuilder::new().truncate("orders"), |tx| {
        assert_eq!(total(tx.lookup_before("orders", 2)?).unwrap(), "7.50");
        assert_eq!(total(tx.lookup("orders", 2)?), None);
        Ok(())
    })?;
    assert_eq!(codes(&findings), ["ran"]);
    Ok(())
}

#[test]
fn keys_come_in_many_forms() -> Result<()> {
    let findings = run(&mut shop("table = 'orders'")?, TransactionBuilder::new(), |tx| {
        assert!(tx.lookup("orders", "1.0".parse::<Decimal>()?)?.is_some());
        assert!(tx.lookup(&MirroredTable::resolve("Orders")?, Value::Text("1"))?.is_some());
        assert!(tx.lookup("lines", (1, "a"))?.is_some());
        assert!(tx.lookup("lines", ["1", "A"])?.is_none());
        assert!(tx.lookup("lines", (1, Value::Null))?.is_none());
        assert!(tx.lookup("orders", None::<i64>)?.is_none());
        for (refusal, cause) in [
            (tx.lookup("lines", 1), "has 2 columns"),
            (tx.lookup("visits", 1), "not mirrored"),
            (tx.lookup("orders", Value::Sensitive("sha256:0")), "sensitive"),
        ] {
            let error = refusal.err().unwrap();
            assert!(!error.is_unknown_row() && error.to_string().contains(cause), "{error}");
        }
        Ok(())
    })?;
    assert_eq!(codes(&findings), ["ran"]);
    Ok(())
}

#[test]
fn an_unknown_row_is_a_gap_and_not_a_failure() -> Result<()> {
    let findings = run(&mut shop("table = 'orders'")?, TransactionBuilder::new(), |tx| {
        assert!(tx.lookup("stock", 1).err().unwrap().is_unknown_row());
        tx.lookup("stock", 1).map(drop)
    })?;
    assert_eq!(codes(&findings), ["ran", "row_unknown"]);
    Ok(())
}

#[test]
fn only_a_mirrored_table_serves_as_that_setting() -> Result<()> {
    let refusal = shop("table = 'visits'").err().unwrap().to_string();
    assert!(refusal.starts_with("settings.table: public.visits is not mirrored"), "{refusal}");
    run(&mut shop("table = 'orders'")?, TransactionBuilder::new(), |_| {
        assert_eq!(boundary::mirrored_tables(), ["public.orders", "public.lines", "public.stock"]);
        Ok(())
    })?;
    Ok(())
}

#[test]
fn rows_need_no_boundary() -> Result<()> {
    let mut plugin = Harness::<Probe>::new("table = 'orders'")?;
    plugin.rows("orders", []);
    let tx = TransactionBuilder::new().insert("orders", json!({"id": 5, "total": "1.00"}));
    let findings = run(&mut plugin, tx, |tx| {
        assert_eq!(total(tx.lookup("orders", 5)?).unwrap(), "1.00");
        Ok(())
    })?;
    assert_eq!(codes(&findings), ["ran"]);
    Ok(())
}
