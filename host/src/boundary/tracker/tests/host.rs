//! Drives a tracker as a session does, and keeps what a store would.

use std::collections::BTreeMap;

use super::world::{ORDERS, World, Write};
use crate::boundary::Scope;
use crate::boundary::catalog::Look;
use crate::boundary::tracker::{BoundaryTracker, Comparison, Cursor, Inquiry, Item, KnownCatalog};
use crate::evidence::Time;
use crate::evidence::assemble::TablePolicy;
use crate::evidence::record::{Gap, Record};
use crate::evidence::transaction::Transaction;

pub struct Host {
    pub tracker: BoundaryTracker,
    pub records: Vec<Record>,
    /// As JSON, so that what is not stored is really lost.
    pub saved: (String, String),
    /// The last write that the table was described for, and how its rows are kept.
    described: Option<(Write, TablePolicy)>,
}

impl Host {
    pub fn start(world: &World, scope: Scope) -> Self {
        let (cursor, known) = (Cursor::default(), KnownCatalog::default());
        let mut tracker = BoundaryTracker::new(scope, cursor, known, Time::default);
        tracker.begin_baseline(&world.system(), &world.look());
        tracker.finish_baseline(world.wal_end);
        let mut host =
            Self { tracker, records: Vec::new(), saved: Default::default(), described: None };
        host.connect(world);
        host
    }

    fn connect(&mut self, world: &World) {
        self.described = None;
        self.tracker.resume(&world.system(), &world.look(), &Comparison::default()).unwrap();
        self.look(&world.look());
    }

    /// Loses all that was not stored.
    pub fn restart(&mut self, world: &World, scope: Scope) {
        let cursor = serde_json::from_str(&self.saved.0).unwrap();
        let known = serde_json::from_str(&self.saved.1).unwrap();
        self.tracker = BoundaryTracker::new(scope, cursor, known, Time::default);
        self.connect(world);
    }

    pub fn look(&mut self, look: &Look) {
        self.tracker.observe(look).unwrap();
        self.store();
    }

    pub fn store(&mut self) {
        for item in self.tracker.take_items() {
            match item {
                Item::Transaction { tx, .. } => self.records.push(Record::Transaction(tx)),
                Item::Record(record) => self.records.push(record),
                Item::State { cursor, catalog } => {
                    self.saved.0 = serde_json::to_string(&cursor).unwrap();
                    if let Some(catalog) = catalog {
                        self.saved.1 = serde_json::to_string(&catalog).unwrap();
                    }
                }
                Item::Reshaped(shapes) => {
                    let mut catalog: KnownCatalog = serde_json::from_str(&self.saved.1).unwrap();
                    catalog.reshape(shapes);
                    self.saved.1 = serde_json::to_string(&catalog).unwrap();
                }
                Item::Actions(_) | Item::ForgetActionsBelow(_) => {}
            }
        }
    }

    /// Reads the next write that is not hidden or, if there is none, a keepalive.
    pub fn read(&mut self, world: &World) -> Option<(Write, TablePolicy)> {
        let position = self.tracker.position();
        let next = world.writes.iter().find(|it| !it.hidden && !position.is_past(it.commit_lsn));
        let Some(write) = next else {
            self.tracker.pass(world.wal_end);
            self.store();
            return None;
        };
        self.tracker.begin(write.commit_lsn, Time::default(), write.xid);
        let revised = self.tracker.revise().into_iter().flat_map(|revision| revision.policies);
        for (_, policy) in revised.filter(|(oid, _)| *oid == ORDERS) {
            self.described.as_mut().unwrap().1 = policy;
        }
        if !self.described.as_ref().is_some_and(|(last, _)| last.is_shaped_as(write)) {
            self.described = Some((write.clone(), self.describe(write, world)));
        }
        let mut tx = Transaction::default();
        tx.commit_lsn = write.commit_lsn;
        self.tracker.commit(Some(tx), write.end);
        self.store();
        Some((write.clone(), self.described.as_ref().unwrap().1.clone()))
    }

    fn describe(&mut self, write: &Write, world: &World) -> TablePolicy {
        let (relation, answer) = (write.relation(), world.column_versions());
        match self.tracker.inquiry(&relation) {
            Inquiry::Nothing => {}
            Inquiry::Columns { .. } if self.tracker.is_as_last_seen(ORDERS, &answer) => {
                return self.tracker.describe(relation, Some(&answer));
            }
            _ => self.look(&world.look()),
        }
        self.tracker.describe(relation, None)
    }

    pub fn read_all(&mut self, world: &World) -> Vec<TablePolicy> {
        std::iter::from_fn(|| self.read(world)).map(|(_, policy)| policy).collect()
    }

    /// Each in its last form.
    pub fn gaps(&self) -> Vec<Gap> {
        let gaps = self.records.iter().filter_map(|record| match record {
            Record::Gap(gap) => Some((gap.id, (**gap).clone())),
            _ => None,
        });
        gaps.collect::<BTreeMap<_, _>>().into_values().collect()
    }
}
