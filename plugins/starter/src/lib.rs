//! The starter plugin. Test it with `cargo test`, then `pgwitness plugin build` and
//! `pgwitness plugin test`.

use pgwitness_sdk::{Decimal, Plugin, Report, Result, Transaction};
use serde::Deserialize;

/// The fields are the `[settings]` table of starter.toml.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoBigRefunds {
    limit: Decimal,
}

impl Plugin for NoBigRefunds {
    const SUMMARY: &str = "Reports refunds above a limit.";
    const SETTINGS: &str = "# The largest refund allowed.\nlimit = 500\n";

    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        for refund in tx.inserts("public.refunds") {
            let amount: Decimal = refund.get("amount")?;
            if amount > self.limit {
                report.violation("refund_too_large", format!("refund of {amount}")).at(&refund);
            }
        }
        Ok(())
    }
}

pgwitness_sdk::export!(NoBigRefunds);

#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests {
    use pgwitness_sdk::testing::{Harness, TransactionBuilder, codes, json};

    use super::*;

    #[test]
    fn only_a_refund_above_the_limit_is_reported() -> Result<()> {
        let tx = TransactionBuilder::new()
            .insert("public.refunds", json!({"id": 1, "amount": "500.00"}))
            .insert("public.refunds", json!({"id": 2, "amount": "500.01"}));

        let findings = Harness::<NoBigRefunds>::new("limit = 500")?.run(&tx)?;

        assert_eq!(codes(&findings), ["refund_too_large"]);
        assert_eq!(findings[0].changes(), [2]);
        Ok(())
    }
}
