//! The steps that create the three roles and let the user borrow the owner's.

use super::{PASSWORD_PLACEHOLDER, Planner};
use crate::boundary::ledger::{AGENT, OWNER, WITNESS};
use crate::evidence::name::quoted;

/// From this version a role may pass on only the attributes and roles that it holds itself.
const SCOPED_CREATEROLE: u32 = 160_000;

impl Planner<'_> {
    fn creates_roles(&self) -> bool {
        let user = self.setup.user_role();
        user.superuser || user.creates_roles
    }

    /// Whether the role exists once the user's steps have run.
    pub(super) fn will_exist(&self, role: &str) -> bool {
        self.setup.role(role).is_some() || self.creates_roles()
    }

    pub(super) fn can_grant(&self, role: &str) -> bool {
        match self.setup.role(role) {
            Some(role) if role.grantable => true,
            Some(_) => self.creates_roles() && self.setup.version < SCOPED_CREATEROLE,
            None => self.creates_roles(),
        }
    }

    pub(super) fn create_roles(&mut self) {
        let possible = self.creates_roles();
        if self.setup.role(OWNER).is_none() {
            let why = "A role that nobody logs in as, to own the ledger and the publication";
            self.step(possible, why, format!("CREATE ROLE {OWNER} NOLOGIN"));
        }
        for (role, why) in [
            (AGENT, "The role that agents write as"),
            (WITNESS, "The role that the witness reads as"),
        ] {
            match self.setup.role(role) {
                Some(_) => {}
                None if possible => {
                    let sql = format!("CREATE ROLE {role} LOGIN PASSWORD {PASSWORD_PLACEHOLDER}");
                    self.step(true, why, sql).password_for = Some(role);
                }
                None => {
                    let why = format!("{why}. Give it a password with psql's \\password {role}");
                    self.step(false, why, format!("CREATE ROLE {role} LOGIN"));
                }
            }
            if !self
                .setup
                .role(role)
                .map_or(self.setup.everyone_can_connect, |role| role.can_connect)
            {
                let sql =
                    format!("GRANT CONNECT ON DATABASE {} TO {role}", quoted(&self.setup.database));
                let possible = self.will_exist(role) && self.acts_as("pg_database_owner");
                self.step(possible, format!("Let {role} connect"), sql);
            }
        }
        if !self
            .setup
            .role(WITNESS)
            .is_some_and(|role| role.superuser || role.replication && role.login)
        {
            let user = self.setup.user_role();
            let passes_it_on =
                self.setup.version >= SCOPED_CREATEROLE && user.replication && user.creates_roles;
            let possible = user.superuser || passes_it_on && self.can_grant(WITNESS);
            self.step(
                possible,
                "Let the witness stream",
                format!("ALTER ROLE {WITNESS} LOGIN REPLICATION"),
            );
        }
    }

    /// Wraps the steps from `start` on in a membership that ends with them.
    pub(super) fn borrow_owner(&mut self, start: usize) {
        if self.borrows_owner && self.plan.steps.len() > start {
            self.step(
                true,
                "Act as the owner for this transaction",
                format!("GRANT {OWNER} TO CURRENT_USER"),
            );
            self.plan.steps[start..].rotate_right(1);
            self.step(
                true,
                "Stop acting as the owner",
                format!("REVOKE {OWNER} FROM CURRENT_USER"),
            );
        }
    }
}
