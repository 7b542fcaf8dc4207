//! Holds a transaction to the changes that it declared beforehand.

mod compare;
mod declaration;
#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests;

use pgwitness_sdk::{Attribution, Interest, Plugin, Report, Result, Transaction, boundary, log};
use serde::Deserialize;

use declaration::Declaration;

const PREFIX: &str = "pgwitness.footprint";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Footprint {
    required: bool,
    /// Resolved as they are needed, so that dropping one does not suspend the plugin.
    ignore_columns: Vec<String>,
}

impl Default for Footprint {
    fn default() -> Self {
        Self { required: true, ignore_columns: Vec::new() }
    }
}

impl Plugin for Footprint {
    const SUMMARY: &str =
        "Reports each difference between what an action declared and what it committed.";
    const SETTINGS: &str = include_str!("settings.toml");

    fn configure(&mut self) -> Result<Interest> {
        // A typed fixture may describe no tables, and then nothing can be told.
        if !boundary::tables().is_empty() {
            for name in self.ignore_columns.iter().filter(|name| !boundary::has_column(name)) {
                log::warn(format!(
                    "ignore_columns has `{name}`, which is no column of a watched table: \
                     correct it or remove it"
                ));
            }
        }
        Ok(Interest::all())
    }

    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        let mut messages = tx.messages().iter().filter(|message| message.prefix() == PREFIX);
        let Some(message) = messages.next() else {
            if self.is_owed_by(tx) {
                report.violation(
                    "footprint_missing",
                    "the action changed rows without declaring a footprint",
                );
            }
            return Ok(());
        };
        if message.after_seq() > 0 {
            report.violation("footprint_late", "the footprint was declared after the first change");
        }
        if messages.next().is_some() {
            report.violation(
                "footprint_repeated",
                "more than one footprint was declared; the first counts",
            );
        }
        // Any role can send the message. Failing the call on a bad one would let it suspend us.
        match Declaration::read(message) {
            Ok(declaration) => {
                compare::report_differences(&declaration, &self.ignore_columns, tx, report)
            }
            Err(cause) => {
                report.violation(
                    "footprint_invalid",
                    format!("the footprint cannot be read: {cause}"),
                );
            }
        }
        Ok(())
    }
}

impl Footprint {
    fn is_owed_by(&self, tx: &Transaction) -> bool {
        self.required
            && tx.attribution() != Attribution::Unattributed
            && tx.total_counts().total() > 0
            // It may have been among the messages that were cut, for which the host adds a gap.
            && !tx.has_flag("messages_truncated")
    }
}

pgwitness_sdk::export!(Footprint);
