//! Reads one transaction's entries: extends the trails, and judges what the commands did.

use std::collections::{BTreeMap, BTreeSet};

use super::effects::Effects;
use super::lineage::Lineage;
use super::state::LogState;
use super::trail::Step;
use crate::boundary::ddl_log::entry::{Addition, Dropped, Ended, Entry, Moment, REWRITES_VALUES};
use crate::boundary::ddl_log::facts::{Facts, Subject, TableFacts, Version};
use crate::boundary::gap_code as code;
use crate::boundary::tracker::differences::Happening;
use crate::boundary::tracker::gaps::Suspicion;
use crate::boundary::tracker::known::Named;
use crate::boundary::tracker::table::KnownTable;
use crate::evidence::name::TableName;

/// How commands that have yet to end found their subjects, by their call.
pub type Started = BTreeMap<String, BTreeMap<Subject, Facts>>;

pub struct Reader<'a> {
    pub log: &'a mut LogState,
    pub started: &'a mut Started,
    pub dropped_tables: &'a mut BTreeSet<TableName>,
    pub tables: &'a BTreeMap<u32, KnownTable>,
    pub named: &'a Named,
    pub maintenance_roles: &'a [String],
    pub xid: u64,
}

/// A reader in the middle of its transaction.
struct Progress<'a> {
    reader: Reader<'a>,
    effects: Effects,
    /// The tables that were hidden after some command, with how, and by whom.
    bent: BTreeMap<u32, (Suspicion, String)>,
    role: String,
    is_read_committed: bool,
}

impl Reader<'_> {
    /// `truncated` are the tables that it truncated.
    pub fn read(self, entries: Vec<Entry>, truncated: &BTreeSet<u32>) -> Effects {
        let (effects, bent, role) = (Effects::default(), BTreeMap::new(), String::new());
        let mut progress = Progress { reader: self, effects, bent, role, is_read_committed: true };
        truncated.iter().for_each(|oid| progress.note_new_file(*oid));
        entries.into_iter().for_each(|entry| progress.take(entry));
        truncated.iter().for_each(|oid| progress.note_new_file(*oid));
        progress.finish()
    }
}

