//! Makes up the next step from what the database holds now.
//!
//! It knows statements, not tricks. Names come from small pools, so they collide and are reused, and
//! a statement that can be undone leaves its opposite to be run at some later moment.

use std::collections::VecDeque;

use super::script::{Policies, Step};
use super::snapshot::{Oid, Snapshot, Table};
use crate::prelude::begin_action;

pub const WATCHABLE: [&str; 7] =
    ["app.orders", "crm.people", "app.top", "app.middle", "crm.mother", "crm.father", "app.spare"];
pub const COLUMNS: [&str; 5] = ["a", "b", "c", "ssn", "x"];
const SCHEMAS: [&str; 3] = ["app", "crm", "old"];
const TABLES: [&str; 8] = ["orders", "people", "top", "middle", "low", "kid", "new", "aside"];
const LABELS: [&str; 5] = ["calm", "cross", "glad", "sad", "wry"];
const TYPES: [&str; 9] =
    ["text", "text", "varchar", "int", "numeric", "mood", "temper", "mood[]", "pair"];
const PUBLICATION: &str = "ALTER PUBLICATION deedglass_pub";
const KEYS: u32 = 24;

pub struct Grammar {
    pub random: fastrand::Rng,
    pub tampers_with_log: bool,
    with_ddl: bool,
    version: u32,
    next_value: u32,
    /// Steps tend to stay with one table, or little would ever interact.
    focus: Oid,
    opposites: Vec<String>,
    planned: VecDeque<Step>,
    /// How much of the DDL is about each of columns, tables, hierarchies, schemas, types and the
    /// publication. It differs between scenarios, so that one kind's gaps do not hide another's.
    mix: [u32; 6],
}

/// The config as it stands.
pub struct Lists<'a> {
    pub watched: &'a [String],
    pub sensitive: &'a [String],
}

impl Grammar {
    pub fn new(seed: u64, version: u32, with_ddl: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut mix = [0; 6].map(|_| random.u32(..6).saturating_sub(3));
        mix[random.usize(..8) % 6] += 3;
        Self {
            random,
            tampers_with_log: false,
            with_ddl,
            version,
            next_value: 710_000_000,
            focus: 0,
            opposites: Vec::new(),
            planned: VecDeque::new(),
            mix,
        }
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        self.random.choice(items).expect("something to pick").clone()
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.random.u32(..odds) == 0
    }

    pub fn opening(&mut self, now: &Snapshot) -> Vec<Step> {
        let mut watched = WATCHABLE.map(str::to_owned).to_vec();
        watched.retain(|table| table == "app.orders" || table != "app.spare" && !self.one_in(5));
        let mut sensitive =
            ["crm.people.ssn", "app.top.ssn", "app.middle.a", "crm.mother.a"].to_vec();
        sensitive.retain(|_| self.random.bool());
        let policies = self.policies(now, &watched);
        self.focus = now.column_named(&policies.guarded).map_or(0, |(oid, _)| oid);
        let sensitive = sensitive.into_iter().map(str::to_owned).collect();
        vec![Step::Watch(watched), Step::Conceal(sensitive), Step::Load(policies)]
    }

    pub fn next(&mut self, now: &Snapshot, lists: &Lists<'_>) -> Step {
        if let Some(step) = self.planned.pop_front() {
            return step;
        }
        if now.tables.is_empty() {
            return Step::Look;
        }
        let step = match self.random.u32(..100) {
            0..34 => Step::Write(self.write(now)),
            34..60 if self.with_ddl => match self.ddl(now) {
                sql if sql.contains(" DETACH ") && self.one_in(4) => Step::Concurrently(sql),
                sql => Step::Ddl(sql),
            },
            60..72 if !self.opposites.is_empty() => {
                let last = self.opposites.len() - 1;
                let index = if self.one_in(4) { self.random.usize(..=last) } else { last };
                Step::Ddl(self.opposites.remove(index))
            }
            34..76 => Step::Write(self.write(now)),
            _ => return self.operate(now, lists),
        };
        if !self.one_in(3) {
            let end = if self.one_in(25) { Step::Rollback } else { Step::Commit };
            self.planned.push_back(end);
        }
        step
    }

