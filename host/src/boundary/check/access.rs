//! Checks of the ledger and of who can do what.

use std::collections::HashSet;

use super::{Line, RUN_INIT, Remarks, Subject};
use crate::boundary::ledger::{self, AGENT, OWNER};
use crate::boundary::mirrored;
use crate::evidence::name::{LEDGER, TableName, typed_part};
use crate::text;

pub fn schema(Subject { catalog, setup, .. }: &Subject<'_>) -> Line {
    let mut remarks = Remarks::default();
    match catalog.table(&TableName::ledger()) {
        None => remarks.fail("deedglass.ledger does not exist", RUN_INIT),
        Some(table) => {
            for name in ledger::COLUMNS
                .iter()
                .filter(|name| !table.columns.iter().any(|c| c.name == **name))
            {
                remarks.fail(format!("the ledger has no column {name}"), RUN_INIT);
            }
            let owners = [
                setup.schema_owner.as_ref(),
                setup.tables.get(&table.oid).map(|table| &table.owner),
            ];
            if let Some(owner) = owners.into_iter().flatten().find(|owner| *owner != OWNER) {
                remarks.fail(
                    format!("the ledger or its schema belongs to {owner}, not {OWNER}"),
                    RUN_INIT,
                );
            }
            if !setup.ledger_writers.is_empty() {
                remarks.fail(
                    format!("{} can write the ledger directly", setup.ledger_writers.join(", ")),
                    RUN_INIT,
                );
            }
            if !setup.ledger_writers_by_role.is_empty() && !setup.ledger_is_guarded() {
                let roles = text::first_few(&setup.ledger_writers_by_role, ", ");
                remarks.fail(
                    format!("{roles} can forge ledger rows through pg_write_all_data"),
                    RUN_INIT,
                );
            }
            if setup.ledger_has_row_security {
                let problem =
                    "the ledger has row security, which can hide actions from the witness";
                remarks.fail(problem, RUN_INIT);
            }
        }
    }
    remarks.line(
        "schema",
        format!("deedglass.ledger belongs to {OWNER}, and nobody else is granted writes"),
    )
}

pub fn begin_action(Subject { catalog, .. }: &Subject<'_>) -> Line {
    let mut remarks = Remarks::default();
    if let Some(flaw) = ledger::function_flaw(catalog.begin_action.as_ref()) {
        remarks.fail(flaw, RUN_INIT);
    }
    if let Some(function) = catalog.begin_action.as_ref().filter(|function| function.owner != OWNER)
    {
        remarks.fail(
            format!("deedglass.begin_action belongs to {}, not {OWNER}", function.owner),
            RUN_INIT,
        );
    }
    remarks.line("begin_action", "its body, owner and settings are as `init` made them")
}

pub fn agent_role(&Subject { scope, catalog, setup, .. }: &Subject<'_>) -> Line {
    let mut remarks = Remarks::default();
    let Some(role) = setup.role(AGENT) else {
        remarks.fail(format!("{AGENT} does not exist"), RUN_INIT);
        return remarks.line("agent_role", "");
    };
    if role.superuser || role.creates_roles || role.replication {
        let fix = format!("Run ALTER ROLE {AGENT} NOSUPERUSER NOCREATEROLE NOREPLICATION");
        remarks.fail(format!("{AGENT} has an attribute that outranks its grants"), fix);
    }
    if !role.begins_actions || !role.uses_schema {
        remarks.fail(format!("{AGENT} cannot call begin_action"), RUN_INIT);
    }
    let watched = catalog.watched(scope);
    let writable: HashSet<_> = scope.writable.iter().collect();
    let allowed = |oid: &u32, table: &TableName| {
        let root = watched.get(oid).and_then(|watched| watched.root);
        writable.contains(table) || root.is_some_and(|root| writable.contains(&root.name))
    };
    let mut strays: Vec<_> =
        setup.agent_writes.iter().filter(|write| !allowed(&write.oid, &write.table)).collect();
    strays.sort_by_key(|write| {
        (!write.table.is(LEDGER), write.agent != AGENT, write.oid, write.agent == write.through)
    });
    strays.dedup_by_key(|write| write.oid);
    let describe = |write: &&crate::boundary::setup::AgentWrite| {
        let through = if write.through == write.agent {
            String::new()
        } else {
            format!(" through {}", write.through)
        };
        format!("{} can write {}{through}", write.agent, write.table.typed())
    };
    if !strays.is_empty() {
        let fix = "Revoke the grant or the membership, or list the table in writable_tables; never the ledger";
        remarks.fail(text::first_few(strays.iter().map(describe), "; "), fix);
    }
    for table in catalog.tables.values().filter(|table| writable.contains(&table.name)) {
        let Some(grants) = setup.tables.get(&table.oid) else { continue };
        let name = table.name.typed();
        if !grants.agent_can_write || !grants.agent_uses_schema {
            remarks.warn(format!("{AGENT} lacks some privilege on {name}"), RUN_INIT);
        }
        for (sequence, _) in &grants.agent_lacks_sequences {
            remarks.warn(
                format!("{AGENT} cannot use {}, which a default of {name} does", sequence.typed()),
                RUN_INIT,
            );
        }
        if let Some((message, fix)) = grants.missing_policy(&table.name) {
            remarks.warn(message, fix);
        }
    }
    remarks.line(
        "agent_role",
        format!("{AGENT} writes nothing outside writable_tables, and not the ledger"),
    )
}

