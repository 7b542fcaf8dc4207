//! How witnessing harms the database, or soon would: for `init`, `check` and a running host alike.

use serde::Serialize;

use super::catalog::{Catalog, CatalogTable, Generated, TableKind};
use super::ddl_log::objects;
use super::ledger::SUBSCRIBER_TABLE;
use super::surroundings::Surroundings;
use super::{RUN_INIT, Scope};
use crate::evidence::name::quoted;
use crate::evidence::record::Event;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Hazard {
    /// That of the event which a running host raises.
    pub code: &'static str,
    pub message: String,
    pub fix: String,
}

impl std::fmt::Display for Hazard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}. {}", self.message, self.fix)
    }
}

/// Those that do harm as things stand.
pub fn present(
    scope: &Scope,
    catalog: &Catalog,
    around: &Surroundings,
    application_name: &str,
) -> Vec<Hazard> {
    let mut hazards = Vec::from_iter(synchronous_standby(around, application_name));
    hazards.extend(unusable_ddl_log(scope, catalog));
    hazards.extend(subscribers(scope, around));
    hazards.extend(owners_backup(around));
    for watched in catalog.watched(scope).values().filter(|it| it.table.full_identity) {
        hazards.extend(failing_writes(watched.table, catalog, around));
        hazards.extend(unpublished_generated_column(watched.table, catalog));
    }
    hazards
}

pub fn synchronous_standby(around: &Surroundings, application_name: &str) -> Option<Hazard> {
    around.takes_for_standby(application_name).then(|| Hazard {
        code: Event::SYNCHRONOUS_STANDBY,
        message: format!(
            "synchronous_standby_names is '{}', which takes the witness for a standby: it would \
             confirm commits that no replica has",
            around.synchronous_standby_names
        ),
        fix: format!(
            "Name only the real standbys in synchronous_standby_names{}",
            around.service.where_to_set()
        ),
    })
}

pub fn unusable_ddl_log(scope: &Scope, catalog: &Catalog) -> Option<Hazard> {
    let flaw =
        objects::flaw(catalog.ddl_log.as_ref(), &scope.publication).filter(|_| scope.ddl_log)?;
    Some(Hazard {
        code: Event::DDL_LOG_UNUSABLE,
        message: format!("the DDL log explains nothing, because {flaw}"),
        fix: format!(
            "{RUN_INIT} as a role that may create event triggers, or take out witness.ddl_log"
        ),
    })
}

pub fn subscribers(scope: &Scope, around: &Surroundings) -> impl Iterator<Item = Hazard> {
    let (also, before, tables) = match scope.ddl_log {
        true => (
            ". It publishes the DDL log too, so one that lacks that stops at the first DDL",
            "any action or DDL",
            format!("{SUBSCRIBER_TABLE}; {}", objects::SUBSCRIBER_TABLE),
        ),
        false => ("", "any action", SUBSCRIBER_TABLE.to_owned()),
    };
    let others = around.other_publications.iter().filter(|other| other.has_inserts);
    others.filter(|other| other.takes_schema("deedglass")).map(move |other| Hazard {
        code: Event::SUBSCRIBER_AT_RISK,
        message: format!(
            "the publication {} is FOR {}, so it publishes the ledger, and a subscriber that lacks \
             that table stops at the first begin_action{also}",
            other.name,
            if other.all_tables { "ALL TABLES" } else { "TABLES IN SCHEMA deedglass" },
        ),
        fix: format!("Before {before}, run on each subscriber: {tables}"),
    })
}

pub fn owners_backup(around: &Surroundings) -> Option<Hazard> {
    around.owner_without_ledger.as_ref().map(|owner| Hazard {
        code: Event::BACKUP_AT_RISK,
        message: format!(
            "{owner} owns the database and cannot read deedglass.ledger, so its pg_dump fails"
        ),
        fix: RUN_INIT.into(),
    })
}

/// For a login that could dump the database until the ledger came.
pub fn others_backup(role: &str) -> Hazard {
    let name = quoted(role);
    Hazard {
        code: Event::BACKUP_AT_RISK,
        message: format!(
            "{role} can read every table but deedglass.ledger, so a pg_dump as that role fails"
        ),
        fix: format!(
            "If it makes backups, run GRANT USAGE ON SCHEMA deedglass TO {name}; \
             GRANT SELECT ON deedglass.ledger TO {name}"
        ),
    }
}

