use pgwitness_sdk::Timestamp;
use pgwitness_sdk::testing::{Harness, TransactionBuilder, codes, json};

use super::*;

fn write(agent: &str, second: i64, rows: u64) -> TransactionBuilder {
    TransactionBuilder::new()
        .action("a-1", agent)
        .ledger("db_role", "agents")
        .committed_at(&Timestamp::from_unix_micros(second * 1_000_000).to_string())
        .insert("orders", json!({"id": 1}))
        .repeat(rows)
}

#[test]
fn the_window_slides_and_outlives_a_restart() -> Result<()> {
    let mut plugin = Harness::<RateLimit>::new("max_rows = 10")?;
    assert_eq!(plugin.run(&write("bot", 59, 10))?, []);
    plugin.restart()?;
    let findings = plugin.run(&write("renamed-bot", 118, 1))?;
    assert_eq!(findings[0].message(), "role agents changed 11 rows within 60 s; the limit is 10");
    assert_eq!(plugin.run(&write("bot", 119, 9))?, []);
    assert_eq!(codes(&plugin.run(&write("bot", 117, 1))?), ["rate_limit_exceeded"]);
    Ok(())
}

#[test]
fn the_written_settings_are_the_defaults() -> Result<()> {
    for settings in ["", RateLimit::SETTINGS] {
        let mut plugin = Harness::<RateLimit>::new(settings)?;
        let unattributed = write("bot", 0, 20_000).attribution(Attribution::Unattributed);
        assert_eq!(plugin.run(&unattributed)?, []);
        assert_eq!(plugin.run(&write("bot", 0, 10_000))?, []);
        let findings = plugin.run(&write("bot", 59, 1).truncate("orders"))?;
        assert_eq!(codes(&findings), ["table_truncated", "rate_limit_exceeded"]);
    }
    Ok(())
}

#[test]
fn state_stays_bounded_and_says_so() -> Result<()> {
    let mut plugin = Harness::<RateLimit>::new("per = 'agent'")?;
    for agent in 0..writers::MAX {
        assert_eq!(plugin.run(&write(&agent.to_string(), 0, 1))?, []);
    }
    assert_eq!(codes(&plugin.run(&write("one-more", 1, 1))?), ["too_many_writers"]);
    for second in 60..400 {
        assert_eq!(plugin.run(&write("one-more", second, 1))?, []);
    }
    assert_eq!(plugin.state().len(), 2);
    assert!(plugin.state().values().all(|value| value.len() < 1024));
    Ok(())
}
