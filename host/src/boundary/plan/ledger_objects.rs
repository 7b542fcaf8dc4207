//! The steps that create the ledger and `begin_action`, and give them to their owner.

use super::planner::Planner;
use crate::boundary::ledger::{self, AGENT, FUNCTION, GUARD_FUNCTION, OWNER, WITNESS};
use crate::evidence::name::{TableName, quoted};

impl<'a> Planner<'a> {
    pub(super) fn ledger_owner(&self) -> Option<&'a str> {
        let ledger = self.catalog.table(&TableName::ledger())?;
        self.setup.tables.get(&ledger.oid).map(|table| table.owner.as_str())
    }

    pub(super) fn function_owner(&self) -> Option<&'a str> {
        self.catalog.begin_action.as_ref().map(|function| function.owner.as_str())
    }

    pub(super) fn guard_owner(&self) -> Option<&'a str> {
        self.setup.ledger_guard.as_ref().map(|guard| guard.owner.as_str())
    }

    /// What does not exist yet will belong to whoever can create it in the schema.
    pub(super) fn controls_in_schema(&mut self, owner: Option<&str>) -> bool {
        self.controls_schema() && owner.is_none_or(|owner| self.acts_as(owner))
    }

    pub(super) fn controls_ledger(&mut self) -> bool {
        self.controls_in_schema(self.ledger_owner())
    }

    pub(super) fn create_ledger(&mut self) {
        if self.setup.schema_owner.is_none() {
            let possible = self.controls_schema();
            self.step(possible, "A schema for the ledger", "CREATE SCHEMA deedglass");
            self.notes.is_complete = self.catalog.publication.is_none();
        }
        let table = self.catalog.table(&TableName::ledger());
        let mut steps = Vec::new();
        match table {
            None => {
                steps.push(("The ledger: one row for each action", ledger::CREATE_TABLE.to_owned()))
            }
            Some(table) if table.columns.iter().any(|column| column.name == "db_role") => {}
            Some(_) => steps.push((
                "Record the login behind each action",
                "ALTER TABLE deedglass.ledger ADD COLUMN db_role text".into(),
            )),
        }
        if !self.setup.ledger_has_xid_index {
            steps.push((
                "Find the actions inside a gap quickly",
                "CREATE INDEX ON deedglass.ledger (xid8)".into(),
            ));
        }
        if !table.is_some_and(|table| table.full_identity) {
            let sql = "ALTER TABLE deedglass.ledger REPLICA IDENTITY FULL";
            steps.push(("Show what a change to the ledger replaced", sql.into()));
        }
        for writer in &self.setup.ledger_writers {
            let writer = if writer == "public" { "PUBLIC".into() } else { quoted(writer) };
            let sql = format!(
                "REVOKE INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER ON deedglass.ledger FROM {writer}"
            );
            steps.push(("Only begin_action may write the ledger", sql));
        }
        if self.setup.ledger_has_row_security {
            let sql = "ALTER TABLE deedglass.ledger DISABLE ROW LEVEL SECURITY";
            steps.push(("Let the witness read every action", sql.into()));
        }
        for (why, sql) in steps {
            let possible = self.controls_ledger();
            self.step(possible, why, sql);
        }
        if ledger::function_flaw(self.catalog.begin_action.as_ref()).is_some() {
            let possible = self.controls_in_schema(self.function_owner());
            self.step(possible, "The one way to write the ledger", ledger::create_function());
        }
        if !self.setup.ledger_is_guarded() {
            let possible = self.controls_ledger() && self.controls_in_schema(self.guard_owner());
            for sql in ledger::create_guard() {
                self.step(possible, "Keep out roles that may write every table", sql);
            }
        }
    }

    pub(super) fn grant_ledger(&mut self) {
        let (agent, witness) = (self.setup.role(AGENT), self.setup.role(WITNESS));
        let (agent, witness) = (agent.unwrap_or_default(), witness.unwrap_or_default());
        let revoke_public =
            self.function_owner().is_none() || self.setup.everyone_can_begin_actions;
        if revoke_public {
            let possible = self.controls_in_schema(self.function_owner());
            self.step(
                possible,
                "Only agents begin actions",
                format!("REVOKE EXECUTE ON FUNCTION {FUNCTION} FROM PUBLIC"),
            );
        }
        let grants = [
            (AGENT, agent.uses_schema, None, "USAGE ON SCHEMA deedglass".to_owned()),
            (
                AGENT,
                agent.begins_actions && !revoke_public,
                self.function_owner(),
                format!("EXECUTE ON FUNCTION {FUNCTION}"),
            ),
            (WITNESS, witness.uses_schema, None, "USAGE ON SCHEMA deedglass".into()),
            (
                WITNESS,
                witness.reads_ledger,
                self.ledger_owner(),
                "SELECT ON deedglass.ledger".into(),
            ),
        ];
        for (role, _, owner, privilege) in grants.into_iter().filter(|(_, held, ..)| !held) {
            let why = if role == AGENT {
                "Let agents begin actions"
            } else {
                "Let the witness find actions that it did not see"
            };
            let possible = self.will_exist(role) && self.controls_in_schema(owner);
            self.step(possible, why, format!("GRANT {privilege} TO {role}"));
        }
    }

    pub(super) fn keep_backups_working(&mut self) {
        if self.ledger_owner().is_some() && self.setup.around.owner_without_ledger.is_none() {
            return;
        }
        let owner = match self.setup.owner_inherits {
            true => "pg_database_owner".into(),
            false => quoted(&self.setup.database_owner),
        };
        for privilege in ["USAGE ON SCHEMA deedglass", "SELECT ON deedglass.ledger"] {
            let (possible, why) = (self.controls_ledger(), "Keep the owner's pg_dump working");
            self.step(possible, why, format!("GRANT {privilege} TO {owner}"));
        }
    }

    /// Late, because the user may lose control of what it hands over.
    pub(super) fn hand_over(&mut self) {
        let why = "Keep it out of the application's hands";
        let objects = [
            ("SCHEMA deedglass".to_owned(), self.setup.schema_owner.as_deref()),
            ("TABLE deedglass.ledger".into(), self.ledger_owner()),
            (format!("FUNCTION {FUNCTION}"), self.function_owner()),
            (format!("FUNCTION {GUARD_FUNCTION}"), self.guard_owner()),
        ];
        for (object, owner) in objects.into_iter().filter(|(_, owner)| *owner != Some(OWNER)) {
            let possible =
                self.will_exist(OWNER) && self.controls_in_schema(owner) && self.acts_as(OWNER);
            self.step(possible, why, format!("ALTER {object} OWNER TO {OWNER}"));
        }

        let owner = self.catalog.publication.as_ref().map(|publication| publication.owner.as_str());
        if owner == Some(OWNER) {
            return;
        }
        let possible = self.will_exist(OWNER) && self.controls(owner) && self.acts_as(OWNER);
        // Unless a superuser gives it, the new owner must have been able to create it.
        let lend_create = possible
            && !self.setup.user_role().superuser
            && !self.setup.role(OWNER).is_some_and(|role| role.creates_in_database);
        let possible = possible && (!lend_create || self.owns_database());
        let create = format!("CREATE ON DATABASE {}", quoted(&self.setup.database));
        if possible && lend_create {
            self.step(true, why, format!("GRANT {create} TO {OWNER}"));
        }
        self.step(
            possible,
            why,
            format!("ALTER PUBLICATION {} OWNER TO {OWNER}", quoted(&self.scope.publication)),
        );
        if possible && lend_create {
            self.step(true, why, format!("REVOKE {create} FROM {OWNER}"));
        }
    }
}