/// `None` if the config names none.
pub fn service_roles(Subject { scope, setup, .. }: &Subject<'_>) -> Option<Line> {
    let mut remarks = Remarks::default();
    for name in &scope.service_roles {
        match setup.role(name) {
            None => remarks
                .fail(format!("there is no role {name}"), "Create it, or correct service_roles"),
            Some(role) if role.begins_actions && role.uses_schema => {}
            Some(_) => remarks.fail(format!("{name} cannot call begin_action"), RUN_INIT),
        }
    }
    let names = text::first_few(&scope.service_roles, ", ");
    (!names.is_empty())
        .then(|| remarks.line("service_roles", format!("{names} can call begin_action")))
}

/// `None` if the config names none.
pub fn mirrored_tables(Subject { scope, catalog, setup, .. }: &Subject<'_>) -> Option<Line> {
    let mut remarks = Remarks::default();
    for obstacle in mirrored::obstacles(catalog, scope) {
        remarks.fail(obstacle, "Take it out of witness.mirrored_tables");
    }
    for name in &scope.mirrored {
        let grants = catalog.table(name).and_then(|table| setup.tables.get(&table.oid));
        let Some(grants) = grants.filter(|grants| !grants.user_can_read) else { continue };
        let fix = match grants.hides_rows_from_witness {
            true => {
                format!("Have a superuser run ALTER ROLE {} BYPASSRLS", typed_part(&setup.user))
            }
            false => RUN_INIT.into(),
        };
        remarks.fail(format!("{} cannot read every row of {}", setup.user, name.typed()), fix);
    }
    let names = text::first_few(scope.mirrored.iter().map(TableName::typed), ", ");
    (!names.is_empty())
        .then(|| remarks.line("mirrored_tables", format!("snapshots can be taken of {names}")))
}

pub fn witness_role(Subject { setup, system, .. }: &Subject<'_>) -> Line {
    let mut remarks = Remarks::default();
    let (name, role) = (&setup.user, setup.user_role());
    if let Err(error) = system {
        let service = setup.around.service;
        let fix = format!(
            "Have {} run {}",
            service.administrator(),
            service.replication_grant(&typed_part(name))
        );
        remarks.fail(
            format!("{name} cannot stream: {error}"),
            if role.replication { "Mend what the server names".into() } else { fix },
        );
    }
    if !role.reads_ledger || !role.uses_schema {
        remarks.fail(
            format!("{name} cannot read the ledger"),
            format!("{RUN_INIT}, and log in as {}", ledger::WITNESS),
        );
    }
    if role.superuser {
        remarks.warn(
            format!("{name} is a superuser, which the witness does not need"),
            format!("Log in as {}", ledger::WITNESS),
        );
    }
    remarks.note(
        "a REPLICATION role can decode every table, so witness_dsn is a read-everything credential",
    );
    remarks.line("witness_role", "")
}