/// Why Postgres refuses the application's updates of this table once it is watched.
pub fn failing_writes(
    table: &CatalogTable,
    catalog: &Catalog,
    around: &Surroundings,
) -> Option<Hazard> {
    let name = table.name.typed();
    let hazard =
        |message, fix: &str| Hazard { code: Event::WRITES_FAILING, message, fix: fix.into() };
    if let Some(column) = table.generated(Generated::Virtual).first() {
        let message = format!(
            "{name} has the virtual generated column {column}, and Postgres refuses updates of such a \
             table once it is published with full identity"
        );
        return Some(hazard(message, "Make the column STORED, or do not watch the table"));
    }
    if table.kind == TableKind::Partitioned && !table.is_partition && !table.has_usable_key() {
        let message = format!(
            "{name} is partitioned and has no immediate primary key, so updates of its next new partition \
             would fail once it is published"
        );
        return Some(hazard(message, "Add a primary key"));
    }
    let has_generated = !table.generated(Generated::Stored).is_empty();
    let narrow =
        around.other_publications.iter().filter(|other| other.has_updates).find(|other| {
            let listing = other.listing(table, catalog);
            listing.is_some_and(|it| {
                it.has_column_list || has_generated && other.omits_generated_columns
            })
        })?;
    let message = format!(
        "{name} is in the publication {} with a column list or without its generated columns, and \
         Postgres refuses updates of such a table once it has full identity",
        narrow.name
    );
    Some(hazard(message, "Publish it there with no column list, and with its generated columns"))
}

pub fn unpublished_generated_column(table: &CatalogTable, catalog: &Catalog) -> Option<Hazard> {
    let stored = table.generated(Generated::Stored).join(", ");
    let is_omitted = catalog.publication.as_ref()?.generated_columns == Some(false);
    (is_omitted && !stored.is_empty()).then(|| Hazard {
        code: Event::WRITES_FAILING,
        message: format!(
            "updates of {} fail while its generated {stored} is not published",
            table.name.typed()
        ),
        fix: RUN_INIT.into(),
    })
}

/// For a server before Postgres 18.
pub fn after_upgrade(
    table: &CatalogTable,
    catalog: &Catalog,
    around: &Surroundings,
) -> Option<Hazard> {
    let stored = table.generated(Generated::Stored).join(", ");
    let others = around.other_publications.iter().filter(|other| other.has_updates);
    let others =
        others.filter(|other| !other.is_witnessed && other.listing(table, catalog).is_some());
    let also: String = others
        .map(|other| {
            format!(
                ", and ALTER PUBLICATION {} SET (publish_generated_columns = stored)",
                quoted(&other.name)
            )
        })
        .collect();
    (!stored.is_empty()).then(|| Hazard {
        code: Event::WRITES_FAILING,
        message: format!(
            "after an upgrade to Postgres 18, updates of {} fail until its generated {stored} is published",
            table.name.typed()
        ),
        fix: format!("After the upgrade and before the application starts, run `pgwitness init --apply`{also}"),
    })
}

/// Of every watched table, from Postgres 18.
pub fn future_virtual_column() -> Hazard {
    Hazard {
        code: Event::WRITES_FAILING,
        message:
            "adding a virtual generated column to a watched table would make its updates fail, and \
                  from Postgres 18 a generated column is virtual by default"
                .into(),
        fix: "Write STORED in each migration that adds one".into(),
    }
}

/// For a table that a subscription fills, and finds rows in by an index that is not its primary key.
pub fn subscribed_by_index(table: &CatalogTable) -> Hazard {
    Hazard {
        code: Event::SUBSCRIBER_AT_RISK,
        message: format!(
            "{} is filled by a subscription and has no primary key, so with full identity that \
             subscription stops at its first update",
            table.name.typed()
        ),
        fix: "Add a primary key, or give the publisher's table REPLICA IDENTITY FULL".into(),
    }
}
