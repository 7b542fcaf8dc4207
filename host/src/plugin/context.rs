//! What a plugin's imports act on, whichever version of the WIT it was built against.

use std::sync::Arc;

use wasmtime::component::ResourceTable;
use wasmtime::{Result, format_err};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::State;
use super::limits::{Limits, MemoryMeter};
use super::naming::{Doubt, Naming, Occasion, Shown};
use super::paging::Pager;
use super::wasi::Surroundings;
use crate::evidence::boundary::Boundary;
use crate::evidence::record::{Class, Severity};
use crate::evidence::table::Table;
use crate::evidence::transaction::{Activity, Transaction, flag};
use crate::mirror::SharedMirror;
use crate::text;

pub const MAX_MESSAGE_BYTES: usize = 4096;
pub const COLUMN_UNCERTAIN: &str = "column_uncertain";
const TABLE_AMBIGUOUS: &str = "table_ambiguous";
const MAX_CODE_BYTES: usize = 64;
const MAX_CHANGES_IN_FINDING: usize = 100;
/// A fixture without a boundary lets a plugin look up any number of tables.
const MAX_UNSEEN: usize = 1000;
const MAX_WASI_RESOURCES: usize = 10_000;

/// A finding before it is stamped with its plugin and record.
#[derive(Debug)]
pub struct Reported {
    pub code: String,
    pub class: Class,
    pub severity: Severity,
    pub message: String,
    pub changes: Vec<u64>,
    pub partial: Option<String>,
}

impl Reported {
    pub fn gap(code: &str, severity: Severity, message: &str) -> Self {
        let message = text::shortened(message, MAX_MESSAGE_BYTES).into_owned();
        Self {
            code: code.into(),
            class: Class::Gap,
            severity,
            message,
            changes: Vec::new(),
            partial: None,
        }
    }
}

/// What the call in hand is about.
#[derive(Default, Clone)]
pub enum Subject {
    /// Starting, describing or configuring, which happen more often live than in a replay, and so
    /// must leave no trace.
    #[default]
    SetUp,
    Notice,
    Transaction(Arc<Transaction>),
}

/// The tables and changes of the transaction in hand, under the plugin's names.
struct View {
    tx: Arc<Transaction>,
    /// Empty if those are the real names.
    tables: Vec<Arc<Shown>>,
}

pub struct Context {
    pub limits: Limits,
    pub memory: MemoryMeter,
    pub surroundings: Surroundings,
    pub boundary: Arc<Boundary>,
    pub state: State,
    pub has_read_state: bool,
    pub naming: Naming,
    pub subject: Subject,
    /// Made at the first use, since it depends on the tables that the call has named by then.
    view: Option<View>,
    /// The call has been told its tables' roots, which it may match names against by itself.
    has_listed_tables: bool,
    pub pager: Pager,
    pub mirror: SharedMirror,
    /// The layout of the rows that the call has found, by table.
    pub looked_up: Vec<(String, Arc<Table>)>,
    pub reported: Vec<Reported>,
    /// How many findings came past the limit, and the weightiest class and severity among them.
    pub surplus: Option<(u64, Class, Severity)>,
    /// The code and the words for each thing that the call asked for and the host had not kept.
    pub unseen: Vec<(&'static str, String)>,
    pub trap_explanation: Option<String>,
    wasi: WasiCtx,
    resources: ResourceTable,
}

impl WasiView for Context {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.resources }
    }
}

impl Context {
    pub fn new(limits: Limits, boundary: Arc<Boundary>, state: State) -> Self {
        let surroundings = Surroundings::new(limits.log_kib);
        let mut resources = ResourceTable::new();
        resources.set_max_capacity(MAX_WASI_RESOURCES);
        Self {
            limits,
            memory: MemoryMeter::new(limits.memory_mib),
            wasi: surroundings.wasi(),
            surroundings,
            boundary,
            state,
            has_read_state: false,
            naming: Naming::default(),
            subject: Subject::SetUp,
            view: None,
            has_listed_tables: false,
            pager: Pager::default(),
            mirror: SharedMirror::default(),
            looked_up: Vec::new(),
            reported: Vec::new(),
            surplus: None,
            unseen: Vec::new(),
            trap_explanation: None,
            resources,
        }
    }

    pub fn transaction(&self) -> Result<&Transaction> {
        match &self.subject {
            Subject::Transaction(tx) => Ok(tx),
            _ => Err(outside_its_call()),
        }
    }

