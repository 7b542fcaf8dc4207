//! Reads a store file of any format, in one transaction.

use rusqlite::{Row, Transaction};

use super::{format, released};
use crate::evidence::chain::Head;
use crate::store::backend::{Heading, Keys, Snapshot, Space, VisitBlock, VisitValue};
use crate::store::error::{Result, StoreError};

pub struct FileSnapshot<'a> {
    pub tx: Transaction<'a>,
    pub version: u32,
}

/// From a row's first two columns.
pub fn head_in(row: &Row<'_>) -> Result<Head> {
    let n = row.get(0)?;
    let hash = row.get_ref(1)?.as_str()?.parse();
    let hash = hash.map_err(|_| StoreError::Damaged(format!("record {n} has no valid hash")))?;
    Ok(Head { n, hash })
}

impl FileSnapshot<'_> {
    fn blocks(
        &self,
        order: &str,
        after: u64,
        through: u64,
        visit: &mut VisitBlock<'_>,
    ) -> Result<()> {
        if self.version == 0 {
            return Ok(());
        }
        let mut select = self.tx.prepare_cached(&format!(
            "SELECT last_n, last_hash, first_n, history, earliest, latest, terms
             FROM blocks WHERE last_n > ? AND last_n <= ? ORDER BY last_n {order}"
        ))?;
        let mut rows = select.query([after, through].map(|n| n.min(i64::MAX as u64)))?;
        while let Some(row) = rows.next()? {
            let heading = Heading {
                last: head_in(row)?,
                first_n: row.get(2)?,
                history: row.get(3)?,
                earliest: row.get(4)?,
                latest: row.get(5)?,
            };
            if visit(&heading, row.get_ref(6)?.as_blob()?)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

impl Snapshot for FileSnapshot<'_> {
    fn head(&self) -> Result<Head> {
        match self.version {
            0 => Ok(Head::default()),
            format::WITH_SPACES.. => super::head(&self.tx),
            _ => released::head(&self.tx),
        }
    }

    fn blocks_after(&self, after: u64, visit: &mut VisitBlock<'_>) -> Result<()> {
        self.blocks("ASC", after, u64::MAX, visit)
    }

    fn blocks_newest_first(&self, through: u64, visit: &mut VisitBlock<'_>) -> Result<()> {
        self.blocks("DESC", 0, through, visit)
    }

    fn body(&self, last_n: u64) -> Result<Vec<u8>> {
        let mut select = self.tx.prepare_cached("SELECT lines FROM blocks WHERE last_n = ?")?;
        Ok(select.query_row([last_n], |row| row.get(0))?)
    }

    fn values(&self, space: Space, keys: &Keys, visit: &mut VisitValue<'_>) -> Result<()> {
        match self.version {
            0 => return Ok(()),
            format::WITH_SPACES.. if self.version < format::added_in(space) => return Ok(()),
            format::WITH_SPACES.. => {}
            _ => return released::values(&self.tx, space, keys, visit),
        }
        let mut select = self.tx.prepare_cached(&format!(
            "SELECT key, value FROM {space} WHERE key >= ? AND key < ? ORDER BY key"
        ))?;
        let mut rows = select.query([&keys.start, &keys.end])?;
        while let Some(row) = rows.next()? {
            if visit(row.get_ref(0)?.as_blob()?, row.get_ref(1)?.as_blob()?)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
