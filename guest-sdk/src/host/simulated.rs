//! The host of native unit tests. `component.rs` offers the same names in WebAssembly.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::testing::Boundary;
pub(crate) use crate::testing::assembled::Transaction;
use crate::{Finding, Message, Table};

#[derive(Default)]
pub(crate) struct Host {
    pub(crate) boundary: Boundary,
    pub(crate) state: BTreeMap<String, Vec<u8>>,
    pub(crate) log: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) enum Moment {
    Before,
    After,
}

pub(crate) enum PackedAnswer {
    Found((u64, Vec<u8>)),
    Missing,
    Unknown(String),
}

thread_local! {
    static CURRENT: RefCell<Host> = RefCell::default();
}

impl Host {
    /// Answers the plugin's calls while `call` runs.
    pub(crate) fn serve<T>(&mut self, call: impl FnOnce() -> T) -> T {
        let outer = CURRENT.replace(std::mem::take(self));
        let outcome = call();
        *self = CURRENT.replace(outer);
        outcome
    }
}

fn with_boundary<T>(read: impl FnOnce(&Boundary) -> T) -> T {
    CURRENT.with_borrow(|host| read(&host.boundary))
}

pub(crate) fn publication() -> String {
    "deedglass_pub".to_owned()
}

pub(crate) fn watched_tables() -> Vec<String> {
    with_boundary(Boundary::watched_tables)
}

pub(crate) fn writable_tables() -> Vec<String> {
    with_boundary(|boundary| boundary.writable.clone())
}

pub(crate) fn sensitive_columns() -> Vec<String> {
    with_boundary(|boundary| boundary.sensitive.clone())
}

pub(crate) fn tables() -> Vec<Table> {
    with_boundary(|boundary| boundary.tables.clone())
}

pub(crate) fn resolve_table(name: &str) -> Result<String, String> {
    with_boundary(|boundary| boundary.resolve_table(name))
}

pub(crate) fn resolve_column(table: &str, name: &str) -> Result<String, String> {
    with_boundary(|boundary| boundary.resolve_column(table, name))
}

pub(crate) fn table_at(tx: &Transaction, index: u32) -> Table {
    tx.table_at(index)
}

pub(crate) fn messages(tx: &Transaction) -> Vec<Message> {
    tx.messages()
}

pub(crate) fn mirrored_tables() -> Vec<String> {
    with_boundary(|boundary| boundary.mirrored.clone())
}

pub(crate) fn resolve_mirrored_table(name: &str) -> Result<String, String> {
    let table = resolve_table(name)?;
    with_boundary(|boundary| boundary.check_mirrored(&table))?;
    Ok(table)
}

pub(crate) fn packed_lookup(
    tx: &Transaction,
    table: &str,
    key: &[String],
    moment: Moment,
) -> Result<PackedAnswer, String> {
    tx.packed_lookup(table, key, moment)
}

pub(crate) fn layout(tx: &Transaction, table: &str) -> Table {
    tx.layout(table)
}

/// They stay where they are, for the harness to return.
pub(crate) fn send_findings(_: &mut Vec<Finding>) {}

pub(crate) fn log(level: &str, message: &str) {
    CURRENT.with_borrow_mut(|host| host.log.push(format!("{level}: {message}")));
}

pub(crate) mod state {
    use super::CURRENT;

    pub(crate) fn get(key: &str) -> Option<Vec<u8>> {
        CURRENT.with_borrow(|host| host.state.get(key).cloned())
    }

    pub(crate) fn set(key: &str, value: &[u8]) {
        CURRENT.with_borrow_mut(|host| host.state.insert(key.to_owned(), value.to_vec()));
    }

    pub(crate) fn delete(key: &str) {
        CURRENT.with_borrow_mut(|host| host.state.remove(key));
    }

    pub(crate) fn keys(prefix: &str) -> Vec<String> {
        CURRENT.with_borrow(|host| {
            host.state.keys().filter(|key| key.starts_with(prefix)).cloned().collect()
        })
    }
}
