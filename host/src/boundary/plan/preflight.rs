//! What setting the boundary up would break: refused where it is certain, and otherwise told first.

use super::planner::Planner;
use crate::boundary::catalog::Catalog;
use crate::boundary::defect::{self, Flaw};
use crate::boundary::notes::Identity;
use crate::boundary::setup::Setup;
use crate::boundary::{Scope, hazards, mirrored};
use crate::evidence::name::LEDGER;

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
        let hazard = hazards::failing_writes(watched.table, catalog, &setup.around);
        refusals.extend(hazard.map(|hazard| hazard.to_string()));
    }
    refusals.extend(defect::unknown_sensitive_column(catalog, scope, |_| false));
    for obstacle in mirrored::obstacles(catalog, scope) {
        refusals.push(format!("{obstacle}; take it out of witness.mirrored_tables"));
    }
    for role in scope.service_roles.iter().filter(|role| setup.role(role).is_none()) {
        refusals.push(format!("there is no role {role}; create it, or correct service_roles"));
    }
    if setup.in_recovery {
        refusals.push("the server is a standby; connect to the primary".into());
    }
    refusals
}

impl Planner<'_> {
    pub(super) fn foresee_harm(&mut self, application_name: &str) {
        let (catalog, setup, around) = (self.catalog, self.setup, &self.setup.around);
        let mut found: Vec<_> = hazards::subscribers(self.scope, around).collect();
        found.extend(hazards::synchronous_standby(around, application_name));
        found.extend(setup.readers_without_ledger.iter().map(|role| hazards::others_backup(role)));
        let mut joins = false;
        for table in catalog.watched(self.scope).values().map(|watched| watched.table) {
            joins |= table.member.is_none();
            if !setup.publishes_generated_columns() {
                found.extend(hazards::after_upgrade(table, catalog, around));
            }
            let by_index = (setup.tables.get(&table.oid))
                .is_some_and(|it| it.is_subscribed && matches!(it.identity, Identity::Index(_)));
            if by_index && !table.has_usable_key() {
                found.push(hazards::subscribed_by_index(table));
            }
        }
        if joins && setup.publishes_generated_columns() {
            found.push(hazards::future_virtual_column());
        }
        self.plan.warnings.extend(found.into_iter().map(Into::into));
    }

    pub(super) fn turn_decoding_on(&mut self) {
        let (level, service) = (&self.setup.wal_level, self.setup.around.service);
        if level == "logical" {
            return;
        }
        if service.is_managed() {
            self.warn(
                format!("wal_level is {level}, and on {service} no SQL changes it"),
                service.how_to_decode(),
            );
        } else {
            let why = "Logical decoding is off. Restart the server after this";
            self.step(false, why, "ALTER SYSTEM SET wal_level = logical");
        }
    }
}
