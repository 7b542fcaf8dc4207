//! What outlives a transaction, to save calls to the host. It is dropped with each new boundary.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::{Result, Table, TableName};

/// Well above the tables of one connector, so only endless DDL or computed names ever reach it.
const MAX_ENTRIES: usize = 4096;

type Layouts = RefCell<BTreeMap<u64, Rc<Table>>>;

#[derive(Default)]
pub(crate) struct Cache {
    layouts: Layouts,
    mirrored_layouts: Layouts,
    names: RefCell<BTreeMap<String, TableName>>,
}

impl Cache {
    pub(crate) fn layout(&self, id: u64, fetch: impl FnOnce() -> Table) -> Rc<Table> {
        layout_in(&self.layouts, id, fetch)
    }

    pub(crate) fn mirrored_layout(&self, id: u64, fetch: impl FnOnce() -> Table) -> Rc<Table> {
        layout_in(&self.mirrored_layouts, id, fetch)
    }

    pub(crate) fn table_name(&self, typed: &str) -> Result<TableName> {
        let mut names = self.names.borrow_mut();
        if let Some(name) = names.get(typed) {
            return Ok(name.clone());
        }
        Ok(remember(&mut names, typed.to_owned(), TableName::resolve(typed)?))
    }
}

fn layout_in(layouts: &Layouts, id: u64, fetch: impl FnOnce() -> Table) -> Rc<Table> {
    let mut layouts = layouts.borrow_mut();
    if let Some(table) = layouts.get(&id) {
        return Rc::clone(table);
    }
    remember(&mut layouts, id, Rc::new(fetch()))
}

fn remember<K: Ord, V: Clone>(map: &mut BTreeMap<K, V>, key: K, value: V) -> V {
    if map.len() >= MAX_ENTRIES {
        map.clear();
    }
    map.insert(key, value.clone());
    value
}
