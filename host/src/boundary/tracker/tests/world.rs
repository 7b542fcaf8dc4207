//! An invented database: one watched table, a WAL, and the looks that a host would get of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::boundary::catalog::*;
use crate::boundary::history::{System, WalSource};
use crate::boundary::{Scope, ledger};
use crate::evidence::assemble::{Relation, RelationColumn};
use crate::evidence::name::TableName;
use crate::evidence::table::Column;
use crate::evidence::{Lsn, Position, Time};

pub const ORDERS: u32 = 20_000;
const LEDGER: u32 = 20_001;
const COMMIT_BYTES: u64 = 8;

#[derive(Clone)]
pub struct TrueColumn {
    pub attnum: u16,
    pub name: String,
    xmin: u32,
}

/// A committed write.
#[derive(Clone)]
pub struct Write {
    pub commit_lsn: Lsn,
    pub end: Position,
    pub xid: u32,
    pub columns: Vec<TrueColumn>,
    /// The table was out of the publication, so the stream skips it.
    pub hidden: bool,
}

pub struct World {
    pub wal_end: Position,
    next_xid: u32,
    pub columns: Vec<TrueColumn>,
    last_attnum: u16,
    member: Option<RowVersion>,
    pub writes: Vec<Write>,
}

pub fn scope(sensitive: &[&str]) -> Scope {
    Scope {
        publication: "pub".into(),
        watched: vec!["orders".parse().unwrap()],
        writable: Vec::new(),
        service_roles: Vec::new(),
        ddl_log: false,
        keeps_all_changes: false,
        mirrored: Vec::new(),
        maintenance_roles: Vec::new(),
        sensitive: sensitive.iter().map(|it| format!("orders.{it}").parse().unwrap()).collect(),
    }
}

impl World {
    pub fn new(columns: &[&str]) -> Self {
        let mut world = Self {
            wal_end: Position::new(1000),
            next_xid: 100,
            columns: Vec::new(),
            last_attnum: 0,
            member: Some(RowVersion(1, 1)),
            writes: Vec::new(),
        };
        columns.iter().for_each(|name| world.add(name));
        world
    }

    /// Commits touch: each starts at the very byte where the last one ended.
    fn commit(&mut self) -> u32 {
        self.wal_end = Position::new(self.wal_end.bytes() + COMMIT_BYTES);
        self.next_xid += 1;
        self.next_xid - 1
    }

    pub fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name)
    }

    pub fn add(&mut self, name: &str) {
        self.last_attnum += 1;
        let column =
            TrueColumn { attnum: self.last_attnum, name: name.into(), xmin: self.commit() };
        self.columns.push(column);
    }

    pub fn drop_column(&mut self, name: &str) {
        self.commit();
        self.columns.retain(|column| column.name != name);
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        let xmin = self.commit();
        let column = self.columns.iter_mut().find(|column| column.name == from).unwrap();
        column.name = to.into();
        column.xmin = xmin;
    }

    pub fn toggle_publication(&mut self) {
        let xid = self.commit();
        self.member = self.member.is_none().then_some(RowVersion(xid, xid));
    }

    pub fn write(&mut self) -> Write {
        let (commit_lsn, xid) = (self.wal_end.first_ahead(), self.commit());
        let (columns, hidden) = (self.columns.clone(), self.member.is_none());
        self.writes.push(Write { commit_lsn, end: self.wal_end, xid, columns, hidden });
        self.writes[self.writes.len() - 1].clone()
    }

    pub fn system(&self) -> System {
        let origin =
            WalSource { system_id: "1".into(), timeline: 1, database_oid: 1, forks: Vec::new() };
        System { origin, wal_end: self.wal_end }
    }

    pub fn column_versions(&self) -> ColumnVersions {
        let columns = self.columns.iter().map(|column| (column.attnum, column.xmin)).collect();
        ColumnVersions { columns, last_attnum: self.last_attnum }
    }

    pub fn look(&self) -> Look {
        let mut orders = table(ORDERS, "orders".parse().unwrap(), &self.columns, self.last_attnum);
        orders.member = self.member.map(|version| Member { version, narrowed: false });
        let catalog = Catalog {
            database: RowVersion(1, 1),
            publication: Some(Publication {
                version: RowVersion(1, 1),
                owner: ledger::OWNER.into(),
                all_tables: false,
                all_operations: true,
                via_root: false,
                generated_columns: None,
            }),
            begin_action: Some(ledger::function_as_made()),
            tables: BTreeMap::from([
                (ORDERS, orders),
                (LEDGER, table(LEDGER, TableName::ledger(), &[], 0)),
            ]),
            types: BTreeMap::new(),
            ddl_log: None,
            facts: None,
        };
        Look {
            wal_before: self.wal_end,
            wal_after: self.wal_end,
            flush_delay: Duration::ZERO,
            at: Time::default(),
            snapshot: self.next_xid.to_string(),
            oldest_running_xid: self.next_xid.into(),
            next_xid: self.next_xid.into(),
            unfinished: Vec::new(),
            catalog: Arc::new(catalog),
        }
    }

    /// As when a transaction is running, which may yet commit exactly at the WAL's end.
    pub fn busy_look(&self) -> Look {
        Look { next_xid: u64::from(self.next_xid) + 1, ..self.look() }
    }
}

fn table(oid: u32, name: TableName, columns: &[TrueColumn], last_attnum: u16) -> CatalogTable {
    let column = |column: &TrueColumn| CatalogColumn {
        attnum: column.attnum,
        name: column.name.clone(),
        type_oid: 25,
        type_modifier: -1,
        type_name: "text".into(),
        generated: Generated::No,
        xmin: column.xmin,
        default_oid: None,
        has_missing: false,
        made_of: Vec::new(),
    };
    CatalogTable {
        oid,
        name,
        kind: TableKind::Ordinary,
        logged: true,
        is_partition: false,
        full_identity: true,
        filenode: oid,
        row_type_xmin: 1,
        schema_version: RowVersion(1, 1),
        has_children: false,
        parents: Vec::new(),
        member: Some(Member { version: RowVersion(oid, 1), narrowed: false }),
        key: Vec::new(),
        key_is_deferrable: false,
        columns: columns.iter().map(column).collect(),
        last_attnum,
    }
}

impl Write {
    pub fn relation(&self) -> Relation {
        let column = |column: &TrueColumn| RelationColumn {
            column: Column::new(column.name.clone(), "text".into()),
            type_oid: 25,
            type_modifier: -1,
            in_identity: true,
        };
        let columns = self.columns.iter().map(column).collect();
        Relation { oid: ORDERS, name: "orders".parse().unwrap(), columns }
    }

    /// Whether Postgres would describe the table again between the two.
    pub fn is_shaped_as(&self, other: &Self) -> bool {
        let versions =
            |write: &Self| Vec::from_iter(write.columns.iter().map(|it| (it.attnum, it.xmin)));
        versions(self) == versions(other)
    }
}
