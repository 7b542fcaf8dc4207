//! The sinks that take the whole chain. Each is a cursor, which no prune passes.

use std::ops::ControlFlow::{Break, Continue};

use super::Outbox;
use crate::config::Config;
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
    /// Of those that the last writer was told of, the one that is furthest behind, with its cursor.
    pub fn last_record_sink(&self) -> Result<Option<(u64, String)>> {
        self.furthest_behind(&self.state::<Vec<String>>(key::RECORD_SINKS)?)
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
