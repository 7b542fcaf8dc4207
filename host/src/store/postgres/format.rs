//! The schema that a database's stores share, and its version.

use super::connection::Connection;
use crate::store::error::{Result, StoreError};

const CURRENT: u32 = 1;

pub fn check(version: i32) -> Result<()> {
    match version.cast_unsigned() {
        found if found > CURRENT => Err(StoreError::TooNew { found, supported: CURRENT }),
        _ => Ok(()),
    }
}

/// Makes the schema, unless it is there.
pub fn create(connection: &Connection) -> Result<()> {
    const WHAT_EXISTS: &str = "
        SELECT count(*) > 0, count(c.oid) > 0
        FROM pg_namespace n LEFT JOIN pg_class c ON relnamespace = n.oid AND relname = 'format'
        WHERE nspname = 'pgwitness_store'";
    if connection.row(WHAT_EXISTS, &[])?.try_get(1)? {
        return Ok(());
    }
    // Hosts that start together take turns. The key is "pgwt".
    connection.begin_writing("SELECT pg_advisory_xact_lock(1885828980)::text", &[])?;
    let found = connection.row(WHAT_EXISTS, &[])?;
    // An administrator may have made it, for a role that cannot.
    if !found.try_get(0)? {
        connection.script("CREATE SCHEMA pgwitness_store")?;
    }
    if !found.try_get(1)? {
        connection.script(include_str!("schema_1.sql"))?;
    }
    Ok(connection.commit_after(&[])?)
}
