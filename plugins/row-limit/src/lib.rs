//! Limits the rows that one transaction may change. It reads only counts, so it is always exact.

use std::collections::BTreeSet;

use pgwitness_sdk::{Error, Interest, Operation, Plugin, Report, Result, TableName, Transaction};
use serde::Deserialize;

/// For settings that set no limit at all.
const DEFAULT_MAX_ROWS: u64 = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RowLimit {
    max_rows: Option<u64>,
    #[serde(default)]
    allow_truncate: Vec<TableName>,
    #[serde(default)]
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    table: Option<TableName>,
    #[serde(default = "all_operations")]
    operations: BTreeSet<Operation>,
    max_rows: u64,
}

fn all_operations() -> BTreeSet<Operation> {
    Operation::ALL.iter().copied().collect()
}

impl Plugin for RowLimit {
    const SUMMARY: &str =
        "Limits the rows that one transaction may change, by table and operation.";
    const SETTINGS: &str = include_str!("settings.toml");

    fn configure(&mut self) -> Result<Interest> {
        if let Some(index) = self.rules.iter().position(|rule| rule.operations.is_empty()) {
            return Err(Error::new(format!(
                "settings.rules[{index}].operations is empty: list some, or leave it out for all"
            )));
        }
        if let Some(max_rows) = self.max_rows.or(self.rules.is_empty().then_some(DEFAULT_MAX_ROWS))
        {
            self.rules.insert(0, Rule { table: None, operations: all_operations(), max_rows });
        }
        let tables: Option<Vec<_>> = self.rules.iter().map(|rule| rule.table.as_ref()).collect();
        Ok(tables.map_or_else(Interest::all, Interest::tables))
    }

    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        let mut truncated = BTreeSet::new();
        for rule in &self.rules {
            let mut rows = 0;
            for changed in tx.tables() {
                let (table, counts) = (changed.table(), changed.counts());
                if rule.table.as_ref().is_some_and(|name| !table.belongs_to(name)) {
                    continue;
                }
                let by_row =
                    rule.operations.iter().filter(|operation| **operation != Operation::Truncate);
                rows += by_row.map(|operation| counts.of(*operation)).sum::<u64>();
                if counts.truncates > 0
                    && rule.covers_truncate()
                    && !self.allow_truncate.iter().any(|name| table.belongs_to(name))
                {
                    truncated.insert(table.root());
                }
            }
            if rows > rule.max_rows {
                report.violation("row_limit_exceeded", rule.describe_excess(rows));
            }
        }
        for table in truncated {
            let message = format!("{table} was truncated, which removes any number of rows");
            report.violation("table_truncated", message);
        }
        Ok(())
    }
}

impl Rule {
    /// A limit on deletes would mean nothing if a truncate got round it.
    fn covers_truncate(&self) -> bool {
        self.operations.contains(&Operation::Delete)
            || self.operations.contains(&Operation::Truncate)
    }

    fn describe_excess(&self, rows: u64) -> String {
        let mut message = format!("{rows} {} changed", if rows == 1 { "row" } else { "rows" });
        if let Some(table) = &self.table {
            message += &format!(" in {table}");
        }
        if self.operations.len() < Operation::ALL.len() {
            let operations: Vec<_> = self.operations.iter().map(Operation::to_string).collect();
            message += &format!(" by {}", operations.join(" or "));
        }
        format!("{message}; the limit is {}", self.max_rows)
    }
}

pgwitness_sdk::export!(RowLimit);

#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests {
    use pgwitness_sdk::testing::{Boundary, Harness, TransactionBuilder, codes, json};

    use super::*;

    const FEW_DELETES: &str =
        "rules = [{ table = 'orders', operations = ['delete'], max_rows = 2 }]";

    fn deletes(table: &str, rows: u64) -> TransactionBuilder {
        TransactionBuilder::new().delete(table, json!({"id": 1})).repeat(rows)
    }

    #[test]
    fn the_default_allows_a_thousand_rows() -> Result<()> {
        for settings in ["", RowLimit::SETTINGS] {
            let mut plugin = Harness::<RowLimit>::new(settings)?;
            assert_eq!(plugin.run(&deletes("orders", 1000))?, []);
            let findings = plugin.run(&deletes("orders", 1001))?;
            assert_eq!(findings[0].message(), "1001 rows changed; the limit is 1000");
        }
        Ok(())
    }

    #[test]
    fn a_rule_adds_up_partitions_and_ignores_other_operations() -> Result<()> {
        let boundary = Boundary::new()
            .table("orders", &[("id", "int4")])
            .partition("a", "orders")
            .partition("b", "orders");
        let mut plugin = Harness::<RowLimit>::with_boundary(FEW_DELETES, boundary)?;
        let tx = deletes("a", 2).insert("a", json!({"id": 1})).repeat(5000);
        assert_eq!(plugin.run(&tx)?, []);
        let findings = plugin.run(&tx.delete("b", json!({"id": 2})))?;
        assert_eq!(
            findings[0].message(),
            "3 rows changed in public.orders by delete; the limit is 2"
        );
        Ok(())
    }

    #[test]
    fn a_truncate_breaks_a_limit_on_deletes_unless_allowed() -> Result<()> {
        let tx = TransactionBuilder::new().truncate("orders");
        assert_eq!(codes(&Harness::<RowLimit>::new(FEW_DELETES)?.run(&tx)?), ["table_truncated"]);
        let allowed = format!("allow_truncate = ['orders']\n{FEW_DELETES}");
        assert_eq!(Harness::<RowLimit>::new(&allowed)?.run(&tx)?, []);
        Ok(())
    }
}
