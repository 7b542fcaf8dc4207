//! Reads whole tables for their mirrors, on a connection of its own and in one snapshot.

use std::borrow::Cow;
use std::pin::Pin;

use bytes::Bytes;
use futures_util::TryStreamExt;
use serde::Deserialize;
use tokio::time::timeout;
use tokio_postgres::CopyOutStream;
use tokio_postgres::types::Type;

use super::standing::literal;
use super::{Database, Error};
use crate::boundary::catalog::ColumnVersions;
use crate::boundary::tracker::SnapshotPlan;
use crate::evidence::name::quoted;
use crate::evidence::{Position, Time};
use crate::pg::client::Login;

/// Every snapshot sees it.
const FIRST_XID: u64 = 3;

pub struct RowReader {
    database: Database,
    /// Of the server's process.
    pub pid: i32,
}

#[derive(Deserialize)]
pub struct Opened {
    pub at: Time,
    /// Every commit that the snapshot sees is behind this.
    pub wal: Position,
    pub is_as_seen: bool,
}

pub struct RowStream(Pin<Box<CopyOutStream>>);

/// In `COPY`'s text form and the database's encoding.
pub struct CopiedRow(Bytes);

impl Database {
    /// Its snapshot is the one that a new slot exported or else, once it has a lock, its own.
    pub async fn row_reader(&self, exported: Option<&str>) -> Result<RowReader, Error> {
        let login = Self::log_in(&self.dsn, &self.server, self.encryption);
        let database = timeout(self.dsn.connect_timeout, login).await??;
        let pid = database.json("SELECT pg_backend_pid()::text", &[]).await?;
        let import = exported.map(|name| format!("SET TRANSACTION SNAPSHOT {}", literal(name)));
        let begin = format!(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; \
             SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '1s'; {}",
            import.unwrap_or_default()
        );
        database.script(&begin).await?;
        Ok(RowReader { database, pid })
    }

    /// The transactions that have written one of these tables, and are not visible yet.
    pub async fn writers_of(&self, tables: &[u32]) -> Result<Vec<u32>, Error> {
        self.json(include_str!("../sql/writers.sql"), &[(&tables, Type::OID_ARRAY)]).await
    }

    /// Whether another session waits for a lock that this process holds.
    pub async fn is_holding_up(&self, pid: i32) -> Result<bool, Error> {
        let sql = "SELECT to_json(EXISTS (SELECT FROM pg_locks WHERE NOT granted AND $1 = ANY (pg_blocking_pids(pid))))::text";
        self.json(sql, &[(&pid, Type::INT4)]).await
    }

    pub async fn columns_now(&self, table: u32) -> Result<Option<ColumnVersions>, Error> {
        self.column_versions(table, FIRST_XID).await
    }
}

impl RowReader {
    /// Keeps DDL off the table, and nothing else. Also returns its columns as the snapshot has them.
    pub async fn open(
        &self,
        plan: &SnapshotPlan,
    ) -> Result<(Opened, Option<ColumnVersions>), Error> {
        let name = plan.name.sql();
        self.database.script(&format!("LOCK {name} IN ACCESS SHARE MODE")).await?;
        let (oid, family) = (&plan.oid, &plan.family);
        let sql = include_str!("../sql/snapshot.sql");
        let opened = (self.database)
            .json(sql, &[(oid, Type::OID), (&name, Type::TEXT), (family, Type::OID_ARRAY)])
            .await?;
        Ok((opened, self.database.columns_now(plan.oid).await?))
    }

    /// In the order of its key, in which a mirror files them fastest.
    pub async fn rows(&self, plan: &SnapshotPlan) -> Result<RowStream, Error> {
        let columns: Vec<_> = plan.layout.columns.iter().map(|it| quoted(&it.name)).collect();
        let key: Vec<_> = plan.layout.key.iter().map(|name| quoted(name)).collect();
        let sql = format!(
            "COPY (SELECT {} FROM {} ORDER BY {}) TO STDOUT (ENCODING {})",
            columns.join(", "),
            plan.name.sql(),
            key.join(", "),
            literal(&self.database.facts.encoding)
        );
        Ok(RowStream(Box::pin(self.database.client.copy_out(&sql).await?)))
    }
}

impl RowStream {
    pub async fn next(&mut self) -> Result<Option<CopiedRow>, Error> {
        Ok(self.0.try_next().await?.map(CopiedRow))
    }
}

impl CopiedRow {
    /// `None` for NULL.
    pub fn values(&self) -> impl Iterator<Item = Option<Cow<'_, [u8]>>> {
        let fields = self.0.strip_suffix(b"\n").unwrap_or(&self.0).split(|byte| *byte == b'\t');
        fields.map(|field| (field != br"\N").then(|| unescaped(field)))
    }
}

fn unescaped(field: &[u8]) -> Cow<'_, [u8]> {
    if !field.contains(&b'\\') {
        return field.into();
    }
    let (mut bytes, mut text) = (field.iter().copied(), Vec::with_capacity(field.len()));
    while let Some(byte) = bytes.next() {
        text.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            Some(b'b') => 8,
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(b'v') => 11,
            Some(b'f') => 12,
            Some(b'r') => b'\r',
            escaped => escaped.unwrap_or(byte),
        });
    }
    text.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copied_row_reads_as_its_values() {
        let row = CopiedRow(Bytes::from_static(b"1\t\\N\t\\\\N\t\ta\\tb\\n\\\\\\b\n"));
        let values: Vec<_> = row.values().collect();
        let expected = [Some(&b"1"[..]), None, Some(br"\N"), Some(b""), Some(b"a\tb\n\\\x08")];
        assert_eq!(values.iter().map(Option::as_deref).collect::<Vec<_>>(), expected);
    }
}
