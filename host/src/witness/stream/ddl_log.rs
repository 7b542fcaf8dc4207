//! Takes the DDL log's rows out of the stream: they explain the evidence, and are none of it.

use std::time::Duration;

use tokio::time::timeout;

use super::state::Stream;
use crate::pgoutput::{Change, Datum};
use crate::witness::failure::Failure;

/// A saved config is taken up well within this.
const CONFIG_PATIENCE: Duration = Duration::from_secs(1);

impl Stream<'_> {
    pub(super) fn take_log_change(&mut self, change: &Change<'_>) {
        if let Change::Insert { new, .. } = change
            && let Some(Datum::Text(entry)) = new.values().nth(1)
        {
            self.session.tracker.log_entry(&self.assembler.charset().decode_lossy(entry));
        }
    }

    /// The gap for a table that `init` published ends with that commit, so the config that watches
    /// it must be in force by the next.
    pub(super) async fn adopt_additions(&mut self, tables: &[String]) -> Result<(), Failure> {
        let is_watched = |stream: &Self| {
            let targets = &stream.session.targets;
            let watched = &targets.waiting.as_ref().unwrap_or(&targets.running).scope.watched;
            watched.iter().any(|name| tables.iter().any(|table| name.is(table)))
        };
        self.consider_config();
        if !is_watched(self) && !self.behind {
            let _ = timeout(CONFIG_PATIENCE, self.session.links.configs.changed()).await;
            self.consider_config();
        }
        if self.session.targets.waiting.is_some() {
            self.look_until(|_, look| look.is_settled()).await?;
        }
        Ok(())
    }
}
