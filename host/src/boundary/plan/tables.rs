//! The steps that publish the application's tables and let agents write them.

use std::collections::BTreeSet;

use super::Planner;
use crate::boundary::Scope;
use crate::boundary::catalog::{Catalog, CatalogTable, Generated, TableKind};
use crate::boundary::defect::{self, Flaw};
use crate::boundary::ledger::AGENT;
use crate::boundary::setup::Setup;
use crate::evidence::name::{LEDGER, TableName, quoted};

const PUBLISHES_GENERATED_COLUMNS: u32 = 180_000;

/// What no plan can mend, or could only by making the application's writes fail.
pub fn refusals(scope: &Scope, catalog: &Catalog, setup: &Setup) -> Vec<String> {
    let beyond_mending = |defect: &defect::Defect| match defect.flaw {
        Flaw::NoTable => defect.tables != [LEDGER],
        flaw => matches!(flaw, Flaw::AllTables | Flaw::NotATable | Flaw::Unlogged),
    };
    let defects = defect::find(catalog, scope).into_iter().filter(beyond_mending);
    let mut refusals: Vec<_> =
        defects.map(|defect| format!("{defect}. {}", defect.fix())).collect();
    for watched in catalog.watched(scope).values() {
        refusals.extend(write_hazard(watched.table, setup));
    }
    refusals
}

/// Why watching this table would make Postgres refuse the application's updates.
pub fn write_hazard(table: &CatalogTable, setup: &Setup) -> Option<String> {
    let name = table.name.typed();
    let narrow = setup.tables.get(&table.oid).and_then(|table| table.narrow_publications.first());
    if let Some(column) = table.generated(Generated::Virtual).first() {
        Some(format!(
            "{name} has the virtual generated column {column}, and Postgres refuses updates of such a \
             table once it is published with full identity. Make the column STORED, or do not watch the table"
        ))
    } else if table.kind == TableKind::Partitioned
        && !table.is_partition
        && (table.key.is_empty() || table.key_is_deferrable)
    {
        Some(format!(
            "{name} is partitioned and has no immediate primary key, so updates of its next new partition \
             would fail once it is published. Add a primary key"
        ))
    } else {
        narrow.map(|other| {
            format!(
                "{name} is in the publication {other} without all its columns, and Postgres refuses updates \
                 of such a table once it has full identity. Publish all its columns there, generated ones included"
            )
        })
    }
}

