//! Rules in settings, with no code: a table, operations, a CEL condition and a message.

mod condition;
mod exact;
mod reference;
mod rule;
mod template;
#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests;

use pgwitness_sdk::{Error, Interest, Plugin, Report, Result, Transaction, log};
use serde::Deserialize;

use condition::Evaluator;
use rule::Rule;

/// With what one rule can report, this keeps a call within the host's limit on findings.
const MAX_RULES: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Alert {
    #[serde(default)]
    rules: Vec<Rule>,
    #[serde(skip)]
    evaluator: Evaluator,
}

impl Plugin for Alert {
    const SUMMARY: &str = "Reports the changes that match rules written in CEL.";
    const SETTINGS: &str = include_str!("settings.toml");

    fn configure(&mut self) -> Result<Interest> {
        if self.rules.len() > MAX_RULES {
            return Err(Error::new(format!(
                "settings.rules has more than {MAX_RULES} entries: load the plugin again for the rest"
            )));
        }
        if self.rules.is_empty() {
            log::warn("nothing is checked until there is a [[settings.rules]] entry");
        }
        Ok(Interest::tables(self.rules.iter().map(Rule::table)))
    }

    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        for rule in &self.rules {
            rule.check(&self.evaluator, tx, report);
        }
        Ok(())
    }
}

pgwitness_sdk::export!(Alert);
