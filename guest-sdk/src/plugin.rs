use serde::de::DeserializeOwned;

use crate::{Notice, Report, Result, TableName, Transaction};

/// A check on committed transactions.
///
/// The implementing type is deserialized from the `[settings]` table. Mark it
/// `#[serde(deny_unknown_fields)]`, so that a misspelt key is an error that names the nearest one.
/// A plugin with no settings is `struct Name {}`.
///
/// The host may rebuild a plugin between any two calls: keep what matters in [`state`].
///
/// ```
/// use pgwitness_sdk::testing::{Harness, TransactionBuilder};
/// use pgwitness_sdk::{Interest, Plugin, Report, Result, TableName, Transaction};
///
/// #[derive(serde::Deserialize)]
/// #[serde(deny_unknown_fields)]
/// struct Frozen {
///     table: TableName,
/// }
///
/// impl Plugin for Frozen {
///     const SUMMARY: &str = "Reports any change to one table.";
///
///     fn configure(&mut self) -> Result<Interest> {
///         Ok(Interest::tables([&self.table]))
///     }
///
///     fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
///         let changes = tx.counts(&self.table).total();
///         report.violation("frozen", format!("{changes} changes to {}", self.table));
///         Ok(())
///     }
/// }
///
/// let mut plugin = Harness::<Frozen>::new("table = 'Rates'")?;
/// assert_eq!(plugin.run(&TransactionBuilder::new().truncate("rates"))?.len(), 1);
/// assert_eq!(plugin.run(&TransactionBuilder::new().truncate("orders"))?.len(), 0);
/// # Ok::<(), pgwitness_sdk::Error>(())
/// ```
///
/// [`state`]: crate::state
pub trait Plugin: DeserializeOwned + 'static {
    /// One sentence on what the plugin checks.
    const SUMMARY: &'static str = "";

    /// Commented TOML that `pgwitness plugin add` writes after a `[settings]` line.
    const SETTINGS: &'static str = "";

    /// Runs once the settings are read, on a fresh value for each new [`boundary`].
    ///
    /// An error refuses the settings or the boundary. The default asks for every transaction.
    ///
    /// [`boundary`]: crate::boundary
    fn configure(&mut self) -> Result<Interest> {
        Ok(Interest::all())
    }

    /// Checks one transaction. An error or a panic becomes the gap finding `plugin_failed`, and
    /// five in a row suspend the plugin: report what you expect to meet with [`Report::gap`].
    fn on_transaction(&self, tx: &Transaction<'_>, report: &mut Report) -> Result<()>;

    /// Hears of gaps, halts, events and boundary changes. The default ignores them.
    fn on_notice(&self, notice: &Notice, report: &mut Report) -> Result<()> {
        let _ = (notice, report);
        Ok(())
    }
}

/// The transactions that a plugin wants. The host skips the others at no cost.
#[derive(Clone, Debug)]
pub struct Interest(pub(crate) Option<Vec<String>>);

impl Interest {
    /// Every transaction.
    pub fn all() -> Self {
        Self(None)
    }

    /// The transactions that change one of these tables or their partitions.
    pub fn tables<'a>(tables: impl IntoIterator<Item = &'a TableName>) -> Self {
        Self(Some(tables.into_iter().map(|table| table.typed.to_string()).collect()))
    }
}
