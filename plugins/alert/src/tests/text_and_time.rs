//! Regular expressions, timestamps and durations.

use pgwitness_sdk::Result;
use pgwitness_sdk::testing::{Boundary, Harness, TransactionBuilder, codes, json};

use crate::Alert;

/// Each column's name, type and text.
const ROW: [(&str, &str, &str); 5] = [
    ("at", "timestamptz", "2026-01-02 03:04:05.5+00"),
    ("local", "timestamp", "2026-01-02 03:04:05.5"),
    ("day", "date", "2026-01-01"),
    ("never", "timestamptz", "infinity"),
    ("email", "text", "Zoë@example.com"),
];

fn run(condition: &str) -> Result<Vec<pgwitness_sdk::Finding>> {
    let boundary = Boundary::new().table("t", &ROW.map(|(name, type_name, _)| (name, type_name)));
    let settings = format!("[[settings.rules]]\ntable = 't'\ncondition = '{condition}'");
    let mut row = json!({});
    for (name, _, text) in ROW {
        row[name] = json!(text);
    }
    let tx = TransactionBuilder::new().committed_at("2026-01-03T00:00:00Z").insert("t", row);
    Harness::<Alert>::with_boundary(&settings, boundary)?.run(&tx)
}

#[track_caller]
fn assert_true(conditions: &[&str]) {
    for condition in conditions {
        let findings = run(condition).unwrap();
        assert_eq!(codes(&findings), ["alert"], "{condition}: {findings:?}");
        assert_eq!(run(&format!("!({condition})")).unwrap(), [], "{condition}");
    }
}

#[test]
fn patterns_search_the_text() {
    assert_true(&[
        r#"new.email.matches(r"@example\.com$") && !new.email.matches("^example")"#,
        r#"matches(new.email, "(?i)^zo.@")"#,
    ]);
}

#[test]
fn time_columns_meet_timestamps_and_durations() {
    assert_true(&[
        r#"new.at == timestamp("2026-01-02T04:04:05.5+01:00") && timestamp(new.local) == new.at"#,
        r#"new.day < committed_at && committed_at - duration("2d") == new.day"#,
        r#"new.at - new.day == duration("27h4m5.5s") && new.day - new.at < duration("-1d")"#,
        r#"duration("1.5h") + new.day == timestamp("2026-01-01 01:30")"#,
        r#"duration("1s") - duration("1ms") == duration("999000us")"#,
        r#"new.never - duration("9999d") > committed_at && committed_at != null"#,
        r#"new.day in [timestamp("2026-01-01")] && [new.day] == [timestamp("2026-01-01")]"#,
        r#"string(committed_at) == "2026-01-03T00:00:00.000000Z""#,
        r#"string(duration("-1m500ms")) == "-60.5s" && string(duration("10s")) == "10s""#,
    ]);
}

#[test]
fn time_columns_are_still_strings() {
    assert_true(&[
        r#"new.at.startsWith("2026-01") && new.at > "2026" && type(new.day) == string"#,
        r#"new.day + "!" == "2026-01-01!" && new.email > "2026-01-01""#,
    ]);
}

#[test]
fn time_columns_are_compared_as_instants_however_the_other_is_written() {
    assert_true(&[
        r#"new.at > "2026-01-02T03:00:00Z" && "2026-01-02 04:00+01" < new["at"]"#,
        r#"new.at == "2026-01-02T03:04:05.500Z" && new.day >= "2026-01-01 00:00""#,
        r#"new.day in ["2026-01-01T00:00:00Z"] && new.at == new.local"#,
    ]);
}

#[test]
fn what_is_not_a_time_is_undecided() {
    for condition in [
        "new.email < committed_at",
        "new.email == committed_at",
        "new.email in [committed_at]",
        "committed_at != 5",
        r#"new.at > duration("1h")"#,
        "committed_at + committed_at > committed_at",
        r#"new.never - new.at > duration("1h")"#,
        r#"committed_at + duration("106751991d") > committed_at"#,
        r#"size(new.email).matches("1")"#,
    ] {
        assert_eq!(codes(&run(condition).unwrap()), ["condition_undecided"], "{condition}");
    }
}

#[test]
fn bad_literals_are_refused() {
    for (condition, cause) in [
        (r#"new.email.matches("(")"#, "not a regular expression"),
        ("new.email.matches(new.email)", "a pattern in quotes"),
        (r#"new.at > timestamp("2026-02-30")"#, "expected a timestamp"),
        (r#"new.at + duration("1 week") > new.at"#, "expected a duration"),
        (r#"new.at + duration("") > new.at"#, "expected a duration"),
        (r#"new.at + duration("5") > new.at"#, "expected a duration"),
    ] {
        let refusal = run(condition).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
