//! The steps that create the three roles.

use super::planner::{Planner, SCOPED_CREATEROLE, StepKind};
use crate::boundary::ledger::{AGENT, OWNER, WITNESS};
use crate::evidence::name::quoted;

/// Stands in a statement for the SCRAM verifier, which exists only while the plan is applied.
/// Pasted into psql, it sets no password.
pub const PASSWORD_PLACEHOLDER: &str = "NULL /* --apply generates one */";

impl Planner<'_> {
    pub(super) fn create_roles(&mut self) {
        let possible = self.creates_roles();
        let is_any_new = [OWNER, AGENT, WITNESS].iter().any(|role| self.setup.role(role).is_none());
        if possible && is_any_new && self.setup.joins_new_roles {
            self.step(
                true,
                "Do not become a member of the new roles",
                "SET createrole_self_grant = ''",
            );
        }
        if self.setup.role(OWNER).is_none() {
            let why = "A role that nobody logs in as, to own the ledger and the publication";
            self.step(possible, why, format!("CREATE ROLE {OWNER} NOLOGIN"));
        }
        self.create_login(AGENT, "The role that agents write as");
        self.create_login(WITNESS, "The role that the witness reads as");
        self.allow_streaming();
    }

    fn create_login(&mut self, role: &'static str, why: &str) {
        let existing = self.setup.role(role);
        match existing {
            Some(_) if self.setup.schema_owner.is_none() => self.warn(
                format!("{role} exists already, as roles belong to the whole cluster, so no login is saved for it"),
                format!("Use the password that it has, or give it one with psql's \\password {role}"),
            ),
            Some(_) => {}
            None if self.creates_roles() => {
                let sql = format!("CREATE ROLE {role} LOGIN PASSWORD {PASSWORD_PLACEHOLDER}");
                self.step(true, why, sql).kind = StepKind::SetsPassword(role);
            }
            None => {
                let why = format!("{why}. Give it a password with psql's \\password {role}");
                self.step(false, why, format!("CREATE ROLE {role} LOGIN"));
            }
        }
        if !existing.map_or(self.setup.everyone_can_connect, |role| role.can_connect) {
            let sql =
                format!("GRANT CONNECT ON DATABASE {} TO {role}", quoted(&self.setup.database));
            let possible = self.will_exist(role) && self.owns_database();
            self.step(possible, format!("Let {role} connect"), sql);
        }
    }

    fn allow_streaming(&mut self) {
        let witness = self.setup.role(WITNESS);
        if witness.is_some_and(|role| role.superuser || role.replication && role.login) {
            return;
        }
        let (user, service) = (self.setup.user_role(), self.setup.around.service);
        let why = "Let the witness stream";
        let passes_it_on =
            self.setup.version >= SCOPED_CREATEROLE && user.replication && user.creates_roles;
        let is_certain = user.superuser || passes_it_on && self.can_grant(WITNESS);
        // A service gives its administrators powers that the catalogs do not show.
        let is_worth_trying = service.is_managed() && self.will_exist(WITNESS);
        let mut statements = vec![format!("ALTER ROLE {WITNESS} LOGIN REPLICATION")];
        if service.is_amazon() && !user.superuser {
            statements = vec![service.replication_grant(WITNESS)];
            statements.extend(
                witness.filter(|it| !it.login).map(|_| format!("ALTER ROLE {WITNESS} LOGIN")),
            );
        }
        for sql in statements {
            let step = self.step(is_certain || is_worth_trying, why, sql);
            if is_worth_trying {
                step.kind = StepKind::Tentative;
            }
        }
    }
}
