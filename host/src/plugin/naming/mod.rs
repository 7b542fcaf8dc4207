//! The names that one plugin is shown tables and columns under.
//!
//! A policy names a column, and means that column whatever it is called later. So a plugin goes on
//! seeing the names of when it came into force. The WIT also gives a table only one `root`, so of
//! several ancestors a plugin is shown the one that it named. Whatever this cannot convey is a doubt.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::evidence::boundary::{Boundary, Renamed};
use crate::evidence::name;
use crate::evidence::table::{Column, Layout, Table};
use crate::evidence::transaction::Transaction;

/// A replay can bring any number of layouts.
const MAX_REMEMBERED_TABLES: usize = 4096;

/// A table as a plugin is shown it.
pub struct Shown {
    pub table: Arc<Table>,
    /// For each real column, its place among those shown.
    places: Vec<usize>,
    /// For each real column, why the plugin may take it for another.
    pub doubts: Vec<Option<Doubt>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// The looks leave open which column it is.
    Uncertain,
    /// It has the name that the plugin knows another column by.
    NameTaken,
}

/// Why a plugin resolved a table's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Configuring,
    Checking,
}

#[derive(Default)]
pub struct Naming {
    /// The boundary's `renames` when the plugin came into force.
    pub as_of: u32,
    /// The tables that it has named: in this call, in its settings, and in any call.
    in_call: BTreeSet<String>,
    configured: BTreeSet<String>,
    ever: BTreeSet<String>,
    /// It has asked for the writable tables, and may compare roots with them.
    pub reads_writable: bool,
    shown: HashMap<(u64, Option<String>), Arc<Shown>>,
}

impl Naming {
    pub fn as_of(renames: u32) -> Self {
        Self { as_of: renames, ..Self::default() }
    }

    /// For a new instance or boundary, before the plugin is configured.
    pub fn reset(&mut self) {
        *self = Self::as_of(self.as_of);
    }

    pub fn end_call(&mut self) {
        self.in_call.clear();
    }

    pub fn note_table(&mut self, table: &str, occasion: Occasion, boundary: &Boundary) {
        // A typed fixture resolves any name, and so could fill these.
        if !boundary.tables.contains_key(table) {
            return;
        }
        let named = match occasion {
            Occasion::Configuring => &mut self.configured,
            Occasion::Checking => &mut self.in_call,
        };
        for named in [named, &mut self.ever] {
            if !named.contains(table) {
                named.insert(table.to_owned());
            }
        }
    }

    /// `None` if the transaction can be shown as it is.
    pub fn show(
        &mut self,
        tx: &Transaction,
        boundary: &Boundary,
    ) -> Option<(Transaction, Vec<Arc<Shown>>)> {
        let is_plain = |table: &Table| {
            table.is_as_in_boundary()
                && table.layout.also_under.is_empty()
                && !table.selecting_names().any(|name| boundary.renamed_columns.contains_key(name))
        };
        if tx.tables.iter().all(|activity| is_plain(&activity.table)) {
            return None;
        }
        let shown: Vec<_> =
            tx.tables.iter().map(|it| self.show_table(&it.table, boundary)).collect();
        let tables: Vec<_> = shown.iter().map(|it| (it.table.clone(), &it.places[..])).collect();
        Some((tx.recast(&tables), shown))
    }

    pub fn show_table(&mut self, table: &Table, boundary: &Boundary) -> Arc<Shown> {
        let key = (table.id, self.root_of(&table.layout, boundary));
        if let Some(shown) = self.shown.get(&key) {
            return shown.clone();
        }
        if self.shown.len() == MAX_REMEMBERED_TABLES {
            self.shown.clear();
        }
        let (layout, places, doubts) =
            self.rename(table.name_in_boundary(), &table.layout, boundary);
        let shown = Arc::new(Shown { table: Table::new(layout), places, doubts });
        self.shown.insert(key, shown.clone());
        shown
    }

    fn root_of(&self, layout: &Layout, boundary: &Boundary) -> Option<String> {
        let among = |named: &BTreeSet<String>| layout.ancestors().find(|it| named.contains(*it));
        let is_writable = |name: &&str| boundary.writable_tables.iter().any(|it| it == name);
        let writable = || layout.ancestors().filter(|_| self.reads_writable).find(is_writable);
        let named = [&self.in_call, &self.configured, &self.ever].into_iter().find_map(among);
        named.or_else(writable).or(layout.root.as_deref()).map(str::to_owned)
    }

