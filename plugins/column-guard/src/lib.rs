//! Guards columns against updates. It decides on the host's changed-column counts, which are exact
//! past the cap, and reads images only to point at the changes of a violation.

use std::collections::BTreeSet;

use pgwitness_sdk::{Error, Interest, Plugin, Report, Result, TableName, Transaction, log};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ColumnGuard {
    #[serde(default)]
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(try_from = "RuleSettings")]
struct Rule {
    table: TableName,
    columns: Columns,
}

enum Columns {
    Immutable(BTreeSet<String>),
    Mutable(BTreeSet<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleSettings {
    table: TableName,
    immutable: Option<Vec<String>>,
    mutable: Option<Vec<String>>,
}

impl TryFrom<RuleSettings> for Rule {
    type Error = Error;

    fn try_from(RuleSettings { table, immutable, mutable }: RuleSettings) -> Result<Self> {
        let resolve = |names: Vec<String>| -> Result<_> {
            names.iter().map(|name| Ok(table.column(name)?.as_str().to_owned())).collect()
        };
        let columns = match (immutable, mutable) {
            (Some(names), None) if !names.is_empty() => Columns::Immutable(resolve(names)?),
            (None, Some(names)) => Columns::Mutable(resolve(names)?),
            _ => {
                return Err(Error::new(
                    "give either `immutable`, with at least one column, or `mutable`",
                ));
            }
        };
        Ok(Self { table, columns })
    }
}

impl Plugin for ColumnGuard {
    const SUMMARY: &str = "Reports updates that change guarded columns.";
    const SETTINGS: &str = include_str!("settings.toml");

    fn configure(&mut self) -> Result<Interest> {
        if self.rules.is_empty() {
            log::warn("nothing is checked until there is a [[settings.rules]] entry");
        }
        Ok(Interest::tables(self.rules.iter().map(|rule| &rule.table)))
    }

    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        for rule in &self.rules {
            rule.check_updates(tx, report);
            rule.check_moves(tx, report);
        }
        Ok(())
    }
}

impl Rule {
    fn guards(&self, column: &str) -> bool {
        match &self.columns {
            Columns::Immutable(columns) => columns.contains(column),
            Columns::Mutable(columns) => !columns.contains(column),
        }
    }

    fn check_updates(&self, tx: &Transaction, report: &mut Report) {
        let mut guarded = tx.changed_columns(&self.table);
        guarded.retain(|column, _| self.guards(column));
        if guarded.is_empty() {
            return;
        }
        let describe = |(column, count): (&&str, &u64)| {
            format!("{column} in {count} {}", if *count == 1 { "row" } else { "rows" })
        };
        let columns = guarded.iter().map(describe).collect::<Vec<_>>().join(", ");
        let updates = tx.updates(&self.table);
        report
            .violation(
                "guarded_column_changed",
                format!("guarded columns of {} changed: {columns}", self.table),
            )
            .at_all(
                updates.filter(|update| update.changed_columns().any(|column| self.guards(column))),
            );
    }

    /// Postgres publishes an update that moves a row to another partition as a delete and an
    /// insert, with nothing to tie them together or to say which columns changed.
    fn check_moves(&self, tx: &Transaction, report: &mut Report) {
        let partitions = tx.tables().filter(|changed| changed.table().belongs_to(&self.table));
        let moved = partitions.clone().filter(|from| from.counts().deletes > 0).any(|from| {
            partitions
                .clone()
                .any(|to| to.counts().inserts > 0 && to.table().name() != from.table().name())
        });
        if moved {
            let message = format!(
                "rows left one partition of {} and entered another, which may be an update of guarded columns",
                self.table
            );
            report.gap("row_may_have_moved", message);
        }
    }
}

pgwitness_sdk::export!(ColumnGuard);

#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests {
    use pgwitness_sdk::testing::{Boundary, Harness, TransactionBuilder, codes, json};

    use super::*;

    fn guard(columns: &str) -> Result<Harness<ColumnGuard>> {
        let boundary = Boundary::new()
            .table("orders", &[("id", "int4"), ("status", "text"), ("total", "numeric")])
            .partition("a", "orders")
            .partition("b", "orders");
        Harness::with_boundary(
            &format!("[[settings.rules]]\ntable = 'orders'\n{columns}"),
            boundary,
        )
    }

    fn set(tx: TransactionBuilder, partition: &str, column: &str) -> TransactionBuilder {
        tx.update(partition, json!({"id": 1, column: "1"}), json!({"id": 1, column: "2"}))
    }

    #[test]
    fn a_guarded_column_is_caught_before_and_past_the_cap() -> Result<()> {
        for columns in ["immutable = ['Total']", "mutable = ['status']"] {
            let mut plugin = guard(columns)?;
            let harmless = |tx| set(tx, "a", "status").repeat(1500);
            assert_eq!(plugin.run(&harmless(TransactionBuilder::new()))?, []);

            let tx = set(harmless(set(TransactionBuilder::new(), "a", "total")), "b", "total");
            let findings = plugin.run(&tx)?;
            assert_eq!(
                findings[0].message(),
                "guarded columns of public.orders changed: total in 2 rows"
            );
            assert_eq!(findings[0].changes(), [1]);
        }
        Ok(())
    }

    #[test]
    fn what_cannot_be_compared_is_a_gap() -> Result<()> {
        let mut plugin = guard("immutable = ['total']")?;
        let row = json!({"id": 1});
        let moved = TransactionBuilder::new().delete("a", row.clone()).insert("b", row.clone());
        assert_eq!(codes(&plugin.run(&moved)?), ["row_may_have_moved"]);
        let no_old_row = TransactionBuilder::new().update("a", json!(null), row);
        assert_eq!(codes(&plugin.run(&no_old_row)?), ["old_image_missing"]);
        Ok(())
    }

    #[test]
    fn a_rule_that_could_never_fire_is_refused() {
        for (columns, cause) in
            [("immutable = ['totl']", "no column `totl`"), ("immutable = []", "either")]
        {
            let refusal = guard(columns).err().unwrap().to_string();
            assert!(
                refusal.starts_with("settings.rules[0]: ") && refusal.contains(cause),
                "{refusal}"
            );
        }
        assert!(Harness::<ColumnGuard>::new(ColumnGuard::SETTINGS).is_ok());
    }
}
