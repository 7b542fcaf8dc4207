//! Reads the actions that began between two looks.

use super::standing::literal;
use super::{Database, Error};
use crate::boundary::ledger::COLUMNS;
use crate::boundary::tracker::LedgerMark;
use crate::evidence::attribution::Action;

const PAGE_ROWS: i64 = 1000;
/// The stream waits meanwhile, and so would any session that queued behind this one.
const LOCK_TIMEOUT: &str = "20ms";

impl Database {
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
