//! Checks that each transaction leaves the sum of each group of rows as it was.

mod check;
mod group;
mod rule;
#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests;
mod totals;

use pgwitness_sdk::{Error, Interest, Plugin, Report, Result, Transaction, log};
use serde::Deserialize;

use rule::Rule;

/// With what one rule can report, this keeps a call within the host's limit on findings.
const MAX_RULES: usize = 100;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Balanced {
    rules: Vec<Rule>,
    /// Running out of memory would fail the call, and let a writer suspend the plugin.
    max_open_groups: usize,
}

impl Default for Balanced {
    fn default() -> Self {
        Self { rules: Vec::new(), max_open_groups: 1_000_000 }
    }
}

impl Plugin for Balanced {
    const SUMMARY: &str = "Reports a transaction whose amounts do not add up to zero by group.";
    const SETTINGS: &str = include_str!("settings.toml");

    fn configure(&mut self) -> Result<Interest> {
        if self.rules.len() > MAX_RULES {
            return Err(Error::new(format!(
                "settings.rules has more than {MAX_RULES} entries: load the plugin again for the rest"
            )));
        }
        if self.max_open_groups == 0 {
            return Err(Error::new("settings.max_open_groups must be at least 1"));
        }
        if self.rules.is_empty() {
            log::warn("nothing is checked until there is a [[settings.rules]] entry");
        }
        Ok(Interest::tables(self.rules.iter().map(|rule| &rule.table)))
    }

    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        for rule in &self.rules {
            check::check(rule, self.max_open_groups, tx, report);
        }
        Ok(())
    }
}

pgwitness_sdk::export!(Balanced);
