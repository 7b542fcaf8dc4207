//! Limits the rows that one writer changes within a sliding window of commit time.

#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests;
mod usage;
mod writers;

use std::num::NonZeroU32;

use pgwitness_sdk::{
    Action, Attribution, Counts, Error, Interest, Plugin, Report, Result, TableName, Transaction,
};
use serde::Deserialize;

use usage::Window;

/// An agent chooses its own name, which must not make the state large. Longer names are cut.
const MAX_NAME_BYTES: usize = 200;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RateLimit {
    max_rows: u64,
    window_seconds: NonZeroU32,
    per: Per,
    count_unattributed: bool,
    tables: Option<Vec<TableName>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Per {
    DbRole,
    Agent,
}

impl Default for RateLimit {
    fn default() -> Self {
        Self {
            max_rows: 10_000,
            window_seconds: const { NonZeroU32::new(60).unwrap() },
            per: Per::DbRole,
            count_unattributed: false,
            tables: None,
        }
    }
}

impl Plugin for RateLimit {
    const SUMMARY: &str =
        "Limits the rows that one database role or agent changes within a window of time.";
    const SETTINGS: &str = include_str!("settings.toml");

    fn configure(&mut self) -> Result<Interest> {
        if self.tables.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::new("settings.tables is empty: list some, or leave it out for all"));
        }
        Ok(self.tables.as_ref().map_or_else(Interest::all, Interest::tables))
    }

    fn on_transaction(&self, tx: &Transaction, report: &mut Report) -> Result<()> {
        let Some(writer) = self.writer(tx) else { return Ok(()) };
        let counts = self.counts(tx);
        if counts.truncates > 0 {
            let message = format!("{writer} truncated a table, which removes any number of rows");
            report.violation("table_truncated", message);
        }
        let rows = counts.total() - counts.truncates;
        if rows == 0 {
            return Ok(());
        }
        let (seconds, limit) = (self.window_seconds, self.max_rows);
        let recorded = writers::record(&writer, rows, Window::ending(tx.committed_at(), seconds))?;
        let total = recorded.unwrap_or(rows);
        if total > limit {
            let message =
                format!("{writer} changed {total} rows within {seconds} s; the limit is {limit}");
            report.violation("rate_limit_exceeded", message);
        }
        if recorded.is_none() {
            let message = format!(
                "{writer} is not tracked: {} others wrote within {seconds} s",
                writers::MAX
            );
            report.gap("too_many_writers", message);
        }
        Ok(())
    }
}

impl RateLimit {
    /// The name that the rows are counted under, if they count.
    fn writer(&self, tx: &Transaction) -> Option<String> {
        if tx.attribution() == Attribution::Unattributed {
            return self.count_unattributed.then(|| "an unattributed writer".to_owned());
        }
        let (kind, name) = match self.per {
            Per::DbRole => ("role", tx.action().and_then(Action::db_role)),
            Per::Agent => ("agent", tx.action().and_then(Action::agent_id)),
        };
        Some(match name {
            Some(name) => format!("{kind} {}", &name[..name.floor_char_boundary(MAX_NAME_BYTES)]),
            None => format!("an unknown {kind}"),
        })
    }

    fn counts(&self, tx: &Transaction) -> Counts {
        let counted = tx.tables().filter(|changed| {
            self.tables
                .as_ref()
                .is_none_or(|names| names.iter().any(|name| changed.table().belongs_to(name)))
        });
        counted.map(|changed| changed.counts()).sum()
    }
}

pgwitness_sdk::export!(RateLimit);
