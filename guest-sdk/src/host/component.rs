//! The real host, through the component model. `simulated.rs` offers the same names natively.

use std::any::Any;
use std::cell::RefCell;

use bindings::exports::pgwitness::plugin::hooks;
pub(crate) use bindings::pgwitness::plugin::state;
use bindings::pgwitness::plugin::{boundary, evidence, host, mirror};
pub(crate) use boundary::{
    publication, resolve_column, resolve_table, sensitive_columns, watched_tables, writable_tables,
};
pub(crate) use evidence::Transaction;
pub(crate) use host::log;
pub(crate) use mirror::{
    Moment, PackedAnswer, mirrored_tables, packed_lookup, resolve_mirrored_table,
};

use crate::instance::Instance;
use crate::{Class, Column, Finding, Message, Notice, Plugin, Report, Result, Severity, Table};

#[allow(missing_docs)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit/1.1.0",
        world: "plugin",
        pub_export_macro: true,
        export_macro_name: "export_world",
    });
}

pub(crate) fn tables() -> Vec<Table> {
    boundary::tables().into_iter().map(table).collect()
}

pub(crate) fn table_at(tx: &Transaction, index: u32) -> Table {
    table(tx.table_at(index))
}

pub(crate) fn layout(tx: &Transaction, name: &str) -> Table {
    table(mirror::layout(tx, name))
}

fn table(evidence::Table { name, root, key, columns }: evidence::Table) -> Table {
    let column = |evidence::Column { name, type_name }| Column { name, type_name };
    Table { name, root, key, columns: columns.into_iter().map(column).collect() }
}

pub(crate) fn messages(tx: &Transaction) -> Vec<Message> {
    let message =
        |evidence::Message { prefix, content, after_seq }| Message { prefix, content, after_seq };
    tx.messages().into_iter().map(message).collect()
}

/// What `export!` knows of the crate that uses it.
pub trait Package {
    /// The exported plugin.
    type Plugin: Plugin;
    /// The crate's name.
    const NAME: &'static str;
    /// The crate's version.
    const VERSION: &'static str;
}

thread_local! {
    /// An `Instance` of the exported plugin, whose type a static cannot be generic over.
    static INSTANCE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

impl<T: Package> hooks::Guest for T {
    fn describe() -> hooks::Description {
        hooks::Description {
            name: T::NAME.to_owned(),
            version: T::VERSION.to_owned(),
            summary: T::Plugin::SUMMARY.to_owned(),
            settings: T::Plugin::SETTINGS.to_owned(),
        }
    }

    fn configure(settings: String) -> Result<Option<Vec<String>>, String> {
        std::panic::set_hook(Box::new(|panic| host::explain_trap(&panic.to_string())));
        let instance =
            Instance::<T::Plugin>::configure(&settings).map_err(|error| error.to_string())?;
        let tables = instance.interest.0.clone();
        INSTANCE.set(Some(Box::new(instance)));
        Ok(tables)
    }

    fn on_transaction(tx: &Transaction) -> Result<(), String> {
        call::<T::Plugin>(|instance, report| instance.check(tx, report))
    }

    fn on_notice(
        hooks::Notice { kind, code, tables, detail, json }: hooks::Notice,
    ) -> Result<(), String> {
        let notice = Notice { kind, code, tables, detail, json };
        call::<T::Plugin>(|instance, report| instance.plugin.on_notice(&notice, report))
    }
}

fn call<P: Plugin>(
    hook: impl FnOnce(&Instance<P>, &mut Report) -> Result<()>,
) -> Result<(), String> {
    INSTANCE.with_borrow(|instance| {
        let instance = instance.as_ref().and_then(|instance| instance.downcast_ref());
        let mut report = Report::new();
        let outcome =
            hook(instance.ok_or("the plugin was called before `configure`")?, &mut report);
        send_findings(&mut report.findings);
        outcome.map_err(|error| error.to_string())
    })
}

pub(crate) fn send_findings(findings: &mut Vec<Finding>) {
    findings.drain(..).for_each(send);
}

fn send(Finding { code, class, severity, message, changes }: Finding) {
    let class = match class {
        Class::Violation => "violation",
        Class::Gap => "gap",
        Class::Note => "note",
    };
    let severity = match severity {
        Severity::Info => "info",
        Severity::Warning => "warning",
        Severity::Error => "error",
        Severity::Critical => "critical",
    };
    host::report(&host::Finding {
        code,
        class: class.into(),
        severity: severity.into(),
        message,
        changes,
    });
}
