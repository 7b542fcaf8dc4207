//! The mirrored tables as they stood at the transaction in hand, for plugins to look rows up in.
//!
//! A mirror is a function of the records alone, so a replay answers as the live run did. A snapshot
//! becomes a *copy*, which each later transaction is applied to. Whatever leaves a copy in doubt
//! discards it, and the answer is then "unknown" until another snapshot is exact.

mod copy;
mod key;
mod lookup;
mod rows;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

pub use self::lookup::{Answer, Moment};
use self::rows::RowStore;
pub use self::table::{Coverage, Standing};
use self::table::{Listing, Mirrored};
use crate::evidence::boundary::{Boundary, MAX_MIRRORED_TABLES};
use crate::evidence::chain::Head;
use crate::evidence::record::{Event, Record};
use crate::evidence::transaction::Transaction;

/// All but the rows. It is saved with them.
#[derive(Default, Serialize, Deserialize)]
struct State {
    history: u32,
    renames: u32,
    /// A boundary has said which tables are mirrored. In a fixture without one, any can be.
    is_listed: bool,
    tables: BTreeMap<String, Mirrored>,
    copies_made: u64,
    /// The last record that it had taken when it was saved.
    head: Head,
}

/// The default keeps its rows in a temporary file.
#[derive(Default)]
pub struct Mirror {
    state: State,
    rows: RowStore,
    /// The transaction that was applied last, until the plugins are done with it.
    in_hand: Option<Arc<Transaction>>,
    /// Of a lookup since then.
    failure: Option<anyhow::Error>,
}

#[derive(Default, Clone)]
pub struct SharedMirror(Arc<Mutex<Mirror>>);

impl SharedMirror {
    pub fn new(mirror: Mirror) -> Self {
        Self(Arc::new(Mutex::new(mirror)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Mirror> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Mirror {
    /// One that only tells when a snapshot is needed, for a recording.
    pub fn without_rows() -> Self {
        Self { rows: RowStore::discarding(), ..Self::default() }
    }

    /// As it was last saved there, if `is_usable` says so of the chain's head then. Otherwise it is
    /// empty. It is to be given the records past [`Self::saved_through`].
    pub fn open(path: PathBuf, is_usable: impl FnOnce(Head) -> Result<bool>) -> Result<Self> {
        let mut rows = RowStore::at(path);
        let saved = rows.saved_state().and_then(|json| serde_json::from_slice::<State>(&json).ok());
        match saved {
            Some(state) if is_usable(state.head)? => Ok(Self { state, rows, ..Self::default() }),
            _ => {
                rows.remove()?;
                Ok(Self { rows, ..Self::default() })
            }
        }
    }

    pub fn saved_through(&self) -> u64 {
        self.state.head.n
    }

    pub fn is_in_use(&self) -> bool {
        !self.state.tables.is_empty() || self.rows.is_open()
    }

    /// Call only when the records that it has taken are those of the store, up to this head.
    pub fn save(&mut self, head: Head) -> Result<()> {
        if self.state.tables.is_empty() {
            return self.rows.remove();
        }
        self.state.head = head;
        self.rows.save(&serde_json::to_vec(&self.state)?).map_err(|error| self.rows.explain(error))
    }

    pub fn standings(&self) -> BTreeMap<String, Standing> {
        self.state.tables.iter().map(|(name, table)| (name.clone(), table.standing())).collect()
    }

    /// False if taking the record would change nothing.
    pub fn is_moved_by(&self, record: &Record) -> bool {
        let mut tables = self.state.tables.iter();
        match record {
            Record::Transaction(tx) => tables.any(|(name, table)| table.is_moved_by(name, tx)),
            Record::Boundary(_) | Record::Rows(_) => true,
            Record::Gap(_) | Record::Event(_) => tables.len() > 0,
            _ => false,
        }
    }

    /// After a transaction, lookups are about that one until [`Self::pass`].
    pub fn take(&mut self, record: &Record) -> Result<()> {
        self.pass()?;
        self.follow(record).map_err(|error| self.rows.explain(error))?;
        ensure!(
            self.state.tables.len() <= MAX_MIRRORED_TABLES,
            "at most {MAX_MIRRORED_TABLES} tables can be mirrored; list fewer"
        );
        Ok(())
    }

    /// Forgets how the rows stood before the transaction in hand.
    pub fn pass(&mut self) -> Result<()> {
        let mut passed = self.failure.take().map_or(Ok(()), Err);
        if self.in_hand.take().is_some() && passed.is_ok() {
            passed =
                self.state.tables.values_mut().try_for_each(|table| table.pass(&mut self.rows));
        }
        passed.map_err(|error| self.rows.explain(error))
    }

    fn follow(&mut self, record: &Record) -> Result<()> {
        let (State { tables, copies_made, is_listed, .. }, rows) =
            (&mut self.state, &mut self.rows);
        match record {
            Record::Transaction(tx) => {
                self.in_hand = Some(tx.clone());
                for (name, table) in tables {
                    table.take_transaction(name, tx, rows, copies_made)?;
                }
            }
            Record::Rows(part) => {
                let name = &part.table().name;
                if !*is_listed {
                    tables.entry(name.clone()).or_default();
                }
                if let Some(table) = tables.get_mut(name) {
                    table.take_rows(part, rows, copies_made)?;
                }
            }
            Record::Gap(gap) => {
                for (name, table) in tables {
                    let is_about = |other: &String| other == name || table.is_kin_of(other);
                    if gap.tables.is_empty() || gap.tables.iter().any(is_about) {
                        let why = format!("gap {} ({}) may have hidden changes", gap.id, gap.code);
                        table.doubt(why, rows)?;
                    }
                }
            }
            Record::Event(event) if event.code == Event::MIRROR_DISCARDED => {
                for (name, table) in tables {
                    if event.tables.is_empty() || event.tables.contains(name) {
                        table.doubt(event.detail.clone(), rows)?;
                    }
                }
            }
            // A snapshot that is ahead of the stream may have seen commits that the new server lacks.
            Record::Event(event) if event.code == Event::TIMELINE_CHANGED => {
                tables.values_mut().try_for_each(|table| table.drop_loading(rows))?;
            }
            Record::Boundary(boundary) => self.take_boundary(boundary)?,
            _ => {}
        }
        Ok(())
    }

    fn take_boundary(&mut self, boundary: &Boundary) -> Result<()> {
        let (state, rows) = (&mut self.state, &mut self.rows);
        let is_same_history = state.history == boundary.history || !state.is_listed;
        let is_gone = |name: &String, _: &mut _| !boundary.mirrors(name) || !is_same_history;
        for (_, mut gone) in state.tables.extract_if(.., is_gone) {
            gone.doubt(String::new(), rows)?;
        }
        for name in &boundary.mirrored_tables {
            state.tables.entry(name.clone()).or_default();
        }
        for (name, table) in &mut state.tables {
            let renamed = boundary.renamed_columns.get(name).into_iter().flatten();
            let renames = renamed.filter_map(|(now, renamed)| {
                let was = renamed.former.iter().find(|former| former.until > state.renames)?;
                Some((&*was.name, &**now))
            });
            table.relist(Listing::of(name, boundary), &renames.collect(), rows)?;
        }
        state.history = boundary.history;
        state.renames = boundary.renames;
        state.is_listed = boundary.watched_tables.is_some();
        Ok(())
    }
}
