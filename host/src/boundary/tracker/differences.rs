//! What two looks say happened between them.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::gaps::Suspicion;
use super::known::{KnownCatalog, Named, Objects, Seen};
use super::passing::{self, Span};
use super::table::{KnownTable, TableState};
use crate::boundary::catalog::CatalogType;
use crate::boundary::ddl_log::facts::Subject;
use crate::boundary::gap_code as code;
use crate::evidence::name::{LEDGER, TableName};
use crate::text;

/// One thing that may have hidden changes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Happening {
    code: String,
    tables: Vec<String>,
    what: String,
    /// The DDL log explains it by accounting for all of these. Empty if it never can.
    pub subjects: Vec<Subject>,
}

impl Happening {
    pub fn new(code: &str, tables: Vec<String>, what: String) -> Self {
        Self { code: code.into(), tables, what, subjects: Vec::new() }
    }
}

/// At most one for each code.
pub fn suspicions(happenings: Vec<Happening>) -> Vec<Suspicion> {
    let suspicion = |code: &'static str| {
        let alike = happenings.iter().filter(|it| it.code == code);
        let tables: BTreeSet<_> = alike.clone().flat_map(|it| &it.tables).cloned().collect();
        let mut told = HashSet::new();
        let detail = text::first_few(alike.map(|it| &it.what).filter(|it| told.insert(*it)), "; ");
        (!detail.is_empty()).then(|| Suspicion {
            code,
            tables: tables.into_iter().collect(),
            detail,
        })
    };
    code::OF_LOOKS.into_iter().filter_map(suspicion).collect()
}

pub fn between(old: &KnownCatalog, new: &Seen, named: &Named, all: &[String]) -> Vec<Happening> {
    let Some(objects) = &old.objects else { return Vec::new() };
    let mut found = Found::default();
    found.in_objects(objects, &new.objects, all);
    let oid = |objects: &Objects| objects.publication.map(|row| row.0);
    let same_publication = oid(objects) == oid(&new.objects);
    let watched_before: HashSet<_> =
        old.latest_tables().filter(|(_, it)| it.watched).map(|(_, it)| &it.name).collect();
    // A name that was given up earlier counts too, while rows written under it may yet arrive.
    let mut holders = HashMap::<_, Vec<_>>::new();
    for (oid, table) in &old.tables {
        for state in table.states().filter(|state| state.watched) {
            holders.entry(&state.name).or_default().push(oid);
        }
    }

    for (oid, table) in &new.tables {
        let known = old.tables.get(oid);
        let before = known.and_then(KnownTable::latest);
        let takes_name = before.is_none_or(|before| before.name != table.name)
            && holders.get(&table.name).is_some_and(|all| all.iter().any(|other| *other != oid));
        let joins = table.under.iter().any(|above| watched_before.contains(above))
            && before.is_none_or(|before| before.parents != table.parents);
        if takes_name && table.watched && !joins {
            let what = "is now another table under the same name";
            // Partitions' names come round again, and nothing goes by them.
            let subjects = if named.contains(&table.name) { Vec::new() } else { own(*oid) };
            found.about(code::TABLE_REPLACED, table, what, subjects);
        } else if joins {
            found.about(code::PARTITIONS_CHANGED, table, "became a partition or child", own(*oid));
        } else if same_publication {
            found.in_membership(*oid, before, table);
        }
        if table.watched {
            let has_log = old.log.is_some();
            if let Some(what) = known.and_then(|known| rewrite(known, table, has_log)) {
                // A partition's columns are accounted for as its ancestors'.
                let line = table.lineage.iter().map(|(oid, _)| *oid).chain([*oid]);
                let subjects =
                    line.map(Subject::Table).filter(|_| !has_own_new_default(*oid, old, new));
                found.about(code::TABLE_REWRITTEN, table, &what, subjects.collect());
            }
            found.in_types(table, objects, &new.objects);
        }
    }
    for (oid, before) in old.latest_tables().filter(|(_, table)| named.still_watches(table)) {
        let now = new.tables.get(&oid).filter(|now| now.watched);
        if named.contains(&before.name) {
            found.in_name(oid, before, now);
        }
        if !before.under.is_empty() {
            found.in_lineage(oid, before, now);
        }
    }
    found.in_passing(old, new);
    found.0
}

