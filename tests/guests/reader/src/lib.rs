//! A plugin for the benchmarks: a typical policy that reads images, and finds nothing.

use pgwitness_sdk::{Plugin, Report, Result, Transaction};
use serde::Deserialize;

#[derive(Deserialize)]
struct NoHugeMoves {}

impl Plugin for NoHugeMoves {
    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        for account in tx.updates("public.pgbench_accounts") {
            let (old, new): (i64, i64) = (account.get_old("abalance")?, account.get("abalance")?);
            if new.abs_diff(old) > 1_000_000 {
                report
                    .violation("huge_move", "a balance moved by more than a million")
                    .at(&account);
            }
        }
        Ok(())
    }
}

pgwitness_sdk::export!(NoHugeMoves);
