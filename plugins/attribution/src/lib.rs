//! Checks that writes belong to actions, and that nobody tampers with the proof.

use pgwitness_sdk::{
    Attribution, Notice, NoticeKind, Plugin, Report, Result, Severity, TableName, Transaction,
};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RequireAttribution {
    #[serde(default)]
    tables: Vec<TableName>,
}

impl Plugin for RequireAttribution {
    const SUMMARY: &str =
        "Reports forged markers, a modified ledger, and unattributed writes to chosen tables.";
    const SETTINGS: &str = include_str!("settings.toml");

    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        let class = tx.attribution();
        match class {
            Attribution::Bound => {}
            Attribution::Unattributed => self.report_writes(tx, report),
            Attribution::ForgedMarker => {
                report
                    .violation(
                        class.as_str(),
                        "the transaction has an action's marker but no ledger row",
                    )
                    .with_severity(Severity::Critical);
            }
            Attribution::MarkerCount => {
                let message = "the transaction does not have exactly one marker and one ledger row";
                report.violation(class.as_str(), message);
            }
            Attribution::MarkerMismatch => {
                report
                    .violation(class.as_str(), "the transaction's marker and ledger row disagree")
                    .with_severity(Severity::Critical);
            }
            _ => {
                let message =
                    format!("the action cannot be confirmed: its class is {}", class.as_str());
                report.gap("attribution_unknown", message);
            }
        }
        if tx.has_flag("ledger_modified") {
            report
                .violation("ledger_modified", "ledger rows were updated, deleted or truncated")
                .with_severity(Severity::Critical);
        }
        Ok(())
    }

    fn on_notice(&self, notice: &Notice, report: &mut Report) -> Result<()> {
        if notice.kind() == NoticeKind::Event && notice.code() == "forged_marker_nontx" {
            report
                .violation(
                    "forged_marker",
                    "an action's marker was emitted outside any transaction",
                )
                .with_severity(Severity::Critical);
        }
        Ok(())
    }
}

impl RequireAttribution {
    fn report_writes(&self, tx: &Transaction, report: &mut Report) {
        for table in &self.tables {
            let count = tx.counts(table).total();
            if count > 0 {
                let changes = if count == 1 { "change" } else { "changes" };
                report
                    .violation(
                        "unattributed_write",
                        format!("{count} {changes} to {table} outside any action"),
                    )
                    .at_all(tx.changes(table));
            }
        }
    }
}

pgwitness_sdk::export!(RequireAttribution);

#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests {
    use pgwitness_sdk::testing::{Harness, TransactionBuilder, codes, json};

    use super::*;

    #[test]
    fn only_chosen_tables_need_an_action() -> Result<()> {
        let mut plugin = Harness::<RequireAttribution>::new("tables = ['orders']")?;
        let visits = TransactionBuilder::new().insert("visits", json!({"id": 1})).repeat(2000);
        assert_eq!(plugin.run(&visits)?, []);
        let orders = visits.truncate("orders");
        assert_eq!(codes(&plugin.run(&orders)?), ["unattributed_write"]);
        assert_eq!(plugin.run(&orders.action("a-1", "bot"))?, []);
        Ok(())
    }

    #[test]
    fn tampering_is_reported_with_no_settings() -> Result<()> {
        for settings in ["", RequireAttribution::SETTINGS] {
            let mut plugin = Harness::<RequireAttribution>::new(settings)?;
            for (class, code) in [
                (Attribution::ForgedMarker, "forged_marker"),
                (Attribution::MarkerCount, "marker_count"),
                (Attribution::MarkerMismatch, "marker_mismatch"),
                (Attribution::PublicationGap, "attribution_unknown"),
            ] {
                let tx = TransactionBuilder::new().attribution(class).flag("ledger_modified");
                assert_eq!(codes(&plugin.run(&tx)?), [code, "ledger_modified"]);
            }
            let event = json!({"type": "event", "code": "forged_marker_nontx"});
            assert_eq!(codes(&plugin.notice(event)?), ["forged_marker"]);
        }
        Ok(())
    }
}
