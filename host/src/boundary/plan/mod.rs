//! The plan of `init`: the statements that take a database to the boundary its config asks for.

mod ledger_objects;
mod roles;
mod tables;

use serde::Serialize;

use super::Scope;
use super::catalog::Catalog;
use super::defect;
use super::ledger::OWNER;
use super::setup::Setup;

pub(super) use tables::write_hazard;

/// Stands in a statement for the SCRAM verifier, which exists only while the plan is applied.
pub const PASSWORD_PLACEHOLDER: &str = "'<verifier of a generated password>'";

#[derive(Debug, Serialize)]
pub struct Step {
    pub why: String,
    pub sql: String,
    /// The lock that it takes on a table of the application.
    pub lock: Option<String>,
    /// The role that it gives a generated password.
    #[serde(skip)]
    pub password_for: Option<&'static str>,
}

#[derive(Debug, Default, Serialize)]
pub struct Plan {
    /// What the connected role can do, in one transaction.
    pub steps: Vec<Step>,
    /// What takes a superuser, in order, after the steps.
    pub left: Vec<Step>,
}

struct Planner<'a> {
    scope: &'a Scope,
    catalog: &'a Catalog,
    setup: &'a Setup,
    plan: Plan,
    /// Whether a step that the user can take relies on the owner role's privileges.
    borrows_owner: bool,
}

/// Fails, with every reason, if the boundary cannot be set up without harm.
pub fn make(scope: &Scope, catalog: &Catalog, setup: &Setup) -> Result<Plan, Vec<String>> {
    let mut refusals = tables::refusals(scope, catalog, setup);
    refusals.extend(defect::unknown_sensitive_column(catalog, scope, |_| false));
    if setup.in_recovery {
        refusals.push("the server is a standby; connect to the primary".into());
    }
    if !refusals.is_empty() {
        return Err(refusals);
    }
    let mut planner =
        Planner { scope, catalog, setup, plan: Plan::default(), borrows_owner: false };
    planner.create_roles();
    let after_roles = planner.plan.steps.len();
    planner.create_ledger();
    planner.publish();
    planner.grant_ledger();
    planner.grant_tables();
    planner.hand_over();
    planner.borrow_owner(after_roles);
    if setup.wal_level != "logical" {
        let why = "Logical decoding is off. Restart the server after this";
        planner.step(false, why, "ALTER SYSTEM SET wal_level = logical");
    }
    Ok(planner.plan)
}

impl Planner<'_> {
    fn step(
        &mut self,
        possible: bool,
        why: impl Into<String>,
        sql: impl Into<String>,
    ) -> &mut Step {
        let list = if possible { &mut self.plan.steps } else { &mut self.plan.left };
        list.push(Step { why: why.into(), sql: sql.into(), lock: None, password_for: None });
        list.last_mut().expect("a step was just pushed")
    }

    /// Whether the user can act as `owner`, joining the owner role for the while if need be.
    fn acts_as(&mut self, owner: &str) -> bool {
        if self.setup.user_acts_as.iter().any(|role| role == owner)
            || self.setup.user_role().superuser
        {
            return true;
        }
        let can_borrow = owner == OWNER && self.can_grant(OWNER);
        self.borrows_owner |= can_borrow;
        can_borrow
    }

    /// Whether the user can alter an object with this owner or, if it does not exist, create it.
    fn controls(&mut self, owner: Option<&str>) -> bool {
        match owner {
            Some(owner) => self.acts_as(owner),
            None => self.setup.user_role().creates_in_database,
        }
    }
}
