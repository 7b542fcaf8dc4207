//! Checks of the watched tables and the publication.

use std::collections::HashSet;

use super::{Line, RUN_INIT, Remarks, Status, Subject};
use crate::boundary::catalog::{Generated, TableKind, Watched};
use crate::boundary::ledger::OWNER;
use crate::boundary::setup::Setup;
use crate::boundary::{defect, hazards};
use crate::text;

pub fn watched_tables(&Subject { scope, catalog, setup, .. }: &Subject<'_>) -> Line {
    let mut remarks = Remarks::default();
    for defect in
        defect::find(catalog, scope).iter().filter(|defect| !defect.is_about_publication())
    {
        remarks.fail(defect.to_string(), defect.fix());
    }
    if let Some(problem) = defect::unknown_sensitive_column(catalog, scope, |_| false) {
        remarks.fail(problem, "Correct witness.sensitive_columns");
    }
    let publishes_generated =
        catalog.publication.as_ref().and_then(|publication| publication.generated_columns);
    let watched = catalog.watched(scope);
    let roots: HashSet<_> = watched.values().filter_map(|it| Some(it.root?.oid)).collect();
    for &Watched { table, root } in watched.values() {
        let name = table.name.typed();
        let failing = hazards::failing_writes(table, catalog, &setup.around);
        for hazard in
            failing.into_iter().chain(hazards::unpublished_generated_column(table, catalog))
        {
            remarks.hazard(Status::Fail, hazard);
        }
        if root.is_some() {
            continue;
        }
        if table.key.is_empty() && table.kind == TableKind::Ordinary {
            remarks.warn(
                format!("{name} has no primary key, so its changes have no key to search by"),
                "Add a primary key",
            );
        }
        let unsent = |name: &&String| {
            table.columns.iter().any(|it| it.name == **name && !catalog.is_sent(it))
        };
        if let Some(column) =
            table.key.iter().find(unsent).filter(|_| publishes_generated.is_none())
        {
            remarks.warn(
                format!("the primary key of {name} has the generated {column}, so its changes have no key to search by"),
                "Make the key of ordinary columns, or upgrade to Postgres 18",
            );
        }
        let stored = table.generated(Generated::Stored).join(", ");
        if publishes_generated.is_none() && !stored.is_empty() {
            remarks.warn(
                format!("the generated {stored} of {name} is in neither image"),
                "Write policies on the columns that it is computed from, or upgrade to Postgres 18",
            );
        }
        if !scope.ddl_log && (table.kind == TableKind::Partitioned || roots.contains(&table.oid)) {
            remarks.note(format!(
                "{name} has partitions or children: run `pgwitness init --apply` after adding one, and know that \
                 one created, used and dropped between two looks leaves no trace in the catalogs"
            ));
        }
    }
    let tables = text::counted(scope.watched.len() as u64, "table");
    remarks
        .line("watched_tables", format!("{tables}, logged, with full identity and a primary key"))
}

pub fn triggers(&Subject { scope, catalog, setup, .. }: &Subject<'_>) -> Line {
    let mut remarks = Remarks::default();
    for (oid, watched) in catalog.watched(scope) {
        if let Some(table) = setup.tables.get(&oid).filter(|table| !table.side_effects.is_empty()) {
            remarks.warn(
                format!("{} has {}", watched.table.name.typed(), table.side_effects.join(", ")),
                "What these write to an unwatched table is invisible: watch every table that they write",
            );
        }
    }
    remarks.line("triggers", "no triggers, rules or cascading foreign keys on watched tables")
}

/// `None` if the config does not speak of the log, and it is not there.
pub fn ddl_log(&Subject { scope, catalog, setup, .. }: &Subject<'_>) -> Option<Line> {
    let mut remarks = Remarks::default();
    if let Some(hazard) = hazards::unusable_ddl_log(scope, catalog) {
        remarks.hazard(Status::Fail, hazard);
    }
    if !scope.ddl_log && catalog.ddl_log.as_ref().is_some_and(|it| it.is_in(&scope.publication)) {
        remarks.warn("the DDL log is published, but witness.ddl_log is off", RUN_INIT);
    }
    if !scope.ddl_log && !scope.maintenance_roles.is_empty() {
        remarks.warn(
            "maintenance_roles does nothing without the DDL log",
            "Set witness.ddl_log = true",
        );
    }
    for role in scope.maintenance_roles.iter().filter(|role| setup.role(role).is_none()) {
        remarks.warn(format!("there is no role {role}"), "Correct witness.maintenance_roles");
    }
    let line = remarks.line("ddl_log", "its event triggers are intact, and its table is published");
    (scope.ddl_log || line.status != Status::Pass).then_some(line)
}

pub fn new_tables(setup: &Setup) -> Line {
    let mut remarks = Remarks::default();
    let names = text::first_few(setup.around.new_tables.iter().map(|table| table.typed()), ", ");
    if !names.is_empty() {
        remarks.note(format!(
            "created since `init`, and not watched: {names}. To watch one, add it to watched_tables and run \
             `pgwitness init --apply`"
        ));
    }
    remarks.line("new_tables", "every table created since `init` is watched")
}

pub fn publication(&Subject { scope, catalog, .. }: &Subject<'_>) -> Line {
    let mut remarks = Remarks::default();
    for defect in defect::find(catalog, scope).iter().filter(|defect| defect.is_about_publication())
    {
        remarks.fail(defect.to_string(), defect.fix());
    }
    if let Some(publication) =
        catalog.publication.as_ref().filter(|publication| publication.owner != OWNER)
    {
        remarks.warn(
            format!("the publication belongs to {}, who can change it", publication.owner),
            RUN_INIT,
        );
    }
    let watched = catalog.watched(scope);
    for table in catalog
        .tables
        .values()
        .filter(|table| table.member.is_some() && !watched.contains_key(&table.oid))
    {
        remarks.warn(format!("{} is published but not watched", table.name.typed()), RUN_INIT);
    }
    remarks.line(
        "publication",
        format!(
            "{} publishes every change to the ledger and the watched tables",
            scope.publication
        ),
    )
}
