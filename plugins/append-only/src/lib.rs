//! Allows only inserts into chosen tables. It decides on counts, so it is always exact.

use pgwitness_sdk::{Interest, Operation, Plugin, Report, Result, TableName, Transaction, log};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AppendOnly {
    #[serde(default)]
    tables: Vec<TableName>,
}

impl Plugin for AppendOnly {
    const SUMMARY: &str = "Reports any update, delete or truncate of chosen tables.";
    const SETTINGS: &str = include_str!("settings.toml");

    fn configure(&mut self) -> Result<Interest> {
        if self.tables.is_empty() {
            log::warn("nothing is checked until `tables` lists a table");
        }
        Ok(Interest::tables(&self.tables))
    }

    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        for table in &self.tables {
            let counts = tx.counts(table);
            for operation in [Operation::Update, Operation::Delete, Operation::Truncate] {
                let count = counts.of(operation);
                if count > 0 {
                    let plural = if count == 1 { "" } else { "s" };
                    let message =
                        format!("{count} {operation}{plural} on {table}, which is append-only");
                    report
                        .violation("not_append_only", message)
                        .at_all(tx.changes_by(table, operation));
                }
            }
        }
        Ok(())
    }
}

pgwitness_sdk::export!(AppendOnly);

#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests {
    use pgwitness_sdk::testing::{Harness, TransactionBuilder, json};

    use super::*;

    #[test]
    fn nothing_hides_behind_a_flood_of_inserts() -> Result<()> {
        let mut plugin = Harness::<AppendOnly>::new("tables = ['log']")?;
        let row = json!({"id": 1});
        let inserts = TransactionBuilder::new().insert("log", row.clone()).repeat(1500);
        assert_eq!(plugin.run(&inserts.clone().truncate("other"))?, []);

        let tx = inserts
            .update("log", row.clone(), row.clone())
            .delete("log", row)
            .repeat(2)
            .truncate("log");
        let findings = plugin.run(&tx)?;
        assert_eq!(
            findings.iter().map(|finding| finding.message()).collect::<Vec<_>>(),
            [
                "1 update on public.log, which is append-only",
                "2 deletes on public.log, which is append-only",
                "1 truncate on public.log, which is append-only",
            ]
        );
        Ok(())
    }

    #[test]
    fn settings_with_no_tables_load_with_a_warning() -> Result<()> {
        for settings in ["", AppendOnly::SETTINGS] {
            assert!(
                Harness::<AppendOnly>::new(settings)?.log()[0]
                    .starts_with("warn: nothing is checked")
            );
        }
        Ok(())
    }
}
