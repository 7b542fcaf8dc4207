//! Reads one store, in one transaction, a page at a time.

use tokio_postgres::Row;

use super::pool::Borrowed;
use crate::evidence::chain::{Hash, Head};
use crate::store::backend::{Heading, Keys, Snapshot, Space, VisitBlock, VisitValue};
use crate::store::error::{Result, StoreError};

const AFTER: &str = "
    SELECT last_n, last_hash, first_n, history, earliest, latest, terms FROM blocks
    WHERE store = $1 AND last_n > $2 ORDER BY last_n LIMIT $3";
const BEFORE: &str = "
    SELECT last_n, last_hash, first_n, history, earliest, latest, terms FROM blocks
    WHERE store = $1 AND last_n < $2 ORDER BY last_n DESC LIMIT $3";
const VALUES: &str = "
    SELECT key, value FROM entries
    WHERE space = $1 AND store = $2 AND key >= $3 AND key < $4
      AND stem BETWEEN substr($3, 1, 1024) AND substr($4, 1, 1024)
    ORDER BY stem, key LIMIT $5";

pub struct SharedSnapshot<'a> {
    pub connection: Borrowed<'a>,
    /// `None` if it has not been made yet.
    pub store: Option<i32>,
    pub head: Head,
}

/// From a row's first two columns.
pub fn head_in(row: &Row) -> Result<Head> {
    let n = row.try_get::<_, i64>(0)?.cast_unsigned();
    let hash = row.try_get::<_, &[u8]>(1)?.try_into();
    let hash = hash.map_err(|_| StoreError::Damaged(format!("record {n} has no valid hash")))?;
    Ok(Head { n, hash: Hash(hash) })
}

pub fn bigint(n: u64) -> i64 {
    n.try_into().unwrap_or(i64::MAX)
}

/// Most visits stop at the first row, and a few go through all.
fn page_sizes() -> impl Iterator<Item = i64> {
    [2, 8, 32, 128].into_iter().chain(std::iter::repeat(256))
}

impl SharedSnapshot<'_> {
    fn blocks(&self, sql: &'static str, mut past: i64, visit: &mut VisitBlock<'_>) -> Result<()> {
        let Some(store) = self.store else { return Ok(()) };
        for size in page_sizes() {
            let rows = self.connection.rows(sql, &[&store, &past, &size])?;
            for row in &rows {
                let heading = Heading {
                    last: head_in(row)?,
                    first_n: row.try_get::<_, i64>(2)?.cast_unsigned(),
                    history: row.try_get::<_, i64>(3)?.try_into().unwrap_or(u32::MAX),
                    earliest: row.try_get(4)?,
                    latest: row.try_get(5)?,
                };
                if visit(&heading, row.try_get(6)?)?.is_break() {
                    return Ok(());
                }
                past = row.try_get(0)?;
            }
            if (rows.len() as i64) < size {
                break;
            }
        }
        Ok(())
    }
}

impl Snapshot for SharedSnapshot<'_> {
    fn head(&self) -> Result<Head> {
        Ok(self.head)
    }

    fn blocks_after(&self, after: u64, visit: &mut VisitBlock<'_>) -> Result<()> {
        self.blocks(AFTER, bigint(after), visit)
    }

    fn blocks_newest_first(&self, through: u64, visit: &mut VisitBlock<'_>) -> Result<()> {
        self.blocks(BEFORE, bigint(through).saturating_add(1), visit)
    }

    fn body(&self, last_n: u64) -> Result<Vec<u8>> {
        const BODY: &str = "SELECT body FROM blocks WHERE store = $1 AND last_n = $2";
        let rows = self.connection.rows(BODY, &[&self.store, &bigint(last_n)])?;
        let gone =
            || StoreError::Damaged(format!("the block that ends at record {last_n} is gone"));
        Ok(rows.first().ok_or_else(gone)?.try_get(0)?)
    }

    fn values(&self, space: Space, keys: &Keys, visit: &mut VisitValue<'_>) -> Result<()> {
        let Some(store) = self.store else { return Ok(()) };
        let (space, mut start) = (space.into_str(), keys.start.clone());
        for size in page_sizes() {
            let rows = self.connection.rows(VALUES, &[&space, &store, &start, &keys.end, &size])?;
            for row in &rows {
                if visit(row.try_get(0)?, row.try_get(1)?)?.is_break() {
                    return Ok(());
                }
            }
            let Some(last) = rows.get(size as usize - 1) else { break };
            start = [last.try_get::<_, &[u8]>(0)?, &[0]].concat();
        }
        Ok(())
    }
}
