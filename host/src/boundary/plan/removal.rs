//! The plan of `uninstall`.

use serde::Deserialize;

use super::planner::{Plan, Planner, StepKind};
use crate::boundary::Scope;
use crate::boundary::catalog::Catalog;
use crate::boundary::ledger::{AGENT, FUNCTION, GUARD_FUNCTION, OWNER, WITNESS};
use crate::boundary::setup::Setup;
use crate::boundary::surroundings::OtherSlot;
use crate::evidence::name::{LEDGER, TableName, quoted};
use crate::text::first_few;

/// What depends on the three roles, beyond the ledger's schema and the publication.
#[derive(Debug, Deserialize)]
pub struct Installed {
    /// In this database.
    grants: Vec<Grant>,
    /// They own something, or have privileges elsewhere.
    roles_in_use: Vec<String>,
    /// The members of the agent role.
    agents: Vec<String>,
    /// The user's objects that are built on the ledger or `begin_action`, as Postgres describes them.
    dependents: Vec<String>,
}

#[derive(Debug, Deserialize)]
struct Grant {
    role: String,
    /// As SQL names it after `ON`.
    object: String,
    owner: String,
}

pub fn make(
    scope: &Scope,
    catalog: &Catalog,
    setup: &Setup,
    installed: &Installed,
    other_slots: &[OtherSlot],
) -> Plan {
    let mut planner = Planner::new(scope, catalog, setup);
    let others = setup.around.other_publications.iter().filter(|other| other.is_witnessed);
    // A slot does not say which publication it reads.
    if catalog.publication.is_some() && other_slots.len() > others.clone().count() {
        let slots = first_few(other_slots.iter().map(|slot| &slot.name), ", ");
        planner.warn(
            format!(
                "all but this connector's slot stays, since {} may also be read through {slots}",
                scope.publication
            ),
            "Uninstall those connectors, or drop a slot that is abandoned, and run this again",
        );
        return planner.plan;
    }
    planner.leave_ddl_log();
    planner.drop_publication();
    let others = first_few(others.map(|other| &other.name), ", ");
    if others.is_empty() {
        planner.drop_ledger(installed);
        planner.borrow_owner(0);
        planner.drop_roles(installed);
    } else {
        planner.warn(
            format!(
                "the ledger, the roles and their grants stay, for the connector that reads {others}"
            ),
            "Uninstall that one too, to remove them",
        );
        let service_roles = planner.notes.service_roles.remove(&scope.publication);
        planner.revoke_unwanted(service_roles.unwrap_or_default());
        planner.note_mirrored(&[]);
        planner.save_notes(planner.plan.steps.len());
        planner.borrow_owner(0);
    }
    planner.plan
}

impl Planner<'_> {
    /// First, since a published table that lacks an identity refuses updates. A run that was cut
    /// short after it finds the tables by the config.
    fn drop_publication(&mut self) {
        let mut can_go_on = true;
        if self.catalog.publication.is_some() {
            can_go_on = self.controls_publication();
            self.empty_a_large_publication();
            let sql = format!("DROP PUBLICATION {}", quoted(&self.scope.publication));
            self.step(can_go_on, "Stop publishing", sql);
        }
        if self.catalog.publication.is_none() && self.setup.schema_owner.is_none() {
            return;
        }
        let watched = self.catalog.watched(self.scope);
        let ledger = self.catalog.table(&TableName::ledger());
        let was_cut_short = ledger.is_none_or(|ledger| ledger.member.is_none());
        let is_ours = |oid| was_cut_short && watched.contains_key(oid);
        let tables = (self.catalog.tables.values())
            .filter(|it| it.member.is_some() || is_ours(&it.oid) || self.is_adopted(it));
        let start = self.plan.steps.len();
        let tables = tables.collect();
        self.restore_identities(tables);
        if !can_go_on {
            self.plan.left.extend(self.plan.steps.drain(start..));
        }
    }

    /// Dropping it whole takes a lock for each table. The ledger goes first, as the sign that this began.
    fn empty_a_large_publication(&mut self) {
        const LARGE: usize = 1000;
        let mut members: Vec<_> =
            self.catalog.tables.values().filter(|it| it.member.is_some()).collect();
        if members.len() > LARGE {
            members.sort_by_key(|table| !table.name.is(LEDGER));
            for table in members {
                self.alter_publication(true, "Stop publishing".into(), "DROP", &table.name);
            }
        }
    }

    fn drop_ledger(&mut self, installed: &Installed) {
        if self.setup.schema_owner.is_none() {
            return;
        }
        self.warn(
            "the ledger's rows go with it, and whatever still calls deedglass.begin_action will fail",
            "Take those calls out of agents and applications first. The store keeps the actions that it saw",
        );
        if !installed.dependents.is_empty() {
            self.warn(
                format!(
                    "the ledger cannot be dropped while it is used by {}",
                    first_few(&installed.dependents, ", ")
                ),
                "Drop or change that first",
            );
        }
        let objects = [
            (format!("FUNCTION {FUNCTION}"), self.function_owner()),
            ("TABLE deedglass.ledger".into(), self.ledger_owner()),
            (format!("FUNCTION {GUARD_FUNCTION}"), self.guard_owner()),
            ("SCHEMA deedglass".into(), self.setup.schema_owner.as_deref()),
        ];
        for (object, _) in objects.into_iter().filter(|(_, owner)| owner.is_some()) {
            // The notes that the steps left over go by are in the schema.
            let possible = self.plan.left.is_empty() && self.controls_schema();
            self.step(possible, "Remove the ledger", format!("DROP {object}"));
        }
    }

    fn drop_roles(&mut self, installed: &Installed) {
        let returns = self.plan.steps.iter().position(|step| step.kind == StepKind::Returns);
        let returns = self.plan.steps.split_off(returns.unwrap_or(self.plan.steps.len()));
        for Grant { role, object, owner } in &installed.grants {
            let possible = self.acts_as(owner);
            self.step(
                possible,
                format!("Take back what {role} was given"),
                format!("REVOKE ALL ON {object} FROM {role}"),
            );
        }
        self.plan.steps.extend(returns);
        for role in [AGENT, WITNESS, OWNER].into_iter().filter(|it| self.setup.role(it).is_some()) {
            if installed.roles_in_use.iter().any(|name| name == role) {
                self.warn(
                    format!("the role {role} stays: it owns something, or is used by another database or a policy"),
                    format!("DROP ROLE {role} names what"),
                );
                continue;
            }
            if role == AGENT && !installed.agents.is_empty() {
                let agents = first_few(&installed.agents, ", ");
                self.warn(
                    format!("{agents} will lose what {AGENT} gives"),
                    "Grant them what they still need",
                );
            }
            let possible =
                self.plan.left.is_empty() && self.creates_roles() && self.can_grant(role);
            self.step(possible, "Remove the roles", format!("DROP ROLE {role}")).kind =
                StepKind::Tentative;
        }
    }
}
