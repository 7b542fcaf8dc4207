//! Keeps a connector's mirror in step with its store, across restarts.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use crate::evidence::join::Joiner;
use crate::mirror::{Mirror, SharedMirror};
use crate::spool;
use crate::store::{Location, Store};
use crate::witness::stats::SharedStats;

/// A save waits for the store, and spares a restart the records before it.
const SAVE_PERIOD: Duration = Duration::from_secs(2);

pub struct Mirroring {
    pub mirror: SharedMirror,
    /// When it first took a record that it has not saved.
    unsaved_since: Option<Instant>,
    stats: SharedStats,
}

impl Mirroring {
    /// From its file, and from the records that were stored after that was last saved.
    pub fn restore(location: &Location, store: &Store, stats: SharedStats) -> Result<Self> {
        let view = store.view()?;
        let mut mirror = Mirror::open(location.mirror()?, |head| Ok(view.goes_on_from(head)?))?;
        let boundary = view.known_catalog()?.into_boundary().unwrap_or_default();
        if mirror.is_in_use() || !boundary.mirrored_tables.is_empty() {
            if mirror.saved_through() == 0 {
                tracing::info!("{}: making the mirror again from the store", location.connector);
            }
            let (mut joiner, mut whole) =
                (Joiner::new(spool::in_dir(location.folder())), Vec::new());
            view.replay_for_mirror(mirror.saved_through(), |record| {
                joiner.take(record, &mut whole).map_err(|cause| anyhow!(cause))?;
                whole.drain(..).try_for_each(|record| mirror.take(&record))
            })?;
            joiner.finish(&mut whole);
            whole.iter().try_for_each(|record| mirror.take(record))?;
            mirror.pass()?;
            mirror.save(view.head()?)?;
        }
        stats.lock().mirrors = mirror.standings();
        Ok(Self { mirror: SharedMirror::new(mirror), unsaved_since: None, stats })
    }

    /// Call when records have been checked.
    pub fn note_progress(&mut self) {
        let mirror = self.mirror.lock();
        if mirror.is_in_use() || self.unsaved_since.is_some() {
            self.unsaved_since.get_or_insert_with(Instant::now);
            self.stats.lock().mirrors = mirror.standings();
        }
    }

    pub fn is_unsaved(&self) -> bool {
        self.unsaved_since.is_some()
    }

    pub fn is_due(&self) -> bool {
        self.unsaved_since.is_some_and(|since| since.elapsed() > SAVE_PERIOD)
    }

    /// Call once the store has every record that was checked.
    pub fn save(&mut self, store: &Store) -> Result<()> {
        self.unsaved_since = None;
        self.mirror.lock().save(store.view()?.head()?)
    }
}
