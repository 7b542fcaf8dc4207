//! Replays a recording into a store of its own, so that it can be browsed like any other.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use crate::boundary::tracker::{Cursor, KnownCatalog};
use crate::evidence::boundary::Boundary;
use crate::evidence::record::{Checkpoint, Gap, Plugins, Record};
use crate::evidence::{Lsn, Time};
use crate::pipeline::Pipeline;
use crate::pipeline::recording::Lines;
use crate::pipeline::replay::{self, Reading};
use crate::store::{Location, Update, Writer, key};
use crate::witness::stats::{LiveStats, PluginHealth, SavedHealth};

const COMMIT_WEIGHT: usize = 4 << 20;

struct Backtest {
    writer: Writer,
    update: Update,
    weight: usize,
    /// `None` before the first record.
    boundary: Option<Arc<Boundary>>,
    checkpointed: Lsn,
    last_commit: Lsn,
    last_time: Time,
    /// A store's gaps count from 1, and a recording's need not.
    gap_ids: HashMap<u64, usize>,
    gaps: Vec<Gap>,
}

/// Returns how the plugins fared.
pub fn replay_into(
    location: &Location,
    lines: Lines,
    plugins: replay::Plugins<'_>,
) -> Result<LiveStats> {
    let mut backtest = Backtest {
        writer: Writer::new(location.lease()?)?,
        update: Update::default(),
        weight: 0,
        boundary: None,
        checkpointed: Lsn(0),
        last_commit: Lsn(0),
        last_time: Time::default(),
        gap_ids: HashMap::new(),
        gaps: Vec::new(),
    };
    let each = |pipeline: &Pipeline, record: &Record, findings: &[Record]| {
        backtest.add(pipeline, record, findings)
    };
    let replayed = replay::replay(lines, plugins, Reading::Ahead, each)?;
    if replayed.provenance.typed {
        // A typed recording needs no checkpoint.
        let (at, complete_through) = (backtest.last_time, backtest.last_commit);
        backtest.add(
            &replayed.pipeline,
            &Record::Checkpoint(Checkpoint { at, complete_through }),
            &[],
        )?;
    }
    backtest.finish(&replayed.pipeline)
}

impl Backtest {
    fn add(&mut self, pipeline: &Pipeline, record: &Record, findings: &[Record]) -> Result<()> {
        if self.boundary.is_none() {
            self.boundary = Some(Arc::default());
            let list = Plugins { at: record.time(), plugins: pipeline.in_force() };
            self.update.records.push(Record::Plugins(Box::new(list)));
        }
        let Some(kept) = self.as_stored(record) else { return Ok(()) };
        self.weight += record.weight();
        self.last_time = record.time();
        self.update.records.push(kept);
        self.update.records.extend_from_slice(findings);
        if let Some(tx) = record.transaction().filter(|tx| tx.part_count() > 0) {
            self.update.add_rest(&self.writer.store().connector, tx)?;
        }
        if self.weight >= COMMIT_WEIGHT {
            self.commit()?;
        }
        Ok(())
    }

    /// `None` for what is about the plugins or the record numbers of the store that it came from.
    fn as_stored(&mut self, record: &Record) -> Option<Record> {
        match record {
            Record::Plugins(_) => return None,
            Record::Event(it) if it.pruned.is_some() || it.acknowledgement.is_some() => {
                return None;
            }
            Record::Gap(gap) => {
                let index = *self.gap_ids.entry(gap.id).or_insert(self.gaps.len());
                let gap = Gap { id: index as u64 + 1, ..(**gap).clone() };
                match self.gaps.get_mut(index) {
                    Some(earlier) => earlier.clone_from(&gap),
                    None => self.gaps.push(gap.clone()),
                }
                return Some(Record::Gap(Box::new(gap)));
            }
            Record::Boundary(boundary) => {
                let before = self.boundary.replace(boundary.clone());
                if before.is_some_and(|before| before.history != boundary.history) {
                    self.checkpointed = Lsn(0);
                    self.last_commit = Lsn(0);
                }
            }
            Record::Checkpoint(it) => {
                self.checkpointed = self.checkpointed.max(it.complete_through)
            }
            Record::Transaction(tx) => self.last_commit = tx.commit_lsn,
            _ => {}
        }
        Some(record.clone())
    }

    fn commit(&mut self) -> Result<()> {
        self.weight = 0;
        let packed = std::mem::take(&mut self.update).pack(&self.writer.store().connector);
        self.writer.add(packed);
        Ok(self.writer.commit()?)
    }

    fn finish(mut self, pipeline: &Pipeline) -> Result<LiveStats> {
        let boundary = (*self.boundary.take().unwrap_or_default()).clone();
        let gaps = std::mem::take(&mut self.gaps);
        let cursor =
            Cursor::of_recording(boundary.history, self.checkpointed, self.last_commit, gaps);
        let (in_force, running) = (pipeline.in_force(), pipeline.plugins());
        let plugins = in_force.iter().cloned().zip(running);
        let plugins = plugins
            .map(|(in_force, it)| PluginHealth { in_force, suspended: it.suspended.clone() });
        self.update.set(key::CURSOR, &cursor);
        self.update.set(key::CATALOG, &KnownCatalog::of_recording(boundary));
        self.update.set(
            key::CONDITION,
            &SavedHealth { plugins: plugins.collect(), ..SavedHealth::default() },
        );
        self.update.set(key::PLUGINS, &in_force);
        self.commit()?;
        let plugin_stats = running.iter().map(|it| (it.name().to_owned(), it.stats)).collect();
        Ok(LiveStats { plugin_stats, ..LiveStats::default() })
    }
}
