//! A file's format version, and the steps from each to the next.

use std::ops::ControlFlow;

use rusqlite::{Connection, Transaction, TransactionBehavior};
use strum::VariantArray;

use super::{error, released};
use crate::store::backend::Space;
use crate::store::error::{Result, StoreError};
use crate::store::values;

pub const CURRENT: u32 = 5;
/// The first format with a table for each space.
pub const WITH_SPACES: u32 = 3;
/// "pgwt", in the file's header.
const APPLICATION_ID: i32 = 0x7067_7774;

/// The first format that has a space's table.
pub fn added_in(space: Space) -> u32 {
    match space {
        Space::Log => 4,
        Space::Spans => 5,
        _ => WITH_SPACES,
    }
}

/// 0 for a file that holds nothing yet.
pub fn version(db: &Connection) -> Result<u32> {
    let number = |pragma| db.prepare_cached(pragma)?.query_row([], |row| row.get::<_, i32>(0));
    let found = number("PRAGMA user_version")?.cast_unsigned();
    let is_ours = number("PRAGMA application_id")? == APPLICATION_ID;
    if (!is_ours || found == 0) && db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])? {
        return Err(match db.prepare("SELECT last_hash, terms FROM blocks") {
            Ok(_) => StoreError::Damaged("its header does not say what it is".into()),
            Err(_) => {
                StoreError::unavailable("it is another program's database; pass another --data-dir")
            }
        });
    }
    if found > CURRENT {
        return Err(StoreError::TooNew { found, supported: CURRENT });
    }
    Ok(found)
}

/// One transaction, so that a kill leaves the old format whole. No block is rewritten.
pub fn migrate(db: &Connection) -> Result<()> {
    let tx = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
    let found = version(&tx)?;
    if found == CURRENT {
        return Ok(());
    }
    if found == 0 {
        tx.execute_batch(include_str!("schema_1.sql"))?;
    }
    // Format 2 has the tables of format 1.
    if found < WITH_SPACES {
        move_into_spaces(&tx)?;
    }
    for space in Space::VARIANTS.iter().filter(|space| added_in(**space) > found.max(WITH_SPACES)) {
        tx.execute_batch(&format!(
            "CREATE TABLE {space} (key BLOB PRIMARY KEY, value BLOB NOT NULL) STRICT, WITHOUT ROWID"
        ))?;
    }
    tx.pragma_update(None, "application_id", APPLICATION_ID)?;
    tx.pragma_update(None, "user_version", CURRENT)?;
    tx.commit().map_err(error::in_commit)
}

fn move_into_spaces(tx: &Transaction<'_>) -> Result<()> {
    let spaces = || Space::VARIANTS.iter().copied().filter(|space| added_in(*space) == WITH_SPACES);
    tx.execute_batch(include_str!("schema_3.sql"))?;
    super::set_head(tx, released::head(tx)?)?;
    for space in spaces() {
        let mut insert = tx.prepare(&format!("INSERT INTO new_{space} VALUES (?, ?)"))?;
        released::values(tx, space, &values::all(), &mut |key, value| {
            insert.execute([key, value])?;
            Ok(ControlFlow::Continue(()))
        })?;
    }
    tx.execute_batch("DROP TABLE sink_failures")?;
    for space in spaces() {
        tx.execute_batch(&format!(
            "DROP TABLE IF EXISTS {space}; ALTER TABLE new_{space} RENAME TO {space}"
        ))?;
    }
    Ok(())
}
