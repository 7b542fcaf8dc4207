mod expressions;
mod lookups;
mod text_and_time;

use pgwitness_sdk::testing::{Boundary, Harness, TransactionBuilder, codes, cut, json, not_sent};
use pgwitness_sdk::{Class, Finding, Severity};

use super::*;

fn alert(rule: &str) -> Result<Harness<Alert>> {
    let columns = [
        ("id", "int8"),
        ("amount", "numeric"),
        ("status", "text"),
        ("iban", "text"),
        ("Long Note", "text"),
        ("meta", "jsonb"),
        ("rush", "bool"),
        ("fee", "numeric"),
    ];
    let boundary = Boundary::new().table("refunds", &columns).sensitive("refunds", "iban");
    Harness::with_boundary(&format!("[[settings.rules]]\ntable = 'refunds'\n{rule}"), boundary)
}

fn evaluate(condition: &str) -> Vec<Finding> {
    let id = 9_007_199_254_740_993_i64;
    let old = json!({"id": id, "amount": "0.10", "status": "open", "iban": "a"});
    let new = json!({
        "id": id, "amount": "100000000000000000000.30", "status": not_sent(), "iban": "b",
        "meta": {"tags": ["vip"], "tries": 2}, "rush": true, "fee": null,
    });
    let tx = TransactionBuilder::new().action("a-1", "bot").update("refunds", old, new);
    let rule = format!("condition = '{condition}'");
    alert(&rule)
        .and_then(|mut plugin| plugin.run(&tx))
        .unwrap_or_else(|error| panic!("{condition}: {error}"))
}

#[test]
fn conditions_are_exact() {
    for condition in [
        "new.id == 9007199254740993 && new.id != 9007199254740992 && new.id > 9007199254740992.0",
        "old.amount == 0.1 && 0.1 == old.amount && 0 < old.amount && old.amount in [5, 0.1]",
        "old.amount + 0.2 == 0.3 && 3 * old.amount == 0.3 && -old.amount < 0",
        r#"new.amount - old.amount == decimal("100000000000000000000.2")"#,
        r#"string(old.amount) == "0.10" && double(old.amount) / 2.0 == 0.05"#,
        r#"new.status == "open" && new["status"].startsWith("op") && size(new.status) == 4"#,
        r#""iban" in changed && !("status" in changed) && op == "update""#,
        r#"new.meta.tags.exists(tag, tag == "vip") && has(new.meta.tries) && "tries" in new.meta"#,
        r#"new.rush && new.fee == null && action.agent_id == "bot" && action.db_role == null"#,
        r#"new.iban == "x" || new.rush"#,
    ] {
        assert_eq!(
            codes(&evaluate(condition)),
            ["alert"],
            "{condition}: {:?}",
            evaluate(condition)
        );
        assert_eq!(evaluate(&format!("!({condition})")), [], "{condition}");
    }
}

#[test]
fn a_condition_that_cannot_be_decided_is_a_gap() {
    for (condition, cause) in [
        (r#"new.iban == "b""#, "cannot read new.iban: it is sensitive"),
        (r#"new["Long Note"] != "" && new.rush"#, "it is absent"),
        ("new.fee > 5", "null"),
        (r#"new.id == "1""#, "int, string"),
        ("new.id * new.id > 0", "Overflow"),
        ("new.meta.missing == 1", "No such key"),
        ("new.status", "not true or false"),
    ] {
        let findings = evaluate(condition);
        assert_eq!(codes(&findings), ["condition_undecided"], "{condition}");
        assert!(findings[0].message().contains(cause), "{}", findings[0].message());
    }
}

#[test]
fn rows_that_were_not_seen_are_a_gap() -> Result<()> {
    let mut plugin = alert("condition = 'old.status == \"paid\"'")?;
    let tx = TransactionBuilder::new();
    assert_eq!(codes(&plugin.run(&tx.clone().truncate("refunds"))?), ["condition_undecided"]);
    let findings = plugin.run(&tx.clone().delete("refunds", json!({"status": cut("paid")})))?;
    assert_eq!(codes(&findings), ["condition_undecided", "images_truncated"]);
    let findings = plugin.run(&tx.delete("refunds", json!({"status": "open"})).repeat(1001))?;
    assert_eq!(codes(&findings), ["images_truncated"]);
    Ok(())
}

#[test]
fn matches_fill_the_message_and_a_flood_is_summed_up() -> Result<()> {
    let rule = "code = 'refund'\nclass = 'note'\nseverity = 'warning'
        message = '{{{op}}} {table} {key}: {new.amount} to {new.iban}'";
    let row = json!({"id": 7, "amount": "1.50", "iban": "secret"});
    let findings =
        alert(rule)?.run(&TransactionBuilder::new().insert("refunds", row).repeat(1500))?;
    assert_eq!(findings[0].message(), "{insert} public.refunds id=7: 1.50 to <sensitive>");
    assert_eq!((findings[0].class(), findings[0].severity()), (Class::Note, Severity::Warning));
    assert_eq!(findings[10].message(), "further changes to public.refunds that match: 1490");
    Ok(())
}

#[test]
fn the_earliest_matches_are_shown_whatever_their_operation() -> Result<()> {
    let row = json!({"id": 1});
    let tx = TransactionBuilder::new()
        .keep_all_changes()
        .update("refunds", row.clone(), row.clone())
        .insert("refunds", row)
        .repeat(2000)
        .insert("refunds", json!({"id": null}))
        .repeat(300);
    let findings = alert("condition = 'new.id > 0'")?.run(&tx)?;
    assert_eq!(findings[0].message(), "update on public.refunds");
    assert_eq!(findings[10].message(), "further changes to public.refunds that match: 1991");
    assert!(findings[10].changes().iter().copied().eq(11..=110));
    assert!(findings[11].message().contains("undecided for 300 of"));
    Ok(())
}

#[test]
fn a_rule_that_could_never_work_is_refused() {
    for (rule, cause) in [
        ("condition = 'new.amont > 1'", "no column `amont`"),
        ("condition = 'new.amount >'", "Syntax error"),
        ("condition = 'amount > 1'", "`amount` is not a value"),
        ("condition = 'size(new) > 1'", "`new` is not a value"),
        ("condition = 'has(new.fee)'", "new.fee != null"),
        ("condition = 'new.status.match(\"a\")'", "no function `match`"),
        ("condition = '\"staus\" in changed'", "no column `staus`"),
        ("condition = 'op == \"U\"'", "never \"U\""),
        ("condition = 'action.agent == \"a\"'", "no `agent`"),
        ("condition = 'old.id > 1'\noperations = ['insert']", "none of `operations`"),
        ("message = '{new.amont}'", "no column `amont`"),
        ("message = '{key'", "not closed"),
        ("code = 'two words'", "`code` must be"),
    ] {
        let refusal = alert(rule).err().unwrap_or_else(|| panic!("{rule} loaded")).to_string();
        assert!(refusal.starts_with("settings.rules[0]") && refusal.contains(cause), "{refusal}");
    }
    assert!(Harness::<Alert>::new(Alert::SETTINGS).is_ok());
}