/// Whether a partition's default or generating expression was replaced, and its parent's was not.
fn has_own_new_default(oid: u32, old: &KnownCatalog, new: &Seen) -> bool {
    let is_replaced = |oid: u32, name: &str| {
        let now = new.tables.get(&oid)?.column_named(name)?;
        let before = old.tables.get(&oid)?.latest()?.column(now.attnum)?;
        Some(before.default_oid? != now.default_oid?)
    };
    let table = &new.tables[&oid];
    let parent =
        table.parents.first().filter(|it| new.tables.get(&it.0).is_some_and(|it| it.partitioned));
    parent.is_some_and(|parent| {
        let mut names = table.columns.iter().map(|column| &*column.name);
        names.any(|name| {
            is_replaced(oid, name) == Some(true) && is_replaced(parent.0, name) != Some(true)
        })
    })
}

fn own(table: u32) -> Vec<Subject> {
    vec![Subject::Table(table), Subject::Member(table)]
}

fn is_only_regranted(old: &Objects, new: &Objects) -> bool {
    let Some((before, now)) = old.begin_action.zip(new.begin_action) else { return false };
    before.0 == now.0
        && new.begin_action_regranted_from.contains(&before.1)
        && old.begin_action_defined_by.is_none_or(|xid| Some(xid) == new.begin_action_defined_by)
}

/// How every row of a table may have changed with nothing in the stream.
fn rewrite(known: &KnownTable, new: &TableState, has_log: bool) -> Option<String> {
    let old = known.latest()?;
    let took_name = |name, attnum| known.names.get(name).is_some_and(|last| *last != attnum);
    if let Some(column) = new.columns.iter().find(|it| took_name(&it.name, it.attnum)) {
        return Some(format!("has a different column under the name {}", column.name));
    }
    if new.filenode == old.filenode {
        return None;
    }
    let (mut altered, mut perhaps) = (Vec::new(), Vec::new());
    for column in &new.columns {
        let Some(before) = old.column(column.attnum) else {
            // With no log, this waits for the stream to show that the new column was written.
            perhaps.extend(has_log.then_some(&column.name));
            continue;
        };
        // Retyping a column remakes its default.
        let kept_default = column.default_oid.is_some() && column.default_oid == before.default_oid;
        if column.xmin == before.xmin || kept_default {
            continue;
        }
        // Any rewrite touches a column that was added with a default.
        if before.has_missing && column.type_name == before.type_name {
            perhaps.push(&column.name);
        } else {
            altered.push(&column.name);
        }
    }
    match (&altered[..], &perhaps[..]) {
        ([], []) => None,
        ([], names) => Some(format!("was rewritten, and perhaps its {} altered", columns(names))),
        (names, _) => Some(format!("was rewritten, and its {} altered", columns(names))),
    }
}

fn columns(names: &[&String]) -> String {
    format!("column{} {}", if names.len() == 1 { "" } else { "s" }, text::first_few(names, ", "))
}

/// How the text of a type's stored values may have changed.
fn redefinition(old: &CatalogType, new: &CatalogType) -> Option<&'static str> {
    let is_kept = |label| new.labels.binary_search_by_key(&label, |it| (it.0, it.1)).is_ok();
    if !old.labels.iter().all(|label| is_kept((label.0, label.1))) {
        Some("had a label renamed")
    } else {
        (old.attributes != new.attributes).then_some("had an attribute added or dropped")
    }
}

#[derive(Default)]
struct Found(Vec<Happening>);

impl Found {
    fn in_objects(&mut self, old: &Objects, new: &Objects, all: &[String]) {
        let all = || all.to_vec();
        match (old.publication, new.publication) {
            (old, new) if old == new => {}
            (Some(old), Some(new)) if old.0 == new.0 => {
                let (what, subject) =
                    ("the publication was altered".into(), Subject::Publication(new.0));
                self.add(code::PUBLICATION_CHANGED, all(), what, vec![subject]);
            }
            _ => {
                let what = "the publication was dropped or renamed".into();
                self.add(code::PUBLICATION_GAP, all(), what, Vec::new());
            }
        }
        if old.begin_action != new.begin_action && !is_only_regranted(old, new) {
            let what = "deedglass.begin_action was altered, so ledger rows may not be its own";
            self.add(code::LEDGER_FUNCTION_CHANGED, vec![LEDGER.into()], what.into(), Vec::new());
        }
    }

