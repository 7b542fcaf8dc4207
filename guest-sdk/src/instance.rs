//! A configured plugin, driven alike by the host and by the test harness.

use crate::cache::Cache;
use crate::{Interest, Plugin, Report, Result, Transaction, host, settings};

pub(crate) struct Instance<P> {
    pub(crate) plugin: P,
    pub(crate) interest: Interest,
    cache: Cache,
}

impl<P: Plugin> Instance<P> {
    pub(crate) fn configure(settings_json: &str) -> Result<Self> {
        let mut plugin: P = settings::parse(settings_json)?;
        let interest = plugin.configure()?;
        Ok(Self { plugin, interest, cache: Cache::default() })
    }

    pub(crate) fn check(&self, source: &host::Transaction, report: &mut Report) -> Result<()> {
        let tx = Transaction::new(source, &self.cache);
        let outcome = self.plugin.on_transaction(&tx, report);
        // A bad table name comes first: it may be what made the plugin fail.
        tx.into_name_error().map_or(outcome, Err)
    }
}