    /// Where the tables and changes that a plugin is given must come from.
    pub fn shown(&mut self) -> Result<&Arc<Transaction>> {
        let Subject::Transaction(tx) = &self.subject else { return Err(outside_its_call()) };
        let view = self.view.get_or_insert_with(|| match self.naming.show(tx, &self.boundary) {
            Some((shown, tables)) => View { tx: Arc::new(shown), tables },
            None => View { tx: tx.clone(), tables: Vec::new() },
        });
        Ok(&view.tx)
    }

    pub fn list_tables(&mut self) -> Result<&[Activity]> {
        self.has_listed_tables = true;
        Ok(&self.shown()?.tables)
    }

    pub fn shown_activity(&mut self, index: usize) -> Result<&Activity> {
        self.activity(index)?;
        Ok(&self.shown()?.tables[index])
    }

    fn occasion(&self) -> Occasion {
        match self.subject {
            Subject::SetUp => Occasion::Configuring,
            _ => Occasion::Checking,
        }
    }

    pub fn resolve_table(&mut self, typed: &str) -> Result<String, String> {
        let table = self.boundary.resolve_table(&text::shortened(typed, MAX_MESSAGE_BYTES))?;
        self.naming.note_table(&table, self.occasion(), &self.boundary);
        Ok(table)
    }

    pub fn resolve_column(&self, table: &str, typed: &str) -> Result<String, String> {
        let typed = text::shortened(typed, MAX_MESSAGE_BYTES);
        self.naming.resolve_column(table, &typed, self.occasion(), &self.boundary)
    }

    /// Returns whether the call should be made again, on an instance that has named nothing yet.
    pub fn end_call(&mut self) -> bool {
        let mut needs_fresh_instance = false;
        let (subject, view) = (std::mem::take(&mut self.subject), self.view.take());
        let has_listed_tables = std::mem::take(&mut self.has_listed_tables);
        if let (Subject::Transaction(tx), Some(view), true) = (subject, view, has_listed_tables) {
            for (Activity { table, .. }, shown) in tx.tables.iter().zip(&view.tables) {
                let root = shown.table.layout.root.as_deref().unwrap_or_default();
                for other in self.naming.unshown_ancestors(table, &shown.table) {
                    let what = format!(
                        "{} is under both {root} and {other}, and a plugin sees it under only one; \
                         load the plugin once for each",
                        table.name
                    );
                    needs_fresh_instance |=
                        [root, other].iter().any(|name| self.naming.is_from_earlier_call(name));
                    self.note_unseen(TABLE_AMBIGUOUS, what);
                }
            }
        }
        self.naming.end_call();
        self.pager = Pager::default();
        self.looked_up.clear();
        needs_fresh_instance
    }

    /// `matters` picks, by position, the columns that the plugin was told something of.
    fn note_columns_read(
        &mut self,
        index: usize,
        matters: impl Fn(&Activity, usize) -> bool,
    ) -> Result<()> {
        self.shown()?;
        let Some(shown) = self.view.as_ref().and_then(|view| view.tables.get(index)) else {
            return Ok(());
        };
        let activity = self.activity(index)?;
        let (table, mut doubts) = (&activity.table.name, Vec::new());
        for (position, column) in activity.table.layout.columns.iter().enumerate() {
            let name = &column.name;
            match shown.doubts[position].filter(|_| matters(activity, position)) {
                None => {}
                Some(Doubt::Uncertain) => doubts.push(format!(
                    "{table} was altered, and which of its columns was named {name} cannot be told"
                )),
                Some(Doubt::NameTaken) => doubts.push(format!(
                    "{name} of {table} is not the column that had the name when the plugin was \
                     loaded; change its settings, or remove and add it, to go by today's names"
                )),
            }
        }
        doubts.into_iter().for_each(|what| self.note_unseen(COLUMN_UNCERTAIN, what));
        Ok(())
    }

    pub fn note_changed_columns_read(&mut self, index: usize) -> Result<()> {
        let changed = |activity: &Activity, position| {
            activity.changed_columns.get(position).is_some_and(|count| *count > 0)
        };
        self.note_columns_read(index, changed)?;
        self.note_old_values_read(index)
    }

    fn activity(&self, index: usize) -> Result<&Activity> {
        self.transaction()?
            .tables
            .get(index)
            .ok_or_else(|| format_err!("it asked for table {index}, which is past the end"))
    }

