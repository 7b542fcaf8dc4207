//! Makes the `boundary` record from what is known.
//!
//! It runs ahead of the stream in what it adds and renames, since plugins must start on today's
//! names. What was dropped stays in it until the stream has passed the drop, so that the policies
//! on it still check the rows from before.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::known::{KnownCatalog, Named};
use super::table::{KnownTable, Listed, TableState};
use crate::boundary::Scope;
use crate::evidence::boundary::{Boundary, FormerName, Renamed};
use crate::evidence::name::TableName;
use crate::evidence::table::{Column, Layout};

/// The boundary, with the last one's time. Each table notes how it is listed there.
pub fn relist(known: &mut KnownCatalog, scope: &Scope, named: &Named, history: u32) -> Boundary {
    let last = known.boundary.clone().unwrap_or_default();
    let mut boundary = Boundary {
        at: last.at,
        history,
        publication: scope.publication.clone(),
        watched_tables: Some(scope.watched.iter().map(ToString::to_string).collect()),
        writable_tables: scope.writable.iter().map(ToString::to_string).collect(),
        sensitive_columns: scope.sensitive.iter().map(ToString::to_string).collect(),
        ddl_log: scope.ddl_log,
        maintenance_roles: scope.maintenance_roles.clone(),
        keep_all_changes: scope.keeps_all_changes,
        mirrored_tables: scope.mirrored.iter().map(ToString::to_string).collect(),
        renames: last.renames,
        rekeyed_tables: last.rekeyed_tables.clone(),
        ..Boundary::default()
    };
    // Where two tables have had one name, it goes to the one that has it now.
    let mut tables: Vec<_> = known.tables.values_mut().collect();
    tables.sort_by_key(|table| !table.latest().is_some_and(|state| state.watched));
    for table in tables {
        let before = table.listed.take();
        let Some(state) = named.watched_state(table) else { continue };
        let name = state.name.to_string();
        if state.name == TableName::ledger() || boundary.tables.contains_key(&name) {
            continue;
        }
        let (attnums, layout) = layout(table, state);
        let listed = Listed { name: name.clone(), attnums };
        let renamed = renamed_columns(table, before.as_ref(), &listed, &layout, &last);
        let is_news = |it: &Renamed| it.former.iter().any(|former| former.until > last.renames);
        if renamed.values().any(is_news) {
            boundary.renames = last.renames + 1;
        }
        if last.tables.get(&name).is_some_and(|was| lost_key(was, &layout, &renamed)) {
            boundary.rekeyed_tables.insert(name.clone());
        }
        if !renamed.is_empty() {
            boundary.renamed_columns.insert(name.clone(), renamed);
        }
        boundary.tables.insert(name, layout);
        table.listed = Some(listed);
    }
    // A watched table that is gone for now keeps its columns, or plugins would refuse its name.
    for name in scope.watched.iter().map(ToString::to_string) {
        if let Some(layout) =
            last.tables.get(&name).filter(|_| !boundary.tables.contains_key(&name))
        {
            if let Some(renamed) = last.renamed_columns.get(&name) {
                boundary.renamed_columns.insert(name.clone(), renamed.clone());
            }
            boundary.tables.insert(name, layout.clone());
        }
    }
    boundary.rekeyed_tables.retain(|name| boundary.tables.contains_key(name));
    boundary
}

/// Whether the table had a primary key, and it is not the one that it has now.
fn lost_key(was: &Layout, now: &Layout, renamed: &BTreeMap<String, Renamed>) -> bool {
    let is_same = |(old, new): (&String, &String)| {
        old == new
            || renamed.get(new).and_then(|it| it.former.last()).is_some_and(|it| it.name == *old)
    };
    let is_kept = was.key.len() == now.key.len() && was.key.iter().zip(&now.key).all(is_same);
    !was.key.is_empty() && !is_kept
}