impl Progress<'_> {
    fn now(&self) -> Lineage<'_> {
        Lineage::now(&self.reader.log.trails, self.reader.named)
    }

    fn head(&self, subject: Subject) -> Option<&Facts> {
        self.reader.log.trails.get(&subject)?.head()
    }

    fn step(&mut self, subject: Subject) -> &mut Step {
        let step = self.reader.log.trails.entry(subject).or_default().step(self.reader.xid);
        step.is_broken |= !self.is_read_committed;
        step
    }

    /// Whether its changes were being claimed. The config may name a table long before the stream
    /// comes to where it was published.
    fn is_covered(&self, oid: u32) -> bool {
        let Reader { log, named, xid, dropped_tables, .. } = &self.reader;
        let earlier = Lineage { trails: &log.trails, named, sees: &|other| other != *xid };
        let mut line = self.now().named_line(oid).into_iter();
        line.any(|(oid, table)| {
            earlier.member(oid).is_some() || dropped_tables.contains(&table.name)
        })
    }

    /// The table, if it is covered, and otherwise those below it that the config names.
    fn covered_tops(&self, oid: u32) -> Vec<u32> {
        if self.is_covered(oid) {
            return vec![oid];
        }
        let tables = self.reader.log.trails.keys().filter_map(|subject| match subject {
            Subject::Table(table) => Some(*table),
            _ => None,
        });
        let is_below = |table: &u32| self.now().line(*table).iter().any(|(above, _)| *above == oid);
        let is_named = |table: &u32| {
            self.now().table(*table).is_some_and(|it| self.reader.named.contains(&it.name))
        };
        tables
            .filter(|table| is_named(table) && is_below(table) && self.is_covered(*table))
            .collect()
    }

    /// Values changed, and the stream has no images of that.
    fn lose(&mut self, code: &'static str, tables: Vec<String>, what: &str) {
        let is_routine = self.reader.maintenance_roles.contains(&self.role);
        self.effects.tables.extend(tables.iter().cloned());
        self.effects.lose(code, is_routine, tables, format!("{} {what}", self.role));
    }

    fn take(&mut self, Entry { role, command, call, is_read_committed, is_init, event }: Entry) {
        self.role = role;
        self.is_read_committed = is_read_committed;
        match event {
            Moment::Start { facts } => {
                self.reader.started.insert(call, facts.into_subjects().collect());
            }
            Moment::Rewrite { table, reason } => self.take_rewrite(table, reason),
            Moment::Drop(mut dropped) => {
                self.effects.ran(&self.role, &command, std::mem::take(&mut dropped.objects));
                self.take_drop(&dropped, &call);
            }
            Moment::End(mut ended) => {
                let found = self.reader.started.remove(&call).unwrap_or_default();
                let mut objects = std::mem::take(&mut ended.objects);
                if command == "ALTER SCHEMA" {
                    self.take_schema_names(&ended, &found);
                }
                // Postgres names nothing for a grant, and only the parent for an attach.
                let changed = self.take_end(ended, &found, is_init);
                let is_listed =
                    |name: &String| objects.iter().any(|it| it.replace('"', "") == *name);
                let unlisted: Vec<_> =
                    changed.into_iter().filter(|name| !is_listed(name)).collect();
                objects.extend(unlisted);
                self.effects.ran(&self.role, &command, objects);
            }
        }
    }

    fn note_new_file(&mut self, oid: u32) {
        if self.now().table(oid).is_some() && self.now().member(oid).is_none() {
            self.step(Subject::Table(oid)).may_move = true;
        }
    }

    fn take_rewrite(&mut self, oid: u32, reason: u8) {
        self.note_new_file(oid);
        if reason & REWRITES_VALUES != 0 && self.is_covered(oid) {
            let line = self.now().named_line(oid);
            let top = line.last().map(|(_, table)| table.name.to_string()).unwrap_or_default();
            let what = format!("had the values of {top} rewritten");
            self.lose(code::TABLE_REWRITTEN, self.now().names_for_gap(oid), &what);
        }
    }

    fn take_drop(&mut self, dropped: &Dropped, call: &str) {
        let gone: BTreeSet<_> =
            dropped.tables.iter().copied().filter(|oid| self.now().table(*oid).is_some()).collect();
        for &oid in &gone {
            let (above, table) = (self.now().watched_ancestors(oid), self.now().line(oid)[0].1);
            let (name, subject) = (table.name.clone(), Subject::Table(oid));
            if self.is_covered(oid) && above.is_disjoint(&gone) {
                let is_named = self.reader.named.contains(&name);
                let code = if is_named { code::TABLE_REPLACED } else { code::PARTITIONS_CHANGED };
                self.lose(code, self.now().names_for_gap(oid), &format!("dropped {name}"));
            }
            let found = self.reader.started.get(call).and_then(|found| found.get(&subject));
            let is_broken = !self.was_found_as_left(subject, found) && !self.is_outsider(subject);
            self.step(subject).is_broken |= is_broken;
            if self.reader.named.contains(&name) {
                self.reader.dropped_tables.insert(name);
            }
        }
        for oid in gone {
            self.step(Subject::Table(oid)).facts = None;
            if self.now().member(oid).is_some() {
                self.step(Subject::Member(oid)).facts = None;
            }
        }
        for (row, table) in &dropped.members {
            let is_ours =
                |oid: &u32| self.now().member(*oid).is_some_and(|it| it.version.0 == *row);
            let Some(oid) = table.filter(is_ours) else { continue };
            self.step(Subject::Member(oid)).facts = None;
            // A partition is still published with its parent, but has lost what stops SET UNLOGGED.
            if !self.note_bend(oid) && self.is_covered(oid) {
                self.step(Subject::Member(oid)).is_broken = true;
            }
        }
    }

    /// The start of a command describes no table that is outside every hierarchy and publication.
    fn is_outsider(&self, subject: Subject) -> bool {
        let Subject::Table(oid) = subject else { return false };
        let is_alone = |table: &TableFacts| table.parents.is_empty() && !table.has_children;
        self.now().member(oid).is_none() && self.now().table(oid).is_some_and(is_alone)
    }

    fn was_found_as_left(&self, subject: Subject, found: Option<&Facts>) -> bool {
        let is_named = matches!(subject, Subject::Table(oid) if self.now().member(oid).is_some());
        let trail = self.reader.log.trails.get(&subject);
        trail.zip(found).is_some_and(|(trail, found)| trail.leads_to(found, is_named))
    }

    /// Returns the names of what it changed in the boundary.
    fn take_end(
        &mut self,
        ended: Ended,
        found: &BTreeMap<Subject, Facts>,
        is_init: bool,
    ) -> Vec<String> {
        let publication = self.reader.log.publication;
        let mut additions: Vec<_> = ended.members.into_iter().flatten().collect();
        additions.retain(|addition| addition.publication == publication);
        let tables: Vec<_> = ended.facts.tables.keys().copied().collect();
        let stood: Vec<_> = tables.iter().map(|oid| self.standing(*oid)).collect();
        let newcomers = self.newcomers(&ended.facts.tables, &ended.own, &additions);

        let (mut changed, mut names) = (BTreeSet::new(), Vec::new());
        for (subject, facts) in ended.facts.into_subjects() {
            let found = found.get(&subject);
            if let (Some(Facts::Type(old)), Facts::Type(new), Subject::Type(oid)) =
                (found, &facts, subject)
                && let Some(what) = old.redefinition(new)
            {
                self.take_redefinition(
                    oid,
                    &format!("altered the type {}, which {what}", new.name),
                );
            }
            if self.head(subject).is_none() && newcomers.contains(&subject) {
                self.take_newcomer(subject, facts);
                changed.insert(subject);
            } else if self.is_changed_by_command(subject, found, &facts, &ended.own) {
                if let (Subject::Schema(_), Facts::Object(schema)) = (subject, &facts) {
                    names.push(schema.name.clone());
                }
                self.take_change(subject, found, facts, &ended.own);
                changed.insert(subject);
            }
        }
        additions.iter().for_each(|addition| self.take_addition(addition, is_init));
        for (oid, stood) in tables.into_iter().zip(stood) {
            self.take_move(oid, stood, !ended.empty.contains(&oid));
            self.note_bend(oid);
            if changed.contains(&Subject::Table(oid)) && !self.now().named_line(oid).is_empty() {
                names.extend(self.now().table(oid).map(|table| table.name.to_string()));
                self.effects.tables.extend(self.now().names_for_gap(oid));
            }
        }
        names
    }

    /// The tables that it brings to the boundary's notice, whether or not they have a trail.
    fn newcomers(
        &self,
        tables: &BTreeMap<u32, TableFacts>,
        own: &[u32],
        additions: &[Addition],
    ) -> BTreeSet<Subject> {
        let mut found: BTreeSet<_> = additions.iter().map(|addition| addition.table).collect();
        for (oid, table) in tables {
            let joins = |(parent, link): &(u32, Version)| {
                own.contains(&link.xmin) && self.now().table(*parent).is_some()
            };
            if table.parents.iter().any(joins) || self.reader.named.contains(&table.name) {
                found.insert(*oid);
            }
        }
        let mut is_growing = true;
        while std::mem::take(&mut is_growing) {
            for (oid, table) in tables {
                if table.parents.iter().any(|(parent, _)| found.contains(parent)) {
                    is_growing |= found.insert(*oid);
                }
            }
        }
        found.into_iter().map(Subject::Table).collect()
    }

    fn take_newcomer(&mut self, subject: Subject, facts: Facts) {
        let name = facts.table().map(|table| table.name.clone());
        self.step(subject).facts = Some(facts);
        if let Some(name) = name.filter(|name| self.reader.dropped_tables.contains(name)) {
            self.distrust_name(subject, &name);
        }
    }

    /// A command's words also bring in what it never touched, and others may have changed that.
    fn is_changed_by_command(
        &self,
        subject: Subject,
        found: Option<&Facts>,
        facts: &Facts,
        own: &[u32],
    ) -> bool {
        let Some(head) = self.head(subject) else { return false };
        let is_ours = facts.is_written_by(own) || matches!(facts, Facts::Type(_));
        let may_move = found.is_none() || !facts.is_written_by(own);
        is_ours
            && (!head.carry_on_as(facts, may_move)
                || head != facts && found.is_some_and(|it| it != facts))
    }

    fn take_change(&mut self, subject: Subject, found: Option<&Facts>, facts: Facts, own: &[u32]) {
        let Some(head) = self.head(subject).cloned() else { return };
        let mut earlier = head.versions();
        earlier.extend(found.iter().flat_map(|found| found.versions()));
        if head.table().is_some_and(|table| table.is_partition) {
            earlier.extend(facts.table().iter().flat_map(|table| table.dropped_versions()));
        }
        let is_accounted_for = |version: &&Version| {
            own.contains(&version.xmin) || earlier.iter().any(|it| it.is(version))
        };
        let is_whole =
            self.was_found_as_left(subject, found) && facts.versions().iter().all(is_accounted_for);
        let is_outsider = found.is_none() && self.is_outsider(subject);
        let step = self.step(subject);
        step.is_broken |= !is_whole && !is_outsider;
        step.may_move = false;
        step.facts = Some(facts.clone());
        match (subject, &head, &facts) {
            (Subject::Table(oid), Facts::Table(old), Facts::Table(new)) => {
                self.take_names(oid, old, new)
            }
            (_, Facts::Object(old), Facts::Object(new))
                if old.name != new.name || !new.is_whole =>
            {
                self.step(subject).is_broken = true;
            }
            _ => {}
        }
    }

    fn take_names(&mut self, oid: u32, old: &TableFacts, new: &TableFacts) {
        let subject = Subject::Table(oid);
        let reused = self.reader.log.trails.entry(subject).or_default().follow_names(old, new);
        if let Some(column) = reused {
            let what = format!("gave the name {column} to another column of {}", new.name);
            for table in self.covered_tops(oid) {
                self.lose(code::TABLE_REWRITTEN, self.now().names_for_gap(table), &what);
            }
        }
        for name in [&old.name, &new.name].into_iter().filter(|_| old.name != new.name) {
            if self.reader.named.contains(name) {
                self.distrust_name(subject, name);
            }
        }
    }

    /// A schema that is renamed can bring a table to the name of one that was dropped.
    fn take_schema_names(&mut self, ended: &Ended, found: &BTreeMap<Subject, Facts>) {
        for (oid, schema) in &ended.facts.schemas {
            if matches!(found.get(&Subject::Schema(*oid)), Some(Facts::Object(old)) if old.name == schema.name)
            {
                continue;
            }
            for name in self.reader.dropped_tables.iter().filter(|it| it.schema == schema.name) {
                let detail = format!(
                    "{} renamed a schema to {}, which may hold {name}",
                    self.role, schema.name
                );
                self.effects.holes.push(Suspicion {
                    code: code::TABLE_REPLACED,
                    tables: vec![name.to_string()],
                    detail,
                });
            }
        }
    }

    /// Policies and the config go by a watched table's name, so its moving is never explained.
    fn distrust_name(&mut self, subject: Subject, name: &TableName) {
        let what = format!("the name {name} passed to or from another table");
        let step = self.step(subject);
        step.is_broken = true;
        step.doubt = Some(Happening::new(code::TABLE_REPLACED, vec![name.to_string()], what));
    }

    fn take_redefinition(&mut self, oid: u32, what: &str) {
        let holds = |table: &KnownTable| {
            table
                .states()
                .flat_map(|state| &state.columns)
                .any(|column| column.made_of.contains(&oid))
        };
        let holders =
            self.reader.tables.iter().filter(|(oid, it)| holds(it) && self.is_covered(**oid));
        let names: BTreeSet<_> =
            holders.flat_map(|(oid, _)| self.now().names_for_gap(*oid)).collect();
        if names.is_empty() {
            // A column that no look has seen yet may have it.
            self.step(Subject::Type(oid)).is_broken = true;
        } else {
            self.lose(code::TABLE_REWRITTEN, names.into_iter().collect(), what);
        }
    }

    fn take_addition(&mut self, &Addition { table: oid, member, .. }: &Addition, is_init: bool) {
        let Some(name) = self.now().table(oid).map(|table| table.name.to_string()) else { return };
        let is_init = is_init && !member.narrowed;
        let (was_member, is_covered) = (self.now().member(oid).is_some(), self.is_covered(oid));
        let step = self.step(Subject::Member(oid));
        step.facts = Some(Facts::Member(member));
        step.is_broken |= was_member || !is_covered && !is_init;
        if is_init && !is_covered {
            let what = format!("{} published {name} with `init`", self.role);
            self.effects.lose(code::PUBLICATION_CHANGED, true, vec![name.clone()], what);
            self.effects.additions.push(name);
        }
    }

    /// Its ancestors inside the boundary, and how a gap would name it, if its changes are claimed.
    fn standing(&self, oid: u32) -> Option<(BTreeSet<u32>, Vec<String>)> {
        self.is_covered(oid)
            .then(|| (self.now().watched_ancestors(oid), self.now().names_for_gap(oid)))
    }

    /// Rows come and go with a partition or child.
    fn take_move(
        &mut self,
        oid: u32,
        stood: Option<(BTreeSet<u32>, Vec<String>)>,
        is_filled: bool,
    ) {
        let Some(name) = self.now().table(oid).map(|table| table.name.to_string()) else { return };
        let ((above, names), (now_above, now_names)) =
            (stood.unwrap_or_default(), self.standing(oid).unwrap_or_default());
        if !above.is_subset(&now_above) {
            self.lose(code::PARTITIONS_CHANGED, names, &format!("detached {name}"));
        }
        if !now_above.is_subset(&above) {
            let what = format!("{name} became a partition or child");
            let doubt = Happening::new(code::PARTITIONS_CHANGED, now_names.clone(), what);
            self.step(Subject::Table(oid)).doubt.get_or_insert(doubt);
            if is_filled {
                self.lose(
                    code::PARTITIONS_CHANGED,
                    now_names,
                    &format!("attached {name}, with rows in it"),
                );
            }
        }
    }

    /// Returns whether the table is hidden now.
    fn note_bend(&mut self, oid: u32) -> bool {
        let Some(bend) = self.bend(oid) else { return false };
        self.bent.entry(oid).or_insert((bend, self.role.clone()));
        true
    }

    fn bend(&self, oid: u32) -> Option<Suspicion> {
        let now = self.now();
        let (how, name) = (now.bend(oid).filter(|_| self.is_covered(oid))?, &now.table(oid)?.name);
        let is_named = self.reader.named.contains(name);
        let code = if is_named { code::PUBLICATION_CHANGED } else { code::PARTITIONS_CHANGED };
        Some(Suspicion { code, tables: now.names_for_gap(oid), detail: format!("{name} {how}") })
    }

    fn finish(mut self) -> Effects {
        for (oid, (Suspicion { code, tables, detail }, role)) in std::mem::take(&mut self.bent) {
            self.effects.tables.extend(tables.iter().cloned());
            match self.bend(oid) {
                Some(hole) => {
                    let detail = format!("{role} left {}", hole.detail);
                    self.effects.holes.push(Suspicion { detail, ..hole });
                }
                None => self.effects.lose(
                    code,
                    false,
                    tables,
                    format!("{role} had {detail} for a while"),
                ),
            }
        }
        self.effects
    }
}
