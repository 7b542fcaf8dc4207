//! Reads the actions that began between two looks.

use tokio_postgres::types::Type;

use super::{Database, Error};
use crate::boundary::ledger::COLUMNS;
use crate::boundary::tracker::LedgerMark;
use crate::evidence::attribution::Action;

const PAGE_ROWS: i64 = 1000;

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
        let columns = COLUMNS
            .map(|name| format!("convert_to(left({name}::text, 4096), getdatabaseencoding())"));
        let unaccounted = match since.snapshot {
            Some(_) => {
                "xid8 >= pg_snapshot_xmin($1::pg_snapshot) AND NOT pg_visible_in_snapshot(xid8, $1::pg_snapshot)"
            }
            None => "created_at >= $1::timestamptz",
        };
        let sql = format!(
            "SELECT xid8::text::int8, {} FROM deedglass.ledger l \
             WHERE {unaccounted} AND pg_visible_in_snapshot(xid8, $2::pg_snapshot) AND xid8 > $3::xid8 \
             ORDER BY l.xid8 FETCH FIRST {PAGE_ROWS} ROWS WITH TIES",
            columns.join(", ")
        );
        let (since, after) =
            (since.snapshot.clone().unwrap_or_else(|| since.at.to_string()), after.to_string());
        let rows = self
            .rows(&sql, &[(&since, Type::TEXT), (&snapshot, Type::TEXT), (&after, Type::TEXT)])
            .await?;
        let read = |row: &tokio_postgres::Row| {
            let mut action = Action::new();
            for (index, name) in COLUMNS.into_iter().enumerate() {
                let bytes: Option<&[u8]> = row.try_get(index + 1)?;
                action.insert(
                    name.into(),
                    bytes.map(|bytes| self.charset().decode_lossy(bytes).into_owned()),
                );
            }
            Ok((row.try_get::<_, i64>(0)?.cast_unsigned(), action))
        };
        rows.iter().map(read).collect()
    }
}
