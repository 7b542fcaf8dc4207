//! The sinks that take the whole chain. Each is a cursor, which no prune passes.

use std::ops::ControlFlow::{Break, Continue};

use super::Outbox;
use crate::config::Config;
use crate::evidence::Time;
use crate::store::block::{BlockReader, Entry};
use crate::store::error::Result;
use crate::store::handle::Store;
use crate::store::update::Update;
use crate::store::values::key;
use crate::store::view::View;
use crate::store::writer::Writer;

/// It is stored, and must not change.
const SUFFIX: &str = "\0records";
const ENOUGH_RECORDS: usize = 256;
const MOST_BLOCKS: usize = 8;

/// Apart from the alerts that a sink of the same name may have had.
pub(super) fn cursor_of(sink: &str) -> String {
    format!("{sink}{SUFFIX}")
}

impl Outbox {
    pub fn of_records(store: Store, sink: &str) -> Result<Self> {
        Self::new(store, &cursor_of(sink))
    }

    /// The oldest that have not been delivered.
    pub fn pending_records(&mut self) -> Result<Vec<Entry>> {
        let (view, through) = (self.store.view()?, self.deliveries.through);
        let (mut entries, mut blocks, mut reader) = (Vec::new(), 0, BlockReader::default());
        view.blocks_after(through, |heading, _| {
            entries.extend(
                view.entries(heading, &mut reader)?.into_iter().filter(|it| it.n > through),
            );
            blocks += 1;
            let is_enough = entries.len() >= ENOUGH_RECORDS || blocks == MOST_BLOCKS;
            Ok(if is_enough { Break(()) } else { Continue(()) })
        })?;
        Ok(entries)
    }
}

impl View<'_> {
    /// A sink that has yet to take a record from before that time, with its cursor.
    pub fn sink_that_holds(&self, before: Time) -> Result<Option<(u64, String)>> {
        let sinks: Vec<String> = self.state(key::RECORD_SINKS)?;
        let Some((through, sink)) = self.furthest_behind(&sinks)? else { return Ok(None) };
        let mut is_holding = false;
        self.blocks_after(through, |heading, _| {
            let entries = self.entries(heading, &mut BlockReader::default())?;
            is_holding = entries.iter().any(|it| it.n > through && it.record.time() < before);
            Ok(Break(()))
        })?;
        Ok(is_holding.then_some((through, sink)))
    }

    pub(in crate::store) fn furthest_behind(
        &self,
        sinks: &[String],
    ) -> Result<Option<(u64, String)>> {
        let place = |sink: &String| Ok((self.deliveries(&cursor_of(sink))?.through, sink.clone()));
        Ok(sinks.iter().map(place).collect::<Result<Vec<_>>>()?.into_iter().min())
    }
}

impl Writer {
    /// They are saved with the next commit, for a prune that has no config at hand.
    pub fn hold_records_for(&mut self, config: &Config) {
        let sinks = config.sinks.iter().filter(|sink| sink.takes_records);
        let names: Vec<_> = sinks.map(|sink| sink.name.clone()).collect();
        if names != self.record_sinks {
            let mut update = Update::default();
            update.set(key::RECORD_SINKS, &names);
            self.add(update.pack(&self.store.connector));
            self.record_sinks = names;
        }
    }
}
