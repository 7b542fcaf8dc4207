//! The statements that take a database to the boundary its config asks for, and back again.

mod ddl_log;
mod identity;
mod ledger_objects;
mod mirrored;
mod planner;
mod preflight;
pub mod removal;
mod roles;
mod service_roles;
mod tables;

use self::planner::Planner;
pub use self::planner::{Plan, Step, StepKind, Warning};
pub use self::roles::PASSWORD_PLACEHOLDER;
use super::Scope;
use super::catalog::Catalog;
use super::setup::Setup;

/// The plan of `init`. Fails, with every reason, if the boundary cannot be set up without harm.
/// `application_name` is the witness's.
pub fn make(
    scope: &Scope,
    catalog: &Catalog,
    setup: &Setup,
    application_name: &str,
) -> Result<Plan, Vec<String>> {
    let refusals = preflight::refusals(scope, catalog, setup);
    if !refusals.is_empty() {
        return Err(refusals);
    }
    let mut planner = Planner::new(scope, catalog, setup);
    planner.foresee_harm(application_name);
    planner.create_roles();
    let after_roles = planner.plan.steps.len();
    planner.create_ledger();
    let after_ledger = planner.plan.steps.len();
    planner.mark_as_init();
    planner.publish();
    planner.grant_ledger();
    planner.grant_tables();
    planner.grant_mirrored();
    planner.hand_over();
    // These can grant to the user, and a handover takes the old owner's grants with it.
    planner.keep_backups_working();
    planner.grant_service_roles();
    planner.set_ddl_log_up();
    planner.save_notes(after_ledger);
    planner.borrow_owner(after_roles);
    planner.turn_decoding_on();
    Ok(planner.plan)
}

/// One statement, as the ledger's owner. `None` if the user cannot act as that.
pub fn on_ledger(scope: &Scope, catalog: &Catalog, setup: &Setup, sql: &str) -> Option<Plan> {
    let mut planner = Planner::new(scope, catalog, setup);
    planner.controls_ledger().then(|| {
        planner.step(true, "", sql);
        planner.borrow_owner(0);
        planner.plan
    })
}
