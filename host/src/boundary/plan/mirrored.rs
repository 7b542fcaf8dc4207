//! The steps that let the witness read the mirrored tables, and no others.

use std::collections::BTreeSet;

use super::planner::Planner;
use crate::boundary::ledger::WITNESS;
use crate::evidence::name::{TableName, quoted};

impl Planner<'_> {
    pub(super) fn grant_mirrored(&mut self) {
        let (mut schemas, exists) = (BTreeSet::new(), self.will_exist(WITNESS));
        for name in &self.scope.mirrored {
            let Some(table) = self.catalog.table(name) else { continue };
            let Some(setup) = self.setup.tables.get(&table.oid) else { continue };
            let why = format!("Let the witness take snapshots of {}", name.typed());
            if !setup.witness_uses_schema && schemas.insert(&name.schema) {
                let possible = exists && self.acts_as(&setup.schema_owner);
                let sql = format!("GRANT USAGE ON SCHEMA {} TO {WITNESS}", quoted(&name.schema));
                self.step(possible, &why, sql);
            }
            if !setup.witness_can_read {
                let possible = exists && self.owns(table);
                self.step(possible, &why, format!("GRANT SELECT ON {} TO {WITNESS}", name.sql()));
            }
            if setup.hides_rows_from_witness {
                self.warn(
                    format!("{} has row security, so no snapshot of it can be taken", name.typed()),
                    format!("Have a superuser run ALTER ROLE {WITNESS} BYPASSRLS"),
                );
            }
        }
        self.note_mirrored(&self.scope.mirrored);
    }

    /// It takes back what it gave for any other table, unless another connector mirrors that.
    pub(super) fn note_mirrored(&mut self, tables: &[TableName]) {
        let (noted, publication) = (&mut self.notes.mirrored_tables, &self.scope.publication);
        let mut unwanted = noted.remove(publication).unwrap_or_default();
        if !tables.is_empty() {
            noted.insert(publication.clone(), tables.into());
        }
        unwanted.retain(|name| !noted.values().any(|wanted| wanted.contains(name)));
        for table in unwanted.iter().filter_map(|name| self.catalog.table(name)) {
            let (possible, name) = (self.owns(table), &table.name);
            let why = format!("{} is no longer mirrored", name.typed());
            self.step(possible, why, format!("REVOKE SELECT ON {} FROM {WITNESS}", name.sql()));
        }
    }
}
