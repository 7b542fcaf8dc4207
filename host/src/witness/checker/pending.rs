//! What has been checked, and not yet handed to the committer.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::boundary::tracker::{Cursor, KnownCatalog, Shapes};
use crate::config::Config;
use crate::config::sink::SinkConfig;
use crate::evidence::Lsn;
use crate::evidence::record::Record;
use crate::evidence::silence::Silences;
use crate::store::{Update, key};
use crate::witness::parcel::{Label, Parcel, Progress};

/// A batch is handed over in parts once its findings weigh this much, or its plugins take this long.
const MAX_WEIGHT: usize = 1 << 20;
const MAX_AGE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Pending {
    pub update: Update,
    pub label: Label,
    since: Option<Instant>,
    accounted_xids: HashSet<u64>,
    /// The state that the records lead to. The tracker's first state has both.
    cursor: Cursor,
    catalog: Box<KnownCatalog>,
    has_new_cursor: bool,
    has_new_catalog: bool,
}

impl Pending {
    pub fn after(cursor: Cursor) -> Self {
        Self { cursor, ..Self::default() }
    }

    pub fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    /// Starts the clock on the work for the next parcel.
    pub fn begin(&mut self) {
        self.since.get_or_insert_with(Instant::now);
    }

    pub fn is_due(&self) -> bool {
        self.label.weight >= MAX_WEIGHT || self.since.is_some_and(|since| since.elapsed() > MAX_AGE)
    }

    /// With an alert for each of the config's sinks that wants one.
    pub fn add(&mut self, record: Record, config: &Config, silences: &Silences) {
        self.label.weight += record.weight();
        self.label.totals.count(&record);
        self.label.has_checkpoint |= matches!(record, Record::Checkpoint(_));
        let wants = |sink: &&SinkConfig| sink.wants(&record) && !silences.mute(&record, &sink.name);
        let sinks: Vec<_> = config.sinks.iter().filter(wants).collect();
        self.update.records.push(record);
        for sink in sinks {
            self.update.alert(&sink.name);
        }
    }

    pub fn account_for(&mut self, xid: u64) {
        self.accounted_xids.insert(xid);
        self.update.account_for(xid);
    }

    pub fn accounts_for(&self, xid: u64) -> bool {
        self.accounted_xids.contains(&xid)
    }

    pub fn pass_commit(&mut self, commit_lsn: Lsn) {
        self.cursor.pass_commit(commit_lsn);
        self.has_new_cursor = true;
    }

    pub fn set_state(&mut self, cursor: Cursor, catalog: Option<Box<KnownCatalog>>) {
        self.cursor = cursor;
        self.has_new_cursor = true;
        if let Some(catalog) = catalog {
            self.catalog = catalog;
            self.has_new_catalog = true;
        }
    }

    pub fn reshape(&mut self, shapes: Shapes) {
        self.catalog.reshape(shapes);
        self.has_new_catalog = true;
    }

    /// `None` if there is nothing to hand over.
    pub fn take_parcel(&mut self, connector: &str) -> Option<Parcel> {
        if std::mem::take(&mut self.has_new_catalog) {
            self.update.set(key::CATALOG, &self.catalog);
        }
        if std::mem::take(&mut self.has_new_cursor) {
            self.update.set(key::CURSOR, &self.cursor);
            self.label.progress = Some(Progress {
                position: self.cursor.position().unwrap_or_default(),
                open_gaps: self.cursor.open_gaps().count(),
            });
        }
        self.since = None;
        self.accounted_xids.clear();
        let (update, label) = (std::mem::take(&mut self.update), std::mem::take(&mut self.label));
        let is_empty = update.is_empty()
            && label.waiting.is_empty()
            && label.config.is_none()
            && label.accounted.is_none();
        (!is_empty).then(|| Parcel::new(update, connector, label))
    }
}
