//! The steps that let the application's own logins begin actions.

use super::planner::Planner;
use crate::boundary::ledger::{self, FUNCTION};
use crate::evidence::name::quoted;

impl Planner<'_> {
    /// It takes back only what it gave, and only if no other connector asks for it.
    pub(super) fn grant_service_roles(&mut self) {
        let (wanted, publication) = (&self.scope.service_roles, &self.scope.publication);
        for name in wanted {
            let (role, why) =
                (self.setup.role(name).unwrap_or_default(), format!("Let {name} begin actions"));
            if !role.uses_schema {
                let possible = self.controls_schema();
                self.step(
                    possible,
                    &why,
                    format!("GRANT USAGE ON SCHEMA deedglass TO {}", quoted(name)),
                );
            }
            if !role.begins_actions || self.setup.everyone_can_begin_actions {
                self.regrant(
                    &why,
                    format!("GRANT EXECUTE ON FUNCTION {FUNCTION} TO {}", quoted(name)),
                );
            }
        }
        let before = self.notes.service_roles.remove(publication).unwrap_or_default();
        if !wanted.is_empty() {
            self.notes.service_roles.insert(publication.clone(), wanted.clone());
        }
        self.revoke_unwanted(before);
    }

    pub(super) fn revoke_unwanted(&mut self, roles: Vec<String>) {
        for name in roles {
            let is_wanted = self.notes.service_roles.values().any(|roles| roles.contains(&name));
            if !is_wanted && self.setup.role(&name).is_some() {
                let why = format!("{name} is no longer a service role");
                self.regrant(
                    &why,
                    format!("REVOKE EXECUTE ON FUNCTION {FUNCTION} FROM {}", quoted(&name)),
                );
            }
        }
    }

    fn regrant(&mut self, why: &str, statement: String) {
        let owner = self.function_owner();
        let possible = self.controls_in_schema(owner);
        self.step(
            possible,
            why,
            if owner.is_some() { ledger::regrant(&statement) } else { statement },
        );
    }
}
