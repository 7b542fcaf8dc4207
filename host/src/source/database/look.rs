//! Takes a look at the catalogs.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use serde::Deserialize;
use tokio_postgres::types::Type;

use super::standing::{array, literal};
use super::{Database, Error, from_json};
use crate::boundary::catalog::{Catalog, ColumnVersions, Look, UnfinishedDdl};
use crate::boundary::ddl_log::{facts, objects};
use crate::evidence::name::TableName;
use crate::evidence::{Position, Time};

static CATALOG_SQL: LazyLock<String> = LazyLock::new(|| {
    let facts = facts::sql(
        "ARRAY(SELECT oid FROM described)",
        "ARRAY(SELECT part FROM type_parts)",
        "ARRAY(SELECT DISTINCT relnamespace FROM pg_class WHERE oid = ANY (ARRAY(SELECT oid FROM described)))",
        "ARRAY(SELECT oid FROM publication)",
    );
    let sql = include_str!("../sql/catalog.sql");
    sql.replace("{ddl_log}", objects::INSTALLATION_SQL).replace("{facts}", &facts)
});

/// What makes repeated looks cheap.
#[derive(Default)]
pub(super) struct Looks {
    /// While the text stays the same, so does the `Arc`, which spares the comparison too.
    last: Mutex<Option<(String, Arc<Catalog>)>>,
}

#[derive(Deserialize)]
struct During {
    snapshot: String,
    oldest_running_xid: u64,
    next_xid: u64,
    /// Transactions that have replaced or deleted a row that the snapshot still sees.
    altering_xids: Vec<i64>,
}

#[derive(Deserialize)]
struct After {
    wal: Position,
    at: Time,
    flush_delay_ms: u64,
    altering: Vec<UnfinishedDdl>,
}

impl Database {
    /// The named tables, the publication's, and their descendants, as they are now.
    pub async fn catalog(
        &self,
        publication: &str,
        tables: impl Iterator<Item = TableName>,
    ) -> Result<Arc<Catalog>, Error> {
        Ok(self.snapshot(publication, tables, &[]).await?.1)
    }

    async fn snapshot(
        &self,
        publication: &str,
        tables: impl Iterator<Item = TableName>,
        also: &[u32],
    ) -> Result<(During, Arc<Catalog>), Error> {
        let (schemas, names): (Vec<_>, Vec<_>) =
            tables.map(|table| (table.schema, table.name)).unzip();
        let arguments = [literal(publication), array(schemas), array(names), array(also)];
        let rows = self.standing_rows(&CATALOG_SQL, &arguments).await?;
        let row =
            rows.first().ok_or_else(|| Error::Refused("the catalogs gave no answer".into()))?;
        Ok((from_json(row.try_get(0)?)?, self.looks.catalog(row.try_get(1)?)?))
    }

    /// The order matters. DDL that commits before the first position either still holds its
    /// locks at the second step, or is visible to the snapshot of the third. `also` are
    /// more tables to describe, by oid.
    pub async fn look(
        &self,
        publication: &str,
        tables: impl Iterator<Item = TableName>,
        also: &[u32],
    ) -> Result<Look, Error> {
        let wal_before = self.wal_end().await?;
        let mut unfinished: Vec<UnfinishedDdl> =
            self.standing_json(include_str!("../sql/ddl_locks.sql"), &[]).await?;
        let (during, catalog) = self.snapshot(publication, tables, also).await?;
        let altering = [array(&during.altering_xids)];
        let after: After =
            self.standing_json(include_str!("../sql/after_look.sql"), &altering).await?;
        unfinished.retain(|ddl| ddl.table.is_some_and(|oid| catalog.tables.contains_key(&oid)));
        unfinished.extend(after.altering);

        Ok(Look {
            wal_before,
            wal_after: after.wal,
            flush_delay: Duration::from_millis(after.flush_delay_ms),
            at: after.at,
            snapshot: during.snapshot,
            oldest_running_xid: during.oldest_running_xid,
            next_xid: during.next_xid,
            unfinished,
            catalog,
        })
    }

    /// `None` while the transaction `xid` is not visible yet.
    pub async fn column_versions(
        &self,
        table: u32,
        xid: u64,
    ) -> Result<Option<ColumnVersions>, Error> {
        let sql = include_str!("../sql/column_versions.sql");
        self.json(sql, &[(&table, Type::OID), (&xid.to_string(), Type::TEXT)]).await
    }
}

impl Looks {
    fn catalog(&self, text: &str) -> Result<Arc<Catalog>, Error> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        match &*last {
            Some((last_text, catalog)) if last_text == text => Ok(catalog.clone()),
            _ => Ok(last.insert((text.to_owned(), Arc::new(from_json(text)?))).1.clone()),
        }
    }
}
