//! Keeps actions inside `writable_tables`, and those inside what is watched.

use std::collections::{BTreeMap, BTreeSet};

use pgwitness_sdk::{
    Attribution, ChangedTable, Error, Interest, Plugin, Report, Result, Transaction, boundary,
};
use serde::Deserialize;

/// Every action writes it, and the `attribution` plugin guards it.
const LEDGER: &str = "deedglass.ledger";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WritableWatched {
    #[serde(skip)]
    writable: BTreeSet<String>,
}

impl Plugin for WritableWatched {
    const SUMMARY: &str = "Reports an action that changed a table outside writable_tables.";
    const SETTINGS: &str = "# No settings: the tables come from the connector's writable_tables.\n";

    fn configure(&mut self) -> Result<Interest> {
        self.writable = boundary::writable_tables().into_iter().collect();
        let mut watched: BTreeSet<_> = boundary::watched_tables().into_iter().collect();
        watched.extend(boundary::tables().iter().map(|partition| partition.name().to_owned()));
        match self.writable.iter().find(|table| !watched.contains(*table)) {
            Some(table) => Err(Error::new(format!(
                "{table} is writable but not watched, so writes to it would go unseen: \
                 add it to watched_tables"
            ))),
            None => Ok(Interest::all()),
        }
    }

    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        // A forged or muddled marker must not be a way out of the check.
        if tx.attribution() == Attribution::Unattributed {
            return Ok(());
        }
        let mut outside: BTreeMap<&str, Vec<ChangedTable>> = BTreeMap::new();
        for changed in tx.tables().filter(|changed| !self.allows(changed)) {
            outside.entry(changed.table().root()).or_default().push(changed);
        }
        for (table, partitions) in outside {
            let count: u64 = partitions.iter().map(|partition| partition.counts().total()).sum();
            let changes = if count == 1 { "change" } else { "changes" };
            let message = format!(
                "an action made {count} {changes} to {table}, which is not in writable_tables"
            );
            report
                .violation("write_outside_writable", message)
                .at_all(partitions.into_iter().flat_map(ChangedTable::changes));
        }
        Ok(())
    }
}

impl WritableWatched {
    fn allows(&self, changed: &ChangedTable) -> bool {
        let table = changed.table();
        self.writable.contains(table.root())
            || self.writable.contains(table.name())
            || table.name() == LEDGER
    }
}

pgwitness_sdk::export!(WritableWatched);

#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests {
    use pgwitness_sdk::testing::{Boundary, Harness, TransactionBuilder, codes, json};

    use super::*;

    fn shop() -> Boundary {
        Boundary::new()
            .table("orders", &[("id", "int4")])
            .partition("orders_a", "orders")
            .table("prices", &[("id", "int4")])
            .writable("orders")
    }

    #[test]
    fn anything_but_an_unattributed_write_is_held_to_the_list() -> Result<()> {
        let mut plugin =
            Harness::<WritableWatched>::with_boundary(WritableWatched::SETTINGS, shop())?;
        let tx = TransactionBuilder::new()
            .insert("orders_a", json!({"id": 1}))
            .repeat(1000)
            .truncate(LEDGER)
            .truncate("prices");
        assert_eq!(plugin.run(&tx)?, []);
        for attribution in [Attribution::Bound, Attribution::ForgedMarker, Attribution::Unknown] {
            let findings = plugin.run(&tx.clone().attribution(attribution))?;
            assert_eq!(codes(&findings), ["write_outside_writable"]);
            assert!(findings[0].message().contains("1 change to public.prices"));
        }
        Ok(())
    }

    #[test]
    fn a_writable_table_that_is_not_watched_is_refused() {
        let refusal = Harness::<WritableWatched>::with_boundary("", shop().writable("carts")).err();
        assert!(
            refusal.unwrap().to_string().starts_with("public.carts is writable but not watched")
        );
    }
}
