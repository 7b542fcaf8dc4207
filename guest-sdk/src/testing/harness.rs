use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::assembled::Transaction;
use super::boundary::table_name;
use super::builder::image;
use super::mirror::Mirror;
use super::{Boundary, TransactionBuilder};
use crate::host::Host;
use crate::instance::Instance;
use crate::{Class, Error, Finding, Interest, Notice, Plugin, Report, Result, Table};

/// Runs a plugin as the host does: with its settings, its state, its table filter and the cap.
pub struct Harness<P> {
    instance: Instance<P>,
    settings_json: String,
    host: Host,
    layouts: Vec<Table>,
    mirror: Mirror,
    transactions: u32,
}

impl<P: Plugin> Harness<P> {
    /// Configures the plugin with the TOML that follows a `[settings]` line. Every name resolves.
    pub fn new(settings: &str) -> Result<Self> {
        Self::with_boundary(settings, Boundary::new())
    }

    /// The same, against a boundary.
    pub fn with_boundary(settings: &str, boundary: Boundary) -> Result<Self> {
        let mut file: BTreeMap<String, Json> = toml::from_str(&format!("[settings]\n{settings}"))?;
        let settings_json = file.remove("settings").unwrap_or_default().to_string();
        if let Some(key) = file.keys().next() {
            return Err(Error::new(format!(
                "`{key}` is outside the settings: write `settings.{key}`"
            )));
        }
        let mut host = Host { boundary, ..Host::default() };
        let instance = host.serve(|| Instance::configure(&settings_json))?;
        Ok(Self {
            instance,
            settings_json,
            host,
            layouts: Vec::new(),
            mirror: Mirror::default(),
            transactions: 0,
        })
    }

    /// Sets all the rows of a mirrored table, written as for [`TransactionBuilder`]. Each
    /// transaction that is run from then on is applied to them.
    ///
    /// A lookup is unknown in a table whose rows were never set, and in one that has since had a
    /// partition truncated or a change without its key.
    pub fn rows(&mut self, table: &str, rows: impl IntoIterator<Item = Json>) -> &mut Self {
        let rows = rows.into_iter().filter_map(image).collect();
        self.mirror.list(table_name(table), rows, &self.host.boundary);
        self
    }

    /// The findings on a transaction, with the gaps that the host adds for reading what was cut.
    ///
    /// An error is what the host records as `plugin_failed`; the call's state writes are dropped.
    /// After a lookup that was unknown there is no error, but the gap `row_unknown`.
    pub fn run(&mut self, tx: &TransactionBuilder) -> Result<Vec<Finding>> {
        self.transactions += 1;
        let tx = Transaction::new(
            tx,
            self.transactions,
            &self.host.boundary,
            &mut self.layouts,
            &mut self.mirror,
        );
        if !is_wanted(&tx, &self.instance.interest, &self.host.boundary) {
            return Ok(Vec::new());
        }
        let mut report = Report::new();
        let outcome = self.call(|instance| instance.check(&tx, &mut report));
        if let Some(reason) = tx.unknown_row() {
            report.gap("row_unknown", reason);
        } else {
            outcome?;
        }
        if report.findings.iter().all(|finding| finding.class != Class::Violation) {
            for code in tx.into_unseen() {
                report.gap(code, "the plugin asked for evidence that was not kept");
            }
        }
        Ok(report.findings)
    }

    /// The findings on a `gap`, `halt`, `event` or `boundary` record, written as in a fixture:
    /// `json!({"type": "gap", "code": "publication_changed", "tables": ["public.orders"]})`.
    pub fn notice(&mut self, record: Json) -> Result<Vec<Finding>> {
        let text = |value: &Json| value.as_str().unwrap_or_default().to_owned();
        let notice = Notice {
            kind: text(&record["type"]),
            code: text(&record["code"]),
            tables: record["tables"].as_array().into_iter().flatten().map(text).collect(),
            detail: text(&record["detail"]),
            json: record.to_string(),
        };
        let mut report = Report::new();
        self.call(|instance| instance.plugin.on_notice(&notice, &mut report))?;
        Ok(report.findings)
    }

    /// Replaces the instance, as the host may at any time. Only durable state survives.
    pub fn restart(&mut self) -> Result<()> {
        self.instance = self.host.serve(|| Instance::configure(&self.settings_json))?;
        Ok(())
    }

    /// The durable state.
    pub fn state(&self) -> &BTreeMap<String, Vec<u8>> {
        &self.host.state
    }

    /// The lines logged so far, each as `level: message`.
    pub fn log(&self) -> &[String] {
        &self.host.log
    }

    fn call(&mut self, hook: impl FnOnce(&Instance<P>) -> Result<()>) -> Result<()> {
        let state_before = self.host.state.clone();
        let outcome = self.host.serve(|| hook(&self.instance));
        outcome.inspect_err(|_| self.host.state = state_before)
    }
}

fn is_wanted(tx: &Transaction, interest: &Interest, boundary: &Boundary) -> bool {
    let Some(typed_names) = &interest.0 else { return true };
    let mut names = typed_names.iter().filter_map(|typed| boundary.resolve_table(typed).ok());
    names.any(|name| tx.tables().any(|table| table.name() == name || table.root() == name))
}

/// The code of each finding, for short assertions.
pub fn codes(findings: &[Finding]) -> Vec<&str> {
    findings.iter().map(Finding::code).collect()
}
