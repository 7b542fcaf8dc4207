//! Opens a store, and finds its records.

use std::collections::BTreeSet;

use anyhow::Result;

use super::search::{Search, spellings};
use crate::config::Config;
use crate::evidence::Lsn;
use crate::evidence::handled::Handled;
use crate::evidence::record::Event;
use crate::store::filter::{Filter, Open};
use crate::store::{Group, Location, RestScan, Scan, SinkHealth, Store};

/// `record:41` is that record, whatever an agent has called its action.
pub(super) fn record_named(wanted: &str) -> Option<u64> {
    wanted.strip_prefix("record:")?.parse().ok()
}

/// An open store.
pub struct Evidence(pub(super) Store);

impl Evidence {
    pub fn open(location: &Location) -> Result<Self> {
        location.open().map(Self)
    }

    /// The config, where it is at hand, lets a sensitive key be found.
    pub fn filter(&self, search: Search, config: Option<&Config>) -> Result<Filter> {
        let open = search.open.then(|| self.open_ones()).transpose()?;
        Ok(Filter { open, ..search.into_filter(&self.0, config)? })
    }

    pub(super) fn open_ones(&self) -> Result<Open> {
        let closed_gaps = self.closed_gaps()?;
        Ok(Open { handled: self.handled(0)?, closed_gaps })
    }

    /// Their ids.
    pub fn closed_gaps(&self) -> Result<BTreeSet<u64>> {
        let gaps = self.0.view()?.all_gaps()?.into_iter().map(|stored| stored.gap);
        Ok(gaps.filter(|gap| gap.to_lsn.is_some()).map(|gap| gap.id).collect())
    }

    /// As [`Self::handled`], for marking what a filter picks. What is open has no mark.
    pub fn handled_among(&self, filter: &Filter, after: u64) -> Result<Handled> {
        if filter.open.is_some() { Ok(Handled::default()) } else { self.handled(after) }
    }

    /// What the events past record `after` acknowledge, which is all that they can of the records
    /// past it.
    pub fn handled(&self, after: u64) -> Result<Handled> {
        let filter = Filter { code: Some(Event::ACKNOWLEDGED.into()), ..Filter::default() };
        let (mut scan, mut handled) = (Scan::new(&self.0, &filter, after)?, Handled::default());
        while let Some(group) = scan.next()? {
            handled.take(group.first.n, &group.first.record);
        }
        Ok(handled)
    }

    /// The number of the last record.
    pub fn head(&self) -> Result<u64> {
        Ok(self.0.view()?.head()?.n)
    }

    /// The `changes` records that follow a transaction.
    pub fn rest_of(&self, group: &Group) -> RestScan<'_> {
        self.0.rest_of(group)
    }

    /// By a commit LSN, an action id, or a record's number.
    pub fn find(&self, wanted: &str, config: Option<&Config>) -> Result<Option<Group>> {
        if let Some(n) = record_named(wanted) {
            return self.holding(n);
        }
        if let Ok(lsn) = wanted.parse()
            && let Some(group) = self.committed_at(lsn, 0)?
        {
            return Ok(Some(group));
        }
        match (self.of_action(spellings(wanted, config), 0)?, wanted.parse()) {
            (None, Ok(n)) => self.holding(n),
            (group, _) => Ok(group),
        }
    }

    /// The group that record `n` is in.
    pub fn holding(&self, n: u64) -> Result<Option<Group>> {
        let group = self.first(Filter::default(), n.saturating_sub(1))?;
        Ok(group.filter(|group| group.first.n <= n))
    }

    /// The first with the action's ledger row or, failing that, with its marker.
    pub(super) fn of_action(&self, actions: Vec<String>, after: u64) -> Result<Option<Group>> {
        let filter = Filter { actions, ..Filter::default() };
        let (mut scan, mut inner) = (Scan::new(&self.0, &filter, after)?, None);
        while let Some(group) = scan.next()? {
            let own = group.first.record.action_field("action_id");
            if filter.actions.iter().any(|id| own == Some(id)) {
                return Ok(Some(group));
            }
            inner.get_or_insert(group);
        }
        Ok(inner)
    }

    pub fn latest_transaction(&self) -> Result<Option<Group>> {
        let last_commit = self.0.view()?.cursor()?.last_commit();
        self.committed_at(last_commit, 0)
    }

    pub fn sinks(&self, config: &Config) -> Result<Vec<SinkHealth>> {
        Ok(self.0.view()?.sink_health(&config.sinks)?)
    }

    pub(super) fn committed_at(&self, lsn: Lsn, after: u64) -> Result<Option<Group>> {
        self.first(Filter { commit_lsn: Some(lsn), ..Filter::default() }, after)
    }

    fn first(&self, filter: Filter, after: u64) -> Result<Option<Group>> {
        Ok(Scan::new(&self.0, &filter, after)?.next()?)
    }
}
