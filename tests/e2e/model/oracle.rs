//! Holds the evidence against the diary: the rows, and the policies.
//!
//! Each statement is checked on its own, from the real rows before it. By induction that rebuilds
//! every table from its starting rows, and it makes a gap cover the very commit that differs.
//!
//! A table counts while the config watches it, and a policy while it is loaded and its names mean
//! what they did. Within that, each exception is marked "no trace", and is on that list in
//! `docs/boundary.md`.

use std::collections::{BTreeMap, BTreeSet};

use super::evidence::{Evidence, is_same};
use super::script::Policies;
use super::snapshot::{Oid, Snapshot};
use super::stage::{Committed, Entry, Statement};

/// How often each check had something to bite on.
#[derive(Debug, Default)]
pub struct Counts {
    pub rebuilt: u64,
    pub covered_by_a_gap: u64,
    pub breaches_caught: u64,
    pub secrets: u64,
    pub narrow_gaps: u64,
}

/// The policies in force, by what their names meant when they were loaded.
#[derive(Default)]
struct Rules {
    tables: BTreeMap<String, Oid>,
    guarded: Option<(Oid, u16)>,
    append_only: Vec<Oid>,
    unloaded: BTreeSet<&'static str>,
}

impl Rules {
    fn of(policies: &Policies, state: &Snapshot) -> Self {
        let guarded_table = policies.guarded.rsplit_once('.').unwrap().0;
        let names = policies.append_only.iter().map(String::as_str).chain([guarded_table]);
        Self {
            tables: names.filter_map(|name| Some((name.to_owned(), state.named(name)?))).collect(),
            guarded: state.column_named(&policies.guarded),
            append_only: policies.append_only.iter().filter_map(|it| state.named(it)).collect(),
            unloaded: BTreeSet::new(),
        }
    }

    /// A policy names a table as the config does, so it moves to whichever table takes the name.
    fn forget_replaced(&mut self, state: &Snapshot) {
        for (name, oid) in &self.tables {
            if state.named(name).is_some_and(|holder| holder != *oid) {
                self.guarded.take_if(|(guarded, _)| guarded == oid);
                self.append_only.retain(|table| table != oid);
            }
        }
    }
}

/// All that happened between two certain looks.
struct Stretch<'a> {
    first: &'a Snapshot,
    last: &'a Snapshot,
    transactions: Vec<&'a Committed>,
    /// The names that were watched throughout.
    watched: Vec<String>,
    evidence: &'a Evidence,
}

pub fn check(diary: &[Entry], evidence: &Evidence, counts: &mut Counts) -> Result<(), String> {
    let (mut last_look, mut rules) = (None, Rules::default());
    let (mut watched, mut throughout, mut transactions) = (Vec::new(), Vec::new(), Vec::new());
    for entry in diary {
        match entry {
            Entry::Committed(tx) => transactions.push(tx),
            Entry::Watched(tables) => {
                watched.clone_from(tables);
                throughout.retain(|name| tables.contains(name));
            }
            Entry::Loaded(policies) => {
                rules =
                    last_look.map_or_else(Rules::default, |(state, _)| Rules::of(policies, state));
            }
            Entry::Unloaded(plugin) => drop(rules.unloaded.insert(plugin)),
            Entry::Concealed(..) => {}
            Entry::Looked { state, wal } => {
                let transactions = std::mem::take(&mut transactions);
                let watched = std::mem::replace(&mut throughout, watched.clone());
                if let Some((first, since)) = last_look.replace((&**state, *wal)) {
                    let stretch = Stretch { first, last: state, transactions, watched, evidence };
                    stretch.check_members((since, *wal))?;
                    stretch.check_columns((since, *wal))?;
                    stretch.check(&mut rules, counts)?;
                }
            }
        }
    }
    Ok(())
}

