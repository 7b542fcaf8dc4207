//! Checks that witnessing harms nothing else that uses the database.

use super::{Line, Remarks, Status, Subject};
use crate::boundary::hazards;
use crate::boundary::setup::Setup;

pub fn backups(setup: &Setup) -> Line {
    let mut remarks = Remarks::default();
    let others = setup.readers_without_ledger.iter().map(|role| hazards::others_backup(role));
    for hazard in hazards::owners_backup(&setup.around).into_iter().chain(others) {
        remarks.hazard(Status::Warn, hazard);
    }
    remarks.line("backups", "every login that can read all other tables can read the ledger")
}

pub fn subscribers(Subject { scope, setup, .. }: &Subject<'_>) -> Line {
    let mut remarks = Remarks::default();
    for hazard in hazards::subscribers(scope, &setup.around) {
        remarks.hazard(Status::Warn, hazard);
    }
    remarks.line("subscribers", "no other publication takes the ledger in")
}

pub fn synchronous_standby(Subject { setup, application_name, .. }: &Subject<'_>) -> Line {
    let mut remarks = Remarks::default();
    if let Some(hazard) = hazards::synchronous_standby(&setup.around, application_name) {
        remarks.hazard(Status::Fail, hazard);
    }
    remarks.line("synchronous", "no commit waits for the witness, or counts on it")
}

pub fn future_writes(&Subject { scope, catalog, setup, .. }: &Subject<'_>) -> Line {
    let mut remarks = Remarks::default();
    if setup.publishes_generated_columns() {
        remarks.hazard(Status::Note, hazards::future_virtual_column());
    } else {
        for watched in catalog.watched(scope).values() {
            if let Some(hazard) = hazards::after_upgrade(watched.table, catalog, &setup.around) {
                remarks.hazard(Status::Warn, hazard);
            }
        }
    }
    remarks.line("future_writes", "no watched table's updates would fail after a major upgrade")
}