    /// The ancestors of a table that the plugin has named, but was not shown it under.
    pub fn unshown_ancestors<'a>(&self, table: &'a Table, shown: &Table) -> Vec<&'a str> {
        let unshown =
            table.layout.ancestors().filter(|it| Some(*it) != shown.layout.root.as_deref());
        unshown.filter(|ancestor| self.ever.contains(*ancestor)).collect()
    }

    /// Whether only an earlier call named it. The plugin may have cached it, or forgotten it.
    pub fn is_from_earlier_call(&self, table: &str) -> bool {
        !self.in_call.contains(table) && !self.configured.contains(table)
    }

    /// The boundary's tables.
    pub fn layouts(&self, boundary: &Boundary) -> Vec<Layout> {
        boundary.tables.iter().map(|(name, layout)| self.rename(name, layout, boundary).0).collect()
    }

    fn rename(
        &self,
        table: &str,
        real: &Layout,
        boundary: &Boundary,
    ) -> (Layout, Vec<usize>, Vec<Option<Doubt>>) {
        let aliases = self.aliases(table, real, boundary);
        let claimed: HashSet<_> = aliases.values().copied().collect();
        let mut layout = Layout { root: self.root_of(real, boundary), ..Layout::default() };
        let in_boundary = boundary.tables.get(table).filter(|_| real.known_as.is_some());
        layout.schema.clone_from(&in_boundary.unwrap_or(real).schema);
        layout.name.clone_from(&in_boundary.unwrap_or(real).name);

        let certain: HashSet<_> =
            real.columns.iter().filter(|it| !it.uncertain).map(Column::name_in_boundary).collect();
        let (mut places, mut doubts, mut place_of) = (Vec::new(), Vec::new(), HashMap::new());
        for column in &real.columns {
            let current = column.name_in_boundary();
            let name_taken = claimed.contains(current);
            let name = match aliases.get(current) {
                _ if column.uncertain && certain.contains(current) => format!("{current} (other)"),
                Some(alias) => (*alias).to_owned(),
                None if name_taken => format!("{current} (new)"),
                None => current.to_owned(),
            };
            let place = *place_of.entry(name.clone()).or_insert(layout.columns.len());
            if place == layout.columns.len() {
                layout.columns.push(Column::new(name, column.type_name.clone()));
            }
            places.push(place);
            let uncertain = column.uncertain.then_some(Doubt::Uncertain);
            doubts.push(uncertain.or(name_taken.then_some(Doubt::NameTaken)));
        }
        let shown_name =
            |key: &String| Some(layout.columns[places[real.position(key)?]].name.clone());
        layout.key =
            real.key.iter().map(|key| shown_name(key).unwrap_or_else(|| key.clone())).collect();
        (layout, places, doubts)
    }

    /// For each column that the plugin knows by another name than the boundary does, that name.
    fn aliases<'a>(
        &self,
        table: &str,
        layout: &Layout,
        boundary: &'a Boundary,
    ) -> HashMap<&'a str, &'a str> {
        let mut claims = Vec::new();
        for (current, renamed) in renamed_columns(table, layout, boundary) {
            let former = renamed.former.iter().find(|former| former.until > self.as_of);
            claims.extend(former.map(|former| (former.until, &*former.name, current, renamed)));
        }
        // Of two columns that had one name in turn, the plugin knew the first.
        claims.sort_by_key(|(until, former, current, _)| (*until, *former, *current));
        let mut claimed = HashSet::new();
        claims.retain(|(_, former, ..)| claimed.insert(*former));
        // A column that took the name of one that is now gone is its successor, and shown as such.
        claims.retain(|(_, _, current, renamed)| !renamed.reuses_name || claimed.contains(current));
        let differing = claims.into_iter().filter(|(_, former, current, _)| former != current);
        differing.map(|(_, former, current, _)| (current, former)).collect()
    }

    /// Settings mean a column by the name that the plugin knows. Text from a transaction, such as a
    /// footprint, means it by its name now. Either may use the other, or a name from before.
    pub fn resolve_column(
        &self,
        table: &str,
        typed: &str,
        occasion: Occasion,
        boundary: &Boundary,
    ) -> Result<String, String> {
        let Some(real) = boundary.tables.get(table).filter(|_| boundary.renames > 0) else {
            return boundary.resolve_column(table, typed);
        };
        let wanted = name::column(typed)?;
        let (shown, places, _) = self.rename(table, real, boundary);
        let as_known = shown.position(&wanted);
        let as_now = real.position(&wanted).map(|position| places[position]);
        let last_holder =
            renamed_columns(table, real, boundary).into_iter().filter_map(|(current, renamed)| {
                Some((renamed.former.iter().rfind(|former| former.name == wanted)?.until, current))
            });
        let as_before =
            last_holder.max().and_then(|(_, current)| Some(places[real.position(current)?]));
        let place = match occasion {
            Occasion::Configuring => as_known.or(as_now),
            Occasion::Checking => as_now.or(as_known),
        };
        match place.or(as_before) {
            Some(place) => Ok(shown.columns[place].name.clone()),
            None => boundary.resolve_column(table, typed),
        }
    }
}

/// A partition that is newer than a rename has it from its ancestors.
fn renamed_columns<'a>(
    table: &str,
    layout: &Layout,
    boundary: &'a Boundary,
) -> HashMap<&'a str, &'a Renamed> {
    let mut all = HashMap::new();
    for name in layout.ancestors().chain([table]) {
        for (current, renamed) in boundary.renamed_columns.get(name).into_iter().flatten() {
            all.entry(current.as_str()).or_insert(renamed);
        }
    }
    all
}

#[cfg(test)]
mod tests;