impl Stretch<'_> {
    fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.transactions.iter().flat_map(|tx| &tx.statements)
    }

    /// Rows join or leave a watched table with its partitions and children, or when it is replaced.
    fn check_members(&self, wal: (u64, u64)) -> Result<(), String> {
        for name in &self.watched {
            if self.evidence.has_log {
                self.check_moves(name)?;
                continue;
            }
            let members = |state: &Snapshot| state.named(name).map(|oid| state.family(oid));
            if members(self.first) != members(self.last) && !self.evidence.has_gap_in(wal) {
                return Err(format!(
                    "rows: {name} is made of other tables now, and there is no gap"
                ));
            }
        }
        Ok(())
    }

    /// With the DDL log, an empty table may join, and any other move is in a gap of its own commit.
    fn check_moves(&self, name: &str) -> Result<(), String> {
        let members =
            |state: &Snapshot| state.named(name).map(|oid| state.family(oid)).unwrap_or_default();
        let (first, last) = (members(self.first), members(self.last));
        for tx in self.transactions.iter().filter(|tx| !self.evidence.has_gap_in(tx.wal)) {
            for Statement { sql, before, after, .. } in &tx.statements {
                let (old, new) = (members(before), members(after));
                let left = old.difference(&new).filter(|oid| !before.tables[oid].rows.is_empty());
                let joined = new.difference(&old).filter(|oid| !after.tables[oid].rows.is_empty());
                let shows = |oid: &Oid| {
                    self.evidence.is_fully_logged || first.contains(oid) != last.contains(oid)
                };
                if left.chain(joined).any(shows) {
                    return Err(format!(
                        "rows: `{sql}` moves rows in or out of {name}, and there is no gap"
                    ));
                }
            }
        }
        Ok(())
    }

    /// What is allowed for a change of columns is allowed only because that change is recorded.
    fn check_columns(&self, wal: (u64, u64)) -> Result<(), String> {
        let tops = self.watched.iter().filter_map(|name| self.last.named(name));
        for table in tops.flat_map(|top| self.last.family(top)).map(|oid| &self.last.tables[&oid]) {
            if !self.evidence.lists_columns_of(table) && !self.evidence.has_gap_in(wal) {
                return Err(format!("columns: no boundary has those of {}", table.name));
            }
        }
        Ok(())
    }

    fn check(&self, rules: &mut Rules, counts: &mut Counts) -> Result<(), String> {
        let mut holders: BTreeMap<_, _> =
            self.watched.iter().map(|it| (it, self.first.named(it))).collect();
        // The columns that the evidence has held a value of.
        let mut shown: BTreeSet<_> = (self.first.tables.iter())
            .flat_map(|(oid, table)| table.columns.keys().map(|attnum| (*oid, *attnum)))
            .collect();
        for tx in &self.transactions {
            let start = &tx.statements[0].before;
            for (name, holder) in &mut holders {
                *holder = start.named(name).filter(|oid| start.tables[oid].published).or(*holder);
            }
            for (index, statement) in tx.statements.iter().enumerate() {
                let Statement { sql, before, after, .. } = statement;
                // A table that lost its name stays watched until another is published under it.
                let named = self.watched.iter().filter_map(|name| before.named(name));
                let tops: Vec<_> = named.chain(holders.values().flatten().copied()).collect();
                for oid in
                    tops.into_iter().flat_map(|top| before.family(top)).collect::<BTreeSet<_>>()
                {
                    if !after.tables.contains_key(&oid) || self.passes_unseen(oid, statement) {
                        continue;
                    }
                    let difference = self.difference(oid, tx, index, &shown);
                    let changed = before.tables[&oid].rows != after.tables[&oid].rows;
                    match difference {
                        Some(_) if self.evidence.has_gap_in(tx.wal) => counts.covered_by_a_gap += 1,
                        Some(what) => {
                            return Err(format!(
                                "rows: after `{sql}`, {what}, and there is no gap"
                            ));
                        }
                        None if changed && statement.is_write => {
                            counts.rebuilt += 1;
                            shown.extend(after.tables[&oid].columns.keys().map(|it| (oid, *it)));
                        }
                        None => {}
                    }
                    for plugin in breaches(rules, oid, statement) {
                        if self.evidence.has_objection(tx, plugin) {
                            counts.breaches_caught += 1;
                        } else if !self.evidence.has_gap_in(tx.wal) {
                            return Err(format!(
                                "policy: `{sql}` breaks {plugin}, which lets it pass"
                            ));
                        }
                    }
                }
            }
            let Some(Statement { after, .. }) = tx.statements.last() else { continue };
            rules.forget_replaced(after);
        }
        Ok(())
    }

    /// No trace: a partition or child that joins and leaves between two looks, unless it is
    /// written and published meanwhile. For a child, not even then once its parent is analyzed.
    fn passes_unseen(&self, oid: Oid, Statement { is_write, before, .. }: &Statement) -> bool {
        if self.evidence.is_fully_logged {
            return false;
        }
        let is_brief = |link: &(Oid, Oid)| {
            [self.first, self.last].iter().all(|look| !look.links_above(link.0).contains(link))
        };
        let was_analyzed = |parent: Oid| {
            let has_children =
                |state: &Snapshot| state.tables.get(&parent).map(|it| it.has_children);
            let forgets = |it: &Statement| has_children(&it.before) > has_children(&it.after);
            !before.tables[&parent].partitioned && self.statements().any(forgets)
        };
        let arrives = *is_write && before.tables[&oid].published;
        let mut brief = before.links_above(oid).into_iter().filter(is_brief);
        brief.any(|(_, parent)| !arrives || was_analyzed(parent))
    }

    fn difference(
        &self,
        oid: Oid,
        tx: &Committed,
        index: usize,
        shown: &BTreeSet<(Oid, u16)>,
    ) -> Option<String> {
        let Statement { is_write, before, after, .. } = &tx.statements[index];
        let (old, new) = (&before.tables[&oid], &after.tables[&oid]);
        let rebuilt = self.evidence.rebuild(old, tx, index);
        if !rebuilt.keys().eq(new.rows.keys()) {
            return Some(format!(
                "{} has the rows {:?}, not {:?}",
                new.name,
                new.rows.keys(),
                rebuilt.keys()
            ));
        }
        // No trace: an enum label that is added and renamed between two looks.
        let is_unseen_rename = |(label, text): (&Oid, &String)| {
            !self.first.labels.contains_key(label) && after.labels.get(label) != Some(text)
        };
        if before.labels.iter().any(is_unseen_rename) {
            return None;
        }
        for (attnum, column) in &old.columns {
            // A recorded change of columns explains values that came with one, or went with one.
            let lasts = self.last.tables.get(&oid).is_none_or(|it| it.columns.contains_key(attnum));
            let is_explained = !is_write && (!lasts || !shown.contains(&(oid, *attnum)));
            // No trace: generated columns, which Postgres 17 and earlier do not send.
            let is_sent = !column.generated || self.evidence.sends_generated;
            if is_explained || !is_sent || !new.columns.contains_key(attnum) {
                continue;
            }
            for (key, row) in &new.rows {
                let (kept, real) = (&rebuilt[key][attnum], &row[attnum]);
                if !is_same(kept, real) {
                    return Some(format!(
                        "{} of row {key} in {} is {real:?}, not {kept:?}",
                        column.name, new.name
                    ));
                }
            }
        }
        None
    }
}

/// The loaded plugins whose policy a statement breaks in this table.
fn breaches(rules: &Rules, oid: Oid, statement: &Statement) -> Vec<&'static str> {
    let Statement { is_write, before, after, .. } = statement;
    let (old, new) = (&before.tables[&oid], &after.tables[&oid].rows);
    let mut plugins = Vec::new();
    let loses_rows = old.rows.iter().any(|(key, row)| new.get(key) != Some(row));
    if loses_rows && rules.append_only.iter().any(|table| before.family(*table).contains(&oid)) {
        plugins.push("append-only");
    }
    let guarded = rules.guarded.into_iter().flat_map(|column| before.counterparts(column));
    for (_, attnum) in
        guarded.filter(|(table, attnum)| *table == oid && !old.columns[attnum].generated)
    {
        let differs = |(key, row): (&String, &super::snapshot::Row)| {
            new.get(key).is_some_and(|now| now.get(&attnum) != row.get(&attnum))
        };
        if statement.sql.starts_with("UPDATE") && old.rows.iter().any(differs) {
            plugins.extend(["column-guard", "mirror"]);
        }
    }
    plugins.retain(|plugin| *is_write && !rules.unloaded.contains(plugin));
    plugins
}
