//! A plugin for the host's tests. It repeats all that it is shown, and guards one column by its bare
//! name, which it never asks the host about.

use pgwitness_sdk::{Notice, Plugin, Report, Result, TableName, Transaction};
use serde::Deserialize;

#[derive(Deserialize)]
struct Mirror {
    table: TableName,
    column: String,
}

impl Plugin for Mirror {
    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        if tx.changed_columns(&self.table).contains_key(&*self.column) {
            report.violation("changed", format!("{} of {} changed", self.column, self.table));
        }
        for change in tx.all_changes() {
            let rows = [change.old_row(), change.new_row()].into_iter().flatten();
            let cells: Vec<_> = rows.flat_map(|row| row.iter()).collect();
            report.note("shown", format!("{cells:?}"));
        }
        Ok(())
    }

    fn on_notice(&self, notice: &Notice, report: &mut Report) -> Result<()> {
        report.note("heard", format!("{notice:?}"));
        Ok(())
    }
}

pgwitness_sdk::export!(Mirror);