    fn operate(&mut self, now: &Snapshot, lists: &Lists<'_>) -> Step {
        match self.random.u32(..53) {
            48.. => Step::Lag,
            0..7 => Step::Start,
            7..10 => Step::Stop,
            10..13 => Step::Kill,
            13 if self.one_in(3) => Step::RestartServer,
            13..21 => Step::Pause,
            21 => Step::Mistype,
            22..28 => Step::Look,
            // A truncate's lock would keep the tables from being read meanwhile.
            28..31 => match self.write(now) {
                sql if sql.starts_with("TRUNCATE") => Step::Write(sql),
                sql => Step::Hold(sql),
            },
            31..36 => Step::Release,
            36..38 => Step::Init,
            38..40 if self.with_ddl => {
                let table = self.pick(&WATCHABLE[1..]);
                Step::Watch(toggled(lists.watched, table))
            }
            40 => Step::Load(self.policies(now, lists.watched)),
            41..44 if !lists.sensitive.is_empty() => {
                let column = self.pick(lists.sensitive);
                Step::Conceal(toggled(lists.sensitive, &column))
            }
            _ => {
                let table = &self.table(now).name;
                let column = format!("{table}.{}", self.pick(&COLUMNS));
                Step::Conceal(toggled(lists.sensitive, &column))
            }
        }
    }

    fn policies(&mut self, now: &Snapshot, watched: &[String]) -> Policies {
        let families =
            watched.iter().filter_map(|name| now.named(name)).flat_map(|it| now.family(it));
        let tables: Vec<_> = families.map(|oid| &now.tables[&oid]).collect();
        if tables.is_empty() {
            return Policies { guarded: "app.orders.a".into(), append_only: Vec::new() };
        }
        let table = self.pick(&tables);
        let guarded = format!("{}.{}", table.name, self.column(table));
        let append_only =
            (0..self.random.u32(1..4)).map(|_| self.pick(&tables).name.clone()).collect();
        Policies { guarded, append_only }
    }

