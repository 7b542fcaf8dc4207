//! A plan, and what the connected role can do of it.

use serde::Serialize;

use crate::boundary::Scope;
use crate::boundary::catalog::Catalog;
use crate::boundary::hazards::Hazard;
use crate::boundary::ledger::OWNER;
use crate::boundary::notes::Notes;
use crate::boundary::setup::Setup;
use crate::evidence::name::quoted;

/// From this version a role may pass on only the attributes and roles that it holds itself.
pub const SCOPED_CREATEROLE: u32 = 160_000;
/// A step can lock a table, and a server's table of locks can be little larger than this.
const STEPS_IN_A_TRANSACTION: usize = 2000;

#[derive(Debug, Clone, Serialize)]
pub struct Step {
    pub why: String,
    pub sql: String,
    /// The lock that it takes on a table of the application.
    pub lock: Option<String>,
    #[serde(skip)]
    pub kind: StepKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    Plain,
    /// It gives this role a generated password.
    SetsPassword(&'static str),
    /// Only the server can say whether it is allowed. If not, it is left.
    Tentative,
    /// It takes a privilege for the steps after it, and is repeated in each transaction.
    Borrows,
    /// It gives that back, and is repeated likewise.
    Returns,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// To be read before any step is taken.
    pub warnings: Vec<Warning>,
    /// What the connected role can do.
    pub steps: Vec<Step>,
    /// What takes an administrator, in order, after the steps.
    pub left: Vec<Step>,
    pub administrator: &'static str,
}

#[derive(Debug, Serialize)]
pub struct Warning {
    pub message: String,
    pub fix: String,
}

impl From<Hazard> for Warning {
    fn from(Hazard { message, fix, .. }: Hazard) -> Self {
        Self { message, fix }
    }
}

impl Plan {
    /// One, unless there are very many tables. Each leaves the database fit to plan from again.
    pub fn transactions(&self) -> Vec<Vec<&Step>> {
        let of_kind = |kind| self.steps.iter().filter(move |step| step.kind == kind);
        let end = self.steps.iter().position(|step| step.kind == StepKind::Returns);
        let (work, ending) = self.steps.split_at(end.unwrap_or(self.steps.len()));
        let mut parts = work.chunks(STEPS_IN_A_TRANSACTION).peekable();
        let mut transactions = Vec::new();
        while let Some(part) = parts.next() {
            let again = of_kind(StepKind::Borrows).filter(|_| !transactions.is_empty());
            let mut steps: Vec<_> = again.chain(part).collect();
            match parts.peek() {
                Some(_) => steps.extend(of_kind(StepKind::Returns)),
                None => steps.extend(ending),
            }
            transactions.push(steps);
        }
        transactions
    }
}

pub struct Planner<'a> {
    pub scope: &'a Scope,
    pub catalog: &'a Catalog,
    pub setup: &'a Setup,
    /// As they are to be.
    pub notes: Notes,
    pub plan: Plan,
    /// Whether a step that the user can take relies on the owner role's privileges.
    borrows_owner: bool,
}

impl<'a> Planner<'a> {
    pub fn new(scope: &'a Scope, catalog: &'a Catalog, setup: &'a Setup) -> Self {
        let plan = Plan { administrator: setup.around.service.administrator(), ..Plan::default() };
        Self { scope, catalog, setup, notes: setup.notes.clone(), plan, borrows_owner: false }
    }

    pub fn step(
        &mut self,
        possible: bool,
        why: impl Into<String>,
        sql: impl Into<String>,
    ) -> &mut Step {
        let list = if possible { &mut self.plan.steps } else { &mut self.plan.left };
        list.push(Step { why: why.into(), sql: sql.into(), lock: None, kind: StepKind::Plain });
        list.last_mut().expect("a step was just pushed")
    }

    pub fn warn(&mut self, message: impl Into<String>, fix: impl Into<String>) {
        self.plan.warnings.push(Warning { message: message.into(), fix: fix.into() });
    }

    /// Whether the user can act as `owner`, joining the owner role for the while if need be.
    pub fn acts_as(&mut self, owner: &str) -> bool {
        if self.setup.user_acts_as.iter().any(|role| role == owner)
            || self.setup.user_role().superuser
        {
            return true;
        }
        let can_borrow = owner == OWNER && self.can_grant(OWNER);
        self.borrows_owner |= can_borrow;
        can_borrow
    }

    pub fn owns_database(&mut self) -> bool {
        self.acts_as(&self.setup.database_owner)
    }

    /// Whether the user can alter an object with this owner or, if it does not exist, create it.
    pub fn controls(&mut self, owner: Option<&str>) -> bool {
        match owner {
            Some(owner) => self.acts_as(owner),
            None => self.setup.user_role().creates_in_database,
        }
    }

    pub fn controls_schema(&mut self) -> bool {
        self.controls(self.setup.schema_owner.as_deref())
    }

    pub fn creates_roles(&self) -> bool {
        let user = self.setup.user_role();
        user.superuser || user.creates_roles
    }

    /// Whether the role exists once the user's steps have run.
    pub fn will_exist(&self, role: &str) -> bool {
        self.setup.role(role).is_some() || self.creates_roles()
    }

    pub fn can_grant(&self, role: &str) -> bool {
        match self.setup.role(role) {
            Some(role) if role.grantable => true,
            Some(_) => self.creates_roles() && self.setup.version < SCOPED_CREATEROLE,
            None => self.creates_roles(),
        }
    }

    /// Writes the notes down, ahead of the steps from `start` on.
    pub fn save_notes(&mut self, start: usize) {
        if self.notes == self.setup.notes {
            return;
        }
        let json = serde_json::to_string(&self.notes).expect("notes have only string keys");
        let comment = postgres_protocol::escape::escape_literal(&json);
        let (possible, why) = (self.controls_schema(), "Remember what `uninstall` is to put back");
        self.step(
            possible,
            why,
            format!("COMMENT ON SCHEMA deedglass IS {}", comment.trim_start()),
        );
        if possible {
            self.plan.steps[start..].rotate_right(1);
        }
    }

    /// Wraps the steps from `start` on in a membership that ends with them. The user goes by its
    /// name: Supabase's extension supautils has crashed the server on `CURRENT_USER`.
    pub fn borrow_owner(&mut self, start: usize) {
        if !self.borrows_owner || self.plan.steps.len() == start {
            return;
        }
        let user = quoted(&self.setup.user);
        let mut borrows = vec![format!("GRANT {OWNER} TO {user}")];
        let mut returns = vec![format!("REVOKE {OWNER} FROM {user}")];
        match (self.setup.user_role().inherits, self.setup.version >= SCOPED_CREATEROLE) {
            (true, _) => {}
            (false, true) => borrows[0] += " WITH INHERIT TRUE",
            (false, false) => {
                borrows.push(format!("ALTER ROLE {user} INHERIT"));
                returns.push(format!("ALTER ROLE {user} NOINHERIT"));
            }
        }
        let count = borrows.len();
        for sql in borrows {
            self.step(true, "Act as the owner for this transaction", sql).kind = StepKind::Borrows;
        }
        self.plan.steps[start..].rotate_right(count);
        for sql in returns {
            self.step(true, "Stop acting as the owner", sql).kind = StepKind::Returns;
        }
    }
}