    pub fn note_images_read(&mut self, index: usize) -> Result<()> {
        let activity = self.activity(index)?;
        let (name, tx) = (&activity.table.name, self.transaction()?);
        let (kept, total) = (tx.kept_of(index), activity.counts.total());
        if kept != total || tx.has_cut_values_in(index) {
            let what = if kept < total {
                format!("only {kept} of the {total} changes to {name} were kept")
            } else {
                format!("a value in {name} was too large to keep")
            };
            self.note_unseen(flag::IMAGES_TRUNCATED, what);
        }
        self.note_columns_read(index, |_, _| true)?;
        self.note_old_values_read(index)
    }

    fn note_old_values_read(&mut self, index: usize) -> Result<()> {
        let name = &self.activity(index)?.table.name;
        if self.transaction()?.has_flag_about(flag::OLD_IMAGE_MISSING, name) {
            self.note_unseen(
                flag::OLD_IMAGE_MISSING,
                format!("Postgres did not send the old rows of {name}"),
            );
        }
        Ok(())
    }

    pub fn note_messages_read(&mut self) -> Result<()> {
        if self.transaction()?.has_flag(flag::MESSAGES_TRUNCATED) {
            self.note_unseen(
                flag::MESSAGES_TRUNCATED,
                "some messages were too many or too large to keep".into(),
            );
        }
        Ok(())
    }

    pub fn note_unseen(&mut self, code: &'static str, what: String) {
        let has_room = self.unseen.len() < MAX_UNSEEN || self.unseen.iter().all(|it| it.0 != code);
        if has_room && !self.unseen.iter().any(|(_, known)| *known == what) {
            self.unseen.push((code, what));
        }
    }

    fn require_record(&self, act: &str) -> Result<()> {
        match self.subject {
            Subject::SetUp => {
                Err(format_err!("it tried to {act} outside on-transaction and on-notice"))
            }
            _ => Ok(()),
        }
    }

    pub fn report(
        &mut self,
        code: String,
        class: &str,
        severity: &str,
        message: &str,
        changes: &[u64],
    ) -> Result<()> {
        self.require_record("report a finding")?;
        let is_past_limit = self.reported.len() >= self.limits.findings as usize;
        // The limit admits a finding for each change of a record, and a rest has any number more.
        if is_past_limit && !self.transaction().is_ok_and(|tx| tx.rest.is_some()) {
            return Err(format_err!(
                "it passed its limit of {} findings in one call (limits.findings)",
                self.limits.findings
            ));
        }
        let plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        if code.is_empty() || code.len() > MAX_CODE_BYTES || !code.chars().all(plain) {
            return Err(format_err!(
                "a finding's code must be 1 to {MAX_CODE_BYTES} letters, digits, `_`, `-` or `.`"
            ));
        }
        let changes = changes[..changes.len().min(MAX_CHANGES_IN_FINDING)].to_vec();
        let tx = self.transaction().ok();
        if let Some(seq) =
            changes.iter().find(|&&seq| tx.is_none_or(|tx| !(1..=tx.total).contains(&seq)))
        {
            return Err(format_err!("a finding points at change {seq}, which does not exist"));
        }
        let class = class.parse().map_err(|cause| format_err!("a finding's class {cause}"))?;
        let severity =
            severity.parse().map_err(|cause| format_err!("a finding's severity {cause}"))?;
        if is_past_limit {
            let (count, worst, gravest) = self.surplus.unwrap_or((0, class, severity));
            self.surplus = Some((count + 1, worst.max(class), gravest.max(severity)));
        } else {
            let message = text::shortened(message, MAX_MESSAGE_BYTES).into_owned();
            self.reported.push(Reported { code, class, severity, message, changes, partial: None });
        }
        Ok(())
    }

    pub fn write_state(&mut self, key: String, value: Option<Vec<u8>>) -> Result<()> {
        self.require_record("write its state")?;
        let before = self.state.bytes();
        self.state.write(key, value);
        // A plugin over a lowered limit may still shrink.
        if self.state.bytes() > before
            && self.state.bytes() as u64 > u64::from(self.limits.state_mib) << 20
        {
            return Err(format_err!(
                "it passed its state limit of {} MiB (limits.state_mib)",
                self.limits.state_mib
            ));
        }
        Ok(())
    }
}

fn outside_its_call() -> wasmtime::Error {
    format_err!("it used a transaction outside the call that it was given to")
}