impl Planner<'_> {
    fn owns(&mut self, table: &CatalogTable) -> bool {
        self.setup.tables.get(&table.oid).is_some_and(|table| self.acts_as(&table.owner))
    }

    fn controls_publication(&mut self) -> bool {
        self.controls(
            self.catalog.publication.as_ref().map(|publication| publication.owner.as_str()),
        )
    }

    fn alter_publication(&mut self, possible: bool, why: String, verb: &str, table: &TableName) {
        let possible = possible && self.controls_publication();
        let sql = format!(
            "ALTER PUBLICATION {} {verb} TABLE ONLY {}",
            quoted(&self.scope.publication),
            table.sql()
        );
        self.step(possible, why, sql).lock =
            Some(format!("SHARE UPDATE EXCLUSIVE on {}: reads and writes go on", table.typed()));
    }

    /// First, as Postgres keeps `publish_via_partition_root` on while a partitioned table is narrowed.
    fn unpublish(&mut self) {
        let watched = self.catalog.watched(self.scope);
        for table in self.catalog.tables.values() {
            let Some(member) = &table.member else { continue };
            let name = table.name.typed();
            if !watched.contains_key(&table.oid) {
                let why = format!("{name} is no longer watched");
                self.alter_publication(true, why, "DROP", &table.name);
            } else if member.narrowed {
                let possible = self.owns(table);
                let why = format!("Remove the row filter or column list of {name}");
                self.alter_publication(possible, why, "DROP", &table.name);
            }
        }
    }

    pub(super) fn publish(&mut self) {
        self.unpublish();
        let options_hold = self.set_publication_options();
        let watched = self.catalog.watched(self.scope);
        if self.catalog.table(&TableName::ledger()).is_none() {
            let possible = self.controls_ledger();
            self.alter_publication(
                possible,
                "Watch the ledger".into(),
                "ADD",
                &TableName::ledger(),
            );
        }
        for table in self.catalog.tables.values().filter(|it| watched.contains_key(&it.oid)) {
            let name = table.name.typed();
            // Full identity under a column list, or without the options, would make updates fail.
            let narrowed = table.member.as_ref().is_some_and(|member| member.narrowed);
            let possible = |planner: &mut Self| {
                planner.owns(table) && options_hold && (!narrowed || planner.controls_publication())
            };
            if !table.full_identity && table.kind == TableKind::Ordinary && !table.name.is(LEDGER) {
                let (possible, sql) = (
                    possible(self),
                    format!("ALTER TABLE ONLY {} REPLICA IDENTITY FULL", table.name.sql()),
                );
                self.step(possible, format!("Log the whole old row of {name}"), sql).lock = Some(
                    format!(
                        "ACCESS EXCLUSIVE on {name}: reads and writes wait until the commit; no rewrite"
                    ),
                );
            }
            if narrowed || table.member.is_none() {
                let possible = possible(self);
                self.alter_publication(possible, format!("Watch {name}"), "ADD", &table.name);
            }
        }
    }

    /// Returns whether the options are right once the user's steps have run.
    fn set_publication_options(&mut self) -> bool {
        let name = quoted(&self.scope.publication);
        let mut options =
            "publish = 'insert, update, delete, truncate', publish_via_partition_root = false"
                .to_owned();
        if self.setup.version >= PUBLISHES_GENERATED_COLUMNS {
            options += ", publish_generated_columns = stored";
        }
        let (why, sql) = match &self.catalog.publication {
            None => (
                "The publication is the boundary",
                format!("CREATE PUBLICATION {name} WITH ({options})"),
            ),
            Some(it)
                if it.all_operations && !it.via_root && it.generated_columns != Some(false) =>
            {
                return true;
            }
            Some(_) => ("Publish everything", format!("ALTER PUBLICATION {name} SET ({options})")),
        };
        let possible = self.controls_publication();
        self.step(possible, why, sql);
        possible
    }

    pub(super) fn grant_tables(&mut self) {
        let watched = self.catalog.watched(self.scope);
        let agent_exists = self.will_exist(AGENT);
        let mut schemas = BTreeSet::new();
        for table in self.catalog.tables.values().filter(|table| !table.name.is(LEDGER)) {
            let Some(setup) = self.setup.tables.get(&table.oid) else { continue };
            let (name, why) =
                (table.name.sql(), format!("Let agents write {}", table.name.typed()));
            if !self.scope.writable.contains(&table.name) {
                let root = watched.get(&table.oid).and_then(|watched| watched.root);
                let ours = table.member.is_some() || watched.contains_key(&table.oid);
                if setup.agent_has_own_grant
                    && ours
                    && !root.is_some_and(|root| self.scope.writable.contains(&root.name))
                {
                    let (possible, why) =
                        (self.owns(table), format!("{} is not writable", table.name.typed()));
                    self.step(
                        possible,
                        why,
                        format!("REVOKE INSERT, UPDATE, DELETE, TRUNCATE ON {name} FROM {AGENT}"),
                    );
                }
                continue;
            }
            if !setup.agent_uses_schema && schemas.insert(&table.name.schema) {
                let possible = agent_exists && self.acts_as(&setup.schema_owner);
                self.step(
                    possible,
                    &why,
                    format!("GRANT USAGE ON SCHEMA {} TO {AGENT}", quoted(&table.name.schema)),
                );
            }
            let on_table = (!setup.agent_can_write)
                .then(|| format!("SELECT, INSERT, UPDATE, DELETE ON {name}"));
            let on_sequences = setup
                .agent_lacks_sequences
                .iter()
                .map(|name| format!("USAGE ON SEQUENCE {}", name.sql()));
            for privilege in on_table.into_iter().chain(on_sequences) {
                let possible = agent_exists && self.owns(table);
                self.step(possible, &why, format!("GRANT {privilege} TO {AGENT}"));
            }
        }
    }
}
