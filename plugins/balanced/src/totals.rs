//! The net change of each group in one transaction.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use pgwitness_sdk::{Change, Decimal, Error, Operation, Result};

use crate::group::Group;
use crate::rule::Rule;

/// The host records no more of them for one finding.
pub const MAX_CHANGES_PER_FINDING: usize = 100;

#[derive(Default)]
pub struct Totals<'t> {
    /// Only the groups that are not at zero. `None` once an amount could not be read.
    open: BTreeMap<Group, Option<Decimal>>,
    /// The first changes whose amounts could not be read, each with the reason.
    pub unreadable: Vec<(Change<'t>, Error)>,
}

impl<'t> Totals<'t> {
    /// Fails if the change could belong to any group, so that no total can be trusted.
    pub fn add(&mut self, rule: &Rule, change: Change<'t>) -> Result<()> {
        if rule.is_untouched_by(&change) {
            return Ok(());
        }
        if change.operation() != Operation::Insert {
            let old = change.old_row().ok_or_else(|| {
                Error::new("Postgres sent no old row; set REPLICA IDENTITY FULL on the table")
            })?;
            let group = Group::of(&old, change.table(), &rule.group_by)?;
            self.add_amount(group, rule.amount_in(&old).map(|amount| -amount), change);
        }
        if let Some(new) = change.new_row() {
            let group = Group::of(&new, change.table(), &rule.group_by)?;
            self.add_amount(group, rule.amount_in(&new), change);
        }
        Ok(())
    }

    pub fn open_groups(&self) -> usize {
        self.open.len()
    }

    /// The groups whose net change is known, and is not zero.
    pub fn unbalanced(&self) -> impl Iterator<Item = (&Group, &Decimal)> {
        self.open.iter().filter_map(|(group, total)| Some((group, total.as_ref()?)))
    }

    fn add_amount(&mut self, group: Group, amount: Result<Decimal>, change: Change<'t>) {
        let zero = Decimal::default();
        match (self.open.entry(group), amount) {
            (entry, Err(cause)) => {
                entry.insert_entry(None);
                let is_noted = |(last, _): &(Change, Error)| last.seq() == change.seq();
                if self.unreadable.len() < MAX_CHANGES_PER_FINDING
                    && !self.unreadable.last().is_some_and(is_noted)
                {
                    self.unreadable.push((change, cause));
                }
            }
            (Entry::Vacant(entry), Ok(amount)) => {
                if amount != zero {
                    entry.insert(Some(amount));
                }
            }
            (Entry::Occupied(mut entry), Ok(amount)) => {
                let Some(total) = entry.get_mut() else { return };
                *total = &*total + &amount;
                if *total == zero {
                    entry.remove();
                }
            }
        }
    }
}
