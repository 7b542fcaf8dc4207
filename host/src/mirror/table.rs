//! One mirrored table: the copy that answers, and the one that is to take its place.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::copy::{Copy, Doubt, RETYPED};
use super::key::Equality;
use super::lookup::{Earlier, Shown};
use super::rows::RowStore;
use crate::evidence::boundary::Boundary;
use crate::evidence::op::Op;
use crate::evidence::rows::{Rows, Snapshot};
use crate::evidence::table::{Column, Layout};
use crate::evidence::transaction::{Transaction, flag};

/// What the boundary says of it.
#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    pub layout: Layout,
    family: BTreeSet<String>,
    sensitive: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Mirrored {
    pub(super) listing: Listing,
    pub(super) serving: Option<Copy>,
    /// It is not exact yet. With the part that it awaits, until it has them all.
    loading: Option<(Copy, Option<u64>)>,
    /// Why it has no copy, if it had one.
    doubt: Option<String>,
    pub(super) earlier: Earlier,
    #[serde(skip)]
    pub(super) shown: Option<Shown>,
}

/// How a table stands, for whoever takes its snapshots.
#[derive(Debug, Clone, PartialEq)]
pub struct Standing {
    /// Of its newest whole copy.
    pub coverage: Option<Coverage>,
    /// Why lookups are unknown, if there is no such copy.
    pub doubt: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Coverage {
    pub snapshot: Snapshot,
    /// Each column that every row has, and whether it is concealed.
    pub columns: BTreeMap<String, bool>,
}

impl Listing {
    pub fn of(name: &str, boundary: &Boundary) -> Self {
        let family = boundary.family_of(name);
        let sensitive = family.iter().flat_map(|table| boundary.sensitive_in(table));
        let sensitive = sensitive.map(Into::into).collect();
        Self { layout: boundary.tables.get(name).cloned().unwrap_or_default(), family, sensitive }
    }

    fn admit(&self, copy: &Copy) -> Result<(), Doubt> {
        let Layout { key, columns, .. } = &self.layout;
        let part = |name: &String| {
            let column = &columns[self.layout.position(name)?];
            Some((copy.slot(name)?, Equality::of(&column.type_name)))
        };
        let has_key = key.iter().map(part).eq(copy.key.iter().copied().map(Some));
        if !columns.is_empty() && !has_key {
            return Err(Doubt("its primary key has changed"));
        }
        let is_text = |name: &str| ["text", "varchar", ""].contains(&name);
        let is_retyped = |now: &Column| {
            let was = copy.slot(&now.name).map(|slot| &*copy.slots[slot].column.type_name);
            was.is_some_and(|was| {
                was != now.type_name && !(is_text(was) && is_text(&now.type_name))
            })
        };
        if columns.iter().any(is_retyped) {
            return Err(RETYPED);
        }
        let mut plain = copy.slots.iter().filter(|slot| !slot.is_concealed);
        if plain.any(|slot| self.sensitive.contains(&slot.column.name)) {
            return Err(Doubt("one of its columns has become sensitive"));
        }
        Ok(())
    }
}

impl Mirrored {
    pub fn is_kin_of(&self, table: &str) -> bool {
        self.listing.family.contains(table)
    }

    pub fn why_unknown(&self) -> &str {
        match (&self.loading, &self.doubt) {
            (Some(_), _) => "the transaction committed before the snapshot",
            (_, Some(doubt)) => doubt,
            _ => "there is no snapshot of it",
        }
    }

    pub fn standing(&self) -> Standing {
        let loaded = self.loading.as_ref().filter(|(_, awaited)| awaited.is_none());
        let coverage = loaded.map(|(copy, _)| copy).or(self.serving.as_ref()).map(|copy| {
            let whole = copy.slots.iter().filter(|slot| slot.is_whole);
            let columns = whole.map(|it| (it.column.name.clone(), it.is_concealed)).collect();
            Coverage { snapshot: copy.snapshot.clone(), columns }
        });
        let doubt = self.doubt.as_deref().unwrap_or("there is no snapshot of it").into();
        Standing { coverage, doubt }
    }

    pub fn doubt(&mut self, why: String, rows: &mut RowStore) -> Result<()> {
        if self.serving.is_some() || self.loading.is_some() {
            self.doubt = Some(why);
        }
        self.drop_serving(rows)?;
        self.drop_loading(rows)
    }

    fn drop_serving(&mut self, rows: &mut RowStore) -> Result<()> {
        self.shown = None;
        self.earlier.remove(rows)?;
        self.serving.take().map_or(Ok(()), |copy| rows.drop_shelf(copy.shelf))
    }

    pub fn drop_loading(&mut self, rows: &mut RowStore) -> Result<()> {
        self.loading.take().map_or(Ok(()), |(copy, _)| rows.drop_shelf(copy.shelf))
    }

