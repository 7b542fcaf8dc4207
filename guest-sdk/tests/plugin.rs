//! The SDK as a plugin sees it.
#![cfg(not(target_arch = "wasm32"))]

use std::cell::Cell;

use pgwitness_sdk::testing::{Boundary, Harness, TransactionBuilder, codes, cut, json, not_sent};
use pgwitness_sdk::{
    ColumnName, Finding, Json, Notice, NoticeKind, Plugin, Report, Result, Timestamp, Transaction,
    Value, state,
};

type Check = fn(&Transaction) -> Result<()>;

thread_local! {
    static CHECK: Cell<Option<Check>> = const { Cell::new(None) };
}

/// Runs the test's own check, and notes that it ran.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Probe {
    column: Option<ColumnName>,
}

impl Plugin for Probe {
    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        report.note("ran", self.column.as_ref().map(ToString::to_string).unwrap_or_default());
        CHECK.get().map_or(Ok(()), |check| check(tx))
    }

    fn on_notice(&self, notice: &Notice, report: &mut Report) -> Result<()> {
        if notice.kind() == NoticeKind::Gap {
            report.note(notice.code(), notice.tables().join(" "));
        }
        Ok(())
    }
}

fn probe(settings: &str) -> Result<Harness<Probe>> {
    let columns = [("id", "int4"), ("Note", "text"), ("body", "text"), ("card", "text")];
    let boundary = Boundary::new()
        .table("orders", &columns)
        .partition("orders_a", "orders")
        .partition("orders_b", "orders")
        .sensitive("orders", "card");
    Harness::with_boundary(settings, boundary)
}

fn run(tx: &TransactionBuilder, check: Check) -> Result<Vec<Finding>> {
    CHECK.set(Some(check));
    probe("")?.run(tx)
}

#[test]
fn null_sensitive_cut_not_sent_and_absent_stay_apart() -> Result<()> {
    let old = json!({"id": 1, "Note": cut("long"), "body": "toasted", "card": "4111"});
    let new = json!({"id": 2, "Note": null, "body": not_sent(), "card": "4111"});
    let tx = TransactionBuilder::new().update("orders_a", old, new.clone());
    let findings = run(&tx.update("orders_a", json!({"id": 2}), new), |tx| {
        let [full, key_only] = tx.updates("orders").collect::<Vec<_>>()[..] else { panic!() };
        assert_eq!(full.get::<Option<&str>>("Note")?, None);
        assert!(full.get::<&str>("Note").unwrap_err().to_string().ends_with("it is NULL"));
        assert!(matches!(full.get_old("Note")?, Value::Cut { bytes: 4, .. }));
        assert!(matches!(full.get("card")?, Value::Sensitive(_)));
        assert!(full.get::<Option<&str>>("card").is_err());
        assert_eq!(full.get::<&str>("body")?, "toasted");
        assert_eq!(full.changed_columns().collect::<Vec<_>>(), ["id", "Note"]);
        assert_eq!(full.key().unwrap().to_string(), "id=1");
        assert_eq!(key_only.get::<Value>("body")?, Value::NotSent);
        assert_eq!(key_only.get_old::<Value>("body")?, Value::Absent);
        assert!(full.changed("bdy").unwrap_err().to_string().contains("did you mean `body`"));
        Ok(())
    })?;
    assert_eq!(codes(&findings), ["ran", "images_truncated"]);
    Ok(())
}

#[test]
fn values_read_as_rust_types() -> Result<()> {
    let row = json!({"n": i64::MAX, "ok": true, "at": "2026-01-02 03:04:05+00", "doc": {"a": [1]}});
    let tx = TransactionBuilder::new().committed_at("2026-01-02T03:04:05Z").insert("other", row);
    let findings = run(&tx, |tx| {
        let change = tx.all_changes().next().unwrap();
        assert_eq!(change.get::<i64>("n")?, i64::MAX);
        assert!(change.get::<i32>("n").is_err());
        assert!(change.get::<bool>("ok")?);
        assert_eq!(change.get::<Timestamp>("at")?, tx.committed_at());
        assert_eq!(change.get::<Json>("doc")?.0["a"][0], 1);
        Ok(())
    })?;
    assert_eq!(codes(&findings), ["ran"]);
    Ok(())
}

fn past_the_cap() -> TransactionBuilder {
    TransactionBuilder::new()
        .insert("orders_a", json!({"id": 1}))
        .repeat(600)
        .insert("orders_b", json!({"id": 2}))
        .insert("orders_a", json!({"id": 3}))
        .repeat(600)
        .update("orders_b", json!({"id": 2, "body": "a"}), json!({"id": 2, "body": "b"}))
}

#[test]
fn partitions_merge_in_order_across_pages() -> Result<()> {
    let findings = run(&past_the_cap(), |tx| {
        assert!(tx.inserts("Orders").map(|change| change.seq()).eq(1..=1000));
        Ok(())
    })?;
    assert_eq!(codes(&findings), ["ran", "images_truncated"]);
    Ok(())
}

#[test]
fn counts_and_changed_columns_stay_exact_and_make_no_gap() -> Result<()> {
    let findings = run(&past_the_cap(), |tx| {
        assert_eq!(tx.counts("orders").inserts, 1201);
        assert_eq!(tx.changed_columns("orders"), [("body", 1)].into());
        assert_eq!(tx.deletes("orders").count(), 0);
        Ok(())
    })?;
    assert_eq!(codes(&findings), ["ran"]);
    Ok(())
}

#[test]
fn asking_for_changes_of_which_none_was_kept_is_a_gap() -> Result<()> {
    let findings = run(&past_the_cap().max_images(0), |tx| {
        assert_eq!(tx.updates("orders").count(), 0);
        Ok(())
    })?;
    assert_eq!(codes(&findings), ["ran", "images_truncated"]);
    Ok(())
}

#[test]
fn an_unwatched_name_fails_the_call_and_drops_its_state() -> Result<()> {
    CHECK.set(Some(|tx| state::save("inserts", &tx.inserts("ordres").count())));
    let mut plugin = probe("")?;
    let error = plugin.run(&past_the_cap()).unwrap_err();
    assert!(error.to_string().contains("public.ordres is not watched"), "{error}");
    assert!(plugin.state().is_empty());
    Ok(())
}

#[test]
fn column_settings_resolve_through_the_boundary() -> Result<()> {
    let findings = probe(r#"column = 'Orders."Note"'"#)?.run(&TransactionBuilder::new())?;
    assert_eq!(findings[0].message(), "public.orders.Note");
    let error = probe("column = 'orders.Note'").err().unwrap().to_string();
    assert!(error.starts_with("settings.column: public.orders has no column `note`"), "{error}");
    Ok(())
}

#[test]
fn notices_reach_the_plugin() -> Result<()> {
    let gap = json!({"type": "gap", "code": "publication_changed", "tables": ["public.orders"]});
    let findings = probe("")?.notice(gap)?;
    assert_eq!(
        (findings[0].code(), findings[0].message()),
        ("publication_changed", "public.orders")
    );
    Ok(())
}

/// As they were in the first release.
const _: () = {
    const fn is_shareable<T: Copy + Send + Sync + std::panic::UnwindSafe>() {}
    is_shareable::<pgwitness_sdk::Change>();
    is_shareable::<pgwitness_sdk::Row>();
    is_shareable::<pgwitness_sdk::Key>();
};
