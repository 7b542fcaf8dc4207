//! Reads the actions that began between two looks.

use super::standing::literal;
use super::{Database, Error};
use crate::boundary::ledger::{COLUMNS, TrimRound};
use crate::boundary::tracker::LedgerMark;
use crate::evidence::attribution::Action;

const PAGE_ROWS: i64 = 1000;
/// The stream waits meanwhile, and so would any session that queued behind this one.
const LOCK_TIMEOUT: &str = "20ms";

impl Database {
    /// In the transaction that trimmed.
    pub async fn trim_round(&self) -> Result<TrimRound, Error> {
        self.json("SELECT current_setting('pgwitness.trim')", &[]).await
    }

    /// Whether transaction `xid`, by deleting `count` rows up to the xid `through`, left none of
    /// those. It may not be visible yet, and a `VACUUM FULL` may have followed it.
    pub async fn was_trimmed(&self, xid: u64, count: u64, through: u64) -> Result<bool, Error> {
        let sql = format!(
            "SET LOCAL lock_timeout = '20s'; \
             SELECT count(*) = CASE WHEN pg_visible_in_snapshot('{xid}', pg_current_snapshot()) THEN 0 ELSE {count} END \
             FROM (SELECT FROM deedglass.ledger WHERE xid8 <= '{through}' LIMIT {count} + 1) remaining"
        );
        Ok(self.script(&sql).await?.first().and_then(|row| row.get(0)) == Some("t"))
    }

    /// A page of the rows that `snapshot` sees and `since` does not, past the xid `after`,
    /// each with its xid.
    pub async fn ledger_rows(
        &self,
        since: &LedgerMark,
        snapshot: &str,
        after: u64,
    ) -> Result<Vec<(u64, Action)>, Error> {
        // As bytes: one that the server cannot convert to UTF-8 must not hide the others.
        let columns = COLUMNS.map(|name| {
            format!("encode(convert_to(left({name}::text, 4096), getdatabaseencoding()), 'hex')")
        });
        let unaccounted = match since.snapshot.as_deref().map(literal) {
            Some(since) => format!(
                "xid8 >= pg_snapshot_xmin({since}) AND NOT pg_visible_in_snapshot(xid8, {since})"
            ),
            None => format!("created_at >= {}", literal(&since.at.to_string())),
        };
        let sql = format!(
            "SET LOCAL lock_timeout = '{LOCK_TIMEOUT}'; \
             SELECT xid8, {} FROM deedglass.ledger l \
             WHERE {unaccounted} AND pg_visible_in_snapshot(xid8, {}) AND xid8 > '{after}' \
             ORDER BY l.xid8 FETCH FIRST {PAGE_ROWS} ROWS WITH TIES",
            columns.join(", "),
            literal(snapshot),
        );
        let charset = self.charset().await?;
        let read = |row: &tokio_postgres::SimpleQueryRow| {
            let mut action = Action::new();
            for (index, name) in COLUMNS.into_iter().enumerate() {
                let bytes = row.get(index + 1).map(hex::decode).transpose().ok()?;
                action.insert(name.into(), bytes.map(|it| charset.decode_lossy(&it).into_owned()));
            }
            Some((row.get(0)?.parse().ok()?, action))
        };
        let rows: Option<_> = self.script(&sql).await?.iter().map(read).collect();
        rows.ok_or_else(|| Error::Refused("the ledger's columns are not as expected".into()))
    }
}
