//! The steps that publish the application's tables and let agents write them.

use std::collections::{BTreeSet, HashSet};

use super::planner::Planner;
use crate::boundary::catalog::{CatalogTable, TableKind};
use crate::boundary::ledger::AGENT;
use crate::evidence::name::{LEDGER, TableName, quoted};

impl Planner<'_> {
    pub(super) fn owns(&mut self, table: &CatalogTable) -> bool {
        self.setup.tables.get(&table.oid).is_some_and(|table| self.acts_as(&table.owner))
    }

    pub(super) fn is_published_above(&self, table: &CatalogTable) -> bool {
        table.is_partition && self.catalog.ancestors(table).iter().any(|it| it.member.is_some())
    }

    /// Whether its full identity, if it has that, is the DDL log's doing.
    pub(super) fn is_adopted(&self, table: &CatalogTable) -> bool {
        self.catalog.ddl_log.is_some() && table.member.is_none() && self.is_published_above(table)
    }

    pub(super) fn controls_publication(&mut self) -> bool {
        self.controls(
            self.catalog.publication.as_ref().map(|publication| publication.owner.as_str()),
        )
    }

    pub(super) fn alter_publication(
        &mut self,
        possible: bool,
        why: String,
        verb: &str,
        table: &TableName,
    ) {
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
        let mut leaving = Vec::new();
        for table in self.catalog.tables.values() {
            let Some(member) = &table.member else {
                leaving.extend(
                    (self.is_adopted(table) && !watched.contains_key(&table.oid)).then_some(table),
                );
                continue;
            };
            let name = table.name.typed();
            if !watched.contains_key(&table.oid) {
                let why = format!("{name} is no longer watched");
                self.alter_publication(true, why, "DROP", &table.name);
                leaving.push(table);
            } else if member.narrowed {
                let possible = self.owns(table);
                let why = format!("Remove the row filter or column list of {name}");
                self.alter_publication(possible, why, "DROP", &table.name);
            }
        }
        if !leaving.is_empty() && self.controls_publication() {
            self.restore_identities(leaving);
        }
    }

    pub(super) fn publish(&mut self) {
        self.unpublish();
        let options_hold = self.set_publication_options();
        let watched = self.catalog.watched(self.scope);
        let joining = watched.values().map(|it| it.table).filter(|table| table.member.is_none());
        let joining = joining.filter(|table| !(table.full_identity && self.is_adopted(table)));
        self.remember_identities(joining.collect());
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
            // The log's gap is this transaction alone, so the lock must wait out earlier writers.
            let needs_lock =
                self.is_logged() && table.member.is_none() && !self.is_published_above(table);
            if (!table.full_identity || needs_lock)
                && table.kind == TableKind::Ordinary
                && !table.name.is(LEDGER)
            {
                let possible = possible(self);
                self.set_identity(
                    possible,
                    format!("Log the whole old row of {name}"),
                    table,
                    "FULL",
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
        if self.setup.publishes_generated_columns() {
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
        let writable: HashSet<_> = self.scope.writable.iter().collect();
        let (mut schemas, mut sequences) = (BTreeSet::new(), BTreeSet::new());
        for table in self.catalog.tables.values().filter(|table| !table.name.is(LEDGER)) {
            let Some(setup) = self.setup.tables.get(&table.oid) else { continue };
            let (name, why) =
                (table.name.sql(), format!("Let agents write {}", table.name.typed()));
            if !writable.contains(&table.name) {
                let root = watched.get(&table.oid).and_then(|watched| watched.root);
                let ours = table.member.is_some() || watched.contains_key(&table.oid);
                if setup.agent_has_own_grant
                    && ours
                    && !root.is_some_and(|root| writable.contains(&root.name))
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
            if !setup.agent_can_write {
                let possible = agent_exists && self.owns(table);
                self.step(
                    possible,
                    &why,
                    format!("GRANT SELECT, INSERT, UPDATE, DELETE ON {name} TO {AGENT}"),
                );
            }
            for (sequence, owner) in &setup.agent_lacks_sequences {
                if sequences.insert(sequence) {
                    let possible = agent_exists && self.acts_as(owner);
                    self.step(
                        possible,
                        &why,
                        format!("GRANT USAGE ON SEQUENCE {} TO {AGENT}", sequence.sql()),
                    );
                }
            }
            if let Some((message, fix)) = setup.missing_policy(&table.name) {
                self.warn(message, fix);
            }
        }
    }
}
