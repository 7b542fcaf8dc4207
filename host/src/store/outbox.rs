//! Alerts that wait for their sinks.

use anyhow::Result;
use rusqlite::params;
use serde::Serialize;

use super::Store;

pub struct PendingAlert {
    pub n: u64,
    /// The stored line.
    pub record: String,
    pub action: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct SinkHealth {
    pub name: String,
    pub pending: u64,
    /// Since its last delivery.
    pub failures: u64,
    pub last_error: Option<String>,
}

impl Store {
    /// For a connection that only delivers: if its writes are lost, alerts are merely sent again.
    pub fn relax_durability(&self) -> Result<()> {
        Ok(self.db.pragma_update(None, "synchronous", "NORMAL")?)
    }

    /// The oldest alerts of a sink past record `after`.
    pub fn pending_alerts(
        &self,
        sink: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<PendingAlert>> {
        let mut select = self.db.prepare_cached(
            "SELECT n, record, action FROM outbox WHERE sink = ? AND n > ? ORDER BY n LIMIT ?",
        )?;
        let rows = select.query_map(params![sink, after, limit], |row| {
            Ok(PendingAlert { n: row.get(0)?, record: row.get(1)?, action: row.get(2)? })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    pub fn mark_delivered(&self, sink: &str, through: u64) -> Result<()> {
        self.db
            .prepare_cached("DELETE FROM outbox WHERE sink = ? AND n <= ?")?
            .execute(params![sink, through])?;
        self.db.prepare_cached("DELETE FROM sink_failures WHERE sink = ?")?.execute([sink])?;
        Ok(())
    }

    pub fn mark_failed(&self, sink: &str, error: &str) -> Result<()> {
        let upsert = "INSERT INTO sink_failures VALUES (?, 1, ?)
                      ON CONFLICT DO UPDATE SET failures = failures + 1, last_error = excluded.last_error";
        self.db.execute(upsert, [sink, error])?;
        Ok(())
    }

    /// The sinks that have alerts waiting, and those in `configured`.
    pub fn sink_health<'a>(
        &self,
        configured: impl Iterator<Item = &'a str>,
    ) -> Result<Vec<SinkHealth>> {
        let mut select = self.db.prepare_cached(
            "SELECT sink, pending, coalesce(failures, 0), last_error
             FROM (SELECT sink, count(*) AS pending FROM outbox GROUP BY sink) LEFT JOIN sink_failures USING (sink)",
        )?;
        let rows = select.query_map([], |row| {
            Ok(SinkHealth {
                name: row.get(0)?,
                pending: row.get(1)?,
                failures: row.get(2)?,
                last_error: row.get(3)?,
            })
        })?;
        let mut sinks: Vec<_> = rows.collect::<Result<_, _>>()?;
        for name in configured {
            if !sinks.iter().any(|sink| sink.name == name) {
                sinks.push(SinkHealth { name: name.to_owned(), ..SinkHealth::default() });
            }
        }
        sinks.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(sinks)
    }
}
