//! One row over time.

use anyhow::{Result, ensure};

use super::evidence::Evidence;
use super::forms;
use super::search::Search;
use crate::config::Config;
use crate::evidence::change::Change;
use crate::evidence::record::{Kind, Record};
use crate::evidence::transaction::Transaction;
use crate::evidence::{encode, name};
use crate::store::filter::Filter;
use crate::store::{Group, Scan};

/// Of one transaction's changes to the row.
const MAX_CHANGES_BYTES: usize = 8 << 20;

impl Evidence {
    /// A filter for exactly one row. Values that name no column follow the order of the key.
    pub fn filter_for_row(&self, mut search: Search, config: Option<&Config>) -> Result<Filter> {
        let table = search.table.as_ref().map(ToString::to_string).unwrap_or_default();
        ensure!(
            !table.is_empty() && !search.key.is_empty(),
            "a row's history needs its `table` and its `key`"
        );
        let (boundary, pruned_through) = {
            let view = self.0.view()?;
            (view.known_catalog()?.into_boundary().unwrap_or_default(), view.pruned_through()?)
        };
        let key = boundary.tables.get(&table).map_or(&[][..], |layout| &layout.key);
        if key.len() > 1 && !boundary.rekeyed_tables.contains(&table) {
            search.key = with_columns(&search.key, key, &table)?;
        }
        let mut filter = self.filter(search, config)?;
        if pruned_through > 0 {
            let warning =
                format!("this history starts late: records up to {pruned_through} were pruned");
            filter.warnings.push(warning);
        }
        let root = filter.ancestors.first().unwrap_or(&table);
        if !self.was_watched_from_the_start(root)? {
            let warning =
                format!("this history starts late: {root} was added or renamed along the way");
            filter.warnings.push(warning);
        }
        Ok(filter)
    }

    fn was_watched_from_the_start(&self, table: &str) -> Result<bool> {
        let boundaries = Filter { kind: Some(Kind::Boundary), ..Filter::default() };
        Ok(match Scan::new(&self.0, &boundaries, 0)?.next()?.map(|group| group.first.record) {
            Some(Record::Boundary(first)) => first.tables.contains_key(table),
            _ => true,
        })
    }

    /// Gives each kept change of a transaction that the filter picks.
    pub fn picked_changes(
        &self,
        group: &Group,
        filter: &Filter,
        mut take: impl FnMut(Change<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut take_from = |part: &Transaction| {
            part.changes().filter(|change| filter.picks_change(*change)).try_for_each(&mut take)
        };
        group.transaction().map_or(Ok(()), &mut take_from)?;
        let mut rest = self.rest_of(group);
        while let Some((_, part)) = rest.next(filter)? {
            take_from(&part)?;
        }
        Ok(())
    }

    /// A transaction in the short form, with its changes to the row. `None` for any other record.
    pub fn step_of_history(
        &self,
        group: &Group,
        filter: &Filter,
        warnings: &mut Vec<String>,
    ) -> Result<Option<String>> {
        let Some(tx) = group.transaction() else { return Ok(None) };
        let (mut changes, mut bytes, mut omitted) = (Vec::new(), 0, 0);
        self.picked_changes(group, filter, |change| {
            if bytes > MAX_CHANGES_BYTES {
                omitted += 1;
            } else {
                let json = encode::change_to_string(change);
                bytes += json.len();
                changes.push(json);
            }
            Ok(())
        })?;
        let n = group.first.n;
        if omitted > 0 {
            warnings.push(format!(
                "record {n} has {omitted} more changes to the row than fit here; `pgwitness show {n}` \
                 prints them all"
            ));
        }
        // One that is given only because it could hide a change is warned of with the others.
        if !(filter.wants_maybes && changes.is_empty())
            && tx.may_have_rest()
            && !self.rest_of(group).is_whole()?
        {
            warnings.push(format!(
                "this answer may be incomplete: record {n} could have changed the row again past the \
                 image cap"
            ));
        }
        let changes = format!("[{}]", changes.join(","));
        Ok(Some(forms::with_field(forms::short(group, tx), "changes", &changes)))
    }
}

fn with_columns(parts: &[String], key: &[String], table: &str) -> Result<Vec<String>> {
    ensure!(
        parts.len() == key.len(),
        "the primary key of {table} is ({}); give one value for each column",
        key.join(", ")
    );
    let names_column = |part: &String| {
        name::column_and_value(part).is_some_and(|(column, _)| key.contains(&column))
    };
    if parts.iter().all(names_column) {
        return Ok(parts.to_vec());
    }
    let named = |(part, column): (&String, &String)| match names_column(part) {
        true => part.clone(),
        false => format!("{}={part}", name::typed_part(column)),
    };
    Ok(parts.iter().zip(key).map(named).collect())
}
