//! Reads what release 1.0.0 stored of the catalogs: one look, with columns listed by name.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::cursor::Cursor;
use super::known::{KnownCatalog, Objects};
use super::table::{ColumnState, KnownTable, Listed, TableState};
use crate::boundary::Scope;
use crate::boundary::catalog::RowVersion;
use crate::evidence::Position;
use crate::evidence::boundary::Boundary;
use crate::evidence::name::{ColumnName, TableName};

#[derive(Debug, Clone, Deserialize)]
pub struct Fingerprint {
    publication: Option<RowVersion>,
    begin_action: Option<RowVersion>,
    begin_action_owner: Option<String>,
    tables: BTreeMap<u32, Table>,
    /// Tables that left the boundary at a look that the stream had not reached.
    former: BTreeMap<u32, Former>,
}

#[derive(Debug, Clone, Deserialize)]
struct Former {
    table: Table,
}

#[derive(Debug, Clone, Deserialize)]
struct Table {
    name: String,
    watched: bool,
    root: Option<String>,
    partitioned: bool,
    filenode: u32,
    row_type_xmin: u32,
    member: Option<RowVersion>,
    parents: Vec<RowVersion>,
    key: Vec<String>,
    /// Every name that a column was seen under, dropped and renamed ones included.
    columns: BTreeMap<String, Column>,
    sensitive: BTreeMap<u16, String>,
}

#[derive(Debug, Clone, Deserialize)]
struct Column {
    attnum: u16,
    xmin: u32,
    default_oid: Option<u32>,
}

/// Replaces the old form, if the catalog holds one.
pub fn upgrade(known: &mut KnownCatalog, cursor: &Cursor, scope: &Scope) {
    let Some(old) = known.fingerprint.take() else { return };
    let boundary = known.boundary.clone().unwrap_or_default();
    // The look's place was not kept. With no gap open, it is what the last look vouched for.
    let since = Some(Position::before(cursor.clean_through))
        .filter(|_| cursor.open_gaps().next().is_none());
    for (oid, Former { table }) in &old.former {
        known.tables.entry(*oid).or_default().see(Some(table.state(&boundary, scope)), None);
    }
    for (oid, table) in &old.tables {
        let known = known.tables.entry(*oid).or_default();
        known.see(Some(table.state(&boundary, scope)), since);
        table.list(known, &boundary);
    }
    for oid in old.former.keys().filter(|oid| !old.tables.contains_key(oid)) {
        known.tables.entry(*oid).or_default().see(None, since);
    }
    let former = old.former.iter().map(|(oid, former)| (oid, &former.table));
    for (oid, table) in old.tables.iter().chain(former) {
        for (attnum, column) in &table.sensitive {
            let name = table.sensitive_name(column, &boundary, scope);
            known.secrets.add_mark(&name, *oid, *attnum);
        }
    }
    known.objects = Some(Objects {
        database: None,
        publication: old.publication,
        begin_action: old.begin_action,
        begin_action_owner: old.begin_action_owner,
        ..Objects::default()
    });
}

fn split(name: &str, boundary: &Boundary, scope: &Scope) -> TableName {
    let (schema, table) = match boundary.tables.get(name) {
        Some(layout) => (&*layout.schema, &*layout.name),
        None => match scope.named_tables().find(|table| table.is(name)) {
            Some(table) => return table,
            None => name.split_once('.').unwrap_or_default(),
        },
    };
    TableName { schema: schema.into(), name: table.into() }
}

impl Table {
    fn state(&self, boundary: &Boundary, scope: &Scope) -> TableState {
        let layout = boundary.tables.get(&self.name).filter(|_| self.watched);
        let mut columns = BTreeMap::new();
        for (name, column) in &self.columns {
            // A name that the boundary lacks is a former one, or of a column that is not sent.
            let listed = layout.and_then(|layout| layout.columns.get(layout.position(name)?));
            if listed.is_some() || !columns.contains_key(&column.attnum) {
                let state = ColumnState {
                    attnum: column.attnum,
                    name: name.clone(),
                    type_name: listed.map(|it| it.type_name.clone()).unwrap_or_default(),
                    xmin: column.xmin,
                    default_oid: column.default_oid,
                    has_missing: false,
                    sent: listed.is_some(),
                    made_of: Vec::new(),
                };
                columns.insert(column.attnum, state);
            }
        }
        let root = self.root.as_ref().map(|root| split(root, boundary, scope));
        TableState {
            name: split(&self.name, boundary, scope),
            watched: self.watched,
            under: root.iter().cloned().collect(),
            lineage: self.parents.iter().map(|parent| parent.0).zip(root).collect(),
            partitioned: self.partitioned,
            has_children: false,
            filenode: self.filenode,
            row_type_xmin: self.row_type_xmin,
            schema_version: None,
            member: self.member,
            parents: self.parents.clone(),
            key: self.key.iter().filter_map(|name| self.attnum(name)).collect(),
            last_attnum: columns.keys().next_back().copied().unwrap_or(0),
            columns: columns.into_values().collect(),
        }
    }

    fn attnum(&self, name: &str) -> Option<u16> {
        Some(self.columns.get(name)?.attnum)
    }

    fn list(&self, known: &mut KnownTable, boundary: &Boundary) {
        known.names.extend(self.columns.iter().map(|(name, it)| (name.clone(), it.attnum)));
        let layout = boundary.tables.get(&self.name).filter(|_| self.watched);
        let attnums =
            layout.and_then(|it| it.columns.iter().map(|it| self.attnum(&it.name)).collect());
        known.listed = attnums.map(|attnums| Listed { name: self.name.clone(), attnums });
    }

    /// Only the column's part of the name was kept.
    fn sensitive_name(&self, column: &str, boundary: &Boundary, scope: &Scope) -> ColumnName {
        let was_listed = |table: &str| boundary.sensitive_in(table).any(|it| it == column);
        let own = [&self.name].into_iter().chain(&self.root).find(|table| was_listed(table));
        let elsewhere = scope.sensitive.iter().find(|name| name.column == column);
        match (own, elsewhere) {
            (None, Some(name)) => name.clone(),
            _ => ColumnName {
                table: split(own.unwrap_or(&self.name), boundary, scope),
                column: column.into(),
            },
        }
    }
}