    /// Makes a doubt the table's, and passes any other error on.
    fn settle(&mut self, outcome: Result<()>, rows: &mut RowStore) -> Result<()> {
        match outcome {
            Err(error) if error.is::<Doubt>() => self.doubt(error.to_string(), rows),
            outcome => outcome,
        }
    }

    pub fn relist(
        &mut self,
        listing: Listing,
        renames: &BTreeMap<&str, &str>,
        rows: &mut RowStore,
    ) -> Result<()> {
        let mut copies = self.serving.iter_mut().chain(self.loading.as_mut().map(|it| &mut it.0));
        let names = self.listing.layout.columns.iter().map(|column| &*column.name);
        let names = names.map(|name| renames.get(name).copied().unwrap_or(name));
        let dropped: Vec<_> =
            names.filter(|name| listing.layout.position(name).is_none()).collect();
        let outcome = copies.try_for_each(|copy| {
            copy.rename(renames)?;
            dropped.iter().for_each(|name| copy.retire(name));
            listing.admit(copy)
        });
        self.listing = listing;
        self.shown = None;
        self.settle(outcome.map_err(Into::into), rows)
    }

    pub fn take_rows(&mut self, part: &Rows, rows: &mut RowStore, made: &mut u64) -> Result<()> {
        let label = &part.label;
        if label.part == 1 {
            self.drop_loading(rows)?;
            let layout = &part.table().layout;
            let copy = Copy::new(rows.new_shelf(made)?, label.snapshot.clone(), layout);
            self.loading = Some((copy, Some(1)));
        }
        match &mut self.loading {
            Some((copy, awaited))
                if *awaited == Some(label.part) && copy.snapshot == label.snapshot =>
            {
                *awaited = (!label.is_last).then_some(label.part + 1);
                let loaded = copy.load(part, rows);
                self.settle(loaded, rows)
            }
            // Its start was pruned.
            _ => Ok(()),
        }
    }

    pub fn is_moved_by(&self, name: &str, tx: &Transaction) -> bool {
        self.loading.is_some()
            || self.serving.is_some() && tx.tables.iter().any(|it| it.table.is_selected_by(name))
    }

    pub fn take_transaction(
        &mut self,
        name: &str,
        tx: &Transaction,
        rows: &mut RowStore,
        made: &mut u64,
    ) -> Result<()> {
        match &self.loading {
            // The stream waits for a snapshot, so this one was given up.
            Some((_, Some(_))) => self.drop_loading(rows)?,
            Some((copy, None)) if tx.commit_lsn >= copy.snapshot.exact_from => {
                self.drop_serving(rows)?;
                self.serving = self.loading.take().map(|(copy, _)| copy);
                self.doubt = None;
            }
            _ => {}
        }
        let activities = activities_of(name, tx);
        if activities.is_empty() || self.serving.is_none() && self.loading.is_none() {
            return Ok(());
        }
        let applied = require_whole(name, tx, &activities)
            .map_err(Into::into)
            .and_then(|()| self.apply(tx, &activities, rows, made));
        self.settle(applied, rows)
    }

    fn apply(
        &mut self,
        tx: &Transaction,
        activities: &[usize],
        rows: &mut RowStore,
        made: &mut u64,
    ) -> Result<()> {
        tx.for_each_kept(activities, |change| {
            let is_truncate = change.packed.op() == Op::Truncate;
            match &mut self.serving {
                Some(copy) if is_truncate => self.earlier.truncate(&mut copy.shelf, rows, made)?,
                Some(copy) => copy.apply(change, true, rows)?,
                None => {}
            }
            match &mut self.loading {
                Some((copy, _)) if is_truncate => rows.clear(copy.shelf),
                Some((copy, _)) => copy.apply(change, false, rows),
                None => Ok(()),
            }
        })
    }

    pub fn pass(&mut self, rows: &mut RowStore) -> Result<()> {
        self.earlier.forget(rows)
    }
}

/// Those of the table and its partitions, rising.
pub fn activities_of(name: &str, tx: &Transaction) -> Vec<usize> {
    (0..tx.tables.len()).filter(|&index| tx.tables[index].table.is_selected_by(name)).collect()
}

fn require_whole(name: &str, tx: &Transaction, activities: &[usize]) -> Result<(), Doubt> {
    for &index in activities {
        let (table, counts) = (&tx.tables[index].table, tx.tables[index].counts);
        let layout = &table.layout;
        if tx.kept_of(index) < counts.total() {
            return Err(Doubt("a transaction changed more of it than was kept"));
        } else if tx.has_flag_about(flag::OLD_IMAGE_MISSING, &table.name) {
            return Err(Doubt("a change came without all of its old row"));
        } else if layout.key_unknown || layout.columns.iter().any(|column| column.uncertain) {
            return Err(Doubt("it was altered, and its columns could not be told apart"));
        } else if counts.truncate > 0 && table.name_in_boundary() != name {
            return Err(Doubt("one of its partitions was truncated"));
        }
    }
    Ok(())
}