    /// Mostly the last one, or one of its relatives.
    fn table<'a>(&mut self, now: &'a Snapshot) -> &'a Table {
        let all: Vec<_> = now.tables.keys().copied().collect();
        let mut near: Vec<_> = now.family(self.focus).into_iter().collect();
        near.extend(now.links_above(self.focus).into_iter().map(|(_, parent)| parent));
        self.focus = match self.random.u32(..10) {
            0..6 if all.contains(&self.focus) => self.focus,
            6..9 if !near.is_empty() => self.pick(&near),
            _ => self.pick(&all),
        };
        &now.tables[&self.focus]
    }

    /// Not the key. One that does not exist, if there is no other.
    fn column(&mut self, table: &Table) -> String {
        let columns = table.columns.values().filter(|column| !column.is_key());
        let names: Vec<_> = columns.map(|column| column.name.clone()).collect();
        self.random.choice(names).unwrap_or("x".into())
    }

    /// Nine digits that occur nowhere else, where the type has room for them.
    fn value(&mut self, r#type: &str, now: &Snapshot) -> String {
        self.next_value += 1;
        let label = self.pick(&now.labels.values().collect::<Vec<_>>());
        match r#type {
            _ if self.one_in(12) => "NULL".into(),
            "mood" | "temper" => format!("'{label}'"),
            "mood[]" => format!("'{{{label}}}'"),
            "pair" => {
                format!("'({}{})'", self.next_value, ",".repeat(now.attributes.len().max(1) - 1))
            }
            _ => format!("'{}'", self.next_value),
        }
    }

    fn write(&mut self, now: &Snapshot) -> String {
        let table = self.table(now);
        let (name, key) = (&table.name, table.key());
        let family = now.family(self.focus);
        let keys: Vec<_> = family.iter().flat_map(|oid| now.tables[oid].rows.keys()).collect();
        let which = match self.random.choice(&keys) {
            Some(one) if !self.one_in(3) => format!("{key} = {one}"),
            _ => "true".into(),
        };
        let columns = table.columns.values().filter(|it| !it.is_key() && !it.generated);
        let mut cells: Vec<_> =
            columns.map(|it| (&*it.name, self.value(&it.r#type, now))).collect();
        match self.random.u32(..21) {
            20 => begin_action(&format!("action-{}", self.random.u64(..))),
            0 => format!("TRUNCATE {name}"),
            1..4 if !keys.is_empty() => format!("DELETE FROM {name} WHERE {which}"),
            4 => format!("UPDATE {name} SET {key} = {} WHERE {which}", self.random.u32(..KEYS)),
            5..14 if !keys.is_empty() && !cells.is_empty() => {
                self.random.shuffle(&mut cells);
                cells.truncate(self.random.usize(1..3));
                let cells: Vec<_> =
                    cells.iter().map(|(name, value)| format!("{name} = {value}")).collect();
                format!("UPDATE {name} SET {} WHERE {which}", cells.join(", "))
            }
            _ => {
                let digits =
                    table.bound.iter().flat_map(|it| it.split('\'')).find_map(|it| it.parse().ok());
                let id =
                    digits.map_or(self.random.u32(..16), |low: u32| low + self.random.u32(..4));
                cells.push((key, id.to_string()));
                let (names, values): (Vec<_>, Vec<_>) = cells.into_iter().unzip();
                format!("INSERT INTO {name} ({}) VALUES ({})", names.join(", "), values.join(", "))
            }
        }
    }

    fn ddl(&mut self, now: &Snapshot) -> String {
        let mut ticket = self.random.u32(..self.mix.iter().sum::<u32>());
        let kind = self.mix.iter().position(|&share| match ticket.checked_sub(share) {
            Some(left) => {
                ticket = left;
                false
            }
            None => true,
        });
        let table = self.table(now);
        let (sql, opposite) = match kind {
            _ if self.tampers_with_log && self.one_in(5) => self.of_log(),
            Some(0) => self.of_column(table, now),
            Some(1) => self.of_table(table),
            Some(2) => self.of_hierarchy(table, now),
            Some(3) => self.of_schema(table),
            Some(4) => self.of_type(table, now),
            _ => self.of_publication(table),
        };
        self.opposites.extend(opposite);
        sql
    }

    fn of_column(&mut self, table: &Table, now: &Snapshot) -> (String, Option<String>) {
        let alter = |what: String| format!("ALTER TABLE {} {what}", table.name);
        let (column, other, r#type) = (self.column(table), self.pick(&COLUMNS), self.pick(&TYPES));
        let (key, value) = (table.key(), self.value(r#type, now));
        let rename = |from: &str, to: &str| alter(format!("RENAME {from} TO {to}"));
        let sql = match self.random.u32(..26) {
            0..8 => return (rename(&column, other), Some(rename(other, &column))),
            8 => return (rename(key, "pk"), Some(rename("pk", key))),
            9..14 => {
                let extra = match self.random.u32(..6) {
                    0 | 1 => format!("{type} DEFAULT {value}"),
                    2 => "text DEFAULT md5(random()::text)".into(),
                    3 => format!("int GENERATED ALWAYS AS ({key} + 1) STORED"),
                    _ => r#type.into(),
                };
                return (
                    alter(format!("ADD {other} {extra}")),
                    Some(alter(format!("DROP {other}"))),
                );
            }
            14..16 => {
                return (
                    alter(format!("DROP {column}")),
                    Some(alter(format!("ADD {column} text"))),
                );
            }
            16 => format!("ALTER TABLE ONLY {} DROP {column}", table.name),
            17 | 18 => alter(format!("ALTER {column} TYPE {type} USING {value}::{type}")),
            19 => alter(format!("ALTER {column} TYPE {type}")),
            20 => alter(format!("ALTER {column} SET DEFAULT {value}")),
            21 => alter(format!("ALTER {column} DROP DEFAULT")),
            22 => alter(format!("ALTER {column} DROP EXPRESSION")),
            23 => alter(format!("ALTER {column} SET EXPRESSION AS ({key} + 2)")),
            24 => alter(format!("ALTER {key} TYPE bigint USING {key} + 1")),
            _ => format!("GRANT SELECT ({column}) ON {} TO PUBLIC", table.name),
        };
        (sql, None)
    }

    fn new_name(&mut self, beside: &Table) -> String {
        let (schema, _) = beside.name.split_once('.').expect("a schema");
        format!("{schema}.{}", self.pick(&TABLES))
    }

    /// A table like this one, under a name that is watched or that just came free.
    fn create_like(&mut self, table: &Table) -> (String, Option<String>) {
        let name =
            if self.random.bool() { self.pick(&WATCHABLE).into() } else { self.new_name(table) };
        let create = format!("CREATE TABLE {name} (LIKE {} INCLUDING INDEXES)", table.name);
        (create, Some(format!("DROP TABLE {name}")))
    }

    fn of_table(&mut self, table: &Table) -> (String, Option<String>) {
        let name = &table.name;
        let (schema, short) = name.split_once('.').expect("a schema");
        let (other, elsewhere) = (self.pick(&TABLES), self.pick(&SCHEMAS));
        let alter = |what: &str| format!("ALTER TABLE {name} {what}");
        let (sql, opposite) = match self.random.u32(..17) {
            0..5 => (
                alter(&format!("RENAME TO {other}")),
                format!("ALTER TABLE {schema}.{other} RENAME TO {short}"),
            ),
            5 => (
                alter(&format!("SET SCHEMA {elsewhere}")),
                format!("ALTER TABLE {elsewhere}.{short} SET SCHEMA {schema}"),
            ),
            6 | 7 => (alter("SET UNLOGGED"), alter("SET LOGGED")),
            8 | 9 => (alter("REPLICA IDENTITY DEFAULT"), alter("REPLICA IDENTITY FULL")),
            10..13 => return self.create_like(table),
            13 => return (format!("DROP TABLE {name} CASCADE"), None),
            14 => return (format!("CLUSTER {name} USING {short}_pkey"), None),
            15 => (
                alter(&format!("DROP CONSTRAINT {short}_pkey, ADD UNIQUE ({})", table.key())),
                alter(&format!("ADD PRIMARY KEY ({})", table.key())),
            ),
            _ => return (format!("ANALYZE {name}"), None),
        };
        (sql, Some(opposite))
    }

    fn of_hierarchy(&mut self, table: &Table, now: &Snapshot) -> (String, Option<String>) {
        let other = self.pick(&now.tables.values().collect::<Vec<_>>());
        let (name, new) = (&table.name, self.new_name(table));
        let low = self.random.u32(..KEYS / 4) * 4;
        let bound = match self.random.u32(..3) {
            0 => "DEFAULT".into(),
            _ => format!("FOR VALUES FROM ({low}) TO ({})", low + 4),
        };
        let link = |child: &str, parent: &Table, bound: &str| match &parent.name {
            name if parent.partitioned => (
                format!("ALTER TABLE {name} ATTACH PARTITION {child} {bound}"),
                format!("ALTER TABLE {name} DETACH PARTITION {child}"),
            ),
            name => (
                format!("ALTER TABLE {child} INHERIT {name}"),
                format!("ALTER TABLE {child} NO INHERIT {name}"),
            ),
        };
        let parent = self.random.choice(&table.parents).map(|oid| &now.tables[oid]);
        let unlogged = if self.one_in(6) { "UNLOGGED" } else { "" };
        let (sql, opposite) = match (self.random.u32(..10), parent) {
            (0..5, Some(parent)) => {
                let (attach, detach) =
                    link(name, parent, table.bound.as_deref().unwrap_or_default());
                (detach, attach)
            }
            (0..4, None) => link(name, other, &bound),
            (0..7, _) => link(&other.name, table, &bound),
            _ if table.partitioned => {
                let nested = format!("PARTITION BY RANGE ({})", table.key());
                let nested = if self.one_in(4) { &nested } else { "" };
                let create =
                    format!("CREATE {unlogged} TABLE {new} PARTITION OF {name} {bound} {nested}");
                (create, format!("DROP TABLE {new}"))
            }
            _ => (
                format!(
                    "CREATE {unlogged} TABLE {new} (PRIMARY KEY ({})) INHERITS ({name})",
                    table.key()
                ),
                format!("DROP TABLE {new}"),
            ),
        };
        // The opposite has an opposite too, so that a link can come and go more than once.
        if self.one_in(2) {
            self.opposites.push(sql.clone());
            if self.one_in(2) {
                self.planned.push_back(Step::Look);
            }
        }
        (sql, Some(opposite))
    }

    fn of_schema(&mut self, table: &Table) -> (String, Option<String>) {
        let (schema, _) = table.name.split_once('.').expect("a schema");
        let rename = |from: &str, to: &str| format!("ALTER SCHEMA {from} RENAME TO {to}");
        let (free, other) = (self.pick(&SCHEMAS[..2]), self.pick(&SCHEMAS));
        match self.random.u32(..10) {
            0..3 => (rename(schema, "old"), Some(rename("old", schema))),
            3 => (rename(schema, other), Some(rename(other, schema))),
            4..7 => (format!("CREATE SCHEMA {free}"), Some(format!("DROP SCHEMA {free} CASCADE"))),
            _ => self.create_like(table),
        }
    }

    fn of_type(&mut self, table: &Table, now: &Snapshot) -> (String, Option<String>) {
        let label = self.pick(&now.labels.values().collect::<Vec<_>>());
        let (other, column) = (self.pick(&LABELS), self.pick(&COLUMNS));
        let rename =
            |from: &str, to: &str| format!("ALTER TYPE mood RENAME VALUE '{from}' TO '{to}'");
        match self.random.u32(..11) {
            0..3 => (rename(label, other), Some(rename(other, label))),
            3 => (format!("ALTER TYPE mood ADD VALUE '{other}'"), None),
            4 | 5 => (
                "ALTER TYPE pair ADD ATTRIBUTE three text".into(),
                Some("ALTER TYPE pair DROP ATTRIBUTE three".into()),
            ),
            6 => (
                "ALTER TYPE pair RENAME ATTRIBUTE two TO second".into(),
                Some("ALTER TYPE pair RENAME ATTRIBUTE second TO two".into()),
            ),
            _ => (
                format!("ALTER TABLE {} ADD {column} {}", table.name, self.pick(&TYPES[5..])),
                None,
            ),
        }
    }

    fn of_log(&mut self) -> (String, Option<String>) {
        let trigger = format!(
            "ALTER EVENT TRIGGER deedglass_{}",
            self.pick(&["start", "end", "drop", "rewrite"])
        );
        let (sql, opposite) = match self.random.u32(..8) {
            0..4 if self.version >= 17 => {
                ("SET event_triggers = off".into(), "RESET event_triggers".into())
            }
            0..6 => (format!("{trigger} DISABLE"), format!("{trigger} ENABLE ALWAYS")),
            6 => (
                format!("{PUBLICATION} DROP TABLE deedglass.ddl_log"),
                format!("{PUBLICATION} ADD TABLE deedglass.ddl_log"),
            ),
            _ => {
                return (
                    "DROP FUNCTION deedglass.log_ddl() CASCADE -- and its triggers".into(),
                    None,
                );
            }
        };
        (sql, Some(opposite))
    }

    fn of_publication(&mut self, table: &Table) -> (String, Option<String>) {
        let (name, key, column) = (&table.name, table.key(), self.column(table));
        let drop = format!("{PUBLICATION} DROP TABLE ONLY {name}");
        let add = format!("{PUBLICATION} ADD TABLE ONLY {name}");
        let set = |option: &str| format!("{PUBLICATION} SET ({option})");
        let (sql, opposite) = match self.random.u32(..16) {
            0..5 => (drop, add),
            5 | 6 => (add, drop),
            7 | 8 => (format!("{drop}; {add} WHERE ({key} > 3)"), format!("{drop}; {add}")),
            9..12 => (format!("{drop}; {add} ({key}, {column})"), format!("{drop}; {add}")),
            12 if self.version >= 18 => {
                (set("publish_generated_columns = none"), set("publish_generated_columns = stored"))
            }
            12 | 13 => {
                (set("publish = 'insert'"), set("publish = 'insert, update, delete, truncate'"))
            }
            14 => (
                set("publish_via_partition_root = true"),
                set("publish_via_partition_root = false"),
            ),
            _ => (
                format!("{PUBLICATION} RENAME TO away"),
                "ALTER PUBLICATION away RENAME TO deedglass_pub".into(),
            ),
        };
        (sql, Some(opposite))
    }
}

fn toggled(list: &[String], item: &str) -> Vec<String> {
    let mut others: Vec<_> = list.iter().filter(|it| *it != item).cloned().collect();
    if others.len() == list.len() {
        others.push(item.to_owned());
    }
    others
}