pub fn set_ancestors(layout: &mut Layout, state: &TableState) {
    let mut ancestors = state.under.iter().map(ToString::to_string);
    layout.root = ancestors.next();
    layout.also_under = ancestors.collect();
}

fn layout(table: &KnownTable, state: &TableState) -> (Vec<u16>, Layout) {
    let (mut columns, mut names) = (BTreeMap::new(), HashSet::new());
    for column in table.states().rev().flat_map(|state| &state.columns).filter(|it| it.sent) {
        if !columns.contains_key(&column.attnum) && names.insert(&column.name) {
            columns
                .insert(column.attnum, Column::new(column.name.clone(), column.type_name.clone()));
        }
    }
    let key: Option<Vec<_>> =
        state.key.iter().map(|attnum| Some(columns.get(attnum)?.name.clone())).collect();
    let attnums = columns.keys().copied().collect();
    let mut layout = Layout {
        schema: state.name.schema.clone(),
        name: state.name.name.clone(),
        key_unknown: key.is_none(),
        key: key.unwrap_or_default(),
        columns: columns.into_values().collect(),
        ..Layout::default()
    };
    set_ancestors(&mut layout, state);
    (attnums, layout)
}

/// Carries each column's former names over from the last boundary, and adds any that it just lost.
fn renamed_columns(
    table: &KnownTable,
    before: Option<&Listed>,
    listed: &Listed,
    layout: &Layout,
    last: &Boundary,
) -> BTreeMap<String, Renamed> {
    let last_name = &before.unwrap_or(listed).name;
    let last_columns = last.tables.get(last_name).into_iter().flat_map(|layout| &layout.columns);
    let last_names: HashMap<_, _> =
        before.into_iter().flat_map(|before| &before.attnums).zip(last_columns).collect();
    let mut all = BTreeMap::new();
    for (attnum, column) in listed.attnums.iter().zip(&layout.columns) {
        let was = match last_names.get(attnum) {
            Some(last) => &last.name,
            // Another table under an old name has nothing but names to go by.
            None if before.is_none() => &column.name,
            None => continue,
        };
        let earlier = last.renamed_columns.get(last_name).and_then(|columns| columns.get(was));
        let mut renamed = earlier.cloned().unwrap_or_default();
        if *was != column.name {
            renamed.former.push(FormerName { name: was.clone(), until: last.renames + 1 });
            renamed.reuses_name = table.reused_names.contains(&column.name);
        }
        if !renamed.former.is_empty() {
            all.insert(column.name.clone(), renamed);
        }
    }
    all
}

/// What the new boundary no longer protects, in words.
pub fn weakenings(
    old: &Boundary,
    new: &Boundary,
    known: &KnownCatalog,
    scope: &Scope,
) -> Vec<String> {
    let watched: HashSet<_> = new.watched().iter().chain(new.tables.keys()).collect();
    let is_dropped = |table: &str| known.dropped_tables.iter().any(|dropped| dropped.is(table));
    let unwatched =
        old.watched().iter().filter(|table| !watched.contains(table) && !is_dropped(table));
    let sensitive: HashSet<_> = new.sensitive_columns.iter().collect();
    let revealed = old.sensitive_columns.iter().filter(|column| {
        !sensitive.contains(column)
            && !known.secrets.is_superseded(column, &scope.sensitive)
            && !column.rsplit_once('.').is_some_and(|(table, _)| is_dropped(table))
    });
    let quieted = new
        .maintenance_roles
        .iter()
        .filter(|role| old.ddl_log && !old.maintenance_roles.contains(role));
    (unwatched.map(|table| format!("{table} is no longer watched")))
        .chain(revealed.map(|column| format!("{column} is no longer sensitive")))
        .chain(quieted.map(|role| format!("{role} is now a maintenance role")))
        .chain((old.ddl_log && !new.ddl_log).then(|| "the DDL log is no longer read".into()))
        .collect()
}
