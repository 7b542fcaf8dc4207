//! Lists and finds a store's records.

use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::Result;

use super::search::Search;
use crate::config::Config;
use crate::evidence::Lsn;
use crate::store::filter::Filter;
use crate::store::{Follower, Group, Location, RestScan, Scan, SinkHealth, Store};

const FOLLOW_POLL: Duration = Duration::from_millis(100);

/// An open store.
pub struct Evidence(pub(super) Store);

pub enum Seen<'a> {
    Group(&'a Group),
    /// All that is stored has been read, or all that was wanted. With why the answer may be incomplete.
    End(Vec<String>),
}

impl Evidence {
    pub fn open(location: &Location) -> Result<Self> {
        location.open().map(Self)
    }

    /// The config, where it is at hand, lets a sensitive key be found.
    pub fn filter(&self, search: Search, config: Option<&Config>) -> Result<Filter> {
        search.into_filter(&self.0, config)
    }

    /// Gives each group that fits, oldest first, until `see` breaks. Following, it waits for more.
    pub fn list(
        &self,
        filter: &Filter,
        is_following: bool,
        mut see: impl FnMut(Seen<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut follower = Follower::default();
        loop {
            let mut scan = Scan::new(&self.0, filter, follower.resume_after(&self.0, filter)?)?;
            let mut flow = ControlFlow::Continue(());
            while flow.is_continue()
                && let Some(group) = scan.next()?
            {
                if follower.is_new(&group, &scan) {
                    flow = see(Seen::Group(&group))?;
                }
            }
            if see(Seen::End(scan.warnings()))?.is_break() || flow.is_break() || !is_following {
                return Ok(());
            }
            follower.end_round(&scan);
            while self.0.view()?.head()?.n == scan.head.n {
                std::thread::sleep(FOLLOW_POLL);
            }
        }
    }

    /// The `changes` records that follow a transaction.
    pub fn rest_of(&self, group: &Group) -> RestScan<'_> {
        self.0.rest_of(group)
    }

    /// By a commit LSN, an action id, or a record's number.
    pub fn find(&self, wanted: &str) -> Result<Option<Group>> {
        if let Ok(lsn) = wanted.parse()
            && let Some(group) = self.committed_at(lsn)?
        {
            return Ok(Some(group));
        }
        let of_action =
            self.first(Filter { action: Some(wanted.into()), ..Filter::default() }, 0)?;
        match (of_action, wanted.parse::<u64>()) {
            (None, Ok(n)) => {
                let group = self.first(Filter::default(), n.saturating_sub(1))?;
                Ok(group.filter(|group| group.first.n <= n))
            }
            (group, _) => Ok(group),
        }
    }

    pub fn latest_transaction(&self) -> Result<Option<Group>> {
        let last_commit = self.0.view()?.cursor()?.last_commit();
        self.committed_at(last_commit)
    }

    pub fn sinks(&self, config: &Config) -> Result<Vec<SinkHealth>> {
        Ok(self.0.view()?.sink_health(config.sinks.iter().map(|sink| &*sink.name))?)
    }

    fn committed_at(&self, lsn: Lsn) -> Result<Option<Group>> {
        self.first(Filter { commit_lsn: Some(lsn), ..Filter::default() }, 0)
    }

    fn first(&self, filter: Filter, after: u64) -> Result<Option<Group>> {
        Ok(Scan::new(&self.0, &filter, after)?.next()?)
    }
}
