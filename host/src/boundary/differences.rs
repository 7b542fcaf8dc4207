//! What two fingerprints say happened between them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Scope;
use super::fingerprint::{Fingerprint, KnownTable};
use super::gaps::{Suspicion, code};
use crate::evidence::assemble::Relation;

/// At most one suspicion for each code.
pub fn between(old: &Fingerprint, new: &Fingerprint, scope: &Scope) -> Vec<Suspicion> {
    let mut found = Found::default();
    let everything = || scope.watched_and_ledger().map(|table| table.to_string());
    match (old.publication, new.publication) {
        (old, new) if old == new => {}
        (Some(old), Some(new)) if old.0 == new.0 => {
            found.add(
                code::PUBLICATION_CHANGED,
                everything(),
                "the publication was altered".into(),
            );
        }
        _ => found.add(
            code::PUBLICATION_GAP,
            everything(),
            "the publication was dropped or renamed".into(),
        ),
    }
    if old.begin_action != new.begin_action {
        let what = "deedglass.begin_action was altered, so ledger rows may not be its own".into();
        found.add(code::LEDGER_FUNCTION_CHANGED, [crate::evidence::name::LEDGER.to_owned()], what);
    }
    let same_publication = old.publication.map(|row| row.0) == new.publication.map(|row| row.0);
    let watched_before: HashMap<_, _> = old
        .tables
        .iter()
        .filter(|(_, table)| table.watched)
        .map(|(oid, table)| (&*table.name, *oid))
        .collect();

    for (oid, table) in &new.tables {
        let before = old.tables.get(oid);
        let same_name_before = watched_before.get(&*table.name);
        let linked_before = before.is_some_and(|before| before.parents == table.parents);
        if table.watched
            && table.root.is_none()
            && same_name_before.is_some_and(|other| other != oid)
        {
            found.about(code::TABLE_REPLACED, table, "is now another table under the same name");
        } else if table.root.as_deref().is_some_and(|root| watched_before.contains_key(root))
            && !linked_before
        {
            found.about(code::PARTITIONS_CHANGED, table, "became a partition or child");
        } else if same_publication && before.and_then(|before| before.member) != table.member {
            match (before.and_then(|before| before.member), table.member) {
                (None, _) => {
                    found.about(code::PUBLICATION_CHANGED, table, "was added to the publication")
                }
                (_, Some(_)) => found.about(
                    code::PUBLICATION_CHANGED,
                    table,
                    "left the publication, or was narrowed in it, and is back",
                ),
                (_, None) if table.watched => found.about(
                    code::PUBLICATION_CHANGED,
                    table,
                    "was dropped from the publication",
                ),
                (_, None) => {}
            }
        }
        if let Some(what) =
            before.filter(|_| table.watched).and_then(|before| rewrite(before, table))
        {
            found.about(code::TABLE_REWRITTEN, table, &what);
        }
    }
    for (oid, table) in
        old.tables.iter().filter(|(_, table)| table.watched && scope.watches(table.policy_name()))
    {
        let now = new.tables.get(oid).filter(|now| now.watched);
        match (&table.root, now) {
            (None, Some(now))
                if now.name == table.name && now.row_type_xmin == table.row_type_xmin => {}
            (None, Some(now)) if now.name == table.name => {
                found.about(
                    code::TABLE_REPLACED,
                    table,
                    "was renamed and renamed back, or changed owner",
                );
            }
            // Postgres stops SET UNLOGGED only on a table that is published by name.
            (Some(_), Some(now)) if table.member.is_none() && now.filenode != table.filenode => {
                found.about(
                    code::PARTITIONS_CHANGED,
                    table,
                    "was rewritten while not published by name, and may have been unlogged",
                );
            }
            (None, _) => found.about(code::TABLE_REPLACED, table, "was dropped or renamed"),
            (Some(_), Some(now)) if now.parents == table.parents => {}
            (Some(_), _) => found.about(code::PARTITIONS_CHANGED, table, "was detached or dropped"),
        }
    }
    found.into_suspicions()
}

/// What a relation in the stream says happened between looks.
pub fn in_stream(relation: &Relation, known: &Fingerprint) -> Option<Suspicion> {
    let name = &relation.name;
    match known.table(relation.oid) {
        Some(table) if table.watched && table.root.is_none() && !name.is(&table.name) => {
            Some(Suspicion {
                code: code::TABLE_REPLACED,
                tables: vec![table.name.clone()],
                detail: format!("{} was written under the name {name}", table.name),
            })
        }
        Some(_) => None,
        None => {
            let roots = known
                .tables
                .values()
                .filter(|table| table.watched && table.partitioned && table.root.is_none());
            let tables: Vec<_> = roots.map(|root| root.name.clone()).collect();
            let detail =
                format!("{name} was written, but no look saw it: it may have been a partition");
            (!tables.is_empty()).then_some(Suspicion {
                code: code::PARTITIONS_CHANGED,
                tables,
                detail,
            })
        }
    }
}

/// How every row of a table may have changed with nothing in the stream.
fn rewrite(old: &KnownTable, new: &KnownTable) -> Option<String> {
    new.columns.iter().find_map(|(name, column)| {
        let before = old.columns.get(name)?;
        // Retyping a column remakes its default. VACUUM FULL does not, though it touches a column
        // that was added with one.
        let kept_default = column.default_oid.is_some() && column.default_oid == before.default_oid;
        if column.attnum != before.attnum {
            Some(format!("has a different column under the name {name}"))
        } else if new.filenode != old.filenode && column.xmin != before.xmin && !kept_default {
            Some(format!("was rewritten, and its column {name} altered"))
        } else {
            None
        }
    })
}

#[derive(Default)]
struct Found(BTreeMap<&'static str, (BTreeSet<String>, Vec<String>)>);

impl Found {
    fn add(&mut self, code: &'static str, tables: impl IntoIterator<Item = String>, what: String) {
        let (all_tables, happenings) = self.0.entry(code).or_default();
        all_tables.extend(tables);
        happenings.push(what);
    }

    fn about(&mut self, code: &'static str, table: &KnownTable, what: &str) {
        let tables = table.root.iter().chain([&table.name]).cloned();
        self.add(code, tables, format!("{} {what}", table.name));
    }

    fn into_suspicions(self) -> Vec<Suspicion> {
        let suspicion = |(code, (tables, happenings)): (_, (BTreeSet<_>, Vec<_>))| Suspicion {
            code,
            tables: tables.into_iter().collect(),
            detail: crate::text::first_few(&happenings, "; "),
        };
        self.0.into_iter().map(suspicion).collect()
    }
}