    fn in_membership(&mut self, oid: u32, before: Option<&TableState>, table: &TableState) {
        let what = match (before.and_then(|before| before.member), table.member) {
            (before, now) if before == now => return,
            (None, _) => "was added to the publication",
            (_, Some(_)) => "left the publication, or was narrowed in it, and is back",
            (_, None) if table.watched => "was dropped from the publication",
            (_, None) => return,
        };
        self.about(code::PUBLICATION_CHANGED, table, what, vec![Subject::Member(oid)]);
    }

    fn in_types(&mut self, table: &TableState, old: &Objects, new: &Objects) {
        for column in &table.columns {
            for oid in &column.made_of {
                let Some((old, new)) = old.types.get(oid).zip(new.types.get(oid)) else { continue };
                if let Some(what) = redefinition(old, new) {
                    let (column, name) = (&column.name, &new.name);
                    let what = format!("holds in {column} values of the type {name}, which {what}");
                    self.about(code::TABLE_REWRITTEN, table, &what, vec![Subject::Type(*oid)]);
                }
            }
        }
    }

    /// For a table that the config names: whether the name may have stood for another table.
    fn in_name(&mut self, oid: u32, before: &TableState, now: Option<&TableState>) {
        // Another schema of the ledger's name could hold only a function that binds nothing.
        let schema_counts = before.schema_version.is_some() && before.name != TableName::ledger();
        let what = match now.filter(|now| now.name == before.name) {
            None => "was dropped or renamed",
            Some(now) if now.row_type_xmin != before.row_type_xmin => {
                "was renamed and renamed back, or changed owner"
            }
            Some(now) if schema_counts && now.schema_version != before.schema_version => {
                "is in a schema that was renamed and renamed back, or changed owner or grants"
            }
            Some(_) => return,
        };
        let schema = before.schema_version.map(|schema| Subject::Schema(schema.0));
        let subjects = schema.into_iter().chain([Subject::Table(oid)]).collect();
        self.about(code::TABLE_REPLACED, before, what, subjects);
    }

    fn in_lineage(&mut self, oid: u32, before: &TableState, now: Option<&TableState>) {
        let what = match now {
            // Postgres stops SET UNLOGGED only on a table that is published by name.
            Some(now) if before.member.is_none() && now.filenode != before.filenode => {
                "was rewritten while not published by name, and may have been unlogged"
            }
            Some(now) if now.parents == before.parents => return,
            _ => "was detached or dropped",
        };
        self.about(code::PARTITIONS_CHANGED, before, what, vec![Subject::Table(oid)]);
    }

    fn in_passing(&mut self, old: &KnownCatalog, new: &Seen) {
        let span =
            |oid: &u32| Some(Span::new(*oid, old.tables.get(oid)?.latest()?, &new.tables[oid]));
        let parents = new.tables.iter().filter(|(_, table)| passing::is_watched_parent(table));
        let parents: Vec<_> = parents.filter_map(|(oid, _)| span(oid)).collect();
        if parents.is_empty() {
            return;
        }
        for table in new.tables.keys().filter_map(span).filter(Span::is_suspect) {
            let mut above = table.now.parents.iter().filter_map(|it| new.tables.get(&it.0));
            let is_partition = above.any(|parent| parent.partitioned);
            let possible = parents.iter().filter(|it| table.may_have_been_under(it, is_partition));
            let names: Vec<_> = possible.map(|it| it.now.highest().to_string()).collect();
            if !names.is_empty() {
                let what = "was altered as if it had been a partition or child for a while";
                let what = format!("{} {what}", table.now.name);
                self.add(code::PARTITIONS_CHANGED, names, what, vec![Subject::Table(table.oid)]);
            }
        }
    }

    fn add(&mut self, code: &str, tables: Vec<String>, what: String, subjects: Vec<Subject>) {
        self.0.push(Happening { subjects, ..Happening::new(code, tables, what) });
    }

    fn about(&mut self, code: &str, table: &TableState, what: &str, mut subjects: Vec<Subject>) {
        // Attribution depends on the ledger at once, before the log could explain anything.
        if table.name.is(LEDGER) {
            subjects.clear();
        }
        self.add(code, table.names_for_gap(), format!("{} {what}", table.name), subjects);
    }
}
