//! When a snapshot of a mirrored table may join the stream, and what it is to hold.

use std::collections::HashSet;
use std::sync::Arc;

use super::BoundaryTracker;
use crate::boundary::catalog::{CatalogTable, TableKind};
use crate::boundary::mirrored;
use crate::evidence::name::TableName;
use crate::evidence::record::{Event, Gap, Record};
use crate::evidence::rows::Rows;
use crate::evidence::table::{Column, Layout};

/// A table as the last look saw it.
pub struct SnapshotPlan {
    pub name: TableName,
    pub oid: u32,
    /// It and its partitions, rising.
    pub family: Vec<u32>,
    pub layout: Layout,
    /// For each column.
    pub sensitive: Vec<bool>,
}

impl BoundaryTracker {
    /// Fails, in words, if the table cannot be mirrored as it is.
    pub fn plan_snapshot(&self, name: &TableName) -> Result<SnapshotPlan, String> {
        let catalog = &self.latest.as_ref().ok_or("no look has seen it yet")?.0.catalog;
        let table = catalog.table(name).ok_or("there is no such table")?;
        let family = mirrored::with_descendants(catalog, table);
        let secrets: HashSet<_> = family.iter().flat_map(|it| self.secret_columns(it)).collect();
        let is_sensitive = |column: &str| secrets.contains(column);
        if let Some(obstacle) = mirrored::obstacle(catalog, table, is_sensitive) {
            return Err(obstacle);
        }
        if family.iter().any(|it| it.kind == TableKind::Ordinary && !it.full_identity) {
            return Err("it lacks REPLICA IDENTITY FULL; run `pgwitness init --apply`".into());
        }
        let sent = table.columns.iter().filter(|column| catalog.is_sent(column));
        let layout = Layout {
            schema: name.schema.clone(),
            name: name.name.clone(),
            key: table.key.clone(),
            columns: sent.map(|it| Column::new(it.name.clone(), it.type_name.clone())).collect(),
            ..Layout::default()
        };
        Ok(SnapshotPlan {
            name: name.clone(),
            oid: table.oid,
            family: family.iter().map(|table| table.oid).collect(),
            sensitive: layout.columns.iter().map(|it| is_sensitive(&it.name)).collect(),
            layout,
        })
    }

    fn secret_columns<'a>(&self, table: &'a CatalogTable) -> Vec<&'a str> {
        let known = self.known.tables.get(&table.oid);
        let mut secrets =
            known.map(|known| self.known.secrets.of_table(table.oid, known)).unwrap_or_default();
        secrets.names.extend(self.known.secrets.listed_on(&table.name));
        let columns = table.columns.iter();
        let secret = columns.filter(|it| {
            secrets.names.contains(&&*it.name) || secrets.attnums.contains(&it.attnum)
        });
        secret.map(|column| &*column.name).collect()
    }

    /// Whether the stream has passed every gap in the table. Otherwise a change from before a
    /// hidden one could be applied over a snapshot that has both.
    pub fn is_past_gaps_in(&self, name: &TableName) -> bool {
        let Some(boundary) = self.boundary() else { return false };
        let is_ahead = |gap: &&Gap| gap.to_lsn.is_none_or(|to| to > self.position().first_ahead());
        let family = boundary.family_of(&name.to_string());
        let mut named = self.cursor.gaps.all().filter(is_ahead).flat_map(|gap| &gap.tables);
        !named.any(|table| family.contains(table))
    }

    /// Has lookups in the table answer "unknown" from here on. Call between transactions.
    pub fn discard_mirror(&mut self, table: &TableName, why: &str) {
        let event = Event::new((self.clock)(), Event::MIRROR_DISCARDED, why.into());
        self.record(Record::Event(Box::new(Event { tables: vec![table.to_string()], ..event })));
    }

    /// Call between transactions.
    pub fn record_rows(&mut self, rows: Rows) {
        self.record(Record::Rows(Arc::new(rows)));
    }
}
